"""What a cell of marks can say. Zero, unmarked, excused and not assigned are four things."""

import pandas as pd

from studpred.settings.campus import Grading
from studpred.sources.files.gradebook_formats import Assessment
from studpred.sources.files.sheet import MISSING, Sheet

NO_MARK = [*MISSING, "abs", "absent", "missing", "ns", "dns", "not submitted"]
NO_MARK += ["needs grading", "needs marking", "in progress", "pending"]
OUT_OF = " ?(?:/|out of) ?"
STATUSES = {
    **dict.fromkeys(NO_MARK, "unmarked"),
    **dict.fromkeys(["ex", "exc", "excused", "exempt"], "excused"),
    **dict.fromkeys(["n/a", "na", "not assigned"], "not_assigned"),
}


def read_marks(sheet: Sheet, cells: pd.Series) -> pd.DataFrame:
    """`score` and `status`. The status is null where a cell is neither a number nor one of the words."""
    scores = sheet.try_numbers(cells)
    # Blackboard adds an earlier attempt's score to "Needs Grading", in brackets.
    words = cells[scores.isna()].str.lower().str.replace(r" ?\([\d.,]+\)$", "", regex=True)
    statuses = words.map(STATUSES).astype("str").reindex(cells.index, fill_value="marked")
    return pd.DataFrame({"score": scores, "status": statuses})


def read_assessment_marks(sheet: Sheet, assessment: Assessment, grading: Grading) -> pd.DataFrame:
    """As `read_marks`, also of 17/20, 85% and letters. Sets the assessment's maximum where its cells show one."""
    cells = sheet.rows[assessment.column]
    # With several maximums these are dates, or something else that is not a mark.
    ratios = cells[cells.str.fullmatch(rf"[\d.,]+{OUT_OF}\d+")]
    maximums = ratios.str.replace(f".*{OUT_OF}", "", regex=True).unique()
    if len(maximums) == 1:
        assessment.max_score = float(maximums[0])
        cells = cells.str.replace(f"{OUT_OF}{maximums[0]}$", "", regex=True)
    marks = read_marks(sheet, cells)

    if assessment.percentage_column not in (None, assessment.column):
        percentages = sheet.try_numbers(sheet.rows[assessment.percentage_column])
        if marks["status"].isna().sum() > marks["score"].count():  # the words of a scale
            cells = sheet.rows[assessment.percentage_column]
            marks = read_marks(sheet, cells)
        elif (percentages := percentages[marks["score"].notna()]).max() > 0:
            best = percentages.idxmax()
            assessment.max_score = float(f"{100 * marks['score'][best] / percentages[best]:.3g}")
    is_percentage = cells[marks["score"] > 0].str.endswith("%")
    if is_percentage.any():
        if not is_percentage.all() and assessment.max_score not in (None, 100):
            sheet.refuse(cells, is_percentage, "is a percentage among points. Write all of them in one way.")
        assessment.max_score = 100

    grade_scores = {grade.code.casefold(): grade.score for grade in grading.grades}
    letters = cells[marks["score"].isna()].str.casefold().map(grade_scores).astype(float).reindex(cells.index)
    if letters.count() > marks["score"].count():
        assessment.max_score = assessment.max_score or 100
        marks["score"] = marks["score"].fillna(letters * assessment.max_score / 100)
        marks["status"] = marks["status"].mask(letters.notna(), "marked")
    return marks


def refuse_unknown_marks(sheet: Sheet, cells: pd.Series, marks: pd.DataFrame) -> None:
    if marks["status"].isna().any():
        sheet.refuse(
            cells,
            marks["status"].isna(),
            "is not a mark. Write a number, EX for excused, N/A for not assigned, or nothing for unmarked, "
            "or --ignore the column.",
        )
