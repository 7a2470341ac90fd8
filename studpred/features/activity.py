"""Online activity, read once for each offering and replayed for each of its nights."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.features.cohort import OFFERING_KEY
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# Offerings are read together until they come to this many students, which bounds the memory used.
BATCH_STUDENTS = 15_000


@dataclass(frozen=True)
class Events:
    """Some classes' activity, each up to one of its nights."""

    # One for each student and activity that they had opened: `item`, which numbers the activities; `activity_type`;
    # and `row_id`, which is -1 for a student outside the cohort.
    openings: pd.DataFrame
    # These have an entry for each opening and day.
    positions: np.ndarray  # in `openings`
    age_days: np.ndarray
    counts: np.ndarray

    def count(self, days: float = np.inf) -> np.ndarray:
        """Each opening's events in the last `days`."""
        return np.bincount(self.positions, self.counts * (self.age_days < days), len(self.openings))

    def find_idle_days(self) -> np.ndarray:
        idle_days = np.full(len(self.openings), np.iinfo(self.age_days.dtype).max, self.age_days.dtype)
        np.minimum.at(idle_days, self.positions, self.age_days)
        return idle_days

    def group_by_type(self, **values: np.ndarray) -> pd.api.typing.DataFrameGroupBy:
        """Values of the openings, grouped by the cohort's `row_id` and `activity_type`."""
        table = self.openings[["row_id", "activity_type"]].assign(**values)
        return table[table["row_id"] >= 0].groupby(["row_id", "activity_type"], dropna=False, observed=True)


def replay_activity(warehouse: Database, rows: pd.DataFrame, last_dates: pd.Series) -> Iterator[Events]:
    """Each of the cohort's rows is in one of them, up to its class's last date. A row with no such date is in none."""
    rows = rows[[*OFFERING_KEY, "as_of", "student_id"]].assign(last_date=last_dates).dropna()
    offerings = rows.groupby(OFFERING_KEY).ngroup()
    sizes = rows["student_id"].groupby(offerings).nunique()
    for _, batch in rows.groupby(offerings.map((sizes.cumsum() - sizes) // BATCH_STUDENTS)):
        yield from _replay_batch(warehouse, batch)


def _replay_batch(warehouse: Database, rows: pd.DataFrame) -> Iterator[Events]:
    by_offering = rows.groupby(OFFERING_KEY)
    ends = by_offering["last_date"].max()
    openings, positions, ages, counts = _read_openings(warehouse, ends)
    rows = rows.assign(
        offering=by_offering.ngroup(),
        days_early=(by_offering["last_date"].transform("max") - rows["last_date"]).dt.days,
    )
    offerings = openings["offering"].to_numpy()[positions]
    # Each offering's first night, then each one's second, and so on.
    for _, night in rows.groupby(by_offering["as_of"].rank("dense")):
        days_early = night.groupby("offering")["days_early"].first().reindex(range(len(ends)))
        age_days = ages - days_early.to_numpy()[offerings]
        is_known = age_days >= 0
        is_open = np.bincount(positions[is_known], minlength=len(openings)) > 0
        opened = openings[is_open].reset_index(drop=True)
        places = _find_places(night, opened, "student_id")
        yield Events(
            opened.assign(row_id=np.append(night.index, -1)[places]),
            (is_open.cumsum() - 1)[positions[is_known]],
            age_days[is_known].astype(np.int32),
            counts[is_known],
        )


def _read_openings(
    warehouse: Database, ends: pd.Series
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """As in `Events`, up to the last night of each offering."""
    asked = {f"{name}s": ends.index.get_level_values(name).tolist() for name in OFFERING_KEY}
    events = read_frame(warehouse, "features/activity:events", last_dates=ends.dt.date.tolist(), **asked)
    types = read_frame(warehouse, "features/activity:types", **asked)
    # Sorted, so that no sum depends on the order in which the rows are stored.
    students, student_ids = pd.factorize(events["student_id"], sort=True)
    activities, activity_ids = pd.factorize(events["activity_id"], sort=True)
    shape = len(ends), max(len(activity_ids), 1), max(len(student_ids), 1)
    keys, positions = np.unique(
        np.ravel_multi_index((events["offering"], activities, students), shape), return_inverse=True
    )
    offerings, activities, students = np.unravel_index(keys, shape)
    openings = pd.DataFrame(
        {
            "offering": offerings,
            "item": pd.factorize(keys // shape[2])[0],
            "activity_id": pd.Categorical.from_codes(activities, activity_ids),
            "student_id": pd.Categorical.from_codes(students, student_ids),
        }
    )
    places = _find_places(types, openings, "activity_id")
    openings["activity_type"] = types["activity_type"].astype("category").array.take(places, allow_fill=True)
    return openings, positions, events["age_days"].to_numpy(), events["event_count"].to_numpy()


def _find_places(table: pd.DataFrame, openings: pd.DataFrame, name: str) -> np.ndarray:
    """Each opening's position in the table, by its offering and `name`. It is -1 if there is none."""
    ids = openings[name].cat
    width = len(ids.categories) + 1
    keys = table["offering"].to_numpy(np.int64) * width + ids.categories.get_indexer(table[name]) + 1
    # An id that opened nothing has the key of none, and may share it.
    keys = np.where(keys % width, keys, -1 - np.arange(len(keys)))
    return pd.Index(keys).get_indexer(openings["offering"] * width + ids.codes.astype(np.int64) + 1)
