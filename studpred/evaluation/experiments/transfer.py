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
# The paper's baseline always has 150 epochs, so a gain may come only from stopping sooner. This one tells.
EQUAL_SCRATCH = "from scratch, as many epochs"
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
    accuracy, auc, equal = (pairs.xs(name, level="measure") for name in ("accuracy", "AUC", EQUAL_SCRATCH))
    tests = pd.DataFrame({"accuracy": accuracy.mean(), "AUC": auc.mean()}).rename_axis("epochs on the target")
    tuned, equal = accuracy[list(EPOCH_LADDER)], equal[list(EPOCH_LADDER)]
    tests = tests.join(compare_pairs(tuned, accuracy[[SCRATCH]])).assign(**{EQUAL_SCRATCH: equal.mean()})
    tests = tests.join(compare_pairs(tuned, equal).add_suffix(" against that"))

    curves = pd.DataFrame({"transferred": tuned.mean(), EQUAL_SCRATCH: equal.mean()}).rename_axis(
        tests.index.name
    )
    curves["from scratch, 150 epochs"], curves["the majority class"] = accuracy[[SCRATCH, MAJORITY]].mean()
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
        f"Offerings used for the pairs: {len(names)} of {available} (training.experiment_offerings)": pd.DataFrame(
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
    tuned, scratch = (
        pd.DataFrame(logits.T, columns=EPOCH_LADDER) for logits in (result.tuned, result.scratch)
    )
    methods = pd.DataFrame({MAJORITY: majority, SCRATCH: result.scratch[-1]}).join(tuned)

    def measure_accuracy(logits: pd.DataFrame) -> pd.Series:
        return (logits > 0).eq(targets, axis=0).groupby(result.folds).mean().mean()

    auc = methods.apply(lambda logits: compute_auc(logits.to_numpy(), targets))
    measures = {"accuracy": measure_accuracy(methods), "AUC": auc, EQUAL_SCRATCH: measure_accuracy(scratch)}
    return pd.DataFrame(measures, methods.columns).T


def compare_pairs(tuned: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """A one-tailed paired t-test for each column of pairs × epochs. One column of `baseline` serves for all."""
    wins = (tuned > baseline.to_numpy()).sum()
    p_values = ttest_rel(tuned.to_numpy(), baseline.to_numpy(), alternative="greater").pvalue
    return pd.DataFrame(
        {"pairs won": wins.map(f"{{}} of {len(tuned)}".format), "p": [f"{p:.2g}" for p in p_values]}
    )
