"""DAPAMT written one equation at a time: the reference for the fast form, in the tests and the benchmark."""

import torch
from torch import nn

from studpred.models.dapamt.network import (
    ATTENTION_UNITS,
    DROPOUT,
    HISTORY_UNITS,
    PROFILE_UNITS,
    TASK_COUNT,
    TASK_UNITS,
)

GATES = "ifco"  # the order of the fast form's blocks


class ProfileLstm(nn.Module):
    """With no profile it is an ordinary LSTM."""

    def __init__(self, inputs, hidden, has_profile):
        super().__init__()
        self.hidden = hidden
        self.W = nn.ModuleDict({gate: nn.Linear(inputs, hidden) for gate in GATES})
        self.U = nn.ModuleDict({gate: nn.Linear(hidden, hidden, bias=False) for gate in GATES})
        self.V = nn.ModuleDict(
            {gate: nn.Linear(PROFILE_UNITS, hidden, bias=False) for gate in "ifo" if has_profile}
        )

    def forward(self, steps, d=None):
        h = c = steps.new_zeros(len(steps), self.hidden)
        from_profile = {gate: V(d) for gate, V in self.V.items()}

        def add_up(gate, B, h):
            total = self.W[gate](B) + self.U[gate](h)
            return total + from_profile[gate] if gate in from_profile else total

        states = []
        for B in steps.unbind(1):
            i, f, o = (add_up(gate, B, h).sigmoid() for gate in "ifo")
            c = f * c + i * add_up("c", B, h).tanh()
            h = o * c.tanh()
            states.append(h)
        return torch.stack(states, 1)


class LiteralDapamt(nn.Module):
    def __init__(self, design):
        super().__init__()
        self.design = design
        day_width = sum(hidden for _, hidden in design.streams)
        self.W_D = nn.Linear(design.profile_width, PROFILE_UNITS, bias=False)
        self.streams = nn.ModuleList(
            ProfileLstm(inputs, hidden, design.has_profile_gates) for inputs, hidden in design.streams
        )
        if design.streams:
            self.W_1 = nn.Linear(day_width, ATTENTION_UNITS, bias=False)
            self.W_2 = nn.Linear(PROFILE_UNITS, ATTENTION_UNITS)
            self.w = nn.Linear(ATTENTION_UNITS, 1, bias=False)
        self.histories = nn.ModuleList(ProfileLstm(1, HISTORY_UNITS, False) for _ in range(TASK_COUNT))
        own_width = (HISTORY_UNITS + design.context_width) * (TASK_COUNT if design.is_apamt else 1)
        widths = [PROFILE_UNITS + day_width + own_width] + [TASK_UNITS] * (design.unit_count - 1)
        self.units = nn.ModuleList(
            nn.ModuleList(
                nn.Sequential(nn.Linear(width, TASK_UNITS), nn.PReLU())
                for _ in range(1 if design.is_apamt and number < design.unit_count else TASK_COUNT)
            )
            for number, width in enumerate(widths, start=1)
        )
        self.dropout = nn.Dropout(DROPOUT)
        self.outputs = nn.ModuleList(nn.Linear(TASK_UNITS, 1) for _ in range(TASK_COUNT))

    def forward(self, batch):
        design, tasks = self.design, range(TASK_COUNT)
        student = d = self.W_D(batch.profile)
        if design.streams:
            blocks = batch.days.split([inputs for inputs, _ in design.streams], dim=2)
            h = torch.cat([lstm(B, d) for lstm, B in zip(self.streams, blocks, strict=True)], dim=2)
            if design.has_day_attention:
                scores = self.w((self.W_1(h) + self.W_2(d)[:, None]).tanh())[..., 0]
            else:
                scores = h.new_zeros(h.shape[:2])
            alpha = scores.masked_fill(~batch.is_in_term, -torch.inf).softmax(dim=1)
            student = torch.cat([d, (alpha[..., None] * h).sum(1)], dim=1)

        own = []
        for n in tasks:
            states, length = self.histories[n](batch.history[..., n, None]), batch.history_length[:, n]
            last = states[torch.arange(len(states)), length - 1] * (length > 0)[:, None]
            own.append(torch.cat([last, batch.context[:, n]], dim=1))
        R = [torch.cat([student, *(own if design.is_apamt else [own[n]])], dim=1) for n in tasks]

        for unit in self.units:
            R = r = [layer(R[n]) for n, layer in enumerate(unit)] * (TASK_COUNT // len(unit))
            if design.has_interaction and not design.is_apamt:
                R = [
                    r[n] + sum((r[n] * r[m]).sum(1, keepdim=True).sigmoid() * r[m] for m in tasks if m != n)
                    for n in tasks
                ]
        return torch.cat([self.outputs[n](self.dropout(R[n])).tanh() for n in tasks], dim=1)


def rename(fast, design):
    """The fast form's weights, or their gradients, under the literal form's names."""
    literal = {"W_D.weight": fast["embedding"].T}
    literal |= _split_blocks(fast, "history", "histories", ((1, HISTORY_UNITS),) * TASK_COUNT, False)
    if design.streams:
        literal |= _split_blocks(fast, "days", "streams", design.streams, design.has_profile_gates)
        literal |= {
            "W_1.weight": fast["day_key.weight"],
            "W_2.weight": fast["profile_key.weight"],
            "W_2.bias": fast["profile_key.bias"],
            "w.weight": fast["day_query"][None],
        }
    for unit in range(design.unit_count):
        for n, weight in enumerate(fast[f"units.{unit}.weight"]):
            literal[f"units.{unit}.{n}.0.weight"] = weight.T
            literal[f"units.{unit}.{n}.0.bias"] = fast[f"units.{unit}.bias"][n, 0]
            literal[f"units.{unit}.{n}.1.weight"] = fast[f"units.{unit}.slope"][n, 0]
    for n in range(TASK_COUNT):
        literal[f"outputs.{n}.weight"] = fast["output_weight"][n].T
        literal[f"outputs.{n}.bias"] = fast["output_bias"][n, 0]
    return literal


def _split_blocks(fast, fast_name, name, blocks, has_profile):
    W, U, b = (fast[f"{fast_name}.{part}"].chunk(4) for part in ("input_weight", "state_weight", "bias"))
    literal, column, row = {}, 0, 0
    for number, (inputs, hidden) in enumerate(blocks):
        rows = slice(row, row + hidden)
        for place, gate in enumerate(GATES):
            literal[f"{name}.{number}.W.{gate}.weight"] = W[place][rows, column : column + inputs]
            literal[f"{name}.{number}.W.{gate}.bias"] = b[place][rows]
            literal[f"{name}.{number}.U.{gate}.weight"] = U[place][rows, rows]
            if has_profile and gate != "c":
                literal[f"{name}.{number}.V.{gate}.weight"] = W[place][rows, -PROFILE_UNITS:]
        column, row = column + inputs, row + hidden
    return literal
