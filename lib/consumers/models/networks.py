"""What the recurrent models share: weights kept as plain arrays, and scoring batch by batch."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch

from lib.consumers.data.examples import Examples
from lib.consumers.models._engine.passes import Batches
from lib.consumers.models.base import Model, Weights
from lib.consumers.training import reproducible


class Recurrent(Model):
    def network(self) -> Any:
        """The fitted torch module."""
        with reproducible(self.seed):
            network = self._build()
        network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
        return network.eval()

    @abstractmethod
    def batches(self, examples: Examples) -> Batches:
        """The network's inputs, followed in each batch by the labels."""

    @abstractmethod
    def _build(self) -> Any: ...

    @abstractmethod
    def _train(self, network: Any, train: Examples) -> None: ...

    def _learn(self, train: Examples) -> Weights:
        with reproducible(self.seed):
            network = self._build()
            self._train(network, train)
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    def _logits(self, examples: Examples) -> np.ndarray:
        network, batches, logits = self.network(), self.batches(examples), np.empty(len(examples))
        with reproducible(self.seed), torch.no_grad():
            for plan, (*inputs, _) in zip(batches.plans, batches, strict=True):
                logits[plan.examples] = network(*inputs).numpy()
        return logits
