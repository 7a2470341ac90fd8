"""`cream` against scikit-learn on the well-being survey of Holzer et al. (2021), AERA Open, CC BY 4.0.

    python -m benchmarks.cream DATA_FOLDER

Ten folds of all the responses. Every method is fitted on the same nine and scored on the tenth. All fill a
gap as production's regression does, with its expected value given the response's other answers.
"""

import argparse
import tempfile
from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.svm import SVR

from benchmarks.load_public_data import load
from benchmarks.support import open_scratch_warehouse, print_markdown
from studpred.features.cream import ITEM, OUTCOME
from studpred.features.examples import Examples
from studpred.models.cream import FAMILY
from studpred.models.cream.model import LinearRatings
from studpred.models.ridge import assign_folds
from studpred.pipeline.examples import load_training
from studpred.settings import Settings, load_settings

HIDDEN_SHARE = 0.3
OURS, OUR_BASELINE = "`cream` in production", "Its ridge regression alone"
BASELINES = {
    "Bayesian ridge": BayesianRidge(),
    "Boosted trees": HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=150, max_depth=3, early_stopping=False
    ),
    "Random forest": RandomForestRegressor(min_samples_leaf=10, max_features=0.33, random_state=0),
    "SVR": SVR(C=0.3, epsilon=0.5),
}


def compare(examples: Examples, labels: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    rows, outcomes = examples.rows, labels.filter(like=OUTCOME)
    ratings = rows.filter(like=ITEM)
    is_complete = ratings.notna().all(axis=1)
    # Few responses have gaps, so each complete one is also scored with some answers hidden at random.
    hidden = ratings.mask(np.random.default_rng(0).random(ratings.shape) < HIDDEN_SHARE)
    cases = {
        "complete": ratings[is_complete],
        "with their own gaps": ratings[~is_complete],
        f"{HIDDEN_SHARE:.0%} hidden": hidden[is_complete].dropna(how="all"),
    }
    asked = pd.concat(cases, names=["case", "row"])
    row = asked.index.get_level_values("row")
    folds = pd.Series(assign_folds(rows["student_id"], 10, seed=0), rows.index)
    found = {
        name: pd.DataFrame(np.nan, asked.index, outcomes.columns) for name in [*BASELINES, OUR_BASELINE, OURS]
    }
    for fold in range(10):
        training, is_test = rows.index[folds != fold], (folds[row] == fold).to_numpy()
        known, test = (examples.select(training), labels.loc[training]), asked[is_test]
        model, ridge = FAMILY.model.fit(*known, settings), LinearRatings.fit(*known, settings)
        print(f"Fold {fold}: {model.method}", model.arrays.get("network_shares", ""), flush=True)
        for name, ours in ((OURS, model), (OUR_BASELINE, ridge)):
            found[name].loc[is_test] = ours.predict(Examples(test.reset_index(drop=True))).to_numpy()
        for outcome, target in outcomes.loc[training].items():
            target = target.dropna()
            inputs, test_inputs = (
                ridge.fill_gaps(frame[ridge.meta["items"]].to_numpy(float))
                for frame in (ratings.loc[target.index], test)
            )
            for name, regressor in BASELINES.items():
                found[name].loc[is_test, outcome] = regressor.fit(inputs, target).predict(test_inputs)
    table = {}
    for case, outcome in product(cases, outcomes):
        estimates = pd.DataFrame({name: frame.loc[case, outcome] for name, frame in found.items()})
        squares = estimates.sub(outcomes[outcome], axis=0).dropna() ** 2
        rmse = squares.mean() ** 0.5
        gaps = squares[OURS] - squares[rmse[list(BASELINES)].idxmin()]
        rmse["Standard error of its gap to the best other method"] = gaps.sem() / (2 * rmse[OURS])
        table[f"{outcome.removeprefix(OUTCOME)}, {case} ({len(squares):,})"] = rmse
    return pd.DataFrame(table).rename_axis("Method")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_folder", type=Path, help="holds wellbeing-survey")
    data_folder = parser.parse_args().data_folder
    with open_scratch_warehouse() as warehouse, tempfile.TemporaryDirectory() as folder:
        load("wellbeing-survey", data_folder, Path(folder), warehouse.url)
        settings = load_settings(Path(folder) / "studpred.toml")
        examples, labels = load_training(warehouse, settings, FAMILY, date(2020, 7, 1))
    print_markdown("RMSE", compare(examples, labels, settings), 4)


if __name__ == "__main__":
    main()
