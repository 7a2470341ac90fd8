"""How outcomes go together: one student's courses fail together, and so do one class's students.

Each outcome is read as a standard normal variable that crossed a threshold, set by its chance. Those of one
group share a factor, and are independent once that is known. Every chance stays as it was given, so totals
agree with the course risks: only their spread depends on the correlation.
"""

import numpy as np
import pandas as pd
from scipy.special import betainc, ndtr, ndtri

COVERAGE = 0.8
# What one range may aim at, so that all of them together come nearest to that.
AIMS = np.linspace(COVERAGE, 0.6, 21)
# The shared factor's values, and how likely each is. An even grid integrates a bell curve almost exactly.
FACTORS = np.linspace(-3.5, 3.5, 15)
FACTOR_WEIGHTS = np.exp(-(FACTORS**2) / 2) / np.exp(-(FACTORS**2) / 2).sum()
# Correlations for a campus that has not measured its own, and the groups that it takes to move half way from them.
USUAL = {"student": 0.4, "class_failures": 0.04, "class_withdrawals": 0.02}
HALF_TRUST_GROUPS = {"student": 100, "class_failures": 10, "class_withdrawals": 10}
CANDIDATES = np.linspace(0, 0.95, 20) ** 2


def condition(chances: np.ndarray, correlation: float) -> np.ndarray:
    """The chances at each value of the shared factor, along a new first axis."""
    shifted = np.add.outer(correlation**0.5 * FACTORS, ndtri(chances))
    return ndtr(shifted / (1 - correlation) ** 0.5)


def distribute_total(
    chances: np.ndarray, amounts: np.ndarray, correlation: float
) -> tuple[np.ndarray, np.ndarray]:
    """The totals that can come about, rising, and each group's chance of each: groups × totals.

    `chances` is groups × events. An event adds its amount, which is the same for every group.
    """
    totals, shares = np.zeros(1), np.ones((1, len(FACTORS), len(chances)))  # totals × factors × groups
    for amount, chance in zip(amounts, chances.T, strict=True):
        happens = shares * condition(chance, correlation)
        totals, places = np.unique(np.append(totals, totals + amount).round(6), return_inverse=True)
        without, within = np.split(places, 2)
        grown = np.zeros((len(totals), *shares.shape[1:]))
        grown[without] = shares - happens
        grown[within] += happens
        shares = grown
    return totals, (FACTOR_WEIGHTS @ shares).T


def measure_variance(chances: np.ndarray, groups: np.ndarray, correlation: float) -> np.ndarray:
    """The variance of each group's count of events. Groups are numbered from 0."""
    given = condition(chances, correlation)
    means = np.stack([np.bincount(groups, row) for row in given])
    variances = np.stack([np.bincount(groups, row * (1 - row)) for row in given])
    return FACTOR_WEIGHTS @ (variances + (means - FACTOR_WEIGHTS @ means) ** 2)


def distribute_count(size: int, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Classes × the chances of 0 to `size` events, without working through the students one at a time.

    Each is the binomial or the negative binomial distribution that has its mean and variance.
    """
    counts, means = np.arange(size), means.clip(min=1e-9)[:, None]
    ratios = (variances[:, None] / means).clip(min=1e-9)
    trials = means / abs(1 - ratios).clip(min=1e-6)
    is_wide = ratios > 1
    at_most = betainc(
        np.where(is_wide, trials, (trials - counts).clip(min=1e-12)),
        counts + 1,
        np.minimum(ratios, 1 / ratios).clip(max=1 - 1e-6),
    )
    return np.diff(at_most, prepend=0, append=1)


def list_intervals(totals: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Three arrays of aims × groups: a low total, a high one, and the chance of ending on or between them.

    Counts come in steps, so hardly any range has just the chance aimed at. The likeliest totals are taken one
    by one, for as long as the range that they span comes nearer to it.
    """
    order = np.argsort(-shares, axis=1, kind="stable")
    lows, highs = np.minimum.accumulate(order, axis=1), np.maximum.accumulate(order, axis=1)
    below = np.pad(shares.cumsum(axis=1), ((0, 0), (1, 0)))
    chances = np.take_along_axis(below, highs + 1, axis=1) - np.take_along_axis(below, lows, axis=1)
    best = np.arange(len(shares)), np.stack([abs(chances - aim).argmin(axis=1) for aim in AIMS])
    return np.stack([totals[lows[best]], totals[highs[best]], chances[best].clip(0, 1)])


def choose_intervals(listed: np.ndarray) -> np.ndarray:
    """Of `list_intervals` for every group, those of the aim at which 8 in 10 are expected to hold.

    A safe student's narrowest range has a chance well over 80%, so the others' must aim a little lower. A total
    that is already settled has no say.
    """
    chances = listed[2][:, listed[2, 0] < 1 - 1e-9]
    return listed[:, abs((chances - COVERAGE).sum(axis=1)).argmin()]


def find_either(first: np.ndarray, second: np.ndarray, correlation: float) -> np.ndarray:
    """The chance of at least one of two events."""
    neither = (1 - condition(first, correlation)) * (1 - condition(second, correlation))
    return (1 - FACTOR_WEIGHTS @ neither).clip(np.maximum(first, second), 1)


def measure_dependence(
    rows: pd.DataFrame, predictions: pd.DataFrame, labels: pd.DataFrame
) -> dict[str, float]:
    """The correlations that account for an early warning's errors on rows that it did not train on."""
    rows = rows[predictions["risk"].notna()]
    risk, outcome = predictions.loc[rows.index, "risk"], labels.loc[rows.index, "outcome"]
    events = {"student": ("student_id", risk, outcome != "passed")}
    if "withdrawal_risk" in predictions:
        withdrawal = predictions.loc[rows.index, "withdrawal_risk"].fillna(0).clip(upper=risk)
        events["class_failures"] = "course_code", risk - withdrawal, outcome == "failed"
        events["class_withdrawals"] = "course_code", withdrawal, outcome == "withdrawn"
    found = {}
    for name, (member, chances, has_happened) in events.items():
        is_shared = rows.duplicated(["term_code", member, "as_of"], keep=False)
        groups = rows[is_shared].groupby(["term_code", member, "as_of"]).ngroup().to_numpy()
        fitted = fit_correlation(chances[is_shared].to_numpy(), has_happened[is_shared].to_numpy(), groups)
        count = len(rows.loc[is_shared, ["term_code", member]].drop_duplicates())
        trust = count / (count + HALF_TRUST_GROUPS[name])
        found[name] = round(trust * fitted + (1 - trust) * USUAL[name], 4)
    return found


def fit_correlation(chances: np.ndarray, has_happened: np.ndarray, groups: np.ndarray) -> float:
    """The correlation at which the groups' counts would miss by as much as they did."""
    if not len(groups):
        return 0.0
    squared_error = (np.bincount(groups, has_happened - chances) ** 2).sum()
    variances = [measure_variance(chances, groups, candidate).sum() for candidate in CANDIDATES]
    return float(np.interp(squared_error, variances, CANDIDATES))
