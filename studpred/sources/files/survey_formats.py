"""How each survey tool lays out its export."""

import re
from contextlib import suppress
from dataclasses import dataclass
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from studpred.sources.files.sheet import Sheet
from studpred.sources.files.vocabulary import STUDENT_HEADINGS

TIMESTAMP = r".*\d[-/.年 ]\D{0,20}\d.*\D\d\d?[:.]\d\d.*"


@dataclass(frozen=True)
class SurveyFormat:
    name: str
    markers: tuple[str, ...]  # a file is in this format if it has any of these
    date_headings: tuple[str, ...]
    response_headings: tuple[str, ...] = ()
    student_headings: tuple[str, ...] = STUDENT_HEADINGS
    # The tool's other columns. None is stored: they include addresses and locations.
    other_headings: tuple[str, ...] = ()

    @property
    def headings(self) -> tuple[str, ...]:
        return (
            self.markers
            + self.date_headings
            + self.response_headings
            + self.student_headings
            + self.other_headings
        )


QUALTRICS = SurveyFormat(
    "Qualtrics export",
    markers=("RecordedDate", "Duration (in seconds)", "DistributionChannel", "ExternalReference", "V10"),
    # The oldest exports number their leading columns.
    date_headings=("RecordedDate", "EndDate", "V9"),
    response_headings=("ResponseId", "V1"),
    student_headings=(*STUDENT_HEADINGS, "ExternalReference", "V4"),
    other_headings=(
        "StartDate", "Status", "IPAddress", "Progress", "Finished", "UserLanguage", "RecipientLastName",
        "RecipientFirstName", "RecipientEmail", "LocationLatitude", "LocationLongitude",
        "V2", "V3", "V5", "V6", "V7", "V8",
    ),
)  # fmt: skip
# Qualtrics' Status, as a label or a number, of previews, generated tests and suspected spam.
NOT_REAL_STATUS = r".*(preview|test|spam|vorschau|aperçu|vista previa).*|(1|2|8|9|12|17)([.,]0*)?"

LIMESURVEY = SurveyFormat(
    "LimeSurvey export",
    # Headings are either the questions' text or their codes.
    markers=("Last page", "Start language"),
    date_headings=("Date submitted", "submitdate"),
    response_headings=("Response ID", "id"),
    other_headings=("Seed", "Token", "Access code", "Date started", "startdate", "Date last action", "datestamp"),
)  # fmt: skip

SURVEY_FORMATS = (
    QUALTRICS,
    LIMESURVEY,
    SurveyFormat(
        "Microsoft Forms export",
        markers=("Completion time",),
        date_headings=("Completion time",),
        response_headings=("ID",),
        other_headings=("Start time", "Email", "Name", "Last modified time", "Total points"),
    ),
    SurveyFormat(
        "Google Forms export",
        markers=("Timestamp",),
        date_headings=("Timestamp",),
        other_headings=("Username", "Email Address", "Score"),
    ),
    SurveyFormat(
        "plain survey",
        markers=(),
        date_headings=(
            "submitted date", "date submitted", "submitted at", "submitted", "date", "response date", "EndDate",
        ),
        response_headings=("response id", "response number", "respondent id", "respondent", "id"),
        student_headings=(*STUDENT_HEADINGS, "student"),
    ),
)  # fmt: skip


def recognise(sheet: Sheet) -> SurveyFormat:
    """Also puts LimeSurvey's leading headings into English. They hold a number, a time, a page and a language."""
    patterns = (r"\d+", f"({TIMESTAMP})?", r"-?\d*", r"[a-z]{2}(-\w+)*")
    if (
        sheet.rows.shape[1] > len(patterns)
        and sheet.find(*LIMESURVEY.markers, *STUDENT_HEADINGS) not in range(len(patterns))
        and all(sheet.rows[column].str.fullmatch(pattern).all() for column, pattern in enumerate(patterns))
    ):
        sheet.translate(["Response ID", "Date submitted", "Last page", "Start language"])
    return next(form for form in SURVEY_FORMATS if not form.markers or sheet.find(*form.markers) is not None)


def take_qualtrics_rows(sheet: Sheet) -> tuple[dict[int, str], ZoneInfo | None]:
    """Takes away the further header rows and the test responses. Gives each column's question, and the zone."""
    questions, zone = {}, None
    date_column = sheet.find(*QUALTRICS.date_headings, *QUALTRICS.response_headings)
    for number, cells in sheet.rows.head(2).iterrows():
        if cells.str.contains('"ImportId"', case=False).any():
            with suppress(ZoneInfoNotFoundError, ValueError):
                zone = ZoneInfo(*re.findall(r'"timeZone": ?"([^"]+)"', cells.str.cat())[:1] or [""])
        elif date_column is not None and re.fullmatch(r"\D{2,}", cells[date_column].replace("R_", "0")):
            questions = {column: " ".join(text.split()) for column, text in cells.items()}
        else:
            continue
        sheet.rows = sheet.rows.drop(number)
    for status in {sheet.find("Status", "V7"), sheet.find("DistributionChannel")} - {None}:
        sheet.drop(sheet.rows[status].str.fullmatch(NOT_REAL_STATUS, case=False), "a preview, a test or spam")
    return questions, zone
