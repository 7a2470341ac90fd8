"""The term outlook's day-by-day behaviour, cut at each row's night.

Events stay sparse and sorted by series and day, so any run of one student's days is a slice of them.
"""

import numpy as np
import pandas as pd

from studpred.features.examples import Examples

# The channels of sql/features/dapamt.sql, and the dataset or place whose coverage says on which days they are known.
CHANNELS = {"library": range(16), "dormitory": range(16, 22), "moodle": range(23, 24)}
ANY_DORMITORY_ENTRY = range(16, 23)
LOANS = range(24, 25)
DATASETS = {"library": "library", "dormitory": "dormitory", "moodle": "activity", "loans": "loans"}
RECENT_DAYS = 30


class Streams:
    """Methods take and give rows by position."""

    def __init__(self, examples: Examples) -> None:
        self.rows, events = examples.rows, examples.details["events"]
        coverage = examples.details["coverage"]
        self.stop_day = np.maximum(self.rows["day"].to_numpy() + 1, 0)
        width = max(self.stop_day.max(initial=0), coverage["day"].to_numpy().max(initial=0) + 1) + 1
        self.origin = self.rows["series_id"].to_numpy(np.int64) * width
        self.moment = events["series_id"].to_numpy(np.int64) * width + events["day"].to_numpy()
        self.channel, self.count = events["channel"].to_numpy(), events["count"].to_numpy()
        self.term, term_codes = pd.factorize(self.rows["term_code"])
        self.covered = {}
        for stream, dataset in DATASETS.items():
            days = coverage[(coverage["dataset"] == dataset) & coverage["term_code"].isin(term_codes)]
            self.covered[stream] = np.zeros((len(term_codes), width), bool)
            self.covered[stream][term_codes.get_indexer(days["term_code"]), days["day"]] = True
        self.is_resident = self.sum_events(ANY_DORMITORY_ENTRY) > 0

    def sum_events(
        self, channels: range, days: int | None = None, values: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row's total over the term so far, or over its last `days`."""
        chosen = (self.channel >= channels.start) & (self.channel < channels.stop)
        moments = self.moment[chosen]
        totals = np.append(0, (self.count if values is None else values)[chosen].cumsum())
        start, stop = np.searchsorted(moments, self.origin + np.stack(self.find_span(days)))
        return totals[stop] - totals[start]

    def count_active_days(self, channels: range) -> np.ndarray:
        moments = pd.unique(self.moment[(self.channel >= channels.start) & (self.channel < channels.stop)])
        return np.searchsorted(moments, self.origin + self.stop_day) - np.searchsorted(moments, self.origin)

    def count_known_days(self, stream: str, days: int | None = None) -> np.ndarray:
        """NaN where there are none, as in an outage or for a commuter's dormitory, so that rates are NaN."""
        totals = np.pad(self.covered[stream].cumsum(axis=1), ((0, 0), (1, 0)))
        start, stop = self.find_span(days)
        known = totals[self.term, stop] - totals[self.term, start]
        return np.where((known > 0) & (self.is_resident | (stream != "dormitory")), known, np.nan)

    def find_span(self, days: int | None) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(self.stop_day - days, 0) if days else np.zeros_like(self.stop_day), self.stop_day

    def summarise(self) -> pd.DataFrame:
        def find_weekly(stream: str, channels: range, days: int | None = None) -> np.ndarray:
            return 7 * self.sum_events(channels, days) / self.count_known_days(stream, days)

        def compare_with_class(column: str, days: int | None = None) -> np.ndarray:
            return (self.sum_events(moodle, days) + 1) / (self.rows[column].to_numpy(float) + 1)

        library, dormitory, moodle = CHANNELS.values()
        returns = self.sum_events(dormitory)
        return_slots = self.sum_events(dormitory, values=self.channel - dormitory.start)
        summaries = {
            "library_weekly": find_weekly("library", library),
            "library_recent_weekly": find_weekly("library", library, RECENT_DAYS),
            "library_morning_weekly": find_weekly("library", range(5)),
            "library_evening_weekly": find_weekly("library", range(11, 16)),
            "library_day_share": self.count_active_days(library) / self.count_known_days("library"),
            "dormitory_weekly": find_weekly("dormitory", dormitory),
            "dormitory_late_weekly": find_weekly("dormitory", range(20, 22)),
            "dormitory_hour": 18 + return_slots / np.where(returns > 0, returns, np.nan),
            "moodle_against_class": compare_with_class("class_activity"),
            "moodle_recent_against_class": compare_with_class("class_recent_activity", RECENT_DAYS),
            "moodle_day_share": self.count_active_days(moodle) / self.count_known_days("moodle"),
            "loans_weekly": find_weekly("loans", LOANS),
            "loans_so_far": self.sum_events(LOANS),
        }
        return pd.DataFrame(summaries, index=self.rows.index)

    def cut_days(self, positions: np.ndarray, days: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The last `days` up to each night: counts [rows, days, channel], and which days each stream knows."""
        origin, stop_day = self.origin[positions], self.stop_day[positions]
        start, stop = np.searchsorted(
            self.moment, [origin + np.maximum(stop_day - days, 0), origin + stop_day]
        )
        sizes = stop - start
        row = np.repeat(np.arange(len(positions)), sizes)
        event = np.arange(sizes.sum()) + (start - sizes.cumsum() + sizes)[row]
        counts = np.zeros((len(positions), days, LOANS.stop), np.float32)
        counts[row, self.moment[event] - (origin + stop_day - days)[row], self.channel[event]] = self.count[
            event
        ]
        day = stop_day[:, None] + np.arange(-days, 0)
        term = self.term[positions, None]
        known = {stream: self.covered[stream][term, np.maximum(day, 0)] & (day >= 0) for stream in CHANNELS}
        known["dormitory"] &= self.is_resident[positions, None]
        return counts, known
