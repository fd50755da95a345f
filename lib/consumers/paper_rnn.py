"""Lang and Rettenmeier's two networks: ten LSTM cells over events, or over sessions."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from lib.consumers.examples import Examples
from lib.consumers.networks import Recurrent, log_time
from lib.consumers.passes import Batches, Passes, plan_passes, window_starts
from lib.consumers.splits import consumer_folds
from lib.consumers.training import train_network

N_CELLS = 10


class PaperNetwork(nn.Module):
    """One LSTM layer, then a logistic layer over its last state and the non-history features."""

    def __init__(self, n_inputs: int, n_context: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(n_inputs, N_CELLS)
        self.logistic = nn.Linear(N_CELLS + n_context, 1)
        with torch.no_grad():
            self.logistic.weight[:, N_CELLS:] = 0
            # Open forget gates to start with: cells remember from 2 to 50 steps.
            self.lstm.bias_hh_l0[N_CELLS : 2 * N_CELLS] = torch.linspace(0, 4, N_CELLS)
            self.lstm.bias_hh_l0[:N_CELLS] = -torch.linspace(0, 2, N_CELLS)

    def forward(self, steps: Tensor, position: Tensor, owner: Tensor, context: Tensor) -> Tensor:
        # Padding follows each history, so it cannot reach the state that is read.
        states = self.lstm(steps)[0][position - 1, owner]
        return self.read(states * (position > 0)[:, None], context)

    def read(self, states: Tensor, context: Tensor) -> Tensor:
        return self.logistic(torch.cat([states, context], -1))[..., 0]


class Stream(NamedTuple):
    """Histories as runs of steps: example `i` has steps `first[i]:stop[i]`."""

    first: np.ndarray
    stop: np.ndarray
    cut: np.ndarray  # whether the prediction time falls inside the last step
    row: Callable[[np.ndarray], np.ndarray]  # the first log row of each given step


class PaperRNN(Recurrent):
    most_steps: int
    n_measures: int  # inputs beside the actions

    @abstractmethod
    def stream(self, examples: Examples) -> Stream: ...

    def _build(self) -> PaperNetwork:
        vocabulary = self.vocabulary
        return PaperNetwork(vocabulary.n_tokens + self.n_measures, vocabulary.n_context + 1)

    def _train(self, network: nn.Module, train: Examples) -> None:
        nn.init.constant_(network.get_parameter("logistic.bias"), logit(train.label.mean()))
        held = consumer_folds(train, self.seed) == 0
        size, stride = int(np.clip(len(train) / 50, 64, 1024)), self.most_steps // 2
        batches = self._batches(train[~held], size, stride)
        validation = self._batches(train[held], stride=stride)
        train_network(network, batches, validation, learning_rate=0.02, seed=self.seed)

    def _batches(self, examples: Examples, size: int = 4096, stride: int = 1) -> Batches:
        """With a stride, as in training, long histories share windows of at least half length."""
        log, stream = examples.log, self.stream(examples)
        begin = window_starts(stream.first, stream.stop, self.most_steps, stride)
        plans = plan_passes(
            begin, stream.stop, most_examples=size, most_steps=50_000, alone=stream.cut
        )
        context = np.column_stack([self.vocabulary.context(examples), log_time(examples.pause) - 2])
        token, first = self.vocabulary.tokens(log), examples.first

        def build(plan: Passes) -> tuple[Tensor, ...]:
            shape = max(1, plan.length.max()), len(plan.length)
            steps = np.zeros((*shape, self.vocabulary.n_tokens + self.n_measures), np.float32)
            step, owner = np.nonzero(np.arange(shape[0])[:, None] < plan.length)
            start, stop = np.zeros((2, shape[1]), np.int64)
            np.maximum.at(start, plan.owner, first[plan.examples])
            np.maximum.at(stop, plan.owner, examples.stop[plan.examples])
            index = plan.begin[owner] + step
            low, high = stream.row(index), np.minimum(stream.row(index + 1), stop[owner])
            _mark_actions(log.action, token, low, high, step, owner, steps)
            steps[step, owner, -1] = log_time(log.gaps(low, start[owner]))
            if self.n_measures > 1:
                steps[step, owner, -2] = log_time(log.time[high - 1] - log.time[low])
                steps[step, owner, -3] = np.log(high - low) / 2
            served = context[plan.examples], examples.label[plan.examples]
            return tuple(map(torch.from_numpy, (steps, plan.position, plan.owner, *served)))

        return Batches(plans, build)


class EventRNN(PaperRNN):
    """A step is an event: its action, one-hot, and the log time since the one before."""

    name, most_steps, n_measures = "event_rnn", 200, 1

    def stream(self, examples: Examples) -> Stream:
        return Stream(examples.first, examples.stop, np.zeros(len(examples), bool), np.asarray)


class SessionRNN(PaperRNN):
    """A step is a session: which actions occurred, and its log gap, length and event count."""

    name, most_steps, n_measures = "session_rnn", 30, 3

    def stream(self, examples: Examples) -> Stream:
        bounds = examples.log.sessions()
        first, stop = np.searchsorted(bounds, [examples.first, examples.stop])
        return Stream(first, stop, bounds[stop] != examples.stop, bounds.take)


@numba.njit(cache=True, nogil=True)
def _mark_actions(
    action: np.ndarray,
    token: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    step: np.ndarray,
    owner: np.ndarray,
    steps: np.ndarray,
) -> None:
    for i in range(len(low)):
        for row in range(low[i], high[i]):
            steps[step[i], owner[i], token[action[row]]] = 1
