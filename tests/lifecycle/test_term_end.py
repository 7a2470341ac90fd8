"""Training, serving and grading, on the simulated campus."""

import os
from datetime import timedelta

import pandas as pd
import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.models import EARLY_WARNING, MODEL_NAMES
from studpred.pipeline.attempts import has_unseen_results
from studpred.pipeline.backtest import backtest
from studpred.pipeline.ingest import ingest
from studpred.pipeline.performance import grade_published
from studpred.pipeline.publish import publish
from studpred.pipeline.score import score_family
from studpred.pipeline.train import train_family
from studpred.warehouse import store
from tests.support import insert, query, read_predictions, run_night


def test_every_family_serves_and_publishes(trained_warehouse):
    assert {row.family for row in query(trained_warehouse, "SELECT * FROM model.serving")} == set(MODEL_NAMES)
    assert all(read_predictions(trained_warehouse).values())
    (warning,) = query(trained_warehouse, "SELECT * FROM model.versions WHERE family = %s", EARLY_WARNING)
    assert warning.settings["training"]["seed"] == 0 and "torch" in warning.libraries
    assert "Fairness" in warning.card_html
    assert query(trained_warehouse, "SELECT * FROM model.drift WHERE quantity = 'risk score'")


def test_a_rerun_changes_nothing(trained_warehouse, campus, campus_settings):
    before = read_predictions(trained_warehouse)
    ingest(trained_warehouse, campus_settings, campus.as_of)
    for name in MODEL_NAMES:
        assert "nothing new to learn" in train_family(trained_warehouse, campus_settings, name, campus.as_of)
    run_night(trained_warehouse, campus_settings, campus.as_of)
    assert read_predictions(trained_warehouse) == before


def test_results_set_training_off_once_even_if_every_family_is_skipped(warehouse, settings):
    offering = {"term_code": "T", "course_code": "C"}
    dates = {"start_date": "2024-01-08", "end_date": "2024-04-01"}
    insert(warehouse, "core.terms", [{"term_code": "T"} | dates])
    insert(warehouse, "core.offerings", [offering | dates])
    insert(warehouse, "core.enrolments", [offering | {"student_id": name} for name in "abc"])
    result = {"student_id": "a", "outcome": "passed", "known_from": "2024-04-10"}
    insert(warehouse, "core.results", [offering | result])
    deadline = pd.Timestamp("2024-04-01").date() + timedelta(days=settings.training.results_deadline_days)
    assert not has_unseen_results(warehouse, settings, deadline - timedelta(days=1))
    assert has_unseen_results(warehouse, settings, deadline)
    assert all("skipped" in train_family(warehouse, settings, name, deadline) for name in MODEL_NAMES)
    assert not has_unseen_results(warehouse, settings, deadline + timedelta(days=1))
    insert(warehouse, "core.results", [offering | result | {"student_id": name} for name in "bc"])
    assert has_unseen_results(warehouse, settings, deadline + timedelta(days=1))


def test_a_model_never_scores_a_night_before_its_cut_off(trained_warehouse, campus, campus_settings):
    assert "skipped" in score_family(
        trained_warehouse, campus_settings, "fig", campus.as_of - timedelta(days=1)
    )


def test_promote_and_rollback(trained_warehouse, campus, campus_settings, run_studpred):
    def run(*arguments):
        return run_studpred("models", *arguments, STUDPRED_DATABASE_URL=trained_warehouse.url)

    current = store.find_serving(trained_warehouse, "fig")
    earlier_night = campus.terms[2].start_date
    train_family(trained_warehouse, campus_settings, "fig", earlier_night)
    older = store.find_serving(trained_warehouse, "fig", earlier_night)
    assert store.find_serving(trained_warehouse, "fig") == current != older
    assert run("promote", older).returncode == 0
    assert store.find_serving(trained_warehouse, "fig") == older
    assert "Promoted by hand" in run("list").stdout
    assert run("rollback", "fig").returncode == 0
    assert store.find_serving(trained_warehouse, "fig") == current
    refused = run("rollback", "fig")
    assert refused.returncode == 1 and "No earlier version" in refused.stderr
    assert store.find_serving(trained_warehouse, "fig") == current


def test_a_damaged_model_is_named_and_retraining_replaces_it(trained_warehouse, campus, campus_settings):
    query(trained_warehouse, "UPDATE model.versions SET payload = payload || 'x'::bytea WHERE family = 'fig'")
    with pytest.raises(StudpredError, match="of fig is damaged"):
        score_family(trained_warehouse, campus_settings, "fig", campus.as_of)
    assert "promoted" in train_family(trained_warehouse, campus_settings, "fig", campus.as_of)
    assert all("skipped" not in line for line in run_night(trained_warehouse, campus_settings, campus.as_of))


