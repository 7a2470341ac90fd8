"""No wait for a lock is without end, and each names who is in the way."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg2
import pytest

from studpred.errors import StudpredError
from studpred.warehouse.database import Database
from studpred.warehouse.waits import Patience
from tests.orchestration.processes import wait_for
from tests.support import insert, query

BRIEF = Patience(step_seconds=600, outsider_seconds=0.1)


@pytest.fixture
def outsider(warehouse):
    """Another login, in an open transaction."""
    login, password = f"ann_{secrets.token_hex(4)}", secrets.token_hex(8)
    query(warehouse, f"CREATE ROLE {login} LOGIN PASSWORD '{password}'")
    query(warehouse, f"GRANT USAGE ON SCHEMA core TO {login}; GRANT ALL ON core.opt_outs TO {login}")
    with closing(
        psycopg2.connect(warehouse.url, user=login, password=password, application_name="Excel")
    ) as ann:
        yield ann


@pytest.mark.parametrize(
    "statement",
    [
        "LOCK core.opt_outs /* Ada Lovelace */",
        "INSERT INTO core.opt_outs (student_id) VALUES ('Ada Lovelace')",
        "SELECT pg_advisory_lock(core.lock_key('publish')) /* Ada Lovelace */",
    ],
    ids=["table", "row", "advisory"],
)
def test_a_wait_for_a_person_ends_and_names_them(warehouse, outsider, statement):
    outsider.cursor().execute(statement)
    warehouse.limit_waits(BRIEF)
    with pytest.raises(StudpredError) as caught, warehouse.lock("publish"):
        insert(warehouse, "core.opt_outs", [{"student_id": "Ada Lovelace"}])
    message = str(caught.value)
    assert (
        f"the login {outsider.info.user} (application Excel, process {outsider.info.backend_pid}), since"
        in message
    )
    assert "Lovelace" not in message
    assert query(warehouse, "SELECT core.is_running('publish')") == [("advisory" in statement,)]


def test_a_command_gives_up_as_the_settings_say(warehouse, run_studpred, tmp_path):
    (tmp_path / "studpred.toml").write_text("[operations]\nlock_timeout_seconds = 0.1")
    with warehouse.transaction():
        query(warehouse, "LOCK model.versions")
        result = run_studpred("models", "list")
    assert result.returncode == 1 and "held by the login studpred" in result.stderr.splitlines()[-1]


def test_a_step_queues_behind_another_while_status_says_so(warehouse, run_studpred, caplog):
    def train():
        with Database(warehouse.url) as second:
            second.limit_waits(BRIEF)
            with second.lock("train fig"):
                return "trained"

    caplog.set_level("INFO")
    with ThreadPoolExecutor() as threads:
        with warehouse.lock("train fig"):
            queued = threads.submit(train)
            wait_for(lambda: "application studpred train fig" in caplog.text)
            wait_for(lambda: warehouse.fetch("warehouse/waits:holders", pid=None)[0].waited_seconds > 0.5)
            status = run_studpred("status")
        assert queued.result() == "trained"
    assert status.returncode == 1 and "studpred train fig is waiting for a lock" in status.stdout


def test_a_wait_for_a_step_ends_too(warehouse):
    with warehouse.lock("publish"), Database(warehouse.url) as second:
        second.limit_waits(Patience(step_seconds=0.1, outsider_seconds=0.1))
        with (
            pytest.raises(StudpredError, match=r"studpred publish.*Let that step end"),
            second.lock("publish"),
        ):
            pass
