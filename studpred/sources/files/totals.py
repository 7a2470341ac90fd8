"""Finds the columns of a gradebook that are computed from others, whatever they are called.

In a small class one quiz may equal the sum of two others by chance. So a match is rated in bits: each bit halves
that chance. Every distinct mark that a formula gives rightly adds some, and every formula tried takes some away.
"""

from collections.abc import Mapping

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


def may_be_total(marks: pd.Series, parts: pd.DataFrame, maximums: pd.Series, *, is_work: bool) -> bool:
    """Whether `marks` fit the `parts`, nearest first, where too little is marked for a fit to prove anything.

    Under the title of a piece of work only a sum counts, and only if the maximums add up too.
    """
    rows = marks.dropna().index[:MOST_ROWS]
    if rows.empty or parts.empty:
        return False
    given, points, tops = (
        marks[rows].to_numpy(),
        parts.loc[rows].to_numpy(),
        maximums[parts.columns].to_numpy(),
    )
    predictions, sums = _apply_formulas(points, tops)
    rounding = _find_step(given) / 2 + 1e-9
    fits = (abs(predictions - given[:, None]) <= rounding).all(axis=0)
    if is_work:
        return bool((fits & (sums == maximums[marks.name]) & (sums != tops[0])).any())
    if fits.any():
        return True
    # Free weights fit so much that there must be another sign: a percentage, or one piece of several marked.
    points = np.nan_to_num(points)
    is_percentage = (
        maximums[marks.name] == 100 and (given <= (100 * points / tops).max(axis=1) + rounding).all()
    )
    is_first_piece = points.any(axis=0).sum() == 1 < len(tops) and len(set(given)) > 1
    return bool(
        (is_percentage or is_first_piece)
        and (abs(points @ _fit_weights(points, given) - given) <= 1.5 * rounding).all()
    )


def _fit_weights(points: np.ndarray, marks: np.ndarray) -> np.ndarray:
    from scipy.optimize import nnls

    return nnls(points, marks, maxiter=1000)[0]


def _find_step(marks: np.ndarray) -> float:
    """What the marks were rounded to."""
    return next(
        (step for step in (1, 0.5, 0.25, 0.1) if np.allclose(marks / step, (marks / step).round())), 0.04
    )


def _rate_column(scores: pd.DataFrame, maximums: pd.Series, column: int) -> float:
    rows = scores[scores[column].notna() & (scores > 0).any(axis=1)]
    rows = rows.iloc[:: 1 + len(rows) // MOST_ROWS]
    others = sorted(sorted(scores.columns.drop(column), key=lambda other: abs(other - column))[:MOST_PARTS])
    marks, parts, tops = rows[column].to_numpy(), rows[others].to_numpy(), maximums[others].to_numpy()
    if not others or len(set(marks)) < 2:
        return 0
    step = _find_step(marks)
    bits_a_mark = np.clip(np.log2(2 * marks.std() / step), 0, MOST_BITS_A_MARK)

    def rate(predictions: np.ndarray, fitted: int) -> np.ndarray:
        """Each column of `predictions` is one formula's, with so many numbers fitted to these marks."""
        is_right = abs(predictions - marks[:, None]) <= step / 2 * (1.5 if fitted else 1) + 1e-9
        bits = np.zeros(predictions.shape[1])
        for formula in np.flatnonzero(is_right.sum(axis=0) >= int(LEAST_SHARE * len(marks))):
            distinct = len(set(marks[is_right[:, formula]]) - {0})
            bits[formula] = max(distinct - fitted - (~is_right[:, formula]).sum(), 0) * bits_a_mark
        return bits

    # A single column explains only a later one.
    earlier = parts[:, np.array(others) < column]
    runs = [_apply_formulas(parts[:, start:], tops[start:], shortest=2) for start in range(len(others))]
    predictions = np.nan_to_num(np.hstack([earlier, *(values for values, _ in runs)]))
    sums = np.concatenate([np.full(earlier.shape[1], np.nan), *(sums for _, sums in runs)])
    with np.errstate(invalid="ignore", divide="ignore"):
        exact, scaled = rate(predictions, 0), rate(predictions * marks.sum() / predictions.sum(axis=0), 1)
    adds_up = np.isclose(sums, maximums[column])
    best = max((exact + MAXIMUMS_ADD_UP_BITS * (adds_up & (exact > 0))).max(initial=0), scaled.max(initial=0))
    best -= np.log2(1 + len(exact))

    # Any weights, on any of the columns.
    weights = _fit_weights(np.nan_to_num(parts), marks)
    if (used := int((weights > 0).sum())) > 1 and np.sort(weights)[-2] > 0.01:
        weighted = rate((np.nan_to_num(parts) @ weights)[:, None], used + 1)[0]
        best = max(best, weighted - len(others))
    return float(best)


def _apply_formulas(parts: np.ndarray, tops: np.ndarray, shortest: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """What the usual formulas give for the first part, the first two, and so on; and the maximum of each sum."""
    is_marked, points = ~np.isnan(parts), np.nan_to_num(parts)
    sums, counts = points.cumsum(axis=1), is_marked.cumsum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        formulas = (
            sums,
            sums / counts,
            100 * sums / (is_marked * tops).cumsum(axis=1),
            100 * (points / tops).cumsum(axis=1) / counts,
            sums - np.minimum.accumulate(points, axis=1),  # without the lowest
        )
    predictions = np.nan_to_num(np.hstack([values[:, shortest - 1 :] for values in formulas]), posinf=0)
    maximums = tops.cumsum()[shortest - 1 :]
    return predictions, np.pad(maximums, (0, predictions.shape[1] - len(maximums)), constant_values=np.nan)
