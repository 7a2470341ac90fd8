"""What is said of a connection that fails, and what is done about a pooler."""

import os
import shutil
import socket
import traceback

import pytest
from hypothesis import given, settings, strategies

from studpred.errors import StudpredError
from studpred.local.postgres import find_free_port
from studpred.warehouse.database import Database
from tests.orchestration.processes import Service, wait_for


@settings(max_examples=60)
@given(strategies.lists(strategies.sampled_from([*"/@?#%:&=,[] '\\é", "%ff", "%00"]), min_size=1, max_size=3))
def test_no_piece_of_a_password_reaches_a_message(server, marks):
    password = "Qzx" + "".join(f"{mark}Qzx" for mark in marks)
    address = server.build_url("postgres").partition("@")[2]
    # hostaddr keeps every attempt on this machine, whatever libpq takes for the host.
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StudpredError) as caught:
        patch.setenv("PGHOSTADDR", "127.0.0.1")
        patch.setenv("PGPORT", address.partition(":")[2].partition("/")[0])
        Database(f"postgresql://studpred:{password}@{address}")
    assert caught.value.__context__ is None
    assert "Qzx" not in "".join(traceback.format_exception_only(caught.value))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda url: url.replace("@", "x@"), "refused the user name or the password"),
        (lambda url: f"{url}_gone", "no database of that name"),
        (lambda url: url.replace("@", "x/y@"), "write / as %2F"),
        (lambda url: f"{url}?sslmode=require", "TLS could not be set up"),
        (lambda _: f"postgresql://127.0.0.1:{find_free_port()}", "nothing is listening"),
    ],
)
def test_the_cause_is_named(server, change, expected):
    with pytest.raises(StudpredError, match=expected):
        Database(change(server.build_url("postgres")))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.parametrize(
    ("mode", "is_round_robin"), [("session", 0), ("transaction", 0), ("transaction", 1), ("statement", 0)]
)
def test_pgbouncer_must_give_each_client_its_own_session(
    warehouse, run_studpred, tmp_path, mode, is_round_robin
):
    real, port = warehouse.connection.info, find_free_port()
    (tmp_path / "users").write_text(f'"{real.user}" "{real.password}"')
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={real.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {tmp_path / 'users'}\n"
        f"pool_mode = {mode}\nserver_round_robin = {is_round_robin}\nmin_pool_size = 2\n"
    )
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    account = "--user nobody" if os.geteuid() == 0 else ""
    with Service(f"{program} {account} pgbouncer.ini", {}, tmp_path) as pooler:
        wait_for(lambda: is_listening(port) or not pooler.is_alive())
        result = run_studpred(
            "migrate", STUDPRED_DATABASE_URL=warehouse.url.replace(f":{real.port}/", f":{port}/")
        )
    if mode == "session":
        assert result.returncode == 0, result.stderr
    else:
        assert result.returncode == 1 and "pool_mode = session" in result.stderr, result.stderr
