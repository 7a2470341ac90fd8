"""Trains a whole stack of networks with Adam on binary cross-entropy.

One such network is too small for arithmetic to matter: the cost is in calling PyTorch. So a step for the whole
stack is about twenty calls, with the gradients written out by hand and one fused Adam update over one buffer.
Adam treats each weight alone, so every network moves exactly as it would if trained by itself.
With autograd and an optimiser object, the paper's protocol takes more than twice as long.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch.optim.adamw import adamw

from studpred.models.transfer.network import FIRST_UNITS, Weights

BATCH_SIZE = 32
# Keras's defaults. The paper gives no others.
LEARNING_RATE, BETAS, EPSILON = 0.001, (0.9, 0.999), 1e-7
relu_backward = torch.ops.aten.threshold_backward.default


class Stack:
    """`inputs` is rows × inputs, ending in a column of ones. `targets` is 0 or 1 for each row."""

    def __init__(self, weights: Weights, inputs: np.ndarray, targets: np.ndarray) -> None:
        self.inputs, self.targets = torch.tensor(inputs), torch.tensor(targets, dtype=torch.float32)
        self.values = torch.from_numpy(np.concatenate([layer.ravel() for layer in weights]))
        self.gradient, self.mean, self.variance = (torch.zeros_like(self.values) for _ in range(3))
        self.step_count = torch.zeros(())
        self.shapes = [layer.shape for layer in weights]
        self.layers, self.layer_gradients = self._split(self.values), self._split(self.gradient)

    def _split(self, buffer: torch.Tensor) -> list[torch.Tensor]:
        """Views for `bmm`: W1 is groups × (members · 12) × inputs, and the rest have one matrix a network."""
        first, *rest = buffer.split([int(np.prod(shape)) for shape in self.shapes])
        groups, _, _, input_count = self.shapes[0]
        others = [layer.view(-1, *shape[2:]) for layer, shape in zip(rest, self.shapes[1:], strict=True)]
        return [first.view(groups, -1, input_count), *others]

    def copy_weights(self) -> Weights:
        return [
            layer.numpy().reshape(shape).copy() for layer, shape in zip(self.layers, self.shapes, strict=True)
        ]

    def backpropagate(self, batch: torch.Tensor) -> None:
        """Fills `layer_gradients` for each network's mean loss. `batch` is groups × row numbers."""
        groups, size = batch.shape
        w1, w2, b2, w3, b3 = self.layers
        d_w1, d_w2, d_b2, d_w3, d_b3 = self.layer_gradients
        x = self.inputs.index_select(0, batch.reshape(-1)).view(groups, size, -1)
        h1 = torch.bmm(w1, x.mT).relu_().view(-1, FIRST_UNITS, size)  # networks × 12 × batch
        h2 = torch.baddbmm(b2, w2, h1).relu_()  # networks × 8 × batch
        p = torch.baddbmm(b3, w3, h2).sigmoid_()  # networks × 1 × batch
        # Through a sigmoid, the gradient of cross-entropy is p − y.
        d3 = p.view(groups, -1, size).sub_(self.targets.take(batch).unsqueeze(1)).div_(size).view(-1, 1, size)
        d2 = relu_backward(w3.mT * d3, h2, 0)
        d1 = relu_backward(torch.bmm(w2.mT, d2), h1, 0)
        torch.sum(d3, 2, keepdim=True, out=d_b3)
        torch.bmm(d3, h2.mT, out=d_w3)
        torch.sum(d2, 2, keepdim=True, out=d_b2)
        torch.bmm(d2, h1.mT, out=d_w2)
        torch.bmm(d1.view(groups, -1, size), x, out=d_w1)

    @torch.inference_mode()
    def train(self, batches: Iterable[np.ndarray], rate: float = LEARNING_RATE, decay: float = 0.0) -> None:
        """One step for each batch. `decay` is AdamW's."""
        for batch in batches:
            self.backpropagate(torch.from_numpy(batch))
            # The function behind `torch.optim.AdamW`, whose first use takes longer than all of this training.
            adamw(
                [self.values],
                [self.gradient],
                [self.mean],
                [self.variance],
                [],
                [self.step_count],
                fused=True,
                lr=rate,
                beta1=BETAS[0],
                beta2=BETAS[1],
                weight_decay=decay,
                eps=EPSILON,
                amsgrad=False,
                maximize=False,
            )
