"""The production transfer network on later terms of OULAD, beside training from scratch and the paper's recipe.

    python -m benchmarks.transfer DATA_FOLDER

Each test term is scored by models that know only the terms that had ended when it began.
"""

import argparse
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.evaluation.experiments.output import track
from studpred.features.cohort import ENROLMENT_KEY, OFFERING_KEY, Cuts, choose_running, load_outcomes
from studpred.features.examples import Examples
from studpred.features.transfer_paper import load_raw_counts
from studpred.models.risk import measure_risk
from studpred.models.transfer import FAMILY, paper
from studpred.models.transfer.network import append_ones, compute_logits
from studpred.pipeline.examples import load_training, match_labels
from studpred.pipeline.import_files import import_file
from studpred.settings import Settings
from studpred.sources.files.options import Options
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

TEST_TERMS = {"2013J": date(2013, 10, 1), "2014B": date(2014, 2, 1), "2014J": date(2014, 10, 1)}
DAYS = (34, 64, 94, 124)
END = date(2015, 12, 31)
SOURCE_EPOCHS, TUNING_EPOCHS = 150, 100  # the paper's best rung
PRODUCTION, SCRATCH, RECIPE = "production", "from scratch, same inputs", "the paper's recipe"
SETTINGS = Settings()


def select(examples: Examples, labels: pd.DataFrame, is_kept: pd.Series) -> tuple[Examples, pd.DataFrame]:
    return examples.select(labels.index[is_kept]), labels[is_kept]


def predict_with_scaled_inputs(training: Examples, labels: pd.DataFrame, test: Examples) -> pd.DataFrame:
    """Rows × methods. A course is hidden by training as if it had never run."""
    model = FAMILY.model.fit(training, labels, SETTINGS)
    networks = {name: array for name, array in model.arrays.items() if name != "coefficients"}
    untuned = type(model)(networks, model.meta | {"courses": {}})
    models = {PRODUCTION: model, "the network alone, untuned": untuned}
    models["logistic regression"] = FAMILY.baseline.fit(training, labels, SETTINGS)
    risks = pd.DataFrame({name: fitted.predict(test)["risk"] for name, fitted in models.items()})
    for course_code, rows in test.rows.groupby("course_code"):
        if (is_own := labels["course_code"] == course_code).any():
            for name, method, is_kept in (
                (SCRATCH, FAMILY.model, is_own),
                ("production, course hidden", FAMILY.model, ~is_own),
                ("logistic regression, course hidden", FAMILY.baseline, ~is_own),
            ):
                fitted = method.fit(*select(training, labels, is_kept), SETTINGS)
                risks.loc[rows.index, name] = fitted.predict(test.select(rows.index))["risk"]
    return risks


def predict_with_recipe(
    warehouse: Database, term_code: str, day: int, finished: pd.DataFrame
) -> pd.DataFrame:
    """Raw counts and gender at the same day, pre-trained on another course and tuned on this one's last offering.

    The paper does not say which source to take, so the risks from all of them are averaged, which flatters it.
    """
    night, random = TEST_TERMS[term_code] + timedelta(day), np.random.default_rng(0)
    latest = finished[OFFERING_KEY].sort_values("term_code").drop_duplicates("course_code", keep="last")
    ends = read_frame(warehouse, "features/fig:last_days").merge(latest)
    starts = pd.to_datetime(ends["term_code"].replace({"B": "-02-01", "J": "-10-01"}, regex=True))
    running = choose_running(warehouse, SETTINGS, night).nights.query("term_code == @term_code")
    tables = load_raw_counts(
        warehouse, Cuts(pd.concat([ends.assign(as_of=starts + timedelta(day)), running]), night)
    )
    is_at_risk = finished.set_index(ENROLMENT_KEY)["is_at_risk"].sort_index()
    past = {
        course_code: paper.Course(table, is_at_risk[term, course_code][table.index].to_numpy())
        for (term, course_code), table in tables.items()
        if term != term_code
    }
    tested = {code: tables[term_code, code] for code in running["course_code"]}
    # A course with a past is read through its last offering's columns, since tuning sees no others.
    columns = {code: past[code].features.columns if code in past else tested[code].columns for code in tested}
    pretrained = {
        code: dict(
            zip(columns, paper.pretrain(source, list(columns.values()), SOURCE_EPOCHS, random), strict=True)
        )
        for code, source in past.items()
    }
    pieces = {}
    for code, table in tested.items():
        weights = paper.join_members(
            [networks[code] for source, networks in pretrained.items() if source != code]
        )
        stages = {"the paper's recipe, untuned": weights}
        stages[RECIPE] = paper.fit(weights, past[code], TUNING_EPOCHS, random) if code in past else weights
        inputs = append_ones(table.reindex(columns=columns[code], fill_value=0).to_numpy())
        risks = {name: expit(compute_logits(stage, inputs))[0].mean(0) for name, stage in stages.items()}
        pieces[code, day] = pd.DataFrame(risks, table.index)
    return pd.concat(pieces, names=["course_code", "day", "student_id"])


def predict_term(warehouse: Database, term_code: str) -> pd.DataFrame:
    start = TEST_TERMS[term_code]
    training, labels = load_training(warehouse, SETTINGS, FAMILY, start)
    nights = pd.concat(choose_running(warehouse, SETTINGS, start + timedelta(day)).nights for day in DAYS)
    test = FAMILY.load(warehouse, SETTINGS, Cuts(nights[nights["term_code"] == term_code], END))
    truth = match_labels(test.rows, load_outcomes(warehouse, SETTINGS, END), FAMILY)["is_at_risk"]
    finished = load_outcomes(warehouse, SETTINGS, start)
    recipe = pd.concat(predict_with_recipe(warehouse, term_code, day, finished) for day in DAYS)
    rows = test.rows[[*ENROLMENT_KEY, "day"]].join(predict_with_scaled_inputs(training, labels, test))
    return rows.join(recipe, on=recipe.index.names).assign(is_at_risk=truth)


def report(rows: pd.DataFrame) -> None:
    has_history = rows[SCRATCH].notna()
    common = [RECIPE, "logistic regression"]
    for title, part, methods in (
        ("All courses", rows, [PRODUCTION, *common]),
        (
            "Courses with history",
            rows[has_history],
            [PRODUCTION, "the network alone, untuned", SCRATCH, *common],
        ),
        (
            "The same, as if new",
            rows[has_history],
            [
                "production, course hidden",
                "logistic regression, course hidden",
                "the paper's recipe, untuned",
            ],
        ),
        ("New courses", rows[~has_history], [PRODUCTION, "the network alone, untuned", *common]),
    ):
        cells = [cell for _, cell in part.groupby(["term_code", "day"])]
        measures = {
            name: pd.DataFrame(measure_risk(cell[name].to_frame("risk"), cell) for cell in cells).mean()
            for name in methods
        }
        table = pd.DataFrame(measures).T.rename_axis("method")
        print_markdown(f"{title}: means over {len(cells)} cells of term and day, {len(part):,} rows", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help="holds oulad/")
    folder = parser.parse_args().data_folder
    with open_scratch_warehouse() as warehouse:
        import_file(warehouse, SETTINGS, "oulad", folder / "oulad", Options())
        report(pd.concat(predict_term(warehouse, term_code) for term_code in track(TEST_TERMS, "Test terms")))


if __name__ == "__main__":
    main()
