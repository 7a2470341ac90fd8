"""Pre-trains on finished offerings, tunes on each course's own, and keeps whichever route validates best.

Students are dealt into folds. Each fold has its own networks, trained without its students, so every route is
judged on students it has not seen. Predictions average the folds' networks, which between them have seen everyone.
"""

import numpy as np
from scipy.cluster.vq import kmeans, vq

from studpred.models.transfer.network import Weights, compute_logits, draw_weights, take
from studpred.models.transfer.training import BATCH_SIZE, Stack

FOLDS = 3
SIMILAR_GROUPS, COURSES_IN_GROUP = 4, 2
PRETRAINING_BATCH_SIZE = 128
# Steps, and the learning rate at the start. The rate then falls in stages to near zero.
PRETRAINING, TUNING = (1500, 0.01), (80, 0.004)
STAGES = 10
DECAY = 0.3
# A course with this many past students keeps half of the change that tuning made.
HALF_TRUST_STUDENTS = 100
# A route other than the usual one must be better by this many standard errors.
NOISE_LIMIT = 1.0
# Tuning runs this many courses at once, which keeps the stack within the processor's cache.
COURSES_AT_ONCE = 32


def train_folds(
    weights: Weights,
    inputs: np.ndarray,
    targets: np.ndarray,
    pools: list[np.ndarray],
    schedule: tuple[int, float],
    batch_size: int,
    random: np.random.Generator,
) -> Weights:
    """Group g of the stack learns from rows drawn from `pools[g]`."""
    used, numbers = np.unique(np.concatenate(pools), return_inverse=True)
    stack = Stack(weights, inputs[used], targets[used])
    sizes = np.array([len(pool) for pool in pools])[:, None]
    starts, (steps, rate) = sizes.cumsum(0) - sizes, schedule
    for stage in range(STAGES):
        draws = random.random((steps // STAGES, len(pools), batch_size))
        stack.train(numbers[starts + (draws * sizes).astype(int)], rate * (1 - stage / STAGES), DECAY)
    return stack.copy_weights()


def list_pools(row_sets: list[np.ndarray], students: np.ndarray) -> list[np.ndarray]:
    """Each set's rows without each fold in turn. A set that lies wholly in one fold stays whole."""
    pools = [(rows, rows[students[rows] % FOLDS != fold]) for rows in row_sets for fold in range(FOLDS)]
    return [pool if len(pool) else rows for rows, pool in pools]


def pretrain(
    inputs: np.ndarray,
    targets: np.ndarray,
    students: np.ndarray,
    sources: list[np.ndarray],
    random: np.random.Generator,
) -> Weights:
    """Sources × folds networks, one source for each set of rows."""
    pools = list_pools(sources, students)
    weights = draw_weights(len(pools), 1, inputs.shape[1] - 1, random)
    weights = train_folds(weights, inputs, targets, pools, PRETRAINING, PRETRAINING_BATCH_SIZE, random)
    return [layer.reshape(len(sources), FOLDS, *layer.shape[2:]) for layer in weights]


def tune(
    pretrained: Weights,
    inputs: np.ndarray,
    targets: np.ndarray,
    students: np.ndarray,
    courses: list[np.ndarray],
    sources: np.ndarray,
    random: np.random.Generator,
) -> tuple[Weights, np.ndarray]:
    """Courses × folds networks, and the source that each came from. `sources` is courses × candidates."""
    chosen, picks = [], []
    for start in range(0, len(courses), COURSES_AT_ONCE):
        part, candidates = courses[start : start + COURSES_AT_ONCE], sources[start : start + COURSES_AT_ONCE]
        # (courses · folds) × candidates: a course's candidates are tuned on the same batches.
        before = [
            layer[candidates].swapaxes(1, 2).reshape(-1, candidates.shape[1], *layer.shape[2:])
            for layer in pretrained
        ]
        after = train_folds(before, inputs, targets, list_pools(part, students), TUNING, BATCH_SIZE, random)
        for number, rows in enumerate(part):
            groups, student_count = (
                slice(number * FOLDS, (number + 1) * FOLDS),
                len(np.unique(students[rows])),
            )
            trust = student_count / (student_count + HALF_TRUST_STUDENTS)
            tuned = [
                old[groups] + trust * (new[groups] - old[groups])
                for old, new in zip(before, after, strict=True)
            ]
            pick = choose_candidate(tuned, inputs[rows], targets[rows], students[rows])
            chosen.append(take(tuned, np.s_[:, pick]))
            picks.append(candidates[number, pick])
    return [np.stack(layers) for layers in zip(*chosen, strict=True)], np.array(picks)


def choose_candidate(weights: Weights, inputs: np.ndarray, targets: np.ndarray, students: np.ndarray) -> int:
    """The first of folds × candidates, unless another does clearly better on each fold's unseen students."""
    logits = compute_logits(weights, inputs)[students % FOLDS, :, np.arange(len(inputs))]  # rows × candidates
    losses = np.logaddexp(0, logits) - targets[:, None] * logits
    people = np.unique(students, return_inverse=True)[1]
    gains = np.array([np.bincount(people, gain) for gain in (losses[:, :1] - losses).T])
    return int(np.argmax(gains.mean(1) - NOISE_LIMIT * gains.std(1) / np.sqrt(gains.shape[1])))


def group_courses(mixes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A group number for each course, by k-means on its mix of activity types."""
    count = min(SIMILAR_GROUPS, len(mixes) // COURSES_IN_GROUP)
    if count < 2:
        return np.zeros(len(mixes), int)
    centres, _ = kmeans(mixes, count, iter=3, rng=random)
    return np.unique(vq(mixes, centres)[0], return_inverse=True)[1]
