"""The term outlook on the simulated campus."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments import dapamt as experiment
from studpred.features.dapamt import TASKS
from studpred.models.dapamt import FAMILY, correction, inputs, paper
from studpred.models.dapamt.batches import Batches
from studpred.models.dapamt.model import OutlookNetwork, OutlookRidge
from studpred.pipeline.examples import list_terms, load_training
from studpred.pipeline.train import train_family
from studpred.warehouse.store import pack_model
from tests.support import query


@pytest.fixture(scope="module")
def past(campus, campus_settings, campus_copy):
    """Examples, labels, and the place of each row's term: 0, 1 or 2."""
    examples, labels = load_training(campus_copy, campus_settings, FAMILY, campus.as_of)
    return examples, labels, labels["term_code"].map(list_terms(campus_copy).index)


@pytest.fixture(scope="module")
def fit(past, campus_settings):
    def fit_on(labels, method=OutlookNetwork):
        return method.fit(past[0].select(labels.index), labels, campus_settings)

    return fit_on


@pytest.fixture(scope="module")
def model(past, fit):
    _, labels, term = past
    return fit(labels[term < 2])


def find_errors(model, past, term_number=2):
    examples, labels, term = past
    labels = labels[term == term_number]
    return ((model.predict(examples.select(labels.index))[TASKS] - labels[TASKS]) ** 2).mean()


def score(model, warehouse, settings, night):
    examples = FAMILY.load(warehouse, settings, FAMILY.choose_scoring(warehouse, settings, night))
    return examples.rows, model.predict(examples)


def test_it_beats_earlier_terms_and_its_intervals_cover(model, past, fit):
    examples, labels, term = past
    test = labels[term == 2]
    earlier = inputs.average_history(examples.select(test.index)).fillna(labels.loc[term < 2, TASKS].mean())
    assert (find_errors(model, past) < ((earlier - test[TASKS]) ** 2).mean()).all()
    measures = FAMILY.measure(model.predict(examples.select(test.index)), test)
    coverages = [value for name, value in measures.items() if "coverage" in name]
    assert len(coverages) == 3
    # One small campus. benchmarks/intervals.py measures them closely.
    assert coverages == pytest.approx([0.8] * 3, abs=0.12)
    assert measures["AUC of probation"] > 0.7


def test_networks_that_explain_nothing_leave_a_model_that_is_the_ridge_and_says_so(past, fit, monkeypatch):
    def draw_noise(batches, residuals, halves, seed):
        return {}, np.random.default_rng(seed).normal(size=residuals.shape)

    monkeypatch.setattr(correction, "fit_networks", draw_noise)
    found, ridge = fit(past[1]), fit(past[1], FAMILY.baseline)
    assert type(found) is OutlookRidge and "network" not in found.method
    assert pack_model(found.arrays, found.meta) == pack_model(ridge.arrays, ridge.meta)


def test_networks_that_see_what_the_ridge_cannot_are_kept_and_named(past, fit):
    """Here, whether two of the summaries lie on the same side of their middles."""
    examples, labels, term = past
    sides = examples.rows[["moodle_against_class", "library_weekly"]].fillna(0).rank(pct=True) - 0.5
    labels = labels.assign(average=50 + 20 * np.sign(sides.prod(axis=1)), loans=np.nan, failed_courses=np.nan)
    networks, ridge = fit(labels[term < 2]), fit(labels[term < 2], OutlookRidge)
    assert type(networks) is OutlookNetwork and "network" in networks.method
    ours, theirs = (find_errors(fitted, (examples, labels, term))["average"] for fitted in (networks, ridge))
    assert ours < 0.9 * theirs


def test_shuffled_labels_give_chance(past, fit):
    _, labels, term = past
    training, key = labels[term < 2], list(FAMILY.key)
    truth = training.drop_duplicates(key).set_index(key)
    shuffled = training[key].join(truth.sample(frac=1, random_state=0).set_axis(truth.index), on=key)
    explained = 1 - find_errors(fit(shuffled), past) / labels.loc[term == 2, TASKS].var()
    assert explained[["average", "failed_courses"]].max() < 0.1


def test_a_model_from_the_first_term_uses_the_history_that_it_never_saw(past, fit):
    examples, labels, term = past
    first = fit(labels[term == 0])
    assert not first.meta["knows_history"]
    later = examples.select(labels.index[term == 1])
    history = later.details["history"]
    better = replace(
        later, details=later.details | {"history": history.assign(average=history["average"] + 10)}
    )
    assert (first.predict(better) - first.predict(later))["average"].median() > 3
    measures = FAMILY.measure(first.predict(later), labels[term == 1])
    assert measures["80% interval's coverage of average"] > 0.7


