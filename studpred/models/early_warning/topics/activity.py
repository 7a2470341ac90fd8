"""Online activity: how much, how widely, how regularly and how recently."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.features.activity import Events, replay_activity
from studpred.features.cohort import count_lag_days
from studpred.features.standing import compute_deviation, compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Source, Topic, Wording, count

SILENT_DAYS = 5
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
# With fewer activities than this, a class has no material to move on to.
FEWEST_PACED_ITEMS = 3
TYPE_PREFIX = "type_standing:"
NO_EVENTS = pd.DataFrame(columns=["row_id", "activity_type", *COUNTS, "freshness", "day_bits"], dtype=int)


def load(classes: Classes) -> pd.DataFrame:
    lag_days = count_lag_days(classes.warehouse, "activity", classes.rows)
    last_dates = classes.rows["as_of"] - pd.to_timedelta(lag_days, "D")
    found = [count_events(events) for events in replay_activity(classes.warehouse, classes.rows, last_dates)]
    return summarise_activity(pd.concat(found or [NO_EVENTS], ignore_index=True), classes.rows, lag_days)


def count_events(events: Events) -> pd.DataFrame:
    """For each student and type of activity. Bit n of `day_bits` is set if they were active n days ago."""
    total, month, is_recent = events.count(), events.count(28), events.find_idle_days() < 28
    # An activity is fresh when those who opened it did so this month rather than before.
    items = events.openings["item"].to_numpy()
    recent, earlier = np.bincount(items, is_recent), np.bincount(items, ~is_recent | (total != month))
    grouped = events.group_by_type(
        events=total,
        month_events=month,
        previous_month_events=events.count(56) - month,
        week_events=events.count(7),
        items=np.ones(len(items)),
        month_items=is_recent.astype(float),
        freshness=is_recent * (recent / (recent + earlier).clip(min=1))[items],
    )
    bits = (events.age_days < 63).astype(np.int64) << events.age_days.clip(max=63)
    by_opening, groups = combine_bits(bits, events.positions, len(items)), grouped.ngroup()
    day_bits = combine_bits(by_opening[groups.index], groups, grouped.ngroups)
    return grouped.sum().reset_index().assign(day_bits=day_bits)


def summarise_activity(found: pd.DataFrame, rows: pd.DataFrame, lag_days: pd.Series) -> pd.DataFrame:
    """Silence is zero only where classmates show that the feed is alive."""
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
    activity = dict(
        counts[[*QUOTED_COUNTS, "days_silent"]],
        **{f"{name}_standing": compute_standing(counts[name], classes) for name in MEASURES},
        **compute_deviation(np.log1p(counts[MEASURES]), classes).add_suffix("_deviation"),
        # High for a student who opens what the class is on now, and low for one still on older material.
        pace_standing=compute_standing(
            ((counts["freshness"] + 0.5) / (counts["month_items"] + 1)).round(4), classes
        ).where(counts["items"].groupby(classes).transform("max") >= FEWEST_PACED_ITEMS),
        **compute_type_standings(found, classes),
        **counts[QUOTED_COUNTS].groupby(classes).transform("median").add_prefix("class_"),
        active_days=counts["active_days"],
        week_events=counts["week_events"],
        class_active_days=np.bitwise_count(class_days),
        activity_lag_days=lag_days,
    )
    return pd.DataFrame(activity, rows.index, dtype="float32")[is_active]


def combine_bits(bits: pd.Series | np.ndarray, groups: pd.Series | np.ndarray, size: int) -> np.ndarray:
    combined = np.zeros(size, np.int64)
    np.bitwise_or.at(combined, np.asarray(groups), np.asarray(bits))
    return combined


def compute_type_standings(found: pd.DataFrame, classes: pd.Series) -> dict[str, pd.Series]:
    standings = {}
    for activity_type, used in found.groupby("activity_type"):
        counts = used.set_index("row_id")[TYPE_COUNTS].reindex(classes.index, fill_value=0)
        counts = counts[(counts["events"] > 0).groupby(classes).transform("mean") >= TYPE_SHARE]
        own_classes = classes[counts.index]
        for window in counts if len(counts) else ():
            standings[f"{TYPE_PREFIX}{window}:{activity_type}"] = compute_standing(
                counts[window], own_classes
            )
    return standings


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        **{f"{name}_standing": rows[f"{name}_standing"] for name in MEASURES},
        **{f"{name}_deviation": rows[f"{name}_deviation"].clip(-4, 4) / 2 for name in MEASURES},
        **{f"low_{name}": rows[f"{name}_standing"].clip(upper=0) for name in ("events", "month_events")},
        **{name: rows[name] / 2 for name in rows if name.startswith(TYPE_PREFIX)},
        "pace": rows["pace_standing"],
        "none_this_week": (rows["week_events"] == 0) * 1.0,
        "none_since": rows["days_silent"] / rows["class_active_days"],
        "none_share": 1 - rows["active_days"] / rows["class_active_days"],
        "none_this_month": (rows["month_events"] == 0) * 1.0,
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        (rows["events"] == 0) & (rows["class_events"] >= 1),
        lambda class_events, class_size: Reason(
            "No online activity recorded in this course",
            f"a typical classmate has {count(class_events, 'action')}",
            class_size,
        ),
    )
    yield (
        (rows["month_events"] == 0) & (rows["class_month_events"] >= 1),
        lambda class_month_events, class_size: Reason(
            "No online activity recorded in the last four weeks",
            f"a typical classmate has {count(class_month_events, 'action')}",
            class_size,
        ),
    )
    yield (
        (rows["days_silent"] >= SILENT_DAYS) & (rows["days_silent_standing"] > 0.5),
        lambda days_silent: Reason(
            f"Not online in this course on any of the last {days_silent:.0f} days that classmates were"
        ),
    )
    yield (
        rows["month_events"] < 0.8 * rows["class_month_events"] - 1,
        lambda month_events, class_month_events, class_size: Reason(
            f"{count(month_events, 'online action')} recorded in the last four weeks",
            f"a typical classmate has {class_month_events:,.0f}",
            class_size,
        ),
    )
    yield (
        rows["month_active_days"] < rows["class_month_active_days"] - 1,
        lambda month_active_days, class_month_active_days, class_size: Reason(
            f"Seen online on {count(month_active_days, 'day')} in the last four weeks",
            f"a typical classmate on {class_month_active_days:.0f}",
            class_size,
        ),
    )
    yield (
        rows["events"] < 0.8 * rows["class_events"] - 1,
        lambda events, class_events, class_size: Reason(
            f"{count(events, 'online action')} recorded in this course",
            f"a typical classmate has {class_events:,.0f}",
            class_size,
        ),
    )


ACTIVITY = Source(
    name="activity",
    words="online activity",
    is_present=lambda rows: rows["events"].notna(),
    absence="none is known for this class lately",
    lag=("activity_lag_days", "Online activity"),
)
TOPIC = Topic(
    name="activity",
    needs=ACTIVITY,
    load=load,
    build_inputs=build_inputs,
    prior={
        TYPE_PREFIX: Prior(0.05),
        "pace": Prior(0.05, mean=-0.04),
        "none": Prior(0.5, mean=0.04),
        "days_silent": Prior(0.025, mean=0.04),
        "": Prior(0.015, mean=-0.04),
    },
    wordings=list_wordings,
    watched={
        "month_events": "online actions in four weeks",
        "month_active_days": "days online in four weeks",
    },
)
