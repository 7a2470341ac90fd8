"""The protocol of Fu et al.: every combination of CREAM's three modules, on ten folds of complete responses."""

from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments.output import open_plot, plot_matrix, track
from studpred.features import cream as features
from studpred.features.cream import ITEM, OUTCOME
from studpred.models.cream import training
from studpred.models.cream.model import MAX_TRAINING_ROWS, MIN_RESPONDENTS
from studpred.models.cream.network import Cream
from studpred.models.ridge import assign_folds
from studpred.settings import Settings
from studpred.warehouse.database import Database

FOLD_COUNT = 10
MODULES = ("EMBED", "CLEMM", "LeaPMM")
COMBINATIONS = sorted(product([False, True], repeat=len(MODULES)), key=lambda has: (sum(has), has[::-1]))
BASES = ("leave-all-out", "leave-two-out", "leave-one-out")  # by how many modules the base model has
SCHEDULE = training.Schedule()


def run(warehouse: Database, settings: Settings, as_of: date, folder: Path) -> dict[str, pd.DataFrame]:
    rows, outcomes = load_complete(warehouse, settings, as_of)
    ratings, targets = rows.filter(regex=f"^{ITEM}").to_numpy(float), outcomes.to_numpy(float)
    folds = assign_folds(rows["student_id"], FOLD_COUNT, settings.training.seed)
    members, levels = list_members(targets, folds), settings.survey.levels
    measures = {}
    for modules in track(COMBINATIONS, f"{len(members)} networks for each combination of modules"):
        cream = Cream(ratings.shape[1], levels, *modules)
        weights = training.train(cream, ratings, members, SCHEDULE, settings.training.seed)
        predicted = training.predict_held_out(cream, weights, ratings, folds)
        measures[modules] = measure(
            pd.DataFrame(predicted, outcomes.index, outcomes.columns), outcomes, folds
        )

    names = pd.Index([name_modules(modules) for modules in measures], name="modules")
    rmse, rsr, sr = (
        pd.DataFrame([found.loc[name] for found in measures.values()], names)
        for name in ("RMSE", "RSR", "SR")
    )
    contributions = {"Fall in RMSE": find_contributions(-rmse), "Rise in SR": find_contributions(sr)}
    for title, table in contributions.items():
        plot_contributions(table, folder / f"contributions-{title.split()[-1].lower()}.png", title)
    # The last combination is the whole of CREAM. Equation 13, averaged over its outcomes and folds.
    vectors, scale = cream.unpack(weights)["h_r"], pd.RangeIndex(1, levels + 1, name="rating")
    distances = pd.DataFrame(torch.cdist(vectors, vectors).mean(0).numpy(), scale, scale, dtype=float)
    plot_matrix(distances, folder / "rating-distances.png", "Distances between learned ratings", "distance")
    return {
        f"RMSE on {len(rows):,} complete responses": rmse,
        "RSR: RMSE over the standard deviation": rsr,
        "SR: share with a squared error under 0.5": sr,
        **{f"{title} from adding each module": table for title, table in contributions.items()},
        "Distances between learned ratings": distances,
    }


def load_complete(warehouse: Database, settings: Settings, as_of: date) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Responses with every item and outcome, of those that the survey asked at all."""
    cuts = features.choose_terms(warehouse, as_of, settings.training.history_terms, has_running=True)
    examples = features.load_examples(warehouse, settings, cuts)
    outcomes = examples.details["observed"].set_index("row_id").dropna(axis=1, how="all").dropna()
    rows = examples.rows.loc[outcomes.index]
    items = rows.filter(regex=f"^{ITEM}").dropna(axis=1, how="all").dropna()
    rows = rows.loc[items.index, ["student_id"]].join(items)
    respondents = rows["student_id"].nunique() + rows["student_id"].isna().sum()
    if outcomes.empty or items.empty or respondents < MIN_RESPONDENTS:
        raise NotEnoughData(
            f"The cream experiment needs {MIN_RESPONDENTS} respondents who rated every experience and outcome "
            f"by {as_of}."
        )
    rows = rows.sample(min(len(rows), MAX_TRAINING_ROWS), random_state=settings.training.seed)
    return rows, outcomes.loc[rows.index].rename(columns=lambda name: name.removeprefix(OUTCOME))


def list_members(targets: np.ndarray, folds: np.ndarray) -> list[training.Member]:
    """For each outcome and test fold: the next fold validates, and the other eight train."""
    gaps = [(folds - fold) % FOLD_COUNT for fold in range(FOLD_COUNT)]
    splits = [(np.flatnonzero(gap > 1), np.flatnonzero(gap == 1)) for gap in gaps]
    return [training.Member(target, *split) for target in targets.T for split in splits]


def measure(predicted: pd.DataFrame, observed: pd.DataFrame, folds: np.ndarray) -> pd.DataFrame:
    """RMSE and SR are means over the folds."""
    squares = (predicted - observed) ** 2
    rmse = (squares.groupby(folds).mean() ** 0.5).mean()
    satisfactory = (squares < 0.5).groupby(folds).mean().mean()
    return pd.DataFrame({"RMSE": rmse, "RSR": rmse / observed.std(), "SR": satisfactory}).T


def name_modules(modules: tuple[bool, ...]) -> str:
    return " + ".join(name for name, is_used in zip(MODULES, modules, strict=True) if is_used) or "none"


def find_contributions(scores: pd.DataFrame) -> pd.DataFrame:
    """Section 6.1: what a module adds to each model that lacks it. The two leave-two-out models are averaged."""
    gains = {
        (module, BASES[sum(base)], name_modules(base)): (
            scores.loc[name_modules((*base[:place], True, *base[place + 1 :]))]
            - scores.loc[name_modules(base)]
        )
        for place, module in enumerate(MODULES)
        for base in COMBINATIONS
        if not base[place]
    }
    return (
        pd.DataFrame(gains).T.groupby(level=[0, 1], sort=False).mean().rename_axis(["module", "base model"])
    )


def plot_contributions(table: pd.DataFrame, path: Path, label: str) -> None:
    with open_plot(path, "What each module adds", "module added", f"{label}, mean over outcomes") as axes:
        for number, base in enumerate(BASES):
            gains = table.xs(base, level="base model").mean(axis=1)
            axes.bar(np.arange(len(MODULES)) + (number - 1) / 4, gains, 1 / 4, label=f"to the {base} model")
        axes.set_xticks(range(len(MODULES)), MODULES)
        axes.axhline(0, color="black", linewidth=0.8)
