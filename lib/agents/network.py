"""Fit scikit-learn's MLP with a compiled Adam loop.

On a network this small, `MLPClassifier.fit` spends most of its time in Python and holds the GIL.
"""

import numpy as np
from numba import njit
from sklearn.neural_network import MLPClassifier

BATCH = 128
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.1


def fit_network(
    states: np.ndarray,
    plans: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,
    hidden: tuple[int, ...],
    updates: int,
    seed: int,
) -> MLPClassifier:
    """Learn each row's `shares` of the three results, drawing rows in proportion to `weights`."""
    rng = np.random.default_rng(seed)
    times = rng.multinomial(updates * BATCH, weights / weights.sum())
    states, plans, shares, times = (each[times > 0] for each in (states, plans, shares, times))
    draws = np.arange(len(times)).repeat(times)
    rng.shuffle(draws)
    centre, whiten = _whitening(states[draws[:20_000]])
    inputs = np.hstack([(states - centre) @ whiten, plans], dtype=np.float32)

    widths = np.array([inputs.shape[1], *hidden, shares.shape[1]], np.int64)
    shapes = list(zip(widths[:-1] + 1, widths[1:], strict=True))  # a layer's last row is its bias
    start = [rng.normal(0, shape[0] ** -0.5, shape).ravel() for shape in shapes]
    numbers = np.concatenate(start, dtype=np.float32)
    _adam(numbers, widths, inputs, shares.astype(np.float32), draws.reshape(updates, BATCH))

    parts = np.split(numbers.astype(float), np.cumsum([part.size for part in start[:-1]]))
    layers = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    senses = layers[0][: len(centre)]
    senses[:] = whiten @ senses  # fold the whitening in, so that the network reads raw senses
    layers[0][-1] -= centre @ senses
    model = MLPClassifier(hidden, random_state=0)
    model.partial_fit(np.zeros((1, widths[0])), [0], classes=np.arange(widths[-1]))
    model.coefs_, model.intercepts_ = [w[:-1] for w in layers], [w[-1] for w in layers]
    return model


def _whitening(states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Senses often move together, and what matters is their small differences. Stretch those."""
    centre, spread = states.mean(axis=0, dtype=float), states.std(axis=0, dtype=float)
    spread[spread == 0] = np.inf
    standard = (states - centre) / spread
    variances, axes = np.linalg.eigh(standard.T @ standard / len(states))
    stretch = np.where(variances > 1e-6, variances.clip(1e-6) ** -0.5, 0)
    whiten = (axes * stretch) @ axes.T / spread[:, None]
    return centre.astype(np.float32), whiten.astype(np.float32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _adam(
    numbers: np.ndarray,
    widths: np.ndarray,
    inputs: np.ndarray,
    shares: np.ndarray,
    batches: np.ndarray,
) -> None:
    """Minimise cross-entropy in place, with weight decay and a rate that falls to zero."""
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
            top, total = max(logits[0, b], logits[1, b], logits[2, b]), f(0)
            for c in range(3):
                last[c, b] = np.exp(max(logits[c, b] - top, f(-20)))  # denormals are slow
                total += last[c, b]
            for c in range(3):
                last[c, b] = last[c, b] / total - shares[batches[update, b], c]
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
