"""Tells a feed that has failed from a campus that is quiet.

Each teaching day is expected to have a share of the usual events: the median of the latest sound teaching days of
its weekday. These are scaled down to its number of enrolments, so a small summer session is not an outage, but never
up, since a small session's events are mostly not its students'. Nothing is expected on any other day.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from statistics import median

from studpred.quality.loads import Share, expect_shares

FEWEST_COMPARABLE, COMPARABLE_DAYS = 3, 5
# Where fewer events than this are expected, chance could explain a silence, so several days are judged as one.
FEWEST_EXPECTED = 50


@dataclass
class Period:
    """Days that are judged as one. An outage is a period that fell short, so its days are not known to be complete."""

    days: list[date] = field(default_factory=list)
    events: int = 0
    expected: float = 0
    last_teaching_date: date = date.min
    is_over: bool = False

    def extend(self, later: Period) -> None:
        self.days += later.days
        self.events += later.events
        self.expected += later.expected
        self.last_teaching_date = later.last_teaching_date


@dataclass(frozen=True)
class _Calendar:
    days: Sequence[date]
    events: Mapping[date, int]
    enrolments: Mapping[date, int]
    quiet_days: Collection[date]
    min_share: float


def find_outages(
    days: Sequence[date],
    events: Mapping[date, int],
    enrolments: Mapping[date, int],
    quiet_days: Collection[date],
    min_share: float,
) -> list[Period]:
    """`days` are consecutive, and `enrolments` has the teaching days only.

    What is usual depends on which earlier days fell short. So all are first taken as sound, and then judged again
    until no verdict changes. Each round settles at least the earliest that was wrong.
    """
    calendar = _Calendar(days, events, enrolments, quiet_days, min_share)
    short_days: set[date] = set()
    while True:
        history = _History(calendar, short_days)
        verdicts = expect_shares("usual events", list(history.shares.values()), at_least=min_share)
        found = {day for day, is_met in zip(history.shares, verdicts, strict=True) if not is_met}
        if found == short_days:
            return history.outages
        short_days = found


class _History:
    """Goes through a feed's days in order, given the days on which it fell short."""

    def __init__(self, calendar: _Calendar, short_days: set[date]) -> None:
        self.calendar, self.short_days = calendar, short_days
        self.outages: list[Period] = []
        self.shares: dict[
            date, Share
        ] = {}  # of its expected events, for the period that ends on each teaching day
        self._undecided = Period()  # the latest teaching days, where too few events were expected of them
        # Both by weekday: the teaching days that have passed so far, and all that have any events.
        self._sound_days: defaultdict[int, list[date]] = defaultdict(list)
        self._active_days: defaultdict[int, list[date]] = defaultdict(list)
        for day in calendar.days:
            if calendar.enrolments.get(day) and calendar.events.get(day):
                self._active_days[day.weekday()].append(day)
        for day in calendar.days:
            if not calendar.enrolments.get(day):
                self._pass_day_off(day)
            elif day not in calendar.quiet_days:
                self._pass_teaching_day(day)
            elif calendar.events.get(
                day
            ):  # a lasting fall, once accepted, becomes the norm, but silence never does
                self._sound_days[day.weekday()].append(day)

    @property
    def _ongoing_outage(self) -> Period | None:
        return self.outages[-1] if self.outages and not self.outages[-1].is_over else None

    def _pass_day_off(self, day: date) -> None:
        """A day without teaching starts no outage. It ends one if the feed is back, and else prolongs it."""
        outage, events = self._ongoing_outage, self.calendar.events.get(day, 0)
        if not outage:
            return
        was_silent = not outage.events
        is_back_to_usual = events >= self.calendar.min_share * outage.expected / len(outage.days)
        if events and (was_silent or is_back_to_usual):
            outage.is_over = True
        elif day not in self.calendar.quiet_days:
            outage.days.append(day)

    def _pass_teaching_day(self, day: date) -> None:
        period, outage = self._undecided, self._ongoing_outage
        period.extend(Period([day], self.calendar.events.get(day, 0), self._expect_events(day), day))
        self.shares[day] = Share(period.events, period.expected)
        # Silence is sound only where nothing was expected, and it never ends an outage.
        is_silence_sound = not period.expected and not outage
        if day not in self.short_days and (period.events or is_silence_sound):
            for sound_day in period.days:
                self._sound_days[sound_day.weekday()].append(sound_day)
            if outage:
                outage.is_over = True
        elif outage:
            outage.extend(period)
        elif period.expected >= FEWEST_EXPECTED and self.calendar.min_share:
            self.outages.append(period)
        else:
            return
        self._undecided = Period()

    def _expect_events(self, day: date) -> float:
        events, enrolments = self.calendar.events, self.calendar.enrolments
        comparable = self._sound_days[day.weekday()][-COMPARABLE_DAYS:]
        if len(comparable) < FEWEST_COMPARABLE:  # the feed's first weeks are compared with those that follow
            comparable = self._active_days[day.weekday()][: 2 * COMPARABLE_DAYS]
        scaled = [events.get(other, 0) * min(1, enrolments[day] / enrolments[other]) for other in comparable]
        return median(scaled or [0])
