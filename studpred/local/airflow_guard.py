"""Runs Airflow's services, and ends them and all their children when the command that wanted them ends.

It is a process of its own, so that it does so even when the command is killed with no chance to tidy up:
`python -m studpred.local.airflow_guard POSTGRES_FOLDER SERVICE...`, as the leader of a new session.
"""

import os
import select
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

from studpred.local.postgres import EmbeddedPostgres


def kill_followers(session_id: int) -> None:
    """Kills all of a session but its leader. Tasks leave the process group, but not the session.

    There is nothing to gain by asking first: all state is in PostgreSQL, and every step is safe to kill.
    """
    while members := _list_followers(session_id):
        for member in members:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        time.sleep(0.05)


def _list_followers(session_id: int) -> list[psutil.Process]:
    members = []
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            is_member = os.getsid(process.pid) == session_id and process.pid != session_id
            if is_member and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def _launch(command: str) -> subprocess.Popen[bytes]:
    # The services inherit the lock that tells a later run that they are still alive.
    arguments = [sys.executable, "-m", "airflow", *command.split()]
    return subprocess.Popen(arguments, stdin=subprocess.DEVNULL, close_fds=False)


def _wait_for_any(processes: list[subprocess.Popen[bytes]]) -> int | None:
    """The first exit status, or None once the command has gone: only it holds our standard input open."""
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        for process in processes:
            if process.poll() is not None:
                return process.returncode
    return None


def guard(postgres_folder: Path, services: list[str]) -> None:
    with EmbeddedPostgres(postgres_folder).running():
        try:
            if _wait_for_any([_launch("db migrate")]) == 0:
                _wait_for_any([_launch(service) for service in services])
        finally:
            kill_followers(os.getpid())


if __name__ == "__main__":
    guard(Path(sys.argv[1]), sys.argv[2:])
