"""The term's workload, against the class's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording


def load(classes: Classes) -> pd.DataFrame:
    rows = classes.rows
    course_count = rows.groupby(["student_id", "as_of"])["day"].transform("size")
    own = pd.DataFrame({"credits": rows["term_credits"], "course_count": course_count})
    return (
        own.groupby(rows["class_id"])
        .transform("median")
        .add_prefix("class_")
        .assign(course_count=course_count)
    )


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        "excess": np.log(rows["term_credits"].clip(1) / rows["class_credits"].clip(1)).clip(-1, 1),
        "courses": np.log(rows["course_count"] / rows["class_course_count"]),
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["term_credits"] > rows["class_credits"],
        lambda term_credits, class_credits, class_size: Reason(
            f"Is taking {term_credits:g} credits", f"a typical classmate takes {class_credits:g}", class_size
        ),
    )


TOPIC = Topic(
    name="credits",
    load=load,
    build_inputs=build_inputs,
    prior={"courses": Prior(0.1), "": Prior(0.014)},
    wordings=list_wordings,
    watched={"term_credits": "credits taken"},
)
