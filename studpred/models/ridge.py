"""Ridge regression with its penalty chosen on held-out students: the linear path beside a network."""

import numpy as np
import pandas as pd

PENALTIES = np.logspace(0, 5, 16)
# In standard errors. It is strict, since the rows that judge a network also chose when it stopped training.
NOISE_LIMIT = 2.5


def number_people(groups: pd.Series) -> np.ndarray:
    """From 0. Rows of one group share a number, and a row with no group has its own."""
    codes, names = pd.factorize(groups, sort=True)
    is_alone = codes < 0
    codes[is_alone] = len(names) + np.arange(is_alone.sum())
    return codes


def assign_folds(groups: pd.Series, fold_count: int, seed: int) -> np.ndarray:
    """A fold for each row. Rows of one group share theirs, and a row with no group stands alone."""
    people = number_people(groups)
    return np.random.default_rng(seed).permutation(people.max(initial=-1) + 1)[people] % fold_count


def fit_ridge(inputs: np.ndarray, target: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights, intercept last, and each row's out-of-fold prediction. NaN targets are left out.

    Every fold and penalty is solved from one pass over the rows, where a grid search would make eighty.
    """
    is_known = ~np.isnan(target)
    centre, level = inputs[is_known].mean(axis=0), target[is_known].mean()
    centred, residual = inputs - centre, target - level
    parts = [is_known & (folds == fold) for fold in range(folds.max() + 1)]
    grams = np.stack([centred[part].T @ centred[part] for part in parts])
    moments = np.stack([centred[part].T @ residual[part] for part in parts])

    def solve(gram: np.ndarray, moment: np.ndarray) -> np.ndarray:
        values, vectors = np.linalg.eigh(gram)
        return vectors @ ((vectors.T @ moment)[:, None] / (values[:, None] + PENALTIES))

    held_out = np.empty((len(target), len(PENALTIES)))
    for fold, (gram, moment) in enumerate(zip(grams, moments, strict=True)):
        held_out[folds == fold] = centred[folds == fold] @ solve(grams.sum(0) - gram, moments.sum(0) - moment)
    best = ((held_out - residual[:, None])[is_known] ** 2).sum(axis=0).argmin()
    weights = solve(grams.sum(0), moments.sum(0))[:, best]
    return np.append(weights, level - centre @ weights), held_out[:, best] + level


def apply_linear(inputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return inputs @ weights[:-1] + weights[-1]


def weigh_correction(correction: np.ndarray, residual: np.ndarray, people: np.ndarray) -> float:
    """How much of a network's out-of-fold correction to keep, up to all, by least squares.

    None is kept unless it explains the residuals beyond noise. One person's rows rise and fall together, so the
    noise comes from each person's sum.
    """
    is_known = ~np.isnan(residual)
    correction, residual = correction[is_known], residual[is_known]
    agreements = np.bincount(people[is_known], correction * residual)
    if agreements.sum() <= NOISE_LIMIT * np.linalg.norm(agreements):
        return 0.0
    return float(min(agreements.sum() / (correction @ correction), 1))
