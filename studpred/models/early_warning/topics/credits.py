"""The term's workload, against the class's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Reason, Topic, Wording


def load(classes: Classes) -> pd.DataFrame:
    return classes.rows.groupby("class_id")["term_credits"].transform("median").to_frame("class_credits")


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {"excess": np.log(rows["term_credits"].clip(1) / rows["class_credits"].clip(1)).clip(-1, 1)}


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
    prior={"": Prior(0.014)},
    wordings=list_wordings,
    watched={"term_credits": "credits taken"},
)
