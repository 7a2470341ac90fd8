"""Tsiakmaki et al.'s experiment: does a network trained on one course give another a better start?"""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel

from studpred.errors import NotEnoughData
from studpred.evaluation.experiments.output import plot_lines, plot_matrix, track
from studpred.features.cohort import ENROLMENT_KEY, Cuts, load_outcomes
from studpred.features.transfer_paper import load_raw_counts
from studpred.models.risk import compute_auc
from studpred.models.transfer.model import MIN_OF_EACH_OUTCOME
from studpred.models.transfer.paper import EPOCH_LADDER, FOLDS, Course, PairResult, run_pairs
from studpred.settings import Settings
from studpred.warehouse.database import Database
from studpred.warehouse.frames import read_frame

MIN_STUDENTS = 2 * FOLDS
SCRATCH, MAJORITY = "from scratch", "majority"
# The paper's best rung, where 18 of its 20 pairs gained.
PLOTTED_EPOCHS = 100


def run(warehouse: Database, settings: Settings, as_of: date, folder: Path) -> dict[str, pd.DataFrame]:
    with warehouse.transaction(is_snapshot=True):
        named, available = load_courses(warehouse, settings, as_of)
    names, courses = list(named), list(named.values())
    results = run_pairs(courses, np.random.default_rng(settings.training.seed))
    measures = {
        (names[result.source], names[result.target]): measure_pair(result, courses[result.target].targets)
        for result in track(results, "Training pairs of offerings", len(names) * (len(names) - 1))
    }
    pairs = pd.concat(measures, names=["source", "target", "measure"])
    accuracy, auc = (pairs.xs(name, level="measure") for name in ("accuracy", "AUC"))
    tests = compare_with_scratch(accuracy, auc)

    curves = tests[["accuracy"]].loc[list(EPOCH_LADDER)].set_axis(["transferred"], axis=1)
    curves = curves.assign(**{"from scratch, 150 epochs": accuracy[SCRATCH].mean()})
    curves = curves.assign(**{"the majority class": accuracy[MAJORITY].mean()})
    plot_lines(
        curves, folder / "accuracy-by-epochs.png", "Transfer against training from scratch", "mean accuracy"
    )
    plot_matrix(
        100 * (accuracy[PLOTTED_EPOCHS] - accuracy[SCRATCH]).unstack(),
        folder / "gain-by-pair.png",
        f"Gain from transfer after {PLOTTED_EPOCHS} epochs",
        "points of accuracy",
        is_signed=True,
    )
    facts = [(len(course.targets), course.targets.mean(), course.features.shape[1]) for course in courses]
    return {
        f"Offerings ({len(names)} of {available}; training.experiment_offerings sets how many)": pd.DataFrame(
            facts, pd.Index(names, name="offering"), ["students", "share passed", "features"]
        ),
        "Accuracy by epochs on the target (Table 4)": accuracy,
        "AUC by epochs on the target": auc.drop(columns=MAJORITY),
        "Paired t-tests against training from scratch (Table 5)": tests,
    }


def load_courses(warehouse: Database, settings: Settings, as_of: date) -> tuple[dict[str, Course], int]:
    """Offerings as they stood on their last day, with 1 for a pass, and how many there were to choose from."""
    finished = read_frame(
        warehouse,
        "features/transfer_paper:finished",
        as_of=as_of,
        min_students=MIN_STUDENTS,
        min_each=MIN_OF_EACH_OUTCOME,
    )
    outcomes = load_outcomes(warehouse, settings, as_of).query("outcome != 'withdrawn'")
    is_passed = outcomes.set_index(ENROLMENT_KEY)["outcome"].sort_index() == "passed"
    courses = {}
    if len(finished) > 1:
        cuts = Cuts(finished.head(settings.training.experiment_offerings), as_of)
        for (term_code, course_code), table in load_raw_counts(warehouse, cuts).items():
            table, targets = table.align(is_passed[term_code, course_code], "inner", axis=0)
            if len(table) >= FOLDS:
                courses[f"{course_code} {term_code}"] = Course(table, targets.to_numpy(int))
    if len(courses) < 2:
        raise NotEnoughData(
            f"The transfer experiment needs two offerings that had finished by {as_of}, each with online activity "
            f"and {MIN_STUDENTS} results, among them {MIN_OF_EACH_OUTCOME} passes and {MIN_OF_EACH_OUTCOME} failures."
        )
    return dict(sorted(courses.items())), len(finished)


def measure_pair(result: PairResult, targets: np.ndarray) -> pd.DataFrame:
    """Accuracy is the mean over folds. AUC pools them, because a small fold may hold only one outcome."""
    majority = np.full(len(targets), targets.mean() - 0.5)
    logits = {MAJORITY: majority, SCRATCH: result.scratch} | dict(
        zip(EPOCH_LADDER, result.tuned, strict=True)
    )
    accuracy = (pd.DataFrame(logits) > 0).eq(targets, axis=0).groupby(result.folds).mean().mean()
    auc = {name: compute_auc(values, targets) for name, values in logits.items()}
    return pd.DataFrame({"accuracy": accuracy, "AUC": auc}, list(logits)).T


def compare_with_scratch(accuracy: pd.DataFrame, auc: pd.DataFrame) -> pd.DataFrame:
    """Both are pairs × methods. The test is one-tailed, on accuracy."""
    table = pd.DataFrame({"accuracy": accuracy.mean(), "AUC": auc.mean()}).rename_axis("epochs on the target")
    tuned, scratch = accuracy.filter(EPOCH_LADDER), accuracy[[SCRATCH]].to_numpy()
    table["pairs won"] = (tuned > scratch).sum().map(f"{{}} of {len(tuned)}".format)
    p_values = ttest_rel(tuned, scratch, alternative="greater").pvalue
    return table.assign(p=pd.Series(p_values, tuned.columns).map("{:.2g}".format)).fillna(
        {"pairs won": "", "p": ""}
    )
