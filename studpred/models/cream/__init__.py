"""Learning outcomes from an experience survey (Fu et al.). Answers never feed a student's risk."""

import pandas as pd

from studpred.features import cream as features
from studpred.features.cream import OUTCOME
from studpred.models.cream.model import AttentionEnsemble, LinearRatings
from studpred.models.family import Family


def find_squared_errors(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    return (predictions - labels.reindex(columns=predictions.columns)) ** 2


def compute_losses(predictions: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    return find_squared_errors(predictions, labels).mean(axis=1)


def measure(predictions: pd.DataFrame, labels: pd.DataFrame) -> dict[str, float]:
    errors = find_squared_errors(predictions, labels).mean().dropna()
    return {f"RMSE of {name.removeprefix(OUTCOME)}": float(error**0.5) for name, error in errors.items()}


FAMILY = Family(
    name="cream",
    model=AttentionEnsemble,
    baseline=LinearRatings,
    datasets=("survey_answers",),
    load=features.load_examples,
    load_labels=features.load_labels,
    key=("response_id",),
    choose_training=features.choose_training,
    choose_scoring=features.choose_scoring,
    loss_name="squared error",
    compute_losses=compute_losses,
    measure=measure,
)
