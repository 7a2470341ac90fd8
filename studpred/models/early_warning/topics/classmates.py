"""What kind of class this is, from who is in it. It tells a hard new course from an easy one."""

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Topic
from studpred.models.early_warning.topics import record

RECORD_INPUTS = [
    *("has_record", "has_gap", "passes", "failures"),
    *("recent_failures", "recent_margin", "recent_lead", "last_failures", "last_margin"),
]
# Counted as this many more classmates with no record, so that a small class's means stay near 0.
STEADYING_STUDENTS = 5
USUAL_SIZE, USUAL_COURSES = 25, 4


def load(classes: Classes) -> pd.DataFrame:
    rows = classes.rows
    own = pd.DataFrame(record.build_inputs(rows))[RECORD_INPUTS].astype(float)
    means = (
        own.groupby(rows["class_id"])
        .transform("sum")
        .div(rows["class_size"] + STEADYING_STUDENTS, axis="index")
    )
    marked_share = rows["marked_share"].fillna(0).groupby(rows["class_id"]).transform("mean")
    return means.assign(marked_share=marked_share).add_prefix("classmates_")


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        **{name: rows[f"classmates_{name}"] for name in (*RECORD_INPUTS, "marked_share")},
        "courses": np.log(rows["class_course_count"] / USUAL_COURSES),
        "size": np.log(rows["class_size"] / USUAL_SIZE).clip(-2, 1) / 3,
    }


TOPIC = Topic(name="classmates", load=load, build_inputs=build_inputs, prior={"": Prior(0.2)})
