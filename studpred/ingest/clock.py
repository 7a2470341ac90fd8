"""Reads the times of a source's events, whichever type it keeps them in."""

from datetime import date, datetime, time, timedelta
from statistics import fmean
from zoneinfo import ZoneInfo

from psycopg2 import sql

from studpred.ingest.extraction import INTEGERS, enclose
from studpred.ingest.source import SourceDatabase

DAY = timedelta(days=1)
WEEK = timedelta(days=7)
# A day with fewer events than this, or than this share of a usual day's, may hold nothing but misdated ones.
FEWEST_EVENTS, SMALLEST_SHARE = 10, 0.1


def find_midnight(day: date, time_zone: ZoneInfo) -> int:
    """The start of the day, in Unix seconds."""
    return int(datetime.combine(day, time(), time_zone).timestamp())


class Clock:
    """Compares the source's own column with constants of its own type, so that its indexes serve."""

    def __init__(self, source: SourceDatabase, select: str, time_zone: ZoneInfo) -> None:
        self.source, self.select, self.time_zone = source, enclose(select), time_zone
        self.is_unix_time = source.fetch_value("ingest/source:time_type", select=self.select) in INTEGERS
        self.moment = "to_timestamp(occurred_at)" if self.is_unix_time else "occurred_at"

    def find_start(self, day: date) -> date | int:
        return find_midnight(day, self.time_zone) if self.is_unix_time else day

    def count_days(self, first: date, last: date) -> dict[date, int]:
        rows = self.source.fetch(
            "ingest/source:count_days",
            select=self.select,
            moment=sql.SQL(self.moment),
            first_start=self.find_start(first),
            end=self.find_start(last + DAY),
        )
        return dict(rows)

    def find_present(self, as_of: date, yesterday: date) -> date:
        """The last day, from `as_of` on, that the source has lived through."""
        counts = self.count_days(as_of - WEEK, yesterday)
        usual = fmean([count for day, count in counts.items() if day <= as_of] or [0])
        enough = max(FEWEST_EVENTS, SMALLEST_SHARE * usual)
        return max([as_of, *(day for day, count in counts.items() if count >= enough)])
