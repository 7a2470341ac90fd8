"""The simulated campus's terms and clock. Times are campus-local `datetime64[s]` throughout."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

TIME_ZONE = "Europe/London"
LAST_YEAR = 2025
TERM_DAYS = 103  # from a Monday to the Friday of week 15
MID_TERM_DAY = 51
DAY_SECONDS = 86_400
# Before every term: when the rows that have always been there were written.
FOUNDED = np.datetime64("1990-01-01", "s")


@dataclass(frozen=True)
class Term:
    year: int
    is_spring: bool
    weeks_late: int = 0  # beside the usual calendar

    @property
    def code(self) -> str:
        return f"{self.year}{'SPR' if self.is_spring else 'AUT'}"

    @property
    def academic_year(self) -> int:
        return self.year - self.is_spring

    @property
    def start_date(self) -> date:
        earliest = date(self.year, 1, 27) if self.is_spring else date(self.year, 9, 1)
        return earliest + timedelta(days=-earliest.weekday() % 7, weeks=self.weeks_late)

    @property
    def end_date(self) -> date:
        return self.find_date(TERM_DAYS - 1)

    @property
    def holiday(self) -> range:
        """The days of the mid-term break."""
        return range(63, 70) if self.is_spring else range(56, 63)

    def find_date(self, day: int) -> date:
        return self.start_date + timedelta(days=day)

    def find_times(self, days: ArrayLike) -> np.ndarray:
        """Day 1.5 is noon on the term's second day. NaN becomes NaT."""
        seconds = np.floor(np.asarray(days, dtype=float) * DAY_SECONDS)
        return np.datetime64(self.start_date, "s") + seconds.astype("timedelta64[s]")

    def find_epochs(self, days: ArrayLike) -> np.ndarray:
        """The same moments as Moodle stores them, where 0 means unset."""
        local = pd.DatetimeIndex(np.atleast_1d(self.find_times(days)))
        is_summer_time = np.ones(len(local), dtype=bool)  # in the hour that comes twice
        zoned = local.tz_localize(TIME_ZONE, ambiguous=is_summer_time, nonexistent="shift_forward")
        return np.where(local.isna(), 0, zoned.tz_convert(None).to_numpy().astype("int64"))

    def build_rhythm(self, weekend: float, holiday: float) -> np.ndarray:
        """How busy each day of the term is, beside an ordinary teaching day."""
        rhythm = np.where(np.arange(TERM_DAYS) % 7 >= 5, weekend, 1.0)
        rhythm[self.holiday] *= holiday
        return rhythm


def list_terms(count: int, mid_term: date | None = None) -> list[Term]:
    """The last is fixed, so more terms mean a longer past. `mid_term` falls in its eighth week."""
    terms = [_find_term_around(mid_term) if mid_term else Term(LAST_YEAR, is_spring=True)]
    while len(terms) < count:
        first = terms[0]
        terms.insert(0, replace(first, year=first.academic_year, is_spring=not first.is_spring))
    return terms


def _find_term_around(day: date) -> Term:
    """The nearest usual term, moved by whole weeks so that weekends stay weekends."""
    usual = [Term(year, is_spring) for year in (day.year, day.year - 1) for is_spring in (True, False)]
    moved = [
        replace(term, weeks_late=(day - term.start_date).days // 7 - MID_TERM_DAY // 7) for term in usual
    ]
    return min(moved, key=lambda term: abs(term.weeks_late))


def draw_events(random: np.random.Generator, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the day of each event, from the number expected in each row on each day."""
    counts = random.poisson(rates).ravel()
    return np.divmod(np.repeat(np.arange(counts.size), counts), rates.shape[1])


def draw_time_of_day(random: np.random.Generator, count: int, hour: ArrayLike, spread: float) -> np.ndarray:
    """Fractions of a day, around an hour."""
    return random.normal(np.asarray(hour), spread, count) % 24 / 24
