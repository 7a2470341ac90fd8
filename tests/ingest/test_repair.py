"""A source that is no longer the one we knew, and the ways back."""

import re

import pandas as pd
import pytest

from studpred.errors import HeldBack, StudpredError
from studpred.pipeline.ingest import load_frames
from studpred.pipeline.undo import undo_import
from tests.ingest.college import day
from tests.support import read_rows

SWIPES = """SELECT event_date, event_hour, student_id, sum(event_count) FROM core.hourly_swipes
GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"""


def fill_days(college, first, last, student="007", hour="12:00Z"):
    college.offer("swipes")
    for number in range(first, last + 1):
        college.swipe(f"{day(number)} {hour}", 30, student)


def test_losses_are_judged_against_the_running_term_and_an_accepted_one_can_be_taken_back(college):
    college.run(
        """INSERT INTO terms SELECT n, make_date(n, 1, 6), make_date(n, 5, 30) FROM generate_series(2015, 2024) AS n;
        INSERT INTO offerings SELECT term_code, 'ART' FROM terms WHERE term_code <> '2025-01'"""
    )
    college.enrol_class()
    college.load(0)
    before = read_rows(college.warehouse, "core.enrolments")
    college.run("CREATE TABLE lost AS SELECT * FROM enrolments WHERE term_code = '2025-01' LIMIT 16")
    college.run("DELETE FROM enrolments WHERE enrolments::text IN (SELECT lost::text FROM lost)")

    assert "16 of 80 enrolments in running courses have gone" in college.fail("ingest", night=1)
    assert read_rows(college.warehouse, "core.enrolments") == before
    accepted = college.succeed("ingest", "--source", "college", "--accept", night=1)
    assert college.read("SELECT count(*) FROM core.enrolments WHERE known_until < 'infinity'") == [16]

    college.run("INSERT INTO enrolments TABLE lost")
    college.succeed(*re.search("`studpred (repair.*)`", accepted)[1].split(), night=2)
    assert read_rows(college.warehouse, "core.enrolments") == before


def test_a_source_that_contradicts_itself_is_held_back_but_not_one_that_fills_in_blanks(college):
    college.enrol_class()
    college.offer("results")
    college.run("INSERT INTO results SELECT term_code, course_code, student_id FROM enrolments")
    college.load(0)
    college.run("UPDATE results SET score = 60")
    college.load(1)
    college.run("UPDATE results SET score = 30")
    with pytest.raises(HeldBack, match="80 rows of results contradict what the source gave before"):
        college.load(2)


def test_a_wrong_first_load_is_replaced_from_scratch(college):
    college.enrol_class()
    college.run("UPDATE enrolments SET enrolled_date = '2024-12-01'")
    college.load(0)
    college.run("UPDATE enrolments SET enrolled_date = '2025-01-02'")
    advice = re.search("`studpred (repair[^`]*)`", college.fail("ingest", night=1))[1]
    college.succeed(*advice.split(), night=1)
    assert college.read("SELECT DISTINCT enrolled_date::text, known_from::text FROM core.enrolments") == [
        ("2025-01-02", "-infinity")
    ]


def test_another_databases_events_are_repaired_and_purged_ones_are_kept(college):
    fill_days(college, -30, 0)
    college.load(0)
    fill_days(college, 1, 1)
    college.run(
        """CREATE TABLE real AS TABLE swipes;
        UPDATE swipes SET event_id = event_id + 9000000, student_id = '3', occurred_at = occurred_at + '1 hour'"""
    )
    assert "not the database that was loaded before" in college.fail("ingest", night=1)
    college.load(1, is_accepted=True)

    college.run("TRUNCATE swipes; INSERT INTO swipes SELECT * FROM real WHERE occurred_at > %s", day(-12))
    college.succeed("repair", "--from", day(-60), night=1)
    assert college.read(SWIPES) == [(day(number), 12, "007", 30) for number in range(-30, 2)]
    college.swipe(day(-20))  # so late that only its id shows it
    fill_days(college, 2, 2)
    college.load(2)
    assert college.count_swipes() == 33 * 30 + 1


