"""Moves the rows that passed into `core`."""

from collections.abc import Collection

from psycopg2 import sql

from studpred.ingest.description import Column, Kind
from studpred.ingest.staging import Stage, join_sql, list_columns

EVERYTHING = sql.SQL("true")
LARGE = 10_000
SEVERAL_EVENTS = sql.SQL("is_summed")


def merge_snapshot(stage: Stage, given: Collection[str], scope: sql.Composable = EVERYTHING) -> int:
    """Returns how many of the source's rows within `scope` were removed. `given` names the columns it has."""
    dataset, load = stage.dataset, stage.load
    names = _qualify_columns(stage)
    if dataset.kind is Kind.VERSIONED:
        stage.execute("ingest/merge:take_turn")
    if dataset.name == "identities":
        stage.execute("ingest/snapshots:note_changed_identities", scope=scope)
    is_empty = stage.fetch_value("ingest/merge:is_empty")
    removed = 0
    if not is_empty:
        removed = stage.execute(
            "ingest/merge:remove_current" if dataset.kind is Kind.CURRENT else "ingest/merge:remove_versions",
            removable=stage.render("ingest/merge:removable", scope=scope, **names),
        )
    if removed:
        stage.execute("ingest/snapshots:forget_others")
    if dataset.kind is Kind.CURRENT:
        updates = join_sql(_choose_update(column, given) for column in dataset.values)
        written = stage.execute("ingest/merge:current", updates=updates, **names)
    else:
        first_date = stage.fetch_value("ingest/loads:first_date")
        if dataset.is_combined and not is_empty:
            _combine_columns(stage, given, is_first=first_date is None)
        history = stage.render(
            "ingest/merge:history",
            previous_values=join_sql(f"lag({column.name}) OVER by_date" for column in dataset.values),
            first_date=first_date,
            known_by=load.known_by,
            is_self_dating=dataset.is_self_dating,
        )
        written = stage.execute(
            "ingest/merge:first_versions" if is_empty else "ingest/merge:versions",
            history=history,
            is_combined=dataset.is_combined,
            **names,
        )
    # The datasets that follow join this table before autovacuum can have seen it.
    if written and (is_empty or written > LARGE):
        stage.execute("ingest/merge:analyze")
    return removed


def merge_events(stage: Stage, is_summed: sql.Composable = SEVERAL_EVENTS) -> None:
    """Rows that are not summed yet are, so that each key takes few rows."""
    stage.execute("ingest/merge:take_turn")
    is_empty = stage.fetch_value("ingest/merge:is_empty")
    # Building an index afterwards takes a third of the time of keeping it up.
    is_large = is_empty and stage.result.rows_merged > LARGE
    indexes = (
        stage.fetch("ingest/merge:indexes", table=".".join(stage.dataset.core_table.strings))
        if is_large
        else []
    )
    for index in indexes:
        stage.execute("ingest/merge:drop_index", index=sql.SQL(index.name))
    stage.execute("ingest/merge:events", is_summed=is_summed)
    for index in indexes:
        stage.execute("ingest/merge:create_index", definition=sql.SQL(index.definition))
    if is_empty:
        stage.execute("ingest/merge:analyze")


def _qualify_columns(stage: Stage) -> dict[str, sql.SQL]:
    return {
        f"{table}_{part}": list_columns(columns, table)
        for table in ("held", "checked", "history")
        for part, columns in (("key", stage.dataset.key), ("values", stage.dataset.values))
    }


def _combine_columns(stage: Stage, given: Collection[str], *, is_first: bool) -> None:
    """Completes the staged rows with what the held ones have from elsewhere."""
    names, values = _qualify_columns(stage), stage.dataset.values
    for column in (sql.Identifier(column.name) for column in values if column.name in given):
        if is_first or not stage.fetch_value("ingest/merge:has_values", column=column):
            stage.execute("ingest/merge:fill_history", column=column, **names)
    updates = join_sql(_choose_update(column, given, "checked", "giver") for column in values)
    stage.execute("ingest/merge:combine", updates=updates, **names)


def _choose_update(
    column: Column, given: Collection[str], row: str = "excluded", giver: str = "excluded"
) -> str:
    """A source changes only the columns that it has, and never blanks what another source brought."""
    new, old = f"{row}.{column.name}", f"held.{column.name}"
    own = new if column.name in given or column.default or column.canonical else old
    foreign = f"coalesce({new}, {old})" if column.name in given else old
    return f"CASE WHEN held.source = {giver}.source THEN {own} ELSE {foreign} END"
