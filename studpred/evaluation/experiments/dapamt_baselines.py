"""The `dapamt` paper's classical baselines, each tuned by cross-validation on the training rows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVR

TUNING_ROWS = 2000
TUNING_FOLDS = 5
Baseline = tuple[Any, dict[str, list[float]]]  # a regressor, and the settings to choose among


def list_baselines(seed: int) -> dict[str, Baseline]:
    forest = RandomForestRegressor(max_features=0.33, random_state=seed)
    boosting = HistGradientBoostingRegressor(learning_rate=0.05, early_stopping=False, random_state=seed)
    return {
        "Bayesian ridge": (BayesianRidge(), {}),
        "SVR": (SVR(), {"C": [0.3, 1, 3]}),
        "Random forest": (forest, {"min_samples_leaf": [3, 10]}),
        "Gradient boosting": (boosting, {"max_depth": [2, 4]}),
        "MLP": (MLPRegressor(learning_rate_init=0.003, random_state=seed), {"alpha": [0.1, 1]}),
    }


def predict_tasks(
    baseline: Baseline, inputs: pd.DataFrame, targets: pd.DataFrame, test_inputs: pd.DataFrame, seed: int
) -> pd.DataFrame:
    """One model for each column of `targets`. Rows are one to a student, so plain folds keep students apart."""
    regressor, grid = baseline
    scaled = make_pipeline(SimpleImputer(keep_empty_features=True), MinMaxScaler(clip=True), regressor)
    model = TransformedTargetRegressor(scaled, transformer=StandardScaler())
    grid = {f"regressor__{scaled.steps[-1][0]}__{name}": values for name, values in grid.items()}
    folds = KFold(TUNING_FOLDS, shuffle=True, random_state=seed)
    predictions: dict[Any, np.ndarray] = {}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for task, target in targets.items():
            known = target.dropna()
            if grid:
                sample = known.sample(min(len(known), TUNING_ROWS), random_state=seed)
                search = GridSearchCV(model, grid, scoring="neg_mean_squared_error", cv=folds, refit=False)
                model.set_params(**search.fit(inputs.loc[sample.index], sample).best_params_)
            predictions[task] = model.fit(inputs.loc[known.index], known).predict(test_inputs)
    return pd.DataFrame(predictions, index=test_inputs.index).clip(targets.min(), targets.max(), axis=1)
