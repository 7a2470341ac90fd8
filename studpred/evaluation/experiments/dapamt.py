"""The protocol of Liu et al.: train on one term's first 63 days, and test on the next term's."""

from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats
from sklearn.manifold import TSNE

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments.dapamt_baselines import list_baselines, predict_tasks
from studpred.evaluation.experiments.output import open_plot, plot_lines, plot_matrix, track
from studpred.features import dapamt as features
from studpred.features.examples import Examples
from studpred.models.dapamt import inputs
from studpred.models.dapamt.network import Dapamt
from studpred.models.dapamt.paper import PaperTrial
from studpred.settings import Settings
from studpred.warehouse.database import Database

MAX_STUDENTS = 10_000  # of each term: the paper's size. SVR's time grows faster than its square
RUN_COUNT = 3
UNIT_COUNTS = (1, 2, 3, 4, 5, 6)
PLOTTED_STUDENTS = 12
MAPPED_STUDENTS = 1000
RIVALS: dict[str, dict[str, Any]] = {"LSTM": {"is_history_alone": True}, "APAMT": {"is_apamt": True}}
ABLATIONS: dict[str, dict[str, Any]] = {
    "Without the profile gates": {"has_profile_gates": False},
    "Without the day attention": {"has_day_attention": False},
    "Without the interaction": {"has_interaction": False},
}


def run(warehouse: Database, settings: Settings, as_of: date, folder: Path) -> dict[str, pd.DataFrame]:
    examples, training, test = load_split(warehouse, settings, as_of)
    seed, terms = settings.training.seed, examples.rows["term_code"]
    summary = describe_students(examples, inputs.summarise_paper_inputs(examples), training.index, settings)
    predictions = {"Historical average": inputs.average_history(examples).fillna(training.mean())}
    for name, baseline in track(list_baselines(seed).items(), "Baselines"):
        predictions[name] = predict_tasks(baseline, summary, training, summary.loc[test.index], seed)
    errors = {name: (found.loc[test.index, test.columns] - test) ** 2 for name, found in predictions.items()}

    trial = PaperTrial(examples, training, settings)
    by_units = {
        count: "DAPAMT" if count == trial.design.unit_count else f"{count} units" for count in UNIT_COUNTS
    }
    designs = RIVALS | ABLATIONS | {name: {"unit_count": count} for count, name in by_units.items()}
    spreads = {}
    for name, changes in track(designs.items(), "Networks"):
        networks, runs = zip(
            *(trial.fit(seed + number, **changes) for number in range(RUN_COUNT)), strict=True
        )
        squares = [(found - test) ** 2 for found in runs]
        errors[name] = sum(squares[1:], squares[0]) / RUN_COUNT
        spreads[name] = pd.DataFrame([square.mean() for square in squares]).std()
        if name == "DAPAMT":
            plot_network(networks[0], trial, test, seed, folder)

    mse = pd.DataFrame({name: square.mean() for name, square in errors.items()}).T.rename_axis("method")
    baselines, ablated = [*predictions, *RIVALS], ["DAPAMT", *ABLATIONS]
    units = mse.loc[list(by_units.values())].set_axis(pd.Index(by_units, name="interaction units"))
    plot_lines(
        units / mse.loc["DAPAMT"], folder / "units.png", "The number of units", "MSE, against four units'"
    )
    split = f"trained on {terms[training.index[0]]} ({len(training):,} students), "
    split += f"tested on {terms[test.index[0]]} ({len(test):,})"
    return {
        f"MSE of each method, {split}": mse.loc[[*baselines, "DAPAMT"]],
        "DAPAMT against the best baseline": pd.DataFrame(
            [compare(errors, mse.loc[baselines, task].idxmin(), task) for task in test]
        ),
        "MSE of the ablations": mse.loc[ablated].join(
            pd.DataFrame(spreads).T.add_suffix(" deviation over runs")
        ),
        "MSE by the number of units": units,
    }


