import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from studpred.models.trees import apply_trees, explain_trees, fit_trees


@pytest.fixture(scope="module")
def sample():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(1500, 5)).astype("float32")
    is_missing = random.random(inputs.shape) < 0.2
    signal = inputs[:, 0] * inputs[:, 1] + inputs[:, 2] + 2 * is_missing[:, 3]
    return np.where(is_missing, np.nan, inputs), (signal + random.logistic(size=1500) > 1).astype(int)


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_arrays_give_what_scikit_learn_gives(sample, depth):
    booster = HistGradientBoostingClassifier(max_depth=depth, max_iter=30, early_stopping=False).fit(*sample)
    trees = fit_trees(*sample, None, 0, depth=depth, rounds=30)
    assert apply_trees(trees, sample[0]) == pytest.approx(booster.decision_function(sample[0]), abs=1e-5)


def test_what_a_group_adds_is_what_taking_it_away_takes(sample):
    inputs, trees = sample[0], fit_trees(*sample, None, 0, depth=3, rounds=30)
    groups = [np.array([0, 1]), np.array([3]), np.array([4])]
    for group, added in zip(groups, explain_trees(trees, inputs, np.zeros(5), groups).T, strict=True):
        without = np.where(np.isin(range(5), group), 0, inputs)
        assert added == pytest.approx(apply_trees(trees, inputs) - apply_trees(trees, without), abs=1e-6)
