"""Moves the rows that passed into `core`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import takewhile

from psycopg2 import sql

from studpred.ingest.description import Column, Kind
from studpred.ingest.staging import Stage, join_sql
from studpred.warehouse.planner import avoid_loops

EVERYTHING = sql.SQL("true")
LARGE = 10_000
SEVERAL_EVENTS = sql.SQL("is_summed")


def merge_snapshot(
    stage: Stage,
    given: Collection[str],
    scope: sql.Composable = EVERYTHING,
    removable: sql.Composable = EVERYTHING,
) -> int:
    """Returns how many of the source's `removable` rows within `scope` were removed. `given` names its columns."""
    # Every source may bring the identities of its own system, and need not wait for the others.
    is_shared = stage.dataset.name == "identities"
    if is_shared:
        may_go = sql.SQL("{} AND {}").format(scope, removable)
        stage.execute("ingest/snapshots:note_changed_identities", scope=may_go)
    else:
        stage.execute("ingest/merge:take_turn")
    is_empty = stage.fetch_value("ingest/merge:is_empty")
    removed = 0 if is_empty else _remove_gone(stage, scope, removable)
    if stage.dataset.kind is Kind.VERSIONED:
        written = _merge_versions(stage, given, is_empty=is_empty)
    else:
        written = stage.execute(
            "ingest/merge:first_current" if is_empty and not is_shared else "ingest/merge:current",
            updates=join_sql(_choose_update(column, given) for column in stage.dataset.values),
            order=_build_order(stage),
        )
    # The datasets that follow join this table before autovacuum can have seen it.
    if written and (is_empty or written > LARGE):
        stage.execute("ingest/merge:analyze")
    return removed


def _remove_gone(stage: Stage, scope: sql.Composable, removable: sql.Composable) -> int:
    query = "remove_versions" if stage.dataset.kind is Kind.VERSIONED else "remove_current"
    gone = stage.render("ingest/merge:gone", scope=scope, removable=removable)
    with avoid_loops(stage.load.warehouse):
        removed = stage.execute(f"ingest/merge:{query}", gone=gone)
    if removed:
        stage.execute("ingest/snapshots:forget_others")
    return removed


def _merge_versions(stage: Stage, given: Collection[str], *, is_empty: bool) -> int:
    dataset = stage.dataset
    first_date = stage.fetch_value("ingest/loads:first_date")
    if dataset.is_combined and not is_empty:
        _combine_columns(stage, given, is_first=first_date is None)
    dated = stage.render(
        "ingest/merge:dated",
        first_date=first_date,
        known_by=stage.load.known_by,
        is_self_dating=dataset.is_self_dating,
    )
    history = stage.render(
        "ingest/merge:single_versions" if stage.has_unique_keys else "ingest/merge:history",
        dated=dated,
        order=_build_order(stage),
        previous_values=join_sql(f"lag({column.name}) OVER by_date" for column in dataset.values),
    )
    return stage.execute(
        "ingest/merge:first_versions" if is_empty else "ingest/merge:versions",
        history=history,
        is_combined=dataset.is_combined,
    )


def _build_order(stage: Stage) -> sql.SQL:
    """So that an offering's rows lie together, nearly in the key's order. One text sorts twice as fast as several."""
    dataset = stage.dataset
    offering = [column.name for column in dataset.values if column.name in ("term_code", "course_code")]
    texts = [column.name for column in takewhile(lambda column: column.type == "text", dataset.key)]
    rest = [column.name for column in dataset.key[len(texts) :]]
    joined = " || ' ' || ".join([*(f"coalesce({name}, '')" for name in offering), *texts])
    return join_sql([f'({joined}) COLLATE "C"', *rest])


def merge_events(stage: Stage, is_summed: sql.Composable = SEVERAL_EVENTS) -> None:
    """Rows that are not summed yet are, so that each key takes few rows."""
    # Rows that are read together lie together, in the order of the table's index.
    order = (
        "(term_code || ' ' || course_code) COLLATE \"C\""
        if stage.dataset.has("course_code")
        else "event_date"
    )
    with adding_events(stage, is_large=stage.result.rows_merged > LARGE):
        stage.execute("ingest/merge:events", is_summed=is_summed, order=sql.SQL(order))


@contextmanager
def adding_events(stage: Stage, *, is_large: bool) -> Iterator[None]:
    stage.execute("ingest/merge:take_turn")
    is_empty = stage.fetch_value("ingest/merge:is_empty")
    # Building an index afterwards takes a third of the time of keeping it up.
    table = ".".join(stage.dataset.core_table.strings)
    indexes = stage.fetch("ingest/merge:indexes", table=table) if is_empty and is_large else []
    for index in indexes:
        stage.execute("ingest/merge:drop_index", index=sql.SQL(index.name))
    yield
    for index in indexes:
        stage.execute("ingest/merge:create_index", definition=sql.SQL(index.definition))
    if is_empty:
        stage.execute("ingest/merge:analyze")


def _combine_columns(stage: Stage, given: Collection[str], *, is_first: bool) -> None:
    """Completes the staged rows with what the held ones have from elsewhere."""
    values = stage.dataset.values
    for column in (sql.Identifier(column.name) for column in values if column.name in given):
        if is_first or not stage.fetch_value("ingest/merge:has_values", column=column):
            stage.execute("ingest/merge:fill_history", column=column)
    updates = join_sql(_choose_update(column, given, "checked", "giver") for column in values)
    stage.execute("ingest/merge:combine", updates=updates)


def _choose_update(
    column: Column, given: Collection[str], row: str = "excluded", giver: str = "excluded"
) -> str:
    """A source changes only the columns that it has, and never blanks what another source brought."""
    new, old = f"{row}.{column.name}", f"held.{column.name}"
    own = new if column.name in given or column.default or column.canonical else old
    foreign = f"coalesce({new}, {old})" if column.name in given else old
    return f"CASE WHEN held.source = {giver}.source THEN {own} ELSE {foreign} END"
