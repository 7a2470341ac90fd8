"""Work that is overdue, weighed by its share of the marks and by how much of the class has done it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.features.gradebook import compute_means, count_gradebook_lag
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Source, Topic, Wording, count

# Evidence from work is halved when that work carries this share of the course's marks.
HALF_EVIDENCE_WEIGHT = 0.01


def load(classes: Classes) -> pd.DataFrame:
    lag_days = count_gradebook_lag(classes.warehouse, classes.rows)
    return summarise_missed(classes.work, classes.rows).assign(gradebook_lag_days=lag_days)


def summarise_missed(work: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    def total(values: pd.Series) -> pd.Series:
        return values.groupby(work["row_id"]).sum()

    # Squared, so that optional work which few do counts for very little.
    expected = work["class_done"] ** 2 * work["is_due"]
    # Nor does it count in full when it is the only work so far.
    certainty = (2 * total(expected)).clip(upper=1)
    is_counted = work["is_due"] | ~work["has_extension"]
    common = work[work["is_due"] & work["is_common"]].groupby("row_id")["is_missed"]
    latest = work[work["is_missed"]].drop_duplicates("row_id", keep="last").set_index("row_id")
    facts = {
        "missed_share": compute_means(work, work["is_overdue"], expected) * certainty,
        "missed_weight": compute_means(work, work["is_overdue"], expected * work["weight"]) * certainty,
        # Positive for a student who has done less than the class, whether or not it is due yet.
        "work_behind": total((work["class_done"] - work["is_done"]) * is_counted),
        "due_weight": total(expected * work["weight"]),
        "due_count": common.size(),
        "missed_count": common.sum(),
        # Handed in before the offering began, and so kept from an earlier attempt.
        "carried_count": total(work["submitted_day"] < -work["row_id"].map(rows["day"])),
        "missed_latest": common.last().astype(float),
        "missed_title": latest["title"].astype("str"),
        "missed_days": -latest["due_day"],
        "missed_class_done": latest["class_done"],
        "missed_class_size": latest["class_size"],
        "missed_has_submissions": latest["has_submissions"].astype(float),
    }
    return pd.DataFrame(facts, rows.index)


def weigh_evidence(weight: pd.Series) -> pd.Series:
    return (weight / (weight + HALF_EVIDENCE_WEIGHT)).fillna(0)


def build_inputs(rows: pd.DataFrame) -> Inputs:
    evidence = weigh_evidence(rows["due_weight"])
    return {
        "share": 2 * rows["missed_share"],
        "weight": 2 * rows["missed_weight"] * evidence,
        "weight_root": 2 * np.sqrt(rows["missed_weight"]) * evidence,
        "latest": rows["missed_latest"],
        "count": np.log1p(rows["missed_count"]),
        "behind": np.arcsinh(rows["work_behind"]),
    }


def describe_missed(
    missed_title: str,
    missed_has_submissions: float,
    missed_days: float,
    missed_count: float,
    due_count: float,
    missed_class_done: float,
    missed_class_size: float,
) -> Reason:
    several = f"Missing {missed_count:.0f} of {due_count:.0f} pieces due. " if missed_count > 1 else ""
    verb = "Has not handed in" if missed_has_submissions else "Has no mark for"
    due = f" (due {count(missed_days, 'day')} ago)" if missed_days > 0 else ""
    # Rounded down, so that it never says 100% of a class in which this student has not.
    percentage = int(100 * missed_class_done + 1e-4)
    return Reason(
        f"{several}{verb} {missed_title}{due}", f"{percentage}% of the class has", missed_class_size
    )


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield rows["missed_count"] > 0, describe_missed


WORK = Source(
    name="work",
    words="coursework",
    is_present=lambda rows: rows["work_behind"].notna(),
    absence="none is recorded for this class yet",
    lag=("gradebook_lag_days", "The gradebook"),
)
TOPIC = Topic(
    name="missed",
    needs=WORK,
    load=load,
    build_inputs=build_inputs,
    prior={"": Prior(0.2)},
    wordings=list_wordings,
    watched={"missed_share": "share of work missed"},
)
