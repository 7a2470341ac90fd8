"""The other families' risks, as a correction to the early warning's own. Any of them may be absent on a night."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

# The prior variance of a signal's weight.
SIGNAL_VARIANCE = 0.05
MIN_SIGNAL_ROWS = 200


def read_signals(rows: pd.DataFrame, names: list[str]) -> np.ndarray:
    """As log-odds, and NaN for a family that gave nothing."""
    return logit(rows.reindex(columns=names).to_numpy(float).clip(0.01, 0.99))


def find_news(
    signals: np.ndarray, log_odds: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """The part of each signal that our own estimate did not foresee. A missing signal is no news."""
    return np.nan_to_num(signals - intercepts - slopes * log_odds[:, None])


def apply_signals(
    fitted: np.ndarray, rows: pd.DataFrame, names: list[str], log_odds: np.ndarray
) -> np.ndarray:
    """What the signals add to the log-odds."""
    intercepts, slopes, weights = fitted
    return find_news(read_signals(rows, names), log_odds, intercepts, slopes) @ weights


def fit_signals(
    rows: pd.DataFrame, names: list[str], log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Each signal's intercept, slope and weight: (3, signals). A weight is never negative."""
    signals = read_signals(rows, names)
    intercepts, slopes, weights = fitted = np.zeros((3, signals.shape[1]))
    is_usable = np.isfinite(signals).sum(axis=0) >= MIN_SIGNAL_ROWS
    if not is_usable.any():
        return fitted
    from scipy.optimize import minimize

    for column in np.flatnonzero(is_usable):
        known = np.isfinite(signals[:, column])
        line = np.column_stack([np.ones(known.sum()), log_odds[known]])
        intercepts[column], slopes[column] = np.linalg.lstsq(line, signals[known, column])[0]
    news = find_news(signals, log_odds, intercepts, slopes)[:, is_usable]

    def compute_loss(trial: np.ndarray) -> tuple[float, np.ndarray]:
        moved = log_odds + news @ trial
        loss = shares @ (np.logaddexp(0, moved) - is_at_risk * moved) + trial @ trial / (2 * SIGNAL_VARIANCE)
        return loss, (shares * (expit(moved) - is_at_risk)) @ news + trial / SIGNAL_VARIANCE

    weights[is_usable] = minimize(
        compute_loss, weights[is_usable], jac=True, bounds=[(0, 1)] * news.shape[1]
    ).x
    return fitted
