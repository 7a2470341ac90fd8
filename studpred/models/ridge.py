"""Ridge regression with its penalty chosen on held-out students: the linear path beside a network."""

import numpy as np
import pandas as pd

PENALTIES = np.logspace(0, 5, 16)


def assign_folds(groups: pd.Series, fold_count: int, seed: int) -> np.ndarray:
    """A fold for each row. Rows of one group share theirs, and a row with no group stands alone."""
    codes, names = pd.factorize(groups, sort=True)
    is_alone = codes < 0
    codes[is_alone] = len(names) + np.arange(is_alone.sum())
    return np.random.default_rng(seed).permutation(len(names) + is_alone.sum())[codes] % fold_count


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


def weigh_correction(correction: np.ndarray, residual: np.ndarray) -> float:
    """How much of a network's out-of-fold correction to keep, from none to all, by least squares."""
    is_known = ~np.isnan(residual)
    correction, residual = correction[is_known], residual[is_known]
    return float(np.clip(correction @ residual / (correction @ correction + 1e-12), 0, 1))
