"""Every step's time and peak memory, through the commands and the DAGs, on simulated campuses of two sizes.

    python -m benchmarks.pipeline [--students 5000 50000] [--seed 2027]

This is `make bench`. It also runs the baselines, and a night with four times the history. Times are by the
clock, since much of the work is PostgreSQL's, so run nothing else meanwhile.
"""

import argparse
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import pandas as pd
import psutil

from benchmarks.first_load import SAMPLE_ROWS, compare_first_load
from benchmarks.support import open_scratch_server, print_markdown
from studpred.local.airflow import start_airflow
from studpred.local.campus import SimulatedCampus, simulate
from studpred.local.postgres import EmbeddedPostgres
from studpred.orchestration import NIGHTLY, TERM_END
from studpred.reporting.tables import read_watchlist
from studpred.warehouse.database import Database

TERMS = 4


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


def measure(work: Callable[[], object]) -> Cost:
    """The memory is the peak of the largest process that the work started. PostgreSQL's is not among them."""
    peak, is_over = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not is_over.wait(0.1):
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


class Bench:
    """One simulated campus, with a warehouse for the commands and another for the DAGs."""

    def __init__(self, server: EmbeddedPostgres, students: int, seed: int, terms: int) -> None:
        self.server, self.folder = server, server.folder.parent
        self.campus: SimulatedCampus = simulate(server.create_database, self.folder, students, seed, terms)
        self.url = server.create_database("commands")

    def run(self, *arguments: str) -> Cost:
        def run_command() -> None:
            result = subprocess.run(
                [sys.executable, "-m", "studpred", *arguments],
                env={**os.environ, **self.campus.environment, "STUDPRED_DATABASE_URL": self.url},
                cwd=self.folder,
                capture_output=True,
                text=True,
            )
            # The simulated campus lives in the past, so `status` rightly finds it stale.
            if result.returncode and arguments != ("status",):
                raise SystemExit(result.stderr)

        cost = measure(run_command)
        print("studpred", *arguments, cost, file=sys.stderr)
        return cost

    def run_step(self, step: str) -> Cost:
        return self.run(step, "--as-of", str(self.campus.as_of))

    def move_on(self) -> None:
        self.campus.advance_to(self.campus.as_of + timedelta(days=1))

    def time_start(self) -> dict[str, Cost]:
        return {"`ingest`, the first load": self.run_step("ingest"), "`train`": self.run_step("train")}

    def time_steady_night(self) -> dict[str, Cost]:
        """The second night, since the first still has some of the first load to tidy."""
        self.run_step("ingest")
        self.run_step("score")
        self.move_on()
        return {f"`{step}`, a night": self.run_step(step) for step in ("ingest", "score")}

    def time_readers(self) -> dict[str, Cost]:
        with Database(self.url) as warehouse:
            student_id = read_watchlist(warehouse, 1)[0].student_id
        return {
            "`check`": self.run_step("check"),
            "`reconcile`": self.run_step("reconcile"),
            "`status`": self.run("status"),
            "`report`": self.run("report"),
            "`export course_risk`, CSV": self.run("export", "course_risk", "--output", "risk.csv"),
            "`export student_watchlist`, Excel": self.run("export", "student_watchlist"),
            "`student show`": self.run("student", "show", student_id),
            "`student erase`": self.run("student", "erase", "--yes", student_id),
            "`--help`": self.run("--help"),
        }

    def time_dags(self, label: str, *dag_ids: str) -> dict[str, Cost]:
        """The whole night, then the longest task of each step of these DAGs."""
        environment = {
            **self.campus.environment,
            "STUDPRED_DATABASE_URL": self.server.create_database("dags"),
        }
        with start_airflow(self.folder / "airflow", environment) as airflow:
            costs = {label: measure(partial(airflow.run_night, self.campus.as_of))}
            for dag_id in dag_ids:
                path = f"dags/{dag_id}/dagRuns/~/taskInstances?order_by=start_date"
                tasks = pd.DataFrame(airflow.call("GET", path)["task_instances"]).query("operator == 'Step'")
                longest = tasks.groupby("task_id", sort=False)["duration"].max()
                costs |= {f"`{dag_id}.{task_id}`": Cost(seconds) for task_id, seconds in longest.items()}
        print(costs, file=sys.stderr)
        return costs


def time_campus(students: int, seed: int, *, with_first_load: bool) -> dict[str, Cost]:
    with open_scratch_server() as server:
        bench, title = Bench(server, students, seed, TERMS), f"{students:,} simulated students"
        if with_first_load:
            print_markdown(
                f"{title}. The usual pipeline is scaled from {SAMPLE_ROWS:,} rows a table",
                compare_first_load(bench.campus, server),
                digits=1,
            )
        costs = bench.time_start()
        dags = bench.time_dags("DAGs: the first night, with training", TERM_END)
        bench.move_on()
        dags |= bench.time_dags("DAGs: a night", NIGHTLY)
        costs |= bench.time_steady_night()
        return costs | bench.time_readers() | dags


def time_long_history(students: int, seed: int) -> dict[str, Cost]:
    with open_scratch_server() as server:
        bench = Bench(server, students, seed, 4 * TERMS)
        bench.time_start()
        bench.move_on()
        return bench.time_steady_night()


def tabulate(cases: dict[str, dict[str, Cost]]) -> pd.DataFrame:
    """A row for each step of the last case, ending in its time over the first case's."""
    frames = {name: pd.DataFrame(costs.values(), list(costs)) for name, costs in cases.items()}
    first, last = frames[next(iter(frames))], frames[next(reversed(frames))]
    columns = {}
    for name, frame in frames.items():
        columns[f"{name}, s"] = frame["seconds"]
        columns[f"{name}, MB"] = frame["megabytes"].astype(float).round().astype("Int64")
    table = pd.DataFrame(columns).assign(Ratio=(last["seconds"] / first["seconds"]).map("{:.2f}".format))
    return table.loc[last.index].rename_axis("Step")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--students", type=int, nargs=2, default=[5000, 50_000])
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    small, large = options.students
    usual = time_campus(small, options.seed, with_first_load=True)
    histories = {f"{TERMS} terms": usual, f"{4 * TERMS} terms": time_long_history(small, options.seed)}
    print_markdown(f"{small:,} simulated students, by history", tabulate(histories), digits=1)
    sizes = {f"{small:,}": usual, f"{large:,}": time_campus(large, options.seed, with_first_load=False)}
    print_markdown("Commands and DAGs, by number of simulated students", tabulate(sizes), digits=1)


if __name__ == "__main__":
    main()
