"""Loads a dataset of which the source gives its whole present state.

The source hashes its rows in parts, one for each offering, and only the parts that changed are copied.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.agreement import judge_snapshot
from studpred.ingest.extraction import Extraction, enclose
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load, LoadResult
from studpred.ingest.merge import EVERYTHING, merge_snapshot
from studpred.ingest.preparation import prepare
from studpred.ingest.renames import OfferingKey, rename_courses, rename_term
from studpred.ingest.source import SourceDatabase
from studpred.ingest.staging import REGISTER, Stage, join_sql, list_columns
from studpred.ingest.validation import clear_quarantine, limit_bad_rows, validate
from studpred.quality.suites import define_batch
from studpred.warehouse.database import Database
from studpred.warehouse.planner import avoid_loops

PART = ("term_code", "course_code")
# How much of its days a renamed term keeps, and how much of its class a renamed course.
LIKENESS = 0.8
# Fingerprints by the part's codes as the warehouse will hold them, which the source may spell in several ways.
Spellings = dict[OfferingKey, list[Any]]


def load_snapshot(stage: Stage, extraction: Extraction) -> None:
    snapshot, feed = Snapshot(stage, extraction), extraction.feed
    if feed.is_sample:
        snapshot.copy(extraction.rows)
        snapshot.take(stage.render("ingest/snapshots:in_sample"))
    elif feed.is_local:
        snapshot.copy(extraction.rows)
        snapshot.take(EVERYTHING)
    elif feed.fingerprints or _has_fingerprints(stage.load, feed):
        snapshot.load_changes()
    else:
        snapshot.load_whole()


def hash_ahead(load: Load, source: SourceDatabase, feeds: Sequence[Feed]) -> None:
    """Has the source hash its rows while Great Expectations is imported, since each takes seconds."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(define_batch)
        for feed in (feed for feed in feeds if _has_fingerprints(load, feed)):
            try:
                extraction = Extraction(source, load.warehouse, feed)
                load.hashed_ahead[feed.dataset] = _hash_parts(extraction, source, extraction.rows)
            except StudpredError:
                load.results.append(LoadResult(load.source, feed.dataset))  # the message names the last one
                raise


def _has_fingerprints(load: Load, feed: Feed) -> bool:
    query = "ingest/snapshots:has_fingerprints"
    return bool(load.warehouse.fetch_value(query, source=load.source, dataset=feed.dataset))


def _hash_parts(extraction: Extraction, database: Database, rows: sql.SQL) -> list[Any]:
    if own := extraction.feed.fingerprints:
        return database.fetch("ingest/source:own_fingerprints", fingerprints=enclose(own))
    row = f"ROW({', '.join([name for name in extraction.names if name not in PART] or ['0'])})"
    can_hash_records = extraction.source.connection.server_version >= 140000
    row_hash = f"hash_record_extended({row}, 0)" if can_hash_records else f"hashtextextended({row}::text, 0)"
    return database.fetch(
        "ingest/source:fingerprints", rows=rows, row_hash=sql.SQL(row_hash), **_select_codes(extraction)
    )


def _select_codes(extraction: Extraction) -> dict[str, sql.SQL]:
    return {name: sql.SQL(name if name in extraction.names else "NULL::text") for name in PART}


