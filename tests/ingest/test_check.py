"""`check` on a campus that is large enough to be sampled."""

import re

import pytest


@pytest.fixture
def large_college(college):
    """Its 24,000 enrolments and results each have a student and an offering."""
    college.run("INSERT INTO offerings SELECT '2025-01', 'C' || n, NULL, 50 FROM generate_series(1, 38) AS n")
    college.enrol_class(600)
    college.offer("results")
    college.run("INSERT INTO results SELECT term_code, course_code, student_id, NULL, 60 FROM enrolments")
    return college


def test_a_sample_raises_no_false_alarm_and_finds_faults_among_the_last_rows(large_college):
    college = large_college
    output = college.succeed("check", night=0)
    assert "warning" not in output and "`studpred check --full` reads every row" in output
    assert "ok      college/students: 603 read" in output
    assert re.search(r"ok      college/results \(sample\): 1\d,\d{3} read", output)

    college.offer("swipes")
    college.swipe("2025-01-20 12:00Z", 20_000)
    college.swipe("2025-02-20 12:00Z", 2_000, student="old card")
    college.run("UPDATE results SET score = 0.6 WHERE course_code = 'C38'")
    fails_once = "1 / ((student_id, course_code) <> ('s600', 'C38'))::int"
    college.offer(enrolments=f"SELECT *, {fails_once} AS previous_attempts FROM enrolments")
    output = college.fail("check", night=0)
    assert re.search(r"error   college/swipes \(sample\): .*\n.*matches no one .* such as 'old card'", output)
    assert "score is a fraction of 1" in output and "division by zero" in output


@pytest.mark.slow
def test_a_sample_is_compared_with_what_was_loaded(large_college):
    college = large_college
    college.load(0)
    assert "warning" not in college.succeed("check", night=1)
    assert "sample" not in college.succeed("check", "--full", night=1)

    college.offer(results="SELECT term_code, course_code, student_id, score / 2 AS score FROM results")
    assert "rows of results contradict what the source gave before" in college.fail("check", night=1)
    college.run("DELETE FROM results WHERE course_code > 'C2'")
    college.offer("results")
    assert "rows of results have gone" in college.fail("check", night=1)
