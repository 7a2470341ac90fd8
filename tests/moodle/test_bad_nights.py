"""Outages, and courses and students that change their names."""

import pytest

from studpred.errors import HeldBack
from tests.moodle.site import find_time
from tests.support import query

CLASS = range(11, 17)
DAYS = ("2024-09-03", "2024-09-10T09", "2024-09-10T15", "2024-09-25")


@pytest.fixture
def taught(site, connect_records):
    """Two courses beside records, loaded once. Moodle has since purged its log, and a leaver's mark."""
    connect_records([f"AUT24 {code} S{user}" for code in ("BIO101", "CHE101") for user in CLASS])
    courses = [site.add_course(code, students=CLASS) for code in ("BIO101", "CHE101")]
    for course in courses:
        essay = site.add_module(course, "assign", "Essay")
        for user in CLASS:
            site.grade(essay, user, "2024-09-20", 60, has_history=False)
            for day in DAYS:
                site.log(course, user, day)
    site.ingest("2024-10-01")
    site.unenrol(courses[0], 16, "2024-10-02", is_logged=False)
    site.run("DELETE FROM mdl_grade_grades_history")
    site.run("DELETE FROM mdl_logstore_standard_log WHERE timecreated < %s", find_time("2024-09-10"))
    for course in courses:
        site.log(course, 11, "2024-10-02")
    return courses[0]


def require_whole_history(site, code):
    views = {f"AUT24 {name} S{user}": len(DAYS) + (user == 11) for name in (code, "CHE101") for user in CLASS}
    assert site.count_views() == views
    assert site.read("marks", "course_code, student_id, known_from") == sorted(
        f"{name} S{user} 2024-09-20" for name in (code, "CHE101") for user in CLASS
    )


def rename_in_records(site, has_same_class):
    for table in ("offerings", "enrolments"):
        site.run(f"UPDATE {table} SET course_code = 'BIO111' WHERE course_code = 'BIO101'")
    if not has_same_class:  # so that nothing but Moodle shows it to be the same course
        site.run("DELETE FROM enrolments WHERE course_code = 'BIO111' AND student_id > 'S12'")


@pytest.mark.parametrize("has_same_class", [True, False])
def test_a_course_renamed_in_both_keeps_what_moodle_can_no_longer_give(site, taught, has_same_class):
    rename_in_records(site, has_same_class)
    site.change("course", taught, shortname="BIO111")
    site.ingest("2024-10-02")
    require_whole_history(site, "BIO111")


def test_a_course_renamed_in_records_only_is_named_and_the_rest_load(site, taught):
    rename_in_records(site, has_same_class=False)
    for day in ("2024-10-02", "2024-10-20"):
        assert "(BIO101) are set aside: they match no offering" in site.ingest(day)
    views = site.count_views()
    assert (views["AUT24 BIO101 S11"], views["AUT24 CHE101 S11"]) == (len(DAYS), len(DAYS) + 1)

    site.run("INSERT INTO course_links VALUES ('BIO101', 'AUT24', 'BIO111')")
    assert "set aside" not in site.ingest("2024-10-21")
    require_whole_history(site, "BIO111")


def test_a_course_that_was_joined_to_the_wrong_offering_takes_only_its_own_rows_away(site, connect_records):
    connect_records(["AUT24 BIO101 S11", "AUT24 BIO101 S12", "AUT24 CHE101 S12"])
    for name, users in (("BIO101", (11, 12)), ("BIO101 by mistake", [12])):
        course = site.add_course(name, students=users)
        site.grade(site.add_module(course, "assign", name), 12, "2024-09-20", 60)
        site.log(course, 12, "2024-09-25")
    site.log(course, 2, "2024-08-01")
    site.ingest("2024-10-01")
    site.change("course", course, shortname="CHE101")
    site.ingest("2024-10-02")
    assert site.read("assessments", "course_code, title") == ["BIO101 BIO101", "CHE101 BIO101 by mistake"]
    assert site.read("marks", "course_code, student_id, status") == ["BIO101 S12 marked", "CHE101 S12 marked"]
    assert site.count_views() == {"AUT24 BIO101 S12": 1, "AUT24 CHE101 S12": 1}


def test_a_course_that_new_records_do_not_name_waits_with_its_history(site, connect_records):
    course = site.add_course("Cells", students=[11])
    for day in DAYS:
        site.log(course, 11, day)
    site.ingest("2024-10-01")
    connect_records(["AUT24 BIO101 S11"])
    assert "(Cells) are set aside" in site.ingest("2024-10-02")
    assert site.read("offerings", "course_code") == site.read("enrolments", "course_code") == ["BIO101"]
    site.run("DELETE FROM mdl_logstore_standard_log WHERE timecreated < %s", find_time("2024-09-10"))
    site.change("course", course, idnumber="BIO101")
    site.ingest("2024-10-03")
    assert site.count_views() == {"AUT24 BIO101 S11": len(DAYS)}


def test_an_outage_of_moodle_fails_only_what_it_supplies(site, taught, run_studpred, tmp_path):
    (tmp_path / "studpred.toml").write_text(f"[sources.records]\nqueries = '{tmp_path}'")
    result = run_studpred(
        "ingest", "--as-of", "2024-10-02", STUDPRED_MOODLE_URL=f"{site.database.url}_is_gone"
    )
    assert "moodle failed" in result.stderr
    failed = {
        row.dataset for row in query(site.warehouse, "SELECT dataset FROM core.loads WHERE status = 'failed'")
    }
    assert {"marks", "activity"} < failed
    assert failed.isdisjoint({"terms", "offerings", "students", "enrolments", "results"})


def test_an_opt_out_follows_an_account_to_its_new_id(site, run_studpred):
    course = site.add_course("BIO101", students=CLASS)
    site.log(course, 11, "2024-09-03")
    site.ingest("2024-10-01")
    assert run_studpred("student", "opt-out", "S11").returncode == 0
    site.change("user", 11, idnumber="N11")
    site.ingest("2024-10-02")
    assert site.read("opt_outs", "student_id") == ["N11"]
    assert site.read("students", "student_id") == ["N11", *(f"S{user}" for user in CLASS[1:])]
    assert site.count_views() == {"2024-09 BIO101 N11": 1}


def test_many_classes_that_vanish_in_mid_term_are_held_back(site):
    site.settings["quality"]["tolerated_rows"] = 5
    for name in ("BIO101", "CHE101"):
        site.add_course(name, students=CLASS)
    site.ingest("2024-10-01")
    site.run("DELETE FROM mdl_user_enrolments")
    with pytest.raises(HeldBack, match="12 of 12 students of running courses have left"):
        site.ingest("2024-10-02")
    assert site.read("offerings", "end_date") == 2 * ["2024-12-13"]


def test_a_merged_course_keeps_its_new_code_in_later_terms(site, run_studpred):
    site.log(site.add_course("BIO101 2024", students=[11]), 11, "2024-09-03")
    site.ingest("2024-10-01")
    assert run_studpred("course", "merge", "BIO101", "BIO111").returncode == 0
    site.add_course("BIO101 2025", "2025-01-27", "2025-05-09", students=[11])
    site.ingest("2025-02-01")
    assert site.read("enrolments", "term_code, course_code, previous_attempts") == [
        "2024-09 BIO111 0",
        "2025-01 BIO111 1",
    ]
    assert site.count_views() == {"2024-09 BIO111 S11": 1}
