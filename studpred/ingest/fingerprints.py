"""Tells which parts of a snapshot have changed since they were loaded. A part is the rows of one offering."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from psycopg2 import sql

from studpred.errors import StudpredError
from studpred.ingest.extraction import Extraction, enclose
from studpred.ingest.feed import Feed
from studpred.ingest.load import Load, LoadResult
from studpred.ingest.merge import EVERYTHING
from studpred.ingest.preparation import prepare
from studpred.ingest.renames import OfferingKey
from studpred.ingest.source import SourceDatabase
from studpred.ingest.staging import Stage, join_sql
from studpred.quality.suites import define_batch
from studpred.warehouse.database import Database
from studpred.warehouse.planner import avoid_loops

CODES = ("term_code", "course_code")


@dataclass
class Part:
    key: OfferingKey  # as the warehouse holds it, with '' for a code that the dataset lacks
    spellings: list[OfferingKey]  # as the source gives it
    fingerprint: str | None  # None once the source no longer has it
    unchanged_rows: int | None  # None if it must be copied
    bad_rows: list[Any]  # those that stay in quarantine if it is not


def has_fingerprints(load: Load, feed: Feed) -> bool:
    query = "ingest/snapshots:has_fingerprints"
    return bool(load.warehouse.fetch_value(query, source=load.source, dataset=feed.dataset))


def hash_ahead(load: Load, source: SourceDatabase, feeds: Sequence[Feed]) -> None:
    """Has the source hash its rows while Great Expectations is imported, since each takes seconds."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(define_batch)
        for feed in (feed for feed in feeds if has_fingerprints(load, feed)):
            try:
                extraction = Extraction(source, load.warehouse, feed)
                load.hashed_ahead[feed.dataset] = _hash_rows(extraction, source, extraction.rows)
            except StudpredError:
                load.results.append(LoadResult(load.source, feed.dataset))  # the message names the last one
                raise


