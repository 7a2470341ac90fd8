"""Takes an import back."""

from typing import Any

from studpred.errors import StudpredError
from studpred.ingest.journal import pausing, take_back
from studpred.warehouse.database import Database


def list_imports(warehouse: Database) -> list[Any]:
    """Those that can be undone, newest first, each with its `source`, `as_of` and `datasets`."""
    return warehouse.fetch("ingest/journal:imports")


def undo_import(warehouse: Database, source: str | None = None) -> str:
    """Takes back the newest import of `source`, or of all, and puts back what it replaced. All or nothing."""
    with warehouse.transaction():
        warehouse.execute("ingest/loads:hold_imports")
        warehouse.execute("ingest/loads:hold_loads")
        imports = list_imports(warehouse)
        run = next((run for run in imports if source in (None, run.source)), None)
        if not run:
            names = list(dict.fromkeys(run.source for run in imports))
            raise StudpredError(
                f"There is no import {source}. The latest are {', '.join(names[:5])}."
                if names
                else "There is no import to undo."
            )
        later = [
            other.source for other in imports if other.run_id > run.run_id and run.source in other.builds_on
        ]
        if later:
            raise StudpredError(
                f"Later imports build on {run.source}. Undo them first, in this order, and import them again "
                f"afterwards: {', '.join(later)}."
            )
        with pausing(warehouse):
            warehouse.execute("ingest/journal:save_register")
            take_back(warehouse, run.source, [run], is_whole=run.is_first)
            warehouse.execute("ingest/journal:finish_undo", **run._asdict())
    return f"Undid the import of {run.source} for {run.as_of}: {', '.join(run.datasets)}."
