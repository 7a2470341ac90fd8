"""How Moodle, Canvas and a lecturer's own sheet each lay out a gradebook."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from studpred.sources.files.grid import simplify
from studpred.sources.files.sheet import STUDENT_HEADINGS, Sheet


@dataclass
class Assessment:
    assessment_id: str
    title: str
    column: int
    category: str | None = None
    max_score: float | None = None
    weight: float | None = None
    percentage_column: int | None = None


@dataclass(frozen=True)
class GradebookFormat:
    name: str
    is_match: Callable[[Sheet], bool]
    student_headings: tuple[str, ...]
    # Among the given columns, those that may be assessments. A computed total is never one.
    list_assessments: Callable[[Sheet, dict[int, str]], list[Assessment]]


MOODLE_HEADING = re.compile(
    r"(?P<name>(?:(?P<category>[^:]+): )?(?P<title>.+?)) ?\((?P<display>real|percentage|letter)\)", re.I
)
MOODLE_DOWNLOADED = "Last downloaded from this course"
CANVAS_HEADING = re.compile(r"(?P<title>.+?) ?\((?P<id>\d+)\)")
CANVAS_TOTAL = re.compile(r"\b(current|final|override) (score|points|grade)$", re.I)

FULL_NAME_HEADINGS = ("full name", "student name", "name", "student")
FIRST_NAME_HEADINGS = ("first name", "given name", "forename")
LAST_NAME_HEADINGS = ("last name", "family name", "surname")
# Columns about the student, which often hold numbers but are not marks.
PERSONAL = re.compile(
    r"(#|(row|s|sl|serial)? ?(no|nr|number)|index|unnamed \d+|age|gender|sex|ethnicity|disability|dob|date of birth"
    r"|(birth )?year( of \w+)?|level|(lab |tutorial |seminar )?(group|section)|class|cohort|team|room|seat|credits?"
    r"|attempts?|term|semester|course( code)?|(tele)?phone( number)?|mobile|(post|zip) ?code|.*\bid|.*\bdate"
    r"|username|comments?|notes?|absences|days late)"
)
TOTAL = re.compile(
    r"(.* )?((sub)?totals?|average|avg|mean|overall|sum|gpa|rank)( (scores?|marks?|points|grade|percent\w*))?"
    r"|((final|current|course|module|weighted|letter) )*(score|mark|grade|points|results?|percent\w*|outcome)"
    r"( percent\w*)?|"
)
MAX_SCORE = re.compile(
    r"[ ,]*[(\[]?(?:(?<!\d)/|out of|max\.?) ?(\d+(?:[.,]\d+)?)[)\]]?|[ (\[]+(\d+) ?(?:points|pts|marks)[)\]]?",
    re.I,
)
WEIGHT = re.compile(r" ?[(\[](\d+(?:[.,]\d+)?) ?%[)\]]| (\d+(?:[.,]\d+)?)%")
BRACKETED = re.compile(r" ?[(\[](\d{1,3}(?:[.,]\d+)?)[)\]]$")


def _list_moodle(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    """An item has a column for each way of displaying it. Points and a percentage give its maximum."""
    found: list[Assessment] = []
    shown: set[str] = set()
    for column, heading in headings.items():
        match = MOODLE_HEADING.fullmatch(heading)
        if not match or (not match["category"] and re.search(r"\btotal$", match["title"], re.I)):
            continue
        display, key = match["display"].lower(), simplify(match["name"])
        if not found or found[-1].assessment_id != key or display in shown:
            found.append(Assessment(key, match["title"], column, match["category"]))
            shown = set()
        shown.add(display)
        if display == "percentage":
            found[-1].percentage_column = column
        elif display == "real":
            found[-1].column = column
    return found


def _list_canvas(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    """Canvas's own ids last through a change of title."""
    return [
        Assessment(match["id"], match["title"], column)
        for column, heading in headings.items()
        if (match := CANVAS_HEADING.fullmatch(heading)) and not CANVAS_TOTAL.search(match["title"])
    ]


def _list_plain(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    """A heading may add a maximum and a weight to the title, as in `Essay /40 (25%)`."""
    found, bracketed = [], []
    for column, heading in headings.items():
        title, max_score = _take_number(MAX_SCORE, heading)
        title, weight = _take_number(WEIGHT, title)
        bare_title, number = _take_number(BRACKETED, title)
        words = " ".join(re.findall(r"[^\W_]+", bare_title.casefold().replace("%", " percent")))
        if not TOTAL.fullmatch(words) and not PERSONAL.fullmatch(words):
            found.append(Assessment(simplify(title), title, column, max_score=max_score, weight=weight))
            if number is not None:
                bracketed.append((found[-1], bare_title, number))

    # A bare `[10]` is the maximum if the marks fit under it, or else a weight, unless it numbers one title.
    # It stays in the id, which must not change when a later snapshot shows more columns.
    are_maximums = not any(
        sheet.try_numbers(sheet.rows[assessment.column]).median() > number
        for assessment, _, number in bracketed
    )
    titles = [title for _, title, _ in bracketed]
    for assessment, title, number in bracketed:
        if titles.count(title) == 1:
            assessment.title = title
            if are_maximums:
                assessment.max_score = number
            else:
                assessment.weight = number
    return found


def _take_number(pattern: re.Pattern[str], heading: str) -> tuple[str, float | None]:
    if not (match := pattern.search(heading)):
        return heading, None
    number = next(group for group in match.groups() if group)
    return heading.replace(match[0], "", 1).strip(" ,-"), float(number.replace(",", "."))


def _is_moodle(sheet: Sheet) -> bool:
    has_items = any(map(MOODLE_HEADING.fullmatch, sheet.headings.values()))
    return has_items and sheet.find(MOODLE_DOWNLOADED, "ID number", "Email address") is not None


CANVAS = GradebookFormat(
    "Canvas gradebook",
    lambda sheet: sheet.find("SIS Login ID", "SIS User ID") is not None,
    ("SIS User ID", "SIS Login ID"),
    _list_canvas,
)
GRADEBOOK_FORMATS = (
    GradebookFormat("Moodle gradebook", _is_moodle, ("ID number",), _list_moodle),
    CANVAS,
    GradebookFormat("plain gradebook", lambda sheet: True, (*STUDENT_HEADINGS, "id", "student"), _list_plain),
)
