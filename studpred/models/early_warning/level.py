"""The level of risk in a whole class. Standing among classmates cannot show it, and calibration rests on it."""

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.models.early_warning.inputs import compute_progress

COLUMNS = ["as_of", "day", "length_days", "class_withdrawals", "class_exposure"]
# For the columns of `build_level_inputs`. A class that is losing students faster than usual is expected to
# go on losing them, until the campus's own history shows otherwise.
PRIOR_MEANS = np.array([0, 0, 0, 0.4])
PRIOR_VARIANCES = np.array([10, 0.5, 0.5, 0.005])
# Added to the withdrawals both seen and expected, so that one or two in a small class mean little.
STEADYING_WITHDRAWALS = 5
# Prior variances in log-odds: of a lasting effect, and of one term's or one offering's own luck.
SEASON_VARIANCE, TERM_VARIANCE = 0.05, 0.005
COURSE_VARIANCE, OFFERING_VARIANCE = 0.2, 0.05


def find_withdrawal_rate(rows: pd.DataFrame) -> float:
    """The share of a class that usually withdraws over a whole offering."""
    classes = rows.drop_duplicates(["term_code", "course_code", "as_of"])
    return float(classes["class_withdrawals"].sum() / max(classes["class_exposure"].sum(), 1))


def build_level_inputs(rows: pd.DataFrame, withdrawal_rate: float) -> np.ndarray:
    progress = compute_progress(rows)
    seen, expected = rows["class_withdrawals"], withdrawal_rate * rows["class_exposure"]
    excess = np.log((seen + STEADYING_WITHDRAWALS) / (expected + STEADYING_WITHDRAWALS)).clip(-2, 2)
    return np.column_stack([np.ones(len(rows)), progress, progress**2, excess]).astype("float32")


def find_start_months(rows: pd.DataFrame) -> np.ndarray:
    """January is 0."""
    starts = rows["as_of"].to_numpy("datetime64[D]") - rows["day"].to_numpy(int).astype("timedelta64[D]")
    return starts.astype("datetime64[M]").astype(int) % 12


def weigh_surprises(
    units: list[np.ndarray | pd.Series],
    log_odds: np.ndarray,
    is_at_risk: np.ndarray,
    shares: np.ndarray,
    luck_variance: float,
) -> pd.DataFrame:
    """For each unit, how many more were at risk than foreseen, and how much that can teach.

    However large, a single term or offering may have been unusual, so it takes several to earn a full effect.
    """
    risk = expit(log_odds)
    sums = pd.DataFrame({"excess": shares * (is_at_risk - risk), "information": shares * risk * (1 - risk)})
    sums = sums.groupby([pd.array(unit) for unit in units]).sum()
    return sums.div(1 + luck_variance * sums["information"], axis="index")


def fit_month_effects(
    rows: pd.DataFrame, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """For each month, how much riskier the terms were that began in it or next to it, shrunk towards 0."""
    units = [find_start_months(rows), rows["term_code"]]
    terms = weigh_surprises(units, log_odds, is_at_risk, shares, TERM_VARIANCE)
    is_near = (np.arange(12)[:, None] - terms.index.get_level_values(0).to_numpy(int) + 1) % 12 <= 2
    excess, information = (is_near @ terms.to_numpy()).T
    return excess / (information + 1 / SEASON_VARIANCE)


def fit_course_effects(
    rows: pd.DataFrame, log_odds: np.ndarray, is_at_risk: np.ndarray, shares: np.ndarray, courses: list[str]
) -> np.ndarray:
    """How much riskier each course was than its students suggested, shrunk towards 0. Then 0 for a new course."""
    units = [rows["course_code"], rows["term_code"]]
    sums = weigh_surprises(units, log_odds, is_at_risk, shares, OFFERING_VARIANCE).groupby(level=0).sum()
    effects = sums["excess"] / (sums["information"] + 1 / COURSE_VARIANCE)
    return np.append(effects.reindex(courses, fill_value=0), 0.0)
