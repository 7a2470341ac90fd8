"""The faster ways of reading Moodle give what the plain ones do."""

import random
import re
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from studpred.pipeline.check import check_setup
from studpred.settings import Settings
from studpred.sources.moodle import archive, roster
from tests.support import query

ZONE = "Europe/London"
VIEWS = "student_id, activity_id, event_date, event_count"


def count_views(site):
    counts = Counter()
    for row in query(site.warehouse, f"SELECT {VIEWS} FROM core.daily_activity"):
        counts[row[:3]] += row.event_count
    return counts


@pytest.mark.parametrize("first_night", ["2024-10-20", "2024-11-10"], ids=["one by one", "summed"])
def test_days_that_are_summed_count_as_events_do_one_by_one(site, monkeypatch, first_night):
    """Across a change of the clocks, and with ids out of order."""
    monkeypatch.setattr(archive, "BATCH_ROWS", 20)
    site.settings["campus"] = {"time_zone": ZONE}
    course = site.add_course("BIO101", students=(11, 12))
    modules = [0, *(site.add_module(course, "forum", name) for name in "AB")]
    site.log(course, 11, "2024-06-01")  # before the course opened
    draw, expected = random.Random(1), Counter()
    for _ in range(150):
        user, module, is_opening = draw.choice((11, 12, 99)), draw.choice(modules), draw.random() < 0.4
        moment = datetime(2024, 10, 25, tzinfo=UTC) + timedelta(hours=draw.randrange(96))
        inside = {"contextlevel": 70, "contextinstanceid": module} if module else {}
        target = "course_module" if is_opening else "discussion"
        site.log(course, user, f"{moment:%Y-%m-%dT%H}", target=target, **inside)
        key = f"S{user}", str(module), moment.astimezone(ZoneInfo(ZONE)).date()
        if user != 99 and (is_opening or key not in expected):
            expected[key] += 1

    site.ingest(first_night)
    assert count_views(site) == expected
    assert "too late" not in site.ingest("2024-11-20", is_thorough=True)
    assert count_views(site) == expected


def test_summed_days_are_checked_like_the_rest(site, connect_records):
    connect_records(["AUT24 BIO101 S11"])
    course = site.add_course("BIO101", students=(11, 12))
    for user, day in ((11, "2024-09-10"), (12, "2024-09-10"), (11, "1970-01-01"), (11, "2025-06-01")):
        site.log(course, user, day)
    site.ingest("2025-07-01")
    assert count_views(site) == {("S11", "0", date(2024, 9, 10)): 1}
    assert query(site.warehouse, "SELECT student_id FROM quarantine.rows WHERE dataset = 'activity'") == [
        ("12",)
    ]


def test_a_course_whose_results_are_in_is_read_when_it_changes(site):
    courses = {
        name: site.add_course(name, students=[11]) for name in ("GRADED", "EDITED", "SILENT", "VIEWED")
    }
    essays = {
        name: site.add_module(course, "assign", "Essay", due="2024-10-01") for name, course in courses.items()
    }
    site.ingest("2025-03-01")

    site.grade(essays["GRADED"], 11, "2025-03-02", 60, has_history=False)
    site.submit(essays["EDITED"], 11, "2025-03-02")
    site.log(courses["EDITED"], 2, "2025-03-02", action="updated", crud="u")
    site.submit(essays["SILENT"], 11, "2025-03-02")
    site.log(courses["VIEWED"], 11, "2025-03-02")
    site.ingest("2025-03-02")
    assert site.read("moodle_runs", "course_code", "is_due") == ["EDITED", "GRADED"]
    assert site.read("marks", "course_code, score") == ["GRADED 60"]
    assert site.read("submissions", "course_code") == ["EDITED"]
    assert site.count_views() == {"2024-09 VIEWED S11": 1}

    site.ingest("2025-03-03", is_thorough=True)
    assert site.read("submissions", "course_code") == ["EDITED", "SILENT"]


@pytest.mark.parametrize("has_records", [False, True])
def test_check_reads_the_work_of_some_courses_but_names_every_faulty_one(
    site, connect_records, monkeypatch, has_records
):
    monkeypatch.setattr(roster, "SAMPLE_COURSES", 2)
    names = [f"BIO10{number}" for number in range(6)]
    if has_records:
        connect_records([f"AUT24 {name} S11" for name in names])
    for name in names:
        course = site.add_course(name, students=[11])
        site.submit(site.add_module(course, "assign", "Essay"), 11, "2024-09-10")
        site.log(course, 11, "2024-09-10")
    site.add_course("Undated", start=None, students=[11])

    findings = check_setup(site.warehouse, Settings.model_validate(site.settings), date(2024, 10, 1))
    found = {re.split(r"\W", finding.subject)[-1]: finding for finding in findings}
    assert "error" not in {finding.level for finding in found.values()}
    assert "Undated" in found["identities"].text
    assert found["enrolments"].text.startswith("6 read")
    for dataset in ("submissions", "activity"):
        assert found[dataset].is_of_sample
        assert found[dataset].text.startswith("2 read, 2 merged")
