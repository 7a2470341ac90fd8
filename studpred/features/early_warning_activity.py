"""Online activity: how much, how widely, how regularly and how recently."""

import numpy as np
import pandas as pd

from studpred.features.early_warning_standing import compute_deviation, compute_standing
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

# A feed that stopped at most this long ago is used up to its last day. After that, activity is missing.
STALE_DAYS = 7
COUNTS = ["events", "month_events", "previous_month_events", "week_events", "items", "month_items"]
# Each of these is compared with the class, by rank and by size.
MEASURES = [*COUNTS, "earlier_events", "month_types", "active_days", "month_active_days", "days_silent"]
# Reasons quote these beside the class's median.
QUOTED_COUNTS = ["events", "month_events", "month_active_days"]
WEEK_BITS = (1 << 7) - 1
MONTH_BITS = (1 << 28) - 1
# Standing is also taken within each type of activity that this share of the class has used.
TYPE_SHARE = 0.2
TYPE_COUNTS = ["events", "month_events", "items", "month_items"]
TYPE_PREFIX = "type_standing:"


def load_activity(warehouse: Database, term_code: str, rows: pd.DataFrame) -> pd.DataFrame:
    found = read_frame(
        warehouse, "features/early_warning:activity", term_code=term_code, stale_days=STALE_DAYS
    )
    return summarise_activity(found, rows, count_lag_days(warehouse, rows["as_of"]))


def summarise_activity(found: pd.DataFrame, rows: pd.DataFrame, lag_days: pd.Series) -> pd.DataFrame:
    """For each of one term's `rows`. Silence is zero only where classmates show that the feed is alive."""
    classes = rows["class_id"]
    own_days = combine_bits(found["day_bits"], rows.index.get_indexer(found["row_id"]), len(rows))
    class_days = combine_bits(own_days, classes, classes.max() + 1)[classes]
    # The bits below a student's lowest are the days since they were last active.
    silent_days = (own_days & -own_days) - 1
    is_active = (class_days & MONTH_BITS) > 0

    counts = found.groupby("row_id")[[*COUNTS, "freshness"]].sum()
    counts["month_types"] = (found["month_events"] > 0).groupby(found["row_id"]).sum()
    counts = counts.reindex(rows.index, fill_value=0).assign(
        earlier_events=lambda counts: counts["events"] - counts["month_events"],
        week_events=lambda counts: counts["week_events"].where((class_days & WEEK_BITS) > 0),
        active_days=np.bitwise_count(own_days),
        month_active_days=np.bitwise_count(own_days & MONTH_BITS),
        # Days on which the whole class was silent are a holiday or an outage, and do not count.
        days_silent=np.bitwise_count(silent_days & class_days),
    )
    counts = counts.astype(float)
    activity = counts[[*QUOTED_COUNTS, "days_silent"]].assign(
        **{f"{name}_standing": compute_standing(counts[name], classes) for name in MEASURES},
        **{f"{name}_deviation": compute_deviation(np.log1p(counts[name]), classes) for name in MEASURES},
        # High for a student who opens what the class is on now, and low for one still on older material.
        pace_standing=compute_standing(
            ((counts["freshness"] + 0.5) / (counts["month_items"] + 1)).round(4), classes
        ),
        **compute_type_standings(found, classes),
        **{f"class_{name}": counts[name].groupby(classes).transform("median") for name in QUOTED_COUNTS},
        activity_lag_days=lag_days,
    )
    return activity[is_active]


def combine_bits(bits: pd.Series | np.ndarray, groups: pd.Series | np.ndarray, size: int) -> np.ndarray:
    combined = np.zeros(size, np.int64)
    np.bitwise_or.at(combined, np.asarray(groups), np.asarray(bits))
    return combined


def compute_type_standings(found: pd.DataFrame, classes: pd.Series) -> dict[str, pd.Series]:
    standings = {}
    for activity_type, used in found.groupby("activity_type"):
        counts = used.set_index("row_id")[TYPE_COUNTS].reindex(classes.index, fill_value=0)
        counts = counts[(counts["events"] > 0).groupby(classes).transform("mean") >= TYPE_SHARE]
        for window in counts if len(counts) else ():
            standings[f"{TYPE_PREFIX}{window}:{activity_type}"] = compute_standing(counts[window], classes)
    return standings


def count_lag_days(warehouse: Database, nights: pd.Series) -> pd.Series:
    """How long before each night the feed's coverage ends."""
    covered = read_frame(warehouse, "features/early_warning:coverage", last_night=nights.max().date())
    dates = pd.DatetimeIndex(covered["covered_date"])
    return (nights - dates.to_series().reindex(nights, method="ffill").to_numpy()).dt.days
