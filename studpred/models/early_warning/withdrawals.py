"""Splits a risk into withdrawing and failing, since only those who fail need a place at the resit."""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.models.early_warning import level
from studpred.models.early_warning.design import Design
from studpred.models.logistic import fit_logistic
from studpred.models.trees import Arrays

# Students who withdraw fall silent, and those who fail have low marks.
TOPICS = ["missed", "marks", "activity", "attendance", "record"]
PRIOR_MEANS = np.array([-1, -1, 0, *[0] * len(TOPICS)])
PRIOR_VARIANCES = np.array([10, 2, 1, *[0.1] * len(TOPICS)])


def fit_withdrawals(
    design: Design, parts: np.ndarray, has_withdrawn: np.ndarray, shares: np.ndarray, courses: list[str]
) -> Arrays:
    """From the rows of those who failed or withdrew. `parts` are what the regression's topics add."""
    inputs = _build_inputs(design, parts)
    weights = fit_logistic(inputs, has_withdrawn, shares, PRIOR_MEANS, PRIOR_VARIANCES)
    effects = level.fit_course_effects(design.rows, inputs @ weights, has_withdrawn, shares, courses)
    return {"withdrawal_weights": weights, "withdrawal_effects": effects}


def find_withdrawal_share(
    arrays: Arrays, design: Design, parts: np.ndarray, courses: list[str]
) -> np.ndarray:
    """NaN from a model that has not learned it."""
    if "withdrawal_weights" not in arrays:
        return np.full(len(parts), np.nan)
    effects = arrays["withdrawal_effects"][pd.Index(courses).get_indexer(design.rows["course_code"])]
    return expit(_build_inputs(design, parts) @ arrays["withdrawal_weights"] + effects)


def _build_inputs(design: Design, parts: np.ndarray) -> np.ndarray:
    chosen = parts[:, [design.topics.index(name) for name in TOPICS]]
    return np.hstack([design.progress ** np.arange(3), chosen], dtype="float32")
