"""One logistic regression for all courses, all days of a term, and any sources that a class may have.

    log-odds = level + Σ input · (weight + slope · progress) · gain of its topic
    gain     = 1 + what the topic takes over from each source that is absent

So a missing source is never filled in: its inputs drop out, and the others count for more. The size of the model
grows with the number of sources, and not with the number of their combinations.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from studpred.models.early_warning import level
from studpred.models.early_warning.design import SOURCE_NAMES, Design
from studpred.models.logistic import fit_logistic
from studpred.models.trees import Arrays

ABSENCE_VARIANCE, GAIN_VARIANCE = 0.2, 0.3
# Gains are learned on rows from which each source is taken away with this chance.
TAKEN_SHARE = 0.4
GAIN_ROWS = 12_000
# Rows from which nothing is taken count for more, so that usual nights keep the risks that the outcomes taught.
WHOLE_ROW_WEIGHT = 30


@dataclass(frozen=True)
class Regression:
    """Its parts are laid out for one design."""

    weights: np.ndarray
    slopes: np.ndarray
    gains: np.ndarray  # sources × topics
    absence_levels: np.ndarray  # sources × 2: what the lack of one adds to the level, and its slope
    curve: np.ndarray
    withdrawal_rate: np.ndarray

    @classmethod
    def restore(cls, arrays: Arrays, meta: dict, design: Design) -> Self:
        """Inputs, topics and sources are matched by name. One that the model never met gets 0."""

        def align(name: str, stored: list[str], wanted: list[str]) -> np.ndarray:
            return pd.Series(arrays[name], stored).reindex(wanted, fill_value=0).to_numpy("float32")

        gains = pd.DataFrame(arrays["gains"], meta["sources"], meta["topics"])
        absence_levels = pd.DataFrame(arrays["absence_levels"], meta["sources"])
        return cls(
            align("weights", meta["inputs"], design.names),
            align("slopes", meta["inputs"], design.names),
            gains.reindex(index=SOURCE_NAMES, columns=design.topics, fill_value=0).to_numpy("float32"),
            absence_levels.reindex(SOURCE_NAMES, fill_value=0).to_numpy("float32"),
            arrays["curve"],
            arrays["withdrawal_rate"],
        )

    @classmethod
    def from_weights(cls, weights: np.ndarray, design: Design) -> Self:
        gains, absence_levels = np.zeros_like(design.needs), np.zeros((len(design.needs), 2), "float32")
        return cls(weights, np.zeros_like(weights), gains, absence_levels, level.PRIOR_MEANS, np.zeros(1))

    def find_gains(self, design: Design) -> np.ndarray:
        """Rows × topics. No topic is turned round by what else is missing."""
        return (1 + design.is_absent @ self.gains).clip(min=0)

    def sum_topics(self, design: Design) -> np.ndarray:
        """Rows × topics, before their gains."""
        weights, slopes = (design.membership * part[:, None] for part in (self.weights, self.slopes))
        return design.inputs @ weights + design.inputs @ slopes * design.progress

    def apply(self, design: Design) -> tuple[np.ndarray, np.ndarray]:
        """The log-odds, and what each topic adds to them."""
        parts = self.sum_topics(design) * self.find_gains(design)
        level_inputs = level.build_level_inputs(design.rows, self.withdrawal_rate[0])
        levels = level_inputs @ self.curve + _list_absences(design) @ self.absence_levels.ravel()
        return levels + parts.sum(axis=1), parts


def _list_absences(design: Design) -> np.ndarray:
    return np.stack([design.is_absent, design.is_absent * design.progress], axis=2).reshape(
        len(design.inputs), -1
    )


def fit_regression(
    design: Design,
    is_at_risk: np.ndarray,
    shares: np.ndarray,
    start: Regression,
    variances: np.ndarray,
    random: np.random.Generator,
    offsets: np.ndarray | float = 0,
) -> Regression:
    """`start` holds the priors' means, and `variances` that of each input's weight."""
    withdrawal_rate = level.find_withdrawal_rate(design.rows)
    inputs = design.inputs * (start.find_gains(design) @ design.membership.T)
    level_inputs = level.build_level_inputs(design.rows, withdrawal_rate)
    fitted = fit_logistic(
        np.hstack([inputs, inputs * design.progress, _list_absences(design), level_inputs], dtype="float32"),
        is_at_risk,
        shares,
        np.concatenate([start.weights, start.slopes, start.absence_levels.ravel(), level.PRIOR_MEANS]),
        np.concatenate(
            [variances, variances, [ABSENCE_VARIANCE] * start.absence_levels.size, level.PRIOR_VARIANCES]
        ),
        offsets,
    )
    sizes = [len(variances), len(variances), start.absence_levels.size]
    weights, slopes, absence_levels, curve = np.split(fitted, np.cumsum(sizes))
    whole = Regression(
        weights, slopes, start.gains, absence_levels.reshape(-1, 2), curve, np.array([withdrawal_rate])
    )
    positions = random.integers(len(is_at_risk), size=GAIN_ROWS)
    return fit_gains(
        whole, design.select(positions), np.broadcast_to(offsets, len(is_at_risk))[positions], random
    )


def fit_gains(
    whole: Regression, design: Design, offsets: np.ndarray, random: np.random.Generator
) -> Regression:
    """Teaches the regression to come as close as it can to its own risks when sources are taken away.

    Its own risks are the target, and not the outcomes, so this needs no data on outages and cannot overfit.
    """
    log_odds, _ = whole.apply(design)
    is_taken = random.random(design.is_absent.shape) < TAKEN_SHARE
    is_whole = np.arange(len(log_odds)) % 3 == 0
    is_taken[is_whole] = False
    poorer = design.take_away(is_taken)
    sums = np.column_stack([whole.sum_topics(poorer), np.ones(len(log_odds)), design.progress])
    level_inputs = level.build_level_inputs(design.rows, whole.withdrawal_rate[0])
    by_source = (poorer.is_absent[:, :, None] * sums[:, None, :]).reshape(len(sums), -1)
    means = np.column_stack([whole.gains, whole.absence_levels])
    # Nothing can be learned of a source that no row has.
    variances = np.where(design.is_absent.all(axis=0), 1e-8, GAIN_VARIANCE)
    fitted = fit_logistic(
        by_source.astype("float32"),
        expit(log_odds + offsets),
        np.where(is_whole, WHOLE_ROW_WEIGHT, 1.0),
        means.ravel(),
        variances.repeat(means.shape[1]),
        sums[:, :-2].sum(axis=1) + level_inputs @ whole.curve + offsets,
    ).reshape(means.shape)
    return Regression(
        whole.weights, whole.slopes, fitted[:, :-2], fitted[:, -2:], whole.curve, whole.withdrawal_rate
    )
