"""Moodle beside a student records system."""

from datetime import date

import pytest

from studpred.pipeline.ingest import ingest
from studpred.settings import Settings
from tests.moodle.site import find_time
from tests.support import query


def test_one_course_serves_several_offerings_and_records_have_the_last_word(site, connect_records):
    connect_records(["AUT24 BIO101 S11", "AUT24 BIO501 S12", "AUT24 BIO101 S14", "AUT24 BIO501 S14"])
    site.run(
        "INSERT INTO students VALUES ('S13'); INSERT INTO results VALUES ('AUT24', 'BIO101', 'S11', 'failed')"
    )
    course = site.add_course("bio 101 / BIO-501", students=(11, 12, 13, 14))
    essay = site.add_module(course, "assign", "Essay")
    for user in (11, 12, 13, 14):
        site.log(course, user, "2024-09-03")
        site.grade(essay, user, "2024-10-01", 70)
        site.grade(course, user, "2024-10-01", 70)
    site.ingest("2025-01-10")
    seats = ["AUT24 BIO101 S11", "AUT24 BIO101 S14", "AUT24 BIO501 S12"]
    assert site.count_views() == dict.fromkeys(seats, 1)
    assert site.read("marks", "term_code, course_code, student_id") == seats
    assert site.read("assessments", "course_code") == ["BIO101", "BIO501"]
    assert site.read("results", "student_id, outcome") == ["S11 failed"]

    # One registration comes late, and another is corrected.
    site.run("INSERT INTO enrolments VALUES ('AUT24', 'BIO501', 'S13')")
    site.run("UPDATE enrolments SET course_code = 'BIO101' WHERE student_id = 'S12'")
    site.ingest("2025-01-11")
    seats = ["AUT24 BIO101 S11", "AUT24 BIO101 S12", "AUT24 BIO101 S14", "AUT24 BIO501 S13"]
    assert site.count_views() == dict.fromkeys(seats, 1)
    assert site.read("marks", "term_code, course_code, student_id") == seats


def test_links_with_dates_divide_a_reused_course_and_can_come_later(site, connect_records):
    connect_records(["AUT23 BIO101 S11", "AUT24 BIO101 S12", "AUT24 CHE101 S12"])
    course = site.add_course("Cells and life")
    essay = site.add_module(course, "assign", "Essay", due="2024-10-18")
    site.enrol(course, 11, "2023-09-01")
    site.log(course, 11, "2023-10-02")
    site.grade(essay, 11, "2023-10-30", 61)
    site.unenrol(course, 11, "2024-07-01")
    site.enrol(course, 12, "2024-09-01")
    site.log(course, 12, "2024-09-03")
    site.log(course, 12, "2024-10-31")
    site.grade(essay, 12, "2024-10-30", 62)
    assert "(Cells and life) are set aside: they match no offering" in site.ingest("2024-11-01")
    assert site.count_views() == {}

    site.run(
        "INSERT INTO course_links VALUES ('Cells and life', 'AUT23', 'BIO101', NULL, '2024-07-31'), "
        "('Cells and life', 'AUT24', 'CHE101', '2024-08-01', NULL)"
    )
    site.ingest("2024-11-01")
    assert site.count_views() == {"AUT23 BIO101 S11": 1, "AUT24 CHE101 S12": 2}

    site.run("UPDATE course_links SET course_code = 'BIO101'")  # the second link was wrong
    site.ingest("2024-11-02")
    assert site.count_views() == {"AUT23 BIO101 S11": 1, "AUT24 BIO101 S12": 2}
    assert site.read("marks", "term_code, course_code, score") == ["AUT23 BIO101 61", "AUT24 BIO101 62"]
    assert site.read("assessments", "term_code, course_code, due_date") == [
        "AUT23 BIO101",
        "AUT24 BIO101 2024-10-18",
    ]


def test_an_account_that_matches_no_student_waits_in_quarantine(site, warehouse, connect_records):
    connect_records([f"AUT24 BIO101 S{user}" for user in (11, 12, 13)])
    lectures = site.add_course("BIO101-AUT24", students=(11, 12, 13))
    laboratory = site.add_course("BIO101 lab", students=(11, 12, 13))
    site.change("user", 13, idnumber="typo")
    for course in (lectures, laboratory):
        for user in (11, 12, 13):
            site.log(course, user, "2024-09-03")
    site.ingest("2024-10-01")
    assert {row.dataset for row in query(warehouse, "SELECT dataset FROM quarantine.rows")} == {
        "identities",
        "activity",
    }

    site.change("user", 13, idnumber="S13")
    site.ingest("2024-10-02")
    assert site.count_views() == {f"AUT24 BIO101 S{user}": 2 for user in (11, 12, 13)}
    assert not query(warehouse, "SELECT 1 FROM quarantine.rows")


