"""A multi-layer perceptron, fitted by a compiled Adam loop.

On a network this small, scikit-learn's spends most of its time in Python and holds the GIL.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from lib.compiling import cached_jit

BATCH = 128
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.1


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A fitted ReLU network. Its attributes and methods are named as in scikit-learn.

    Attributes:
        coefs_: The weights of each layer.
        intercepts_: The biases of each layer.
        classes_: The results that it tells apart; none if it predicts an amount.
    """

    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    classes_: np.ndarray

    def __repr__(self) -> str:
        return f"Network(hidden={tuple(len(bias) for bias in self.intercepts_[:-1])})"

    def predict_proba(self, inputs: ArrayLike) -> np.ndarray:
        """The chance of each class, for each row of `inputs`."""
        return softmax(self._outputs(inputs), axis=1)

    def predict(self, inputs: ArrayLike) -> np.ndarray:
        """The likeliest class, or the amount, for each row of `inputs`."""
        outputs = self._outputs(inputs)
        return outputs.argmax(axis=1) if len(self.classes_) else outputs[:, 0]

    def _outputs(self, inputs: ArrayLike) -> np.ndarray:
        values = np.asarray(inputs)
        for weights, bias in zip(self.coefs_[:-1], self.intercepts_, strict=False):
            values = np.maximum(values @ weights + bias, 0)
        return values @ self.coefs_[-1] + self.intercepts_[-1]


def fit_network(
    states: np.ndarray,
    plans: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    hidden: tuple[int, ...],
    updates: int,
    whiten: bool,
    seed: int,
) -> Network:
    """Learn each row's amount, or shares of three results, drawing rows by their `weights`."""
    rng = np.random.default_rng(seed)
    times = rng.multinomial(updates * BATCH, weights / weights.sum())
    states, plans, targets, times = (each[times > 0] for each in (states, plans, targets, times))
    draws = np.arange(len(times)).repeat(times)
    rng.shuffle(draws)
    centre, stretch = _scaling(states[draws[:20_000]], whiten)
    inputs = np.hstack([(states - centre) @ stretch, plans], dtype=np.float32)
    is_amount = targets.ndim == 1
    unit = np.sqrt(np.average(targets**2, weights=times)) if is_amount else 1.0
    targets = (targets.reshape(len(targets), -1) / (unit or 1)).astype(np.float32)

    widths = np.array([inputs.shape[1], *hidden, targets.shape[1]], np.int64)
    shapes = list(zip(widths[:-1] + 1, widths[1:], strict=True))  # a layer's last row is its bias
    start = [rng.normal(0, shape[0] ** -0.5, shape).ravel() for shape in shapes]
    numbers = np.concatenate(start, dtype=np.float32)
    _adam(numbers, widths, inputs, targets, draws.reshape(updates, BATCH))

    parts = np.split(numbers.astype(float), np.cumsum([part.size for part in start[:-1]]))
    layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    senses = layers[0][: len(centre)]
    senses[:] = stretch @ senses  # fold the scaling in, so that the network reads raw senses
    layers[0][-1] -= centre @ senses
    layers[-1] *= unit
    classes = np.arange(0 if is_amount else widths[-1])
    return Network([layer[:-1] for layer in layers], [layer[-1] for layer in layers], classes)


def _scaling(states: np.ndarray, whiten: bool) -> tuple[np.ndarray, np.ndarray]:
    """Standardise. Whitening also stretches small differences between senses that go together."""
    centre, spread = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
    spread[spread == 0] = np.inf
    stretch = np.eye(len(centre))
    if whiten:
        standard = (states - centre) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(states))
        stretch = (axes * np.where(variances > 1e-6, variances.clip(1e-6) ** -0.5, 0)) @ axes.T
    return centre.astype(np.float32), (stretch / spread[:, None]).astype(np.float32)


@cached_jit(nogil=True, fastmath=True, error_model="numpy")
def _adam(
    numbers: np.ndarray,
    widths: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
) -> None:
    """Minimise cross-entropy or squared error in place, with weight decay and a falling rate."""
    f = np.float32
    n_layers, (updates, batch) = len(widths) - 1, batches.shape
    slope, mean, square = np.zeros_like(numbers), np.zeros_like(numbers), np.zeros_like(numbers)
    weights, slopes, at = [], [], 0
    for k in range(n_layers):
        shape = (widths[k] + 1, widths[k + 1])
        weights.append(numbers[at : at + shape[0] * shape[1]].reshape(shape))
        slopes.append(slope[at : at + shape[0] * shape[1]].reshape(shape))
        at += shape[0] * shape[1]
    values = [np.ones((width + 1, batch), f) for width in widths]  # the last row feeds the bias
    errors = [np.zeros((width, batch), f) for width in widths]

    for update in range(updates):
        first, logits, last = values[0], values[-1], errors[-1]
        for b in range(batch):
            row = batches[update, b]
            for i in range(widths[0]):
                first[i, b] = inputs[row, i]
        for k in range(n_layers):
            np.dot(weights[k].T, values[k], values[k + 1][:-1])
            if k < n_layers - 1:
                flat = values[k + 1].reshape(-1)
                for i in range(len(flat)):
                    flat[i] = max(flat[i], f(0))
        for b in range(batch):
            if widths[-1] == 1:
                last[0, b] = logits[0, b] - targets[batches[update, b], 0]
                continue
            top, total = max(logits[0, b], logits[1, b], logits[2, b]), f(0)
            for c in range(3):
                last[c, b] = np.exp(max(logits[c, b] - top, f(-20)))  # denormals are slow
                total += last[c, b]
            for c in range(3):
                last[c, b] = last[c, b] / total - targets[batches[update, b], c]
        for k in range(n_layers - 1, -1, -1):
            np.dot(values[k], errors[k + 1].T, slopes[k])
            if k:
                np.dot(weights[k][:-1], errors[k + 1], errors[k])
                flat, active = errors[k].reshape(-1), values[k].reshape(-1)
                for i in range(len(flat)):
                    flat[i] *= f(active[i] > 0)
        rate = f(LEARNING_RATE * min(1, (update + 1) / 100) * (1 - update / updates))
        for i in range(len(numbers)):
            g = slope[i] + f(1e-12)  # likewise: a dead unit's averages must not decay to nothing
            mean[i] += f(0.1) * (g - mean[i])
            square[i] += f(0.01) * (g * g - square[i])
            step = mean[i] / (np.sqrt(square[i]) + f(1e-6))
            numbers[i] -= rate * (step + f(WEIGHT_DECAY) * numbers[i])
