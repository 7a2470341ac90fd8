"""Moodle as the only source."""

import pytest

from studpred.errors import StudpredError
from studpred.pipeline.privacy import erase
from tests.moodle.site import TEACHER, find_time
from tests.support import query


def test_leaving_is_a_withdrawal_only_between_the_census_and_the_end(site, warehouse, create_database):
    course = site.add_course("BIO101", students=range(11, 20))
    essay = site.add_module(course, "assign", "Essay")
    site.grade(essay, 12, "2024-09-04", 30, has_history=False)
    site.ingest("2024-09-04")
    site.unenrol(course, 11, "2024-09-06")  # a swap
    site.unenrol(course, 13, "2024-10-01")
    site.suspend(course, 14, "2024-10-02")
    site.suspend(course, 15, "2024-10-03")
    site.unenrol(course, 12, "2024-10-09", is_logged=False)
    site.run("DELETE FROM mdl_grade_grades_history")
    site.ingest("2024-10-10")
    site.suspend(course, 15, "2024-10-20", status=0)  # came back
    site.grade(course, 16, "2024-12-16", 71)
    for user in (14, 16):
        site.unenrol(course, user, "2025-01-20", is_logged=False)  # a clean-up
    site.run("DELETE FROM mdl_logstore_standard_log")
    site.ingest("2025-01-21")

    assert site.read("enrolments", "student_id, withdrawn_date") == [
        "S12 2024-10-10", "S13 2024-10-01", "S14 2024-10-02", "S15", "S16", "S17", "S18", "S19",
    ]  # fmt: skip
    assert query(warehouse, "SELECT known_until::text FROM core.enrolments WHERE student_id = 'S11'") == [
        ("2024-10-10",)
    ]
    assert site.read("marks", "student_id, score") == ["S12 30"]
    assert site.read("results", "student_id, outcome, score") == ["S16 passed 71"]


def test_a_first_load_rebuilds_a_class_that_was_cleaned_out(site):
    course = site.add_course("BIO101", students=range(11, 15))
    essay = site.add_module(course, "assign", "Essay")
    site.enrol(course, 15, "2024-09-20")
    site.enrol(course, 20, "2024-09-01", role=TEACHER)
    site.suspend(course, 12, "2024-10-15")
    site.suspend(course, 13, "2024-10-16")
    site.unenrol(course, 14, "2024-09-05")
    for user, points in ((11, 49), (15, 50)):
        site.grade(essay, user, "2024-12-10", points)
        site.grade(course, user, "2024-12-10", points)
    for user in (11, 12, 13, 15):
        site.log(course, user, "2024-10-01")
        site.unenrol(course, user, "2025-07-01", is_serialised=user == 13)
    site.log(course, 20, "2024-10-01")
    site.ingest("2025-08-01")

    assert site.read("enrolments", "student_id, enrolled_date, withdrawn_date") == [
        "S11 2024-09-02", "S12 2024-09-02 2024-10-15", "S13 2024-09-02 2024-10-16", "S15 2024-09-20",
    ]  # fmt: skip
    assert site.read("results", "student_id, outcome, known_from") == [
        "S11 failed 2025-01-03",
        "S15 passed 2025-01-03",
    ]
    assert site.read("marks", "student_id, score") == ["S11 49", "S15 50"]
    assert site.count_views() == {f"2024-09 BIO101 S{user}": 1 for user in (11, 12, 13, 15)}


