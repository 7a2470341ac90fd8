"""A wide gradebook, with a row for each student, as a snapshot of one offering on one date."""

from datetime import date
from pathlib import Path

import pandas as pd

from studpred.errors import StudpredError
from studpred.settings import Settings
from studpred.sources.files import gradebook_formats as formats
from studpred.sources.files.gradebook_formats import GRADEBOOK_FORMATS, Assessment, GradebookFormat
from studpred.sources.files.grid import simplify
from studpred.sources.files.marks import find_grade_scores, read_marks, refuse_unknown_marks
from studpred.sources.files.options import Options, Reading, count_of
from studpred.sources.files.sheet import MISSING, Sheet, simplify_cells

NAME_HEADINGS = (*formats.FULL_NAME_HEADINGS, *formats.FIRST_NAME_HEADINGS, *formats.LAST_NAME_HEADINGS)
# Rows that describe the assessments, by the label that stands where a student's name or id would.
FACT_LABELS = {
    "max_score": ("points possible", "out of", "max", "maximum", "max score", "max marks", "max points"),
    "weight": ("weight", "weights", "weighting"),
    "due_date": ("due", "due date", "deadline"),
    "marked_date": ("marked", "marked on", "date marked"),
}
SUMMARY_LABEL = (
    r"(class |overall |grand )?(totals?|average|avg|mean|median|sum|count|min(imum)?|sd|st(an)?d.*dev.*):?"
)


def read_gradebook(path: Path, options: Options, settings: Settings) -> Reading:
    known = [heading for form in GRADEBOOK_FORMATS for heading in form.student_headings]
    sheet = Sheet(path, [*known, *NAME_HEADINGS], options, settings.campus.time_zone)
    sheet.check_column_names(["student_id", "result"])
    form = next(form for form in GRADEBOOK_FORMATS if form.is_match(sheet))
    id_column = sheet.choose("student_id", *form.student_headings)
    if id_column is None:
        id_column = next(iter(sheet.headings))
        sheet.reading.require(
            f"No column is headed {form.student_headings[0]!r} or the like. "
            "Name the column of student ids with --column student_id=HEADING."
        )
    name_columns = [
        column for column, text in sheet.headings.items() if simplify(text) in map(simplify, NAME_HEADINGS)
    ]
    facts = _take_fact_rows(sheet, sorted({id_column, *name_columns}))
    _keep_students(sheet, form, id_column)

    result_column = sheet.choose("result")
    others = {
        column: text
        for column, text in sheet.headings.items()
        if column not in (id_column, result_column, *name_columns)
    }
    marked = _read_assessments(sheet, form.list_assessments(sheet, others), facts, settings)
    if not marked:
        raise StudpredError(
            f"{path.name} has no column of marks. Give each assessment a column with its title."
        )
    sheet.reading.snapshot_date = _find_snapshot_date(sheet)
    snapshot_date = pd.Timestamp(sheet.reading.snapshot_date)
    for option in ("term", "course"):
        if not getattr(options, option):
            sheet.reading.require(f"Give the offering's {option} code with --{option}.")

    offering = {"term_code": options.term, "course_code": options.course}
    students = pd.DataFrame({"student_id": sheet.read_ids(id_column)})
    assessments = pd.DataFrame([vars(assessment) for assessment, _ in marked])
    for fact in ("due_date", "marked_date"):
        assessments[fact] = _read_fact_dates(sheet, facts[fact], assessments["column"])
    known_dates = assessments["marked_date"].fillna(snapshot_date).clip(upper=snapshot_date)
    sheet.reading.frames = {
        "students": students.assign(full_name=_read_names(sheet, id_column)),
        "enrolments": students.assign(**offering, withdrawn_date=_find_withdrawals(sheet, snapshot_date)),
        "assessments": assessments[["assessment_id", "title", "category", "max_score", "weight", "due_date"]]
        .astype({"category": "str", "max_score": float, "weight": float})
        .assign(**offering, position=assessments.index + 1),
        "marks": pd.concat(marks for _, marks in marked)
        .join(students)
        .reset_index(drop=True)
        .assign(
            **offering,
            assessment_id=assessments["assessment_id"].array.repeat(len(students)),
            known_date=known_dates.array.repeat(len(students)),
        ),
    }
    if result_column is not None:
        results = students.join(_read_results(sheet, result_column), how="inner")
        sheet.reading.frames["results"] = results.assign(**offering, known_date=snapshot_date)

    used = {
        column for assessment, _ in marked for column in (assessment.column, assessment.percentage_column)
    }
    sheet.reading.notes[:0] = [
        f"{path.name}: {form.name}, {sheet.form}",
        f"{count_of(len(students), 'student')}, by {sheet.headings[id_column]!r}",
        f"{count_of(len(marked), 'assessment')}:",
        *(_describe(assessment, marks) for assessment, marks in marked),
        *sheet.list_unused(set(others) - used, "Not assessments"),
    ]
    return sheet.reading


def _take_fact_rows(sheet: Sheet, person_columns: list[int]) -> dict[str, pd.DataFrame]:
    """Each fact's row, or no row where the file has none."""
    words = sheet.rows[sorted({0, *person_columns})].apply(simplify_cells)
    rows = {}
    for fact, names in FACT_LABELS.items():
        is_label = words.isin(set(map(simplify, names)))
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
    sheet.drop(sheet.rows[id_column] == "", "no student id")
    sheet.drop(sheet.rows.duplicated(), "the same as an earlier row")
    if sheet.rows.empty:
        raise StudpredError(
            f"{sheet.name} has no student with an id in the column {sheet.headings[id_column]!r}. "
            "If another column has the ids, name it with --column student_id=HEADING."
        )
    ids = sheet.rows[id_column]
    if ids.duplicated().any():
        first, second, *_ = ids.index[ids == ids[ids.duplicated()].iloc[0]]
        raise StudpredError(f"{sheet.name}: rows {first} and {second} have the same student id. Keep one.")


