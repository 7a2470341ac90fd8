"""The watchlist's rules, as docs/registry.md states them."""

import numpy as np
import pytest

from studpred.pipeline.publish import publish
from tests.reporting.scores import NIGHT, enrol, on_day, publish_risks, read_column, store_other_families
from tests.support import query


def read_list(warehouse):
    return [
        row[0] for row in query(warehouse, "SELECT student_id FROM reporting.student_watchlist ORDER BY rank")
    ]


def test_each_adviser_gets_their_most_urgent_students_up_to_capacity(warehouse):
    random = np.random.default_rng(3)
    advisers = {f"s{number}": str(random.choice(list("aaaaabbbcd"))) for number in range(60)}
    risks = {student: float(random.random()) for student in advisers}
    enrol(warehouse, advisers)
    publish_risks(warehouse, NIGHT, risks, adviser_capacity=5)

    flagged = sorted((student for student in risks if risks[student] >= 0.25), key=risks.get, reverse=True)
    queues = {adviser: [student for student in flagged if advisers[student] == adviser] for adviser in "abcd"}
    places = {student: place for queue in queues.values() for place, student in enumerate(queue[:5], start=1)}
    assert read_list(warehouse) == [student for student in flagged if student in places]
    assert read_column(warehouse, "student_watchlist", "adviser_rank") == places
    statuses = read_column(warehouse, "student_overview", "status")
    waiting = {student for student in statuses if statuses[student] == "waiting for a place"}
    assert waiting and waiting == set(flagged) - set(places)


@pytest.mark.parametrize(("capacity", "expected"), [(2, 4), (6, 6)])
def test_students_with_no_adviser_share_one_list(warehouse, capacity, expected):
    students = dict.fromkeys(map(str, range(40)))
    enrol(warehouse, students)
    publish_risks(warehouse, NIGHT, dict.fromkeys(students, 0.8), adviser_capacity=capacity)
    assert len(read_list(warehouse)) == expected


def test_a_tie_goes_to_the_student_flagged_in_more_courses(warehouse):
    enrol(warehouse, dict.fromkeys("ab", "ann"), courses=("MATH", "ART"))
    publish_risks(warehouse, NIGHT, {"a": 0.7, ("a", "ART"): 0.1, "b": 0.3, ("b", "ART"): 0.7})
    assert read_list(warehouse) == ["b", "a"]
    assert read_column(warehouse, "student_watchlist", "course_code") == {"a": "MATH", "b": "ART"}


def test_bands_do_not_flap_on_noise(warehouse):
    enrol(warehouse, {"a": "ann"})
    nights = [
        *[
            (0.24, "low"),
            (0.26, "medium"),
            (0.22, "medium"),
            (0.49, "medium"),
            (0.51, "high"),
            (0.48, "high"),
        ],
        *[(0.46, "high"), (0.44, "medium"), (0.48, "medium"), (0.19, "low"), (0.24, "low")],
    ]
    for day, (risk, _) in enumerate(nights):
        publish_risks(warehouse, on_day(day), {"a": risk})
    assert query(warehouse, "SELECT risk, band FROM reporting.risk_history ORDER BY as_of") == nights


def test_flagged_since_spans_missed_nights_and_restarts_after_recovery(warehouse):
    enrol(warehouse, {"a": "ann"})
    for day, risk, since, is_new in [
        (0, 0.6, NIGHT, True),
        (6, 0.3, NIGHT, True),
        (7, 0.6, NIGHT, False),
        (8, 0.1, None, False),
        (9, 0.6, on_day(9), True),
    ]:
        publish_risks(warehouse, on_day(day), {"a": risk})
        found = query(warehouse, "SELECT flagged_since, is_newly_at_risk FROM reporting.student_overview")
        assert found == [(since, is_new)]


def test_a_new_term_starts_afresh(warehouse):
    enrol(warehouse, {"a": "ann"})
    enrol(warehouse, {"a": "ann"}, term="2025-05", start="2025-05-05", end="2025-08-01")
    publish_risks(warehouse, on_day(78), {"a": 0.6})
    publish_risks(warehouse, on_day(85), {"a": 0.6}, term="2025-05")
    assert read_column(warehouse, "student_watchlist", "flagged_since") == {"a": on_day(85)}
    assert read_column(warehouse, "student_watchlist", "week_change") == {"a": None}


def test_a_contacted_student_gives_up_their_place_for_a_while(warehouse):
    risks = {"a": 0.9, "b": 0.6}
    enrol(warehouse, dict.fromkeys(risks, "ann"))
    query(warehouse, "INSERT INTO reporting.contacts VALUES ('a', %s)", on_day(2))
    for day, listed, since in [(0, "a", 0), (2, "b", 2), (15, "b", 2), (16, "a", 16)]:
        publish_risks(warehouse, on_day(day), risks, adviser_capacity=1)
        assert read_column(warehouse, "student_watchlist", "listed_since") == {listed: on_day(since)}
    assert read_column(warehouse, "student_watchlist", "flagged_since") == {"a": NIGHT}
    assert read_column(warehouse, "student_watchlist", "last_contact_date") == {"a": on_day(2)}


def test_students_who_left_or_opted_out_are_left_out(warehouse):
    students = dict.fromkeys(["stays", "withdrew", "left", "opted out", "leaves later"], "ann")
    enrol(warehouse, students)
    query(warehouse, "UPDATE core.enrolments SET withdrawn_date = %s WHERE student_id = 'withdrew'", NIGHT)
    query(warehouse, "UPDATE core.students SET left_date = %s WHERE student_id = 'left'", NIGHT)
    query(warehouse, "UPDATE core.students SET left_date = %s WHERE student_id = 'leaves later'", on_day(1))
    query(warehouse, "INSERT INTO core.opt_outs VALUES ('opted out')")
    store_other_families(warehouse, NIGHT, students)
    publish_risks(warehouse, NIGHT, dict.fromkeys(students, 0.9))
    for table in ("student_watchlist", "course_risk", "grade_forecast", "term_outlook", "risk_history"):
        assert set(read_column(warehouse, table, "as_of")) == {"stays", "leaves later"}


def test_an_unscored_student_is_shown_as_such_and_not_as_safe(warehouse):
    enrol(warehouse, {"a": "ann"})
    publish_risks(warehouse, NIGHT, {"a": None})
    found = query(warehouse, "SELECT status, risk, band, note FROM reporting.student_overview")
    assert found == [("not scored", None, None, "Too early to tell")]


def test_the_term_outlook_stands_in_when_no_course_is_scored(warehouse, settings):
    enrol(warehouse, {"a": "ann"})
    store_other_families(warehouse, NIGHT, ["a"])
    publish(warehouse, settings, NIGHT)
    (student,) = query(warehouse, "SELECT * FROM reporting.student_watchlist")
    assert (student.risk, student.band) == (0.3, "medium") and "risk of probation" in student.note
