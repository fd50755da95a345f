"""What the recurrent models share: weights kept as plain arrays, and scoring batch by batch."""

from abc import abstractmethod

import numpy as np
import torch
from torch import nn

from lib.consumers.examples import Examples
from lib.consumers.log import SECOND
from lib.consumers.models import Model, Weights
from lib.consumers.passes import Batches
from lib.consumers.training import reproducible


class Recurrent(Model):
    def network(self) -> nn.Module:
        """The fitted torch module."""
        with reproducible(self.seed):
            network = self._build()
        network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
        return network.eval()

    def _learn(self, train: Examples) -> Weights:
        with reproducible(self.seed):
            network = self._build()
            self._train(network, train)
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    def _logits(self, examples: Examples) -> np.ndarray:
        network, batches, logits = self.network(), self._batches(examples), np.empty(len(examples))
        with reproducible(self.seed), torch.no_grad():
            for plan, (*inputs, _) in zip(batches.plans, batches, strict=True):
                logits[plan.examples] = network(*inputs).numpy()
        return logits

    @abstractmethod
    def _build(self) -> nn.Module: ...

    @abstractmethod
    def _train(self, network: nn.Module, train: Examples) -> None: ...

    @abstractmethod
    def _batches(self, examples: Examples) -> Batches: ...


def log_time(microseconds: np.ndarray) -> np.ndarray:
    """A time difference on a log scale, from 0 (none) to about 3 (a month)."""
    return np.log1p(microseconds / SECOND, dtype=np.float32) / 5
