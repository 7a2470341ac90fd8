"""Finds the columns of a gradebook that are computed from others, whatever they are called.

In a small class one quiz may equal the sum of two others by chance. So a match is rated in bits: each bit halves
that chance. Every distinct mark that a formula gives rightly adds some, and every formula tried takes some away.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

SURE_BITS, DOUBTFUL_BITS = 12, 7
MAXIMUMS_ADD_UP_BITS = 6
MOST_BITS_A_MARK = 5
# A lecturer may have raised a few totals by hand.
LEAST_SHARE = 0.9
MOST_ROWS, MOST_PARTS = 60, 30


def rate_columns(
    scores: pd.DataFrame, maximums: pd.Series, suspicion: Mapping[int, float]
) -> dict[int, float]:
    """The bits of each column in `suspicion`, which holds those that its heading gives it to start with."""
    scores = scores.loc[:, (scores > 0).any()]

    def rate(column: int) -> float:
        bits = _rate_column(scores, maximums, column)
        return bits + suspicion[column] if bits > 0 else 0

    totals: dict[int, float] = {}
    # A subtotal in among the parts hides their total, so each find calls for another look.
    while True:
        bits = {column: rate(column) for column in scores if column in suspicion}
        found = sorted(((bits[column], column) for column in bits if bits[column] >= SURE_BITS), reverse=True)
        if not found:
            return bits | totals
        for _, column in found:
            # Of two columns that explain each other, one stays.
            if (again := rate(column)) >= SURE_BITS:
                totals[column] = again
                scores = scores.drop(columns=column)


def _rate_column(scores: pd.DataFrame, maximums: pd.Series, column: int) -> float:
    rows = scores[scores[column].notna() & (scores > 0).any(axis=1)]
    rows = rows.iloc[:: 1 + len(rows) // MOST_ROWS]
    others = sorted(sorted(scores.columns.drop(column), key=lambda other: abs(other - column))[:MOST_PARTS])
    marks, parts = rows[column].to_numpy(), rows[others].to_numpy()
    if not others or len(set(marks)) < 2:
        return 0
    step = next(
        (step for step in (1, 0.5, 0.25, 0.1) if np.allclose(marks / step, (marks / step).round())), 0.04
    )
    bits_a_mark = np.clip(np.log2(2 * marks.std() / step), 0, MOST_BITS_A_MARK)

    def rate(predictions: np.ndarray, fitted: int) -> np.ndarray:
        """Each column of `predictions` is one formula's, with so many numbers fitted to these marks."""
        is_right = abs(predictions - marks[:, None]) <= step / 2 * (1.5 if fitted else 1) + 1e-9
        bits = np.zeros(predictions.shape[1])
        for formula in np.flatnonzero(is_right.sum(axis=0) >= int(LEAST_SHARE * len(marks))):
            distinct = len(set(marks[is_right[:, formula]]) - {0})
            bits[formula] = max(distinct - fitted - (~is_right[:, formula]).sum(), 0) * bits_a_mark
        return bits

    with np.errstate(invalid="ignore", divide="ignore"):
        formulas = list(
            _list_formulas(parts, maximums[others].to_numpy(), sum(other < column for other in others))
        )
        predictions = np.nan_to_num(np.hstack([values for values, _ in formulas]), posinf=0)
        exact = rate(predictions, 0)
        scaled = rate(predictions * marks.sum() / predictions.sum(axis=0), 1)
    adds_up = np.isclose(np.concatenate([totals for _, totals in formulas]), maximums[column])
    best = max((exact + MAXIMUMS_ADD_UP_BITS * (adds_up & (exact > 0))).max(initial=0), scaled.max(initial=0))
    best -= np.log2(1 + len(exact))

    from scipy.optimize import nnls

    # Any weights, on any of the columns.
    weights, _ = nnls(np.nan_to_num(parts), marks, maxiter=1000)
    if (used := (weights > 0).sum()) > 1 and np.sort(weights)[-2] > 0.01:
        weighted = rate((np.nan_to_num(parts) @ weights)[:, None], used + 1)[0]
        best = max(best, weighted - len(others))
    return float(best)


def _list_formulas(
    parts: np.ndarray, maximums: np.ndarray, before: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """What the usual formulas give for each run of neighbouring columns, and the maximum where it is a sum.

    A single column explains only a later one: the first `before` of them.
    """
    yield parts[:, :before], np.full(before, np.nan)
    for start in range(parts.shape[1]):
        run, tops = parts[:, start:], maximums[start:]
        is_marked, points = ~np.isnan(run), np.nan_to_num(run)
        sums, counts = points.cumsum(axis=1), is_marked.cumsum(axis=1)
        yield sums[:, 1:], tops.cumsum()[1:]
        for values in (
            sums / counts,
            100 * sums / (is_marked * tops).cumsum(axis=1),
            100 * (points / tops).cumsum(axis=1) / counts,
            sums - np.minimum.accumulate(points, axis=1),  # without the lowest
        ):
            yield values[:, 1:], np.full(len(tops) - 1, np.nan)
