"""Production's networks, which learn what the linear path leaves unexplained.

There are two, each trained on half of the students and checked on the others. So every training row gets a
prediction from a network that never saw that student, which the intervals need.
"""

import numpy as np
import torch

from studpred.models.dapamt.batches import Batches
from studpred.models.dapamt.network import Dapamt
from studpred.models.dapamt.training import Schedule, run, train

HALVES = (0, 1)
VALIDATION_ROWS = 1500
# Residuals are divided by this many of their deviations, to fit the output's tanh.
SPREAD = 4


def fit_networks(
    batches: Batches, residuals: np.ndarray, halves: np.ndarray, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The arrays to store, and each row's out-of-fold correction."""
    scale = SPREAD * np.ma.masked_invalid(residuals).std(axis=0).filled(0) + 1e-9
    arrays, held_out = {"residual_scale": scale}, np.zeros_like(residuals)
    schedule = Schedule(steps_per_round=40, max_rounds=int(np.clip(len(halves) // 2000, 4, 10)), patience=3)
    for half in HALVES:
        rows, others = np.flatnonzero(halves == half), np.flatnonzero(halves != half)
        validation_rows = np.random.default_rng(seed).permutation(others)[:VALIDATION_ROWS]
        with torch.random.fork_rng():
            torch.manual_seed(seed + half)
            network = Dapamt(batches.describe())
            torch.nn.init.zeros_(network.output_weight)  # it starts from the linear path's answer
            train(network, batches.build, residuals / scale, rows, validation_rows, schedule, seed)
        held_out[others] = run([network], batches.build, others) * scale
        arrays |= {f"network_{half}.{name}": value.numpy() for name, value in network.state_dict().items()}
    return arrays, held_out


def apply_networks(batches: Batches, arrays: dict[str, np.ndarray]) -> np.ndarray:
    networks = [Dapamt(batches.describe()) for _ in HALVES]
    for half, network in enumerate(networks):
        names = network.state_dict()
        network.load_state_dict({name: torch.tensor(arrays[f"network_{half}.{name}"]) for name in names})
    return run(networks, batches.build, np.arange(len(batches.profile))) * arrays["residual_scale"]