def test_pass_marks_and_when_results_count(site):
    site.settings["grading"] = {"pass_mark": 40}
    own, plain = (
        site.add_course("OWN", students=(11, 12, 13), gradepass=60),
        site.add_course("PLAIN", students=(11, 12, 13), gradepass=0),
    )
    slow, stale = site.add_course("SLOW", students=[11]), site.add_course("STALE", students=[11])
    for number in range(5):
        essay = site.add_module(own, "assign", f"Essay {number}")
        for user in (11, 12, 13) if number == 0 else (11, 12):
            site.grade(essay, user, "2024-11-01", 60)
    exam = site.add_module(slow, "quiz", "Exam")
    excused = site.add_module(plain, "quiz", "Test")
    site.grade(excused, 13, "2024-11-01", None, excluded="2024-11-01")
    totals = [
        (own, 11, 60, 100),
        (own, 12, 59.9, 100),
        (own, 13, 90, 100),
        (slow, 11, 20, 100),
        (stale, 11, 70, 100),
    ]
    totals += [(plain, 11, 80, 200), (plain, 12, 45, 50), (plain, 13, 45, 100)]
    for course, user, points, out_of in totals:
        site.grade(course, user, "2024-11-01", points, out_of)
    site.change("grade_items", stale, needsupdate=1)
    site.ingest("2025-01-05")
    assert site.read("results", "course_code, student_id, outcome, known_from") == [
        "OWN S11 passed 2025-01-03",
        "OWN S12 failed 2025-01-03",
        "OWN S13 pending 2025-01-03",  # a high total from one essay of five
        "PLAIN S11 passed 2025-01-03",
        "PLAIN S12 failed 2025-01-03",  # 90% of the quarter that they did
        "PLAIN S13 passed 2025-01-03",  # excused from the rest
        "SLOW S11 failed 2025-02-14",  # not yet a label, while the exam is unmarked
    ]

    site.grade(exam, 11, "2025-01-08", 90)
    site.grade(slow, 11, "2025-01-08", 55)
    site.ingest("2025-01-09")
    assert site.read("results", "outcome, known_from", "course_code = 'SLOW'") == ["passed 2025-01-09"]

    site.ingest("2025-08-01")
    site.grade(own, 12, "2025-09-01", 61)  # an appeal, long after the offering has settled
    site.ingest("2025-09-02")
    assert site.read("results", "outcome, known_from", "(course_code, student_id) = ('OWN', 'S12')") == [
        "passed 2025-09-01"
    ]
    assert site.read("moodle_runs", "course_code", "is_due") == ["OWN"]


def test_a_course_that_is_reset_and_used_again_becomes_two_offerings(site):
    course = site.add_course("BIO101", students=(11, 12))
    essay = site.add_module(course, "assign", "Essay", due="2024-10-18")
    for user, points in ((11, 80), (12, 20)):
        site.log(course, user, "2024-10-01")
        site.submit(essay, user, "2024-10-17")
        site.grade(essay, user, "2024-10-25", points)
        site.grade(course, user, "2024-10-25", points)
    site.ingest("2024-12-14")

    # The reset comes before the results count, and the new dates only some nights later.
    site.unenrol(course, 11, "2024-12-20")
    site.delete_grades(course, [12], "2024-12-20")
    site.run("DELETE FROM mdl_assign_submission; DELETE FROM mdl_grade_grades_history")
    site.log(course, 12, "2025-01-06")
    site.ingest("2025-01-07")
    site.change("course", course, startdate=find_time("2025-01-27"), enddate=find_time("2025-05-09"))
    site.change("assign", essay, duedate=find_time("2025-03-14"))
    site.change("grade_items", essay, itemname="New essay")
    site.enrol(course, 13, "2025-01-20")
    site.log(course, 13, "2025-01-28")
    site.grade(essay, 12, "2025-03-20", 65)
    site.ingest("2025-03-21")

    assert site.read("enrolments", "term_code, course_code, student_id, previous_attempts, withdrawn_date") == [
        "2024-09 BIO101 S11 0", "2024-09 BIO101 S12 0", "2025-01 BIO101 S12 1", "2025-01 BIO101 S13 0",
    ]  # fmt: skip
    assert site.read("assessments", "term_code, title, due_date") == [
        "2024-09 Essay 2024-10-18",
        "2025-01 New essay 2025-03-14",
    ]
    assert site.read("marks", "term_code, student_id, score") == [
        "2024-09 S11 80",
        "2024-09 S12 20",
        "2025-01 S12 65",
    ]
    assert site.read("submissions", "term_code, student_id") == ["2024-09 S11", "2024-09 S12"]
    assert site.read("results", "term_code, student_id, outcome") == [
        "2024-09 S11 passed",
        "2024-09 S12 failed",
    ]
    assert site.count_views() == {
        f"{term} BIO101 {student}": 1
        for term, student in (("2024-09", "S11"), ("2024-09", "S12"), ("2025-01", "S12"), ("2025-01", "S13"))
    }


