"""Turns facts into the model's inputs, grouped into the topics that a reason can be about.

Every input is 0 where there is nothing to remark on: the student is in the middle of the class, has missed
nothing, or the fact is not known. So setting a topic's inputs to 0 shows what that topic adds to the risk.
"""

import numpy as np
import pandas as pd

from studpred.features.early_warning_activity import MEASURES, TYPE_PREFIX

# Evidence from work is halved when that work carries this share of the course's marks.
HALF_EVIDENCE_WEIGHT = 0.01
SMALL_CLASS = 10
PRIOR_VARIANCES = {
    **dict.fromkeys(("missed/", "record/", "background/", "elsewhere/left"), 0.2),
    **dict.fromkeys((f"activity/{TYPE_PREFIX}", "activity/pace"), 0.03),
}
CATEGORIES = ("prior_education", "study_mode", "year_of_study")

Inputs = dict[str, pd.Series]


def build_inputs(rows: pd.DataFrame) -> pd.DataFrame:
    """Columns are named `topic/input`."""
    topics = {
        "missed": build_missed(rows),
        "marks": build_marks(rows),
        "lateness": build_lateness(rows),
        "activity": build_activity(rows),
        "record": build_record(rows),
        "elsewhere": build_elsewhere(rows),
        "credits": {
            "excess": np.log(rows["term_credits"].clip(1) / rows["class_credits"].clip(1)).clip(-1, 1)
        },
        "enrolment": {"standing": rows["enrolled_standing"] / 2, "late": (rows["enrolled_day"] > 0) * 1.0},
        "background": build_background(rows),
    }
    return pd.DataFrame(
        {
            f"{topic}/{name}": values.astype("float32").fillna(0)
            for topic, inputs in topics.items()
            for name, values in inputs.items()
        }
    )


def compute_progress(rows: pd.DataFrame) -> np.ndarray:
    """From -1 on an offering's first day to 1 on its last, moving fastest early, when most is being learned."""
    share = (rows["day"] / rows["length_days"].clip(lower=1)).clip(0, 1)
    return 2 * np.sqrt(share.to_numpy("float32")) - 1


def find_prior_variance(name: str) -> float:
    """Of an input's weight. Many measures of one thing share their evidence, so each is held closer to 0."""
    return next((variance for start, variance in PRIOR_VARIANCES.items() if name.startswith(start)), 0.014)


def weigh_evidence(weight: pd.Series) -> pd.Series:
    return (weight / (weight + HALF_EVIDENCE_WEIGHT)).fillna(0)


def build_missed(rows: pd.DataFrame) -> Inputs:
    evidence = weigh_evidence(rows["due_weight"])
    return {
        "share": 2 * rows["missed_share"],
        "weight": 2 * rows["missed_weight"] * evidence,
        "weight_root": 2 * np.sqrt(rows["missed_weight"]) * evidence,
        "latest": rows["missed_latest"],
        "count": np.log1p(rows["missed_count"]),
        "behind": np.arcsinh(rows["work_behind"]),
    }


def build_marks(rows: pd.DataFrame) -> Inputs:
    evidence = weigh_evidence(rows["marked_weight"])
    inputs = {
        "standing": rows["mark_standing"],
        "low_standing": rows["mark_standing"].clip(upper=0),
        "settled_standing": rows["mark_standing"] * np.log(rows["mark_count"].clip(upper=8)),
        "latest": rows["latest_mark_standing"],
        "lowest": rows["lowest_mark_standing"],
        "gap": ((rows["mean_mark"] - rows["class_mean_mark"]) / 15).clip(-3, 3),
        "low_mean": ((rows["mean_mark"] - 60) / 15).clip(-3, 0),
        "low_lowest": ((rows["lowest_mark"] - 60) / 20).clip(-3, 0),
    }
    # Low marks across a large class say more about its marking scheme than about its students.
    weighed = pd.DataFrame(inputs).mul(evidence, axis="index")
    by_class = weighed.groupby(rows["class_id"])
    return dict((weighed - by_class.transform("sum") / (by_class.transform("count") + SMALL_CLASS)).items())


def build_lateness(rows: pd.DataFrame) -> Inputs:
    return {
        "mean": rows["lateness"] / 2,
        "early": rows["lateness"].clip(upper=0) / 2,
        "latest": rows["latest_lateness"] / 2,
        "share": rows["late_count"] / rows["handed_count"],
        "order": rows["handing_standing"],
    }


def build_activity(rows: pd.DataFrame) -> Inputs:
    return {
        **{f"{name}_standing": rows[f"{name}_standing"] for name in MEASURES},
        **{f"{name}_deviation": rows[f"{name}_deviation"].clip(-4, 4) / 2 for name in MEASURES},
        **{f"low_{name}": rows[f"{name}_standing"].clip(upper=0) for name in ("events", "month_events")},
        **{name: rows[name] / 2 for name in rows if name.startswith(TYPE_PREFIX)},
        "pace": rows["pace_standing"],
        "none_this_month": (rows["month_events"] == 0) * 1.0,
    }


def build_record(rows: pd.DataFrame) -> Inputs:
    return {
        "attempts": rows["previous_attempts"].clip(0, 2),
        "carried_over": np.log1p(rows["carried_count"]),
        "failures": np.log1p(rows["earlier_failures"]),
        "failed_share": rows["earlier_failures"] / rows["earlier_courses"].clip(lower=1),
        "passes": np.log1p(rows["earlier_courses"] - rows["earlier_failures"]) / 2,
        "score": ((rows["earlier_score"] - 60) / 15).clip(-3, 3),
    }


def build_elsewhere(rows: pd.DataFrame) -> Inputs:
    return {
        "left": 2 * rows["courses_left"].clip(upper=1),
        "missed": 2 * rows["other_missed_share"],
        "marks": rows["other_mark_standing"],
        "activity": rows["other_month_events_standing"],
    }


def build_background(rows: pd.DataFrame) -> Inputs:
    return {
        f"{name}={value}": rows[name] == value
        for name in CATEGORIES
        for value in rows[name].value_counts().index[:20]
    }
