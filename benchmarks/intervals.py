"""How often the published 80% intervals hold, on simulated campuses.

    python -m benchmarks.intervals [--seeds 0 1 2] [--students 600]

The models learn from three terms. The fourth is published on four of its nights, and judged by its first results.
"""

import argparse
import os
import tempfile
from datetime import timedelta
from pathlib import Path

import pandas as pd

from benchmarks.support import open_scratch_server, print_markdown
from studpred.features.cohort import OFFERING_KEY
from studpred.features.dapamt import STUDENT_TERM_KEY, load_labels
from studpred.local.campus import simulate
from studpred.local.campus.calendar import Term, list_terms
from studpred.local.postgres import EmbeddedPostgres
from studpred.models import EARLY_WARNING
from studpred.pipeline.ingest import ingest
from studpred.pipeline.publish import publish
from studpred.pipeline.score import score_family
from studpred.pipeline.train import train_family
from studpred.settings import Settings, load_settings
from studpred.warehouse.database import Database
from studpred.warehouse.migrations import open_warehouse
from tests.support import query

DAYS = (14, 35, 63, 91)
FAMILIES = (EARLY_WARNING, "dapamt")
RESULTS_DAYS = 35
FIRST_RESULTS = """
    SELECT term_code, course_code, student_id, outcome, credits
    FROM core.standings(%s) JOIN core.offerings USING (term_code, course_code)
"""
OWN_OUTPUTS = """
    SELECT outputs || jsonb_build_object('term_code', term_code, 'student_id', student_id) AS outputs
    FROM model.scores WHERE run_id = (SELECT max(run_id) FROM model.score_runs WHERE family = 'dapamt')
"""


def read(warehouse: Database, statement: str, *parameters: object) -> pd.DataFrame:
    return pd.DataFrame(query(warehouse, statement, *parameters))


def judge(table: pd.DataFrame, name: str, actual: pd.Series, chance: str | None = None) -> pd.DataFrame:
    stated = table[chance].astype(float) if chance else 0.8
    found = (
        table[[name, f"{name}_low", f"{name}_high"]].astype(float).set_axis(["given", "low", "high"], axis=1)
    )
    found = found.assign(actual=actual, stated=stated).dropna()
    return found.assign(covered=found["actual"].between(found["low"] - 1e-6, found["high"] + 1e-6))


def judge_probation(table: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"given": table["probation_risk"].astype(float), "actual": labels["is_on_probation"]}
    ).dropna()


def judge_night(warehouse: Database, results: pd.DataFrame, labels: pd.DataFrame) -> dict[str, pd.DataFrame]:
    outlook = read(warehouse, "SELECT * FROM reporting.term_outlook").set_index(STUDENT_TERM_KEY)
    progression = read(warehouse, "SELECT * FROM reporting.progression").set_index(STUDENT_TERM_KEY)
    summary = read(warehouse, "SELECT * FROM reporting.course_summary").set_index(OFFERING_KEY)
    scored = read(
        warehouse, "SELECT term_code, course_code, student_id FROM reporting.course_risk WHERE risk >= 0"
    )
    progression = progression[progression.index.isin(outlook.index)]

    # Someone who goes on leave, or has no result, is judged neither way.
    results = results.assign(is_open=results["outcome"].isin(["leave", "pending"]))
    by_term = results.assign(
        failed=results["outcome"] == "failed", lost=results["credits"] * (results["outcome"] != "passed")
    ).groupby(STUDENT_TERM_KEY)
    totals = by_term[["failed", "lost", "credits"]].sum()[~by_term["is_open"].any()]
    earned = totals["credits"] - totals["lost"]
    earned_before = progression["expected_year_credits"] - progression["expected_credits"]
    outcomes = results.merge(scored).set_index(OFFERING_KEY)["outcome"]
    in_class = {name: outcomes.eq(name).groupby(OFFERING_KEY).sum() for name in ("failed", "withdrawn")}
    alone = pd.json_normalize([row.outputs for row in query(warehouse, OWN_OUTPUTS)]).set_index(
        STUDENT_TERM_KEY
    )
    return {
        "Average": judge(outlook, "average", labels["average"]),
        "Loans": judge(outlook, "loans", labels["loans"]),
        "Failed courses": judge(outlook, "failed_courses", totals["failed"], "failed_courses_range_chance"),
        "Credits": judge(progression, "expected_credits", earned, "credits_range_chance"),
        "The year's credits": judge(
            progression,
            "expected_year_credits",
            (earned + earned_before).round(),
            "year_credits_range_chance",
        ),
        "A class's failures": judge(
            summary, "expected_failures", in_class["failed"], "failures_range_chance"
        ),
        "A class's withdrawals": judge(
            summary, "expected_withdrawals", in_class["withdrawn"], "withdrawals_range_chance"
        ),
        "Probation": judge_probation(outlook, labels),
        "Average, by dapamt alone": judge(alone, "average", labels["average"]),
        "Failed courses, by dapamt alone": judge(alone, "failed_courses", totals["failed"]),
        "Probation, by dapamt alone": judge_probation(alone, labels),
    }


def replay_term(warehouse: Database, settings: Settings, term: Term) -> pd.DataFrame:
    for name in FAMILIES:
        train_family(warehouse, settings, name, term.start_date - timedelta(1))
    end = term.end_date + timedelta(RESULTS_DAYS)
    results = read(warehouse, FIRST_RESULTS, end)
    labels = load_labels(warehouse, settings, end).set_index(STUDENT_TERM_KEY)
    nights = []
    for day in DAYS:
        for name in FAMILIES:
            score_family(warehouse, settings, name, term.find_date(day))
        publish(warehouse, settings, term.find_date(day))
        for quantity, judged in judge_night(warehouse, results, labels).items():
            nights.append(judged.reset_index(drop=True).assign(quantity=quantity, day=day))
    return pd.concat(nights)


def replay_campus(server: EmbeddedPostgres, students: int, seed: int) -> pd.DataFrame:
    term = list_terms(4)[-1]
    with tempfile.TemporaryDirectory() as folder:
        campus = simulate(
            lambda name: server.create_database(f"{name}_{seed}"),
            Path(folder),
            students=students,
            seed=seed,
            as_of=term.end_date + timedelta(RESULTS_DAYS),
        )
        os.environ.update(campus.environment)
        settings = load_settings(campus.settings_file)
        with open_warehouse(server.create_database(f"warehouse_{seed}")) as warehouse:
            ingest(warehouse, settings, campus.as_of)
            return replay_term(warehouse, settings, term).assign(seed=seed)


def report(rows: pd.DataFrame) -> None:
    rows = rows.astype({"covered": float}).assign(squared_error=(rows["given"] - rows["actual"]) ** 2)
    table = rows.groupby("quantity", sort=False)[
        ["covered", "stated", "given", "actual", "squared_error"]
    ].mean()
    print_markdown("Means over the campuses and nights", table)
    for column in ("day", "seed"):
        print_markdown(f"Covered, by {column}", rows.pivot_table("covered", "quantity", column, sort=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--students", type=int, default=600)
    arguments = parser.parse_args()
    with open_scratch_server() as server:
        report(pd.concat(replay_campus(server, arguments.students, seed) for seed in arguments.seeds))


if __name__ == "__main__":
    main()
