"""The final grade, from past students of the same course who had similar marks.

After Karamouzis, "A CBR System for Predicting Student Achievement".
"""

import numpy as np
import pandas as pd

from studpred.features.fig import choose_training, load_examples, load_grades
from studpred.models.family import Family
from studpred.models.fig.model import CaseModel
from studpred.models.fig.regression import GradeRegression
from studpred.models.risk import measure_risk

# A grade that was given no chance, perhaps because it is new, counts as having had this one.
LEAST_CHANCE = 1e-4


def compute_log_losses(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    grades = labels.loc[predictions.index, "grade"].tolist()
    chances = [
        shares.get(grade, 0.0) for shares, grade in zip(predictions["distribution"], grades, strict=True)
    ]
    return pd.Series(-np.log(np.maximum(chances, LEAST_CHANCE)), predictions.index)


def measure_grades(predictions: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    return {
        "share correct": float((predictions["grade"] == labels.loc[predictions.index, "grade"]).mean()),
        "log loss": float(compute_log_losses(predictions, labels).mean()),
        "AUC": measure_risk(predictions, labels).get("AUC", np.nan),
    }


FAMILY = Family(
    name="fig",
    model=CaseModel,
    baseline=GradeRegression,
    datasets=("enrolments", "assessments", "marks", "submissions", "extensions"),
    load=load_examples,
    load_labels=load_grades,
    choose_training=choose_training,
    loss_name="log loss",
    compute_losses=compute_log_losses,
    measure=measure_grades,
)
