"""How each learning platform, and a lecturer's own sheet, lays out a gradebook."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd

from studpred.sources.files.grid import simplify
from studpred.sources.files.options import HeldAssessment
from studpred.sources.files.sheet import Sheet
from studpred.sources.files.vocabulary import STUDENT_HEADINGS, TOTAL, TOTAL_WORD, list_words


@dataclass(eq=False)
class Assessment:
    """A column that may be one."""

    assessment_id: str
    title: str
    column: int
    category: str | None = None
    max_score: float | None = None
    weight: float | None = None
    percentage_column: int | None = None
    is_listed: bool = False  # the platform's own heading shows a graded item
    is_activity: bool = False  # and one that cannot be computed from others
    is_total: bool = False  # by its heading
    is_named: bool = False  # by the user
    marks: pd.DataFrame = field(default_factory=pd.DataFrame)
    held: HeldAssessment | None = None

    @property
    def is_stated(self) -> bool:
        """Whether the file itself says that this is graded."""
        return self.is_listed or self.max_score is not None or self.weight is not None


@dataclass(frozen=True)
class GradebookFormat:
    name: str
    is_match: Callable[[Sheet], bool]
    student_headings: tuple[str, ...]
    list_assessments: Callable[[Sheet, dict[int, str]], list[Assessment]]
    id_prefix: str = ""
    leading: tuple[str, ...] = ()  # the columns before the marks, which keep their places in any language
    has_own_ids: bool = False  # they last through a change of title


MOODLE_HEADING = re.compile(
    r"(?P<name>(?:(?P<category>[^:]+?) ?: ?)?(?P<title>.+?)) ?\((?P<display>[^()\d]{2,})\)"
)
MOODLE_DISPLAYS = ("real", "percentage", "letter")
MOODLE_ACTIVITY = r"assignment|quiz|forum|lesson|workshop|glossary|database|h5p|scorm package|external tool"
MOODLE_DOWNLOADED = "Last downloaded from this course"
CANVAS_HEADING = re.compile(r"(?P<title>.+?) ?\((?P<id>\d+)\)")
CANVAS_TOTAL = re.compile(r"\b(current|final|override) (score|points|grade)$", re.I)
BLACKBOARD_HEADING = re.compile(
    r"(?P<title>.+?) ?\[[^]:]+: (?P<computed>[^]\d]+ )?(?P<max>[\d.,]+)(?P<display>[^]]*)\] ?\|(?P<id>\d+)",
    re.I,
)
BLACKBOARD_PERCENT = re.compile("percent|porcent|pourcent|pro[cz]ent", re.I)
BRIGHTSPACE_HEADING = re.compile(r"(?P<title>.+) Points Grade(?: ?<(?P<facts>.*)>)?", re.I)

MAX_SCORE = re.compile(
    r"[ ,]*[(\[]?(?:(?<!\d)/|out of|max\.?|(?<=[(\[])(?:sur|von|sobre)) ?(\d+(?:[.,]\d+)?)[)\]]?"
    r"|[ (\[]+(\d+) ?(?:points|pts|marks|punkte|puntos|pontos|p\.)[)\]]?",
    re.I,
)
WEIGHT = re.compile(r" ?[(\[](\d+(?:[.,]\d+)?) ?%[)\]]| (\d+(?:[.,]\d+)?)%")
PERCENT_SIGN = re.compile(r" ?[(\[]?%[)\]]?$")
BRACKETED = re.compile(r" ?[(\[](\d{1,3}(?:[.,]\d+)?)[)\]]$")


def find_download_time(sheet: Sheet) -> int | None:
    """In any language, Moodle ends each row with one Unix time under a heading of several words."""
    for column, heading in sheet.headings.items():
        cells = sheet.rows[column][lambda cells: cells != ""]
        times = cells[cells.str.fullmatch(r"[12]\d{9}(\.0+)?")]
        is_time = 2 * len(times) >= len(cells) and times.str[:6].nunique() in (1, 2)
        if is_time and (heading.count(" ") > 2 or not heading.isascii()):
            return column
    return sheet.find(MOODLE_DOWNLOADED)


def find_maximum(heading: str) -> float | None:
    if match := BLACKBOARD_HEADING.fullmatch(heading):
        return 100 if BLACKBOARD_PERCENT.search(match["display"]) else _parse_number(match["max"])
    return _take_number(MAX_SCORE, heading)[1]


def _is_moodle(sheet: Sheet) -> bool:
    matches = [match for match in map(MOODLE_HEADING.fullmatch, sheet.headings.values()) if match]
    is_english = any(match["display"].lower() in MOODLE_DISPLAYS for match in matches)
    if is_english and sheet.find("ID number", "Email address") is not None:
        return True
    return bool(matches) and find_download_time(sheet) is not None


def _list_moodle(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    """An item has a column for each way of displaying it. Points and a percentage give its maximum."""
    download_column = find_download_time(sheet)
    is_english = download_column in (None, sheet.find(MOODLE_DOWNLOADED))
    found: list[Assessment] = []
    shown: set[str] = set()
    for column, heading in headings.items():
        if not (match := MOODLE_HEADING.fullmatch(heading)):
            continue
        display, key, category = match["display"].lower(), simplify(match["name"]), match["category"]
        if is_english and display not in MOODLE_DISPLAYS:
            continue
        if not found or found[-1].assessment_id != key or display in shown:
            item = Assessment(key, match["title"], column, category, is_listed=bool(is_english or category))
            # A category's own name may hold a colon, and then looks like a kind of activity.
            item.is_activity = bool(re.fullmatch(MOODLE_ACTIVITY, (category or "").lower()))
            total = r"\btotal$" if is_english or category else rf"\b({TOTAL_WORD})\b"
            item.is_total = not item.is_activity and bool(re.search(total, item.title.casefold()))
            found.append(item)
            shown = set()
        shown.add(display)
        # In another language, only the cells tell one display from another.
        cells = sheet.rows[column]
        if not is_english and cells.str.fullmatch(r"[\d.,]+ ?%").any():
            display = "percentage"
        elif not is_english and "real" not in shown and cells.str.fullmatch(r"\d+[.,]\d+").any():
            display = "real"
        shown.add(display)
        if display == "percentage":
            found[-1].percentage_column = column
        elif display == "real":
            found[-1].column = column
    return found


def _list_canvas(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    return [
        Assessment(match["id"], match["title"], column, is_listed=True, is_activity=True)
        for column, heading in headings.items()
        if (match := CANVAS_HEADING.fullmatch(heading)) and not CANVAS_TOTAL.search(match["title"])
    ]


def _list_blackboard(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    found = []
    for column, heading in headings.items():
        if match := BLACKBOARD_HEADING.fullmatch(heading):
            item = Assessment(
                match["id"], match["title"], column, is_listed=True, is_total=bool(match["computed"])
            )
            # Shown as a percentage, a cell may hold either that or the points, so the user is asked.
            if find_maximum(heading) == _parse_number(match["max"]):
                item.max_score = find_maximum(heading)
            found.append(item)
    return found


def _list_brightspace(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    found = []
    for column, heading in headings.items():
        if match := BRIGHTSPACE_HEADING.fullmatch(heading):
            kind, *facts = re.split(
                r"(?i) (Max ?Points|Category ?Weight|Weight|Category):", match["facts"] or ""
            )
            stated = dict(zip(map(simplify, facts[::2]), facts[1::2], strict=True))
            item = Assessment(
                simplify(match["title"]), match["title"], column, stated.get("category"), is_listed=True
            )
            item.is_total = kind.lower() in ("calculated", "formula")
            item.max_score = _parse_number(stated.get("maxpoints", ""))
            # An item's weight is its share of its category's.
            weight, share = (_parse_number(stated.get(name, "")) for name in ("weight", "categoryweight"))
            item.weight = weight if weight is None or share is None else weight * share / 100
            found.append(item)
    return found


def _list_plain(sheet: Sheet, headings: dict[int, str]) -> list[Assessment]:
    """A heading may add a maximum and a weight to the title, as in `Essay /40 (25%)`."""
    found, bracketed = [], []
    for column, heading in headings.items():
        title, max_score = _take_number(MAX_SCORE, heading)
        title, weight = _take_number(WEIGHT, title)
        bare_title, number = _take_number(BRACKETED, title)
        is_total = bool(TOTAL.fullmatch(list_words(bare_title)))
        if percent_sign := PERCENT_SIGN.search(title):
            title, max_score = title[: percent_sign.start()], max_score or 100
        found.append(Assessment(simplify(title), title, column, None, max_score, weight, is_total=is_total))
        if number is not None and not is_total:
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
    return heading.replace(match[0], "", 1).strip(" ,-"), _parse_number(number)


def _parse_number(text: str) -> float | None:
    """A comma before three digits groups thousands, as in Blackboard's 1,000."""
    match = re.match(r"\d+(\.\d+)?", re.sub(r",(?=\d{3}\b)", "", text).replace(",", "."))
    return float(match[0]) if match else None


