"""The DAPAMT network. Shapes: B students, X days, n = 3 tasks."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

PROFILE_UNITS = 30
ATTENTION_UNITS = 16
HISTORY_UNITS = 5
TASK_UNITS = 100
DROPOUT = 0.4
TASK_COUNT = 3


@dataclass(frozen=True)
class Layout:
    profile_width: int
    context_width: int
    streams: tuple[tuple[int, int], ...]  # each stream's inputs and hidden units
    unit_count: int = 4
    # The ablations. APAMT has shared layers, then one for each task, in place of the interaction units.
    has_profile_gates: bool = True
    has_day_attention: bool = True
    has_interaction: bool = True
    is_apamt: bool = False


class Batch(NamedTuple):
    profile: Tensor  # [B, profile width], one-hot
    days: Tensor  # [B, X, inputs], the streams side by side
    is_in_term: Tensor  # [B, X]
    history: Tensor  # [B, terms, n], oldest first, padded at the end
    history_length: Tensor  # [B, n]
    context: Tensor  # [B, n, context width]: the course statistics v, zero where a task has none


class Trace(NamedTuple):
    outputs: Tensor  # [B, n], from -1 to 1
    student: Tensor  # R
    day_weights: Tensor  # α, [B, X]
    task_weights: list[Tensor]  # the co-attention in each unit of each task with the next, [B, n]


def draw(*shape: int, fan_in: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / max(fan_in, 1) ** 0.5)


class BlockLstm(nn.Module):
    """Several independent LSTMs, run as one by PyTorch's fused kernel.

    Each is a block on the diagonal of the weights. A mask holds the rest at zero, and with it the cell
    candidate's weights for the last `gate_inputs` inputs, which so reach only the three gates.
    """

    input_mask: Tensor
    state_mask: Tensor

    def __init__(self, blocks: tuple[tuple[int, int], ...], gate_inputs: int = 0) -> None:
        super().__init__()
        inputs = torch.block_diag(*(torch.ones(hidden, width) for width, hidden in blocks))
        states = torch.block_diag(*(torch.ones(hidden, hidden) for _, hidden in blocks))
        self.width = len(states)
        # PyTorch's order: input gate, forget gate, cell candidate, output gate.
        gates = [functional.pad(inputs, (0, gate_inputs), value=is_gate) for is_gate in (1, 1, 0, 1)]
        self.register_buffer("input_mask", torch.cat(gates), persistent=False)
        self.register_buffer("state_mask", states.repeat(4, 1), persistent=False)
        self.input_weight = draw(*self.input_mask.shape, fan_in=self.width)
        self.state_weight = draw(*self.state_mask.shape, fan_in=self.width)
        self.bias = draw(4 * self.width, fan_in=self.width)

    def forward(self, steps: Tensor) -> Tensor:
        """[steps, B, inputs] to [steps, B, hidden]."""
        start = steps.new_zeros(1, steps.shape[1], self.width)
        weights = [self.input_weight * self.input_mask, self.state_weight * self.state_mask]
        biases = [self.bias, torch.zeros_like(self.bias)]
        return torch.lstm(steps, (start, start), weights + biases, True, 1, 0.0, self.training, False, False)[
            0
        ]


class TaskLayer(nn.Module):
    """r_n = PReLU(W_n R_n + b_n) for every task at once, on [n, B, width]."""

    def __init__(self, task_count: int, width: int) -> None:
        super().__init__()
        self.weight = draw(task_count, width, TASK_UNITS, fan_in=width)
        self.bias = draw(task_count, 1, TASK_UNITS, fan_in=width)
        self.slope = nn.Parameter(torch.full((task_count, 1, 1), 0.25))

    def forward(self, inputs: Tensor) -> Tensor:
        linear = torch.baddbmm(self.bias, inputs.expand(len(self.weight), -1, -1), self.weight)
        return torch.lerp(linear.relu(), linear, self.slope)


class Dapamt(nn.Module):
    def __init__(self, design: Layout) -> None:
        super().__init__()
        self.design = design
        day_width = sum(hidden for _, hidden in design.streams)
        self.embedding = draw(design.profile_width, PROFILE_UNITS, fan_in=design.profile_width)
        if design.streams:
            self.days = BlockLstm(design.streams, PROFILE_UNITS * design.has_profile_gates)
            self.day_key = nn.Linear(day_width, ATTENTION_UNITS, bias=False)
            self.profile_key = nn.Linear(PROFILE_UNITS, ATTENTION_UNITS)
            self.day_query = draw(ATTENTION_UNITS, fan_in=ATTENTION_UNITS)
        self.history = BlockLstm(((1, HISTORY_UNITS),) * TASK_COUNT)
        own_width = HISTORY_UNITS + design.context_width
        first_width = PROFILE_UNITS + day_width + own_width * (TASK_COUNT if design.is_apamt else 1)
        self.units = nn.ModuleList(
            TaskLayer(
                1 if design.is_apamt and unit < design.unit_count - 1 else TASK_COUNT,
                TASK_UNITS if unit else first_width,
            )
            for unit in range(design.unit_count)
        )
        self.output_weight = draw(TASK_COUNT, TASK_UNITS, 1, fan_in=TASK_UNITS)
        self.output_bias = nn.Parameter(torch.zeros(TASK_COUNT, 1, 1))

    def forward(self, batch: Batch) -> Trace:
        student, day_weights = self.represent_student(batch)
        own = torch.cat([self.recall_history(batch), batch.context], dim=2)  # ħ_n ⊕ v_n, [B, n, width]
        own = own.flatten(1)[None] if self.design.is_apamt else own.transpose(0, 1)
        tasks = torch.cat([student.expand(len(own), -1, -1), own], dim=2)  # R_n, [n, B, width]
        task_weights = []
        for unit in self.units:
            tasks = unit(tasks)
            if self.design.has_interaction and not self.design.is_apamt:
                # R_n = r_n + Σ σ(r_n · r_m) r_m. With three tasks, the other two are the next and the last.
                following = tasks.roll(-1, 0)
                weights = (tasks * following).sum(2, keepdim=True).sigmoid()
                tasks = torch.addcmul(tasks, weights, following) + (weights * tasks).roll(1, 0)
                task_weights.append(weights[..., 0].T)
        tasks = functional.dropout(tasks, DROPOUT, self.training)
        outputs = torch.baddbmm(self.output_bias, tasks, self.output_weight).tanh()[..., 0].T
        return Trace(outputs, student, day_weights, task_weights)

    def represent_student(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """R = d ⊕ Σ α_x ĥ_x, and α."""
        profile = batch.profile @ self.embedding  # d
        is_in_term = batch.is_in_term.T
        if not self.design.streams:
            return profile, torch.zeros(batch.is_in_term.shape)
        steps = batch.days.transpose(0, 1)
        if self.design.has_profile_gates:
            steps = torch.cat([steps, profile.expand(len(steps), -1, -1)], dim=2)
        states = self.days(steps)  # ĥ, [X, B, hidden]
        scores = torch.zeros(is_in_term.shape, dtype=states.dtype)
        if self.design.has_day_attention:
            scores = (self.day_key(states) + self.profile_key(profile)).tanh() @ self.day_query
        weights = scores.masked_fill(~is_in_term, -1e9).softmax(dim=0)
        return torch.cat([profile, (weights[..., None] * states).sum(0)], dim=1), weights.T

    def recall_history(self, batch: Batch) -> Tensor:
        """ħ_n, [B, n, hidden]: the state after each task's own last term, or zero when it has none."""
        states = self.history(batch.history.transpose(0, 1)).unflatten(2, (TASK_COUNT, HISTORY_UNITS))
        last = batch.history_length[None, :, :, None].expand(1, -1, -1, HISTORY_UNITS)
        return functional.pad(states, (0, 0, 0, 0, 0, 0, 1, 0)).gather(0, last)[0]
