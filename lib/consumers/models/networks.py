"""What the recurrent models share: weights kept as plain arrays, and scoring batch by batch."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lib.consumers._engine.batching import Batches
from lib.consumers.examples import Examples
from lib.consumers.models.base import Model, Weights
from lib.consumers.training import reproducible, require_accelerator


@dataclass(eq=False)
class Recurrent(Model):
    """A model that is a torch network.

    Args:
        seed: Of the first weights, the held-out consumers and the order of the batches.
        accelerator: Where to train: "cpu" or "gpu". Predictions are made on the processor.
    """

    accelerator: str = "cpu"

    def trained_network(self) -> Any:
        """The torch module with the weights that were learnt."""
        with reproducible(self.seed):
            network = self._build()
        network.load_state_dict({name: torch.tensor(w) for name, w in self.weights.items()})
        return network.eval()

    @abstractmethod
    def batches(self, examples: Examples) -> Batches:
        """The network's inputs for the `examples`, followed in each batch by their labels."""

    @abstractmethod
    def _build(self) -> Any: ...

    @abstractmethod
    def _train(self, network: Any, train: Examples) -> None: ...

    def _learn(self, train: Examples) -> Weights:
        require_accelerator(self.accelerator)
        with reproducible(self.seed):
            network = self._build()
            self._train(network, train)
        return {name: tensor.numpy() for name, tensor in network.state_dict().items()}

    def _logits(self, examples: Examples) -> np.ndarray:
        network, batches = self.trained_network(), self.batches(examples)
        logits = np.empty(len(examples))
        with reproducible(self.seed), torch.no_grad():
            for plan, (*inputs, _) in zip(batches.plans, batches, strict=True):
                logits[plan.examples] = network(*inputs).numpy()
        return logits
