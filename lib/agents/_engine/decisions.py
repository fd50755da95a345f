"""Whatever decides, as plain arrays that the compiled loop can consult.

Agents meet the same states again and again, so each state's odds are worked out once and kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from lib.agents.world import World, all_plans, one_hot
from lib.compiling import cached_jit
from lib.trees import LEAF, sum_of_leaves

RANDOM, RULE, NETWORK, FOREST, PYTHON = range(5)
NAMED = {"random": RANDOM, "rule": RULE}
FORESTS = ("RandomForestClassifier", "ExtraTreesClassifier", "RandomForestRegressor")
KEPT_BYTES = 1 << 22
LEAST_LOG_ODDS = -5.0  # a mixed policy drops plans less likely than this, beside its favourite


class Chooser(NamedTuple):
    kind: int
    known: np.ndarray  # slot: the key of the state kept there
    odds: np.ndarray  # slot × cumulative weight of each plan
    plan_inputs: np.ndarray  # plan × one-hot input
    margin: float = 0.0
    mixed: bool = False
    limits: np.ndarray = np.empty((2, 0), np.float32)  # lowest and highest value of each input
    shape: np.ndarray = np.empty(0, np.int64)  # network: layer widths. Forest: each tree's root
    numbers: np.ndarray = np.empty(0, np.float32)  # weights and biases, or thresholds and leaves
    branches: np.ndarray = np.empty((0, 3), np.int32)  # forest: node × (input, left, right)
    signs: np.ndarray = np.empty(0)  # what each class adds to a rating; none for a regression
    familiar_keys: np.ndarray = np.empty(0, np.uint64)
    familiar_ratings: np.ndarray = np.empty((0, 0))


def chooser_for(world: World, agents: Any) -> Chooser:
    """Turn a name, a function or a `Policy` into arrays."""
    plans = all_plans(len(world.actions), world.look_ahead)
    is_named = isinstance(agents, str)
    room = KEPT_BYTES // (8 * len(plans))
    n_slots = 1 if is_named else 2 ** int(np.log2(room))
    chooser = Chooser(
        kind=NAMED[agents] if is_named else PYTHON,
        known=np.zeros(n_slots, np.uint64),
        odds=np.empty((n_slots, len(plans))),
        plan_inputs=one_hot(plans, len(world.actions)),
    )
    if is_named or callable(agents):
        return chooser
    model, name = agents.model, type(agents.model).__name__  # by name, to import none of them
    signs = getattr(model, "classes_", np.empty(0)) - 1.0
    if name in FORESTS:
        chooser = chooser._replace(**_forest(model, signs))
    elif name == "Network" or (name == "MLPClassifier" and model.activation == "relu"):
        chooser = chooser._replace(**_network(model, signs))
    return chooser._replace(
        margin=float(world.tie_margin * agents.tie_unit),
        mixed=agents.mixed,
        limits=agents.limits,
        familiar_keys=agents.familiar_keys,
        familiar_ratings=agents.familiar_ratings,
    )


def _network(model: Any, signs: np.ndarray) -> dict[str, Any]:
    layers = [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    if len(signs) == 2:  # one logit: a softmax against a logit of zero
        layers[-1] = np.hstack([np.zeros_like(layers[-1]), layers[-1]])
    widths = np.array([len(layers[0]) - 1, *(layer.shape[1] for layer in layers)], np.int64)
    numbers = np.concatenate([layer.ravel() for layer in layers], dtype=np.float32)
    return {"kind": NETWORK, "shape": widths, "numbers": numbers, "signs": signs}


def _forest(model: Any, signs: np.ndarray) -> dict[str, Any]:
    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int64)
    branches, numbers = [], []
    for root, tree in zip(roots, trees, strict=True):
        is_leaf = tree.feature < 0
        children = tree.children_left + root, tree.children_right + root
        branches.append(np.column_stack([np.where(is_leaf, LEAF, tree.feature), *children]))
        cut = tree.threshold.astype(np.float32)
        cut = np.where(cut > tree.threshold, np.nextafter(cut, -np.inf), cut)  # never round up
        rating = tree.value[:, 0] @ signs if len(signs) else tree.value[:, 0, 0]
        numbers.append(np.where(is_leaf, rating, cut))
    return {
        "kind": FOREST,
        "shape": roots,
        "numbers": np.concatenate(numbers, dtype=np.float32),
        "branches": np.concatenate(branches, dtype=np.int32),
    }


@cached_jit(forceinline=True)
def key_of(bits: np.ndarray) -> Any:
    """Stir a state into 64 bits. Among a million, a collision has odds of 1 in 37 million."""
    key = np.uint64(1)
    for k in range(len(bits)):
        key = (key + np.uint64(bits[k]) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(32)
    return key


@cached_jit(forceinline=True)
def slot_of(key: Any, n_slots: int) -> Any:
    """Where a state's odds are kept. The number of slots is a power of two."""
    return np.int64(key >> np.uint64(32)) & (n_slots - 1)


