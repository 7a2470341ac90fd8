"""The early warning beside three baselines on OULAD, all computed in this run on the same rows.

    python -m benchmarks.early_warning OULAD_FOLDER [--shuffle] [--families]

The folder is imported into a throw-away warehouse, and each term that follows a finished one is replayed by
the code behind `studpred backtest`, with default settings. Needs the `bench` extra.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.early_warning_baselines import KEY, list_training_terms, predict_baselines
from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.features.cohort import ENROLMENT_KEY
from studpred.features.examples import Examples
from studpred.models import EARLY_WARNING, load_family
from studpred.models.risk import measure_risk
from studpred.pipeline.backtest import prepare_backtest
from studpred.pipeline.examples import list_terms
from studpred.pipeline.gate import develop_model
from studpred.pipeline.import_files import import_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database

DAYS = [34, 64, 94, 124]
FEEDERS = ("transfer", "fig", "dapamt")
OURS = "studpred"
SHUFFLES = 5


def keep_signals(examples: Examples, names: tuple[str, ...]) -> Examples:
    others = tuple(f"{name}_" for name in FEEDERS if name not in names)
    return replace(
        examples, rows=examples.rows[[name for name in examples.rows if not name.startswith(others)]]
    )


def shuffle_labels(rows: pd.DataFrame, labels: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each enrolment gets another's outcome, on all of its nights."""
    enrolments = rows.groupby(ENROLMENT_KEY).ngroup()
    outcomes = labels["is_at_risk"].groupby(enrolments).first()
    return labels.assign(is_at_risk=np.random.default_rng(seed).permutation(outcomes)[enrolments])


def replay(
    warehouse: Database, term_code: str, with_shuffles: bool, with_families: bool
) -> Iterator[tuple[str, pd.Series]]:
    """Each variant's name, and its risks by `KEY`."""
    family, settings = load_family(EARLY_WARNING), Settings()
    defaults = settings.training.early_warning_inputs
    loading = Settings.model_validate({"training": {"early_warning_inputs": FEEDERS}})
    training, labels, test = prepare_backtest(
        warehouse, loading if with_families else settings, family, term_code, DAYS
    )
    variants = [(OURS, defaults, labels)]
    if with_families:
        variants += [(f"{OURS} with none", (), labels)]
        variants += [(f"{OURS} with {name}", (name,), labels) for name in FEEDERS if (name,) != defaults]
        variants += [(f"{OURS} with all three", FEEDERS, labels)]
    for seed in range(SHUFFLES * with_shuffles):
        variants += [(f"{OURS}, shuffled labels {seed + 1}", (), shuffle_labels(training.rows, labels, seed))]
    for name, feeders, taught in variants:
        model, _ = develop_model(
            family, keep_signals(training, feeders), taught, settings, list_terms(warehouse)
        )
        yield name, model.predict(test)["risk"].set_axis(pd.MultiIndex.from_frame(test.rows[KEY]))


def measure_cells(risks: pd.DataFrame) -> pd.DataFrame:
    """By model, term and day."""
    cells = {
        (name, *cell): measure_risk(rows[name].to_frame("risk"), rows)
        for name in risks.columns.drop("is_at_risk")
        for cell, rows in risks.reset_index(["term_code", "day"]).groupby(["term_code", "day"])
    }
    return pd.DataFrame.from_dict(cells, orient="index").rename_axis(["Model", "Term", "Day"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds OULAD's seven files")
    parser.add_argument("--shuffle", action="store_true", help="also train on shuffled labels")
    parser.add_argument("--families", action="store_true", help="also add each family's output; slow")
    arguments = parser.parse_args()

    with open_scratch_warehouse() as warehouse:
        import_file(warehouse, Settings(), "oulad", arguments.folder, Options())
        ours = pd.concat(
            pd.DataFrame(dict(replay(warehouse, term_code, arguments.shuffle, arguments.families)))
            for term_code in list_training_terms(arguments.folder)
        )
    baselines = predict_baselines(arguments.folder, DAYS)
    risks = baselines.join(ours, how="outer")
    if risks.isna().any(axis=None):
        raise SystemExit(
            f"The rows differ: studpred has {len(ours):,}, and the baselines {len(baselines):,}."
        )

    cells = measure_cells(risks)
    counts = risks.groupby(["term_code", "day"]).size().rename_axis(["Term", "Day"]).rename("Students")
    print_markdown("Means over terms and days", cells.groupby("Model", sort=False).mean(), digits=4)
    print_markdown(f"{OURS} by term and day", counts.to_frame().join(cells.loc[OURS]))


if __name__ == "__main__":
    main()
