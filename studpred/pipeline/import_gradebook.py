"""Fits a gradebook to the warehouse: it supplies what is missing there, and gives way on the rest."""

import logging
from datetime import timedelta

import pandas as pd

from studpred.errors import StudpredError
from studpred.sources.files.options import Options, Reading, count_of
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

log = logging.getLogger(__name__)
GRADEBOOK = "gradebook"
EARLIEST_SNAPSHOT = timedelta(days=60)  # before the offering starts


def is_misdated(warehouse: Database, reading: Reading, source: str, options: Options) -> bool:
    """Whether this very file was imported before with a wrong date, as opposed to being unchanged since."""
    (held,) = warehouse.fetch("files/imports:offering", **options.offering, source=source, student_ids=[])
    if not held.import_dates or not held.start_date:
        return False
    start, end = options.start or held.start_date, options.end or held.end_date
    if reading.snapshot_date in held.import_dates:
        return (start, end) != (held.start_date, held.end_date)
    return not start - EARLIEST_SNAPSHOT <= min(held.import_dates) < reading.snapshot_date


def fit_gradebook(warehouse: Database, reading: Reading, source: str, options: Options) -> bool:
    """Adjusts the reading's frames. False means that there is nothing to load."""
    student_ids = reading.frames["students"]["student_id"].tolist()
    (held,) = warehouse.fetch(
        "files/imports:offering", **options.offering, source=source, student_ids=student_ids
    )
    if "marks" in reading.frames and held.newest_mark_date and held.newest_mark_date > reading.snapshot_date:
        if held.import_dates:
            return False
        raise StudpredError(
            f"These students have marks dated {held.newest_mark_date}, which a snapshot of "
            f"{reading.snapshot_date} would undo. Import an offering's snapshots from the oldest to the newest."
        )
    if options.start and options.end:
        dates = {"start_date": options.start, "end_date": options.end}
        reading.frames["offerings"] = pd.DataFrame([options.offering | dates])
        if not held.has_term:
            reading.frames["terms"] = reading.frames["offerings"].drop(columns="course_code")
    elif options.start or options.end or not held.start_date:
        reading.require(
            f"To add the offering {options.course} in {options.term}, give its first and last days with "
            "--start and --end."
        )
    _fit_roster(warehouse, reading.frames, source, options)
    assessments = reading.frames.get("assessments", pd.DataFrame(columns=["title", "max_score"]))
    if titles := assessments["title"][assessments["max_score"].isna()].tolist():
        reading.require(
            f"The file does not say what these are marked out of: {'; '.join(titles)}. "
            f'Give --out-of 100 for all of them, or --out-of "{titles[0]}=20" for one.'
        )
    reading.refuse_if_open()
    return True


def _fit_roster(warehouse: Database, frames: dict[str, pd.DataFrame], source: str, options: Options) -> None:
    held = read_frame(warehouse, "files/imports:enrolments", **options.offering).set_index("student_id")
    students, enrolments = frames.pop("students"), frames.pop("enrolments")
    if (options.attempt or 1) > 1 and len(held):
        return
    if absent := len(held.index[held["withdrawn_date"].isna()].difference(students["student_id"])):
        log.info("Enrolled but not in this file, and so left as they are: %s", count_of(absent, "student"))
    # With a roster from the records, an unknown id is a mistake to quarantine, not a new student.
    if not (held["source"].str.startswith(f"{GRADEBOOK}-") | (held["source"] == source)).all():
        return
    others = read_frame(
        warehouse,
        "files/imports:students_of_others",
        student_ids=students["student_id"].tolist(),
        source=source,
    )
    frames["students"] = students[~students["student_id"].isin(others["student_id"])]
    first_withdrawn = held["withdrawn_date"].reindex(enrolments["student_id"]).set_axis(enrolments.index)
    is_withdrawn = enrolments["withdrawn_date"].notna()
    frames["enrolments"] = enrolments.assign(
        withdrawn_date=first_withdrawn.fillna(enrolments["withdrawn_date"]).where(is_withdrawn)
    )
