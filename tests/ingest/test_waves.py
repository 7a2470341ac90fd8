"""Sources that load side by side."""

import pytest

from studpred.sources.connections import are_independent
from tests.ingest.college import day


@pytest.fixture
def add_source(college, tmp_path, monkeypatch):
    def add(name, **selects):
        (tmp_path / name).mkdir()
        for dataset, select in selects.items():
            (tmp_path / name / f"{dataset}.sql").write_text(select)
        college.options["sources"][name] = {"queries": tmp_path / name}
        monkeypatch.setenv(f"STUDPRED_{name.upper()}_URL", college.source.url)

    return add


def test_sources_wait_for_the_ids_and_rows_that_another_brings(college, add_source):
    add_source("doors", identities="TABLE identities", swipes="TABLE swipes")
    add_source("library", loans="SELECT event_id, student_id, occurred_at FROM swipes")
    add_source("gates", swipes="TABLE swipes")
    add_source("timetable", enrolments="TABLE enrolments")
    college.run("INSERT INTO identities VALUES ('doors', 'c1', '007')")
    assert are_independent(college.settings, ["doors", "library", "timetable"])
    assert not are_independent(college.settings, ["timetable", "library"])
    assert not are_independent(college.settings, ["doors", "gates"])

    college.run("INSERT INTO identities VALUES ('library', 'c1', '007')")
    assert not are_independent(college.settings, ["doors", "library"])


def test_a_worker_that_fails_is_reported_and_the_other_loads(college, add_source, monkeypatch):
    monkeypatch.setenv("STUDPRED_WORKERS", "2")
    add_source("doors", swipes="TABLE swipes")
    add_source("library", loans="SELECT event_id, student_id, occurred_at FROM loans")
    college.swipe(day(0), 5)

    assert "library failed at loans" in college.fail("ingest", night=0)
    assert college.count_swipes() == 5
    assert college.read_report("loans").status == "failed"
