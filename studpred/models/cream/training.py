"""Trains a stack of networks side by side. Each has its own rows, target and early stop."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from studpred.models.cream.network import Cream

BATCH_SIZE = 64
STACK_SIZE = 10
SCORING_BATCH_SIZE = 128


class Schedule(NamedTuple):
    """The defaults are the paper's, but for the cap on epochs."""

    learning_rate: float = 0.001
    patience: int = 5
    max_epochs: int = 200
    max_steps_per_epoch: int = 10**9


class Member(NamedTuple):
    """One network's task. Rows are positions, and each of them has this target."""

    target: np.ndarray
    training_rows: np.ndarray
    validation_rows: np.ndarray


def encode(ratings: np.ndarray) -> Tensor:
    return torch.from_numpy(np.nan_to_num(ratings).astype(np.uint8))


def train(cream: Cream, ratings: np.ndarray, members: list[Member], schedule: Schedule, seed: int) -> Tensor:
    """Each member's weights, from its best epoch. Those still learning are stacked afresh for each epoch."""
    generator, codes = torch.Generator().manual_seed(seed), encode(ratings)
    weights = cream.draw_weights(len(members), generator)
    weights[:, -1] = torch.tensor([member.target[member.training_rows].mean() for member in members])  # b_u
    targets = torch.tensor(np.stack([member.target for member in members]), dtype=weights.dtype)
    longest = max(len(member.training_rows) for member in members)
    steps = min(-(-longest // BATCH_SIZE), schedule.max_steps_per_epoch)
    # A member with fewer validation rows repeats some, and the repeats are not counted.
    sizes = torch.tensor([len(member.validation_rows) for member in members])
    validation = torch.tensor(
        np.stack([np.resize(member.validation_rows, int(sizes.max())) for member in members])
    )
    is_counted = torch.arange(validation.shape[1]) < sizes[:, None]

    # Each member's row is a parameter of its own, so Adam passes over those that a step gave no gradient.
    parameters = [row.clone().requires_grad_() for row in weights]
    optimiser = torch.optim.Adam(parameters, schedule.learning_rate, fused=True)
    best, best_loss = weights.clone(), torch.full((len(members),), torch.inf)
    best_epoch = torch.zeros(len(members), dtype=torch.long)
    for epoch in range(schedule.max_epochs):
        active = (epoch - best_epoch <= schedule.patience).nonzero()[:, 0]
        if not len(active):
            break
        for stack in active.tensor_split(-(-len(active) // choose_stack_size(cream))):
            order = torch.stack(
                [shuffle(members[number].training_rows, steps, generator) for number in stack]
            )
            batches = codes[order].unflatten(1, (steps, -1)).permute(1, 0, 3, 2).contiguous()
            wanted = targets[stack[:, None], order].split(BATCH_SIZE, dim=1)
            stacked = [parameters[number] for number in stack.tolist()]
            for batch, target in zip(batches, wanted, strict=True):
                errors = cream.run(torch.stack(stacked), batch, generator) - target
                optimiser.zero_grad()
                # Equation 3. Members share no weight, so the sum gives each the gradient of its own RMSE.
                (errors.norm(dim=1).sum() / BATCH_SIZE**0.5).backward()
                optimiser.step()
        weights = torch.stack(parameters).detach()
        rows = validation[active]
        errors = run(cream, weights[active], codes[rows]) - targets[active[:, None], rows]
        loss = (errors.square() * is_counted[active]).sum(1)
        is_better = loss < best_loss[active]
        improved = active[is_better]
        best[improved], best_loss[improved], best_epoch[improved] = weights[improved], loss[is_better], epoch
    return best


def choose_stack_size(cream: Cream) -> int:
    """As many networks as keep one pass's tensors in the processor's cache. CLEMM's are much the largest."""
    return STACK_SIZE if cream.has_clemm else 50


def shuffle(rows: np.ndarray, steps: int, generator: torch.Generator) -> Tensor:
    """One epoch's order. It wraps round to fill the last batch, so that members keep in step."""
    order = torch.randperm(len(rows), generator=generator)
    return torch.from_numpy(rows)[order[torch.arange(steps * BATCH_SIZE) % len(rows)]]


@torch.no_grad()
def run(cream: Cream, weights: Tensor, codes: Tensor) -> Tensor:
    """Codes [M, rows, N] to outputs [M, rows]."""
    size = choose_stack_size(cream)
    return torch.cat(
        [
            torch.cat(
                [cream.run(stack, part.mT.contiguous()) for part in rows.split(SCORING_BATCH_SIZE, 1)], 1
            )
            for stack, rows in zip(weights.split(size), codes.split(size), strict=True)
        ]
    )


def predict(cream: Cream, weights: Tensor | np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Every member's output for every response, [M, rows]."""
    stack = torch.asarray(weights, copy=True)
    return run(cream, stack, encode(ratings).expand(len(stack), -1, -1)).numpy()


def predict_held_out(cream: Cream, weights: Tensor, ratings: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """[rows, outcomes], each row from its own fold's member. Members are in order of outcome, then fold."""
    fold_count = folds.max() + 1
    outputs = np.empty((len(ratings), len(weights) // fold_count))
    for fold in range(fold_count):
        outputs[folds == fold] = predict(cream, weights[fold::fold_count], ratings[folds == fold]).T
    return outputs
