"""The institution's own rules: its calendar, grades and probation."""

import re
from datetime import date, datetime, timedelta
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from studpred.settings.section import Section

TRAILING_ZEROS = r"\.0+$|(\.\d*[1-9])0+$"


class Holiday(Section):
    name: str = "Holiday"
    start_date: date
    end_date: date

    @model_validator(mode="after")
    def _require_order(self) -> Self:
        if self.end_date < self.start_date:
            raise ValueError("end_date is before start_date")
        return self


class Campus(Section):
    name: str = ""
    time_zone: ZoneInfo = ZoneInfo("UTC")
    holidays: tuple[Holiday, ...] = ()
    # Leaving within this many days of an offering's start is a change of course, not a withdrawal.
    census_days: int = Field(default=14, ge=0)

    def find_yesterday(self, now: datetime | None = None) -> date:
        """The last campus day that has ended: the default `as_of` of every step."""
        return (now or datetime.now(self.time_zone)).astimezone(self.time_zone).date() - timedelta(days=1)


class Grade(Section):
    code: str
    outcome: Literal["passed", "failed", "withdrawn", "leave", "pending"]
    # The lowest percentage that earns this grade, and the percentage that stands for it in averages.
    min_score: float | None = Field(default=None, ge=0, le=100)
    score: float | None = Field(default=None, ge=0, le=100)

    @property
    def spelling(self) -> str:
        """What codes are matched by: b+ is B+, and 3.70 is 3.7."""
        return re.sub(TRAILING_ZEROS, r"\1", self.code.strip().upper())


class Grading(Section):
    pass_mark: float | None = Field(default=None, ge=0, le=100)
    grades: tuple[Grade, ...] = ()

    @field_validator("grades")
    @classmethod
    def _require_distinct_codes(cls, grades: tuple[Grade, ...]) -> tuple[Grade, ...]:
        spellings = [grade.spelling for grade in grades]
        for grade in grades:
            if spellings.count(grade.spelling) > 1:
                raise ValueError(f"the code {grade.code} is there twice")
        return grades


class Probation(Section):
    """Either condition in one term sets probation off."""

    average_below: float = Field(default=50, ge=0, le=100)
    failed_courses: int = Field(default=2, ge=1)
