"""Prior education, study mode and year. They move the risk, but are no reason to give a student."""

import pandas as pd

from studpred.models.early_warning.topic import Classes, Inputs, Prior, Topic


def load(classes: Classes) -> pd.DataFrame:
    return classes.read("topics/background").set_index("row_id")


def build_inputs(rows: pd.DataFrame) -> Inputs:
    return {
        name: rows[name].astype("category") for name in ("prior_education", "study_mode", "year_of_study")
    }


TOPIC = Topic(name="background", load=load, build_inputs=build_inputs, prior={"": Prior(0.2)})
