"""Reads course and term codes out of the names that Moodle courses have."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date

LONGEST_CODE_IN_WORDS = 5
NAMES_SHOWN = 10
SEASON = (
    r"(?:aut(?:umn)?|fa(?:ll)?|wi(?:n(?:ter)?)?|sp(?:r(?:ing)?)?|su(?:m(?:mer)?)?"
    r"|(?:s(?:em)?|t(?:erm)?|q) ?\d|[sw]s)"
)


@dataclass(frozen=True)
class Course:
    id: int
    short_name: str
    id_number: str
    title: str
    start_date: date | None
    end_date: date | None
    pass_mark: float | None
    has_students: bool
    has_default_end: bool = False
    # Looked up only where the end is the default.
    last_deadline: date | None = None
    busy_date: date | None = None

    def is_end_in_doubt(self, as_of: date) -> bool:
        return self.has_default_end and self.end_date is not None and self.end_date >= as_of


def simplify(code: str) -> str:
    """`stat 101` and `STAT-101` are one code."""
    return "".join(_split_words(code))


def read_pattern(course: Course, pattern: re.Pattern[str]) -> dict[str, str]:
    found = pattern.search(course.id_number) or pattern.search(course.short_name)
    return {group: text for group, text in found.groupdict().items() if text} if found else {}


def find_codes(name: str, codes: Collection[str]) -> set[str]:
    """The simplified `codes` that `name` spells in whole words. `BIO 101 L` hides the `BIO 101` within it."""
    words = _split_words(name)
    found: set[str] = set()
    taken_until = 0
    for first in range(len(words)):
        for last in range(min(first + LONGEST_CODE_IN_WORDS, len(words)), max(first, taken_until), -1):
            if (code := "".join(words[first:last])) in codes:
                found.add(code)
                taken_until = last
                break
    return found


def drop_term(name: str, year: int) -> str:
    """`STAT101-2025A` and `STAT101 (Spring 2026)` are runs of one course. `HIST 1914` keeps its number."""
    years = (year - 1, year, year + 1)
    full, short = _join(years), _join(f"{near % 100:02}" for near in years)
    term = (
        rf"(?:(?:{SEASON}[ _-]?)?(?:{full}(?:[/_-]?(?:{full}|{short}))?|{short}[/-]{short})"
        rf"(?:[ _-]?(?:{SEASON}|[a-z]\d?|\d\d?))?|{SEASON}[ _-]?{short})"
    )
    trailing = re.fullmatch(rf"(.+?)[ _/:(-]+{term}\)?", name, re.IGNORECASE)
    leading = re.fullmatch(rf"{term}[ _/:-]+(.+)", name, re.IGNORECASE)
    found = trailing or leading
    return found[1] if found else name


def list_names(names: list[str]) -> str:
    """For a message. Of many, the last are shown, which for courses are the newest."""
    return ", ".join(names[-NAMES_SHOWN:]) + (" and others" if len(names) > NAMES_SHOWN else "")


def _split_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _join(choices: Iterable[object]) -> str:
    return f"(?:{'|'.join(map(str, choices))})"
