"""How the student's other courses stand on the same night."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording, count
from studpred.models.early_warning.topics.marks import MARK_GAP, SAFE_MARGIN

AVERAGED = [
    "missed_share",
    "mark_standing",
    "month_events_standing",
    "mean_mark",
    "class_mean_mark",
    "pass_margin",
    "absence_standing",
]


def load(classes: Classes) -> pd.DataFrame:
    rows = classes.rows
    own = rows[[*AVERAGED, "missed_count", "marked_share"]].astype(float)
    students = rows.groupby(["student_id", "as_of"]).ngroup()
    by_student = own.groupby(students)
    others = by_student.transform("count") - own.notna()
    sums = (by_student.transform("sum") - own.fillna(0)).where(others > 0)
    facts = (sums / others).assign(
        missed_count=sums["missed_count"],
        marked_share=sums["marked_share"],
        fewest_class_marks=rows["fewest_class_marks"].groupby(students).transform("min"),
    )
    return facts.add_prefix("other_")


def build_inputs(rows: pd.DataFrame) -> Inputs:
    settled = rows["other_marked_share"] / (rows["other_marked_share"] + 0.3)
    return {
        "margin": np.tanh((rows["other_pass_margin"] - SAFE_MARGIN / 2) / 33) * settled,
        "margin_below": (rows["other_pass_margin"] / 20).clip(-3, 0) * settled,
        "settled_marks": rows["other_mark_standing"] * settled,
        "attendance": rows["other_absence_standing"],
        "left": 2 * rows["courses_left"].clip(upper=1),
        "missed": 2 * rows["other_missed_share"],
        "marks": rows["other_mark_standing"],
        "activity": rows["other_month_events_standing"],
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["courses_left"] > 0,
        lambda courses_left: Reason(f"Has withdrawn from {count(courses_left, 'other course')} now running"),
    )
    yield (
        rows["other_missed_count"] > 0,
        lambda other_missed_count: Reason(
            f"Is missing {count(other_missed_count, 'piece')} of work in other courses"
        ),
    )
    yield (
        rows["other_mean_mark"] < rows["other_class_mean_mark"] - MARK_GAP,
        lambda other_mean_mark, other_class_mean_mark, other_fewest_class_marks: Reason(
            f"Averages {other_mean_mark:.0f}% in other courses",
            f"those classes average {other_class_mean_mark:.0f}%",
            other_fewest_class_marks,
        ),
    )
    yield (
        rows["other_pass_margin"] < 0,
        lambda other_mean_mark: Reason(f"Averages {other_mean_mark:.0f}% in other courses"),
    )
    yield (
        rows["other_absence_standing"] > 0.7,
        lambda: Reason("Has been absent more than most classmates in other courses"),
    )
    yield (
        rows["other_month_events_standing"] < -0.7,
        lambda: Reason("Has been online less than most classmates in other courses in the last four weeks"),
    )


TOPIC = Topic(
    name="elsewhere",
    load=load,
    build_inputs=build_inputs,
    prior={
        **dict.fromkeys(("margin", "settled_marks"), Prior(0.1, mean=-0.15)),
        "attendance": Prior(0.03, mean=0.1),
        "left": Prior(0.2),
        "": Prior(0.014),
    },
    wordings=list_wordings,
)
