"""Karamouzis's matching as the paper words it, one pair of students at a time."""

from math import isnan


def compare_feature(mark, other, tolerance=0.1):
    return 0.0 if isnan(other) else max(0.0, 1 - abs(mark - other) / tolerance)


def compute_confidence(query, case, weights, tolerance=0.1):
    known = [
        (mark, other, weight)
        for mark, other, weight in zip(query, case, weights, strict=True)
        if not isnan(mark)
    ]
    total = sum(weight * compare_feature(mark, other, tolerance) for mark, other, weight in known)
    return total / sum(weight for _, _, weight in known) if known else 0.0


def retrieve(query, cases, grades, weights):
    """The grades of every case tied for most similar, and the matching confidence."""
    confidences = [compute_confidence(query, case, weights) for case in cases]
    best = max(confidences)
    return [grade for grade, found in zip(grades, confidences, strict=True) if best - found < 1e-9], best
