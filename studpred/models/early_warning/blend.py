"""Shallow boosted trees, averaged with the regression. They see the bends and joint effects that it cannot."""

from typing import Any

import numpy as np

from studpred.features.cohort import OFFERING_KEY
from studpred.models.early_warning.design import SOURCE_NAMES, Design
from studpred.models.trees import Arrays, apply_trees, explain_trees, fit_trees

# From a few classes, trees learn those classes. Their share of the log-odds grows with the offerings seen.
FEWEST_OFFERINGS, HALF_SHARE_OFFERINGS, LARGEST_SHARE = 40, 60, 0.5
# They serve only a mix of sources that this share of their rows had, since they cannot drop an input.
COMMON_MIX = 0.02
OPTIONS: dict[str, Any] = {
    "depth": 4,
    "rounds": 120,
    "learning_rate": 0.06,
    "max_features": 0.2,
    "min_samples_leaf": 150,
    "max_bins": 63,
}
TREE_ROWS = 40_000
PREFIX = "trees."


def fit_blend(
    design: Design, is_at_risk: np.ndarray, shares: np.ndarray, seed: int
) -> tuple[Arrays, list[list[str]]]:
    """The trees, and each mix that they serve as the names of its sources. Nothing, if history is too narrow."""
    offerings = len(design.rows[OFFERING_KEY].drop_duplicates())
    if offerings < FEWEST_OFFERINGS:
        return {}, []
    sample = np.random.default_rng(seed).permutation(len(shares))[:TREE_ROWS]
    trees = fit_trees(
        _list_columns(design.select(sample)), is_at_risk[sample], shares[sample], seed, **OPTIONS
    )
    trees["share"] = np.array([LARGEST_SHARE * offerings / (offerings + HALF_SHARE_OFFERINGS)])
    mixes, counts = np.unique(~design.is_absent[sample], axis=0, return_counts=True)
    common = [np.compress(mix, SOURCE_NAMES).tolist() for mix in mixes[counts >= COMMON_MIX * len(sample)]]
    return {PREFIX + name: array for name, array in trees.items()}, common


def blend_in(
    arrays: Arrays,
    mixes: list[list[str]],
    design: Design,
    log_odds: np.ndarray,
    parts: np.ndarray | None = None,
) -> None:
    """Changes the regression's `log_odds`, and what its topics add to them, in place."""
    is_served = np.zeros(len(log_odds), bool)
    for mix in mixes:
        is_served |= (design.is_absent != np.isin(SOURCE_NAMES, mix)).all(axis=1)
    if not is_served.any():
        return
    trees = {name.removeprefix(PREFIX): array for name, array in arrays.items() if name.startswith(PREFIX)}
    columns, share = _list_columns(design)[is_served], trees["share"][0]
    log_odds[is_served] += share * (apply_trees(trees, columns) - log_odds[is_served])
    if parts is not None:
        groups = [np.flatnonzero(members) for members in design.membership.T]
        falls = explain_trees(trees, columns, np.zeros(columns.shape[1]), groups)
        parts[is_served] += share * (falls - parts[is_served])


def _list_columns(design: Design) -> np.ndarray:
    return np.hstack([design.inputs, design.progress], dtype="float32")