class Fingerprints:
    def __init__(self, stage: Stage, extraction: Extraction) -> None:
        self.stage, self.extraction, self.codes = stage, extraction, _select_codes(extraction)
        offerings = extraction.feed.offerings
        self.whole_scope = EVERYTHING if offerings is None else self.build_scope(offerings)

    def compare_source(self) -> list[Part]:
        extraction = self.extraction
        hashes = self.stage.load.hashed_ahead.get(extraction.dataset.name)
        return self._compare(hashes or _hash_rows(extraction, extraction.source, extraction.rows))

    def compare_copy(self) -> list[Part]:
        """Once all the rows are staged, this spares the source a pass."""
        rows = self.stage.render("ingest/snapshots:raw_rows", columns=join_sql(self.extraction.names))
        return self._compare(_hash_rows(self.extraction, self.stage.load.warehouse, rows))

    def select_rows(self, parts: list[Part]) -> sql.SQL:
        """To be run in the source."""
        feed, spellings = self.extraction.feed, [spelling for part in parts for spelling in part.spellings]
        if feed.narrow:
            narrowed = replace(feed, select=feed.narrow(spellings))
            return Extraction(self.extraction.source, self.stage.load.warehouse, narrowed).rows
        codes = _list_codes(spellings)
        return self.extraction.render(
            "changed_rows",
            rows=self.extraction.rows,
            has_null_term=None in codes["terms"],
            has_null_course=None in codes["courses"],
            **codes,
            **self.codes,
        )

    def build_scope(self, keys: Collection[OfferingKey]) -> sql.SQL:
        """The condition that a `held` row is in one of these parts."""
        dataset = self.stage.dataset
        held = dict.fromkeys(CODES, "''")
        held |= {column.name: f"coalesce(held.{column.name}, '')" for column in dataset.values}
        held |= {column.name: f"held.{column.name}" for column in dataset.key}
        columns = {name: sql.SQL(held[name]) for name in CODES}
        return self.stage.render("ingest/snapshots:scope", **_list_codes(keys), **columns)

    def record(self, parts: list[Part]) -> None:
        present = {part.key: part.fingerprint for part in parts if part.fingerprint}
        self.stage.execute(
            "ingest/snapshots:record",
            fingerprints=list(present.values()),
            **_list_codes(present),
            **self.codes,
        )

    def _compare(self, hashes: list[Any]) -> list[Part]:
        stage = self.stage
        spelled = defaultdict(list)
        for row in hashes:
            trimmed = (row.term_code or "").strip(" "), (row.course_code or "").strip(" ")
            spelled[stage.load.renames.translate(*trimmed)].append(row)
        with avoid_loops(stage.load.warehouse):
            compared = stage.fetch(
                "ingest/snapshots:changed",
                # With the codes as the source spells them, so that a former name's return is a change.
                fingerprints=[str(sorted(str(tuple(row)) for row in rows)) for rows in spelled.values()],
                salt=self._describe_reading(),
                scope=self.whole_scope,
                **_list_codes(spelled),
            )
        has_bad_rows = any(row.unchanged_rows and row.bad_count for row in compared)
        still_bad = self._find_still_bad() if has_bad_rows else {}
        parts = []
        for row in compared:
            key = row.term_code, row.course_code
            spellings = [(other.term_code, other.course_code) for other in spelled.get(key, ())]
            bad_rows = still_bad.get(key, [])
            unchanged_rows = row.unchanged_rows if len(bad_rows) == row.bad_count else None
            parts.append(Part(key, spellings, row.fingerprint, unchanged_rows, bad_rows))
        return parts

    def _describe_reading(self) -> str:
        """What decides how the same rows are read. When it changes, so does every fingerprint."""
        stage, settings = self.stage, self.stage.load.settings
        has_identities = stage.fetch_value("ingest/stage:has_identities") and stage.translates_ids
        own_suite = stage.own_suite.read_bytes().hex() if stage.own_suite else ""
        return (
            repr((self.extraction.names, has_identities, settings.grading, settings.survey.levels))
            + own_suite
        )

    def _find_still_bad(self) -> dict[OfferingKey, list[Any]]:
        """The rows in quarantine that would fail again tonight. It uses the stage's tables, and leaves them empty."""
        stage = self.stage
        stage.execute("ingest/stage:retake")
        prepare(stage)
        mended = [
            sql.SQL("held.reason = {} AND {} IS NOT FALSE").format(
                sql.Literal(rule.reason), sql.SQL(f"rule_{number}")
            )
            for number, rule in enumerate(stage.rules)
        ]
        is_mended = sql.SQL(" OR ").join([sql.SQL("false"), *mended])
        rows = defaultdict(list)
        for row in stage.fetch("ingest/snapshots:still_bad", is_mended=is_mended, **self.codes):
            rows[row.term_code, row.course_code].append(row)
        stage.execute("ingest/stage:empty")
        return rows


def _hash_rows(extraction: Extraction, database: Database, rows: sql.SQL) -> list[Any]:
    if own := extraction.feed.fingerprints:
        return database.fetch("ingest/source:own_fingerprints", fingerprints=enclose(own))
    row = f"ROW({', '.join([name for name in extraction.names if name not in CODES] or ['0'])})"
    can_hash_records = extraction.source.connection.server_version >= 140000
    row_hash = f"hash_record_extended({row}, 0)" if can_hash_records else f"hashtextextended({row}::text, 0)"
    return database.fetch(
        "ingest/source:fingerprints", rows=rows, row_hash=sql.SQL(row_hash), **_select_codes(extraction)
    )


def _select_codes(extraction: Extraction) -> dict[str, sql.SQL]:
    return {name: sql.SQL(name if name in extraction.names else "NULL::text") for name in CODES}


def _list_codes(keys: Collection[OfferingKey]) -> dict[str, list[Any]]:
    terms, courses = [term for term, _ in keys], [course for _, course in keys]
    return {
        "terms": terms,
        "courses": courses,
        "distinct_terms": [*{*terms}],
        "distinct_courses": [*{*courses}],
    }
