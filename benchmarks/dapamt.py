"""`dapamt` in production against classical methods, each trained on earlier terms and tested on a later one.

    python -m benchmarks.dapamt DATA_FOLDER [cards] [oulad] [simulated]

Campus cards are from DataCastle's student rank competition. OULAD is by Kuzilek, Hlosta and Zdrahal (2017),
CC BY 4.0. The classical methods get all of production's summaries, and are fitted for the very day they score.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from benchmarks import load_public_data
from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.evaluation.experiments.dapamt import describe_students
from studpred.evaluation.experiments.dapamt_baselines import list_baselines, predict_tasks
from studpred.features.dapamt import choose_day
from studpred.local.campus import simulate
from studpred.models.dapamt import FAMILY, inputs
from studpred.pipeline.examples import load_training, match_labels
from studpred.pipeline.import_files import import_file
from studpred.pipeline.ingest import ingest
from studpred.settings import Settings, load_settings
from studpred.settings.training import Training
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database

DAY = inputs.WINDOW_DAYS - 1
RIVALS = ("Bayesian ridge", "Random forest", "Gradient boosting")


def compare(warehouse: Database, settings: Settings, title: str, term_code: str) -> None:
    term = next(term for term in warehouse.fetch("models/training:terms") if term.term_code == term_code)
    eve = term.start_date - timedelta(days=1)
    training, labels = load_training(warehouse, settings, FAMILY, eve)
    model = FAMILY.model.fit(training, labels, settings)
    tasks, earlier = model.meta["tasks"], sorted(set(labels["term_code"]))

    cuts = choose_day(warehouse, [*earlier, term_code], DAY, term.end_date)
    examples = FAMILY.load(warehouse, settings, cuts)
    is_test = examples.rows["term_code"] == term_code
    known = match_labels(examples.rows[~is_test], FAMILY.load_labels(warehouse, settings, eve), FAMILY)
    final = FAMILY.load_labels(warehouse, settings, date.max - timedelta(days=1))
    actual = match_labels(examples.rows[is_test], final, FAMILY)
    test = examples.select(actual.index)

    found = {"Historical average": inputs.average_history(test).fillna(known[tasks].mean())}
    summary = describe_students(examples, inputs.summarise_inputs(examples), known.index, settings)
    for name in RIVALS:
        found[name] = predict_tasks(
            list_baselines(0)[name], summary, known[tasks], summary.loc[actual.index], 0
        )
    found["Production's ridge alone"] = FAMILY.baseline.fit(training, labels, settings).predict(test)
    found["Production"] = model.predict(test)

    table = pd.DataFrame(
        {name: ((side[tasks] - actual[tasks]) ** 2).mean() for name, side in found.items()}
    ).T
    measures = FAMILY.measure(found["Production"], actual)
    table.loc["Coverage of its 80% intervals"] = [
        value for name, value in measures.items() if "coverage" in name
    ]
    heading = f"{title}: MSE after day {DAY + 1} of {term_code} ({len(actual):,} students)"
    print_markdown(f"{heading}, trained on {', '.join(earlier)}", table.rename_axis("Method"))
    print(f"\nProduction is: {model.method}")
    if "AUC of probation" in measures:
        print(f"\nAUC of probation: {measures['AUC of probation']:.3f}")


def report_cards(warehouse: Database, data: Path, folder: Path) -> None:
    load_public_data.load("campus-cards", data, folder, warehouse.url)
    settings = load_settings(folder / "studpred.toml")
    compare(
        warehouse, settings.model_copy(update={"training": Training(history_terms=1)}), "Campus cards", "3"
    )
    compare(warehouse, settings, "Campus cards", "3")
    compare(warehouse, settings, "Campus cards", "2")


def report_oulad(warehouse: Database, data: Path, folder: Path) -> None:
    import_file(warehouse, Settings(), "oulad", data / "oulad-daily", Options())
    for term_code in ("2013J", "2014J"):
        compare(warehouse, Settings(), "OULAD with daily activity", term_code)


def report_simulated(warehouse: Database, data: Path, folder: Path) -> None:
    def create_source(name: str) -> str:
        return load_public_data.create_database(warehouse.url, name)

    campus = simulate(create_source, folder, students=600, seed=0)
    os.environ.update(campus.environment)
    settings = load_settings(campus.settings_file)
    ingest(warehouse, settings, campus.as_of)
    compare(warehouse, settings, "Simulated campus", "2024AUT")


REPORTS: dict[str, Callable[[Database, Path, Path], None]] = {
    "cards": report_cards,
    "oulad": report_oulad,
    "simulated": report_simulated,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help="holds campus-cards/ and oulad-daily/")
    parser.add_argument("names", nargs="*", default=list(REPORTS), metavar="NAME", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(REPORTS):
        parser.error(f"{min(unknown)} is not one of {', '.join(REPORTS)}")
    for name in arguments.names:
        with open_scratch_warehouse() as warehouse, tempfile.TemporaryDirectory() as folder:
            REPORTS[name](warehouse, arguments.data_folder, Path(folder))


if __name__ == "__main__":
    main()
