"""The production transfer network, on a campus whose signal is known."""

import pytest
from pandas.testing import assert_frame_equal

from studpred.errors import NotEnoughData
from studpred.models.risk import compute_auc
from studpred.models.transfer import FAMILY
from studpred.pipeline.examples import load_training
from tests.courses.invented import on
from tests.support import query


@pytest.fixture(scope="module")
def family():
    return FAMILY


def measure_auc(model, night, course_code=None):
    examples, labels = night
    is_chosen = examples.rows["course_code"].eq(course_code) | (course_code is None)
    return compute_auc(
        model.predict(examples)["risk"][is_chosen].to_numpy(), labels["is_at_risk"][is_chosen].to_numpy()
    )


def test_it_beats_its_baseline_on_a_later_term(model, training, night, settings):
    examples, labels = night
    ours, theirs = (
        FAMILY.measure(fitted.predict(examples), labels)
        for fitted in (model, FAMILY.baseline.fit(*training, settings))
    )
    assert ours["Brier score"] < theirs["Brier score"] and ours["AUC"] > 0.8


def test_tuning_learns_a_course_that_is_unlike_the_rest(model, night):
    untuned = type(model)(model.arrays, model.meta | {"courses": {}})
    assert measure_auc(model, night, "BACK") > measure_auc(untuned, night, "BACK") + 0.03
    assert measure_auc(model, night, "NEW") == measure_auc(untuned, night, "NEW") > 0.75


def test_a_new_course_is_levelled_by_the_simple_rule_whichever_rows_are_asked(
    model, training, night, settings
):
    examples = night[0]
    new = examples.rows.index[examples.rows["course_code"] == "NEW"]
    found, simple = (
        model.predict(examples).loc[new],
        FAMILY.baseline.fit(*training, settings).predict(examples),
    )
    assert found["risk"].mean() == pytest.approx(simple.loc[new, "risk"].mean(), abs=1e-4)
    assert (found["risk"] - simple.loc[new, "risk"]).abs().max() > 0.02
    assert found["route"].str.contains("averaged with a simple rule").all()
    assert_frame_equal(model.predict(examples.select(new[:3])), found[:3])


def test_each_prediction_names_its_route(model, night):
    routes = model.report(night[0]).groupby("course_code")["route"].first()
    assert "tuned on this course" in routes["ART"]
    assert "no history" in routes["NEW"]
    assert (
        "not enough history" in routes["TINY"] and "not enough history" in routes["EASY"]
    )  # everyone passed


@pytest.mark.parametrize("method", [FAMILY.model, FAMILY.baseline])
def test_a_campus_where_everyone_passed_is_not_enough_history(training, settings, method):
    examples, labels = training
    own = labels[labels["course_code"] == "EASY"]
    with pytest.raises(NotEnoughData, match="not enough history"):
        method.fit(examples.select(own.index), own, settings)


def test_a_course_with_five_times_the_clicks_scores_the_same(model, night, load_night, changed):
    query(changed, "UPDATE core.daily_activity SET event_count = 5 * event_count WHERE term_code = 'T3'")
    gaps = model.predict(load_night(65))["risk"] - model.predict(night[0])["risk"]
    assert gaps.abs().mean() < 0.02


def test_later_facts_change_no_input(night, load_night, changed):
    query(changed, "UPDATE core.daily_activity SET event_count = 999 WHERE event_date > %s", on("T3", 65))
    query(changed, "UPDATE core.marks SET score = 0 WHERE known_from > %s", on("T3", 65))
    query(changed, "DELETE FROM core.submissions WHERE known_from > %s", on("T3", 65))
    query(changed, "UPDATE core.enrolments SET withdrawn_date = NULL WHERE withdrawn_date > %s", on("T3", 65))
    assert_frame_equal(load_night(65).rows, night[0].rows)


def test_a_night_that_the_feed_does_not_cover_is_not_scored(load_night, changed):
    query(changed, "DELETE FROM core.coverage WHERE covered_date > %s", on("T3", 60))
    with pytest.raises(NotEnoughData, match="no online activity"):
        load_night(65)


def test_a_first_night_with_no_clicks_or_assessments_is_scored(model, load_night, changed):
    query(changed, "DELETE FROM core.daily_activity; DELETE FROM core.assessments")
    examples = load_night(0)
    risks = model.predict(examples)["risk"]
    assert risks.between(0.02, 0.9).all()
    assert (risks.round(5).groupby(examples.rows["course_code"]).nunique() == 1).all()


def test_marks_that_training_never_saw_are_ignored(night, load_night, changed, settings):
    query(changed, "DELETE FROM core.marks; DELETE FROM core.submissions")
    model = FAMILY.model.fit(*load_training(changed, settings, FAMILY, on("T3", -1)), settings)
    assert_frame_equal(model.predict(night[0]), model.predict(load_night(65)))