def load_split(
    warehouse: Database, settings: Settings, as_of: date
) -> tuple[Examples, pd.DataFrame, pd.DataFrame]:
    """The latest term with enough results is the test. Training is the last such term to end before it began."""
    labels = features.load_labels(warehouse, settings, as_of)
    tasks = {code: set(inputs.list_tasks(rows)) for code, rows in labels.groupby("term_code")}
    terms = [term for term in warehouse.fetch("models/training:terms") if tasks.get(term.term_code)]
    pairs = [
        [earlier.term_code, later.term_code]
        for later in terms
        for earlier in terms
        if earlier.end_date < later.start_date
        and (tasks[earlier.term_code] & tasks[later.term_code]) - {"loans"}
    ]
    shortage = NotEnoughData(
        f"The dapamt experiment needs two successive terms, each with the results of {inputs.MIN_STUDENTS} "
        f"students by {as_of}."
    )
    if not pairs:
        raise shortage
    cuts = features.choose_day(warehouse, pairs[-1], inputs.WINDOW_DAYS - 1, as_of)
    examples = features.load_examples(warehouse, settings, cuts)
    key = features.STUDENT_TERM_KEY
    labels = examples.rows[key].join(labels.set_index(key), on=key, how="inner")
    labels = (
        labels.sample(frac=1, random_state=settings.training.seed).groupby("term_code").head(MAX_STUDENTS)
    )
    training, test = (labels[labels["term_code"] == code].sort_index() for code in pairs[-1])
    shared = [task for task in inputs.list_tasks(training) if task in inputs.list_tasks(test)]
    if not shared:
        raise shortage
    return examples.select(training.index.union(test.index)), training[shared], test[shared]


def describe_students(
    examples: Examples, summary: pd.DataFrame, training_index: pd.Index, settings: Settings
) -> pd.DataFrame:
    """The classical methods' inputs: summary statistics, what is missing of them, and the profile."""
    categories = inputs.list_categories(examples.rows.loc[training_index], settings)
    profile = pd.DataFrame(inputs.encode_profile(examples.rows, categories), examples.rows.index)
    return inputs.mark_missing(summary).join(profile.add_prefix("profile_"))


def compare(errors: dict[str, pd.DataFrame], rival: str, task: str) -> dict[str, Any]:
    """An unpaired two-tailed t-test on students' squared errors: Welch's, if Levene's test finds unequal variances."""
    ours, theirs = errors["DAPAMT"][task].dropna(), errors[rival][task].dropna()
    levene = stats.levene(ours, theirs).pvalue
    result = stats.ttest_ind(ours, theirs, equal_var=levene >= 0.05)
    verdict = "better" if result.statistic < 0 else "worse"
    return {
        "task": task,
        "best baseline": rival,
        "Levene's p": levene,
        "t": result.statistic,
        "p": result.pvalue,
        "DAPAMT is": verdict if result.pvalue < 0.05 else "not significantly different",
    }


@torch.no_grad()
def plot_network(network: Dapamt, trial: PaperTrial, test: pd.DataFrame, seed: int, folder: Path) -> None:
    """Students are drawn at random, and numbered only by their place in the draw."""
    drawn = np.random.default_rng(seed).permutation(len(test))[:MAPPED_STUDENTS]
    trace = network.eval()(trial.select(trial.test_rows[drawn]))
    students = pd.RangeIndex(1, PLOTTED_STUDENTS + 1, name="student, drawn at random")
    if trial.design.streams:
        days = pd.RangeIndex(1 - inputs.WINDOW_DAYS, 1, name="days from the night of the prediction")
        weights = pd.DataFrame(trace.day_weights[: len(students)].numpy(), students, days)
        plot_matrix(weights, folder / "day-attention.png", "Attention to each day", "weight")
    names = ["average", "loans", "failures", "average"]
    pairs = pd.Index(
        [
            f"unit {unit + 1}: {names[n]}, {names[n + 1]}"
            for unit in range(len(trace.task_weights))
            for n in range(3)
        ],
        name="pair of tasks",
    )
    weights = pd.DataFrame(torch.cat(trace.task_weights, 1)[: len(students)].numpy(), students, pairs)
    plot_matrix(weights, folder / "task-attention.png", "Co-attention between tasks", "weight")

    places = TSNE(init="random", random_state=seed).fit_transform(trace.student.numpy())
    title, task = "Learned student representations", test.columns[0]
    with open_plot(folder / "representations.png", title, "t-SNE 1", "t-SNE 2") as axes:
        dots = axes.scatter(places[:, 0], places[:, 1], c=test[task].iloc[drawn], s=12)
        axes.figure.colorbar(dots, label=f"actual {task.replace('_', ' ')}")
