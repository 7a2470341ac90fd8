"""The early warning beside its rivals on five real campuses, all computed in this run on the same rows.

    python -m benchmarks.early_warning DATA_FOLDER [--only NAME ...] [--gate]

The folder holds `campuses/NAME/`, `oulad/` and `oulad-daily/`. Each is imported into a throw-away warehouse and
replayed by the code behind `studpred backtest`, with default settings. Needs the `bench` extra.
"""

import argparse
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks import campus_baselines, oulad_baselines
from benchmarks.campus_baselines import KEY
from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.models import EARLY_WARNING
from studpred.models.early_warning import FAMILY
from studpred.models.early_warning.inputs import build_inputs, compute_progress
from studpred.models.early_warning.topics import TOPICS
from studpred.models.risk import measure_risk
from studpred.pipeline.backtest import backtest, choose_nights, load_test
from studpred.pipeline.examples import list_terms, load_training
from studpred.pipeline.gate import NOISE_LIMIT, identify_people, measure_lead, run_trial
from studpred.pipeline.import_files import import_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database

OURS, SIMPLE, NO_HISTORY = "studpred", "studpred's simple baseline", "studpred with no history"
# The lead over the baseline, in standard errors, past which each rule lets the full model serve.
GATE_RULES = {
    "if better beyond noise": NOISE_LIMIT,
    "if better": 0,
    "unless worse beyond noise": -NOISE_LIMIT,
}


@dataclass(frozen=True)
class Campus:
    folder: str
    term_codes: list[str]
    days: list[int]
    is_tried_without_history: bool = False

    @property
    def is_oulad(self) -> bool:
        return self.folder.startswith("oulad")


CAMPUSES = {
    "tartu": Campus("campuses/tartu", ["B"], [21, 42, 70, 98], True),
    "ufrn-programming": Campus(
        "campuses/ufrn-programming", ["2018-1", "2018-2", "2019-1"], [20, 41, 76, 104], True
    ),
    "ufrn-degree": Campus("campuses/ufrn-degree", ["2015-2", "2016-1", "2016-2"], [19, 38, 63, 88]),
    "ohio": Campus(
        "campuses/ohio",
        [f"{year}-{term}" for year in (2022, 2023, 2024) for term in ("SP", "AU")],
        [17, 34, 56, 78],
    ),
    "oulad": Campus("oulad", ["2013J", "2014B", "2014J"], [34, 64, 94, 124]),
    "oulad-daily": Campus("oulad-daily", ["2013J", "2014J"], [7, 14, 21]),
}


def replay(warehouse: Database, term_codes: list[str], days: list[int]) -> pd.DataFrame:
    result = backtest(warehouse, Settings(), EARLY_WARNING, term_codes, days)
    risks = {OURS: result.predictions["risk"], SIMPLE: result.baseline.reindex(columns=["risk"])["risk"]}
    return result.rows[KEY].assign(**risks).set_index(KEY)


def replay_alone(folder: Path, term_code: str, days: list[int]) -> pd.Series:
    """In a warehouse that holds only this term, so not even the students' own earlier results are known."""
    with tempfile.TemporaryDirectory() as copy, open_scratch_warehouse() as warehouse:
        for path in folder.glob("*.csv"):
            table = pd.read_csv(path, dtype=str)
            if "term_code" in table:
                table[table["term_code"] == term_code].to_csv(Path(copy, path.name), index=False)
            else:
                shutil.copy(path, copy)
        import_file(warehouse, Settings(), "folder", Path(copy), Options())
        return replay(warehouse, [term_code], days)[OURS]


