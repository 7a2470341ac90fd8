"""The DAGs' steps in the DAGs' order, night after night, with nobody's help."""

from datetime import timedelta

import pytest

from studpred.local.campus import simulate
from studpred.local.campus.calendar import list_terms
from studpred.models import MODEL_NAMES
from studpred.pipeline.attempts import has_unseen_results
from studpred.pipeline.ingest import ingest
from studpred.pipeline.performance import grade_published
from studpred.pipeline.reconcile import reconcile
from studpred.pipeline.retention import apply_retention
from studpred.pipeline.train import train_family
from studpred.reporting.health import list_problems
from studpred.settings import load_settings
from studpred.settings.campus import Campus
from studpred.warehouse.database import Database
from tests.support import query, read_rows, run_night

pytestmark = pytest.mark.slow
RISKS = "(SELECT term_code, course_code, student_id, as_of, risk, reasons FROM reporting.course_risk)"


def test_a_missed_week_that_holds_the_clock_change(
    trained_warehouse, own_campus, campus_settings, trained_template, create_database
):
    last_night = own_campus.as_of + timedelta(days=12)
    assert own_campus.as_of < own_campus.as_of.replace(month=3, day=30) < last_night
    while own_campus.as_of < last_night:
        own_campus.advance_to(own_campus.as_of + timedelta(days=1))
        ingest(trained_warehouse, campus_settings, own_campus.as_of)
    run_night(trained_warehouse, campus_settings, last_night)
    with Database(create_database(trained_template)) as neglected:
        ingest(neglected, campus_settings, last_night)
        run_night(neglected, campus_settings, last_night)
        assert read_rows(neglected, RISKS) == read_rows(trained_warehouse, RISKS)


def test_a_whole_year(warehouse, create_database, tmp_path, monkeypatch):
    first_night = list_terms(4)[1].find_date(50)
    campus = simulate(lambda _: create_database(), tmp_path, students=100, seed=11, as_of=first_night)
    settings = load_settings(campus.settings_file)
    for name, value in campus.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(Campus, "find_yesterday", lambda *_: campus.as_of)

    training_nights = []
    for night in (first_night + timedelta(days=number) for number in range(366)):
        campus.advance_to(night)
        ingest(warehouse, settings, night)
        run_night(warehouse, settings, night)
        if has_unseen_results(warehouse, settings, night):
            training_nights.append(night)
            grade_published(warehouse, settings, night)
            for name in MODEL_NAMES:
                train_family(warehouse, settings, name, night)
            run_night(warehouse, settings, night)
        if night.weekday() == 5:
            reconcile(warehouse, settings, night)
            apply_retention(warehouse, settings, night)
        assert list_problems(warehouse, settings) == [], night
        if any(term.start_date <= night <= term.end_date for term in campus.terms):
            scored = query(
                warehouse, "SELECT DISTINCT as_of FROM reporting.course_risk WHERE risk IS NOT NULL"
            )
            assert scored == [(night,)]

    assert 3 <= len(training_nights) <= 7, "once at the start, and once or a few times after each term"
    graded = query(warehouse, "SELECT * FROM reporting.model_performance WHERE family = 'early_warning'")
    assert {row.term_code for row in graded if row.measure == "AUC" and row.value > 0.6} == {
        term.code for term in campus.terms[1:3]
    }
