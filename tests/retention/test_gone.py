"""When a student was last seen, and who leaves the watchlist for the registry's queue."""

from datetime import date

import pandas as pd
import pytest

from studpred.pipeline.publish import publish
from studpred.settings import Settings
from tests.reporting.scores import TERM, enrol, read_column, store_risks
from tests.support import insert, query

NIGHT = date(2025, 3, 7)  # a Friday, five weeks after the last day of January
STUDENTS = ["quiet", "a", "b", "c", "d"]
COURSE = {"term_code": TERM, "course_code": "MATH"}


def go_online(warehouse, students, last_day):
    days = pd.date_range("2025-01-06", last_day).date
    event = COURSE | {"activity_id": "page", "event_count": 1}
    insert(
        warehouse,
        "core.daily_activity",
        [event | {"student_id": s, "event_date": d} for s in students for d in days],
    )


def cover(warehouse, dataset, last_day):
    days = pd.date_range("2025-01-06", last_day).date
    insert(warehouse, "core.coverage", {"dataset": dataset, "covered_date": days})


def take_registers(warehouse, quiet_status, first_day="2025-02-04"):
    rows = [
        COURSE
        | {
            "student_id": s,
            "session_date": d,
            "known_from": d,
            "status": quiet_status if s == "quiet" else "present",
        }
        for s in STUDENTS
        for d in pd.date_range(first_day, NIGHT, freq="7D").date
    ]
    insert(warehouse, "core.attendance", rows)


def swipe(warehouse, day):
    swiped = {"student_id": "quiet", "place": "library", "event_date": day, "event_hour": 9, "event_count": 1}
    insert(warehouse, "core.hourly_swipes", [swiped])


@pytest.fixture
def college(warehouse):
    """One student was last online on 31 January."""
    enrol(warehouse, dict.fromkeys(STUDENTS, "ann"))
    go_online(warehouse, ["quiet"], "2025-01-31")
    go_online(warehouse, STUDENTS[1:], NIGHT)
    cover(warehouse, "activity", NIGHT)
    return warehouse


def read_quiet(warehouse, **settings):
    store_risks(warehouse, NIGHT, {"quiet": 0.9, "a": 0.6, "b": 0.1, "c": 0.1, "d": 0.1})
    publish(warehouse, Settings.model_validate({"watchlist": {"adviser_capacity": 1}} | settings), NIGHT)
    (row,) = query(
        warehouse,
        "SELECT overview.status, overview.last_seen_date, unseen_days FROM reporting.student_overview AS overview "
        "JOIN reporting.retention_risk USING (student_id) WHERE student_id = 'quiet'",
    )
    return tuple(row)


def list_students(warehouse, table):
    return [row.student_id for row in query(warehouse, f"SELECT student_id FROM reporting.{table}")]


def test_a_student_who_has_gone_gives_up_their_place_until_their_courses_end(college, settings):
    assert read_quiet(college) == ("gone already", date(2025, 1, 31), 25)
    assert list_students(college, "student_watchlist") == ["a"]
    assert list_students(college, "gone_already") == ["quiet"]
    publish(college, settings, date(2025, 7, 1))
    assert list_students(college, "gone_already") == []
    assert read_column(college, "student_overview", "status")["quiet"] == "between terms"
    assert read_column(college, "retention_risk", "last_seen_date")["quiet"] == date(2025, 1, 31)
    query(college, "UPDATE core.students SET left_date = '2025-07-02' WHERE student_id = 'quiet'")
    publish(college, settings, date(2025, 7, 2))
    assert "quiet" not in list_students(college, "student_overview")


def test_a_student_who_has_withdrawn_from_everything_is_not_chased(college, settings):
    assert read_quiet(college)[0] == "gone already"
    query(college, "UPDATE core.enrolments SET withdrawn_date = %s WHERE student_id = 'quiet'", NIGHT)
    publish(college, settings, NIGHT, is_accepted=True)
    assert list_students(college, "gone_already") == []
    assert read_column(college, "retention_risk", "status")["quiet"] == "not enrolled"


def test_holidays_do_not_count(college):
    holidays = [{"start_date": date(2025, 2, 8), "end_date": date(2025, 2, 24)}]
    assert read_quiet(college, campus={"holidays": holidays}) == ("on the watchlist", date(2025, 1, 31), 14)


def test_a_dead_feed_is_no_absence_even_beside_a_live_one(college):
    query(college, "DELETE FROM core.coverage WHERE covered_date > '2025-02-07'")
    take_registers(college, "absent")
    assert read_quiet(college) == ("on the watchlist", date(2025, 1, 31), 5)


def test_a_dead_gate_is_no_absence_for_a_student_who_used_it(college):
    swipe(college, "2025-01-30")
    cover(college, "swipes", "2025-02-14")
    assert read_quiet(college)[2] == 10


def test_nobody_is_missed_from_a_course_that_stopped_using_the_site(college):
    query(college, "DELETE FROM core.daily_activity WHERE event_date > '2025-02-09' AND student_id <> 'a'")
    assert read_quiet(college)[2] == 5


def test_any_source_counts_as_being_seen(college):
    swipe(college, "2025-03-05")
    cover(college, "swipes", NIGHT)
    assert read_quiet(college) == ("on the watchlist", date(2025, 3, 5), 2)


@pytest.mark.parametrize(("status", "unseen_days"), [("absent", 25), ("excused", 0), ("late", 0)])
def test_weekly_registers_are_enough(warehouse, status, unseen_days):
    enrol(warehouse, dict.fromkeys(STUDENTS, "ann"))
    take_registers(warehouse, status)
    assert read_quiet(warehouse)[2] == unseen_days


def test_past_outcomes_join_the_published_risk_of_each_set_week_to_the_result(college, settings):
    # The course began on 6 January, so its third week is 20 to 26 January.
    for night, risk in (
        (date(2025, 1, 21), 0.3),
        (date(2025, 1, 24), 0.4),
        (date(2025, 1, 27), 0.5),
        (NIGHT, 0.8),
    ):
        store_risks(college, night, dict.fromkeys(STUDENTS, risk))
        publish(college, settings, night)
    result = COURSE | {"outcome": "failed", "known_from": "2025-05-20"}
    insert(college, "core.results", [result | {"student_id": student} for student in STUDENTS])
    statement = (
        "SELECT risk_week_3, risk_week_6, risk_week_9, is_replayed, outcome, is_passed_at_resit, programme "
        "FROM reporting.past_outcomes WHERE student_id = 'a'"
    )
    publish(college, settings, date(2025, 5, 19))
    assert query(college, statement) == []
    publish(college, settings, date(2025, 5, 20))
    assert query(college, statement) == [(0.4, None, 0.8, False, "failed", False, "Science")]
    resit = result | {"student_id": "a", "attempt": 2, "outcome": "passed", "known_from": "2025-05-22"}
    insert(college, "core.results", [resit])
    publish(college, settings, date(2025, 5, 22))
    assert query(college, statement)[0].is_passed_at_resit
