"""Records that are corrected, removed, repeated or wrong."""

import logging

import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.quality.suites import find_unexpected
from tests.ingest.college import assert_rows_add_up, day


def add_result(college, student, score=None, course="ART", grade=None, known=None):
    college.run(
        "INSERT INTO results VALUES ('2025-01', %s, %s, %s, %s, %s)", course, student, grade, score, known
    )


def test_ids_stay_text_and_a_double_enrolment_counts_once(college):
    college.offer("enrolments")
    college.run(
        """INSERT INTO enrolments VALUES ('2025-01', 'ART', '007', '2025-01-02', '2025-02-01'),
        ('2025-01', ' ART', '007 ', '2025-01-09', NULL), ('2025-01', 'ART', 'NA', NULL, NULL)"""
    )
    for night in (0, 1):
        college.load(night)
        assert college.read(
            "SELECT term_code, student_id, withdrawn_date FROM core.enrolments ORDER BY 2"
        ) == [
            ("2025-01", "007", None),
            ("2025-01", "NA", None),
        ]
    assert_rows_add_up(college.warehouse)


def test_a_broken_offering_is_set_aside_and_an_early_one_is_not(college):
    college.run(
        """INSERT INTO terms VALUES ('next', '2025-09-01', '2025-12-19'), ('open', '2025-09-01', NULL);
        INSERT INTO offerings VALUES (NULL, 'CHE'), ('open', 'DAN'), ('next', 'ART'), ('next', 'BIO')"""
    )
    college.load()

    assert college.read("SELECT count(*) FROM core.offerings") == [4]
    assert college.read("SELECT row_values ->> 'course_code', reason FROM quarantine.rows ORDER BY 1") == [
        ("CHE", "term_code is missing"),
        ("DAN", "term_code is not in terms"),
        (None, "end_date is missing"),
    ]


def test_corrections_and_removals_keep_what_was_known_and_copy_only_their_offering(college):
    college.offer("results")
    add_result(college, "007", 40, known=day(-5))
    add_result(college, "NA", 60, known=day(-5))
    add_result(college, "3", 70, "BIO", known=day(-5))
    college.load(0)
    college.run("UPDATE results SET score = 100 - score WHERE course_code = 'ART'")  # the two swap marks
    college.load(1)
    report = college.read_report("results")
    assert (report.rows_read, report.rows_merged, report.rows_filtered) == (3, 2, 1)
    college.run("DELETE FROM results WHERE student_id = '007'")
    college.load(2)

    assert college.read(
        "SELECT outcome, known_from, known_until FROM core.results WHERE student_id = '007' ORDER BY 2"
    ) == [("failed", day(-5), day(1)), ("passed", day(1), day(2))]
    assert college.read("SELECT count(*) FROM core.results WHERE known_until = 'infinity'") == [2]


def test_an_offering_with_a_bad_row_is_copied_again_only_when_its_cause_is_mended(college):
    college.offer("results")
    for student, score in (("007", 40), ("NA", 60), ("3", 140), ("late", 70)):
        add_result(college, student, score)
    add_result(college, "3", 70, "BIO")

    def count(night):
        college.load(night)
        report = college.read_report("results")
        assert college.read("SELECT count(*) FROM quarantine.rows WHERE as_of = %s", day(night)) == [
            report.rows_rejected
        ]
        return report.rows_merged, report.rows_rejected

    assert count(0) == (3, 2)
    assert count(1) == (0, 2)
    college.run("UPDATE results SET score = 71 WHERE course_code = 'BIO'")
    assert count(2) == (1, 2)
    college.run("INSERT INTO students VALUES ('late')")
    assert count(3) == (3, 1)
    college.read("DELETE FROM quarantine.rows RETURNING 1")
    assert count(4) == (3, 1)
    college.options["quality"] = {"tolerated_rows": 0}
    with pytest.raises(HeldBack, match="1 of 5 rows of results are bad"):
        college.load(5)
    assert_rows_add_up(college.warehouse)


def test_grades_follow_the_scheme_and_a_change_to_it(college):
    college.offer("results")
    grades = [{"code": "3.7", "outcome": "passed", "score": 85}, {"code": "I", "outcome": "pending"}]
    college.options["grading"] = {"grades": grades}
    for student, grade in (("007", "3.70"), ("NA", "i"), ("3", "W")):
        add_result(college, student, grade=grade)
    results = (
        "SELECT student_id, outcome, grade, score FROM core.results WHERE known_until = 'infinity' ORDER BY 1"
    )
    college.load(0)
    assert college.read(results) == [("007", "passed", "3.7", 85), ("NA", "pending", "I", None)]

    grades.append({"code": "W", "outcome": "withdrawn"})
    college.load(1)
    assert ("3", "withdrawn", "W", None) in college.read(results)


def test_too_many_bad_rows_hold_everything_back_and_their_values_stay_out_of_messages(college, caplog):
    caplog.set_level(logging.DEBUG)
    college.offer("results")
    add_result(college, "007", 31337.25, known="2031-07-19")
    add_result(college, "NA", "NaN")

    with pytest.raises(HeldBack, match=r"2 of 2 rows of results are bad: score is outside 0 to 100") as held:
        college.load()

    assert not college.read("SELECT 1 FROM core.students")
    assert college.read("SELECT row_values ->> 'score' FROM quarantine.rows ORDER BY 1") == [
        "31337.25",
        "NaN",
    ]
    shown = str(held.value) + caplog.text + str(college.read("SELECT t::text FROM core.loads AS t"))
    assert "31337" not in shown and "2031-07" not in shown

    college.run("UPDATE results SET score = 50, known_date = NULL")
    college.load()
    assert not college.read("SELECT 1 FROM quarantine.rows")


def test_a_table_caught_empty_does_not_empty_the_warehouse(college):
    college.load(0)
    college.run("TRUNCATE students")
    with pytest.raises(HeldBack, match="3 of 3 rows of students have gone"):
        college.load(1)
    assert college.read("SELECT count(*) FROM core.students") == [3]


def test_a_check_that_crashes_is_not_bad_data():
    with pytest.raises(StudpredError, match="could not run, which says nothing of the data"):
        find_unexpected("score is outside", [50], bounds=(100, 0))