def test_records_that_are_connected_later_take_over_from_moodles_own_offerings(site, connect_records):
    course = site.add_course("BIO101 2024", students=(11, 12))
    site.grade(site.add_module(course, "assign", "Essay"), 11, "2024-09-20", 55)
    site.log(course, 11, "2024-09-03")
    site.ingest("2024-10-01")
    connect_records(["AUT24 BIO101 S11", "AUT24 BIO101 S12"])
    site.change("course", course, startdate=find_time("2024-08-26"))
    site.ingest("2024-10-02")
    assert site.read("terms", "term_code") == ["AUT23", "AUT24"]
    assert site.read("enrolments", "term_code, student_id") == ["AUT24 S11", "AUT24 S12"]
    assert site.read("marks", "term_code, student_id") == ["AUT24 S11"]
    assert site.count_views() == {"AUT24 BIO101 S11": 1}


def test_moodle_alone_finds_the_simulated_campus_that_its_records_describe(
    campus, campus_warehouse, warehouse
):
    settings = Settings.model_validate({"campus": {"time_zone": "Europe/London"}})
    ingest(warehouse, settings, campus.as_of)
    for statement in (
        # Some classes' enrolments expire a day early, and alone a laboratory's course is an offering of its own.
        "SELECT start_date, date_trunc('week', end_date), course_code, student_id, enrolled_date, withdrawn_date "
        "FROM core.enrolments JOIN core.offerings USING (term_code, course_code) "
        "WHERE known_until = 'infinity' AND course_code !~ ' lab '",
        "SELECT course_code, student_id, event_date, sum(event_count) FROM core.daily_activity GROUP BY 1, 2, 3",
    ):
        alone, recorded = (set(query(database, statement)) for database in (warehouse, campus_warehouse))
        assert len(alone) > 1000
        assert alone == recorded
    assert query(warehouse, "SELECT count(*) FROM core.terms") == [(len(campus.terms),)]
    assert query(warehouse, "SELECT max(known_from) FROM core.results")[0][0] < date(2025, 3, 1)


def test_a_student_is_not_set_another_sections_work(site, connect_records):
    connect_records(["AUT24 BIO101 S11", "AUT24 BIO101 S12", "AUT24 BIO101 S13"])
    for name, students in {"BIO101-001": (11, 13), "BIO101-002": (12, 13)}.items():
        essay = site.add_module(site.add_course(name, students=students), "assign", name, due="2024-10-01")
        site.grade(essay, students[0], "2024-10-02", 70)
    site.ingest("2024-10-10")
    marks = ["S11 marked", "S11 not_assigned", "S12 marked", "S12 not_assigned"]
    assert site.read("marks", "student_id, status") == marks


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_student_who_moves_section_is_set_only_the_new_ones_work(site, connect_records, is_watched):
    connect_records([f"AUT24 BIO101 S{user}" for user in range(11, 16)])
    first, second = (
        site.add_course("BIO101-A", students=(11, 13, 14, 15)),
        site.add_course("BIO101-B", students=[12]),
    )
    for course, name, user in ((first, "A", 11), (second, "B", 12)):
        for month in (10, 11):
            site.submit(
                site.add_module(course, "assign", f"{name}{month}", due=f"2024-{month}-01"),
                user,
                f"2024-{month}-01",
            )
    if is_watched:
        site.ingest("2024-09-03")
    site.unenrol(first, 13, "2024-09-05")
    site.suspend(first, 14, "2024-09-05")
    site.unenrol(first, 15, "2024-10-15")
    for user, day in ((13, "2024-09-05"), (14, "2024-09-05"), (15, "2024-10-15")):
        site.enrol(second, user, day)
    site.ingest("2024-11-10")
    assert site.list_missed("2024-11-10") == [
        "S13 B10",
        "S13 B11",
        "S14 B10",
        "S14 B11",
        "S15 A10",
        "S15 B11",
    ]
    assert site.read("marks", "status", "student_id = 'S13'") == 2 * ["not_assigned"]