def test_a_card_outage_holds_back_only_the_outlook(
    trained_warehouse, own_campus, campus_settings, monkeypatch
):
    last_good, tonight = own_campus.as_of, own_campus.as_of + timedelta(days=1)
    own_campus.advance_to(tonight)
    monkeypatch.setenv("STUDPRED_CARDS_URL", os.environ["STUDPRED_CARDS_URL"] + "_gone")
    with pytest.raises(StudpredError, match="cards"):
        ingest(trained_warehouse, campus_settings, tonight)
    with pytest.raises(HeldBack, match="cards"):
        score_family(trained_warehouse, campus_settings, "dapamt", tonight)
    score_family(trained_warehouse, campus_settings, EARLY_WARNING, tonight)
    publish(trained_warehouse, campus_settings, tonight)
    assert query(trained_warehouse, "SELECT DISTINCT as_of FROM reporting.term_outlook") == [(last_good,)]
    risks = query(trained_warehouse, "SELECT * FROM reporting.course_risk WHERE risk IS NOT NULL")
    assert risks and all(
        row.as_of == tonight and "swipes and loans is 1 day out of date" in row.note for row in risks
    )


def test_published_predictions_are_graded_with_contacts_apart(campus_warehouse, campus, campus_settings):
    term = campus.terms[2]
    night = term.start_date + timedelta(days=40)
    train_family(campus_warehouse, campus_settings, EARLY_WARNING, term.start_date)
    score_family(campus_warehouse, campus_settings, EARLY_WARNING, night)
    assert "No published" in grade_published(campus_warehouse, campus_settings, campus.as_of)
    publish(campus_warehouse, campus_settings, night)
    query(
        campus_warehouse,
        "INSERT INTO reporting.contacts SELECT student_id, as_of FROM reporting.student_overview LIMIT 30",
    )
    assert "No published" in grade_published(campus_warehouse, campus_settings, night)
    grade_published(campus_warehouse, campus_settings, campus.as_of)
    grades = query(
        campus_warehouse, "SELECT * FROM reporting.model_performance WHERE measure = 'Brier score'"
    )
    ((expected,),) = query(
        campus_warehouse,
        """SELECT avg((risk - (outcome <> 'passed')::int) ^ 2)
        FROM reporting.course_risk JOIN core.outcomes(%s) USING (term_code, course_code, student_id)""",
        campus.as_of,
    )
    values = {row.student_group: row.value for row in grades}
    assert set(values) == {"all", "contacted", "not contacted"}
    assert values["all"] == pytest.approx(expected, abs=0.001)


def test_a_term_is_graded_only_once_its_year_long_courses_have_ended(
    campus_warehouse, campus, campus_settings
):
    term = campus.terms[2]
    night = term.start_date + timedelta(days=40)
    score_family(campus_warehouse, campus_settings, EARLY_WARNING, night)
    publish(campus_warehouse, campus_settings, night)
    query(
        campus_warehouse,
        """UPDATE core.offerings SET end_date = %s WHERE term_code = %s
            AND course_code > (SELECT min(course_code) FROM core.offerings WHERE term_code = %s)""",
        campus.as_of,
        term.code,
        term.code,
    )
    assert "No published" in grade_published(
        campus_warehouse, campus_settings, campus.as_of - timedelta(days=1)
    )
    assert term.code in grade_published(campus_warehouse, campus_settings, campus.as_of)


def test_a_backtest_never_sees_its_terms_results(campus_warehouse, campus, campus_settings):
    term_code = campus.terms[2].code
    first = backtest(campus_warehouse, campus_settings, EARLY_WARNING, [term_code], [30])
    query(
        campus_warehouse,
        """UPDATE core.results SET score = 100 - score, grade = 'F',
            outcome = CASE outcome WHEN 'passed' THEN 'failed' ELSE 'passed' END
        WHERE term_code = %s AND outcome IN ('passed', 'failed')""",
        term_code,
    )
    flipped = backtest(campus_warehouse, campus_settings, EARLY_WARNING, [term_code], [30])
    pd.testing.assert_frame_equal(first.predictions, flipped.predictions)
    assert (first.labels["is_at_risk"] != flipped.labels["is_at_risk"]).mean() > 0.5
    assert not query(
        campus_warehouse, "SELECT 1 FROM model.versions UNION SELECT 1 FROM reporting.course_risk"
    )
