"""Logistic regression with a prior of its own for each weight, which scikit-learn lacks."""

import numpy as np
from scipy.special import expit


def fit_logistic(
    design: np.ndarray,
    is_at_risk: np.ndarray,
    shares: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
    offsets: np.ndarray | float = 0,
) -> np.ndarray:
    """By Newton's method. `shares` weigh the rows, and `offsets` are added to their log-odds."""

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = design @ weights.astype(design.dtype) + offsets
        misfit = shares @ (np.logaddexp(0, log_odds, dtype=float) - is_at_risk * log_odds)
        return misfit + ((weights - means) ** 2 / variances).sum() / 2, expit(log_odds)

    weights = means.astype(float)
    loss, risk = compute_loss(weights)
    for _ in range(25):
        scaled = design * np.sqrt(shares * risk * (1 - risk)).astype(design.dtype)[:, None]
        gradient = (shares * (is_at_risk - risk)).astype(design.dtype) @ design - (
            weights - means
        ) / variances
        step = np.linalg.solve(scaled.T @ scaled + np.diag(1 / variances), gradient)
        # From a prior that suits these rows badly, a whole step can overshoot.
        while (trial := compute_loss(weights + step))[0] > loss and abs(step).max() > 1e-3:
            step /= 2
        weights, (loss, risk) = weights + step, trial
        if abs(step).max() < 3e-3:
            break
    return weights.astype("float32")