def keys_of(states: np.ndarray) -> np.ndarray:
    """The key of each row."""
    return _keys_of(np.ascontiguousarray(states, np.float32).view(np.uint32))


@cached_jit(nogil=True)
def _keys_of(bits: np.ndarray) -> np.ndarray:
    keys = np.empty(len(bits), np.uint64)
    for row in range(len(bits)):
        keys[row] = key_of(bits[row])
    return keys


@cached_jit()
def weigh(ratings: np.ndarray, margin: float, mixed: bool) -> None:
    """Turn one state's ratings into the weight of each plan, in place."""
    best = -np.inf
    for rating in ratings:
        best = max(best, rating)
    for plan in range(len(ratings)):
        lag = ratings[plan] - best
        ratings[plan] = np.exp(lag) * (lag > LEAST_LOG_ODDS) if mixed else 1.0 * (lag >= -margin)


@cached_jit(_nrt=True)  # it allocates, unlike the loop, whose setting callees inherit
def think(chooser: Chooser, seen: np.ndarray, key: Any, slot: int) -> None:
    """Rate every plan in a new state, and keep the odds."""
    odds, n_inputs = chooser.odds[slot], len(seen)
    inputs = np.empty(n_inputs + chooser.plan_inputs.shape[1], np.float32)
    for k in range(n_inputs):
        inputs[k] = min(max(seen[k], chooser.limits[0, k]), chooser.limits[1, k])
    at = np.searchsorted(chooser.familiar_keys, key)
    if at < len(chooser.familiar_keys) and chooser.familiar_keys[at] == key:
        for plan in range(len(odds)):
            odds[plan] = chooser.familiar_ratings[at, plan]
    elif chooser.kind == NETWORK:
        _rate_by_network(chooser, inputs[:n_inputs], odds)
    else:
        for plan in range(len(odds)):
            for k in range(n_inputs, len(inputs)):
                inputs[k] = chooser.plan_inputs[plan, k - n_inputs]
            total = sum_of_leaves(inputs, chooser.shape, chooser.branches, chooser.numbers)
            odds[plan] = total / len(chooser.shape)
    weigh(odds, chooser.margin, chooser.mixed)
    for plan in range(1, len(odds)):
        odds[plan] += odds[plan - 1]
    chooser.known[slot] = key


@njit(fastmath=True)
def _rate_by_network(chooser: Chooser, inputs: np.ndarray, ratings: np.ndarray) -> None:
    widths, numbers, n_inputs, at = chooser.shape, chooser.numbers, len(inputs), 0
    values = chooser.plan_inputs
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
        for j in range(len(chooser.signs)):
            chance = np.exp(values[plan, j] - top)
            total, signed = total + chance, signed + chance * chooser.signs[j]
        ratings[plan] = signed / total if len(chooser.signs) else top
