"""The survey family, on generated responses whose causes are known and on the simulated campus."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments import cream as experiment
from studpred.features.cream import load_labels
from studpred.features.examples import Examples
from studpred.models.cream import FAMILY, training
from studpred.models.cream.model import AttentionEnsemble, LinearRatings
from studpred.models.ridge import assign_folds
from studpred.pipeline.publish import publish
from studpred.pipeline.score import score_family
from studpred.pipeline.train import train_family
from studpred.settings import Settings
from studpred.settings.survey import Survey
from studpred.warehouse.store import pack_model
from tests.reporting.scores import on_day, store_scores
from tests.support import insert, query

SETTINGS = Settings(
    survey=Survey(levels=5, experience_items=("help", "twin", "load"), outcomes={"gain": ("g",)})
)
ITEMS = ["item:help", "item:twin", "item:load"]
DAY = date(2024, 5, 1)


def draw(count, seed=0):
    """The worse of more help and a lighter load sets the gain. `twin` only echoes `help`."""
    random = np.random.default_rng(seed)
    help_, load = random.integers(1, 6, (2, count)).astype(float)
    twin = (help_ + random.normal(0, 0.6, count)).round().clip(1, 5)
    rows = pd.DataFrame(dict(zip(ITEMS, (help_, twin, load), strict=True)))
    ids = [f"s{number}" for number in range(count)]
    rows = rows.assign(response_id=ids, student_id=ids, term_code="t", course_code="c")
    labels = pd.DataFrame({"outcome:gain": np.minimum(help_, 6 - load) + random.normal(0, 0.2, count)})
    return rows, labels


def find_rmse(model, rows, labels):
    return FAMILY.measure(model.predict(Examples(rows)), labels)["RMSE of gain"]


def report(model, rows, labels):
    return model.report(Examples(rows, {"observed": labels.reset_index(names="row_id")}))


@pytest.fixture(scope="module")
def model():
    rows, labels = draw(1000)
    return AttentionEnsemble.fit(Examples(rows), labels, SETTINGS)


@pytest.fixture(scope="module")
def baseline():
    rows, labels = draw(1000)
    return LinearRatings.fit(Examples(rows), labels, SETTINGS)


def test_the_papers_ratings_give_its_outcomes(warehouse, settings):
    items = [item for group in settings.survey.outcomes.values() for item in group]
    answers = pd.DataFrame({"item_code": items, "rating": [5, 5, 6, 5, 4, 5, 4, 4, 5, 4, 6, 5, 4]})
    insert(warehouse, "core.survey_answers", answers.assign(response_id="r", submitted_date=DAY))
    assert load_labels(warehouse, settings, DAY).iloc[0].tolist() == ["r", 5.25, 4.5, 4.6, 5, 4]
    assert load_labels(warehouse, settings, date(2024, 4, 30)).empty


def test_the_networks_find_what_the_regression_cannot(model, baseline):
    networks_alone = replace(model, arrays=model.arrays | {"network_shares": np.ones(1)})
    rows, labels = draw(500, seed=1)
    assert type(model) is AttentionEnsemble
    assert find_rmse(model, rows, labels) < 0.98 * find_rmse(baseline, rows, labels)
    assert find_rmse(networks_alone, rows, labels) < 0.3 * labels["outcome:gain"].std()


@pytest.mark.parametrize("side", ["model", "baseline"])
def test_a_gap_does_better_than_the_items_mean(request, side):
    model = request.getfixturevalue(side)
    rows, labels = draw(500, seed=1)
    masked, imputed = (rows.assign(**{"item:help": value}) for value in (np.nan, 3))
    assert find_rmse(model, masked, labels) < 0.9 * find_rmse(model, imputed, labels)


def test_a_response_with_no_answer_gets_no_prediction(model):
    rows, _ = draw(2)
    rows.loc[0, ITEMS] = np.nan
    assert model.predict(Examples(rows))["outcome:gain"].isna().tolist() == [True, False]


def test_the_same_data_gives_the_same_bytes(model):
    rows, labels = draw(1000)
    again = AttentionEnsemble.fit(Examples(rows), labels, SETTINGS)
    assert pack_model(again.arrays, again.meta) == pack_model(model.arrays, model.meta)


def test_shuffled_labels_give_chance():
    rows, labels = draw(400)
    shuffled = labels.sample(frac=1, random_state=0).set_axis(labels.index)
    rows_to_test, truth = draw(500, seed=1)
    fitted = AttentionEnsemble.fit(Examples(rows), shuffled, SETTINGS)
    assert type(fitted) is LinearRatings
    assert find_rmse(fitted, rows_to_test, truth) > 0.9 * truth["outcome:gain"].std()


def test_drivers_have_their_direction(model):
    rows, labels = draw(40, seed=2)
    drivers = report(model, rows.assign(**dict.fromkeys(ITEMS, 4.0)), labels)["drivers"][0]
    assert "“help” lifts this: rated 4.0 here, 3.1 usually" in drivers
    assert "“load” holds this back: rated 4.0 here, 3.0 usually" in drivers


@pytest.mark.parametrize(
    ("students", "respondents"),
    [("abcd", []), ("abcde", [5]), ("aabbccdd", []), ("aabcde", [5]), ([*"abc", None, None], [5])],
)
def test_a_group_needs_five_people(baseline, students, respondents):
    rows, labels = draw(len(students))
    assert (
        report(baseline, rows.assign(student_id=list(students)), labels)["respondents"].tolist()
        == respondents
    )


def test_each_figure_within_a_group_needs_five_people(baseline):
    rows, labels = draw(20)
    rows.loc[4:, "item:load"], labels.loc[4:] = np.nan, np.nan
    (found,) = report(baseline, rows, labels).itertuples()
    assert np.isnan(found.observed) and 1 <= found.predicted <= 5
    assert found.drivers and not any("load" in text for text in found.drivers)


def test_a_figure_waits_for_five_people_however_often_one_answers(baseline, warehouse, settings):
    rows, labels = draw(30)
    rows["student_id"] = [*"abcdef", *"aaaaa", *"ghij", *"klmno", *"pqrst", *"ghijk"]
    rows.loc[25:, "item:load"] = rows.loc[11:15, "item:load"].to_numpy() % 5 + 1
    labels.loc[21:24] = np.nan
    nights = []
    for day, count in enumerate([6, 11, 15, 20, 25, 30]):
        (figures,) = report(baseline, rows[:count], labels[:count]).to_dict("records")
        store_scores(warehouse, "cream", on_day(day), {(None, None): figures}, term=None)
        publish(warehouse, settings, on_day(day))
        nights += query(warehouse, "SELECT respondents, predicted, observed FROM reporting.learning_outcomes")
    first, one_again, four_more, five_more, one_rater, five_again = nights
    assert one_again == first
    # With the one who answered again, that makes five.
    assert (four_more.respondents, five_more.respondents) == (10, 15) and four_more.observed != first.observed
    assert one_rater.respondents == 20 and one_rater.observed == five_more.observed
    assert five_again.predicted != one_rater.predicted and five_again.observed != one_rater.observed


def test_too_little_data_is_skipped_with_a_reason(warehouse, settings, tmp_path):
    rows, labels = draw(200)
    with pytest.raises(NotEnoughData, match="fewer than 50 respondents"):
        AttentionEnsemble.fit(
            Examples(rows.assign(student_id=(rows.index % 49).astype(str))), labels, SETTINGS
        )
    assert "skipped: no survey response" in train_family(warehouse, settings, "cream", DAY)
    answers = [{"item_code": code, "rating": 3} for code in ("help", "g")]
    insert(
        warehouse, "core.survey_answers", pd.DataFrame(answers).assign(response_id="r", submitted_date=DAY)
    )
    with pytest.raises(NotEnoughData, match="needs 50 respondents"):
        experiment.run(warehouse, SETTINGS, DAY, tmp_path)


def test_a_mid_term_survey_is_reported_for_offerings_and_never_for_students(
    campus, campus_copy, campus_settings
):
    assert "promoted" in train_family(campus_copy, campus_settings, "cream", campus.as_of)
    score_family(campus_copy, campus_settings, "cream", campus.as_of)
    scores = query(campus_copy, "SELECT term_code, student_id, outputs FROM model.scores")
    assert all(row.student_id is None and row.outputs["respondents"] >= 5 for row in scores)
    running = [row.outputs for row in scores if row.term_code == campus.terms[-1].code]
    assert running and all(row["observed"] is None and 1 <= row["predicted"] <= 7 for row in running)


def test_the_papers_folds_keep_each_student_on_one_side():
    students = pd.Series(np.arange(300) % 100)
    members = experiment.list_members(np.zeros((300, 1)), folds := assign_folds(students, 10, seed=0))
    for fold, member in enumerate(members):
        sides = [
            set(students[rows]) for rows in (member.training_rows, member.validation_rows, folds == fold)
        ]
        assert list(map(len, sides)) == [80, 10, 10]
        assert len(set.union(*sides)) == 100


def test_the_papers_measures():
    observed = pd.DataFrame({"gain": [1.0, 3, 5]})
    found = experiment.measure(observed + np.array([[0.7], [-0.71], [0]]), observed, np.zeros(3))["gain"]
    rmse = ((0.7**2 + 0.71**2) / 3) ** 0.5
    assert found.tolist() == pytest.approx([rmse, rmse / 2, 2 / 3])


def test_the_experiment_runs_the_whole_protocol(warehouse, tmp_path, monkeypatch):
    rows, labels = draw(160)
    rows.loc[:9, "item:twin"] = np.nan
    answers = rows.assign(g=labels["outcome:gain"].round().clip(1, 5)).rename(
        columns=lambda name: name.split(":")[-1]
    )
    answers = answers.melt("response_id", ["help", "twin", "load", "g"], "item_code", "rating").dropna()
    insert(warehouse, "core.survey_answers", answers.astype({"rating": int}).assign(submitted_date=DAY))
    monkeypatch.setattr(experiment, "SCHEDULE", training.Schedule(learning_rate=0.03, max_epochs=15))
    tables = experiment.run(warehouse, SETTINGS, DAY, tmp_path)
    assert next(iter(tables)) == "RMSE on 150 complete responses"
    rmse, rsr, _, falls, _, distances = tables.values()
    assert rmse["gain"].nunique() == 8
    assert rsr.loc["EMBED + CLEMM + LeaPMM", "gain"] < 0.7
    assert falls.loc[("CLEMM", "leave-one-out"), "gain"] == pytest.approx(
        rmse.loc["EMBED + LeaPMM", "gain"] - rmse.loc["EMBED + CLEMM + LeaPMM", "gain"]
    )
    assert distances.shape == (5, 5) and np.allclose(distances, distances.T)
    assert len(list(tmp_path.glob("*.png"))) == 3
