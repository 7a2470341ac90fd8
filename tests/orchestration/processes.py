"""Starts, watches and ends the processes that these tests need."""

import os
import shlex
import subprocess
import time
from contextlib import suppress

import psutil

from studpred.local.airflow_guard import kill_followers

PATIENCE_SECONDS = 1500


def wait_for(find, pause=lambda: time.sleep(0.2)):
    """The first truthy result of `find`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        pause()
    return found


def list_processes_in(folder):
    """Airflow's services work in its home, and PostgreSQL's in their data folder."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd().startswith(str(folder)) or any(
                str(folder) in part for part in process.cmdline()
            ):
                found.append(process.cmdline())
    return found


class Service:
    """A command in a session and folder of its own, as in a container."""

    def __init__(self, command, environment, folder):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.environment = os.environ | {name: str(value) for name, value in environment.items()}
        self.log_file = folder / "service.log"
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                shlex.split(command),
                env=self.environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def is_alive(self):
        return self.process.poll() is None

    def complete(self):
        assert self.process.wait() == 0, self.log_file.read_text()[-3000:]

    def kill(self):
        """With all its children, and no warning."""
        if self.process.returncode is None:
            self.process.kill()
            kill_followers(self.process.pid)
            self.process.wait()
