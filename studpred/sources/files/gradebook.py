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
from studpred.sources.files.grid import simplify
from studpred.sources.files.ids import restore_zeros
from studpred.sources.files.options import Held, Options, Reading, count_of
from studpred.sources.files.sheet import MISSING, Sheet, simplify_cells

NAME_HEADINGS = (*formats.FULL_NAME_HEADINGS, *formats.FIRST_NAME_HEADINGS, *formats.LAST_NAME_HEADINGS)
# Rows that describe the assessments, by the label that stands where a student's name or id would.
# They are matched without spaces or punctuation.
FACT_LABELS = {
    "max_score": "(max(imum)?|full)(marks?|score|points|grade|punkte)?|outof|(points|marks)(possibles?|available)"
    "|puntosposibles|möglichepunkte",
    "weight": "weight(s|ing)?",
    "due_date": "due(date)?|deadline",
    "marked_date": "marked(on)?|datemarked",
}
ASSESSMENT_TYPES = {
    **dict.fromkeys(["assessment_id", "title", "category"], "str"),
    **{"max_score": "float", "weight": "float", "due_date": "datetime64[s]"},
}
SUMMARY_LABEL = (
    r"(class |overall |grand )?(totals?|average|avg|mean|median|sum|count|min(imum)?|sd|st(an)?d.*dev.*):?"
)


def read_gradebook(path: Path, options: Options, settings: Settings, held: Held) -> Reading:
    known = [heading for form in GRADEBOOK_FORMATS for heading in form.student_headings]
    sheet = Sheet(path, [*known, *NAME_HEADINGS], options, settings.campus.time_zone)
    reading = sheet.reading
    sheet.check_column_names(["student_id", "result"])
    if is_moodle_register(sheet):
        raise StudpredError(f"{path.name} is a register, not a gradebook. Import it as attendance.")
    form = next(form for form in GRADEBOOK_FORMATS if form.is_match(sheet))
    if form.leading and sheet.find(*form.student_headings) is None:
        first_marks = [one.column for one in form.list_assessments(sheet, sheet.headings)[:1]]
        if first_marks == [len(form.leading)]:
            sheet.translate(form.leading)
    id_column = sheet.choose("student_id", *form.student_headings)
    if id_column is None:
        raise StudpredError(
            f"{path.name}: no column holds student ids, under {form.student_headings[0]!r} or the like. "
            "Add one, or name it with --column student_id=HEADING."
        )
    name_columns = [
        column for column, text in sheet.headings.items() if simplify(text) in map(simplify, NAME_HEADINGS)
    ]
    facts = _take_fact_rows(sheet, sorted({id_column, *name_columns}))
    _keep_students(sheet, form, id_column)
    reading.snapshot_date = _find_snapshot_date(sheet, form)
    snapshot_date = pd.Timestamp(reading.snapshot_date)
    for option in ("term", "course"):
        if not getattr(options, option):
            reading.require(f"Give the offering's {option} code with --{option}.")

    offering = {"term_code": options.term, "course_code": options.course}
    ids = sheet.read_ids(id_column).str.removeprefix(form.id_prefix)
    students = pd.DataFrame({"student_id": restore_zeros(ids, held, reading)})
    reading.frames = {
        "students": students.assign(full_name=_read_names(sheet, id_column)),
        "enrolments": students.assign(**offering, withdrawn_date=_find_withdrawals(sheet, snapshot_date)),
    }
    result_column = sheet.choose("result")
    if result_column is not None:
        results = students.join(_read_results(sheet, result_column), how="inner")
        reading.frames["results"] = results.assign(**offering, known_date=snapshot_date)

    others = sorted({*sheet.headings, *sheet.ignored} - {id_column, result_column, *name_columns})
    assessments = []
    if (options.attempt or 1) == 1:
        assessments = read_assessments(sheet, form, others, facts, students["student_id"], held, settings)
    elif result_column is None:
        reading.require(
            "Of a resit only the results are kept. Name their column with --column result=HEADING."
        )
    if assessments:
        for name, frame in _build_frames(sheet, assessments, facts, students, held).items():
            reading.frames[name] = frame.assign(**offering)
    elif result_column is None and (options.attempt or 1) == 1:
        raise StudpredError(
            f"{path.name} has no column of marks. Name one with --assessment HEADING, "
            "or import a register as attendance."
        )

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


