"""Lang and Rettenmeier's two networks: ten LSTM cells over events, or over sessions."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from lib.consumers._engine.batching import PRESENT, Batches, Passes, Stream, pool_actions
from lib.consumers.examples import Examples
from lib.consumers.log import Log
from lib.consumers.models.base import looks_ahead
from lib.consumers.models.networks import Recurrent
from lib.consumers.splits import consumer_folds
from lib.consumers.training import Batch, Network, fit_module
from lib.errors import InputError, require_between, require_whole
from lib.tables.times import SECOND


class PaperLSTM(Network):
    """One LSTM layer, then a logistic layer over its last state and the non-history features.

    Args:
        n_inputs: The numbers that describe a step.
        n_context: The non-history features.
        width: The LSTM's cells.
        optimizer: The `learning_rate` and `weight_decay`.
    """

    def __init__(self, n_inputs: int, n_context: int, width: int, **optimizer: float) -> None:
        super().__init__(**optimizer)
        self.lstm = nn.LSTM(n_inputs, width)
        self.logistic = nn.Linear(width + n_context, 1)
        with torch.no_grad():
            self.logistic.weight[:, width:] = 0
            # Start with forget gates open, so that cells remember from 2 to 50 steps.
            write, keep, *_ = self.lstm.get_parameter("bias_hh_l0").chunk(4)
            write[:], keep[:] = torch.linspace(0, -2, width), torch.linspace(0, 4, width)

    def forward(self, steps: Tensor, position: Tensor, owner: Tensor, context: Tensor) -> Tensor:
        """Log-odds from each example's `context` and the `steps` of `owner` up to `position`."""
        states, _ = self.lstm(steps)
        last = states[position - 1, owner] * (position > 0)[:, None]  # zeros if there is no history
        return self.logistic(torch.cat([last, context], dim=1))[:, 0]

    @torch.no_grad()
    def step_by_step(self, steps: Tensor, step: Any, owner: Any, context: Tensor) -> tuple:
        """Log-odds with this `context`, and cell states, after each `step` of `owner`'s `steps`."""
        state, states = None, []
        for inputs in steps.split(1):
            _, state = self.lstm(inputs, state)
            states.append(torch.cat(state))
        hidden, cells = torch.stack(states)[step, :, owner].unbind(1)
        return self.logistic(torch.cat([hidden, context], dim=1))[:, 0].numpy(), cells.numpy()


@dataclass(eq=False)
class PaperRNN(Recurrent):
    """A network over a stream of steps, stopped early on a fifth of the consumers.

    Args:
        seed: Of the first weights, the held-out consumers and the order of the batches.
        accelerator: Where to train: "cpu" or "gpu". Predictions are made on the processor.
        width: The size of the recurrent state.
        most_steps: How many of a history's latest steps are read.
        learning_rate: The size of Adam's steps.
        weight_decay: How fast weights shrink towards zero.
        max_epochs: The most passes over the training examples.
        patience: Stop after this many epochs without progress. None waits about 150 steps.
        network: A class like `PaperLSTM`, to use in its place. Such a model cannot be saved.
    """

    width: int = 10
    most_steps: int = 200
    learning_rate: float = 0.02
    weight_decay: float = 0.1
    max_epochs: int = 30
    patience: int | None = None
    network: Callable[..., Network] | None = None
    n_measures: ClassVar[int]  # inputs beside the actions; the last is the log gap

    def __post_init__(self) -> None:
        require_whole("width", self.width, 1, 1024)
        require_whole("most_steps", self.most_steps, 2, 5000)
        require_between("learning_rate", self.learning_rate, 1e-6, 1)
        require_between("weight_decay", self.weight_decay, 0, 10)
        if self.patience is not None:
            require_whole("patience", self.patience, 1, 10_000)

    def fit(self, train: Examples) -> Self:
        """Learn from `train`, and refuse a `network` that reads the future. Returns itself."""
        super().fit(train)
        if self.network and looks_ahead(self, train):
            raise InputError(
                "This network sees the future. A consumer's examples share one history, so example "
                "i may read only steps[: position[i], owner[i]]. Bidirectional layers, unmasked "
                "attention, pooling over all steps and states[-1] read further."
            )
        return self

    @abstractmethod
    def stream(self, examples: Examples) -> Stream:
        """The histories of the `examples`, cut into steps."""

    @abstractmethod
    def _describe(self, log: Log, token: np.ndarray, low: Any, high: Any) -> np.ndarray:
        """The inputs of the steps that span rows `low:high` of the log, with room for the gap."""

    def batches(self, examples: Examples, size: int = 4096, stride: int = 1) -> Batches:
        """The `examples` as batches of (steps, position, owner, context, labels).

        Histories of similar length go together, for about `size` examples a batch. With a
        `stride`, as in training, long histories share windows that start that many steps apart.
        """
        log, stream, vocabulary = examples.log, self.stream(examples), self.vocabulary
        context = np.column_stack([vocabulary.context(examples), _log_time(examples.pause) - 2])
        token = vocabulary.tokens(log)

        def build(plan: Passes) -> Batch:
            low, high, gap = stream.spans(plan)
            inputs = self._describe(log, token, low, high)
            inputs[:, -1] = _log_time(gap)
            served = context[plan.examples], examples.label[plan.examples]
            arrays = plan.padded(inputs), plan.position, plan.owner, *served
            return tuple(map(torch.from_numpy, arrays))

        return Batches(stream.plan(self.most_steps, stride, size), build)

    def _build(self) -> Network:
        n_inputs = self.vocabulary.n_tokens + self.n_measures
        optimizer = {"learning_rate": self.learning_rate, "weight_decay": self.weight_decay}
        kind = self.network or PaperLSTM
        return kind(n_inputs, self.vocabulary.n_context + 1, self.width, **optimizer)

    def _train(self, network: Network, train: Examples) -> None:
        for layer in network.modules():
            if isinstance(layer, nn.Linear) and layer.out_features == 1 and layer.bias is not None:
                nn.init.constant_(layer.bias, logit(train.label.mean()))  # start at the base rate
        held = consumer_folds(train, self.seed) == 0
        size, stride = int(np.clip(len(train) / 50, 64, 1024)), self.most_steps // 2
        batches = self.batches(train[~held], size, stride).kept()
        fit_module(
            network,
            batches,
            self.batches(train[held], stride=stride).kept(),
            averaging=0.97,
            max_epochs=self.max_epochs,
            patience=self.patience or int(np.clip(round(150 / len(batches)), 1, 3)),
            min_delta=1e-4,
            seed=self.seed,
            accelerator=self.accelerator,
            label="Epochs",
        )