def test_a_course_without_dates_is_named_and_joins_with_its_history_once_it_has_them(site):
    site.add_course("BIO101", students=[11])
    site.add_course("NO END", "2024-09-09", None, students=[11])
    undated = site.add_course("NO START", None, None, students=[12])
    site.add_course("OPEN", "2024-03-01", None, students=[11])
    site.add_course("Sandbox", None, None)
    site.log(10, 11, "2024-09-03")
    site.log(undated, 12, "2024-09-03")
    site.log(undated, 12, "2024-10-31")
    summary = site.ingest("2024-11-01")
    assert "(NO START) are set aside: they have no start date" in summary
    assert "(OPEN) are set aside: they have no end date" in summary
    assert site.read("offerings", "course_code, end_date") == ["BIO101 2024-12-13", "NO END 2024-12-13"]

    site.change("course", undated, startdate=find_time("2024-09-02"))
    site.change("course", 10, shortname="Biology, renamed", startdate=find_time("2024-09-04"))
    site.log(undated, 12, "2024-11-02")
    for _ in range(2):
        site.ingest("2024-11-02")
        assert site.count_views() == {"2024-09 BIO101 S11": 1, "2024-09 NO START S12": 3}


def test_a_students_history_follows_their_account(site, warehouse):
    course = site.add_course("BIO101", students=(11, 12, 13, 14))
    essay = site.add_module(course, "assign", "Essay")
    site.change("user", 11, idnumber="")
    site.change("user", 14, idnumber="007")
    second_method = site.add("enrol", enrol="self", courseid=course, timecreated=0)
    site.enrol(course, 14, "2024-09-10", method=second_method)
    site.suspend(course, 14, "2024-09-25")
    for user in (11, 12, 13, 14):
        site.log(course, user, "2024-09-03")
        site.grade(essay, user, "2024-09-20", user)
    site.ingest("2024-10-01")
    assert site.read("students", "student_id") == ["007", "S12", "S13", "moodle-11"]

    erase(warehouse, "S13")
    site.change("user", 11, idnumber="NA")
    site.unenrol(course, 12, "2024-10-02")
    site.change("user", 12, idnumber="", deleted=1, timemodified=find_time("2024-10-02"))
    site.log(course, 13, "2024-10-02")
    site.ingest("2024-10-02")
    assert (
        site.read("students", "student_id") == site.read("moodle_seats", "student_id") == ["007", "NA", "S12"]
    )
    assert site.read("enrolments", "student_id, withdrawn_date") == ["007", "NA", "S12 2024-10-02"]
    assert site.read("marks", "student_id, score, known_from") == [
        "007 14 2024-09-20",
        "NA 11 2024-09-20",
        "S12 12 2024-09-20",
    ]
    assert site.count_views() == {f"2024-09 BIO101 {student}": 1 for student in ("007", "NA", "S12")}


