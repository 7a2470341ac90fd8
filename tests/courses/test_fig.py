"""The production grade forecast, on a campus whose signal is known."""

import copy

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from studpred.errors import NotEnoughData
from studpred.features.cohort import Cuts, choose_running
from studpred.models.fig import FAMILY
from studpred.models.fig.library import digest_students
from studpred.pipeline.examples import load_training
from tests.courses.invented import on
from tests.support import insert, query


@pytest.fixture(scope="module")
def family():
    return FAMILY


def list_held(model):
    return np.concatenate([array for name, array in model.arrays.items() if name.endswith(".students")])


def test_it_beats_its_baseline_on_a_later_term(model, training, night, settings):
    examples, labels = night
    ours, theirs = (
        FAMILY.measure(fitted.predict(examples), labels)
        for fitted in (model, FAMILY.baseline.fit(*training, settings))
    )
    assert ours["log loss"] < theirs["log loss"] - 0.03 and ours["share correct"] > theirs["share correct"]


def test_a_forecast_is_a_distribution_over_the_scale_best_first(model, night):
    found = model.predict(night[0])
    shares = pd.DataFrame(found["distribution"].tolist(), found.index)
    assert list(shares) == ["A", "B", "C", "F", "withdrawn"]
    assert np.allclose(shares.sum(axis=1), 1, atol=1e-3)
    assert np.allclose(shares.max(axis=1), found["probability"], atol=1e-3)
    assert np.allclose(shares["F"] + shares["withdrawn"], found["risk"], atol=1e-3)


def test_a_grade_that_passes_in_one_course_and_fails_in_another_has_two_names(training, night, settings):
    examples, labels = training
    labels = labels.assign(grade=labels["grade"].replace("F", "C"))
    found = FAMILY.baseline.fit(examples, labels, settings).predict(night[0]).iloc[0]
    assert list(found["grades_if_passed"]) == ["A", "B", "C"] and found["grades_if_failed"] == {
        "C (failed)": 1
    }


def test_the_regression_explains_itself_with_the_students_own_record(training, night, settings):
    rows, words = night[0].rows, FAMILY.baseline.fit(*training, settings).predict(night[0])["pass_sentence"]
    stated = words.str.extract(r"a mean mark of (\d+)%")[0].astype(float)
    assert np.allclose(stated, 100 * rows["mean_mark"].where(rows["has_mark"] > 0), atol=0.51, equal_nan=True)
    assert (words.str.contains("missed work") == (rows["has_missed"] > 0)).all()


def test_explanations_count_students_and_name_the_fallback(model, night, load_night):
    found = model.report(night[0]).set_index("course_code")
    words, in_art = found["pass_sentence"], found.loc["ART"]
    counts = in_art["fail_sentence"].str.extract(r"^Of (\d+) similar past students, (\d+) failed").astype(int)
    assert (counts[0] >= 15).all() and np.allclose(counts[1] / counts[0], in_art["evidence_risk"])
    quoted = words["ART"].str.extract(r", [1-9]\d* got ([ABC])")[0]
    assert quoted.notna().mean() > 0.7 and (quoted == in_art["grade_if_passed"])[quoted.notna()].all()
    assert words["EASY"].str.fullmatch(r"Of (\d+) similar past students, \1 got A\.").mean() > 0.9
    assert words[["TINY", "NEW"]].str.startswith("Not enough history for this course.").all()
    assert model.predict(load_night(3))["fail_sentence"].str.contains("No marks").all()


@pytest.mark.parametrize("held_out", ["term", "students"])
def test_held_out_students_are_not_among_the_cases(training, settings, held_out):
    examples, labels = training
    is_held_out = (
        labels["term_code"].eq("T2") if held_out == "term" else labels["student_id"].str.endswith("1")
    )
    model = FAMILY.model.fit(examples.select(labels.index[~is_held_out]), labels[~is_held_out], settings)
    held = np.isin(digest_students(labels["student_id"]), list_held(model))
    assert (held == ~is_held_out).all()


def test_forgetting_a_student_removes_their_case_and_no_other(model, night):
    erased = copy.deepcopy(model)
    assert erased.forget("T1-ART-7") and not erased.forget("T1-ART-7") and not erased.forget("nobody")
    assert set(list_held(model)) - set(list_held(erased)) == set(digest_students(pd.Series(["T1-ART-7"])))
    assert "T1-ART" not in str(model.meta)
    is_changed = (erased.predict(night[0])["risk"] - model.predict(night[0])["risk"]).abs() > 1e-9
    assert set(night[0].rows["course_code"][is_changed]) == {"ART"}


