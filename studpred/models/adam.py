"""PyTorch's fused Adam, without `torch.optim.Optimizer`, whose first use spends seconds loading a compiler."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: list[torch.Tensor], learning_rate: float) -> None:
        self.parameters, self.learning_rate = parameters, learning_rate
        self.means = [torch.zeros_like(parameter) for parameter in parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in parameters]
        self.steps = [torch.zeros(()) for _ in parameters]

    def descend(self, loss: torch.Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self.parameters,
                [gradient.contiguous() for gradient in gradients],  # the fused kernel ignores strides
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )

    @contextmanager
    def select(self, members: torch.Tensor, steps_taken: int) -> Iterator["Adam"]:
        """For networks stacked along the first axis: an optimiser of only these, whose work is then kept."""
        part = Adam(
            [parameter[members].requires_grad_() for parameter in self.parameters], self.learning_rate
        )
        part.means = [mean[members] for mean in self.means]
        part.squares = [square[members] for square in self.squares]
        part.steps = [step + steps_taken for step in part.steps]
        yield part
        for whole, piece in zip(
            self.parameters + self.means + self.squares,
            part.parameters + part.means + part.squares,
            strict=True,
        ):
            whole[members] = piece.detach()
