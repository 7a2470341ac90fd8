"""How late the student enrolled."""

from collections.abc import Iterator

import pandas as pd

from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording, count


def load(classes: Classes) -> pd.DataFrame:
    facts = classes.read("topics/enrolment").set_index("row_id")
    return facts.assign(enrolled_standing=compute_standing(facts["enrolled_day"], classes.rows["class_id"]))


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {"standing": rows["enrolled_standing"] / 2, "late": (rows["enrolled_day"] > 0) * 1.0}


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["enrolled_day"] > 0,
        lambda enrolled_day: Reason(f"Enrolled {count(enrolled_day, 'day')} after the course began"),
    )


TOPIC = Topic(
    name="enrolment", load=load, build_inputs=build_inputs, prior={"": Prior(0.014)}, wordings=list_wordings
)
