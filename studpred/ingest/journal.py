"""Records the rows that each load adds and removes, so that it can be taken back.

Triggers do the writing (see migration 009), so whatever a connector changes is covered too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psycopg2 import sql

from studpred.ingest.datasets import DATASETS
from studpred.ingest.description import Kind
from studpred.ingest.tables import Table, list_tables
from studpred.warehouse.database import Database

# For how long a database source's loads can be taken back.
JOURNAL_DAYS = 60


@contextmanager
def pausing(warehouse: Database) -> Iterator[None]:
    """For changes that no repair should undo."""
    run_id = warehouse.fetch_value("ingest/journal:current_run")
    warehouse.execute("ingest/journal:switch", run_id="")
    yield
    warehouse.execute("ingest/journal:switch", run_id=run_id or "")


def take_back(warehouse: Database, source: str, runs: list[Any], *, is_whole: bool) -> None:
    """Puts the journalled tables back as they were before `runs`, which are the source's newest.

    With `is_whole`, every row of the source goes, and all that was noted about it.
    """
    run_ids = [run.run_id for run in runs]
    owners = dict(warehouse.fetch("ingest/journal:owners"))
    touched = {row.table_name for row in warehouse.fetch("ingest/journal:touched", run_ids=run_ids)}
    with pausing(warehouse):
        for table in list_tables(warehouse):
            if table.schema != "core" or table.name not in owners:
                continue
            parameters = _describe(table) | {"run_ids": run_ids, "source": source}
            if table.name in touched:
                warehouse.execute("ingest/journal:remove_added", **parameters)
            if is_whole:
                if table.is_versioned:
                    warehouse.execute("ingest/journal:reopen", **parameters)
                warehouse.execute(
                    "ingest/journal:remove_own", owner=sql.SQL(owners[table.name]), **parameters
                )
            if table.name in touched:
                warehouse.execute("ingest/journal:restore_removed", is_whole=is_whole, **parameters)
                if table.is_versioned:
                    warehouse.execute("ingest/journal:end_overlaps", **parameters)
    warehouse.execute("ingest/journal:drop_runs", run_ids=run_ids)
    if is_whole:
        warehouse.execute("ingest/journal:forget_source", source=source)
    for dataset in DATASETS.values():
        if dataset.kind is Kind.EVENTS and (is_whole or dataset.table in touched):
            warehouse.execute("ingest/journal:uncover", dataset=dataset.name, core=dataset.core_table)
    # Another source may have said the same as a row that has now gone.
    warehouse.execute("ingest/snapshots:forget_all")


def _describe(table: Table) -> dict[str, Any]:
    # Events have no key, so the whole row stands for one.
    key = table.unique_keys[0] if table.unique_keys else table.columns
    owned = [*key, "source"] if "source" in table.columns else key
    fact = [name for name in key if name != "known_from"]
    return {
        "table": table.identifier,
        "table_name": table.name,
        "image_key": table.list_columns(key, "image"),
        **{f"{alias}_owned": table.list_columns(owned, alias) for alias in ("held", "image")},
        **{f"{alias}_fact": table.list_columns(fact, alias) for alias in ("held", "image", "later")},
    }
