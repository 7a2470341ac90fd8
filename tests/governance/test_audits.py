import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from studpred.evaluation.drift import compute_stability_index, find_stability_limit
from studpred.evaluation.fairness import audit_fairness
from studpred.evaluation.intervals import estimate_share
from studpred.models.risk import compute_auc, compute_calibration_error
from studpred.pipeline.gate import develop_model
from studpred.reporting.model_card import render_model_card


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 1))))
def test_auc_agrees_with_scikit_learn_ties_included(pairs):
    risk, is_at_risk = np.array([*pairs, (2, 0), (3, 1)]).T
    assert compute_auc(risk, is_at_risk) == pytest.approx(roc_auc_score(is_at_risk, risk))


def test_calibration_error_is_the_mean_gap():
    assert compute_calibration_error(np.full(100, 0.3), np.tile([0, 1], 50)) == pytest.approx(0.2)


def test_wilson_interval_matches_the_textbook():
    assert estimate_share(pd.Series([1] * 8 + [0] * 2)) == pytest.approx((0.8, 0.490, 0.943), abs=0.001)


def test_the_audit_flags_a_real_gap_and_admits_too_little_data():
    random = np.random.default_rng(0)
    people = pd.DataFrame({"student_id": range(6000), "gender": random.choice(["f", "m"], 6000)})
    people["region"] = ["overlooked"] * 1500 + ["rare"] * 12 + ["secret"] * 4 + ["other"] * 4484
    chance = random.random(6000)
    risk = np.where(people["region"] == "overlooked", chance * 0.6, chance)
    scored = people[["student_id"]].assign(as_of=0, risk=risk, is_at_risk=(random.random(6000) < chance) * 1)
    findings = {audit.group: audit.findings for audit in audit_fairness(scored, people)}
    assert all(finding.is_gap for finding in (findings["overlooked"][0], findings["overlooked"][2]))
    assert not any(finding.is_gap for finding in findings["f"])
    assert all(finding.interval is None for finding in findings["rare"])
    assert "secret" not in findings


@pytest.mark.parametrize("size", [30, 3000])
def test_drift_is_a_shift_or_a_hole_but_not_noise(size):
    random = np.random.default_rng(0)
    before, after = (pd.Series(random.normal(size=size)) for _ in range(2))
    limit = find_stability_limit(size, size)
    assert compute_stability_index(before, after) < limit
    assert compute_stability_index(before, after + 3) > limit
    assert compute_stability_index(before, after * np.nan) > limit


def test_the_card_stands_alone_and_keeps_text_as_text(toy_family, make_examples, settings):
    examples, labels = make_examples({"old": 1, "new": 1})
    _, trial = develop_model(toy_family, examples, labels, settings, ["old", "new"])
    facts = {
        "method": "m",
        "is_baseline": False,
        "trained_terms": ["old"],
        "as_of": "2024-05-01",
        "campus": "",
    }
    facts |= {"settings": settings.model_dump(mode="json"), "libraries": {}}
    people = examples.rows[["student_id"]].assign(region="<script>")
    card = render_model_card(
        toy_family,
        trial.rows,
        trial.labels,
        trial.predictions,
        people,
        facts | {"backtest": trial.summarise(toy_family)},
    )
    assert card.count("<svg") == 3
    assert "&lt;script&gt;" in card and "<script" not in card and "new-1" not in card
    assert not re.search(r'(src|href)="[^#]', card)
