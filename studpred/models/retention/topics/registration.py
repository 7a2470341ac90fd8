"""Whether the student has enrolled again. Not to have done so says more, the more others have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording

TREE_FACTS = ["is_registered", "is_overdue", "passed_by_share"]
CALENDAR_FACTS = ["is_still_studying"]


def load(classes: Classes) -> pd.DataFrame:
    facts = classes.read("retention/facts:registration").set_index("row_id")
    # A year-long course may be filed under the term in which it began.
    is_awaited = (facts["is_registered"] == 0) & (facts["is_still_studying"] == 0)
    return facts.assign(
        passed_by_share=facts["registered_share"] * is_awaited,
        is_overdue=(is_awaited & (facts["returned_share"] > 0.5)).astype(float),
    )


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        "is_registered": rows["is_registered"],
        # The odds of leaving rise as the stayers drop out of the group that has not enrolled.
        "passed_by": -np.log(1 - rows["passed_by_share"].clip(upper=0.95)),
        "is_overdue": rows["is_overdue"],
    }


def list_wordings(rows: pd.DataFrame) -> Iterator[Wording]:
    yield (
        rows["passed_by_share"] > 0.5,
        lambda term_code: Reason(
            f"Has not enrolled for any term after {term_code}, though most students have"
        ),
    )


TOPIC = Topic(
    name="registration",
    load=load,
    build_inputs=build_inputs,
    prior={"is_registered": Prior(1, mean=-2), "passed_by": Prior(0.2, mean=1), "": Prior(2)},
    wordings=list_wordings,
)
