"""What counts as a problem, and `studpred status`."""

from datetime import timedelta

import pytest

from studpred.reporting.health import list_problems, read_health
from studpred.settings.campus import Campus
from tests.support import insert, query


@pytest.fixture
def set_yesterday(monkeypatch):
    return lambda day: monkeypatch.setattr(Campus, "find_yesterday", lambda *_: day)


def record_load(warehouse, source, as_of, status="loaded", **more):
    load = {"source": source, "dataset": "swipes", "as_of": as_of, "status": status}
    insert(warehouse, "core.loads", [load | more])


def test_sources_and_risks_grow_stale(trained_warehouse, campus, campus_settings, set_yesterday):
    set_yesterday(campus.as_of + timedelta(days=1))
    assert list_problems(trained_warehouse, campus_settings) == []
    set_yesterday(campus.as_of + timedelta(days=2))
    *sources, risks = list_problems(trained_warehouse, campus_settings)
    assert len(sources) == len(campus.urls) and "2 nights behind" in risks

    query(trained_warehouse, "UPDATE core.offerings SET end_date = least(end_date, %s)", campus.as_of)
    assert list_problems(trained_warehouse, campus_settings) == sources, "no list is due between terms"


def test_a_damaged_model_and_a_failed_training_are_problems(
    trained_warehouse, campus, campus_settings, set_yesterday
):
    set_yesterday(campus.as_of)
    query(trained_warehouse, "UPDATE model.versions SET payload = '' WHERE family = 'fig'")
    query(
        trained_warehouse,
        "UPDATE model.attempts SET status = 'failed', reason = 'Why' WHERE family = 'cream'",
    )
    damaged, failed = list_problems(trained_warehouse, campus_settings)
    assert "fig is damaged" in damaged and "cream failed: Why" in failed


def test_each_state_of_a_source(warehouse, settings):
    yesterday = settings.campus.find_yesterday()
    record_load(warehouse, "removed", yesterday - timedelta(days=9))
    record_load(warehouse, "file", yesterday - timedelta(days=90), is_import=True)
    record_load(warehouse, "quiet", yesterday - timedelta(days=1))
    record_load(warehouse, "quiet", yesterday, "held_back", message="Too few rows.")
    record_load(warehouse, "busy", yesterday, "running")
    record_load(warehouse, "killed", yesterday, "running")
    record_load(warehouse, "sound", yesterday)
    with warehouse.lock("ingest busy"):
        health = read_health(warehouse, settings)
    states = {source.name: source.state for source in health.sources}
    assert states == {
        "file": "imported",
        "quiet": "held back",
        "busy": "loading",
        "killed": "failed",
        "sound": "fresh",
    }
    assert len(health.problems) == 2 and "Too few rows." in health.problems[1]


def test_the_exit_code_tells_of_problems(warehouse, settings, run_studpred):
    empty = run_studpred("status")
    assert empty.returncode == 1 and "Nothing has been loaded" in empty.stdout
    record_load(warehouse, "cards", settings.campus.find_yesterday())
    sound = run_studpred("status")
    assert sound.returncode == 0 and "All is well" in sound.stdout