def test_coursework_that_the_real_dump_lacks(site):
    course = site.add_course("BIO101", students=(11, 12, 13, 14))
    essay = site.add_module(course, "assign", "Final Essay", due="2024-10-18")
    holder = site.add_module(course, "page", "Becomes a subsection")
    quiz = site.add_module(course, "quiz", "Quiz", due="2024-11-01")
    site.change("course_modules", holder, module=site.add("modules", name="subsection"))
    inner = site.add(
        "course_sections", course=course, section=9, sequence="", component="mod_subsection", itemid=holder
    )
    site.add_module(course, "page", "Inside", section=inner)
    site.change("course_modules", site.add_module(course, "quiz", "Being deleted"), deletioninprogress=1)
    site.change("grade_items", site.add_module(course, "quiz", "Final Score"), calculation="=1")

    for group, users in {1: (11, 12, 13), 2: (12, 13)}.items():
        for user in users:
            site.add("groups_members", groupid=group, userid=user, timeadded=0)
    site.add("assign_overrides", assignid=essay, groupid=1, sortorder=2, duedate=find_time("2024-10-30"))
    site.add("assign_overrides", assignid=essay, groupid=2, sortorder=1, duedate=find_time("2024-10-25"))
    site.add("assign_overrides", assignid=essay, userid=11, duedate=None)  # overrides something else
    site.add("assign_overrides", assignid=essay, userid=13, duedate=0)
    site.add("quiz_overrides", quiz=quiz, groupid=1, timeclose=find_time("2024-11-08"))
    site.add("quiz_overrides", quiz=quiz, groupid=2, timeclose=find_time("2024-11-15"))
    site.add("quiz_overrides", quiz=quiz, userid=13, timeclose=find_time("2024-11-04"))

    site.submit(essay, 0, "2024-10-17", groupid=2)
    site.submit(essay, 11, "2024-10-10", status="draft")
    attempt = {"quiz": quiz, "timestart": 0, "timemodified": 0}
    for user, day, state in (
        (11, "2024-10-28", "finished"),
        (11, "2024-10-30", "finished"),
        (12, None, "inprogress"),
    ):
        site.add("quiz_attempts", userid=user, timefinish=find_time(day), state=state, **attempt)
    site.grade(essay, 11, "2024-10-20", None)
    site.grade(essay, 12, "2024-10-20", 0)
    site.grade(essay, 13, "2024-10-20", None, excluded="2024-10-20")
    site.grade(essay, 14, "2024-10-20", 50)
    site.grade(essay, 14, "2024-10-22", None)
    site.ingest("2024-11-20")

    assert site.read("activities", "position, activity_type") == [
        "0 course", "1 assign", "2 subsection", "3 page", "4 quiz", "5 quiz",
    ]  # fmt: skip
    assert site.read("assessments", "title, weight") == ["Final Essay 50", "Quiz 50"]
    assert site.read("extensions", "student_id, due_date", f"assessment_id = '{essay}'") == [
        "S11 2024-10-30",
        "S12 2024-10-25",
        "S13",
    ]
    assert site.read("extensions", "student_id, due_date", f"assessment_id = '{quiz}'") == [
        "S11 2024-11-08", "S12 2024-11-15", "S13 2024-11-04",
    ]  # fmt: skip
    assert site.read("submissions", "student_id, submitted_date") == [
        "S11 2024-10-28",
        "S12 2024-10-17",
        "S13 2024-10-17",
    ]
    assert site.read("marks", "student_id, status, score") == ["S12 marked 0", "S13 excused", "S14 unmarked"]


def test_views_arrive_once_on_their_campus_day_however_late(site):
    site.settings["campus"] = {"time_zone": "Europe/London"}
    course = site.add_course("BIO101", students=[11])
    site.add_course("BIO102", "2025-01-27", "2025-05-09", students=[11])  # next term's, early
    site.log(course, 11, "2024-09-03")
    site.log(course, 11, "2024-10-26T23:30")  # after midnight in summer time
    site.log(course, 11, "2099-01-01")
    site.ingest("2024-10-27")
    site.run("DELETE FROM mdl_logstore_standard_log WHERE timecreated < %s", find_time("2024-10-01"))
    site.log(course, 11, "2024-10-27T23:30")  # before midnight in winter time
    site.log(course, 11, "2024-09-10", origin="ws")
    for ignored in ({"realuserid": 2}, {"anonymous": 1}, {"origin": "cli"}, {"target": "submission_status"}):
        site.log(course, 11, "2024-10-28", **ignored)
    site.ingest("2024-10-28")
    assert site.read("daily_activity", "event_date, event_count") == [
        "2024-09-03 1", "2024-09-10 1", "2024-10-27 1", "2024-10-27 1",
    ]  # fmt: skip


