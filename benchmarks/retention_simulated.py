"""The retention model through a term and after it, with and without this term's courses, on a simulated campus.

    python -m benchmarks.retention_simulated

No public data has both leavers and coursework, activity and registers. These figures test the machinery, and say
nothing about a real campus.
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.support import open_scratch_server, print_markdown
from studpred.local.campus import simulate
from studpred.models.retention import FAMILY
from studpred.pipeline.backtest import choose_nights
from studpred.pipeline.examples import load_training, match_labels
from studpred.pipeline.ingest import ingest
from studpred.settings import load_settings
from studpred.warehouse.migrations import open_warehouse

TEST_TERMS = ("2023AUT", "2024SPR")
DAYS = (20, 60, 102, 138)  # a term's last day is 102, and its results are in by 133


def main() -> None:
    scored = []
    with (
        tempfile.TemporaryDirectory() as folder,
        open_scratch_server() as server,
        open_warehouse(server.create_database("warehouse")) as warehouse,
    ):
        campus = simulate(server.create_database, Path(folder), students=600, terms=8)
        os.environ.update(campus.environment)
        settings = load_settings(campus.settings_file)
        ingest(warehouse, settings, campus.as_of)
        outcomes = FAMILY.load_labels(warehouse, settings, campus.as_of)
        for term_code in TEST_TERMS:
            eve, cuts = choose_nights(warehouse, FAMILY, term_code, DAYS)
            training, labels = load_training(warehouse, settings, FAMILY, eve)
            model, baseline = (
                method.fit(training, labels, settings) for method in (FAMILY.model, FAMILY.baseline)
            )
            test = FAMILY.load(warehouse, settings, cuts)
            bare = FAMILY.load(
                warehouse, settings, replace(cuts, nights=cuts.nights.assign(reads_courses=False))
            )
            known = test.rows[["day"]].join(match_labels(test.rows, outcomes, FAMILY), how="inner")
            for name, method, examples in (
                ("Baseline", baseline, test),
                ("Records alone", model, bare),
                ("With this term's courses", model, test),
            ):
                scored.append(known.join(method.predict(examples)).assign(Model=name))
    by_day = pd.concat(scored, ignore_index=True).groupby(["day", "Model"])
    table = by_day.apply(lambda rows: pd.Series(FAMILY.measure(rows, rows)))[["AUC", "Brier score"]]
    shares = by_day[["risk", "is_at_risk"]].mean().set_axis(["predicted", "left"], axis="columns")
    print_markdown("Simulated data", table.join(shares).assign(students=by_day.size()))


if __name__ == "__main__":
    main()
