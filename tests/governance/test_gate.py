from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from studpred.pipeline.gate import NOISE_LIMIT, Rival, choose_held_out_terms, develop_model, measure_lead

TERMS = ["old", "new"]


def test_a_model_that_beats_its_baseline_is_refitted_on_everything(toy_family, make_examples, settings):
    examples, labels = make_examples({"old": 1, "new": 1})
    model, trial = develop_model(toy_family, examples, labels, settings, TERMS)
    assert trial.is_passed and set(trial.rows["term_code"]) == {"new"}
    assert np.array_equal(
        model.arrays["line"], toy_family.model.fit(examples, labels, settings).arrays["line"]
    )


@pytest.mark.parametrize(
    ("strengths", "verdict"),
    [
        ({"old": 1, "new": -0.5}, "worse beyond noise, so the baseline is used"),
        ({"old": -0.1, "new": 1}, "worse beyond noise, so the baseline is used"),
        ({"old": 0, "new": 0}, "better within noise, so the model is used"),
    ],
)
def test_the_better_one_on_the_unseen_term_serves(toy_family, make_examples, settings, strengths, verdict):
    model, trial = develop_model(toy_family, *make_examples(strengths), settings, TERMS)
    assert verdict in trial.verdict
    assert isinstance(model, toy_family.baseline) == ("baseline is used" in verdict)


@pytest.mark.parametrize(("strength", "is_used"), [(1, True), (-1, False)])
def test_a_model_with_a_starter_stays_while_it_ranks_better(
    toy_family, make_examples, settings, strength, is_used
):
    class TooHigh(toy_family.model):
        def predict(self, examples):
            return 0.5 + super().predict(examples) / 2

    family = replace(toy_family, model=TooHigh, starter=lambda _: None)
    model, trial = develop_model(family, *make_examples({"old": 0.5, "new": strength / 2}), settings, TERMS)
    assert "worse beyond noise" in trial.verdict
    assert isinstance(model, TooHigh) is is_used


@pytest.mark.parametrize(("seen", "is_passed"), [(["old"], False), (["old", "new"], True)])
def test_a_better_serving_model_stays_if_it_had_not_seen_the_term(
    toy_family, make_examples, settings, seen, is_passed
):
    rival = Rival(toy_family.model({"line": np.array([1.0, 0.0])}, {}), seen)
    _, trial = develop_model(toy_family, *make_examples({"old": 0.3, "new": 1}), settings, TERMS, rival)
    assert trial.is_passed is is_passed


def test_with_one_term_whole_students_are_held_out(toy_family, make_examples, settings):
    examples, labels = make_examples({"old": 1})
    examples.rows["student_id"] = examples.rows.index // 3
    _, trial = develop_model(toy_family, examples, labels, settings, TERMS)
    assert trial.rows["student_id"].value_counts().tolist() == [3] * 50


def test_too_little_data_gives_the_baseline_and_the_reason(toy_family, make_examples, settings):
    model, trial = develop_model(toy_family, *make_examples({"old": 1}, students=8), settings, TERMS)
    assert isinstance(model, toy_family.baseline)
    assert "fewer than 20 rows" in trial.verdict


def test_a_tiny_latest_term_is_not_the_whole_test():
    rows = pd.DataFrame({"term_code": ["autumn"] * 100 + ["spring"] * 100 + ["summer"] * 3})
    assert choose_held_out_terms(rows, ["autumn", "spring", "summer", "next"]) == ["spring", "summer"]


def test_repeating_a_student_adds_no_evidence():
    gains = pd.Series(np.random.default_rng(1).normal(0.05, 1, 200))
    repeated = gains.repeat(50).reset_index(drop=True)
    once = measure_lead(gains * 0, gains, gains.index.to_series())
    assert measure_lead(repeated * 0, repeated, repeated.index.to_series() // 50) == pytest.approx(once)
    assert abs(once) < NOISE_LIMIT