def test_a_restored_backup_reuses_ids_but_an_edit_or_a_half_refresh_counts_nothing_twice(college):
    fill_days(college, -10, 0)
    college.load(0)
    college.run("UPDATE swipes SET occurred_at = occurred_at + '1 minute' WHERE event_id = 330")
    college.run("CREATE TABLE lost AS SELECT * FROM swipes WHERE occurred_at > %s", day(-5))
    college.load(0)
    college.run("DELETE FROM swipes WHERE event_id IN (SELECT event_id FROM lost)")
    college.load(0)
    college.run("INSERT INTO swipes TABLE lost")
    college.load(0)
    assert college.count_swipes() == 330

    college.run("DELETE FROM swipes WHERE occurred_at > %s", day(-5))
    college.run("SELECT setval('swipes_event_id_seq', max(event_id)) FROM swipes")
    for night in (1, 2):
        fill_days(college, night, night)
        college.succeed("ingest", night=night)
    assert college.count_swipes() == 390


def test_a_new_time_zone_is_refused_until_the_days_are_counted_again(college):
    fill_days(college, -20, 0, hour="02:00Z")
    college.load(0)
    college.options["campus"]["time_zone"] = "America/Chicago"
    assert "run `studpred repair`" in college.fail("reconcile", night=0)
    fill_days(college, 1, 1, hour="02:00Z")
    college.succeed("repair", night=0)
    college.load(0, is_thorough=True)
    assert college.read(SWIPES) == [(day(number), 20, "007", 30) for number in range(-21, 1)]


def test_a_mistyped_first_date_is_refused_or_mended(college):
    fill_days(college, -20, 0)
    assert "Correct --as-of" in college.fail("ingest", night=-3650)
    college.load(-300)
    college.load(0)
    assert college.read("SELECT count(*) FROM core.coverage") == [21]


def test_a_past_night_dates_changes_to_the_sources_present_unless_it_is_a_replay(college):
    college.enrol_class()
    fill_days(college, -10, 0)
    college.load(0)
    fill_days(college, 1, 5)
    withdraw = "UPDATE enrolments SET withdrawn_date = %s WHERE student_id = %s"
    college.run(withdraw, day(1), "s1")
    college.succeed("ingest", night=1)
    fill_days(college, 6, 6)
    college.run(withdraw, day(6), "s2")
    college.load(6)
    assert college.read(
        "SELECT DISTINCT student_id, known_from FROM core.enrolments WHERE withdrawn_date IS NOT NULL ORDER BY 1"
    ) == [("s1", day(5)), ("s2", day(6))]


def test_imports_are_undone_newest_first_and_what_they_replaced_comes_back(college):
    college.offer("results")
    college.run("INSERT INTO results VALUES ('2025-01', 'ART', '007', NULL, 40, %s)", day(-5))
    college.load(0)
    tables = ("core.students", "core.results", "core.hourly_swipes", "core.coverage")
    states = []
    for name, score, night in (("first", 55, 1), ("second", 70, 2), ("second", 80, 3)):
        states.append([read_rows(college.warehouse, table) for table in tables])
        frames = {
            "students": {"student_id": ["007", name], "full_name": name},
            "results": {
                "term_code": "2025-01",
                "course_code": "ART",
                "student_id": ["007", "3"],
                "score": score,
            },
            "swipes": {"student_id": ["3"], "place": "library", "occurred_at": f"{day(night)} 12:00"},
        }
        frames = {dataset: pd.DataFrame(columns) for dataset, columns in frames.items()}
        load_frames(college.warehouse, college.settings, name, frames, day(night))

    with pytest.raises(StudpredError, match=r"Later imports build on first.*second"):
        undo_import(college.warehouse, "first")
    while states:
        undo_import(college.warehouse)
        assert [read_rows(college.warehouse, table) for table in tables] == states.pop()
    with pytest.raises(StudpredError, match="no import to undo"):
        undo_import(college.warehouse)