class Snapshot:
    def __init__(self, stage: Stage, extraction: Extraction) -> None:
        self.stage, self.extraction, self.codes = stage, extraction, _select_codes(extraction)
        offerings = extraction.feed.offerings
        self.whole = EVERYTHING if offerings is None else self._build_scope(offerings)

    def load_whole(self) -> None:
        """With nothing to compare them with, all the rows are wanted. Hashing the copy spares the source a pass."""
        stage, extraction = self.stage, self.extraction
        self.copy(extraction.rows)
        copied = stage.render("ingest/snapshots:raw_rows", columns=join_sql(extraction.names))
        parts = self._compare(self._translate(_hash_parts(extraction, stage.load.warehouse, copied)))
        self.take(self.whole)
        self._record(parts)

    def load_changes(self) -> None:
        stage, extraction = self.stage, self.extraction
        hashed = stage.load.hashed_ahead.get(stage.dataset.name)
        spellings = self._translate(hashed or _hash_parts(extraction, extraction.source, extraction.rows))
        parts = self._compare(spellings)
        bad_rows = (
            self._find_still_bad() if any(part.unchanged_rows and part.bad_count for part in parts) else {}
        )
        changed, unchanged = [], []
        for part in parts:
            is_same = part.unchanged_rows is not None and part.bad_count == len(bad_rows.get(_name(part), ()))
            (unchanged if is_same else changed).append(part)

        # An institution's own expectations are of the whole dataset.
        if not unchanged or (changed and stage.own_suite):
            self.copy(extraction.rows)
            self.take(self.whole)
            self._record(parts)
            return
        self._count_unchanged(unchanged, [row for part in unchanged for row in bad_rows.get(_name(part), ())])
        if not changed:
            clear_quarantine(stage)
            limit_bad_rows(stage)
            return
        self.copy(self._narrow([row for part in changed for row in spellings.get(_name(part), ())]))
        self.take(self._build_scope([*map(_name, changed)]))
        self._record(changed)

    def copy(self, rows: sql.SQL) -> None:
        self.stage.result.rows_read += self.extraction.copy(self.stage, rows, self.extraction.names)

    def take(self, scope: sql.Composable) -> None:
        """Validates and merges what was copied. `scope` picks out the held rows that it speaks for."""
        stage, names = self.stage, self.extraction.names
        removable = sql.SQL("({})").format(self.extraction.feed.removable or EVERYTHING)
        _revive_former_names(stage)
        validate(stage)
        if not stage.fetch_value("ingest/merge:is_empty"):
            _follow_renames(stage, sql.SQL("{} AND {}").format(scope, removable))
            judge_snapshot(stage, names, scope, removable)
        merge_snapshot(stage, names, scope, removable)

    def _translate(self, fingerprints: list[Any]) -> Spellings:
        spellings = defaultdict(list)
        for row in fingerprints:
            trimmed = (row.term_code or "").strip(" "), (row.course_code or "").strip(" ")
            spellings[self.stage.load.renames.translate(*trimmed)].append(row)
        return spellings

    def _compare(self, spellings: Spellings) -> list[Any]:
        """A part that the source no longer has comes back with no fingerprint."""
        stage, settings = self.stage, self.stage.load.settings
        has_identities = stage.fetch_value("ingest/stage:has_identities") and stage.translates_ids
        salt = repr((self.extraction.names, has_identities, settings.grading, settings.survey.levels))
        salt += stage.own_suite.read_bytes().hex() if stage.own_suite else ""
        with avoid_loops(stage.load.warehouse):
            return stage.fetch(
                "ingest/snapshots:changed",
                fingerprints=[
                    str(sorted(str(row.fingerprint) for row in rows)) for rows in spellings.values()
                ],
                salt=salt,
                scope=self.whole,
                **_list_codes(spellings),
            )

    def _find_still_bad(self) -> dict[OfferingKey, list[Any]]:
        """By part, the rows in quarantine that would fail again tonight. A part with any other is copied again."""
        stage = self.stage
        stage.execute("ingest/snapshots:retake", raw_columns=list_columns(stage.dataset.columns, "raw"))
        prepare(stage)
        rules = [
            sql.SQL("WHEN {} THEN {}").format(sql.Literal(rule.reason), sql.SQL(f"rule_{number}"))
            for number, rule in enumerate(stage.rules)
        ]
        rows = defaultdict(list)
        for row in stage.fetch("ingest/snapshots:still_bad", rules=sql.SQL(" ").join(rules), **self.codes):
            rows[_name(row)].append(row)
        stage.execute("ingest/snapshots:clear")
        return rows

    def _count_unchanged(self, parts: list[Any], bad_rows: list[Any]) -> None:
        result = self.stage.result
        result.rows_read = sum(part.unchanged_rows for part in parts)
        result.filters["unchanged"] = result.rows_read - len(bad_rows)
        result.reasons.update(row.reason for row in bad_rows)
        self.stage.still_bad_ids = [row.quarantine_id for row in bad_rows]

    def _narrow(self, parts: list[Any]) -> sql.SQL:
        codes = _list_codes([*map(_name, parts)])
        return self.extraction.render(
            "changed_rows",
            rows=self.extraction.rows,
            has_null_term=None in codes["terms"],
            has_null_course=None in codes["courses"],
            **codes,
            **self.codes,
        )

    def _record(self, parts: list[Any]) -> None:
        present = [part for part in parts if part.fingerprint]
        self.stage.execute(
            "ingest/snapshots:record",
            fingerprints=[part.fingerprint for part in present],
            **_list_codes([*map(_name, present)]),
            **self.codes,
        )

    def _build_scope(self, parts: Collection[OfferingKey]) -> sql.SQL:
        dataset = self.stage.dataset
        codes = dict.fromkeys(PART, "''")
        codes |= {column.name: f"coalesce(held.{column.name}, '')" for column in dataset.values}
        codes |= {column.name: f"held.{column.name}" for column in dataset.key}
        return self.stage.render(
            "ingest/snapshots:scope", **_list_codes(parts), **{name: sql.SQL(codes[name]) for name in PART}
        )


def _name(part: Any) -> OfferingKey:
    return part.term_code, part.course_code


def _list_codes(parts: Collection[OfferingKey]) -> dict[str, list[Any]]:
    terms, courses = [term for term, _ in parts], [course for _, course in parts]
    return {
        "terms": terms,
        "courses": courses,
        "distinct_terms": [*{*terms}],
        "distinct_courses": [*{*courses}],
    }


def _revive_former_names(stage: Stage) -> None:
    """A name that was only seen to have changed is its own again once the records list it."""
    name, load = stage.dataset.name, stage.load
    if name in REGISTER and load.renames.has_any and stage.execute(f"ingest/renames:revive_{name}"):
        stage.execute("ingest/snapshots:forget_all")
        load.renames.refresh()


def _follow_renames(stage: Stage, scope: sql.Composable) -> None:
    """Moves a renamed term's or course's history to its new name, before the old one could be taken for gone."""
    warehouse, notes = stage.load.warehouse, stage.result.notes
    if stage.dataset.name == "terms":
        for old, new in stage.fetch("ingest/renames:find_terms", scope=scope, share=LIKENESS):
            rename_term(warehouse, old, new, is_stated=False)
            notes.append(f"the term {old} is now {new}, and keeps its history")
    elif stage.dataset.name == "enrolments":
        found = stage.fetch("ingest/renames:find_courses", scope=scope, share=LIKENESS)
        rename_courses(warehouse, {(term, old): new for term, old, new in found}, is_stated=False)
        for old, new in sorted({(old, new) for _, old, new in found}):
            notes.append(f"the course {old} is now {new}, and keeps its history")
    else:
        return
    stage.load.renames.refresh()