def test_any_prefix_is_found_and_two_sites_need_a_choice(site):
    site.add_course("BIO101", students=[11])
    site.run("UPDATE mdl_config SET value = '5,3' WHERE name = 'gradebookroles'")
    site.enrol(10, 12, "2024-09-02", role=TEACHER)
    site.run('CREATE SCHEMA "LMS"; CREATE TABLE old_logstore_standard_log ()')
    for (table,) in site.run("SELECT tablename FROM pg_tables WHERE starts_with(tablename, 'mdl_')"):
        site.run(
            f'ALTER TABLE {table} SET SCHEMA "LMS"; ALTER TABLE "LMS".{table} RENAME TO "m%4_{table[4:]}"'
        )
    with pytest.raises(StudpredError, match=r"LMS\.m%4_ and public\.old_\. Set table_prefix"):
        site.ingest("2024-10-01")
    site.settings["moodle"] = {"table_prefix": "old_"}
    with pytest.raises(StudpredError, match="lacks old_user, old_course"):
        site.ingest("2024-10-01")
    site.settings["moodle"] = {"table_prefix": "m%4_", "student_id_field": "username"}
    site.ingest("2024-10-01")
    assert site.read("enrolments", "student_id") == ["u11", "u12"]
    site.run('DROP TABLE old_logstore_standard_log, "LMS"."m%4_logstore_standard_log"')
    with pytest.raises(StudpredError, match="no table whose name ends in logstore_standard_log"):
        site.ingest("2024-10-01")


def test_a_reader_needs_only_the_grants_that_the_guide_lists(site, monkeypatch):
    site.add_module(site.add_course("BIO101", students=[11]), "page", "Unreadable")
    site.run("CREATE ROLE moodle_reader ROLE CURRENT_USER")
    site.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO moodle_reader")
    site.run(
        "REVOKE SELECT ON mdl_user, mdl_page, mdl_quiz_attempts, mdl_lesson, mdl_forum_posts FROM moodle_reader"
    )
    monkeypatch.setenv("STUDPRED_MOODLE_URL", f"{site.database.url}?options=-crole%3Dmoodle_reader")
    with pytest.raises(StudpredError, match="may not read mdl_user, mdl_quiz_attempts"):
        site.ingest("2024-10-01")
    site.run(
        "GRANT SELECT (id, username, idnumber, firstname, lastname, deleted, timemodified) "
        "ON mdl_user TO moodle_reader; GRANT SELECT ON mdl_quiz_attempts TO moodle_reader; "
        "GRANT SELECT (discussion, userid, created, deleted) ON mdl_forum_posts TO moodle_reader"
    )
    assert "may not read mdl_lesson, so" in site.ingest("2024-10-01")
    assert site.read("activities", "activity_type, title") == ["course Course page", "page"]


def test_one_resit_does_not_fail_the_rest_of_the_class(site):
    site.settings["grading"] = {"pass_mark": 50}
    course = site.add_course("BIO101", students=range(11, 19), gradepass=0)
    for user in range(11, 19):
        site.grade(course, user, "2024-12-01", 140, 300 if user == 11 else 200)
    site.ingest("2025-03-01")
    assert site.read("results", "student_id", "outcome = 'failed'") == ["S11"]


def test_moving_a_start_date_earlier_keeps_the_views_that_the_log_has_dropped(site):
    course = site.add_course("BIO101", start="2024-09-03", students=[11])
    for day in ("2024-09-04", "2024-10-01", "2024-10-30"):
        site.log(course, 11, day)
    site.ingest("2024-10-31")
    site.run("DELETE FROM mdl_logstore_standard_log WHERE timecreated < %s", find_time("2024-09-20"))
    site.change("course", course, startdate=find_time("2024-09-02"))
    site.ingest("2024-11-01")
    assert list(site.count_views().values()) == [3]
