"""One logistic regression for all days of a term, whose weights slide with the term's progress.

    log-odds = level(progress) + Σ input · (weight + slope · progress) + course effect + other families

It is additive, so what each topic adds to a student's log-odds is exact, not estimated.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY
from studpred.models.early_warning.inputs import build_level_inputs, compute_progress

# Prior variances in log-odds: of an input's weight, of a course's lasting effect, of one offering's own luck,
# and of the weight of another family's signal.
WEIGHT_VARIANCE = 0.06
COURSE_VARIANCE = 0.1
OFFERING_VARIANCE = 0.05
SIGNAL_VARIANCE = 0.05
MIN_SIGNAL_ROWS = 200

Arrays = dict[str, np.ndarray]


def fit_regression(
    rows: pd.DataFrame, inputs: np.ndarray, is_at_risk: np.ndarray, courses: list[str], signals: list[str]
) -> Arrays:
    from sklearn.linear_model import LogisticRegression  # seconds to import, and scoring does without it

    # A student seen on ten nights is still one outcome.
    shares = 1 / rows.groupby(ENROLMENT_KEY)["day"].transform("size").to_numpy("float32")
    progress = compute_progress(rows)[:, None]
    design = np.hstack([inputs, inputs * progress, build_level_inputs(rows)])
    fitted = LogisticRegression(C=WEIGHT_VARIANCE, solver="newton-cholesky").fit(design, is_at_risk, shares)
    weights, slopes, level = np.split(fitted.coef_[0], [inputs.shape[1], 2 * inputs.shape[1]])
    log_odds = fitted.decision_function(design)
    effects = fit_course_effects(rows, log_odds, is_at_risk, shares).reindex(courses, fill_value=0.0)
    log_odds = log_odds + effects[rows["course_code"]].to_numpy()
    return {
        "weights": weights,
        "slopes": slopes,
        "level": np.append(level, fitted.intercept_),
        "course_effects": effects.to_numpy(),
        "signals": fit_signals(read_signals(rows, signals), log_odds, is_at_risk, shares),
    }


def compute_contributions(
    arrays: Arrays, rows: pd.DataFrame, inputs: np.ndarray, membership: np.ndarray
) -> np.ndarray:
    """What each topic adds to the log-odds. `membership` is (inputs, topics), and the result (rows, topics)."""
    steady, sliding = (inputs @ (arrays[name][:, None] * membership) for name in ("weights", "slopes"))
    return steady + sliding * compute_progress(rows)[:, None]


def compute_risk(
    arrays: Arrays, rows: pd.DataFrame, contributions: np.ndarray, courses: list[str], signals: list[str]
) -> np.ndarray:
    # A new course is at position -1, which picks the appended 0.
    effects = np.append(arrays["course_effects"], 0)[pd.Index(courses).get_indexer(rows["course_code"])]
    level = build_level_inputs(rows) @ arrays["level"][:-1] + arrays["level"][-1]
    log_odds = level + contributions.sum(axis=1) + effects
    intercepts, slopes, weights = arrays["signals"]
    return expit(log_odds + find_news(read_signals(rows, signals), log_odds, intercepts, slopes) @ weights)


def fit_course_effects(
    rows: pd.DataFrame, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> pd.Series:
    """How much riskier each course was than its students suggested, shrunk towards 0.

    However large, a single offering may have been unusual, so it takes several to earn a full effect.
    """
    risk = expit(log_odds)
    sums = rows[OFFERING_KEY].assign(
        excess=shares * (is_at_risk - risk), information=shares * risk * (1 - risk)
    )
    offerings = sums.groupby(OFFERING_KEY).sum()
    courses = offerings.div(1 + OFFERING_VARIANCE * offerings["information"], axis="index")
    courses = courses.groupby("course_code").sum()
    return courses["excess"] / (courses["information"] + 1 / COURSE_VARIANCE)


def read_signals(rows: pd.DataFrame, signals: list[str]) -> np.ndarray:
    """As log-odds, and NaN for a family that gave nothing."""
    return logit(rows.reindex(columns=signals).to_numpy(float).clip(0.01, 0.99))


def find_news(
    signals: np.ndarray, log_odds: np.ndarray, intercepts: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """The part of each signal that our own estimate did not foresee. A missing signal is no news."""
    return np.nan_to_num(signals - intercepts - slopes * log_odds[:, None])


def fit_signals(
    signals: np.ndarray, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Each signal's intercept, slope and weight: (3, signals). A weight is never negative."""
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
