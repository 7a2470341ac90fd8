"""Each student's online activity and marks, measured against their own class on the same night."""

import numpy as np
import pandas as pd

from studpred.errors import NotEnoughData
from studpred.features.activity import Events, replay_activity
from studpred.features.cohort import Cuts, open_cohort
from studpred.features.coursework import load_coursework
from studpred.features.examples import Examples
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

RECENT_DAYS = 14
# Followed by an activity type, these name the student's standing in it and its share of the class's views.
STANDING, MIX = "standing:", "mix:"
COUNTS = ["views", "recent_views", "lately_views", "active_days", "types_used", "types_used_recently"]
ACTIVITY = [
    *(f"{name}_standing" for name in COUNTS),
    *(f"{name}_lead" for name in COUNTS),
    "idle_lead",
    "silence",
    "recent_silence",
    "has_class_activity",
]


def load_examples(warehouse: Database, settings: Settings, cuts: Cuts) -> Examples:
    """Nights that the activity feed does not cover are left out, because silence on them means nothing."""
    with open_cohort(warehouse, cuts) as cohort:
        covered_dates = read_frame(warehouse, "features/transfer")["covered_date"]
        is_covered = cohort["as_of"].isin(covered_dates)
        if not is_covered.any():
            raise NotEnoughData("no online activity has been loaded for the dates in question")
        rows = load_coursework(warehouse, cohort).rows
        replays = replay_activity(warehouse, cohort, cohort["as_of"].where(is_covered))
        views = pd.concat(map(count_views, replays), ignore_index=True)
    rows = rows.join(scale_within_class(views, rows))[is_covered]
    return Examples(rows, {"classes": rows})  # so that classes stay whole when fewer rows are selected


def count_views(events: Events) -> pd.DataFrame:
    """For each student and type of activity."""
    grouped = events.group_by_type(
        views=events.count(),
        recent_views=events.count(RECENT_DAYS),
        lately_views=events.count(3 * RECENT_DAYS),
        idle_days=events.find_idle_days(),
    )
    views = grouped[["views", "recent_views", "lately_views"]].sum().join(grouped["idle_days"].min())
    groups = grouped.ngroup().reindex(events.openings.index, fill_value=-1).to_numpy()[events.positions]
    width = events.age_days.max(initial=0) + 1
    days = pd.unique((groups * width + events.age_days)[groups >= 0])
    views = views.assign(active_days=np.bincount(days // width, minlength=len(views))).reset_index()
    return views.assign(activity_type=views["activity_type"].astype("str").fillna("deleted"))


def scale_within_class(views: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Raw counts say more about a course's design than about a student. In every column, 0 is the class's middle."""
    nights = rows["night_id"]
    by_row = views.assign(types_used=1, types_used_recently=views["recent_views"] > 0).groupby("row_id")
    counts = by_row[COUNTS].sum().reindex(rows.index, fill_value=0).astype(np.float32)
    counts["idle"] = by_row["idle_days"].min().reindex(rows.index).fillna(rows["day"] + RECENT_DAYS)
    codes, types = pd.factorize(views["activity_type"], sort=True)
    matrix = np.zeros((len(rows), len(types)), np.float32)
    matrix[views["row_id"].to_numpy(), codes] = views["views"].to_numpy()
    by_type = pd.DataFrame(matrix, rows.index, types)

    def rank(frame: pd.DataFrame) -> pd.DataFrame:
        sizes = nights.groupby(nights).transform("size")
        return ((frame.groupby(nights).rank() - 0.5).div(sizes, axis=0) * 2 - 1).astype(np.float32)

    def centre(frame: pd.DataFrame) -> pd.DataFrame:
        return frame - frame.groupby(nights).transform("mean")

    class_views = by_type.groupby(nights).transform("sum")
    class_total = class_views.sum(axis=1)
    is_silent = counts[["views", "recent_views"]].eq(0).set_axis(["silence", "recent_silence"], axis=1)
    pieces = [
        rank(counts[COUNTS]).add_suffix("_standing"),
        centre(np.log1p(counts)).add_suffix("_lead"),
        centre(is_silent.astype(np.float32)),
        class_total.gt(0).rename("has_class_activity"),
        rank(by_type).add_prefix(STANDING),
        class_views.div(class_total.clip(lower=1), axis=0).add_prefix(MIX),
    ]
    return pd.concat(pieces, axis=1).astype(np.float32)
