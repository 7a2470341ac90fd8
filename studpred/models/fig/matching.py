"""The paper's similarity, for many queries and cases at once. Marks run from 0 to 1."""

from collections.abc import Iterator

import numpy as np

PAPER_TOLERANCE = 0.1
# Queries are matched in blocks of about this many pairs. That bounds memory, and a block stays in the cache.
BLOCK_PAIRS = 2**16
# Sums that differ by less than this differ only by rounding.
TIE = 2e-6


def compute_similarities(
    queries: np.ndarray, cases: np.ndarray, weights: np.ndarray, tolerance: float
) -> Iterator[tuple[slice, np.ndarray]]:
    """Blocks of queries × cases, each the weighted similarity over its maximum: the matching confidence.

    A feature scores 1 when equal, falling in a straight line to 0 at a gap of `tolerance`. A feature that a
    query lacks (NaN) is not compared, and one that a case lacks scores 0.
    """
    shares = ~np.isnan(queries) * weights
    shares = (shares / shares.sum(1, keepdims=True).clip(min=1e-9) / tolerance).astype(np.float32)
    queries = np.nan_to_num(queries).astype(np.float32)
    columns = np.ascontiguousarray(np.nan_to_num(cases, nan=1e6).T, np.float32)
    step = max(BLOCK_PAIRS // max(columns.size // 4, len(cases), 1), 1)
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        gaps = queries[block, :, None] - columns  # queries × features × cases
        np.minimum(np.abs(gaps, out=gaps), tolerance, out=gaps)
        np.subtract(tolerance, gaps, out=gaps)
        yield block, (shares[block, None, :] @ gaps)[:, 0]


def average_by_category(
    marks: np.ndarray, categories: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The second matcher's features: each category's mean of the known marks, and each category's weight."""
    membership = (categories[:, None] == np.unique(categories)) * weights[:, None]
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(marks) @ membership / (~np.isnan(marks) @ membership), membership.sum(0)


def retrieve_best(
    queries: np.ndarray, cases: np.ndarray, grades: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's retrieval: each grade's share of the cases tied for most similar, and the matching confidence.

    `grades` is cases × grades, one-hot.
    """
    votes, confidences = np.empty((len(queries), grades.shape[1])), np.empty(len(queries))
    grades = grades.astype(np.float32)
    for block, similarities in compute_similarities(queries, cases, weights, PAPER_TOLERANCE):
        confidences[block] = best = similarities.max(1)
        votes[block] = (similarities >= best[:, None] - TIE).astype(np.float32) @ grades
    return votes / votes.sum(1, keepdims=True), confidences


def weigh_neighbours(similarities: np.ndarray, count: int) -> np.ndarray:
    """Weights for the `count` most similar cases and all tied with them: 1 for the best, down to a half. Else 0."""
    least = np.partition(similarities, -count, axis=1)[:, -count, None] - TIE
    weights = similarities - least
    is_near = weights >= 0
    weights *= 0.5 / weights.max(1, keepdims=True)
    weights += 0.5
    weights *= is_near
    return weights
