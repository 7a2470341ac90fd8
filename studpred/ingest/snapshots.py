"""Loads a dataset of which the source gives its whole present state.

The source hashes its rows in parts, one for each offering, and only the parts that changed are copied.
"""

from collections import defaultdict
from typing import Any

from psycopg2 import sql

from studpred.ingest.agreement import judge_snapshot
from studpred.ingest.extraction import Extraction, enclose
from studpred.ingest.merge import EVERYTHING, merge_snapshot
from studpred.ingest.renames import rename_courses, rename_term
from studpred.ingest.staging import REGISTER, Stage, join_sql, list_columns
from studpred.ingest.validation import validate
from studpred.warehouse.database import Database

PART = ("term_code", "course_code")
# How much of its days a renamed term keeps, and how much of its class a renamed course.
LIKENESS = 0.8
Spellings = dict[tuple[str, str], list[Any]]


def load_snapshot(stage: Stage, extraction: Extraction) -> None:
    snapshot = Snapshot(stage, extraction)
    if extraction.feed.is_sample:
        snapshot.copy(snapshot.rows)
        snapshot.take(
            stage.render("ingest/snapshots:in_sample", held_key=list_columns(stage.dataset.key, "held"))
        )
    elif extraction.feed.is_local:
        snapshot.copy(snapshot.rows)
        snapshot.take(EVERYTHING)
    elif extraction.feed.fingerprints or stage.fetch_value("ingest/snapshots:has_fingerprints"):
        snapshot.load_changes()
    else:
        snapshot.load_whole()


class Snapshot:
    def __init__(self, stage: Stage, extraction: Extraction) -> None:
        self.stage, self.extraction = stage, extraction
        self.names = [column.name for column in extraction.columns]
        self.casts = join_sql(f"{column.name}::{column.type}" for column in extraction.columns)
        self.rows = extraction.render("rows", columns=self.casts)
        self.codes = {name: sql.SQL(name if name in self.names else "NULL::text") for name in PART}

    def load_whole(self) -> None:
        """With nothing to compare them with, all the rows are wanted. Hashing the copy spares the source a pass."""
        self.copy(self.rows)
        copied = self.stage.render("ingest/snapshots:raw_rows", columns=self.casts)
        parts = self._compare(self._read_fingerprints(self.stage.load.warehouse, copied))
        self.take(EVERYTHING)
        self._record(parts)

    def load_changes(self) -> None:
        stage = self.stage
        spellings = self._read_fingerprints(self.extraction.source, self.rows)
        parts = self._compare(spellings)
        changed = [part for part in parts if part.unchanged_rows is None]
        # An institution's own expectations are of the whole dataset.
        if len(changed) == len(parts) or (changed and stage.own_suite):
            self.copy(self.rows)
            self.take(EVERYTHING)
            self._record(changed)
            return
        stage.result.rows_read = stage.result.filters["unchanged"] = sum(
            part.unchanged_rows or 0 for part in parts
        )
        if not changed:
            stage.execute("ingest/stage:clear_quarantine", is_snapshot=True)
            return
        wanted = [row for part in changed for row in spellings.get((part.term_code, part.course_code), ())]
        self.copy(self._narrow(wanted))
        self.take(self._build_scope(changed))
        self._record(changed)

    def copy(self, rows: sql.SQL) -> None:
        self.stage.result.rows_read += self.extraction.copy(self.stage, rows, self.names)

    def take(self, scope: sql.Composable) -> None:
        """Validates and merges what was copied. `scope` picks out the held rows that it speaks for."""
        stage = self.stage
        removable = sql.SQL("({})").format(self.extraction.feed.removable or EVERYTHING)
        may_go = sql.SQL("{} AND {}").format(scope, removable)
        _revive_former_names(stage)
        validate(stage)
        if not stage.fetch_value("ingest/merge:is_empty"):
            _follow_renames(stage, may_go)
            judge_snapshot(stage, self.names, scope, removable)
        merge_snapshot(stage, self.names, may_go)

    def _narrow(self, parts: list[Any]) -> sql.SQL:
        terms, courses = _list_codes(parts).values()
        return self.extraction.render(
            "changed_rows",
            rows=self.rows,
            pair_terms=terms,
            pair_courses=courses,
            terms=list(set(terms)),
            courses=list(set(courses)),
            has_null_term=None in terms,
            has_null_course=None in courses,
            **self.codes,
        )

    def _read_fingerprints(self, database: Database, rows: sql.SQL) -> Spellings:
        """By the part's codes as the warehouse will hold them, which the source may spell in several ways."""
        if own := self.extraction.feed.fingerprints:
            found = database.fetch("ingest/source:own_fingerprints", fingerprints=enclose(own))
        else:
            can_hash_records = self.extraction.source.connection.server_version >= 140000
            row_hash = (
                "hash_record_extended(feed, 0)" if can_hash_records else "hashtextextended(feed::text, 0)"
            )
            found = database.fetch(
                "ingest/source:fingerprints", rows=rows, row_hash=sql.SQL(row_hash), **self.codes
            )
        spellings = defaultdict(list)
        for row in found:
            trimmed = (row.term_code or "").strip(" "), (row.course_code or "").strip(" ")
            spellings[self.stage.load.renames.translate(*trimmed)].append(row)
        return spellings

    def _compare(self, spellings: Spellings) -> list[Any]:
        """A part that the source no longer has comes back with no fingerprint."""
        stage, settings = self.stage, self.stage.load.settings
        has_identities = stage.fetch_value("ingest/stage:has_identities") and stage.translates_ids
        salt = repr((self.names, has_identities, settings.grading, settings.survey.levels))
        return stage.fetch(
            "ingest/snapshots:changed",
            terms=[term for term, _ in spellings],
            courses=[course for _, course in spellings],
            fingerprints=[str(sorted(str(row.fingerprint) for row in rows)) for rows in spellings.values()],
            salt=salt + (stage.own_suite.read_bytes().hex() if stage.own_suite else ""),
        )

    def _record(self, parts: list[Any]) -> None:
        present = [part for part in parts if part.fingerprint]
        self.stage.execute(
            "ingest/snapshots:record",
            fingerprints=[part.fingerprint for part in present],
            **_list_codes(present),
            **self.codes,
        )

    def _build_scope(self, parts: list[Any]) -> sql.SQL:
        dataset = self.stage.dataset
        codes = dict.fromkeys(PART, "''")
        codes |= {column.name: f"coalesce(held.{column.name}, '')" for column in dataset.values}
        codes |= {column.name: f"held.{column.name}" for column in dataset.key}
        return self.stage.render(
            "ingest/snapshots:scope", **_list_codes(parts), **{name: sql.SQL(codes[name]) for name in PART}
        )


def _list_codes(parts: list[Any]) -> dict[str, list[str]]:
    return {"terms": [part.term_code for part in parts], "courses": [part.course_code for part in parts]}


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
