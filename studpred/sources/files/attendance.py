"""Registers as people keep them: in codes, and often with a column for each date."""

import re
from collections.abc import Sequence

import pandas as pd

from studpred.errors import StudpredError
from studpred.sources.files.dates import translate_months
from studpred.sources.files.grid import simplify
from studpred.sources.files.options import Held
from studpred.sources.files.sheet import MISSING, Sheet
from studpred.sources.files.vocabulary import STUDENT_HEADINGS

NONE = "none"  # the register was not taken, or the student was not expected
CODES = {
    "present": ("p", "present", "attended", "here", "yes", "y", "1", "1.0", "true", "/", "\\", "✓", "✔"),
    "late": ("l", "late", "t", "tardy"),
    "absent": ("a", "abs", "absent", "no", "n", "0", "0.0", "false", "unexcused", "unauthorised absence", "✗"),
    "excused": ("e", "ex", "exc", "excused", "excused absence", "authorised", "authorised absence", "sick", "ill"),
    NONE: (*MISSING, "cancelled", "holiday", "←", "→"),
}  # fmt: skip
# Moodle writes "P (2/2)", with the points that the status earns, and says when someone was not enrolled.
MOODLE_STATUS = r"^(.+?) \(([\d.,]+)/([\d.,]+)\)$"
MOODLE_NOT_ENROLLED = r"(?i)(user )?enrol"
# Its "Student ID" is Moodle's own number for the account.
MOODLE_ID_HEADINGS = ("ID number", *(text for text in STUDENT_HEADINGS if text != "student id"))
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
HEADING_DATE = re.compile(
    rf"(?<![\d.])(\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|{MONTH} \d\d?(?:st|nd|rd|th)?(?:,? \d{{4}})?(?![\d:.])"
    rf"|\d\d?(?:st|nd|rd|th)?[-. ]+{MONTH}(?:,? \d{{4}}|-\d{{4}}|-\d\d)?|^[45]\d{{4}}$"
    r"|\d\d?/\d\d?(?![\d/])|\d\d?\.\d\d?\.(?!\d))",
    re.IGNORECASE,
)
HEADING_TIME = re.compile(r"(?<![\d:])(?!00:00)\d\d?[:.]\d\d(?: ?[ap]m)?", re.IGNORECASE)


def is_moodle_register(sheet: Sheet) -> bool:
    cells = pd.Series(sheet.rows.head(3).to_numpy().ravel(), dtype="str")
    return (
        sheet.find("Taken sessions") is not None or cells.str.fullmatch(r"\pL\pL? \([0-4]/[1-4]\)").sum() > 1
    )


def read_register(sheet: Sheet, columns: list[int], held: Held) -> pd.DataFrame:
    """A row for each mark in the columns that are headed by a date, under the number of its row in the file."""
    headings = {column: translate_months(sheet.headings[column]) for column in columns}
    # Moodle puts a column of remarks after each session's.
    columns = [column for column in columns if not headings[column].lower().startswith("remarks")]
    found = {}
    for column in columns:
        if match := HEADING_DATE.search(headings[column]):
            time = HEADING_TIME.search(headings[column][match.end() :])
            found[column] = match[1], time[0] if time else ""
    sessions = pd.DataFrame(found.values(), list(found), ["day", "time"], dtype="str")
    if sessions.empty:
        raise StudpredError(
            f"{sheet.name} has no column session_date, and no heading that is a date, such as 2025-09-08 or 8 Sep."
        )
    for column in sorted({*columns} - {*found}):
        heading = sheet.headings[column]
        has_marks = sheet.rows[column].str.lower().str.fullmatch(rf"p|present|{MOODLE_STATUS}").any()
        if has_marks or re.search(r"\d[-/.]\d", heading):
            sheet.reading.require(f"Head the column {heading!r} with its whole date, or --ignore it.")
    sessions["session_date"] = sheet.read_times(sessions["day"].rename(None), near=held.midterm)
    number = sessions.groupby(["session_date", "time"]).cumcount() + 1
    sessions["session_id"] = (
        sessions["time"] + (" " + number.astype("str")).where(number > 1, "")
    ).str.strip()
    return read_statuses(sheet, list(sessions.index)).join(
        sessions[["session_date", "session_id"]], on="column"
    )


def read_statuses(sheet: Sheet, columns: Sequence[int]) -> pd.DataFrame:
    """The `status` of each cell that gives one, and its `column`."""
    stated = {_spell(code): status for code, status in sheet.options.code.items()}
    statuses = {_spell(code): status for status, codes in CODES.items() for code in codes} | stated
    found = []
    for column in columns:
        cells = sheet.rows[column]
        # A column with nothing in it is a session still to come.
        if (cells == "").all():
            continue
        parts = cells.str.extract(MOODLE_STATUS)
        codes = parts[0].fillna(cells).mask(cells.str.match(MOODLE_NOT_ENROLLED), NONE)
        codes = codes.map({code: _spell(code) for code in codes.unique()})
        status = codes.map(statuses).astype("str")
        # In German, A is for present. Full points give that away.
        is_foreign = (status == "absent") & (parts[1] == parts[2]) & ~codes.isin(stated)
        sheet.question(
            cells,
            status.isna() | is_foreign,
            'is not a known code. Say what it means, as in --code "X=present" (or late, absent, excused, none).',
        )
        found.append(pd.DataFrame({"status": status, "column": column, "is_empty": cells == ""}))
    if not found:
        raise StudpredError(f"{sheet.name} has no attendance marked in it.")
    marks = pd.concat(found)
    # Some registers have only ticks, and some only absences.
    is_one_sided = not all(marks["status"].isin(side).any() for side in (["present"], ["absent"]))
    if marks.pop("is_empty").any() and is_one_sided and "" not in stated:
        sheet.reading.require(
            'Say what an empty cell means, with --code "=absent", --code "=present" or --code "=none".'
        )
    return marks[marks["status"] != NONE]


def _spell(code: str) -> str:
    """Signs count in a short code: N/A is not NA, and 1.0 is not 10."""
    return simplify(code) if len(code) > 4 else code.casefold()
