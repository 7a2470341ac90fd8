"""Totals of events that go together, against a plain simulation of the same shared factor."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from studpred.models import dependence
from studpred.models.prospects import add_up


def draw_events(chances, groups, correlation, random):
    shared = random.normal(size=groups.max() + 1)[groups]
    own = random.normal(size=len(groups))
    return correlation**0.5 * shared + (1 - correlation) ** 0.5 * own < ndtri(chances)


@pytest.mark.parametrize("correlation", [0, 0.4, 0.8])
def test_a_students_totals_are_those_of_a_simulation(correlation):
    chances, amounts, count = np.array([0.1, 0.5, 0.3, 0.9]), np.array([7.5, 15, 15, 20]), 100_000
    groups = np.repeat(np.arange(count), 4)
    events = draw_events(np.tile(chances, count), groups, correlation, np.random.default_rng(0))
    drawn = pd.Series(events.reshape(-1, 4) @ amounts).value_counts(normalize=True)
    totals, (shares,) = dependence.distribute_total(chances[None], amounts, correlation)
    assert shares == pytest.approx(drawn.reindex(totals, fill_value=0).to_numpy(), abs=0.006)


def test_eight_in_ten_ranges_hold_and_each_states_its_own_chance():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(20_000), 4)
    chances = random.beta(0.7, 3, 20_000)[groups]
    amounts = random.choice([10.0, 20.0], len(groups))
    actual = np.bincount(groups, draw_events(chances, groups, 0.4, random) * amounts)
    found = add_up(groups, chances, amounts, np.full(20_000, 20), 0.4)
    is_covered = (found["low"] <= actual) & (actual <= found["high"])
    assert is_covered.mean() == pytest.approx(0.8, abs=0.015)
    for is_safe in (found["range_chance"] > 0.85, found["range_chance"] < 0.75):
        assert is_covered[is_safe].mean() == pytest.approx(found["range_chance"][is_safe].mean(), abs=0.02)
    assert found["over_limit"].mean() == pytest.approx((actual > 20).mean(), abs=0.01)


@pytest.mark.parametrize(("size", "correlation"), [(6, 0), (40, 0.001), (40, 0.05), (600, 0.05)])
def test_a_class_count_is_close_to_the_exact_one(size, correlation, monkeypatch):
    factors = np.linspace(-4, 4, 81)
    monkeypatch.setattr(dependence, "FACTORS", factors)
    monkeypatch.setattr(dependence, "FACTOR_WEIGHTS", (bell := np.exp(-(factors**2) / 2)) / bell.sum())
    chances = np.random.default_rng(0).beta(0.8, 3, size)
    variance = dependence.measure_variance(chances, np.zeros(size, int), correlation)
    quick = dependence.distribute_count(size, chances.sum(keepdims=True), variance)
    _, exact = dependence.distribute_total(chances[None], np.ones(size), correlation)
    assert abs(quick.cumsum() - exact.cumsum()).max() < 0.03


@pytest.mark.parametrize(("name", "size", "correlation"), [("student", 4, 0.6), ("class_failures", 100, 0.1)])
def test_the_correlation_is_recovered_from_errors(name, size, correlation):
    random = np.random.default_rng(0)
    groups, others = np.divmod(np.arange(40_000), size)
    risk = random.beta(1, 3, len(groups))
    students, courses = (groups, others) if name == "student" else (np.arange(len(groups)), groups)
    rows = pd.DataFrame({"term_code": "T", "course_code": courses, "student_id": students, "as_of": 0})
    outcomes = np.where(draw_events(risk, groups, correlation, random), "failed", "passed")
    predictions = pd.DataFrame({"risk": risk, "withdrawal_risk": 0.0})
    found = dependence.measure_dependence(rows, predictions, pd.DataFrame({"outcome": outcomes}))
    assert found[name] == pytest.approx(correlation, rel=0.25)