MOODLE = GradebookFormat(
    "Moodle gradebook",
    _is_moodle,
    ("ID number", *STUDENT_HEADINGS),
    _list_moodle,
    leading=("First name", "Last name", "ID number", "Institution", "Department", "Email address"),
)
CANVAS = GradebookFormat(
    "Canvas gradebook",
    lambda sheet: sheet.find("SIS Login ID", "SIS User ID") is not None,
    ("SIS User ID", "SIS Login ID"),
    _list_canvas,
    has_own_ids=True,
)
GRADEBOOK_FORMATS = (
    MOODLE,
    CANVAS,
    GradebookFormat(
        "Blackboard gradebook",
        lambda sheet: any(map(BLACKBOARD_HEADING.fullmatch, sheet.headings.values())),
        ("Student ID", "Username"),
        _list_blackboard,
        leading=("Last Name", "First Name", "Username", "Student ID", "Last Access", "Availability"),
        has_own_ids=True,
    ),
    GradebookFormat(
        "Brightspace gradebook",
        lambda sheet: sheet.find("End-of-Line Indicator", "OrgDefinedId") is not None,
        ("OrgDefinedId", "Username"),
        _list_brightspace,
        id_prefix="#",
    ),
    GradebookFormat("plain gradebook", lambda sheet: True, (*STUDENT_HEADINGS, "id", "student"), _list_plain),
)


def recognise(sheet: Sheet) -> GradebookFormat:
    """Also puts the leading headings of a translated export into English."""
    form = next(form for form in GRADEBOOK_FORMATS if form.is_match(sheet))
    if form.leading and sheet.find(*form.student_headings) is None:
        assessments = form.list_assessments(sheet, sheet.headings)
        if assessments and assessments[0].column == len(form.leading):
            sheet.translate(form.leading)
    return form
