"""Each student's calibrated chance of not coming back, with reasons, in term and between terms."""

import pandas as pd

from studpred.models.family import Family
from studpred.models.retention.examples import STUDENT_KEY, load_examples
from studpred.models.retention.model import Retention, SimpleRetention
from studpred.models.retention.nights import choose_scoring, choose_training, load_labels
from studpred.models.risk import compute_brier_losses, measure_risk


def pair_risks(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """It is no feat to pick out those who have already missed a term, so they are left out."""
    return predictions.loc[predictions["is_overdue"] != 1, ["risk"]].join(labels["is_at_risk"], how="inner")


def measure(predictions: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    return measure_risk(pair_risks(predictions, labels), labels)


FAMILY = Family(
    name="retention",
    model=Retention,
    baseline=SimpleRetention,
    datasets=("terms", "students", "offerings", "enrolments", "results"),
    load=load_examples,
    load_labels=load_labels,
    key=tuple(STUDENT_KEY),
    choose_training=choose_training,
    choose_scoring=choose_scoring,
    loss_name="Brier score",
    compute_losses=compute_brier_losses,
    measure=measure,
    risk_event="did not come back",
    pair_risks=pair_risks,
)
