"""The whole transfer protocol, beside literal PyTorch and scikit-learn's MLP, on one thread.

    python -m benchmarks.speed_transfer

All three train 420 networks: 20 ordered pairs, each with a source, and ten folds of a tuned network and of a
baseline, for 150 epochs in batches of 32. The courses are invented, in the paper's shapes. studpred does all of it.
The other two are timed on five pairs, with each course once the source and once the target, and on one fold of
each, and that time is multiplied up. At ten times the size they also run a tenth of the epochs.
"""

import copy
import warnings
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.support import print_markdown, time_call
from studpred.models.transfer.paper import EPOCH_LADDER, FOLDS, Course, deal_folds, run_pairs
from studpred.models.transfer.training import BATCH_SIZE
from tests.courses import literal_transfer as literal


class ScikitLearner:
    def __init__(self, input_count: int) -> None:
        self.network = MLPClassifier(
            (12, 8), alpha=0, batch_size=BATCH_SIZE, epsilon=1e-7, n_iter_no_change=10**6, warm_start=True
        )

    def copy_weights(self) -> Self:
        return copy.deepcopy(self)

    def fit(self, inputs: np.ndarray, targets: np.ndarray, epochs: int) -> None:
        if epochs:
            self.network.set_params(max_iter=int(epochs)).fit(inputs, targets)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.network.predict(inputs)


def estimate_seconds(courses: list[Course], learner: type, thinning: int) -> float:
    ladder, seconds = [epochs // thinning for epochs in EPOCH_LADDER], 0.0
    literal.train_source(courses[0], courses[1], learner, 1)  # the first call loads code
    for source, target in zip(courses, [*courses[1:], courses[0]], strict=True):
        source_seconds, (pretrained, inputs) = time_call(
            partial(literal.train_source, source, target, learner, ladder[-1])
        )
        is_held_out = deal_folds(target.targets, np.random.default_rng(0)) == 0
        fold_seconds, _ = time_call(
            partial(literal.run_fold, pretrained, inputs, target.targets, is_held_out, ladder)
        )
        seconds += source_seconds + FOLDS * fold_seconds
    return seconds * (len(courses) - 1) * thinning


def compare(scale: int) -> dict[str, str]:
    courses = literal.invent_courses(scale)
    seconds, _ = time_call(lambda: list(run_pairs(courses, np.random.default_rng(0))))
    row = {"students": f"{sum(len(course.targets) for course in courses):,}", "studpred": f"{seconds:.2f} s"}
    for name, learner in (("literal PyTorch", literal.TorchLearner), ("scikit-learn's MLP", ScikitLearner)):
        slow = estimate_seconds(courses, learner, scale)
        row[name] = f"{slow:,.0f} s ({slow / seconds:.0f}×)"
    return row


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    print_markdown("transfer, the whole protocol: processor time", pd.DataFrame(map(compare, (1, 10))))


if __name__ == "__main__":
    main()