def test_a_course_whose_students_are_all_forgotten_falls_back(model, night):
    erased = copy.deepcopy(model)
    assert all(erased.forget(f"{term}-EASY-{number}") for term in ("T1", "T2") for number in range(40))
    words = erased.report(night[0]).set_index("course_code")["pass_sentence"]
    assert words["EASY"].str.startswith("Not enough history").all()


def test_a_campus_with_one_grade_forecasts_it(training, night, settings):
    examples, labels = training
    own = labels[labels["course_code"] == "EASY"]
    found = FAMILY.model.fit(examples.select(own.index), own, settings).predict(night[0])
    assert set(found["grade"]) == {"A"} and (found["risk"] == 0).all()


def test_a_campus_without_marks_is_skipped(changed, settings):
    query(changed, "DELETE FROM core.marks")
    with pytest.raises(NotEnoughData, match="no marks"):
        load_training(changed, settings, FAMILY, on("T3", -1))


def test_renamed_and_rescaled_assessments_give_the_same_forecast(model, night, load_night, changed):
    query(
        changed,
        "UPDATE core.assessments SET title = 'Task ' || due_date, max_score = 25 WHERE term_code = 'T3'",
    )
    query(changed, "UPDATE core.marks SET score = score / 4 WHERE term_code = 'T3'")
    assert np.allclose(model.predict(load_night(65))["risk"], model.predict(night[0])["risk"], atol=1e-3)


def test_zero_unmarked_excused_extended_and_missed_work_are_different(load_night, changed):
    rows = load_night(25).rows.query("course_code == 'ART' and has_mark > 0")
    zero, unmarked, excused, extended, missed = students = rows["student_id"].tolist()[:5]
    query(changed, "UPDATE core.marks SET score = 0 WHERE student_id = %s", zero)
    query(changed, "UPDATE core.marks SET score = NULL, status = 'unmarked' WHERE student_id = %s", unmarked)
    query(changed, "UPDATE core.marks SET score = NULL, status = 'excused' WHERE student_id = %s", excused)
    query(changed, "DELETE FROM core.marks WHERE student_id IN %s", (extended, missed))
    query(changed, "DELETE FROM core.submissions WHERE student_id IN %s", (excused, extended, missed))
    work = {"term_code": "T3", "course_code": "ART", "assessment_id": "T30", "student_id": extended}
    insert(changed, "core.extensions", [work | {"due_date": on("T3", 27)}])
    before, after = (load_night(day).rows.set_index("student_id").loc[students] for day in (25, 34))
    assert before["has_mark"].tolist() == [1, 0, 0, 0, 0]
    assert before["has_missed"].tolist() == [0, 0, 0, 0, 1]
    assert after["has_missed"].tolist() == [0, 0, 0, 1, 1]


def test_later_facts_change_no_forecast(model, night, load_night, changed):
    query(changed, "UPDATE core.marks SET score = 0 WHERE known_from > %s", on("T3", 65))
    query(changed, "DELETE FROM core.submissions WHERE known_from > %s", on("T3", 65))
    query(changed, "DELETE FROM core.results WHERE term_code = 'T3'")
    assert_frame_equal(model.report(load_night(65)), model.report(night[0]))


def test_it_learns_from_gradebooks_imported_once_at_the_end(model, night, changed, settings):
    query(changed, "DELETE FROM core.submissions WHERE term_code < 'T3'")
    query(changed, "UPDATE core.assessments SET due_date = NULL WHERE term_code < 'T3'")
    for term_code in ("T1", "T2"):
        query(
            changed,
            "UPDATE core.marks SET known_from = %s WHERE term_code = %s",
            on(term_code, 100),
            term_code,
        )
    undated = FAMILY.model.fit(*load_training(changed, settings, FAMILY, on("T3", -1)), settings)
    dated_loss, loss = (
        FAMILY.measure(fitted.predict(night[0]), night[1])["log loss"] for fitted in (model, undated)
    )
    assert loss < dated_loss + 0.05
    # A backtest of such a term is still shown only what was known.
    replayed = Cuts(choose_running(changed, settings, on("T2", 65)).nights, on("T3", 0))
    assert not FAMILY.load(changed, settings, replayed).rows["has_mark"].any()


def test_past_grades_without_past_marks_are_not_enough_history(changed, settings):
    query(changed, "DELETE FROM core.marks WHERE term_code < 'T3'")
    with pytest.raises(NotEnoughData, match="marks and grades"):
        FAMILY.baseline.fit(*load_training(changed, settings, FAMILY, on("T3", 65)), settings)