def test_the_same_data_gives_the_same_bytes(model, past, fit):
    _, labels, term = past
    again = fit(labels[term < 2])
    assert pack_model(again.arrays, again.meta) == pack_model(model.arrays, model.meta)


@pytest.mark.slow
def test_the_networks_learn_what_the_summaries_cannot_show(past):
    """Here, how much of the last week fell before the term began."""
    examples = past[0]
    rows = examples.rows
    wanted = np.tile((rows["day"] < 30).to_numpy(float)[:, None], 3)
    wanted -= wanted.mean()
    batches = Batches(
        examples,
        ["library"],
        np.ones((len(rows), 1)),
        np.zeros((len(rows), 1, 0)),
        inputs.find_range(past[1][TASKS]),
    )
    arrays, held_out = correction.fit_networks(batches, wanted, np.arange(len(rows)) % 2, seed=0)
    assert ((held_out - wanted) ** 2).mean() < wanted.var() / 2
    assert ((correction.apply_networks(batches, arrays) - wanted) ** 2).mean() < wanted.var() / 2


@pytest.mark.parametrize("days_back", [51, 50, 30, 0])
def test_any_night_gets_possible_values(model, campus, campus_copy, campus_settings, days_back):
    rows, found = score(model, campus_copy, campus_settings, campus.as_of - timedelta(days_back))
    assert set(rows["day"]) == {51 - days_back}
    assert found.notna().all(axis=None)
    for task, most in zip(TASKS, (100, np.inf, rows["course_count"]), strict=True):
        assert found[task].between(found[f"{task}_low"], found[f"{task}_high"]).all()
        assert (found[f"{task}_low"] >= 0).all() and (found[f"{task}_high"] <= most).all()
    assert (found["loans_low"] >= rows["loans_so_far"]).all()
    assert found["probation_risk"].between(0, 1).all()


def test_dead_feeds_do_not_look_like_a_campus_that_stopped_studying(
    model, campus, campus_warehouse, campus_settings
):
    _, before = score(model, campus_warehouse, campus_settings, campus.as_of)
    query(
        campus_warehouse, "DELETE FROM core.coverage WHERE covered_date >= %s", campus.as_of - timedelta(60)
    )
    _, after = score(model, campus_warehouse, campus_settings, campus.as_of)
    assert after["loans"].isna().all()
    assert abs((after - before)["average"].mean()) < 1.5
    assert after["average"].corr(before["average"]) > 0.85


def test_a_campus_with_no_cards_still_gets_the_other_tasks(campus, campus_warehouse, campus_settings):
    query(
        campus_warehouse, "TRUNCATE core.hourly_swipes, core.daily_loans, core.daily_activity, core.coverage"
    )
    examples, labels = load_training(campus_warehouse, campus_settings, FAMILY, campus.as_of)
    model = OutlookNetwork.fit(examples, labels, campus_settings)
    _, found = score(model, campus_warehouse, campus_settings, campus.as_of)
    assert found["loans"].isna().all()
    assert found[["average", "failed_courses", "probation_risk"]].notna().all(axis=None)


def test_too_little_data_is_skipped_with_a_reason(past, fit, warehouse, settings, campus, tmp_path):
    labels = past[1]
    with pytest.raises(NotEnoughData, match="fewer than 50 students"):
        fit(labels[labels["student_id"].isin(labels["student_id"].unique()[:49])])
    assert "skipped: there is no term with students" in train_family(
        warehouse, settings, "dapamt", campus.as_of
    )
    with pytest.raises(NotEnoughData, match="two successive terms"):
        experiment.run(warehouse, settings, campus.as_of, tmp_path)


def test_the_experiment_runs_the_whole_protocol(campus, campus_copy, campus_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "MAX_EPOCHS", 2)
    monkeypatch.setattr(experiment, "RUN_COUNT", 2)
    monkeypatch.setattr("studpred.evaluation.experiments.dapamt_baselines.TUNING_FOLDS", 2)
    methods, tests, ablations, units = experiment.run(
        campus_copy, campus_settings, campus.as_of, tmp_path
    ).values()
    assert methods.shape == (9, 3) and (methods > 0).all(axis=None)
    assert tests["best baseline"].tolist() == methods.drop("DAPAMT").idxmin().tolist()
    assert ablations["average"].nunique() == 4
    pd.testing.assert_series_equal(units.loc[4], methods.loc["DAPAMT"], check_names=False)
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_dead_library_gates_are_unknown_though_the_dormitories_work(
    model, campus, campus_warehouse, campus_settings
):
    since = campus.as_of - timedelta(40)
    query(
        campus_warehouse, "DELETE FROM core.hourly_swipes WHERE place = 'library' AND event_date > %s", since
    )
    rows, _ = score(model, campus_warehouse, campus_settings, campus.as_of)
    assert rows["library_recent_weekly"].isna().all() and rows["dormitory_weekly"].notna().any()
