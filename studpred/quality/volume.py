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

COMPARABLE_DAYS = 5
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


def find_outages(
    days: Sequence[date],
    events: Mapping[date, int],
    enrolments: Mapping[date, int],
    quiet_days: Collection[date],
    min_share: float,
) -> list[Outage]:
    """`days` are consecutive, and `enrolments` has the teaching days only."""
    active_days, sound_days = defaultdict(list), defaultdict[int, list[date]](list)
    for day in days:
        if enrolments.get(day) and events.get(day):
            active_days[day.weekday()].append(day)
    outages: list[Outage] = []
    batch = Outage([], 0, 0)
    for day in days:
        count, size = events.get(day, 0), enrolments.get(day, 0)
        outage = outages[-1] if outages and not outages[-1].is_over else None
        if day in quiet_days or not size:
            if outage and count and not size:
                outage.is_over = count >= min_share * outage.expected / len(outage.days) or not outage.events
            if outage and not outage.is_over and day not in quiet_days:
                outage.days.append(day)
            if size and count:  # a lasting fall, once accepted, becomes the norm, but silence never does
                sound_days[day.weekday()].append(day)
            continue
        # The feed's first weeks have nothing before them to be compared with.
        earlier = sound_days[day.weekday()][-COMPARABLE_DAYS:]
        comparable = earlier if len(earlier) > 2 else active_days[day.weekday()][: 2 * COMPARABLE_DAYS]
        batch.days.append(day)
        batch.last_teaching_date = day
        batch.events += count
        batch.expected += median(
            [events.get(other, 0) * min(1, size / enrolments[other]) for other in comparable] or [0]
        )
        if batch.events >= min_share * batch.expected and (batch.events or not (outage or batch.expected)):
            for sound in batch.days:
                sound_days[sound.weekday()].append(sound)
            if outage:
                outage.is_over = True
        elif outage:
            outage.days += batch.days
            outage.last_teaching_date = day
            outage.events += batch.events
            outage.expected += batch.expected
        elif batch.expected >= FEWEST_EXPECTED and min_share:
            outages.append(batch)
        else:
            continue
        batch = Outage([], 0, 0)
    return outages
