"""How far one distribution has moved from another."""

import numpy as np
import pandas as pd

BINS = 10
# The usual reading of the population stability index: above this, a population has changed.
STABILITY_LIMIT = 0.25


def compute_stability_index(expected: pd.Series, actual: pd.Series) -> float:
    """Over the deciles of `expected`, with missing values as a bin of their own."""
    known = expected.dropna().to_numpy(float)
    edges = np.unique(np.quantile(known, np.linspace(0, 1, BINS + 1)[1:-1])) if len(known) else np.zeros(0)

    def compute_shares(values: pd.Series) -> np.ndarray:
        bins = np.where(values.isna(), len(edges) + 1, np.searchsorted(edges, values.to_numpy(float)))
        counts = np.bincount(bins, minlength=len(edges) + 2) + 0.5  # an empty bin would make the log infinite
        return counts / counts.sum()

    before, after = compute_shares(expected), compute_shares(actual)
    return float(((after - before) * np.log(after / before)).sum())


def find_stability_limit(expected_count: int, actual_count: int) -> float:
    """Small samples differ by chance: the index is then about chi-squared times (1/n + 1/m)."""
    return STABILITY_LIMIT + 2 * BINS * (1 / expected_count + 1 / actual_count)
