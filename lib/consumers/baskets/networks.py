"""An MLP on the features, and an LSTM and a TCN that also read the pair's series."""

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
            series = nn.functional.silu(layer(series.reshape(len(series), -1, layer.in_features)))
        return series[:, -1]


class Network(nn.Module):
    def __init__(self, name: str, n_features: int, channels: int) -> None:
        super().__init__()
        self.reader = None if name == "mlp" else {"lstm": Lstm, "tcn": Tcn}[name](channels)
        n_inputs = n_features + (0 if self.reader is None else WIDTH)
        self.head = nn.Sequential(
            nn.Linear(n_inputs, 128), nn.SiLU(), nn.Linear(128, 64), nn.SiLU(), nn.Linear(64, 1)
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
) -> Network:
    """Each set is (features, series, offset, labels)."""
    features, series, offset, labels = training
    with reproducible(seed):
        network = Network(name, features.shape[1], series.shape[2])
    network.base.data.fill_(np.log((labels.sum() + 1) / (np.exp(offset[~labels]).sum() + 1)))
    batches = _batches(int(np.clip(len(labels) // 200, 64, 1024)), *training)
    train_network(
        network,
        batches,
        _batches(4096, *validation),
        learning_rate=0.003,
        weight_decay=0.1,
        averaging=1 - 2 / max(len(batches), 20),  # over about half an epoch
        max_epochs=int(np.clip(4000 // len(batches), 3, 8)),
        patience=1,
        seed=seed,
    )
    return network


def _batches(size: int, *arrays: np.ndarray) -> list[tuple[Tensor, ...]]:
    tensors = [torch.from_numpy(np.require(array, requirements="CW")) for array in arrays]
    return list(zip(*(tensor.split(size) for tensor in tensors), strict=True))
