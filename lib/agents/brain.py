"""A decision maker as plain arrays, so that the compiled engine can consult it.

Agents meet the same states again and again, so each state's odds are worked out once and kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

RANDOM, RULE, NETWORK, FOREST, PYTHON = range(5)
_ALLOCATES: dict[str, Any] = {"_nrt": True}  # unlike the engine, whose setting callees inherit


class Brain(NamedTuple):
    kind: int
    tie_margin: float
    known: np.ndarray  # slot × the bits of the state kept there
    odds: np.ndarray  # slot × cumulative weight of each plan
    limits: np.ndarray  # lowest and highest value of each input in training
    plan_inputs: np.ndarray  # plan × one-hot input
    shape: np.ndarray  # network: width of each layer. Forest: root of each tree
    numbers: np.ndarray  # network: weights and biases. Forest: threshold, or a leaf's rating
    branches: np.ndarray  # forest: node × (input, left, right)
    signs: np.ndarray  # network: what each class adds to a rating


@njit(cache=True, forceinline=True)
def find_slot(known: np.ndarray, bits: np.ndarray) -> tuple[Any, bool]:
    """Where this state's odds belong, and whether they are there already."""
    mixed = np.uint64(0)
    for k in range(len(bits)):
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ bits[k]) * np.uint64(0x9E3779B97F4A7C15)
    slot = np.int64(mixed >> np.uint64(32)) & (len(known) - 1)
    same = True
    for k in range(len(bits)):
        same &= known[slot, k] == bits[k]
    return slot, same


@njit(cache=True, **_ALLOCATES)
def think(brain: Brain, seen: np.ndarray, slot: int) -> None:
    """Rate every plan, and keep even odds on the highest."""
    bits, odds = seen.view(np.uint32), brain.odds[slot]
    inputs = np.empty(len(seen), np.float32)
    for k in range(len(seen)):
        brain.known[slot, k] = bits[k]
        inputs[k] = min(max(seen[k], brain.limits[0, k]), brain.limits[1, k])
    if brain.kind == NETWORK:
        _rate_by_network(brain, inputs, odds)
    else:
        _rate_by_forest(brain, inputs, odds)
    best, ties = -np.inf, 0
    for rating in odds:
        best = max(best, rating)
    for plan in range(len(odds)):
        ties += odds[plan] >= best - brain.tie_margin
        odds[plan] = ties


@njit(fastmath=True)
def _rate_by_network(brain: Brain, inputs: np.ndarray, ratings: np.ndarray) -> None:
    widths, numbers, n_inputs, at = brain.shape, brain.numbers, len(inputs), 0
    values = brain.plan_inputs
    for layer in range(len(widths) - 1):
        n_in, n_out = widths[layer], widths[layer + 1]
        weights = numbers[at : at + (n_in + 1) * n_out].reshape((n_in + 1, n_out))
        at += weights.size
        shared = n_inputs if layer == 0 else 0  # the senses add the same to every plan
        bias, values = weights[n_in].copy(), values @ weights[shared:n_in]
        for i in range(shared):
            for j in range(n_out):
                bias[j] += inputs[i] * weights[i, j]
        floor = np.float32(0 if at < len(numbers) else -1e30)  # ReLU, except in the last layer
        for plan in range(len(values)):
            for j in range(n_out):
                values[plan, j] = max(values[plan, j] + bias[j], floor)
    for plan in range(len(values)):
        top, total, signed = values[plan, 0], 0.0, 0.0
        for j in range(n_out):
            top = max(top, values[plan, j])
        for j in range(n_out):
            chance = np.exp(values[plan, j] - top)
            total, signed = total + chance, signed + chance * brain.signs[j]
        ratings[plan] = signed / total


@njit
def _rate_by_forest(brain: Brain, inputs: np.ndarray, ratings: np.ndarray) -> None:
    branches, numbers, n_inputs = brain.branches, brain.numbers, len(inputs)
    for plan in range(len(ratings)):
        total = 0.0
        for root in brain.shape:
            node = np.int64(root)
            while branches[node, 0] >= 0:
                k = branches[node, 0]
                value = inputs[k] if k < n_inputs else brain.plan_inputs[plan, k - n_inputs]
                node = np.int64(branches[node, 2 if value > numbers[node] else 1])
            total += numbers[node]
        ratings[plan] = total / len(brain.shape)
