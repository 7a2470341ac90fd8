"""One logistic regression for all days of a term, whose weights slide with the term's progress.

    log-odds = level + Σ input · (weight + slope · progress + this course's own weight)
    level    = curve(progress) + withdrawals so far + time of year + course

It is additive, so what each topic adds to a student's log-odds is exact, not estimated. The level is the same
for a whole class, and so is nobody's own reason.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.features.cohort import OFFERING_KEY
from studpred.models.early_warning import level
from studpred.models.early_warning.inputs import compute_progress

# The shared weights are fitted on a sample of this size. More rows cost time and memory, and add nothing.
MAX_ROWS = 150_000
# A course with this many past students gets weights of its own, held close to the shared ones.
OWN_WEIGHT_STUDENTS = 200
OWN_WEIGHT_VARIANCE = 0.002
# No student is certain to pass or to fail, and no list should round to 0% or 100%.
DOUBT = 0.006

Arrays = dict[str, np.ndarray]


def fit_regression(
    rows: pd.DataFrame,
    inputs: np.ndarray,
    variances: np.ndarray,
    is_at_risk: np.ndarray,
    courses: list[str],
    seed: int,
) -> Arrays:
    """`variances` is the prior variance of each input's weight."""
    # A student seen on ten nights is still one outcome. The nights are the class's: counting a student's own
    # would give more weight to those who went on to withdraw, and so overstate every risk.
    shares = 1 / rows.groupby(OFFERING_KEY)["day"].transform("nunique").to_numpy("float32")
    progress = compute_progress(rows)[:, None]
    withdrawal_rate = level.find_withdrawal_rate(rows)
    level_inputs = level.build_level_inputs(rows, withdrawal_rate)
    sample = np.sort(np.random.default_rng(seed).permutation(len(rows))[:MAX_ROWS])
    fitted = fit_logistic(
        np.hstack([inputs[sample], inputs[sample] * progress[sample], level_inputs[sample]]),
        is_at_risk[sample],
        shares[sample],
        np.concatenate([np.zeros(2 * len(variances)), level.PRIOR_MEANS]),
        np.concatenate([variances, variances, level.PRIOR_VARIANCES]),
    )
    weights, slopes, curve = np.split(fitted, [len(variances), 2 * len(variances)])
    log_odds = inputs @ weights + inputs @ slopes * progress[:, 0] + level_inputs @ curve

    month_effects = level.fit_month_effects(rows, log_odds, is_at_risk, shares)
    log_odds = log_odds + month_effects[level.find_start_months(rows)]
    course_effects = level.fit_course_effects(rows, log_odds, is_at_risk, shares, courses)
    positions = pd.Index(courses).get_indexer(rows["course_code"])
    log_odds = log_odds + course_effects[positions]

    own_weights = np.zeros((len(course_effects), len(variances)), "float32")
    for position, members in pd.Series(positions).groupby(positions).indices.items():
        if position >= 0 and shares[members].sum() >= OWN_WEIGHT_STUDENTS:
            own_weights[position], shift = fit_own_weights(
                inputs[members], log_odds[members], is_at_risk[members], shares[members]
            )
            course_effects[position] += shift
            log_odds[members] += inputs[members] @ own_weights[position] + shift
    return {
        "weights": weights,
        "slopes": slopes,
        "own_weights": own_weights,
        "curve": curve,
        "withdrawal_rate": np.array([withdrawal_rate]),
        "month_effects": month_effects,
        "course_effects": course_effects,
    }


def fit_logistic(
    design: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> np.ndarray:
    """Newton's method, since scikit-learn has no prior of its own for each weight."""
    weights = means.astype("float32")
    for _ in range(25):
        risk = expit(design @ weights)
        scaled = design * np.sqrt(shares * risk * (1 - risk))[:, None]
        gradient = (shares * (is_at_risk - risk)).astype("float32") @ design - (weights - means) / variances
        step = np.linalg.solve(scaled.T @ scaled + np.diag(1 / variances), gradient)
        weights += step
        if abs(step).max() < 1e-3:
            break
    return weights


def fit_own_weights(
    inputs: np.ndarray, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, float]:
    """One Newton step from the shared weights, and the shift that leaves the course's level where it was."""
    risk = expit(log_odds)
    information = shares * risk * (1 - risk)
    centre = information @ inputs / information.sum()
    centred = inputs - centre
    hessian = (centred.T * information) @ centred + np.eye(len(centre)) / OWN_WEIGHT_VARIANCE
    weights = np.linalg.solve(hessian, (shares * (is_at_risk - risk)) @ centred)
    return weights, -centre @ weights


def apply_regression(
    arrays: Arrays, rows: pd.DataFrame, inputs: np.ndarray, courses: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The risk, and what each input adds to its log-odds: (rows,) and (rows, inputs)."""
    # A new course is at position -1, where the arrays hold zeros.
    positions = pd.Index(courses).get_indexer(rows["course_code"])
    weights = arrays["own_weights"][positions] + arrays["weights"]
    parts = inputs * (weights + arrays["slopes"] * compute_progress(rows)[:, None])
    log_odds = (
        parts.sum(axis=1)
        + level.build_level_inputs(rows, arrays["withdrawal_rate"][0]) @ arrays["curve"]
        + arrays["month_effects"][level.find_start_months(rows)]
        + arrays["course_effects"][positions]
    )
    risk = expit(log_odds)
    return DOUBT + (1 - 2 * DOUBT) * risk, parts
