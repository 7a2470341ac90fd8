"""After each fault, a rerun gives the tables of an undisturbed run, and readers never notice."""

import pytest

from studpred.warehouse.database import Database
from tests.faults.traps import pause_step, poll_as_reader, trap_writes
from tests.support import query

pytestmark = pytest.mark.slow
at_each_write = pytest.mark.parametrize(
    ("step", "table"),
    [
        ("ingest", "core.daily_activity"),
        ("train", "model.promotions"),
        ("score", "model.scores"),
        ("score", "publishing.student_overview"),
    ],
)


def require_one_clear_message(process, cause):
    errors = process.communicate()[1]
    assert process.returncode == 1 and "Traceback" not in errors, errors
    assert errors.count("Error: ") == 1 and cause in errors, errors


@at_each_write
def test_kill(night, create_database, step, table):
    url = create_database(night.before[step])
    with poll_as_reader(url):
        with pause_step(night, step, url, table) as process:
            process.kill()
        assert night.run(step, url) == night.after[step]


@at_each_write
def test_postgres_restarts(night, server, create_database, step, table):
    url = create_database(night.before[step])
    # PostgreSQL copies a template's sequences as if their next values were logged already. A crash before the
    # next checkpoint would then give those values out twice, which no warehouse built in place can suffer.
    with Database(server.build_url("postgres", user="postgres")) as superuser:
        query(superuser, "CHECKPOINT")
    with poll_as_reader(url):
        with pause_step(night, step, url, table) as process:
            server.stop("immediate")
            process.wait()
            server.start()
        require_one_clear_message(process, "connection")
        assert night.run(step, url) == night.after[step]


@at_each_write
def test_a_full_disk(night, create_database, step, table):
    url = create_database(night.before[step])
    with poll_as_reader(url):
        with trap_writes(url, table, "RAISE disk_full USING MESSAGE = 'No space left on device'"):
            require_one_clear_message(night.start(step, url), "No space left")
        assert night.run(step, url) == night.after[step]


@pytest.mark.parametrize("step", ["ingest", "train", "score"])
def test_two_runs_at_once(night, create_database, step):
    url = create_database(night.before[step])
    with poll_as_reader(url):
        for process in [night.start(step, url), night.start(step, url)]:
            errors = process.communicate()[1]
            assert process.returncode == 0, errors
    assert night.read_state(url) == night.after[step]


def test_a_night_is_scored_during_a_promotion(night, create_database):
    url = create_database(night.before["train"])
    with_old_models = night.run("score", create_database(night.before["train"]))
    with poll_as_reader(url):
        with pause_step(night, "train", url, "model.promotions") as process:
            assert night.run("score", url) == with_old_models
        assert process.returncode == 0
        assert night.run("score", url) == night.after["score"] != with_old_models
