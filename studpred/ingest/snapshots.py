"""Loads a dataset of which the source gives its whole present state.

The source hashes its rows in parts, one for each offering, and only the parts that changed are copied.
"""

from collections import defaultdict
from typing import Any

from psycopg2 import sql

from studpred.errors import HeldBack
from studpred.ingest.description import Kind
from studpred.ingest.extraction import Extraction, enclose
from studpred.ingest.merge import EVERYTHING, merge_snapshot
from studpred.ingest.staging import Stage, join_sql
from studpred.ingest.validation import validate
from studpred.warehouse.database import Database

PART = ("term_code", "course_code")


def load_snapshot(stage: Stage, extraction: Extraction) -> None:
    names = [column.name for column in extraction.columns]
    casts = join_sql(f"{column.name}::{column.type}" for column in extraction.columns)
    rows, result = extraction.render("rows", columns=casts), stage.result
    if extraction.feed.is_local:
        result.rows_read = extraction.copy(stage, rows, names)
        _take_rows(stage, extraction, EVERYTHING)
        return

    codes = {name: sql.SQL(name if name in names else "NULL::text") for name in PART}
    # With nothing to compare them with, all the rows are wanted, and hashing the copy spares the source a pass.
    is_copied = not extraction.feed.fingerprints and not stage.fetch_value(
        "ingest/snapshots:has_fingerprints"
    )
    if is_copied:
        result.rows_read = extraction.copy(stage, rows, names)
        rows = stage.render("ingest/snapshots:raw_rows", columns=casts)
    spellings = _read_fingerprints(
        stage.load.warehouse if is_copied else extraction.source, extraction, rows, codes
    )
    parts = _compare_parts(stage, spellings, names)
    changed = [part for part in parts if part.unchanged_rows is None]
    is_partial = len(changed) < len(parts)
    if not is_copied:
        result.rows_read = result.filters["unchanged"] = sum(part.unchanged_rows or 0 for part in parts)
        if is_partial and not changed:
            stage.execute("ingest/stage:clear_quarantine", is_snapshot=True)
            return
        if is_partial:
            wanted = [
                row for part in changed for row in spellings.get((part.term_code, part.course_code), ())
            ]
            rows = _narrow(extraction, rows, wanted, codes)
        result.rows_read += extraction.copy(stage, rows, names)
    _take_rows(stage, extraction, _build_scope(stage, changed) if is_partial else EVERYTHING)
    present = [part for part in changed if part.fingerprint]
    stage.execute(
        "ingest/snapshots:record",
        fingerprints=[part.fingerprint for part in present],
        **_list_codes(present),
        **codes,
    )


def _take_rows(stage: Stage, extraction: Extraction, scope: sql.Composable) -> None:
    validate(stage)
    scope = sql.SQL("{} AND ({})").format(scope, extraction.feed.removable or EVERYTHING)
    _limit_removals(stage, merge_snapshot(stage, [column.name for column in extraction.columns], scope))


def _narrow(extraction: Extraction, rows: sql.SQL, parts: list[Any], codes: dict[str, sql.SQL]) -> sql.SQL:
    terms, courses = _list_codes(parts).values()
    return extraction.render(
        "changed_rows",
        rows=rows,
        pair_terms=terms,
        pair_courses=courses,
        terms=list(set(terms)),
        courses=list(set(courses)),
        has_null_term=None in terms,
        has_null_course=None in courses,
        **codes,
    )


def _read_fingerprints(
    database: Database, extraction: Extraction, rows: sql.SQL, codes: dict[str, sql.SQL]
) -> dict[tuple[str, str], list[Any]]:
    """By the part's codes as the warehouse will hold them, which the source may pad in several ways."""
    if own := extraction.feed.fingerprints:
        found = database.fetch("ingest/source:own_fingerprints", fingerprints=enclose(own))
    else:
        can_hash_records = extraction.source.connection.server_version >= 140000
        row_hash = "hash_record_extended(feed, 0)" if can_hash_records else "hashtextextended(feed::text, 0)"
        found = database.fetch("ingest/source:fingerprints", rows=rows, row_hash=sql.SQL(row_hash), **codes)
    spellings = defaultdict(list)
    for row in found:
        spellings[(row.term_code or "").strip(" "), (row.course_code or "").strip(" ")].append(row)
    return spellings


def _compare_parts(stage: Stage, spellings: dict[tuple[str, str], list[Any]], names: list[str]) -> list[Any]:
    """A part that the source no longer has comes back with no fingerprint."""
    settings = stage.load.settings
    has_identities = stage.fetch_value("ingest/stage:has_identities") and stage.translates_ids
    return stage.fetch(
        "ingest/snapshots:changed",
        terms=[term for term, _ in spellings],
        courses=[course for _, course in spellings],
        fingerprints=[str(sorted(str(row.fingerprint) for row in rows)) for rows in spellings.values()],
        salt=repr((names, has_identities, settings.grading, settings.survey.levels)),
    )


def _list_codes(parts: list[Any]) -> dict[str, list[str]]:
    return {"terms": [part.term_code for part in parts], "courses": [part.course_code for part in parts]}


def _build_scope(stage: Stage, parts: list[Any]) -> sql.SQL:
    key = [column.name for column in stage.dataset.key]
    codes = {
        name: f"held.{name}"
        if name in key
        else f"coalesce(held.{name}, '')"
        if stage.dataset.has(name)
        else "''"
        for name in PART
    }
    return stage.render(
        "ingest/snapshots:scope",
        **_list_codes(parts),
        **{name: sql.SQL(code) for name, code in codes.items()},
    )


def _limit_removals(stage: Stage, removed: int) -> None:
    """A table caught in the middle of its own refresh must not empty the warehouse."""
    quality, name = stage.load.settings.quality, stage.dataset.name
    is_emptied = not stage.result.rows_read and name in ("terms", "offerings", "students", "enrolments")
    if removed > (0 if is_emptied else quality.tolerated_rows):
        is_open = "known_until = 'infinity'" if stage.dataset.kind is Kind.VERSIONED else "true"
        total = removed + stage.fetch_value("ingest/merge:count_held", is_open=sql.SQL(is_open))
        if removed > quality.max_removed_share * total:
            raise HeldBack(
                f"{removed:,} of {total:,} rows of {name} have gone from the source. "
                "Restore them or, if that is right, raise max_removed_share in [quality] for one run."
            )
