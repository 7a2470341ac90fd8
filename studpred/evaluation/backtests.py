"""A backtest's figures beside its baseline's, with 95% intervals."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from studpred.evaluation.intervals import Z_95, Interval
from studpred.models.risk import compute_auc

# Intervals come from leaving out each of this many groups of students in turn, since one student's rows move together.
GROUPS = 40
Measure = Callable[[np.ndarray, np.ndarray], float]
MEASURES: dict[str, Measure] = {
    "AUC": compute_auc,
    "Brier score": lambda risk, is_at_risk: float(np.mean((risk - is_at_risk) ** 2)),
}


def compare_risks(rows: pd.DataFrame) -> dict[str, dict[str, Interval]]:
    """For each measure, its mean over the days: of `risk`, of `baseline_risk`, and of their difference.

    `rows` also have `student_id`, `day` and `is_at_risk`. The baseline is compared only if it scored them all.
    """
    groups = pd.factorize(rows["student_id"], sort=True)[0] % GROUPS
    sides = {"served": "risk"} | (
        {"baseline": "baseline_risk"} if rows["baseline_risk"].notna().all() else {}
    )
    figures = {}
    for name, measure in MEASURES.items():
        values = {}
        for side, column in sides.items():
            risk, is_at_risk, days = rows[[column, "is_at_risk", "day"]].to_numpy(float).T
            average = partial(_average_days, measure, risk, is_at_risk, days)
            # No row is in group -1, so the first figure is of them all.
            values[side] = np.array([average(groups != group) for group in range(-1, groups.max() + 1)])
        if "baseline" in values:
            values["difference"] = values["served"] - values["baseline"]
        figures[name] = {side: _jackknife(found[0], found[1:]) for side, found in values.items()}
    return figures


def _average_days(
    measure: Measure, risk: np.ndarray, is_at_risk: np.ndarray, days: np.ndarray, is_kept: np.ndarray
) -> float:
    cells = [is_kept & (days == day) for day in np.unique(days[is_kept])]
    return float(np.mean([measure(risk[cell], is_at_risk[cell]) for cell in cells])) if cells else np.nan


def _jackknife(estimate: float, partial_estimates: np.ndarray) -> Interval:
    margin = Z_95 * np.sqrt((len(partial_estimates) - 1) * partial_estimates.var())
    return estimate, estimate - margin, estimate + margin
