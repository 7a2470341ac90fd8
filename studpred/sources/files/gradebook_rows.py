"""Which rows of a gradebook are students, and which state facts about its assessments."""

import pandas as pd

from studpred.errors import StudpredError
from studpred.sources.files import gradebook_formats as formats
from studpred.sources.files.gradebook_formats import GradebookFormat
from studpred.sources.files.sheet import Sheet, simplify_cells
from studpred.sources.files.vocabulary import (
    FACT_LABELS,
    FIRST_NAME_HEADINGS,
    FULL_NAME_HEADINGS,
    LAST_NAME_HEADINGS,
    SUMMARY_LABEL,
)


def take_fact_rows(sheet: Sheet, person_columns: list[int]) -> dict[str, pd.DataFrame]:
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


def keep_students(sheet: Sheet, form: GradebookFormat, id_column: int) -> None:
    if form is formats.CANVAS:
        names = simplify_cells(read_names(sheet, id_column).fillna(""))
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
    is_odd = sheet.find_odd_ids(id_column) & read_names(sheet, id_column).isna()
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


def read_names(sheet: Sheet, id_column: int) -> pd.Series:
    first, last = sheet.find(*FIRST_NAME_HEADINGS), sheet.find(*LAST_NAME_HEADINGS)
    columns = [first, last] if first is not None else [sheet.find(*FULL_NAME_HEADINGS), last]
    names = pd.Series("", sheet.rows.index, "str")
    for column in columns:
        if column not in (None, id_column):
            names = (names + " " + sheet.rows[column]).str.strip()
    return names.where(names != "")
