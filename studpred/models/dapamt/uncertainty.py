"""80% intervals and the probation risk, both calibrated on predictions for students held out from fitting."""

from typing import Any

import numpy as np
import pandas as pd

from studpred.models.dapamt.inputs import find_progress
from studpred.models.dependence import COVERAGE
from studpred.models.ridge import apply_linear
from studpred.settings.campus import Probation

# Errors change shape as a term goes on, so each of its parts has quantiles of its own, given this many rows.
STAGES, MIN_STAGE_ROWS = 4, 300
TAILS = np.arange(0.4, 0, -0.005)


def clip_to_possible(task: str, values: Any, rows: pd.DataFrame) -> np.ndarray:
    limits = {
        "average": (0, 100),
        "loans": (rows["loans_so_far"].to_numpy(), np.inf),
        "failed_courses": (0, rows["course_count"].to_numpy()),
    }
    return np.clip(np.asarray(values), *limits[task])


def describe_spread(task: str, estimate: np.ndarray, rows: pd.DataFrame, is_new: np.ndarray) -> np.ndarray:
    """What the size of an error depends on. For loans, that is those still to come."""
    level = estimate - rows["loans_so_far"].to_numpy() if task == "loans" else estimate
    return np.column_stack([level, np.sqrt(level), find_progress(rows), is_new])


def fit_interval(
    task: str, estimate: np.ndarray, actual: np.ndarray, rows: pd.DataFrame, is_new: np.ndarray
) -> dict[str, np.ndarray]:
    """A conformal interval: quantiles of the errors, each error divided by its expected size."""
    is_known = ~np.isnan(actual)
    estimate, actual, rows, is_new = estimate[is_known], actual[is_known], rows[is_known], is_new[is_known]
    errors, inputs = actual - estimate, describe_spread(task, estimate, rows, is_new)
    # Centred, so that an input which never varied in training has no say when it does later.
    centre, size = inputs.mean(axis=0), abs(errors).mean()
    slopes = np.linalg.solve(
        (inputs - centre).T @ (inputs - centre) + np.eye(len(centre)), (inputs - centre).T @ abs(errors)
    )
    spread_weights = np.append(slopes, [size - centre @ slopes, 0.1 * size + 1e-9])
    spread = find_spread(task, estimate, rows, is_new, spread_weights)

    quantiles, stages = [], find_stages(rows, STAGES)
    for stage in range(STAGES):
        own = (stages == stage) | ((stages == stage).sum() < MIN_STAGE_ROWS)
        own_estimate, own_actual, own_spread, own_rows = estimate[own], actual[own], spread[own], rows[own]
        candidates = np.quantile(errors[own] / own_spread, [TAILS, 1 - TAILS]).T
        # Whole-number bounds cover more than their quantiles do, so each pair is judged by what it really covers.
        gaps = []
        for candidate in candidates:
            low, high = place_bounds(task, own_estimate, candidate[:, None] * own_spread, own_rows)
            gaps.append(abs(((low <= own_actual) & (own_actual <= high)).mean() - COVERAGE))
        quantiles.append(candidates[np.argmin(gaps)])
    return {f"{task}.spread": spread_weights, f"{task}.quantiles": np.array(quantiles)}


def find_stages(rows: pd.DataFrame, count: int) -> np.ndarray:
    return (find_progress(rows).to_numpy() * count).astype(int).clip(max=count - 1)


def find_spread(
    task: str, estimate: np.ndarray, rows: pd.DataFrame, is_new: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The expected size of each error. The last of `weights` is the least that it may be."""
    return np.maximum(apply_linear(describe_spread(task, estimate, rows, is_new), weights[:-1]), weights[-1])


def place_bounds(
    task: str, estimate: np.ndarray, offsets: np.ndarray, rows: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    bounds = estimate + offsets
    low, high = clip_to_possible(task, bounds if task == "average" else bounds.round(), rows)
    return np.minimum(low, estimate), np.maximum(high, estimate)


def find_interval(
    task: str, estimate: np.ndarray, rows: pd.DataFrame, is_new: np.ndarray, arrays: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    spread = find_spread(task, estimate, rows, is_new, arrays[f"{task}.spread"])
    quantiles = np.atleast_2d(arrays[f"{task}.quantiles"])  # stages × 2
    return place_bounds(task, estimate, quantiles[find_stages(rows, len(quantiles))].T * spread, rows)


def describe_standing(estimates: pd.DataFrame, rows: pd.DataFrame, rule: Probation) -> np.ndarray:
    margin = ((estimates["average"] - rule.average_below) / 10).fillna(0)
    failures = estimates["failed_courses"].fillna(0)
    can_fail_enough = rows["course_count"] >= rule.failed_courses
    inputs = [margin, margin * (find_progress(rows) - 0.5), failures, np.sqrt(failures), can_fail_enough]
    return np.column_stack(inputs).astype(float)


def fit_probation(
    estimates: pd.DataFrame, is_on_probation: pd.Series, rows: pd.DataFrame, rule: Probation
) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression  # scoring is spared this import

    is_known = is_on_probation.notna().to_numpy()
    inputs = describe_standing(estimates, rows, rule)[is_known]
    # One typical student of each kind keeps the fit defined when nobody, or everybody, was on probation.
    inputs = np.vstack([inputs, inputs.mean(axis=0), inputs.mean(axis=0)])
    fitted = LogisticRegression(max_iter=1000).fit(inputs, [*is_on_probation[is_known], 0, 1])
    return np.append(fitted.coef_, fitted.intercept_)


def find_probation_risk(
    estimates: pd.DataFrame, rows: pd.DataFrame, rule: Probation, weights: np.ndarray
) -> np.ndarray:
    risk = 0.5 + 0.5 * np.tanh(apply_linear(describe_standing(estimates, rows, rule), weights) / 2)
    # With no averages, and too few courses for failures alone to set it off, nothing can be said.
    return np.where(
        estimates["average"].notna() | (rows["course_count"] >= rule.failed_courses), risk, np.nan
    )
