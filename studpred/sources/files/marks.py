"""What a cell of marks can say. Zero, unmarked, excused and not assigned are four things."""

import pandas as pd

from studpred.settings.campus import Grading
from studpred.sources.files.sheet import MISSING, Sheet

NO_MARK = [*MISSING, "abs", "absent", "missing", "ns", "dns", "not submitted"]
NO_MARK += ["needs grading", "needs marking", "in progress", "pending"]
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


def find_grade_scores(cells: pd.Series, grading: Grading) -> pd.Series:
    """The percentage that the settings give each letter grade, or NaN."""
    return (
        cells.str.casefold()
        .map({grade.code.casefold(): grade.score for grade in grading.grades})
        .astype(float)
    )


def refuse_unknown_marks(sheet: Sheet, cells: pd.Series, marks: pd.DataFrame) -> None:
    if marks["status"].isna().any():
        sheet.refuse(
            cells,
            marks["status"].isna(),
            "is not a mark. Write a number, EX for excused, N/A for not assigned, or nothing for unmarked, "
            "or --ignore the column.",
        )
