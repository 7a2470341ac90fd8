"""Fits a network by Adam, and runs one over many rows in bounded memory."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from studpred.models.dapamt.network import Batch, Dapamt

BATCH_SIZE = 64
SCORING_BATCH_SIZE = 512
LEARNING_RATE = 0.001

BuildBatch = Callable[[np.ndarray], Batch]  # from row positions


class Schedule(NamedTuple):
    """Training is checked against the validation rows after each round, and its best round is kept."""

    steps_per_round: int
    max_rounds: int
    patience: int


def draw_batches(rows: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(seed)
    while True:
        yield from np.split(generator.permutation(rows), range(BATCH_SIZE, len(rows), BATCH_SIZE))


def compute_loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """The sum of the tasks' mean squared errors, each over the rows that have its label."""
    is_known = ~targets.isnan()
    errors = (outputs - targets.nan_to_num()) * is_known
    return (errors.square().sum(0) / is_known.sum(0).clamp(min=1)).sum()


def train(
    network: Dapamt,
    build_batch: BuildBatch,
    targets: np.ndarray,
    rows: np.ndarray,
    validation_rows: np.ndarray,
    schedule: Schedule,
    seed: int,
) -> None:
    wanted = torch.tensor(targets, dtype=torch.float32)

    def validate() -> float:
        outputs = torch.from_numpy(run([network], build_batch, validation_rows))
        return float(compute_loss(outputs, wanted[validation_rows]))

    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    batches = draw_batches(rows, seed)
    best_loss, best_round, best_state = validate(), 0, deepcopy(network.state_dict())
    for number in range(1, schedule.max_rounds + 1):
        network.train()
        for chosen in islice(batches, schedule.steps_per_round):
            optimiser.zero_grad()
            compute_loss(network(build_batch(chosen)).outputs, wanted[chosen]).backward()
            optimiser.step()
        if (loss := validate()) < best_loss:
            best_loss, best_round, best_state = loss, number, deepcopy(network.state_dict())
        if number - best_round >= schedule.patience:
            break
    network.load_state_dict(best_state)


@torch.no_grad()
def run(networks: list[Dapamt], build_batch: BuildBatch, rows: np.ndarray) -> np.ndarray:
    """The networks' mean outputs."""
    networks = [network.eval() for network in networks]
    batches = map(build_batch, np.split(rows, range(SCORING_BATCH_SIZE, len(rows), SCORING_BATCH_SIZE)))
    means = [torch.stack([network(batch).outputs for network in networks]).mean(0) for batch in batches]
    return torch.cat(means).numpy()
