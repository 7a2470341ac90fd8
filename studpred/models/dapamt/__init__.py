"""Term average, failed courses and book loans, from daily behaviour (Liu et al.)."""

import pandas as pd

from studpred.features import dapamt as features
from studpred.features.dapamt import TASKS
from studpred.models.dapamt.model import OutlookNetwork, OutlookRidge
from studpred.models.family import Family
from studpred.models.risk import compute_auc


def compute_losses(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """Each task's squared error as a share of its variance, so that books do not outweigh grades."""
    variances = labels[TASKS].var(ddof=0)
    return ((predictions[TASKS] - labels[TASKS]) ** 2 / variances.where(variances > 0, 1)).mean(axis=1)


def pair_risks(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"risk": predictions["probation_risk"], "is_at_risk": labels["is_on_probation"]})


def measure(predictions: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    measures = {}
    for task in TASKS:
        errors = (predictions[task] - labels[task]).dropna()
        if len(errors):
            name, given = task.replace("_", " "), predictions.loc[errors.index]
            is_inside = labels.loc[errors.index, task].between(given[f"{task}_low"], given[f"{task}_high"])
            measures[f"MSE of {name}"] = float((errors**2).mean())
            measures[f"80% interval's coverage of {name}"] = float(is_inside.mean())
    pairs = pair_risks(predictions, labels).dropna()
    if pairs["is_at_risk"].nunique() == 2:
        risk, is_on_probation = pairs.to_numpy().T
        measures["AUC of probation"] = compute_auc(risk, is_on_probation)
        measures["Brier score of probation"] = float(((risk - is_on_probation) ** 2).mean())
    return measures


FAMILY = Family(
    name="dapamt",
    model=OutlookNetwork,
    baseline=OutlookRidge,
    # Moodle is not among them: days that it does not cover are masked.
    datasets=("enrolments", "swipes", "loans"),
    load=features.load_examples,
    load_labels=features.load_labels,
    key=tuple(features.STUDENT_TERM_KEY),
    choose_training=features.choose_training,
    loss_name="squared error as a share of each task's variance",
    compute_losses=compute_losses,
    measure=measure,
    risk_event="went on probation",
    pair_risks=pair_risks,
)
