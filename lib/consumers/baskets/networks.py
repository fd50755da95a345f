"""An MLP on the features, and an LSTM and a TCN that also read the pair's series."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from lib.consumers.baskets.learners import Learner, Pairs
from lib.consumers.training import Network, fit_module, reproducible, require_accelerator

MakeReader = Callable[[int, int], nn.Module]


class PairNetwork(Network):
    """Log-odds from `n_features`, and from `width` numbers that a `reader` takes off the series."""

    def __init__(self, n_features: int, reader: MakeReader | None, width: int = 16) -> None:
        super().__init__(learning_rate=0.003, weight_decay=0.05)
        self.reader = None if reader is None else reader(3, width)
        n_inputs = n_features + (0 if reader is None else width)
        # Gated units multiply their inputs, as the chance of a trip multiplies that of an item.
        self.head = nn.Sequential(
            nn.Linear(n_inputs, 128), nn.GLU(), nn.Linear(64, 64), nn.GLU(), nn.Linear(32, 1)
        )
        self.base = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, series: Tensor, offset: Tensor) -> Tensor:
        if self.reader is not None:
            features = torch.cat([features, self.reader(series.float())], 1)
        return self.head(features)[:, 0] + self.base + offset


class Lstm(nn.Module):
    """The last of `width` hidden states, after reading a series of `channels` period by period."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(channels, width, batch_first=True)

    def forward(self, series: Tensor) -> Tensor:
        return self.cells(series)[0][:, -1]


class Tcn(nn.Module):
    """Causal convolutions from `channels` to `width`, dilated by 1, 3 and 9 to span 27 periods.

    Only the last step's output is needed, and that uses every third output of each layer.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3 * n, width) for n in (channels, width, width))

    def forward(self, series: Tensor) -> Tensor:
        for layer in self.layers:
            series = nn.functional.silu(layer(series.unflatten(1, (-1, 3)).flatten(2)))
        return series[:, -1]


class Neural(Learner):
    """Trains a `PairNetwork`.

    Args:
        reader: A torch module's class, called with the series' channels and a width. It turns
            pair × period × channel into pair × width. With None, the series is not read.
        accelerator: Where to train: "cpu" or "gpu".
    """

    def __init__(self, reader: MakeReader | None = None, accelerator: str = "cpu") -> None:
        require_accelerator(accelerator)
        self.reader, self.accelerator = reader, accelerator

    def fit(self, training: Pairs, validation: Pairs, seed: int) -> None:
        with reproducible(seed):
            self.network = PairNetwork(training.features.shape[1], self.reader)
        not_bought = np.exp(training.offset[~training.labels]).sum()
        self.network.base.data.fill_(np.log((training.labels.sum() + 1) / (not_bought + 1)))
        self.batch_size = int(np.clip(len(training.labels) // 200, 64, 1024))
        batches = _batches(training, self.batch_size)
        epochs = int(np.clip(1200 // len(batches), 3, 30))
        self._train(batches, _batches(validation, 4096), epochs, seed)

    def catch_up(self, training: Pairs, validation: Pairs, seed: int) -> None:
        batches = _batches(training, self.batch_size) + _batches(validation, self.batch_size)
        self._train(batches, [], 1, seed)

    @torch.no_grad()
    def log_odds(self, pairs: Pairs) -> np.ndarray:
        with reproducible(0):
            batches = _batches(pairs, 2048)
            return torch.cat([self.network(x, series, 0) for x, series, *_ in batches]).numpy()

    def _train(self, batches: list, validation: list, epochs: int, seed: int) -> None:
        fit_module(
            self.network,
            batches,
            validation,
            averaging=1 - 2 / max(len(batches), 20),  # over about half an epoch
            max_epochs=epochs,
            patience=1,
            seed=seed,
            accelerator=self.accelerator,
        )
        self.network.trainer = None  # type: ignore[assignment]  # it holds all the batches


def _batches(pairs: Pairs, size: int) -> list[tuple[Tensor, ...]]:
    tensors = [torch.from_numpy(np.require(array, requirements=["C", "W"])) for array in pairs]
    return list(zip(*(tensor.split(size) for tensor in tensors), strict=True))
