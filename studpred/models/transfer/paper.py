"""The paper's Algorithm 1, for every ordered pair of courses at once.

A column of zeros adds nothing to a unit and gets no gradient, so Adam never moves its weights. Training on a
course padded to a pair's width is therefore the same as training on its own columns alone. That lets all the
networks that meet one course share a stack, whichever pair they belong to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from studpred.models.transfer.network import Weights, append_ones, compute_logits, draw_weights, take
from studpred.models.transfer.training import BATCH_SIZE, Stack

EPOCH_LADDER = (0, 10, 20, 30, 40, 50, 100, 150)
FOLDS = 10


@dataclass(frozen=True)
class Course:
    features: pd.DataFrame  # students × (type, k), for the k-th feature of each type
    targets: np.ndarray  # 0 or 1

    @property
    def inputs(self) -> np.ndarray:
        return append_ones(self.features.to_numpy())


def line_up(first: pd.Index, second: pd.Index) -> pd.Index:
    """A pair's common representation: within each type, the k-th feature of one meets the k-th of the other."""
    return first.union(second)


def narrow(weights: Weights, columns: pd.Index, wanted: pd.Index) -> Weights:
    """The same networks, reading only the `wanted` ones of their `columns`."""
    return [weights[0][..., [*columns.get_indexer(wanted), -1]], *weights[1:]]


def join_members(stacks: Sequence[Weights]) -> Weights:
    return [np.concatenate(layers, axis=1) for layers in zip(*stacks, strict=True)]


def draw_batches(
    pools: Sequence[np.ndarray], epochs: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Pools × rows. Folds differ in size by one student, so in each epoch a larger one rests one at random."""
    size = min(map(len, pools))
    orders = [random.permuted(np.tile(pool, (epochs, 1)), axis=1)[:, :size] for pool in pools]
    for order in np.stack(orders, axis=1):
        for start in range(0, size, BATCH_SIZE):
            yield order[:, start : start + BATCH_SIZE]


def fit(weights: Weights, course: Course, epochs: int, random: np.random.Generator) -> Weights:
    """Trains one group of networks on the whole course."""
    stack = Stack(weights, course.inputs, course.targets)
    stack.train(draw_batches([np.arange(len(course.targets))], epochs, random))
    return stack.copy_weights()


def pretrain(
    source: Course, targets: Sequence[pd.Index], epochs: int, random: np.random.Generator
) -> list[Weights]:
    """Lines 1 to 4: for each target's columns, a network trained on the source and ready to read those."""
    own = source.features.columns
    pairs = [line_up(own, columns) for columns in targets]
    drawn = [draw_weights(1, 1, len(pair), random) for pair in pairs]
    starts = [narrow(weights, pair, own) for weights, pair in zip(drawn, pairs, strict=True)]
    trained, networks = fit(join_members(starts), source, epochs, random), []
    for member, (columns, pair, (first, *_)) in enumerate(zip(targets, pairs, drawn, strict=True)):
        learned, *rest = take(trained, np.s_[:, [member]])
        first[..., [*pair.get_indexer(own), -1]] = learned
        networks.append(narrow([first, *rest], pair, columns))
    return networks


def deal_folds(targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each student's fold, with both outcomes spread evenly."""
    return np.lexsort([random.random(len(targets)), targets]).argsort() % FOLDS


def cross_validate(
    starts: Weights, course: Course, folds: np.ndarray, ladder: Sequence[int], random: np.random.Generator
) -> np.ndarray:
    """Lines 5 to 9, from folds × members networks. Ladder × members × students: log-odds when held out."""
    inputs, pools = course.inputs, [np.flatnonzero(folds != fold) for fold in range(FOLDS)]
    stack = Stack(starts, inputs, course.targets)
    logits = np.empty((len(ladder), starts[0].shape[1], len(folds)), np.float32)
    for rung, epochs in enumerate(np.diff(ladder, prepend=0).tolist()):
        stack.train(draw_batches(pools, epochs, random))
        weights = stack.copy_weights()
        for fold in range(FOLDS):
            logits[rung][:, folds == fold] = compute_logits(take(weights, fold), inputs[folds == fold])
    return logits


@dataclass(frozen=True)
class PairResult:
    source: int
    target: int
    folds: np.ndarray  # of the target's students
    tuned: np.ndarray  # ladder × students: held-out log-odds
    scratch: np.ndarray  # the same from random weights. The paper's baseline is the last rung


def run_pairs(
    courses: Sequence[Course], random: np.random.Generator, ladder: Sequence[int] = EPOCH_LADDER
) -> Iterator[PairResult]:
    """Every ordered pair, each with a source network and a baseline of its own."""
    columns, pretrained = [course.features.columns for course in courses], {}
    others = [[other for other in range(len(courses)) if other != number] for number in range(len(courses))]
    for source, targets in enumerate(others):
        networks = pretrain(courses[source], [columns[target] for target in targets], ladder[-1], random)
        pretrained[source] = dict(zip(targets, networks, strict=True))
    for target, sources in enumerate(others):
        # Each fold starts again from the source's weights.
        starts = [take(pretrained[source][target], [0] * FOLDS) for source in sources]
        for pair in (line_up(columns[source], columns[target]) for source in sources):
            starts.append(narrow(draw_weights(FOLDS, 1, len(pair), random), pair, columns[target]))
        folds = deal_folds(courses[target].targets, random)
        logits = cross_validate(join_members(starts), courses[target], folds, ladder, random)
        for member, source in enumerate(sources):
            yield PairResult(source, target, folds, logits[:, member], logits[:, len(sources) + member])
