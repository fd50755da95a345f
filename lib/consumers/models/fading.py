"""The network of `best_rnn`: gated memories that fade with time, read by several small heads.

Each memory holds one number per action. It fades by the day and by the session, at learnt rates,
and each session's content decides how much is forgotten and written. A periodic memory has a
cell for each time of the day or week: a session is written to the cells near its own time, and
a prediction reads those near the prediction time. That finds each consumer's habits.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lib.consumers.models._engine.recurrence import Recurrence, Wiring
from lib.consumers.models._engine.streams import COUNTED, LATEST, PRESENT


class Memory(NamedTuple):
    view: int
    days: float  # its span before training, in days
    sessions: float  # and in sessions
    period: float = np.inf  # in days
    cells: int = 1


MEMORIES = [
    *(Memory(view, days, 300) for view in (PRESENT, COUNTED) for days in (0.3, 2, 10, 100)),
    Memory(PRESENT, 1000, 0.5),
    Memory(PRESENT, 1000, 4),
    Memory(LATEST, 1000, 0.5),
    Memory(PRESENT, 100, 300, period=1, cells=8),
    Memory(PRESENT, 100, 300, period=7, cells=7),
]
CELLS = [(i, m, cell / m.cells) for i, m in enumerate(MEMORIES) for cell in range(m.cells)]
OUTPUT, SOURCE = np.array([(i, memory.view) for i, memory, _ in CELLS]).T.copy()
DAILY = np.flatnonzero([memory.period == 1 for _, memory, _ in CELLS])
N_HIDDEN, N_PAUSES = 16, 7
# Gaussian priors, as precisions. They do not grow with the data, so small logs are shrunk most.
PRIORS = {"direct": 4.0, "first": 30.0, "last": 2.0, "gates": 10.0, "stretch": 45.0}


class FadingNetwork(nn.Module):
    start: Tensor
    frequency: Tensor
    phase: Tensor
    centre: Tensor
    shrinkage: Tensor

    def __init__(self, n_tokens: int, n_context: int, n_heads: int) -> None:
        super().__init__()
        n = len(MEMORIES) * (2 * n_tokens + 1) + N_PAUSES + len(DAILY) + n_context
        buffers = {
            "start": np.transpose(
                [(1 / m.days, 1 / m.sessions, m.cells**2 / 10) for m in MEMORIES]
            ),
            "frequency": [2 * np.pi / memory.period for _, memory, _ in CELLS],
            "phase": [2 * np.pi * turn for *_, turn in CELLS],
            "centre": np.zeros(n),
            "shrinkage": [1, 0],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.stretch = nn.Parameter(torch.zeros(3, len(MEMORIES)))
        self.gates = nn.Parameter(torch.zeros(n_tokens + 2, 2 * len(MEMORIES)))
        self.direct = nn.Parameter(torch.zeros(n, n_heads))
        self.first = nn.Parameter(torch.randn(n, n_heads * N_HIDDEN) / (2 * n**0.5))
        self.first_bias = nn.Parameter(torch.zeros(n_heads * N_HIDDEN))
        # Target 0 is the label; the others ask which actions occur in the label's window.
        self.last = nn.Parameter(torch.zeros(n_heads, N_HIDDEN, 1 + n_tokens))
        self.bias = nn.Parameter(torch.zeros(1 + n_tokens))
        self.unseen = nn.Parameter(torch.zeros(1 + n_tokens))  # for windows cut short in training

    def states(self, history: tuple, steps: Tensor, moment: Tensor, context: Tensor) -> Tensor:
        """All that the heads read. `steps` and `moment` start with days passed and the clock."""
        by_day, by_session, sharpness = self.start * torch.exp(3 * self.stretch)
        forget, write = torch.exp(steps[:, 2:] @ self.gates).chunk(2, dim=1)
        keep = torch.exp(-(steps[:, :1] * by_day + by_session) * forget)

        def nearness(clock: Tensor) -> Tensor:
            return torch.exp(
                sharpness[OUTPUT] * (torch.cos(clock * self.frequency - self.phase) - 1)
            )

        pause, now = moment[:, :1], nearness(moment[:, 1:])
        memory = Recurrence.apply(
            keep[:, OUTPUT],
            write[:, OUTPUT] * nearness(steps[:, 1:2]),
            torch.exp(-pause * by_day)[:, OUTPUT] * now,
            Wiring._make([*history, SOURCE, OUTPUT]),
        )
        # Each memory is read on a log scale, and again relative to its total.
        actions, total = memory.split([memory.shape[2] - 1, 1], dim=2)
        amounts, shares = torch.log(memory + 1), (actions + 0.1) * (3 / (total + 1))
        steps_of_pause = torch.linspace(-3, 3, N_PAUSES, device=pause.device)
        waited = torch.tanh(torch.log(pause + 0.01) - steps_of_pause)
        parts = amounts.flatten(1), shares.flatten(1), waited, now[:, DAILY].detach(), context
        return torch.cat(parts, dim=1)

    def heads(self, *inputs: Any) -> Tensor:
        """Logits as head × example × target."""
        weights = torch.cat([self.direct / 5, self.first], dim=1)
        mixed = torch.addmm(-self.centre @ weights, self.states(*inputs), weights)
        direct, hidden = mixed.split([len(self.last), len(self.first_bias)], dim=1)
        hidden = nn.functional.silu(hidden + self.first_bias).view(len(mixed), -1, N_HIDDEN)
        logits = torch.baddbmm(self.bias, hidden.transpose(0, 1), self.last)
        logits[..., 0] += direct.T
        return logits

    def forward(self, *inputs: Any) -> Tensor:
        slope, intercept = self.shrinkage
        return slope * self.heads(*inputs)[..., 0].mean(dim=0) + intercept

    def penalty(self) -> Tensor:
        terms = [p / 2 * getattr(self, name).square().sum() for name, p in PRIORS.items()]
        return torch.stack(terms).sum()
