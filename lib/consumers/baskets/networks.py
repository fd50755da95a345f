"""An MLP on the features, and an LSTM and a TCN that also read the pair's series."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lib.consumers.training import reproducible, train_network

WIDTH = 16


class Lstm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.cells = nn.LSTM(channels, WIDTH, batch_first=True)

    def forward(self, series: Tensor) -> Tensor:
        return self.cells(series)[0][:, -1]


class Tcn(nn.Module):
    """Causal convolutions of width 3 and dilations 1, 3 and 9, which together span 27 periods.

    Only the last step's output is needed, and that uses every third output of each layer.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(3 * n, WIDTH) for n in (channels, WIDTH, WIDTH))

    def forward(self, series: Tensor) -> Tensor:
        for layer in self.layers:
            series = nn.functional.silu(layer(series.unflatten(1, (-1, 3)).flatten(2)))
        return series[:, -1]


class Network(nn.Module):
    def __init__(self, name: str, n_features: int, channels: int) -> None:
        super().__init__()
        self.reader = None if name == "mlp" else {"lstm": Lstm, "tcn": Tcn}[name](channels)
        n_inputs = n_features + (0 if self.reader is None else WIDTH)
        # Gated units multiply their inputs, as the chance of a trip multiplies that of an item.
        self.head = nn.Sequential(
            nn.Linear(n_inputs, 128), nn.GLU(), nn.Linear(64, 64), nn.GLU(), nn.Linear(32, 1)
        )
        self.base = nn.Parameter(torch.zeros(()))

    def forward(self, features: Tensor, series: Tensor, offset: Tensor) -> Tensor:
        if self.reader is not None:
            features = torch.cat([features, self.reader(series.float())], 1)
        return self.head(features)[:, 0] + self.base + offset

    @torch.no_grad()
    def log_odds(self, features: np.ndarray, series: np.ndarray, offset: np.ndarray) -> np.ndarray:
        with reproducible(0):
            batches = _batches(2048, features, series, np.zeros_like(offset))
            return torch.cat([self(*batch) for batch in batches]).numpy()


def fit_network(
    name: str, training: tuple[np.ndarray, ...], validation: tuple[np.ndarray, ...], seed: int
) -> tuple[Network, np.ndarray]:
    """Each set is (features, series, offset, labels). Also returns the validation log-odds.

    Once those are taken, a last epoch covers both sets, so the latest periods are not wasted.
    """
    features, series, offset, labels = training
    with reproducible(seed):
        network = Network(name, features.shape[1], series.shape[2])
    network.base.data.fill_(np.log((labels.sum() + 1) / (np.exp(offset[~labels]).sum() + 1)))
    size = int(np.clip(len(labels) // 200, 64, 1024))
    batches, latest = _batches(size, *training), _batches(size, *validation)
    averaging = 1 - 2 / max(len(batches), 20)  # over about half an epoch
    train = partial(train_network, learning_rate=0.003, weight_decay=0.05, averaging=averaging)
    epochs = int(np.clip(1200 // len(batches), 3, 30))
    train(network, batches, latest, max_epochs=epochs, patience=1, seed=seed)
    held_out = network.log_odds(*validation[:3])
    train(network, batches + latest, latest[:1], max_epochs=1, seed=seed)
    return network, held_out


def _batches(size: int, *arrays: np.ndarray) -> list[tuple[Tensor, ...]]:
    tensors = [torch.from_numpy(np.require(array, requirements=["C", "W"])) for array in arrays]
    return list(zip(*(tensor.split(size) for tensor in tensors), strict=True))
