"""Lang and Rettenmeier's two networks: ten LSTM cells over events, or over sessions."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from lib.consumers.data.examples import Examples
from lib.consumers.data.log import SECOND, Log
from lib.consumers.data.splits import consumer_folds
from lib.consumers.models._engine.passes import Batches, Passes, plan_passes, window_starts
from lib.consumers.models._engine.streams import PRESENT, Stream, pool
from lib.consumers.models.networks import Recurrent
from lib.consumers.training import Batch, train_network

N_CELLS = 10
TRAINING: dict[str, Any] = {"learning_rate": 0.02, "weight_decay": 0.1, "averaging": 0.97}


class PaperNetwork(nn.Module):
    """One LSTM layer, then a logistic layer over its last state and the non-history features."""

    def __init__(self, n_inputs: int, n_context: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(n_inputs, N_CELLS)
        self.logistic = nn.Linear(N_CELLS + n_context, 1)
        with torch.no_grad():
            self.logistic.weight[:, N_CELLS:] = 0
            # Start with forget gates open, so that cells remember from 2 to 50 steps.
            write, keep, *_ = self.lstm.get_parameter("bias_hh_l0").chunk(4)
            write[:], keep[:] = torch.linspace(0, -2, N_CELLS), torch.linspace(0, 4, N_CELLS)

    def forward(self, steps: Tensor, position: Tensor, owner: Tensor, context: Tensor) -> Tensor:
        # Padding follows each history, so it cannot reach the state that is read.
        states = self.lstm(steps)[0][position - 1, owner]
        return self.read(states * (position > 0)[:, None], context)

    def read(self, states: Tensor, context: Tensor) -> Tensor:
        return self.logistic(torch.cat([states, context], -1))[..., 0]


class PaperRNN(Recurrent):
    most_steps: int
    n_measures: int  # inputs beside the actions; the last is the log gap

    @abstractmethod
    def stream(self, examples: Examples) -> Stream: ...

    @abstractmethod
    def _fill(
        self, steps: np.ndarray, at: np.ndarray, log: Log, token: np.ndarray, *span: np.ndarray
    ) -> None:
        """Describe each span of the log's rows in row `at` of `steps`."""

    def batches(self, examples: Examples, size: int = 4096, stride: int = 1) -> Batches:
        """With a stride, as in training, long histories share windows of at least half length."""
        log, stream, vocabulary = examples.log, self.stream(examples), self.vocabulary
        begin = window_starts(stream.first, stream.stop, self.most_steps, stride)
        context = np.column_stack([vocabulary.context(examples), _log_time(examples.pause) - 2])
        token, width = vocabulary.tokens(log), vocabulary.n_tokens + self.n_measures

        def build(plan: Passes) -> Batch:
            low, high, gap = stream.spans(plan)
            n = len(plan.length)
            steps = np.zeros((max(1, plan.length.max()), n, width), np.float32)
            at = n * np.arange(len(low)) + np.repeat(
                np.arange(n) - n * plan.starts[:-1], plan.length
            )
            self._fill(steps.reshape(-1, width), at, log, token, low, high)
            steps.reshape(-1, width)[at, -1] = _log_time(gap)
            served = context[plan.examples], examples.label[plan.examples]
            return tuple(map(torch.from_numpy, (steps, plan.position, plan.owner, *served)))

        return Batches(plan_passes(begin, stream.stop, stream.keys(begin), size), build)

    def _build(self) -> PaperNetwork:
        vocabulary = self.vocabulary
        return PaperNetwork(vocabulary.n_tokens + self.n_measures, vocabulary.n_context + 1)

    def _train(self, network: PaperNetwork, train: Examples) -> None:
        nn.init.constant_(network.logistic.bias, logit(train.label.mean()))
        held = consumer_folds(train, self.seed) == 0
        size, stride = int(np.clip(len(train) / 50, 64, 1024)), self.most_steps // 2
        batches = self.batches(train[~held], size, stride)
        validation = self.batches(train[held], stride=stride)
        train_network(network, batches, validation, seed=self.seed, **TRAINING)


class EventRNN(PaperRNN):
    """A step is an event: its action, one-hot, and the log time since the one before."""

    name, most_steps, n_measures = "event_rnn", 200, 1

    def stream(self, examples: Examples) -> Stream:
        return Stream.of_events(examples)

    def _fill(
        self, steps: np.ndarray, at: np.ndarray, log: Log, token: np.ndarray, *span: np.ndarray
    ) -> None:
        steps[at, token[log.action[span[0]]]] = 1


class SessionRNN(PaperRNN):
    """A step is a session: which actions occurred, and its log event count, length and gap."""

    name, most_steps, n_measures = "session_rnn", 30, 3

    def stream(self, examples: Examples) -> Stream:
        return Stream.of_sessions(examples)

    def _fill(
        self, steps: np.ndarray, at: np.ndarray, log: Log, token: np.ndarray, *span: np.ndarray
    ) -> None:
        (low, high), n_tokens = span, self.vocabulary.n_tokens
        steps[at, :n_tokens] = pool(log.action, token, n_tokens, low, high)[:, PRESENT, :-1]
        steps[at, -3] = np.log(high - low) / 2
        steps[at, -2] = _log_time(log.time[high - 1] - log.time[low])


def _log_time(microseconds: np.ndarray) -> np.ndarray:
    """A time difference on a log scale, from 0 (none) to about 3 (a month)."""
    return np.log1p(microseconds / SECOND, dtype=np.float32) / 5
