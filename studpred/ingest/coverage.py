"""Records the days for which a feed of events is complete, and holds back one that has gone silent."""

from collections import Counter
from datetime import date, timedelta
from itertools import accumulate

from studpred.errors import HeldBack
from studpred.ingest.staging import Stage
from studpred.quality.volume import find_outages

DAY = timedelta(days=1)


def cover_days(stage: Stage, totals: dict[date, int]) -> None:
    """`totals` are the events of each day so far. A day that falls short is left unknown, not taken as idle."""
    load = stage.load
    if not totals:
        return
    first, last = min(totals), min(load.as_of, load.settings.campus.find_yesterday())
    days = [first + number * DAY for number in range((last - first).days + 1)]
    outages = find_outages(
        days,
        totals,
        _count_enrolments(stage, days),
        {row.quiet_date for row in stage.fetch("ingest/volume:quiet_days")},
        load.settings.quality.min_volume_share,
    )
    last_good_date = stage.fetch_value("ingest/loads:last_good_date")
    if outages and (outage := outages[-1]).days[-1] > (last_good_date or date.min):
        start, end = outage.days[0], outage.days[-1]
        period = f"on {start}" if start == end else f"from {start} to {end}"
        shortfall = (
            f"{outage.events:,} events {period}, where comparable days had about {outage.expected:,.0f}"
        )
        # A first load is of history, which is sound whatever has become of the feed since.
        if (
            last_good_date
            and not outage.is_over
            and outage.last_teaching_date > last_good_date
            and not load.is_accepted
        ):
            raise HeldBack(
                f"{stage.dataset.name} has {shortfall}. Repair the feed or, if the campus was that quiet, run "
                f"`studpred accept-quiet {start}{'' if start == end else f' --until {end}'} --reason ...`."
            )
        stage.result.notes.append(f"{shortfall}, so those days count as unknown")
    unknown = {day for outage in outages for day in outage.days}
    stage.execute("ingest/volume:cover", days=[day for day in days if day not in unknown])


def _count_enrolments(stage: Stage, days: list[date]) -> dict[date, int]:
    changes: Counter[date] = Counter()
    for start, end, size in stage.fetch("ingest/volume:class_sizes"):
        if days and end >= days[0]:
            changes[max(start, days[0])] += size
            changes[end + DAY] -= size
    holidays = stage.load.settings.campus.holidays
    return {
        day: size
        for day, size in zip(days, accumulate(changes[day] for day in days), strict=True)
        if not any(holiday.start_date <= day <= holiday.end_date for holiday in holidays)
    }
