"""The paper's network (section 4.3): dense 12 ReLU, dense 8 ReLU, one sigmoid unit.

Many networks are held as one stack of groups × members. The members of a group see the same rows, so their
first layers are a single matrix product. Students run along the last axis, which keeps the tiny products wide.
Nothing here needs torch, so scoring does not wait for it to load.
"""

from typing import Any

import numpy as np

FIRST_UNITS, SECOND_UNITS = 12, 8
# Five arrays, each groups × members × outputs × inputs: W1 with b1 as its last column, W2, b2, W3, b3.
Weights = list[np.ndarray]


def draw_weights(groups: int, members: int, input_count: int, random: np.random.Generator) -> Weights:
    """Glorot-uniform weights and zero biases, as in Keras, which the paper used."""

    def draw_layer(outputs: int, inputs: int) -> Weights:
        limit = np.sqrt(6 / (inputs + outputs))
        matrix = random.uniform(-limit, limit, (groups, members, outputs, inputs)).astype(np.float32)
        return [matrix, np.zeros((groups, members, outputs, 1), np.float32)]

    first = np.concatenate(draw_layer(FIRST_UNITS, input_count), axis=-1)
    return [first, *draw_layer(SECOND_UNITS, FIRST_UNITS), *draw_layer(1, SECOND_UNITS)]


def append_ones(inputs: np.ndarray) -> np.ndarray:
    """Rows × inputs, with the constant column that b1 multiplies."""
    return np.concatenate([inputs, np.ones((len(inputs), 1))], axis=1, dtype=np.float32)


def compute_logits(weights: Weights, inputs: np.ndarray) -> np.ndarray:
    """Every network's log-odds for every row of `inputs`, along a new last axis."""
    first, second, second_bias, output, output_bias = weights
    hidden = np.maximum(first @ inputs.T, 0)
    hidden = np.maximum(second @ hidden + second_bias, 0)
    return (output @ hidden + output_bias)[..., 0, :]


def take(weights: Weights, index: Any) -> Weights:
    """Part of a stack, chosen along its leading axes."""
    return [layer[index] for layer in weights]