def _read_assessments(
    sheet: Sheet, candidates: list[Assessment], facts: dict[str, pd.DataFrame], settings: Settings
) -> list[tuple[Assessment, pd.DataFrame]]:
    marked = []
    for assessment in candidates:
        for fact in ("max_score", "weight"):
            for stated in sheet.try_numbers(facts[fact][assessment.column]).dropna():
                setattr(assessment, fact, stated)
        marks = _read_column(sheet, assessment, settings)
        # Canvas gives no points for a survey or a practice quiz.
        if marks is not None and assessment.max_score != 0:
            marked.append((assessment, marks))

    assessments = [assessment for assessment, _ in marked]
    ids = [assessment.assessment_id for assessment in assessments]
    if twins := [assessment.title for assessment in assessments if ids.count(assessment.assessment_id) > 1]:
        raise StudpredError(f"{sheet.name} has two assessments called {twins[0]!r}. Rename one of them.")
    _apply_maximums(sheet, assessments)
    for assessment, marks in marked:
        if (assessment.max_score or 0) >= 10:
            sheet.question_fractions(marks["score"].rename(assessment.column))
    return marked


def _read_column(sheet: Sheet, assessment: Assessment, settings: Settings) -> pd.DataFrame | None:
    """None for a column of other things than marks."""
    cells = sheet.rows[assessment.column]
    # Such as 17/20. With several maximums these are dates, or something else that is not a mark.
    maximums = cells[cells.str.fullmatch(r"[\d.,]+ ?/ ?\d+")].str.replace(r".*/ ?", "", regex=True).unique()
    if len(maximums) == 1:
        assessment.max_score = float(maximums[0])
        cells = cells.str.replace(rf" ?/ ?{maximums[0]}$", "", regex=True)
    marks = read_marks(sheet, cells)
    if assessment.percentage_column not in (None, assessment.column):
        percentages = sheet.try_numbers(sheet.rows[assessment.percentage_column])
        if marks["status"].isna().any():  # the words of a scale
            cells = sheet.rows[assessment.percentage_column]
            marks = read_marks(sheet, cells)
        elif percentages.max() > 0:
            best = percentages.idxmax()
            assessment.max_score = float(f"{100 * marks['score'][best] / percentages[best]:.3g}")
    is_percentage = cells[marks["score"] > 0].str.endswith("%")
    if is_percentage.any():
        if not is_percentage.all() and assessment.max_score not in (None, 100):
            sheet.refuse(cells, is_percentage, "is a percentage among points. Write all of them in one way.")
        assessment.max_score = 100
    letters = find_grade_scores(cells[marks["score"].isna()], settings.grading).reindex(cells.index)
    if letters.count() > marks["score"].count():
        assessment.max_score = assessment.max_score or 100
        marks["score"] = marks["score"].fillna(letters * assessment.max_score / 100)
        marks["status"] = marks["status"].mask(letters.notna(), "marked")
    is_text = marks["status"].isna().sum() > marks["score"].count()
    if is_text or (assessment.max_score is None and (cells == "").all()):
        return None
    refuse_unknown_marks(sheet, cells, marks)
    return marks


def _apply_maximums(sheet: Sheet, assessments: list[Assessment]) -> None:
    given = {simplify(title): points for title, points in sheet.options.out_of.items()}
    titles = {simplify(assessment.title) for assessment in assessments}
    if unknown := [title for title in sheet.options.out_of if title and simplify(title) not in titles]:
        raise StudpredError(f"{sheet.name} has no assessment called {unknown[0]!r}, which --out-of names.")
    for assessment in assessments:
        assessment.max_score = given.get(simplify(assessment.title)) or assessment.max_score or given.get("")


def _read_fact_dates(sheet: Sheet, row: pd.DataFrame, columns: pd.Series) -> pd.Series:
    dates = [sheet.read_times(row[column]).iloc[0] if len(row) else None for column in columns]
    return pd.Series(dates, dtype="datetime64[s]").dt.normalize()


def _find_snapshot_date(sheet: Sheet) -> date | None:
    if sheet.options.as_of:
        return sheet.options.as_of
    column = sheet.find(formats.MOODLE_DOWNLOADED)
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
    if sheet.headings[column].lower().endswith("(real)"):
        raise StudpredError(
            f"{sheet.headings[column]!r} is in points, and a result is a percentage or a grade. "
            "Export the gradebook with the Percentage display type, and name that column."
        )
    cells = sheet.rows[column][lambda cells: ~cells.str.lower().isin(MISSING)]
    scores = sheet.try_numbers(cells)
    sheet.question_fractions(scores)
    return pd.DataFrame({"score": scores, "grade": cells.where(scores.isna())})


def _describe(assessment: Assessment, marks: pd.DataFrame) -> str:
    counts = marks["status"].value_counts().sort_index()
    parts = [
        f"out of {assessment.max_score:g}" if assessment.max_score else "maximum not stated",
        *([f"weight {assessment.weight:g}"] if assessment.weight is not None else []),
        *(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items()),
        *([f"mean {marks['score'].mean():.2f}"] if "marked" in counts else []),
    ]
    return f"  {assessment.title}: {', '.join(parts)}"
