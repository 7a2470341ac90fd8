"""The institution's own rules: its calendar, grades and probation."""

from datetime import date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from studpred.settings.section import Section


class Holiday(Section):
    name: str = "Holiday"
    start_date: date
    end_date: date


class Campus(Section):
    name: str = ""
    time_zone: ZoneInfo = ZoneInfo("UTC")
    holidays: tuple[Holiday, ...] = ()
    # Leaving within this many days of an offering's start is a change of course, not a withdrawal.
    census_days: int = Field(14, ge=0)

    def find_yesterday(self, now: datetime | None = None) -> date:
        """The last campus day that has ended: the default `as_of` of every step."""
        return (now or datetime.now(self.time_zone)).astimezone(self.time_zone).date() - timedelta(days=1)


class Grade(Section):
    code: str
    outcome: Literal["passed", "failed", "withdrawn", "pending"]
    # The lowest percentage that earns this grade, and the percentage that stands for it in averages.
    min_score: float | None = Field(None, ge=0, le=100)
    score: float | None = Field(None, ge=0, le=100)


class Grading(Section):
    pass_mark: float | None = Field(None, ge=0, le=100)
    grades: tuple[Grade, ...] = ()


class Probation(Section):
    """Either condition in one term sets probation off."""

    average_below: float = Field(50, ge=0, le=100)
    failed_courses: int = Field(2, ge=1)
