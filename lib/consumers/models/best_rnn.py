"""`best_rnn`: gated memories that fade with time, read by several small heads.

Each memory holds one number per action. It fades by the day and by the session, at learnt rates,
and each session's content decides how much is forgotten and written. A periodic memory has a
cell for each time of the day or week: a session is written to the cells near its own time, and
a prediction reads those near the prediction time. That finds each consumer's habits.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit
from torch import Tensor, nn

from lib.consumers._engine.batching import (
    COUNTED,
    LATEST,
    PRESENT,
    Batches,
    Passes,
    Stream,
    pool_actions,
)
from lib.consumers._engine.recurrence import Layout, Recurrence
from lib.consumers.examples import Examples, with_all_visits
from lib.consumers.models.networks import Recurrent
from lib.consumers.models.vocabulary import Vocabulary
from lib.consumers.splits import N_FOLDS, consumer_folds
from lib.consumers.training import Batch, Network, fit_module
from lib.errors import require_whole
from lib.tables.times import DAY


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
N_PAUSES, MOST_SESSIONS = 7, 500
# Gaussian priors, as precisions. They do not grow with the data, so small logs are shrunk most.
PRIORS = {"direct": 4.0, "first": 30.0, "last": 2.0, "gates": 10.0, "stretch": 45.0}


class MemoryNetwork(Network):
    start: Tensor
    frequency: Tensor
    phase: Tensor
    centre: Tensor
    shrinkage: Tensor
    n_examples: int  # in training, which share the priors' penalty

    def __init__(self, n_tokens: int, n_context: int, n_heads: int, width: int) -> None:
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
        self.first = nn.Parameter(torch.randn(n, n_heads * width) / (2 * n**0.5))
        self.first_bias = nn.Parameter(torch.zeros(n_heads * width))
        # Target 0 is the label; the others ask which actions occur in the label's window.
        self.last = nn.Parameter(torch.zeros(n_heads, width, 1 + n_tokens))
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
            Layout._make([*history, SOURCE, OUTPUT]),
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
        hidden = nn.functional.silu(hidden + self.first_bias).view(len(mixed), len(self.last), -1)
        logits = torch.baddbmm(self.bias, hidden.transpose(0, 1), self.last)
        logits[..., 0] += direct.T
        return logits

    def forward(self, *inputs: Any) -> Tensor:
        slope, intercept = self.shrinkage
        return slope * self.heads(*inputs)[..., 0].mean(dim=0) + intercept

    def losses(self, batch: Batch) -> Tensor:
        """Each example's loss over all targets, in the heads that may learn from it."""
        *inputs, targets, unseen, fold = batch
        logits = self.heads(*inputs) + 3 * unseen[:, None] * self.unseen
        wanted = targets.float().expand_as(logits)
        nll = nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        nll = nll[..., 0] + nll[..., 1:].sum(-1) / (targets.shape[1] - 1) ** 0.5
        own = fold != torch.arange(len(logits), device=fold.device)[:, None]
        penalty = sum(p / 2 * getattr(self, name).square().sum() for name, p in PRIORS.items())
        return (own * nll).sum(0) + penalty / self.n_examples


