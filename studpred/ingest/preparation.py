"""Fills a stage's `checked` table from its `raw` one, in the SQL that the dataset's description implies.

The raw rows pass through layers, each a subquery of the next: text is trimmed, a source's own ids become student
ids, events find their offering, and former names become present ones. The last gives the row as `given`.
"""

from typing import NamedTuple

from psycopg2 import sql

from studpred.ingest.description import Column, Kind
from studpred.ingest.staging import Stage, join_sql, list_columns
from studpred.settings.campus import TRAILING_ZEROS

NO_JOINS = sql.SQL("")


class Layer(NamedTuple):
    changes: dict[str, str]  # by column, its new value. The other columns pass through.
    joins: sql.Composable = NO_JOINS


def prepare(stage: Stage) -> None:
    dataset, load, settings = stage.dataset, stage.load, stage.load.settings
    passing_scores = [
        grade.min_score for grade in settings.grading.grades if grade.outcome == "passed" and grade.min_score
    ]
    stage.execute(
        "ingest/stage:prepare",
        analysed=list_columns(dataset.key[:1]),
        given=_stack_layers(stage),
        facts=join_sql(f"{column.build_value()} AS {column.name}" for column in dataset.columns),
        extras=join_sql(_list_extras(stage)),
        joins=sql.SQL("\n").join(_render_join(stage, name) for name in (*dataset.references, *dataset.joins)),
        erasure_filter=_build_erasure_filter(stage),
        is_expired=sql.SQL(dataset.expiry.is_past if dataset.expiry and stage.is_snapshot_feed else "false"),
        latest_date=load.latest_date,
        levels=settings.survey.levels,
        pass_mark=settings.grading.pass_mark,
        lowest_passing_score=min(passing_scores, default=None),
        mark_lag_days=settings.quality.mark_lag_days,
        result_lag_days=settings.quality.result_lag_days,
    )
    if dataset.name == "identities":
        stage.execute("ingest/stage:erase_identities")
    if load.renames.has_any and dataset.kind is not Kind.EVENTS:
        stage.execute("ingest/stage:drop_former")


def _list_extras(stage: Stage) -> list[str]:
    """What validation and merging need to know about a row, beyond its own values."""
    dataset = stage.dataset
    extras = [
        "given.is_former",
        *(f"{rule.holds} AS rule_{number}" for number, rule in enumerate(stage.rules)),
    ]
    if stage.is_event_feed:
        extras.append("given.event_id IS NULL AS is_summed")
    if dataset.kind is Kind.VERSIONED:
        period = next((name for name in ("offering", "term") if name in dataset.references), None)
        extras.append(f"({dataset.presumed_known})::date AS presumed_date")
        extras.append(f"{period}.end_date AS period_end" if period else "NULL::date AS period_end")
    return extras


def _render_join(stage: Stage, name: str) -> sql.SQL:
    grades = stage.load.settings.grading.grades
    return stage.render(
        f"ingest/stage:join_{name}",
        trailing_zeros=TRAILING_ZEROS,
        spellings=[grade.spelling for grade in grades],
        codes=[grade.code for grade in grades],
        outcomes=[grade.outcome for grade in grades],
        scores=[grade.score for grade in grades],
        min_scores=[grade.min_score for grade in grades],
    )


def _stack_layers(stage: Stage) -> sql.Composable:
    first = _clean(stage)
    layers = [first]
    is_translated = stage.translates_ids and stage.fetch_value("ingest/stage:has_identities")
    if is_translated:
        layers.append(_translate_ids(stage))
    if stage.placement:
        layers.append(_place(stage.placement))
    if stage.load.renames.has_any:
        # `identities` holds present ids only.
        names = ("term_code", "course_code") if is_translated else ("term_code", "course_code", "student_id")
        layers += [_rename(stage, name) for name in names if stage.dataset.has(name)]

    carried = [column.name for column in stage.dataset.columns] + ["quarantine_id", "filter"]
    if stage.is_event_feed:
        carried.append("event_id")
    carried += [name for name in first.changes if name not in carried]
    rows: sql.Composable = stage.parameters["raw"]
    for layer in layers:
        columns = join_sql(f"{layer.changes.get(name, f'given.{name}')} AS {name}" for name in carried)
        rows = stage.render("ingest/stage:layer", columns=columns, rows=rows, joins=layer.joins)
    return rows


def _clean(stage: Stage) -> Layer:
    """Also adds the columns that later layers work with."""
    dataset = stage.dataset
    trimmed = {
        column.name: _trim(column)
        for column in dataset.columns
        if column.type == "text" and column.name not in stage.tidy_columns
    }
    added = {"raw_id": "ctid", "is_matched": "true", "is_former": "false"}
    if dataset.has("student_id") and not dataset.has("external_id"):
        added["external_id"] = trimmed.get("student_id", "student_id")
    # Without the fence, each value is trimmed again wherever it is used.
    return Layer(trimmed | added, sql.SQL("OFFSET 0") if trimmed else NO_JOINS)


def _trim(column: Column) -> str:
    text = f"lower({column.name})" if column.allowed else column.name
    return f"nullif(btrim({text}), '')"


def _translate_ids(stage: Stage) -> Layer:
    dates = [name for name in ("event_date", "submitted_date", "session_date") if stage.dataset.has(name)]
    day = sql.SQL(f"given.{dates[0]}" if dates else "NULL::date")
    # An id with no match stays, so that it fails as unmatched and not as missing.
    changes = {
        "student_id": "coalesce(identity.student_id, given.student_id)",
        "is_matched": "identity.student_id IS NOT NULL",
    }
    return Layer(changes, stage.render("ingest/stage:join_identity", date=day))


def _place(placement: str) -> Layer:
    changes = {
        "term_code": "coalesce(placed.term_code, given.term_code, '?')",
        "course_code": "coalesce(placed.course_code, given.course_code)",
        "filter": "coalesce(given.filter, placed.filter)",
    }
    return Layer(changes, sql.SQL(placement))


def _rename(stage: Stage, name: str) -> Layer:
    changes = {
        name: f"coalesce(renamed.name, given.{name})",
        "is_former": "given.is_former OR renamed.name IS NOT NULL",
    }
    return Layer(changes, stage.render(f"ingest/stage:join_former_{name}"))


def _build_erasure_filter(stage: Stage) -> sql.SQL:
    dataset = stage.dataset
    if not dataset.has("student_id"):
        return sql.SQL("NULL")
    # A card passes to a new holder, so listing an erased student's card does not make the row theirs.
    is_own_id_theirs = dataset.name != "identities" or stage.load.has_lifelong_ids
    return stage.render(
        "ingest/stage:erased",
        is_unknown=sql.SQL("student.student_id IS NULL" if "student" in dataset.references else "true"),
        own_id=sql.SQL("given.external_id" if is_own_id_theirs else "NULL"),
    )
