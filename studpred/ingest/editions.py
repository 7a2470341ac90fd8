"""Merges an imported file with what earlier editions of it, and other files, have brought."""

from collections.abc import Collection

from psycopg2 import sql

from studpred.ingest.description import Kind
from studpred.ingest.merge import EVERYTHING, merge_events, merge_snapshot
from studpred.ingest.staging import Stage, join_sql, list_columns

# The source of every folder that is given no name. Unlike other sources, it is not replaced whole.
FOLDER = "folder"
# Other rows refer to these, and a folder may well list only this term's.
ONLY_ADDED_TO = ("terms", "offerings", "students", "identities", "demographics")
PART_COLUMNS = ("term_code", "course_code", "assessment_id", "name")


def merge_edition(stage: Stage, given: Collection[str]) -> None:
    """`given` names the columns that the file has."""
    scope = _find_scope(stage)
    if stage.dataset.kind is Kind.EVENTS:
        _merge_events(stage, scope, is_summed="event_count" in given)
    elif removed := merge_snapshot(stage, given, scope):
        stage.result.notes.append(f"removed {removed:,} that only the earlier edition had")


def _find_scope(stage: Stage) -> sql.Composable:
    """Those of the source's earlier rows that go, unless this edition has them too."""
    dataset = stage.dataset
    # Who looks after whom decides who may read what, so an old row must not linger.
    if stage.load.source != FOLDER or dataset.name == "staff":
        return EVERYTHING
    if dataset.name in ONLY_ADDED_TO:
        return sql.SQL("false")
    part = [column.name for column in dataset.key if column.name in PART_COLUMNS]
    if dataset.name == "assessments":
        part.remove("assessment_id")
    day = next(filter(dataset.has, ("event_date", "session_date")), None)
    return stage.render(
        "files/editions:repeated_parts",
        part=join_sql(part or ["source"]),
        is_open=sql.SQL("known_until = 'infinity'") if dataset.kind is Kind.VERSIONED else EVERYTHING,
        is_in_period=stage.render("files/editions:in_period", day=sql.SQL(day)) if day else EVERYTHING,
    )


def _merge_events(stage: Stage, scope: sql.Composable, *, is_summed: bool) -> None:
    stage.execute("ingest/merge:take_turn")
    if stage.fetch_value("ingest/merge:is_empty"):
        merge_events(stage, sql.Literal(is_summed))
    else:
        keys = {f"{table}_key": list_columns(stage.dataset.key, table) for table in ("held", "checked")}
        stage.execute("files/editions:remove_events", scope=scope, **keys)
        stage.execute("files/editions:top_up_events", **keys)
    stage.execute("files/editions:cover", is_whole=scope is EVERYTHING)
