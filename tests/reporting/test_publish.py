"""Publishing is all or nothing, safe to repeat, and never goes back in time."""

from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from studpred.models import FAMILY_TITLES
from studpred.pipeline.publish import publish
from studpred.warehouse.database import Database
from tests.reporting.scores import (
    ANNS,
    BOBS,
    NIGHT,
    TERM,
    add_grades,
    enrol,
    on_day,
    publish_risks,
    read_column,
    read_everything,
    store_other_families,
    store_risks,
    store_scores,
)
from tests.support import query


def test_each_familys_outputs_reach_their_table(published):
    tables = read_everything(published)
    (risk,) = (row for row in tables["course_risk"] if row.student_id == "007")
    assert (risk.programme, risk.adviser_name, risk.course_title) == ("Science", "Adviser ann", "Math")
    assert (risk.term_code, risk.as_of, risk.risk, risk.band, risk.rank) == (TERM, NIGHT, 0.9, "high", 1)
    assert risk.week_change == 0.1
    assert risk.reasons == "Has not handed in Essay 2\nWas last online 9 days ago"
    assert (risk.is_baseline, risk.transfer_risk, risk.transfer_is_baseline) == (False, 0.4, True)
    (student,) = (row for row in tables["student_watchlist"] if row.student_id == BOBS[0])
    assert (student.course_code, student.course_count, student.flagged_course_count) == ("MATH", 2, 2)
    assert (student.likely_grade, student.expected_average) == (
        "F",
        55,
    ) and 0.3 < student.probation_risk < 0.6
    assert all(row.distribution["C"] == pytest.approx(1 - row.risk) for row in tables["grade_forecast"])
    assert (tables["term_outlook"][0].average_low, tables["term_outlook"][0].average_high) == (45, 65)
    assert len(tables["risk_history"]) == 2 * len(tables["course_risk"]) == 36
    (math,) = (row for row in tables["course_summary"] if row.course_code == "MATH")
    assert (math.student_count, math.high_count, math.medium_count, math.average_risk) == (12, 6, 4, 0.52)


def test_a_renamed_output_fails_and_is_named(published, settings):
    before = read_everything(published)
    store_other_families(published, on_day(1), ANNS)
    query(
        published,
        "UPDATE model.scores SET outputs = outputs - 'route' || '{\"way\": 1}' WHERE outputs ? 'route'",
    )
    with pytest.raises(psycopg2.Error, match=r"no output called route\. They have: way, risk"):
        publish(published, settings, on_day(1))
    assert read_everything(published) == before


def test_scores_stored_by_the_first_release_still_publish(published, settings):
    query(
        published,
        "UPDATE model.scores SET outputs = outputs - '{own_reasons,is_provisional,withdrawal_risk}'::text[]",
    )
    publish(published, settings, on_day(1))
    assert set(read_column(published, "student_watchlist", "is_provisional").values()) == {False}


def test_a_familys_name_has_its_title_beside_it(published):
    named = [row for rows in read_everything(published).values() for row in rows if "family" in row._fields]
    assert {row.family: row.family_title for row in named}.items() <= FAMILY_TITLES.items() and named


def test_a_rerun_changes_nothing(published):
    risks = dict.fromkeys(ANNS + BOBS, 0.47)  # inside the margin, where last night's band matters
    publish_risks(published, on_day(1), risks)
    first = read_everything(published)
    publish_risks(published, on_day(1), dict.fromkeys(risks, 0.01))
    assert read_everything(published) != first
    publish_risks(published, on_day(1), risks)
    assert read_everything(published) == first


def test_a_past_date_never_replaces_a_newer_list(published):
    before = read_everything(published)
    assert "is newer, and stays" in publish_risks(published, on_day(-3), dict.fromkeys(ANNS, 0.01))
    assert read_everything(published) == before


def test_scores_of_a_later_night_are_not_published_early(published, settings):
    store_risks(published, on_day(5), dict.fromkeys(ANNS, 0.01))
    publish(published, settings, on_day(1))
    assert read_column(published, "student_overview", "risk")["007"] == 0.9


def test_a_night_with_no_enrolments_publishes_nothing(published, settings):
    before = read_everything(published)
    assert "nobody is enrolled" in publish(published, settings, on_day(200))
    between_terms = ("progression", "retention_risk", "student_overview")
    assert read_everything(published) | {table: before[table] for table in between_terms} == before
    # Nor does it stand in the way of an earlier date.
    assert publish(published, settings, on_day(1)).startswith("Published 18 enrolments")


def test_nothing_is_published_before_the_first_scores(warehouse, settings):
    enrol(warehouse, {"a": "ann"})
    assert "no model has scored" in publish(warehouse, settings, NIGHT)
    assert not any(read_everything(warehouse).values())


def test_a_failure_halfway_leaves_yesterdays_tables(published, settings):
    before = read_everything(published)
    store_other_families(published, on_day(1), ANNS)
    query(published, "ALTER TABLE publishing.student_overview ADD CONSTRAINT fault CHECK (risk > 0.02)")
    with pytest.raises(psycopg2.IntegrityError):
        publish_risks(published, on_day(1), dict.fromkeys(ANNS, 0.01))
    assert read_everything(published) == before
    query(published, "ALTER TABLE publishing.student_overview DROP CONSTRAINT fault")
    publish(published, settings, on_day(1))
    assert read_column(published, "student_overview", "risk")["007"] == 0.01


