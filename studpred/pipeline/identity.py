"""Keeps the history of a student, a course or a term whose name changes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date, timedelta

from studpred.errors import StudpredError
from studpred.ingest.renames import EVERY_TERM, Renames, rename_courses, rename_students, rename_term
from studpred.pipeline.privacy import drop_predictions, erase, pausing_pipeline
from studpred.warehouse.database import Database

# One source may show a student's new id this long before another does.
EVIDENCE_DAYS = 30


def follow_new_ids(warehouse: Database, as_of: date) -> str:
    """Acts on the changes of id that the latest loads show. Returns a sentence on each kind that there was."""
    first_date = as_of - timedelta(days=EVIDENCE_DAYS)
    summary = ""
    if warehouse.fetch("ingest/renames:find_students", first_date=first_date):
        with _pausing_everything(warehouse):
            # Another source's load may have merged them meanwhile.
            if new_ids := dict(warehouse.fetch("ingest/renames:find_students", first_date=first_date)):
                _move_students(warehouse, new_ids, is_stated=False)
                summary += f" {len(new_ids):,} student(s) have a new id, and keep their history."
    if returned := warehouse.fetch("privacy/student:returned", first_date=first_date):
        for (student_id,) in returned:
            erase(warehouse, student_id)
        summary += f" {len(returned):,} erased student(s) came back under a new id, which is erased too."
    return summary


def merge_student(warehouse: Database, old: str, new: str) -> str:
    old, new = _require_two_names(old, new)
    with _pausing_everything(warehouse):
        holder, new_holder = (
            warehouse.fetch_value("privacy/student:present_id", student_id=name) for name in (old, new)
        )
        if holder == new:
            return "They had been merged already."
        if holder != old:
            raise StudpredError(f"{old} has become {holder}. Merge that id.")
        if new_holder not in (old, new):
            raise StudpredError(f"{new} has become {new_holder}. Merge into that id.")
        if warehouse.fetch_value("privacy/student:is_erased", student_id=new):
            raise StudpredError(f"{new} was erased. If {old} is the same person, erase that id too.")
        if warehouse.fetch_value("privacy/student:is_erased", student_id=old):
            if warehouse.fetch_value("privacy/student:is_known", student_id=new):
                raise StudpredError(f"{old} was erased. If {new} is the same person, erase that id too.")
            warehouse.execute("privacy/student:record_erasure", student_id=new)
            return f"{old} was erased, so {new} will not be loaded either."
        moved = _move_students(warehouse, {old: new}, is_stated=True)
        if not moved:
            raise StudpredError(f"Nothing is held on {old}. Check the id, leading zeros included.")
        return _conclude(warehouse, moved, old, new)


def merge_course(warehouse: Database, old: str, new: str, term_code: str | None = None) -> str:
    old, new = _require_two_names(old, new)
    term = term_code or EVERY_TERM
    with _pausing_everything(warehouse):
        if not warehouse.fetch_value("ingest/renames:count_offerings", term_code=term, course_code=old):
            raise StudpredError(f"There is no course {old}{f' in {term}' if term else ''}.")
        if (present := Renames(warehouse).translate(term, new)[1]) not in (old, new):
            raise StudpredError(f"{new} has become {present}. Merge into that course.")
        return _conclude(warehouse, rename_courses(warehouse, {(term, old): new}, is_stated=True), old, new)


def merge_term(warehouse: Database, old: str, new: str) -> str:
    old, new = _require_two_names(old, new)
    with _pausing_everything(warehouse):
        if not warehouse.fetch_value("ingest/renames:count_offerings", term_code=old, course_code=None):
            raise StudpredError(f"There is no term {old}.")
        if (present := Renames(warehouse).translate(new, "")[0]) not in (old, new):
            raise StudpredError(f"{new} has become {present}. Merge into that term.")
        return _conclude(warehouse, rename_term(warehouse, old, new, is_stated=True), old, new)


def _require_two_names(old: str, new: str) -> tuple[str, str]:
    old, new = old.strip(), new.strip()
    if not old or not new or old == new:
        raise StudpredError("Give two different names: the old one, and then the new.")
    return old, new


@contextmanager
def _pausing_everything(warehouse: Database) -> Iterator[None]:
    with pausing_pipeline(warehouse):
        warehouse.execute("ingest/loads:hold_loads")
        yield


def _move_students(warehouse: Database, new_ids: Mapping[str, str], *, is_stated: bool) -> int:
    moved = rename_students(warehouse, new_ids, is_stated=is_stated)
    # Someone who opted out under one id may have been scored under the other.
    for (student_id,) in warehouse.fetch("privacy/student:opted_out", student_ids=list(new_ids.values())):
        drop_predictions(warehouse, student_id)
    return moved


def _conclude(warehouse: Database, moved: int, old: str, new: str) -> str:
    warehouse.execute("ingest/snapshots:forget_all")
    return (
        f"Moved {moved:,} rows from {old} to {new}. A source that still gives {old} is read as giving {new}."
    )