@dataclass(eq=False)
class BestRNN(Recurrent):
    """One head for each fold of consumers learns from the other folds, and all are averaged.

    Args:
        seed: Of the first weights, the folds and the order of the batches.
        accelerator: Where to train: "cpu" or "gpu". Predictions are made on the processor.
        width: The hidden units of each head.
    """

    width: int = 16
    name = "best_rnn"

    def __post_init__(self) -> None:
        require_whole("width", self.width, 1, 1024)

    def batches(self, examples: Examples, size: int = 1024) -> Batches:
        """The `examples` in random batches of about this `size`, with labels last."""
        log, stream, vocabulary = examples.log, Stream.of_sessions(examples), self.vocabulary
        token, context = vocabulary.tokens(log), vocabulary.context(examples)

        def timing(passed: np.ndarray, time: np.ndarray) -> np.ndarray:
            """Days passed, and the local time of week in days."""
            clock = log.local(time).tz_localize(None).asi8 % (7 * DAY)
            clock *= vocabulary.hour_blocks > 1  # stopped for a model that has no use for it
            return (np.column_stack([passed, clock]) / DAY).astype(np.float32)

        moment = timing(examples.pause, examples.time)

        def build(plan: Passes) -> Batch:
            low, high, gap = stream.spans(plan)
            views = pool_actions(log.action, token, vocabulary.n_tokens, low, high)
            times = timing(gap + log.time[high - 1] - log.time[low], log.time[low])
            content = views[:, PRESENT, :-1], np.log1p(times[:, 0]) / 2, np.log(high - low) / 3
            steps = np.column_stack([times, *content]).astype(np.float32)
            served = (values[plan.examples] for values in (moment, context, examples.label))
            history = views, plan.starts, plan.reads, plan.position
            return history, *map(torch.from_numpy, (steps, *served))

        shuffle = np.random.default_rng(self.seed)
        return Batches(stream.plan(MOST_SESSIONS, MOST_SESSIONS // 2, size, shuffle), build)

    def _build(self) -> MemoryNetwork:
        vocabulary = self.vocabulary
        return MemoryNetwork(vocabulary.n_tokens, vocabulary.n_context, N_FOLDS, self.width)

    def _train(self, network: MemoryNetwork, train: Examples) -> None:
        wide = with_all_visits(train, self.seed)
        fold, unseen = consumer_folds(wide, self.seed), wide.unseen
        targets = np.column_stack([wide.label == 1, _actions_ahead(wide, self.vocabulary)])
        plain = self.batches(wide, int(np.clip(len(wide) / 20, 16, 1024)))

        def build(plan: Passes) -> Batch:
            extras = (torch.from_numpy(values[plan.examples]) for values in (targets, unseen, fold))
            return *plain.build(plan)[:-1], *extras

        batches = Batches(plain.plans, build).kept()
        network.n_examples = len(wide)
        with torch.no_grad():
            states = [network.states(*batch[:-3]) for batch in islice(batches, 20)]
            network.centre[:] = torch.cat(states).mean(0)
            network.bias[:] = torch.tensor(logit(targets.mean(0).clip(1e-3, 1 - 1e-3)))
        # The priors hold off overfitting, and are steadier on small logs than early stopping.
        epochs = int(np.clip(700 / len(batches), 2, 8))
        fit_module(
            network,
            batches,
            validation=[],
            averaging=0.95,
            max_epochs=epochs,
            seed=self.seed,
            accelerator=self.accelerator,
            label="Epochs",
        )
        like_train = (unseen == 0) & (wide.n_events >= train.n_events.min())
        self._shrink(network, wide[like_train], fold[like_train])

    @torch.no_grad()
    def _shrink(self, network: MemoryNetwork, examples: Examples, fold: np.ndarray) -> None:
        """Scale the logits down as far as the consumers that each head never saw call for."""
        batches, logits = self.batches(examples), np.empty(len(examples))
        for plan, (*inputs, _) in zip(batches.plans, batches, strict=True):
            rows = plan.examples
            logits[rows] = network.heads(*inputs).numpy()[fold[rows], np.arange(len(rows)), 0]
        sign = 1 - 2 * examples.label

        def nll(line: np.ndarray) -> float:
            return np.logaddexp(0, sign * (line[0] * logits + line[1])).mean()

        network.shrinkage[:] = torch.tensor(minimize(nll, [1, 0], bounds=[(0.1, 1), (-9, 9)]).x)


def _actions_ahead(examples: Examples, vocabulary: Vocabulary) -> np.ndarray:
    """Example × token: whether it occurs in the label's window. Long windows cost no more."""
    log = examples.log
    tokens = vocabulary.tokens(log).astype(np.uint8)[log.action]
    ends, occurs = log.locate(examples.user, examples.until), []
    for token in range(vocabulary.n_tokens):
        rows = np.append(np.flatnonzero(tokens == token), len(log))
        occurs.append(rows[np.searchsorted(rows, examples.stop)] < ends)
    return np.column_stack(occurs)
