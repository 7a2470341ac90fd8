"""The score with which the student entered. In a first-year's first weeks it is most of what is known."""

from collections.abc import Iterator

import pandas as pd

from studpred.features.standing import compute_standing
from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording


def load(classes: Classes) -> pd.DataFrame:
    """Scales differ, so the score is read as a standing among all the students of the term."""
    scores = classes.read("topics/students:entry_scores")
    if scores.empty:
        return pd.DataFrame(columns=["entry_score", "entry_standing"], dtype=float)
    students = classes.term_students.merge(scores)
    standing = compute_standing(students["entry_score"], students["night_id"])
    return classes.spread(students.assign(entry_standing=standing))


def build_inputs(rows: pd.DataFrame) -> Inputs:
    is_new = ~(rows["earlier_courses"] > 0)
    return {"standing": rows["entry_standing"], "standing_if_new": rows["entry_standing"] * is_new}


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["entry_standing"] < -0.25,
        lambda entry_score: Reason(
            f"Entered with a score of {entry_score:g}, which is lower than most students'"
        ),
    )


TOPIC = Topic(
    name="entry",
    load=load,
    build_inputs=build_inputs,
    # Until the campus's own history says otherwise, a higher score is taken to be the better one.
    prior={"": Prior(0.1, mean=-0.15)},
    wordings=list_wordings,
    watched={"entry_score": "entry score"},
)
