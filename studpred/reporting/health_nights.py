"""The last run, and the last nights side by side, from the journal of steps."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta, tzinfo
from statistics import median
from typing import Any

from studpred.pipeline.journal import WHOLE_RUN

NIGHT_COUNT = 30
FAULTS = ("failed", "held_back", "killed")
# A first load or a slow night would otherwise flatten every other bar.
TALLEST_IN_MEDIANS = 3


@dataclass(frozen=True)
class Series:
    """One source's rows, or one step's seconds, on the nights that have them."""

    name: str
    unit: str
    values: dict[date, float]
    failed_dates: set[date]

    def describe(self, night: date) -> str:
        if night in self.failed_dates:
            return "failed"
        if night not in self.values:
            return ""
        return f"{self.values[night]:,.{1 if self.unit == 's' else 0}f} {self.unit}"

    def measure_bar(self, night: date) -> float:
        """From 0 to 1."""
        values = list(self.values.values())
        tallest = min(max(values), TALLEST_IN_MEDIANS * median(values)) or max(values) or 1
        return min(self.values[night] / tallest, 1)


@dataclass(frozen=True)
class RecentNights:
    results: dict[date, str]  # oldest first: succeeded, failed, running, not published or no run
    rows: list[Series]
    times: list[Series]


def judge_night(steps: Sequence[Any]) -> str:
    """`steps` are the last tries for one night, in the order in which they began."""
    if not steps:
        return "no run"
    if any(step.status == "running" for step in steps):
        return "running"
    # A run's own verdict no longer holds once a step has been tried again.
    if any(step.status in FAULTS and (step.step != WHOLE_RUN or step is steps[-1]) for step in steps):
        return "failed"
    return "succeeded" if any(step.step == "publish" for step in steps) else "not published"


def describe_last_run(steps: Sequence[Any], due_date: date, time_zone: tzinfo) -> str:
    if not steps:
        return "No run is on record."
    night = [step for step in steps if step.as_of == steps[-1].as_of]
    last_heard = max(step.ended_at or step.started_at for step in night).astimezone(time_zone)
    result = judge_night(night)
    verb = {"running": "is going on, as of", "not published": "has not published, as of"}.get(
        result, f"{result} at"
    )
    text = f"The last run, for {steps[-1].as_of}, {verb} {last_heard:%H:%M %Z on %Y-%m-%d}."
    return text if max(step.as_of for step in steps) >= due_date else f"{text} None has run for {due_date}."


def build_history(steps: Sequence[Any], loads: Sequence[Any], due_date: date) -> RecentNights:
    nights = _choose_nights([row.as_of for row in [*steps, *loads]], due_date)
    rows: dict[str, Series] = {}
    for load in loads:
        if load.as_of in nights and load.status != "running":
            series = rows.setdefault(load.source, Series(load.source, "rows", {}, set()))
            _add(series, load.as_of, load.rows_read, is_failure=load.status != "loaded")
    times: dict[str, Series] = {}
    by_night = defaultdict(list)
    for step in steps:
        by_night[step.as_of].append(step)
        if step.as_of in nights and step.step != WHOLE_RUN and step.status != "running":
            name = f"{step.step} {step.subject}".strip()
            series = times.setdefault(name, Series(name, "s", {}, set()))
            _add(series, step.as_of, step.seconds, is_failure=step.status in FAULTS)
    # Loads from before there was a journal are all that is known of their nights.
    loaded = {load.as_of for load in loads}
    results = {
        night: "loaded" if night in loaded and not by_night[night] else judge_night(by_night[night])
        for night in nights
    }
    return RecentNights(results, list(rows.values()), sorted(times.values(), key=_place_in_night))


def _choose_nights(known: list[date], due_date: date) -> list[date]:
    """Up to the night that is due, unless that would leave out all that are known, as in a replay."""
    if not known:
        return []
    last = max(known) if (due_date - max(known)).days >= NIGHT_COUNT else max(*known, due_date)
    nights = [last - timedelta(days=age) for age in reversed(range(NIGHT_COUNT))]
    return [night for night in nights if night >= min(known)]


def _add(series: Series, night: date, value: float, *, is_failure: bool) -> None:
    if is_failure:
        series.failed_dates.add(night)
    else:
        series.values[night] = value


def _place_in_night(series: Series) -> tuple[int, str]:
    order, step = ("load", "score", "publish"), series.name.split()[0]
    return order.index(step) if step in order else len(order), series.name