def test_a_held_back_family_keeps_its_predictions_and_their_date(published):
    message = publish_risks(published, on_day(1), dict.fromkeys(ANNS + BOBS, 0.6))
    assert f"fig keeps its predictions of {NIGHT}" in message
    assert set(read_column(published, "grade_forecast", "as_of").values()) == {NIGHT}
    assert set(read_column(published, "term_outlook", "as_of").values()) == {NIGHT}
    assert set(read_column(published, "student_watchlist", "as_of").values()) == {on_day(1)}
    assert set(read_column(published, "student_watchlist", "likely_grade").values()) == {"F"}


def test_a_held_back_early_warning_still_follows_who_is_enrolled(published, settings):
    history = read_everything(published)["risk_history"]
    query(published, "UPDATE core.enrolments SET withdrawn_date = %s WHERE student_id = '007'", on_day(1))
    enrol(published, {"newcomer": "ann"})
    publish(published, settings, on_day(1))
    assert "007" not in read_column(published, "student_overview", "risk")
    assert read_column(published, "course_risk", "as_of")["NA"] == NIGHT
    assert read_column(published, "course_risk", "week_change")["NA"] == 0.1
    assert "not among those scored" in read_column(published, "course_risk", "not_scored_reason")["newcomer"]
    assert read_everything(published)["risk_history"] == history


def test_a_polling_reader_never_sees_an_empty_or_mixed_list(published, settings, connect_as, monkeypatch):
    reader = connect_as(published, "registry")
    query(reader, "SET lock_timeout = '5s'")
    seen = []

    def poll():
        parts = (
            f"SELECT '{table}', as_of, count(*) FROM reporting.{table} GROUP BY as_of"
            for table in ("course_risk", "student_watchlist", "course_summary", "risk_history")
        )
        return sorted(query(reader, " UNION ALL ".join(parts)))

    # The reader looks after every statement. A new term also adds a partition, which must not block it.
    enrol(published, dict.fromkeys(ANNS, "ann"), term="2025-05", start="2025-05-05", end="2025-08-01")
    store_risks(published, on_day(100), dict.fromkeys(ANNS, 0.7), term="2025-05")
    before, execute = poll(), published.execute
    monkeypatch.setattr(published, "execute", lambda *a, **k: (execute(*a, **k), seen.append(poll()))[0])
    with connect_as(published, "registry") as slow_reader, slow_reader.transaction(is_snapshot=True):
        snapshot = read_everything(slow_reader)
        publish(published, settings, on_day(100))
        assert read_everything(slow_reader) == snapshot
    after = poll()
    assert before != after and seen.count(before) > 8
    assert seen == [before] * seen.count(before) + [after] * seen.count(after)


def test_two_publishers_at_once_give_the_same_tables_as_one(published, settings):
    def publish_alone(_):
        with Database(published.url) as warehouse:
            return publish(warehouse, settings, on_day(1))

    store_risks(published, on_day(1), dict.fromkeys(ANNS + BOBS, 0.6))
    with ThreadPoolExecutor() as pool:
        assert len(set(pool.map(publish_alone, range(3)))) == 1
    together = read_everything(published)
    publish_alone(None)
    assert read_everything(published) == together


def test_groups_under_five_are_suppressed(warehouse):
    students = dict.fromkeys("abcde", "ann")
    enrol(warehouse, students, courses=("MATH", "ART"))
    store_other_families(warehouse, NIGHT, students)
    in_art = {(student, "ART"): 0.5 for student in "abcd"}
    publish_risks(warehouse, NIGHT, dict.fromkeys(students, 0.5) | in_art)
    add_grades(warehouse, {"all": 30, "contacted": 4, "not contacted": 26})
    tables = read_everything(warehouse)
    art, math = tables["course_summary"]
    assert (art.student_count, art.high_count, art.average_risk) == (None, None, None)
    assert (math.student_count, math.high_count, math.average_risk) == (5, 5, 0.5)
    assert [row.course_code for row in tables["learning_outcomes"]] == ["MATH"]
    # The 26 would give the four away.
    assert [row.student_group for row in tables["model_performance"]] == ["all"]


@pytest.mark.parametrize("course", ["MATH", None])
def test_a_late_survey_answer_cannot_be_worked_out_from_two_nights(warehouse, settings, course):
    shown = []
    for day, responses in enumerate([6, 7, 10, 11, 10]):
        figures = {
            "outcome": "overall",
            "respondents": responses,
            "responses": responses,
            "observed": responses / 2,
        }
        figures |= {"predicted": None, "drivers": []}
        store_scores(warehouse, "cream", on_day(day), {(None, course): figures})
        publish(warehouse, settings, on_day(day))
        shown += query(warehouse, "SELECT observed FROM reporting.learning_outcomes")
    assert [row.observed for row in shown] == [3, 3, 3, 5.5, 5.5]
