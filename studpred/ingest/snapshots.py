"""Loads a dataset of which the source gives its whole present state, copying only the parts that changed."""

from psycopg2 import sql

from studpred.ingest.agreement import judge_snapshot
from studpred.ingest.extraction import Extraction
from studpred.ingest.fingerprints import Fingerprints, Part, has_fingerprints
from studpred.ingest.merge import EVERYTHING, merge_snapshot
from studpred.ingest.renames import rename_courses, rename_term
from studpred.ingest.staging import REGISTER, Stage
from studpred.ingest.validation import clear_quarantine, limit_bad_rows, validate

# How much of its days a renamed term keeps, and how much of its class a renamed course.
LIKENESS = 0.8


def load_snapshot(stage: Stage, extraction: Extraction) -> None:
    feed = extraction.feed
    if feed.is_sample or feed.is_local:
        _copy(stage, extraction, extraction.rows)
        _take(stage, extraction, stage.render("ingest/snapshots:in_sample") if feed.is_sample else EVERYTHING)
    elif feed.fingerprints or has_fingerprints(stage.load, feed):
        _load_changes(stage, extraction)
    else:
        fingerprints = Fingerprints(stage, extraction)
        _copy(stage, extraction, extraction.rows)
        parts = fingerprints.compare_copy()
        _take(stage, extraction, fingerprints.whole_scope)
        fingerprints.record(parts)


def _load_changes(stage: Stage, extraction: Extraction) -> None:
    fingerprints = Fingerprints(stage, extraction)
    parts = fingerprints.compare_source()
    changed = [part for part in parts if part.unchanged_rows is None]
    # An institution's own expectations are of the whole dataset.
    if len(changed) == len(parts) or (changed and stage.own_suite):
        _copy(stage, extraction, extraction.rows)
        _take(stage, extraction, fingerprints.whole_scope)
        fingerprints.record(parts)
        return
    _count_unchanged(stage, [part for part in parts if part.unchanged_rows is not None])
    if changed:
        _copy(stage, extraction, fingerprints.select_rows(changed))
        _take(stage, extraction, fingerprints.build_scope([part.key for part in changed]))
        fingerprints.record(changed)
    else:
        clear_quarantine(stage)
        limit_bad_rows(stage)


def _count_unchanged(stage: Stage, parts: list[Part]) -> None:
    result, bad_rows = stage.result, [row for part in parts for row in part.bad_rows]
    result.rows_read = sum(part.unchanged_rows or 0 for part in parts)
    result.filters["unchanged"] = result.rows_read - len(bad_rows)
    result.reasons.update(row.reason for row in bad_rows)
    stage.still_bad_ids = [row.quarantine_id for row in bad_rows]


def _copy(stage: Stage, extraction: Extraction, rows: sql.SQL) -> None:
    stage.result.rows_read += extraction.copy(stage, rows, extraction.names)


def _take(stage: Stage, extraction: Extraction, scope: sql.Composable) -> None:
    """Validates and merges what was copied. `scope` picks out the held rows that it speaks for."""
    removable = sql.SQL("({})").format(extraction.feed.removable or EVERYTHING)
    _revive_former_names(stage)
    validate(stage)
    if not stage.fetch_value("ingest/merge:is_empty"):
        _follow_renames(stage, sql.SQL("{} AND {}").format(scope, removable))
        judge_snapshot(stage, extraction.names, scope, removable)
    merge_snapshot(stage, extraction.names, scope, removable)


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
