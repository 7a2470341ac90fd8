"""Earlier attempts at this course, and the results of the last two years."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import (
    Classes,
    Inputs,
    Prior,
    Reason,
    Topic,
    Wording,
    count,
    describe_part,
)
from studpred.models.early_warning.topics.marks import USUAL_PASS_MARK

RECORD_DAYS = 730
# A result counts half as much when it is this much older.
HALF_LIFE_DAYS = 270
# Longer than any holiday, so a term was sat out.
GAP_DAYS = 150


def load(classes: Classes) -> pd.DataFrame:
    nights = classes.rows["as_of"]
    recent_terms = classes.warehouse.fetch_value(
        "topics/record:recent_terms",
        first_night=nights.min().date(),
        last_night=nights.max().date(),
        record_days=RECORD_DAYS,
    )
    record = classes.read(
        "topics/record:summary",
        recent_terms=recent_terms,
        record_days=RECORD_DAYS,
        half_life_days=HALF_LIFE_DAYS,
        census_days=classes.settings.campus.census_days,
    )
    return record.set_index("row_id")


def build_inputs(rows: pd.DataFrame) -> Inputs:
    # One result says less than several. They are counted with the newest as a whole one, however old it is.
    results = rows["record_weight"] / 0.5 ** (rows["record_age_days"] / HALF_LIFE_DAYS)
    evidence = results / (results + 1)
    usual_score = rows["pass_mark"].fillna(USUAL_PASS_MARK) + 10

    def scale(points: pd.Series) -> pd.Series:
        return (points / 15).clip(-3, 3) * evidence

    return {
        "has_record": (rows["earlier_courses"] > 0) * 1.0,
        "has_gap": (rows["record_age_days"] > rows["day"] + GAP_DAYS) * 1.0,
        "recent_failures": 2 * rows["recent_failed_share"] * evidence,
        # Failing a course that most failed says less than failing one that most passed.
        "recent_excess": 2 * rows["recent_failure_excess"] * evidence,
        "recent_margin": scale(rows["recent_score"] - usual_score),
        "recent_lead": scale(rows["recent_score_lead"]),
        "last_failures": rows["last_failed_share"] * evidence,
        "last_margin": scale(rows["last_score"] - usual_score),
        "resits": rows["resits_passed"] / rows["earlier_courses"].clip(lower=1),
        "attempts": rows["previous_attempts"].clip(0, 2),
        "carried_over": np.log1p(rows["carried_count"]),
        "failures": np.log1p(rows["earlier_failures"]),
        "failed_share": rows["earlier_failures"] / rows["earlier_courses"].clip(lower=1),
        "passes": np.log1p(rows["earlier_courses"] - rows["earlier_failures"]) / 2,
        "score": ((rows["earlier_score"] - 60) / 15).clip(-3, 3),
    }


def describe_failures(earlier_failures: float, earlier_courses: float, resits_passed: float) -> Reason:
    text = f"Failed or withdrew from {describe_part(earlier_failures, earlier_courses, 'course')} in the last two years"
    if resits_passed == earlier_failures:
        return Reason(f"{text}, then passed {'it' if resits_passed == 1 else 'them all'} at resit")
    return Reason(f"{text}, then passed {resits_passed:.0f} at resit" if resits_passed else text)


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield rows["earlier_failures"] > 0, describe_failures
    yield (
        rows["previous_attempts"] > 0,
        lambda previous_attempts: Reason(f"Is on attempt {previous_attempts + 1:.0f} at this course"),
    )
    yield (
        rows["carried_count"] > 0,
        lambda carried_count: Reason(
            f"Has {count(carried_count, 'piece')} of work dated before the course began"
        ),
    )
    yield (
        rows["earlier_score"] < 60,
        lambda earlier_score: Reason(f"Averaged {earlier_score:.0f}% in the courses of the last two years"),
    )


TOPIC = Topic(
    name="record",
    load=load,
    build_inputs=build_inputs,
    # The starter model's data has hardly any records, so these start from what is plain.
    prior={
        **dict.fromkeys(("recent_failures", "recent_excess", "last_failures"), Prior(0.2, mean=0.3)),
        **dict.fromkeys(("recent_margin", "recent_lead", "last_margin"), Prior(0.1, mean=-0.15)),
        "": Prior(0.2),
    },
    wordings=list_wordings,
    watched={"previous_attempts": "previous attempts"},
)
