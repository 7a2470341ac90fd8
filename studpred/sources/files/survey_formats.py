"""The headings by which each survey tool's export is known, and under which it keeps what we read."""

from dataclasses import dataclass

from studpred.sources.files.sheet import STUDENT_HEADINGS


@dataclass(frozen=True)
class SurveyFormat:
    name: str
    markers: tuple[str, ...]  # a file is in this format if it has any of these
    date_headings: tuple[str, ...]
    response_headings: tuple[str, ...] = ()
    student_headings: tuple[str, ...] = STUDENT_HEADINGS
    # The tool's other columns. None is stored: they include addresses and locations.
    other_headings: tuple[str, ...] = ()


QUALTRICS = SurveyFormat(
    "Qualtrics export",
    markers=("RecordedDate", "Duration (in seconds)", "DistributionChannel", "ExternalReference", "V10"),
    # The oldest exports number their leading columns.
    date_headings=("RecordedDate", "EndDate", "V9"),
    response_headings=("ResponseId", "V1"),
    student_headings=(*STUDENT_HEADINGS, "ExternalReference", "V4"),
    other_headings=(
        *("StartDate", "Status", "IPAddress", "Progress", "Finished", "UserLanguage"),
        *(
            "RecipientLastName",
            "RecipientFirstName",
            "RecipientEmail",
            "LocationLatitude",
            "LocationLongitude",
        ),
        *("V2", "V3", "V5", "V6", "V7", "V8"),
    ),
)
# Qualtrics' Status, as a label or a number, of previews, generated tests and suspected spam.
NOT_REAL_STATUS = r".*(preview|test|spam|vorschau|aperçu|vista previa).*|(1|2|8|9|12|17)([.,]0*)?"

LIMESURVEY = SurveyFormat(
    "LimeSurvey export",
    # Headings are either the questions' text or their codes.
    markers=("Last page", "Start language"),
    date_headings=("Date submitted", "submitdate"),
    response_headings=("Response ID", "id"),
    other_headings=(
        "Seed",
        "Token",
        "Access code",
        "Date started",
        "startdate",
        "Date last action",
        "datestamp",
    ),
)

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
            "submitted date",
            "date submitted",
            "submitted at",
            "submitted",
            "date",
            "response date",
            "EndDate",
        ),
        response_headings=("response id", "response number", "respondent id", "respondent", "id"),
        student_headings=(*STUDENT_HEADINGS, "student"),
    ),
)
