"""What `studpred status` says after each kind of night."""

import re
import shutil
from datetime import datetime, time, timedelta
from functools import partial

import pytest

from studpred.pipeline.journal import recording
from studpred.reporting.health import find_due_date, list_problems, read_health
from studpred.settings import Settings
from studpred.settings.campus import Campus
from studpred.warehouse.database import Database
from tests.commands import run_command
from tests.faults.traps import trap_writes
from tests.reporting.scores import enrol
from tests.support import insert, query


@pytest.fixture
def set_yesterday(monkeypatch):
    return lambda day: monkeypatch.setattr(Campus, "find_yesterday", lambda *_: day)


@pytest.fixture
def run(trained_warehouse, own_campus, tmp_path):
    """Runs a command on a campus of the test's own, which is long ago but not counted as stale."""
    shutil.copytree(own_campus.settings_file.parent / "queries", tmp_path / "queries")
    settings_file = tmp_path / "studpred.toml"
    settings_file.write_text(
        f"{own_campus.settings_file.read_text()}\n[operations]\nstale_after_days = 99999\n"
    )
    return partial(run_command, STUDPRED_CONFIG=settings_file, STUDPRED_DATABASE_URL=trained_warehouse.url)


def read_problems(status):
    problems = re.findall("^Problem: (.*)", status.stdout, re.MULTILINE)
    assert status.returncode == bool(problems) and ("All is well" in status.stdout) != bool(problems), status
    return problems


def record_load(warehouse, source, as_of, status="loaded", **more):
    load = {"source": source, "dataset": "swipes", "as_of": as_of, "status": status}
    insert(warehouse, "core.loads", [load | more])


def test_a_failed_publication_comes_first_until_it_is_mended(run, trained_warehouse, campus):
    with trap_writes(trained_warehouse.url, "publishing.nights", "RAISE disk_full USING MESSAGE = 'No room'"):
        assert run("score", "--as-of", campus.as_of).returncode == 1
    status = run("status")
    assert status.stdout.startswith(f"The last run, for {campus.as_of}, failed at ")
    (problem,) = read_problems(status)
    assert "publish did not succeed" in problem and "No room" in problem
    published = {
        model.family: model.published_date for model in read_health(trained_warehouse, Settings()).models
    }
    assert published["early_warning"] == campus.as_of, "readers still have the night's first list"

    run("score", "--as-of", campus.as_of)
    status = run("status")
    assert status.stdout.startswith(f"The last run, for {campus.as_of}, succeeded at ") and not read_problems(
        status
    )
    assert re.search(rf"{campus.as_of} +succeeded +cards [\d,]+ rows.* load cards [\d.]+ s", status.stdout)


def test_a_broken_source_is_one_problem_with_all_its_effects(run, own_campus, tmp_path):
    night = own_campus.as_of + timedelta(days=1)
    own_campus.advance_to(night)
    swipes = tmp_path / "queries/cards/swipes.sql"
    sound = swipes.read_text()
    swipes.write_text("SELECT * FROM gone")
    run("ingest", "--as-of", night)
    run("score", "--as-of", night)
    (problem,) = read_problems(run("status"))
    assert problem.startswith(f"For {night}, the source cards failed at swipes")
    assert re.search(f"The risks of {night} went without its new .*swipes", problem)
    assert "keep their last predictions meanwhile: Term outlook" in problem

    swipes.write_text(sound)
    run("ingest", "--source", "cards", "--as-of", night)
    (problem,) = read_problems(run("status"))
    assert "dapamt" in problem and "studpred score" in problem


def test_every_row_in_quarantine_has_its_reason_on_later_nights(
    campus_warehouse, own_campus, campus_settings
):
    own_campus.advance_to(own_campus.as_of + timedelta(days=1))
    assert run_command("ingest", "--as-of", own_campus.as_of).returncode == 0
    counts = dict(query(campus_warehouse, "SELECT source, count(*) FROM quarantine.rows GROUP BY 1"))
    assert counts
    for source in read_health(campus_warehouse, campus_settings).sources:
        explained = [int(re.search(r"\((\d+)\)$", reason)[1]) for reason in source.quarantine_reasons]
        assert sum(explained) == source.rows_in_quarantine == counts.get(source.name, 0)


def test_one_skipped_night_is_one_problem(trained_warehouse, campus, campus_settings, set_yesterday):
    set_yesterday(campus.as_of)
    assert list_problems(trained_warehouse, campus_settings) == []
    skipped = campus.as_of + timedelta(days=1)
    set_yesterday(skipped)
    health = read_health(trained_warehouse, campus_settings)
    (problem,) = health.problems
    assert "1 night behind" in problem and "cards, moodle, records, survey were last loaded" in problem
    assert health.last_run.endswith(f"None has run for {skipped}.")
    assert health.history.results == {campus.as_of: "succeeded", skipped: "no run"}

    query(trained_warehouse, "UPDATE core.offerings SET end_date = least(end_date, %s)", campus.as_of)
    assert "behind" not in list_problems(trained_warehouse, campus_settings)[0], (
        "no list is due between terms"
    )


def test_a_night_is_not_missed_before_it_has_had_time_to_run():
    noon = time(12)
    # A zone in which it is now between 12:00 and 13:00.
    zone = f"Etc/GMT{datetime.now(Campus().time_zone).hour - noon.hour:+d}"

    def count_days_behind(nightly_time):
        settings = Settings(campus={"time_zone": zone}, operations={"nightly_time": nightly_time})
        return (settings.campus.find_yesterday() - find_due_date(settings)).days

    assert [count_days_behind(time(hour)) for hour in (4, 12, 20)] == [0, 1, 1]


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
    record_load(warehouse, "sound", yesterday - timedelta(days=5))  # an earlier date, rerun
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


def test_a_step_that_was_killed_is_told_from_one_that_is_running(warehouse, settings):
    yesterday = settings.campus.find_yesterday()
    record_load(warehouse, "cards", yesterday)
    query(warehouse, "UPDATE publishing.families SET published_date = %s", yesterday)
    with Database(warehouse.url) as worker, recording(worker, "publish", "", yesterday):
        health = read_health(warehouse, settings)
        assert "is going on" in health.last_run and not health.problems
        query(warehouse, "SELECT pg_terminate_backend(%s, 60000)", worker.connection.info.backend_pid)
    (problem,) = list_problems(warehouse, settings)
    assert "publish did not succeed" in problem and "killed" in problem


@pytest.mark.parametrize("is_in_term", [True, False])
def test_a_new_warehouse_is_not_well_until_a_night_has_run_to_its_end(
    warehouse, settings, run_studpred, is_in_term
):
    assert "Nothing has been loaded" in read_problems(run_studpred("status"))[0]
    yesterday = settings.campus.find_yesterday()
    start = yesterday + timedelta(days=-30 if is_in_term else 30)
    enrol(warehouse, {"a": "ann"}, start=start, end=start + timedelta(days=90))
    record_load(warehouse, "records", yesterday)
    assert "studpred train" in read_problems(run_studpred("status"))[0]
    assert run_studpred("train", "--family", "early_warning").returncode == 0
    if is_in_term:
        assert "published" in read_problems(run_studpred("status"))[0]
    assert run_studpred("score").returncode == 0
    status = run_studpred("status")
    assert read_problems(status) == [] and ("No list is published" in status.stdout) != is_in_term
