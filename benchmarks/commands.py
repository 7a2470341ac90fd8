"""Runs and times the commands of today's studpred, or of the first release, on one simulated campus."""

import compileall
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import psutil

from studpred.local.campus import SimulatedCampus
from studpred.local.postgres import EmbeddedPostgres
from studpred.warehouse.database import Database

CHECKOUT = Path(__file__).parents[1]
FIRST_RELEASE = "15dbe9a"


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


def measure(work: Callable[[], object]) -> Cost:
    """The memory is the peak of the largest process that the work started. PostgreSQL's is not among them."""
    peak, is_over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not is_over.wait(0.25):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    peak = max(peak, child.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        work()
        return Cost(time.perf_counter() - start, peak / 1e6 or None)
    finally:
        is_over.set()
        watcher.join()


@dataclass(frozen=True)
class Installation:
    """One version of the code, with a warehouse and a folder of its own, which holds its `studpred.toml`."""

    name: str
    code: Path
    folder: Path
    campus: SimulatedCampus
    server: EmbeddedPostgres

    @property
    def environment(self) -> dict[str, str]:
        return self.campus.environment | {
            "PYTHONPATH": str(self.code),
            "STUDPRED_CONFIG": str(self.folder / "studpred.toml"),
            "STUDPRED_DATABASE_URL": self.server.create_database(self.name),
        }

    def start_afresh(self, folder: Path) -> Self:
        return replace(self, name=f"{self.name}_{folder.name}", folder=folder)

    def run(self, *arguments: str) -> Cost:
        environment = os.environ | self.environment

        def run_command() -> None:
            command = [sys.executable, "-m", "studpred", *arguments]
            result = subprocess.run(command, env=environment, cwd=self.folder, capture_output=True, text=True)
            # The simulated campus lives in the past, so `status` rightly finds it stale.
            if result.returncode and arguments != ("status",):
                raise SystemExit(result.stdout + result.stderr)

        cost = measure(run_command)
        print(self.name, *arguments, f"{cost.seconds:.1f} s", file=sys.stderr)
        return cost

    def run_step(self, *arguments: str) -> Cost:
        """Then tidies up as PostgreSQL would during the day, so that its doing so falls in nobody's time."""
        cost = self.run(*arguments, "--as-of", str(self.campus.as_of))
        with Database(self.server.build_url(self.name, "postgres")) as superuser:
            for statement in ("VACUUM (ANALYZE)", "CHECKPOINT"):
                superuser.connection.cursor().execute(statement)
        return cost


def install_today(campus: SimulatedCampus, server: EmbeddedPostgres) -> Installation:
    (campus.settings_file.parent / "lists").mkdir()
    with campus.settings_file.open("a", encoding="utf-8") as settings:
        settings.write('\n[delivery]\nfolder = "lists"\n')
    compileall.compile_dir(CHECKOUT / "studpred", quiet=1)
    return Installation("today", CHECKOUT, campus.settings_file.parent, campus, server)


def install_first_release(campus: SimulatedCampus, server: EmbeddedPostgres) -> Installation:
    """It reads the same sources with its own queries, which leave out attendance, signals and staff."""
    code, folder = (campus.settings_file.parent / name for name in ("first-release", "first-settings"))
    code.mkdir()
    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=CHECKOUT, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=code, check=True)
    compileall.compile_dir(code / "studpred", quiet=1)
    shutil.copytree(code / "sql/campus/queries", folder / "queries")
    settings = re.sub(
        r"^\[(signals\.|delivery)[^[]*", "", campus.settings_file.read_text("utf-8"), flags=re.M
    )
    (folder / "studpred.toml").write_text(settings.replace('"leave"', '"pending"'), "utf-8")
    return Installation("first", code, folder, campus, server)
