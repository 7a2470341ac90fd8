"""Merges an imported file with what earlier editions of it, and other files, have brought."""

from collections.abc import Collection

import pandas as pd
from psycopg2 import sql

from studpred.ingest.datasets import COURSE, STUDENT, TERM
from studpred.ingest.description import Kind
from studpred.ingest.merge import EVERYTHING, merge_events, merge_snapshot
from studpred.ingest.staging import Stage, join_sql, list_columns

# The source of every folder that is given no name. Unlike other sources, it is not replaced whole.
FOLDER = "folder"
# Other rows refer to these, and a folder may well list only this term's.
ONLY_ADDED_TO = ("terms", "offerings", "students", "identities", "demographics", "survey_answers")
PART_COLUMNS = ("term_code", "course_code", "assessment_id", "name")


def merge_edition(stage: Stage, given: Collection[str]) -> None:
    """`given` names the columns that the file has."""
    _note_rosters(stage)
    if removed := merge_snapshot(stage, given, _find_scope(stage)):
        stage.result.notes.append(f"removed {removed:,} that only the earlier edition had")


def may_overlap(stage: Stage) -> bool:
    """Whether events are held already. If so, the staged ones get a column for their times."""
    stage.execute("ingest/merge:take_turn")
    if stage.fetch_value("ingest/merge:is_empty"):
        return False
    stage.execute("files/editions:keep_times")
    return True


def merge_log(stage: Stage, times: pd.Series, *, is_summed: bool, is_first: bool) -> None:
    """An event that another file or source has brought counts once."""
    period = {"first_at": times.min().to_pydatetime(), "last_at": times.max().to_pydatetime()}
    is_whole = stage.load.source != FOLDER
    _note_rosters(stage)
    if is_first:
        merge_events(stage, sql.Literal(is_summed))
    else:
        keys = {f"{table}_key": list_columns(stage.dataset.key, table) for table in ("held", "checked")}
        scope = _find_scope(stage, stage.render("files/editions:in_whole_days", **period))
        stage.execute("files/editions:top_up_events", scope=scope, **keys, **period)
    stage.execute("files/editions:cover", is_whole=is_whole, **period)


def _find_scope(stage: Stage, is_in_scope: sql.Composable = EVERYTHING) -> sql.Composable:
    """Those of the source's earlier rows that go, unless this edition has them too."""
    dataset = stage.dataset
    # Who looks after whom decides who may read what, so an old row must not linger.
    if stage.load.source != FOLDER or dataset.name == "staff":
        return EVERYTHING
    if dataset.name in ONLY_ADDED_TO:
        return sql.SQL("false")
    if dataset.name == "attendance":
        is_in_scope = stage.render("files/editions:in_sessions")
    part = [column.name for column in dataset.key if column.name in PART_COLUMNS]
    if STUDENT in dataset.key:
        owner = [*part, STUDENT.name]
        part.append(stage.render("files/editions:roster", **_name_offering(stage)).string)
    else:
        owner = part = [TERM.name, COURSE.name]
        is_in_scope = stage.render("files/editions:is_unshared")
    return stage.render(
        "files/editions:repeated_parts",
        part=join_sql(part),
        owner=join_sql(owner),
        is_open=sql.SQL("known_until = 'infinity'") if dataset.kind is Kind.VERSIONED else EVERYTHING,
        is_in_scope=is_in_scope,
        has_counts=sql.Literal(dataset.kind is Kind.EVENTS),
    )


def _note_rosters(stage: Stage) -> None:
    if stage.load.source == FOLDER and STUDENT in stage.dataset.key:
        roster = stage.render("files/editions:roster", **_name_offering(stage))
        stage.execute(
            "files/editions:note_rosters", roster=roster, run_id=stage.load.run_id, **_name_offering(stage)
        )


def _name_offering(stage: Stage) -> dict[str, sql.SQL]:
    """Rows that belong to no offering, such as signals, have one roster for the whole campus."""
    if COURSE not in stage.dataset.key:
        return dict.fromkeys(["term", "course"], sql.SQL("''::text"))
    return {"term": sql.SQL("fact.term_code"), "course": sql.SQL("fact.course_code")}
