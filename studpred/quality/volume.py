"""Tells a feed that has failed from a campus that is quiet.

A teaching day is compared with the latest sound teaching days of the same weekday. They are scaled down to its
number of enrolments, so a small summer session is not an outage, but never up, since a small session's events are
mostly not its students'. Nothing is expected on any other day.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import median

FEWEST_COMPARABLE, COMPARABLE_DAYS = 3, 5
# Where fewer events than this are expected, chance could explain a silence, so several days are judged as one.
FEWEST_EXPECTED = 50


@dataclass
class Outage:
    """Days that are not known to be complete."""

    days: list[date]
    events: int
    expected: float
    last_teaching_date: date = date.min
    is_over: bool = False

    def extend(self, later: "Outage") -> None:
        self.days += later.days
        self.events += later.events
        self.expected += later.expected
        self.last_teaching_date = later.last_teaching_date


def find_outages(
    days: Sequence[date],
    events: Mapping[date, int],
    enrolments: Mapping[date, int],
    quiet_days: Collection[date],
    min_share: float,
) -> list[Outage]:
    """`days` are consecutive, and `enrolments` has the teaching days only."""
    feed = _Feed(days, events, enrolments, min_share)
    for day in days:
        if not enrolments.get(day):
            feed.pass_day_off(day, is_accepted=day in quiet_days)
        elif day not in quiet_days:
            feed.judge_teaching_day(day)
        elif events.get(day):  # a lasting fall, once accepted, becomes the norm, but silence never does
            feed.sound_days[day.weekday()].append(day)
    return feed.outages


class _Feed:
    """What is known of a feed, as its days are gone through in order."""

    def __init__(
        self,
        days: Sequence[date],
        events: Mapping[date, int],
        enrolments: Mapping[date, int],
        min_share: float,
    ) -> None:
        self.events, self.enrolments, self.min_share = events, enrolments, min_share
        self.outages: list[Outage] = []
        # The teaching days that have not been judged yet, because too few events were expected of them.
        self.waiting = Outage([], 0, 0)
        # Both by weekday: the teaching days that have passed so far, and all that have any events.
        self.sound_days: defaultdict[int, list[date]] = defaultdict(list)
        self.active_days: defaultdict[int, list[date]] = defaultdict(list)
        for day in days:
            if enrolments.get(day) and events.get(day):
                self.active_days[day.weekday()].append(day)

    @property
    def ongoing(self) -> Outage | None:
        return self.outages[-1] if self.outages and not self.outages[-1].is_over else None

    def pass_day_off(self, day: date, *, is_accepted: bool) -> None:
        """A day without teaching starts no outage. It ends one if the feed is back, and else prolongs it."""
        outage, count = self.ongoing, self.events.get(day, 0)
        if not outage:
            return
        usual = outage.expected / len(outage.days)
        outage.is_over = count > 0 and (count >= self.min_share * usual or not outage.events)
        if not outage.is_over and not is_accepted:
            outage.days.append(day)

    def judge_teaching_day(self, day: date) -> None:
        waiting, outage = self.waiting, self.ongoing
        waiting.extend(Outage([day], self.events.get(day, 0), self._expect(day), day))
        is_enough = waiting.events >= self.min_share * waiting.expected
        # Silence is sound only where nothing was expected, and it never ends an outage.
        is_silence_sound = not waiting.expected and not outage
        if is_enough and (waiting.events or is_silence_sound):
            for sound in waiting.days:
                self.sound_days[sound.weekday()].append(sound)
            if outage:
                outage.is_over = True
        elif outage:
            outage.extend(waiting)
        elif waiting.expected >= FEWEST_EXPECTED and self.min_share:
            self.outages.append(waiting)
        else:
            return
        self.waiting = Outage([], 0, 0)

    def _expect(self, day: date) -> float:
        comparable = self.sound_days[day.weekday()][-COMPARABLE_DAYS:]
        if len(comparable) < FEWEST_COMPARABLE:  # the feed's first weeks are compared with those that follow
            comparable = self.active_days[day.weekday()][: 2 * COMPARABLE_DAYS]
        size = self.enrolments[day]
        scaled = [self.events.get(other, 0) * min(1, size / self.enrolments[other]) for other in comparable]
        return median(scaled or [0])
