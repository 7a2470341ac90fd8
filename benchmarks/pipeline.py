"""Every command's time and memory on simulated campuses, beside the first release's on the same sources.

    python -m benchmarks.pipeline [--quick] [--students 5000 20000 50000] [--seed 2028]

This is `make bench` and `make bench-quick`. Times are by the clock, since much of the work is PostgreSQL's, so run
nothing else meanwhile.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import pandas as pd

from benchmarks.commands import Cost, Installation, install_first_release, install_today, measure
from benchmarks.first_load import compare_first_load
from benchmarks.imports import write_samples
from benchmarks.support import open_scratch_server, print_markdown
from studpred.local.airflow import start_airflow
from studpred.local.campus import simulate
from studpred.models import FAMILY_NAMES
from studpred.reporting.tables import read_watchlist
from studpred.warehouse.database import Database

TERMS, NIGHTS = 4, 3
# Above this, the first release would take most of the run.
MOST_COMPARED_STUDENTS = 20_000
NIGHT_STEPS = {"ingest": "A night's `ingest`", "score": "A night's `score`"}


class Bench:
    """Runs each command in today's code and then, if it has that command, in the first release."""

    def __init__(self, sides: list[Installation]) -> None:
        self.sides, self.today, self.campus = sides, sides[0], sides[0].campus
        self.costs: dict[str, list[Cost]] = {}

    def time_step(self, label: str, *arguments: str) -> None:
        self.costs[label] = [side.run_step(*arguments) for side in self.sides]

    def time_command(self, label: str, *arguments: str) -> None:
        self.costs[label] = [side.run(*arguments) for side in self.sides]

    def time_start(self) -> None:
        self.time_step("The first `ingest`", "ingest")
        self.time_step("`train`", "train")
        self.time_step("The first `score`", "score")

    def time_nights(self) -> None:
        """The middle one of several."""
        nights = defaultdict(list)
        for _ in range(NIGHTS):
            self.campus.advance_to(self.campus.as_of + timedelta(days=1))
            for step, label in NIGHT_STEPS.items():
                self.time_step(label, step)
                nights[label].append(self.costs[label])
            steps = zip(*(self.costs[label] for label in NIGHT_STEPS.values()), strict=True)
            nights["A night, both steps"].append([Cost(sum(cost.seconds for cost in own)) for own in steps])
        for label, costs in nights.items():
            by_side = zip(*costs, strict=True)
            self.costs[label] = [sorted(own, key=lambda cost: cost.seconds)[NIGHTS // 2] for own in by_side]

    def time_reviews(self) -> None:
        self.time_command("`backtest`", "backtest", "--term", self.campus.terms[-2].code)
        self.time_step("`check`", "check")
        self.time_step("`reconcile`", "reconcile")

    def time_readers(self) -> None:
        with Database(self.today.environment["STUDPRED_DATABASE_URL"]) as warehouse:
            student_id = read_watchlist(warehouse, 1)[0].student_id
        self.time_command("`status`", "status")
        self.time_command("`report`", "report")
        self.time_command("`export course_risk`, CSV", "export", "course_risk", "--output", "risk.csv")
        self.time_command("`export student_watchlist`, Excel", "export", "student_watchlist")
        self.costs["`deliver`, every weekly list"] = [self.today.run_step("deliver")]
        self.time_command("`student show`", "student", "show", student_id)
        self.time_command("`student erase`", "student", "erase", "--yes", student_id)
        self.time_command("`--help`", "--help")

    def time_imports(self, students: int, seed: int) -> None:
        folder = self.today.folder / "files"
        sides = [side.start_afresh(folder) for side in self.sides]
        commands = write_samples(folder, students, seed)
        for side in sides:
            side.run("migrate")
        for label, arguments in commands.items():
            self.costs[label] = [
                side.run(*arguments) for side in (sides[:1] if "folder" in arguments else sides)
            ]

    def time_experiments(self) -> None:
        for name in FAMILY_NAMES[:4]:
            self.costs[f"`experiment {name}`"] = [self.today.run_step("experiment", name)]

    def time_airflow(self) -> None:
        self.campus.advance_to(self.campus.as_of + timedelta(days=1))
        with start_airflow(self.today.folder.parent / "airflow", self.today.environment) as airflow:
            self.costs["A night in Airflow"] = [measure(partial(airflow.run_night, self.campus.as_of))]

    def tabulate(self) -> pd.DataFrame:
        lines = {
            label: {
                "Seconds": ours.seconds,
                "MB": ours.megabytes,
                "First release, s": old[0].seconds if old else None,
            }
            for label, (ours, *old) in self.costs.items()
        }
        table = pd.DataFrame(lines, dtype=float).T.rename_axis("Work")
        table["Times faster"] = (table["First release, s"] / table["Seconds"]).map("{:.2f}".format, "ignore")
        return table.assign(MB=table["MB"].round().astype("Int64")).dropna(axis="columns", how="all")


@contextmanager
def open_bench(students: int, seed: int, terms: int, *, is_compared: bool) -> Iterator[Bench]:
    with open_scratch_server() as server:
        folder = server.folder.parent / "campus"
        campus = simulate(server.create_database, folder, students, seed, terms)
        installers = [install_today, install_first_release] if is_compared else [install_today]
        yield Bench([install(campus, server) for install in installers])


def time_campus(students: int, seed: int, *, is_smallest: bool, is_quick: bool) -> pd.DataFrame:
    title = f"{students:,} simulated students"
    with open_bench(students, seed, TERMS, is_compared=students <= MOST_COMPARED_STUDENTS) as bench:
        if is_smallest:
            print_markdown(f"{title}: Moodle's log", compare_first_load(bench.campus, bench.today.server), 2)
        bench.time_start()
        bench.time_nights()
        bench.time_reviews()
        bench.time_readers()
        bench.time_imports(students, seed)
        if not is_quick:
            bench.time_airflow()
            bench.time_experiments()
    print_markdown(title, table := bench.tabulate(), digits=1)
    return table


def time_long_history(students: int, seed: int) -> pd.DataFrame:
    with open_bench(students, seed, 4 * TERMS, is_compared=False) as bench:
        bench.time_start()
        bench.time_nights()
    return bench.tabulate()


def print_growth(title: str, before: pd.DataFrame, after: pd.DataFrame) -> None:
    ratios = (after["Seconds"] / before["Seconds"]).map("{:.2f}".format)
    table = before[["Seconds", "MB"]].join(after[["Seconds", "MB"]], how="inner", rsuffix=", after")
    print_markdown(title, table.assign(Ratio=ratios), digits=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="Leave out history, Airflow and experiments.")
    parser.add_argument("--students", type=int, nargs="+", help="Rising. With --quick, the default is 2000.")
    parser.add_argument("--seed", type=int, default=2028)
    options = parser.parse_args()
    small, *larger = options.students or ([2000] if options.quick else [5000, 20_000, 50_000])
    usual = time_campus(small, options.seed, is_smallest=True, is_quick=options.quick)
    if not options.quick:
        print_growth(f"From {TERMS} terms to {4 * TERMS}", usual, time_long_history(small, options.seed))
    for students in larger:
        table = time_campus(students, options.seed, is_smallest=False, is_quick=options.quick)
        print_growth(f"From {small:,} students to {students:,}", usual, table)


if __name__ == "__main__":
    main()