def _take_fact_rows(sheet: Sheet, person_columns: list[int]) -> dict[str, pd.DataFrame]:
    """Each fact's row, or no row where the file has none."""
    words = sheet.rows[sorted({0, *person_columns})].apply(simplify_cells)
    rows = {}
    for fact, label in FACT_LABELS.items():
        is_label = words.apply(lambda cells, label=label: cells.str.fullmatch(label))
        # A student may be called Max, but then has an id or another name beside it.
        rows[fact] = words.index[
            is_label.any(axis=1) & (is_label | (words == ""))[person_columns].all(axis=1)
        ]
    fact_rows = [number for numbers in rows.values() for number in numbers]
    # Below the marks, "Max" is the highest of them.
    is_below = ((words[person_columns] != "").any(axis=1) & ~words.index.isin(fact_rows)).cummax()
    highest = words.index[is_below & words.isin(["max", "maximum"]).any(axis=1)]
    facts = {fact: sheet.rows.loc[numbers.difference(highest)[:1]] for fact, numbers in rows.items()}
    sheet.rows = sheet.rows.drop(fact_rows)
    return facts


def _keep_students(sheet: Sheet, form: GradebookFormat, id_column: int) -> None:
    if form is formats.CANVAS:
        names = simplify_cells(_read_names(sheet, id_column).fillna(""))
        is_policy = (names == "") & (sheet.rows[id_column] == "")
        sheet.drop(names.isin(["studenttest", "teststudent"]), "Canvas's test student")
        sheet.drop(is_policy, "Canvas's posting policy")
    sheet.drop(sheet.rows[id_column].str.fullmatch(SUMMARY_LABEL, case=False), "a summary of the class")
    sheet.drop(sheet.rows[id_column].isin(["", form.id_prefix]), "no student id")
    _drop_remarks(sheet, id_column)
    sheet.drop(sheet.rows.duplicated(), "the same as an earlier row")
    if sheet.rows.empty:
        raise StudpredError(
            f"{sheet.name} has no student with an id in the column {sheet.headings[id_column]!r}. "
            "If another column has the ids, name it with --column student_id=HEADING."
        )
    ids = sheet.rows[id_column]
    if ids.duplicated().any():
        first, second, *_ = ids.index[ids == ids[ids.duplicated()].iloc[0]]
        raise StudpredError(
            f"{sheet.name}: rows {first} and {second} have the same student id. Keep one, "
            "or import a file that has a row for each mark as marks."
        )


def _drop_remarks(sheet: Sheet, id_column: int) -> None:
    """A row with words for an id and no name is no student, unless it may be a login with marks of its own."""
    is_odd = sheet.find_odd_ids(id_column) & _read_names(sheet, id_column).isna()
    if not is_odd.any():
        return
    numbers = sheet.rows.drop(columns=id_column).apply(sheet.try_numbers)
    figures = numbers[~is_odd].agg(["mean", "median", "sum", "min", "max", "std", "count"])
    is_remark = numbers[is_odd].isna().all(axis=1) | sheet.rows[id_column][is_odd].str.contains(" ")
    # Someone with a login for an id may have the class's best marks, so a summary must stand below the class.
    is_below = is_odd[::-1].cummin()[::-1]
    for _, figure in figures.iterrows():
        is_remark |= ~((numbers[is_odd] - figure).abs() > 0.5).any(axis=1) & is_below[is_odd]
    sheet.drop(is_remark, "a remark or a summary of the class")


def _find_snapshot_date(sheet: Sheet, form: GradebookFormat) -> date | None:
    if sheet.options.as_of:
        return sheet.options.as_of
    column = formats.find_download_time(sheet) if form is formats.MOODLE else None
    if column is not None and pd.notna(downloaded := sheet.read_times(sheet.rows[column]).max()):
        sheet.reading.notes.append(f"Marks as downloaded on {downloaded:%Y-%m-%d}")
        return downloaded.date()
    sheet.reading.require("Give the date on which the gradebook stood like this with --as-of YYYY-MM-DD.")
    return None


def _read_names(sheet: Sheet, id_column: int) -> pd.Series:
    first, last = sheet.find(*formats.FIRST_NAME_HEADINGS), sheet.find(*formats.LAST_NAME_HEADINGS)
    columns = [first, last] if first is not None else [sheet.find(*formats.FULL_NAME_HEADINGS), last]
    names = pd.Series("", sheet.rows.index, "str")
    for column in columns:
        if column not in (None, id_column):
            names = (names + " " + sheet.rows[column]).str.strip()
    return names.where(names != "")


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