def replay_variants(warehouse: Database, campus: Campus, term_code: str, *, with_gates: bool) -> pd.DataFrame:
    """LightGBM on our own inputs, and what each rule for the gate would have served."""
    settings = Settings()
    eve, cuts = choose_nights(warehouse, FAMILY, term_code, campus.days)
    training, labels = load_training(warehouse, settings, FAMILY, eve)
    test = load_test(warehouse, settings, FAMILY, cuts)
    risks = test.rows[KEY]
    if campus.is_oulad:
        names = list(build_inputs(training.rows, TOPICS))
        courses = pd.CategoricalDtype(training.rows["course_code"].unique())
        inputs, test_inputs = (
            build_inputs(rows, TOPICS, names)
            .set_axis(range(len(names)), axis="columns")
            .assign(progress=compute_progress(rows), course=rows["course_code"].astype(courses))
            .rename(columns=str)
            for rows in (training.rows, test.rows)
        )
        booster = LGBMClassifier(verbose=-1, random_state=0, n_jobs=1, **oulad_baselines.TUNED)
        booster.fit(inputs, labels["is_at_risk"])
        risks["Tuned LightGBM on our inputs"] = booster.predict_proba(test_inputs)[:, 1]
    if with_gates:
        trial = run_trial(FAMILY, training, labels, settings, list_terms(warehouse), None)
        losses = [FAMILY.compute_losses(trial.predictions[side], trial.labels) for side in trial.predictions]
        lead = measure_lead(*reversed(losses), identify_people(trial.rows, FAMILY)) if losses else 0
        full, simple = (
            side.fit(training, labels, settings).predict(test) for side in (FAMILY.model, FAMILY.baseline)
        )
        for rule, limit in GATE_RULES.items():
            risks[f"Full model {rule}"] = (full if lead > limit else simple)["risk"]
    return risks.set_index(KEY)


def compare(data: Path, campus: Campus, *, with_gates: bool) -> pd.DataFrame:
    """By `KEY`: `is_at_risk`, and each model's risk."""
    folder = data / campus.folder
    with open_scratch_warehouse() as warehouse:
        import_file(warehouse, Settings(), "oulad" if campus.is_oulad else "folder", folder, Options())
        ours = replay(warehouse, campus.term_codes, campus.days)
        if campus.is_oulad or with_gates:
            variants = (
                replay_variants(warehouse, campus, code, with_gates=with_gates) for code in campus.term_codes
            )
            ours = ours.join(pd.concat(variants))
    if campus.is_tried_without_history:
        ours[NO_HISTORY] = pd.concat(replay_alone(folder, code, campus.days) for code in campus.term_codes)
    if campus.is_oulad:
        rivals = oulad_baselines.predict_baselines(folder, campus.days)
    else:
        rivals = campus_baselines.predict_baselines(folder, campus.term_codes, campus.days)
    risks = ours.join(rivals, how="outer")
    if risks.isna().any(axis=None):
        raise SystemExit(f"The rows differ: studpred has {len(ours):,}, and its rivals {len(rivals):,}.")
    return risks


def measure_cells(risks: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    figures = {
        (name, *key): measure_risk(rows[name].to_frame("risk"), rows)
        for name in risks.columns.drop("is_at_risk")
        for key, rows in risks.reset_index().groupby(cell)
    }
    return pd.DataFrame.from_dict(figures, orient="index").rename_axis(["Model", *cell]).iloc[:, :4]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=CAMPUSES, default=list(CAMPUSES))
    parser.add_argument("--gate", action="store_true", help="also compare rules for the gate")
    arguments = parser.parse_args()
    for name in arguments.only:
        campus = CAMPUSES[name]
        risks = compare(arguments.data, campus, with_gates=arguments.gate)
        # OULAD's terms are each large enough to measure alone. The others' are pooled.
        cells = measure_cells(risks, ["term_code", "day"] if campus.is_oulad else ["day"])
        print_markdown(f"{name}: {len(risks):,} rows", cells.groupby("Model", sort=False).mean(), digits=4)
        print_markdown(
            f"{name}: AUC by day", cells["AUC"].groupby(["Model", "day"], sort=False).mean().unstack()
        )


if __name__ == "__main__":
    main()
