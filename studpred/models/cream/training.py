"""Trains a stack of networks side by side. Each has its own rows, target and early stop."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from studpred.models.adam import Adam
from studpred.models.cream.network import Cream

BATCH_SIZE = 128
# Bounds on one pass, so that its tensors stay in the processor's cache.
STACK_SIZE = 10
SCORING_BATCH_SIZE = 256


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
    """Each member's weights, from its best epoch."""
    generator, codes = torch.Generator().manual_seed(seed), encode(ratings)
    weights = cream.draw_weights(len(members), generator)
    weights[:, -1] = torch.tensor([member.target[member.training_rows].mean() for member in members])  # b_u
    stacks = [slice(start, start + STACK_SIZE) for start in range(0, len(members), STACK_SIZE)]
    return torch.cat(
        [train_stack(cream, weights[stack], codes, members[stack], schedule, generator) for stack in stacks]
    )


def train_stack(
    cream: Cream,
    weights: Tensor,
    codes: Tensor,
    members: list[Member],
    schedule: Schedule,
    generator: torch.Generator,
) -> Tensor:
    targets = torch.tensor(np.stack([member.target for member in members]), dtype=weights.dtype)
    longest = max(len(member.training_rows) for member in members)
    steps = min(-(-longest // BATCH_SIZE), schedule.max_steps_per_epoch)
    # A member with fewer validation rows repeats some, and the repeats are not counted.
    sizes = torch.tensor([len(member.validation_rows) for member in members])
    validation = torch.tensor(
        np.stack([np.resize(member.validation_rows, int(sizes.max())) for member in members])
    )
    is_counted = torch.arange(validation.shape[1]) < sizes[:, None]

    optimiser = Adam([weights.clone().requires_grad_()], schedule.learning_rate)
    best, best_loss = weights.clone(), torch.full((len(members),), torch.inf, dtype=weights.dtype)
    best_epoch, active = torch.zeros(len(members), dtype=torch.long), torch.arange(len(members))
    for epoch in range(schedule.max_epochs):
        (current,) = optimiser.parameters
        order = torch.stack([shuffle(members[number].training_rows, steps, generator) for number in active])
        wanted = targets[active].gather(1, order).split(BATCH_SIZE, dim=1)
        for ratings, target in zip(codes[order].mT.split(BATCH_SIZE, dim=2), wanted, strict=True):
            errors = cream.run(current, ratings.contiguous(), generator) - target
            # Equation 3. Members share no weight, so the sum gives each the gradient of its own RMSE.
            optimiser.descend(errors.norm(dim=1).sum() / BATCH_SIZE**0.5)
        errors = run(cream, current, codes[validation[active]]) - targets[active].gather(
            1, validation[active]
        )
        loss = (errors.square() * is_counted[active]).sum(1)
        is_better = loss < best_loss[active]
        improved = active[is_better]
        best[improved], best_loss[improved] = current.detach()[is_better], loss[is_better]
        best_epoch[improved] = epoch
        is_going = epoch - best_epoch[active] < schedule.patience
        if not is_going.any():
            break
        optimiser.keep(is_going)
        active = active[is_going]
    return best


def shuffle(rows: np.ndarray, steps: int, generator: torch.Generator) -> Tensor:
    """One epoch's order. It wraps round to fill the last batch, so that members keep in step."""
    order = torch.randperm(len(rows), generator=generator)
    return torch.from_numpy(rows)[order[torch.arange(steps * BATCH_SIZE) % len(rows)]]


@torch.no_grad()
def run(cream: Cream, weights: Tensor, codes: Tensor) -> Tensor:
    """Codes [M, rows, N] to outputs [M, rows]."""
    return torch.cat(
        [
            torch.cat(
                [cream.run(stack, part.mT.contiguous()) for part in rows.split(SCORING_BATCH_SIZE, 1)], 1
            )
            for stack, rows in zip(weights.split(STACK_SIZE), codes.split(STACK_SIZE), strict=True)
        ]
    )


def predict(cream: Cream, weights: Tensor | np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Every member's output for every response, [M, rows]."""
    stack = torch.asarray(weights, copy=True)
    return run(cream, stack, encode(ratings).expand(len(stack), -1, -1)).numpy()
