"""A source on a standby, or on a PostgreSQL that is too old, is told what to change."""

import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlsplit

import pytest

from studpred.errors import StudpredError
from studpred.local.postgres import EmbeddedPostgres
from studpred.pipeline.tasks import may_pass
from studpred.warehouse.database import Database
from tests.ingest.college import TABLES
from tests.orchestration.processes import wait_for
from tests.support import query


@pytest.fixture
def replicated(home):
    """The URLs of a database, and of its copy on a hot standby that waits for no reader."""
    primary, standby = EmbeddedPostgres(home / "primary"), EmbeddedPostgres(home / "standby")
    with primary.running(), Database(primary.create_database("college")) as source:
        query(source, TABLES)
    subprocess.run(["cp", "-a", primary.folder, standby.folder], check=True)
    (standby.data / "standby.signal").touch()
    with primary.running():
        with (standby.data / "postgresql.conf").open("a") as configuration:
            configuration.write(
                f"primary_conninfo = '{primary.build_url('', 'postgres')}'\nmax_standby_streaming_delay = 0\n"
            )
        with standby.running():
            yield primary.build_url("college"), standby.build_url("college")


@pytest.mark.slow
def test_a_conflict_with_recovery_names_the_setting_and_is_tried_again(college, replicated, monkeypatch):
    primary_url, standby_url = replicated
    monkeypatch.setenv("STUDPRED_COLLEGE_URL", standby_url)
    college.offer(students="SELECT students.* FROM students, pg_sleep(120)")
    with ThreadPoolExecutor() as threads, Database(primary_url) as primary, Database(standby_url) as standby:
        loading = threads.submit(college.load)
        wait_for(
            lambda: (
                loading.done() or query(standby, "SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'")
            )
        )
        query(primary, "ALTER TABLE students ADD note text")
        with pytest.raises(
            StudpredError, match=r"conflict with recovery\. Set hot_standby_feedback"
        ) as failure:
            loading.result()
    assert may_pass(failure.value)
    college.offer(students="SELECT student_id FROM students")
    college.load()
    assert college.read("SELECT count(*) FROM core.students") == [3]


def test_a_server_that_is_too_old_is_not_told_to_correct_its_query(college, monkeypatch):
    """PostgreSQL 11 is hard to come by, so a relay has the test's own server announce that version."""
    address = urlsplit(college.source.url)
    announced = b"server_version\0%d" % (college.source.connection.server_version // 10_000)

    def relay(sender, receiver):
        with suppress(OSError):
            while data := sender.recv(8192):
                receiver.sendall(data.replace(announced, b"server_version\00011"))

    def serve():
        with (
            listener.accept()[0] as client,
            socket.create_connection((address.hostname, address.port)) as server,
        ):
            threading.Thread(target=relay, args=(client, server), daemon=True).start()
            relay(server, client)

    college.offer(students="SELECT student_id, newer_function() AS full_name FROM students")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        url = college.source.url.replace(f":{address.port}/", f":{listener.getsockname()[1]}/")
        monkeypatch.setenv("STUDPRED_COLLEGE_URL", url)
        with pytest.raises(
            StudpredError, match=r"runs PostgreSQL 11\. A source must be PostgreSQL 12 or later"
        ):
            college.load()
