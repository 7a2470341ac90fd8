"""What retention deletes, and what it must not."""

from datetime import timedelta

import pytest

from studpred.errors import StudpredError
from studpred.pipeline.ingest import ingest
from studpred.pipeline.retention import apply_retention
from studpred.settings import load_settings
from studpred.settings.retention import RetentionPeriods
from tests.support import insert, query, read_predictions

OLDEST = {
    "core.daily_activity": "event_date",
    "core.hourly_swipes": "event_date",
    "core.daily_loans": "event_date",
    "core.coverage": "covered_date",
    "quarantine.rows": "as_of",
    "publishing.risks": "as_of",
}


def find_oldest(warehouse):
    return {
        table: query(warehouse, f"SELECT min({column}) FROM {table}")[0][0]
        for table, column in OLDEST.items()
    }


def test_only_what_is_past_its_period_goes_and_it_stays_gone(trained_warehouse, campus, campus_settings):
    predictions, oldest = read_predictions(trained_warehouse), find_oldest(trained_warehouse)
    assert "Nothing" in apply_retention(trained_warehouse, campus_settings, campus.as_of)
    assert find_oldest(trained_warehouse) == oldest

    first_term, second_term = campus.terms[:2]
    query(
        trained_warehouse,
        """INSERT INTO publishing.risks
        SELECT risk, %s, band, model_version, is_baseline, term_code, course_code, student_id
        FROM publishing.risks;
        UPDATE quarantine.rows SET as_of = %s WHERE quarantine_id %% 2 = 0""",
        first_term.end_date,
        first_term.end_date,
    )
    brief = campus_settings.model_copy(
        update={"retention": RetentionPeriods(event_terms=2, quarantine_terms=2, prediction_terms=2)}
    )
    message = apply_retention(trained_warehouse, brief, campus.as_of)
    assert all(kind in message for kind in ("events", "quarantine", "predictions"))
    ingest(trained_warehouse, brief, campus.as_of)
    assert all(day > first_term.end_date for day in find_oldest(trained_warehouse).values())
    assert find_oldest(trained_warehouse)["core.hourly_swipes"] < second_term.start_date + timedelta(days=3)
    assert read_predictions(trained_warehouse) == predictions


def test_a_period_that_would_starve_training_is_refused(tmp_path):
    (tmp_path / "studpred.toml").write_text("[retention]\nevent_terms = 2\n")
    with pytest.raises(StudpredError, match="training would lose data"):
        load_settings(tmp_path / "studpred.toml")


def test_a_short_course_does_not_finish_its_term(warehouse):
    for code, dates in {
        "past": ("2024-01-08", "2024-04-01"),
        "running": ("2024-09-02", "2024-12-20"),
    }.items():
        offering = {"term_code": code, "course_code": "SHORT"}
        insert(warehouse, "core.terms", [{"term_code": code, "start_date": dates[0], "end_date": dates[1]}])
        insert(warehouse, "core.offerings", [offering | {"start_date": dates[0], "end_date": dates[0]}])
        insert(warehouse, "core.enrolments", [offering | {"student_id": "a"}])
        insert(
            warehouse,
            "core.results",
            [offering | {"student_id": "a", "outcome": "passed", "known_from": "2024-04-10"}],
        )
    first = warehouse.fetch_value("privacy/retention:first_kept_date", as_of="2024-10-01", term_count=1)
    assert str(first) == "2024-01-08"
