"""A wide gradebook, with a row for each student, as a snapshot of one offering on one date."""

from datetime import date
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files import gradebook_formats as formats
from studpred.sources.files.assessments import read_assessments
from studpred.sources.files.attendance import is_moodle_register
from studpred.sources.files.gradebook_formats import GRADEBOOK_FORMATS, Assessment, GradebookFormat
from studpred.sources.files.gradebook_rows import keep_students, read_names, take_fact_rows
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import Held, Options, Reading, count_of
from studpred.sources.files.sheet import MISSING, Sheet
from studpred.sources.files.vocabulary import (
    NAME_HEADINGS,
)

ASSESSMENT_TYPES = {
    **dict.fromkeys(["assessment_id", "title", "category"], "str"),
    **{"max_score": "float", "weight": "float", "due_date": "datetime64[s]"},
}


def read_gradebook(path: Path, options: Options, settings: Settings, held: Held) -> Reading:
    known = [heading for form in GRADEBOOK_FORMATS for heading in form.student_headings]
    sheet = Sheet(path, [*known, *NAME_HEADINGS], options, settings.campus.time_zone)
    reading = sheet.reading
    if sheet.rows.empty:
        raise StudpredError(f"{path.name} has no rows below its header.")
    if is_moodle_register(sheet):
        raise StudpredError(f"{path.name} is a register, not a gradebook. Import it as attendance.")
    form = formats.recognise(sheet)
    id_column, result_column = sheet.choose_all({"student_id": form.student_headings, "result": ()}).values()
    if id_column is None:
        raise StudpredError(
            f"{path.name}: no column holds student ids, under {form.student_headings[0]!r} or the like. "
            "Add one, or name it with --column student_id=HEADING."
        )
    name_columns = [
        column for column, text in sheet.headings.items() if simplify(text) in map(simplify, NAME_HEADINGS)
    ]
    facts = take_fact_rows(sheet, sorted({id_column, *name_columns}))
    keep_students(sheet, form, id_column)
    reading.snapshot_date = _find_snapshot_date(sheet, form)
    snapshot_date = pd.Timestamp(reading.snapshot_date)
    for option in ("term", "course"):
        if not getattr(options, option):
            reading.require(f"Give the offering's {option} code with --{option}.")

    offering = {"term_code": options.term, "course_code": options.course}
    ids = sheet.read_ids(id_column).str.removeprefix(form.id_prefix)
    students = pd.DataFrame({"student_id": sheet.restore_zeros(ids, held)})
    reading.frames = {
        "students": students.assign(full_name=read_names(sheet, id_column)),
        "enrolments": students.assign(**offering, withdrawn_date=_find_withdrawals(sheet, snapshot_date)),
    }
    if result_column is not None:
        results = students.join(_read_results(sheet, result_column), how="inner")
        reading.frames["results"] = results.assign(**offering, known_date=snapshot_date)

    others = sorted({*sheet.headings, *sheet.ignored} - {id_column, result_column, *name_columns})
    assessments = []
    if (options.attempt or 1) == 1:
        assessments = read_assessments(sheet, form, others, facts, students["student_id"], held, settings)
        if not assessments and result_column is None:
            raise StudpredError(
                f"{path.name} has no column of marks. Name one with --assessment HEADING, "
                "or import a register as attendance."
            )
    elif result_column is None:
        reading.require(
            "Of a resit only the results are kept. Name their column with --column result=HEADING."
        )
    if assessments:
        for name, frame in _build_frames(sheet, assessments, facts, students, held).items():
            reading.frames[name] = frame.assign(**offering)

    used = {
        column for assessment in assessments for column in (assessment.column, assessment.percentage_column)
    }
    reading.notes[:0] = [
        f"{path.name}: {form.name}, {sheet.form}",
        f"{count_of(len(students), 'student')}, by {sheet.headings[id_column]!r}",
        f"{count_of(len(assessments), 'assessment')}:",
        *map(_describe, assessments),
        *sheet.list_unused({*others} - used - {*sheet.ignored}, "Not assessments"),
    ]
    return reading


def _build_frames(
    sheet: Sheet,
    assessments: list[Assessment],
    facts: dict[str, pd.DataFrame],
    students: pd.DataFrame,
    held: Held,
) -> dict[str, pd.DataFrame]:
    def read_date(fact: str, assessment: Assessment) -> pd.Timestamp:
        cells = facts[fact][assessment.column]
        return sheet.read_times(cells, near=held.midterm).dt.normalize().max() if len(cells) else pd.NaT

    snapshot_date = pd.Timestamp(sheet.reading.snapshot_date)
    rows, marks = [], []
    for position, assessment in enumerate(assessments, 1):
        row = {name: getattr(assessment, name) for name in ASSESSMENT_TYPES if hasattr(assessment, name)}
        row |= {"position": position, "due_date": read_date("due_date", assessment)}
        # What the file omits stays as it is held.
        rows.append(
            {name: getattr(assessment.held, name, None) if pd.isna(row[name]) else row[name] for name in row}
        )
        # A comparison with a missing date is false, which leaves the snapshot's.
        known_date = min(snapshot_date, read_date("marked_date", assessment))
        marks.append(
            assessment.marks.join(students).assign(assessment_id=row["assessment_id"], known_date=known_date)
        )
    return {
        "assessments": pd.DataFrame(rows).astype(ASSESSMENT_TYPES),
        "marks": pd.concat(marks, ignore_index=True),
    }


def _find_snapshot_date(sheet: Sheet, form: GradebookFormat) -> date | None:
    if sheet.options.as_of:
        return sheet.options.as_of
    column = formats.find_download_time(sheet) if form is formats.MOODLE else None
    if column is not None and pd.notna(downloaded := sheet.read_times(sheet.rows[column]).max()):
        sheet.reading.notes.append(f"Marks as downloaded on {downloaded:%Y-%m-%d}")
        return downloaded.date()
    sheet.reading.require("Give the date on which the gradebook stood like this with --as-of YYYY-MM-DD.")
    return None


def _find_withdrawals(sheet: Sheet, snapshot_date: pd.Timestamp) -> pd.Series:
    """Moodle flags those whose enrolment is no longer active."""
    dates = pd.Series(pd.NaT, sheet.rows.index, "datetime64[s]")
    if (column := sheet.find("Suspended")) is None:
        return dates
    return dates.mask(sheet.rows[column].str.lower() == "yes", snapshot_date)


def _read_results(sheet: Sheet, column: int) -> pd.DataFrame:
    """Numbers are percentages, and words are grades. A student without either has no result yet."""
    heading = sheet.headings[column]
    if heading.lower().endswith(("(real)", "numerator")) or formats.find_maximum(heading) not in (None, 100):
        raise StudpredError(
            f"{heading!r} is in points, and a result is a percentage or a grade. "
            "Export or add a column of percentages, and name that one."
        )
    cells = sheet.rows[column][lambda cells: ~cells.str.lower().isin(MISSING)]
    scores = sheet.try_numbers(cells)
    sheet.question_fractions(scores)
    return pd.DataFrame({"score": scores, "grade": cells.where(scores.isna())})


def _describe(assessment: Assessment) -> str:
    marks = assessment.marks
    counts = marks["status"].value_counts().sort_index()
    parts = [
        f"out of {assessment.max_score:g}" if assessment.max_score else "maximum not stated",
        *([f"weight {assessment.weight:g}"] if assessment.weight is not None else []),
        *(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items()),
        *([f"mean {marks['score'].mean():.2f}"] if "marked" in counts else []),
    ]
    return f"  {assessment.title}: {', '.join(parts)}"
