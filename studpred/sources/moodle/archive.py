"""Loads whole days of Moodle's log, which are most of a first load, without staging them.

The checks of a view depend on its account, its course and its day. So each seat's first and last day are checked as
any rows are. Where both pass, so would every view between them, and those go straight into `core`. The rest are staged.
"""

from collections.abc import Collection, Iterator
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from psycopg2 import sql
from pyarrow import csv

from studpred.ingest.clock import DAY, find_midnight
from studpred.ingest.feed import Taken
from studpred.ingest.merge import adding_events
from studpred.ingest.staging import Stage
from studpred.ingest.validation import judge_rows
from studpred.sources.moodle.roster import Roster
from studpred.warehouse.frames import read_frame, write_frame

SEAT = ["course_id", "user_id"]
TARGET = ["term_code", "course_code", "student_id"]
SUMS = csv.ReadOptions(column_names=[*SEAT, "activity_id", "event_count"], use_threads=False)
BATCH_ROWS = 200_000
LARGEST_COUNT = 10_000  # the checks are tried up to this many views in one row
MANY_SEATS = 1000


class LogArchive:
    """An `Archive`. The log is summed a day at a time, which takes Moodle's server little memory and no disk."""

    def __init__(self, roster: Roster, steps: str) -> None:
        self.roster, self.site, self.steps = roster, roster.site, sql.SQL(steps)
        self.time_zone = roster.load.settings.campus.time_zone

    def count_days(self, first: date, last: date) -> dict[date, int]:
        counts = {
            day: self._sum_day(day, None, has_rows=False).event_count for day in self._list_days(first, last)
        }
        return {day: count for day, count in counts.items() if count}

    def load(self, stage: Stage, days: Collection[date], last: date, last_id: int | None) -> Taken:
        taken = Taken()
        wanted = (day for day in self._list_days(min(days, default=None), last) if day in days or not days)
        with self.site.database.reading_ahead(self._read_batches(wanted, last_id, taken)) as batches:
            seats = self._find_sound_seats(stage)
            with adding_events(stage, is_large=len(seats) > MANY_SEATS):
                for views in batches:
                    taken.counts.update(_write_views(stage, views, seats))
        return taken

    def _list_days(self, first: date | None, last: date) -> Iterator[date]:
        """Those on which the log has anything."""
        start = find_midnight(first, self.time_zone) if first else None
        end = find_midnight(last + DAY, self.time_zone)
        while (moment := self.site.fetch("log:next_time", start=start, end=end)[0].moment) is not None:
            day = datetime.fromtimestamp(moment, self.time_zone).date()
            yield day
            start = max(find_midnight(day + DAY, self.time_zone), moment + 1)

    def _sum_day(self, day: date, last_id: int | None, *, has_rows: bool) -> Any:
        start, end = (find_midnight(one, self.time_zone) for one in (day, day + DAY))
        return self.site.fetch(
            "log:day_sums", steps=self.steps, start=start, end=end, last_id=last_id, has_rows=has_rows
        )[0]

    def _read_batches(self, days: Iterator[date], last_id: int | None, taken: Taken) -> Iterator[pa.Table]:
        tables: list[pa.Table] = []
        for day in days:
            sums = self._sum_day(day, last_id, has_rows=True)
            if sums.rows:
                taken.highest_id = max(sums.highest_id, taken.highest_id or 0)
                table = csv.read_csv(pa.py_buffer(f"{sums.rows}\n".encode()), SUMS)
                tables.append(table.append_column("event_date", pa.repeat(day, len(table))))
            if sum(map(len, tables)) >= BATCH_ROWS:
                yield pa.concat_tables(tables)
                tables = []
        if tables:
            yield pa.concat_tables(tables)

    def _find_sound_seats(self, stage: Stage) -> pd.DataFrame:
        """By course and account: the days between which views pass, and the offering and student that they go to."""
        with Stage(stage.load, stage.dataset, stage.placement, is_trial=True) as trial:
            trial.tidy_columns = stage.tidy_columns
            trial.execute(
                "sources/moodle/archive:stage_ends",
                latest_date=stage.load.latest_date,
                largest_count=LARGEST_COUNT,
                has_own_suite=bool(stage.own_suite),
            )
            judge_rows(trial)
            seats = read_frame(stage.load.warehouse, "sources/moodle/archive:sound_seats", **trial.parameters)
        # Of someone who took a reused course twice, one stay is enough.
        return seats.drop_duplicates(SEAT).sort_values(TARGET[:2]).set_index(SEAT)


def _write_views(stage: Stage, views: pa.Table, seats: pd.DataFrame) -> dict[date, int]:
    """Returns how many of each day's went into `core`."""
    places = seats.index.get_indexer(pd.MultiIndex.from_arrays([views[name].to_numpy() for name in SEAT]))
    is_sound = (places >= 0) & (views["event_count"].to_numpy() <= LARGEST_COUNT)
    days, seated = views["event_date"].to_numpy()[is_sound], places[is_sound]
    is_sound[is_sound] = (seats["first_date"].to_numpy()[seated] <= days) & (
        days <= seats["last_date"].to_numpy()[seated]
    )
    rest = views.filter(~is_sound).rename_columns({"course_id": "course_code", "user_id": "student_id"})
    write_frame(stage.load.warehouse, stage.raw_table, rest.to_pandas(types_mapper=pd.ArrowDtype))

    # With each offering's rows together, the index is built in a third of the time.
    order = np.flatnonzero(is_sound)[np.argsort(places[is_sound])]
    sound = views.drop_columns(SEAT).take(order)
    rows = (
        seats[TARGET]
        .reset_index(drop=True)
        .take(places[order])
        .reset_index(drop=True)
        .assign(source=stage.load.source)
    )
    write_frame(
        stage.load.warehouse, "core.daily_activity", rows.join(sound.to_pandas(types_mapper=pd.ArrowDtype))
    )
    totals = sound.group_by("event_date").aggregate([("event_count", "sum")]).to_pydict()
    return dict(zip(totals["event_date"], totals["event_count_sum"], strict=True))