@dataclass(eq=False)
class EventRNN(PaperRNN):
    """A step is an event: its action, one-hot, and the log time since the one before.

    Args:
        seed: Of the first weights, the held-out consumers and the order of the batches.
        accelerator: Where to train: "cpu" or "gpu". Predictions are made on the processor.
        width: The size of the recurrent state.
        most_steps: How many of a history's latest events are read.
        learning_rate: The size of Adam's steps.
        weight_decay: How fast weights shrink towards zero.
        max_epochs: The most passes over the training examples.
        patience: Stop after this many epochs without progress. None waits about 150 steps.
        network: A class like `PaperLSTM`, to use in its place. Such a model cannot be saved.
    """

    name, n_measures = "event_rnn", 1

    def stream(self, examples: Examples) -> Stream:
        """The histories of the `examples`, event by event."""
        return Stream.of_events(examples)

    def _describe(self, log: Log, token: np.ndarray, low: Any, high: Any) -> np.ndarray:
        one_hot = np.eye(self.vocabulary.n_tokens + 1, dtype=np.float32)
        return one_hot.take(token[log.action[low]], axis=0)


@dataclass(eq=False)
class SessionRNN(PaperRNN):
    """A step is a session: which actions occurred, and its log event count, length and gap.

    Args:
        seed: Of the first weights, the held-out consumers and the order of the batches.
        accelerator: Where to train: "cpu" or "gpu". Predictions are made on the processor.
        width: The size of the recurrent state.
        most_steps: How many of a history's latest sessions are read.
        learning_rate: The size of Adam's steps.
        weight_decay: How fast weights shrink towards zero.
        max_epochs: The most passes over the training examples.
        patience: Stop after this many epochs without progress. None waits about 150 steps.
        network: A class like `PaperLSTM`, to use in its place. Such a model cannot be saved.
    """

    most_steps: int = 30
    name, n_measures = "session_rnn", 3

    def stream(self, examples: Examples) -> Stream:
        """The histories of the `examples`, session by session."""
        return Stream.of_sessions(examples)

    def _describe(self, log: Log, token: np.ndarray, low: Any, high: Any) -> np.ndarray:
        present = pool_actions(log.action, token, self.vocabulary.n_tokens, low, high)[
            :, PRESENT, :-1
        ]
        size, length = np.log(high - low) / 2, _log_time(log.time[high - 1] - log.time[low])
        return np.column_stack([present, size, length, np.zeros(len(low))]).astype(np.float32)


def _log_time(microseconds: np.ndarray) -> np.ndarray:
    """A time difference on a log scale, from 0 (none) to about 3 (a month)."""
    return np.log1p(microseconds / SECOND, dtype=np.float32) / 5
