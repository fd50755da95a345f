"""Turn whatever decides (a name, a trained policy or a function) into a `Brain`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from lib.agents.brain import FOREST, NETWORK, PYTHON, RANDOM, RULE, Brain, find_slot
from lib.agents.policy import Policy, one_hot
from lib.agents.world import World, all_plans
from lib.errors import InputError, suggest

Decider = str | Policy | Callable[..., ArrayLike]
NAMED = {"random": RANDOM, "rule": RULE}
KEPT_BYTES = 1 << 23


def wire(world: World, decider: Decider, n_decisions: int) -> Brain:
    plans, n_inputs = all_plans(len(world.actions), world.look_ahead), len(world.inputs)
    if isinstance(decider, str) and decider not in NAMED:
        raise InputError(f"Unknown agents {decider!r}. {suggest(decider, NAMED)} Or train some.")
    if not (isinstance(decider, str | Policy) or callable(decider)):
        raise InputError("Agents follow 'random', 'rule', what train() returned, or a function.")
    room = min(KEPT_BYTES // (4 * n_inputs + 8 * len(plans)), max(n_decisions // 4, 1 << 14))
    n_slots = 1 if isinstance(decider, str) else 1 << max(room.bit_length() - 1, 0)
    brain = Brain(
        kind=NAMED[decider] if isinstance(decider, str) else PYTHON,
        tie_margin=float(world.tie_margin),
        known=np.full((n_slots, n_inputs), 2**32 - 1, np.uint32),  # no number has these bits
        odds=np.empty((n_slots, len(plans))),
        limits=np.empty((2, 0), np.float32),
        plan_inputs=one_hot(plans, len(world.actions)),
        shape=np.empty(0, np.int64),
        numbers=np.empty(0, np.float32),
        branches=np.empty((0, 3), np.int32),
        signs=np.empty(0),
    )
    if not isinstance(decider, Policy):
        return brain
    decider.require_fits(world)
    model = decider.classifier
    if type(model) is MLPClassifier and model.activation == "relu" and len(model.classes_) > 1:
        brain = brain._replace(**_network(model))
    elif type(model) in (RandomForestClassifier, ExtraTreesClassifier):
        brain = brain._replace(**_forest(model))
    return brain._replace(limits=decider.limits)


def think_in_python(world: World, decider: Any, brain: Brain, seen: np.ndarray) -> None:
    """Do for any classifier or function what `brain.think` does for the compiled ones."""
    if isinstance(decider, Policy):
        ratings = decider.rate_plans(seen[None])[0]
        weights = 1.0 * (ratings >= ratings.max() - world.tie_margin)
    else:
        weights = np.asarray(decider(*seen.tolist()), dtype=float)
    n_plans = brain.odds.shape[1]
    if weights.shape != (n_plans,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(f"A decision needs {n_plans} chances, none negative and not all zero.")
    slot, _ = find_slot(brain.known, seen.view(np.uint32))
    brain.known[slot], brain.odds[slot] = seen.view(np.uint32), (weights / weights.max()).cumsum()


def _network(model: MLPClassifier) -> dict[str, Any]:
    layers = [np.vstack(pair) for pair in zip(model.coefs_, model.intercepts_, strict=True)]
    if model.out_activation_ == "logistic":  # two classes: a softmax against a logit of zero
        layers[-1] = np.hstack([np.zeros_like(layers[-1]), layers[-1]])
    widths = np.array([len(layers[0]) - 1, *(layer.shape[1] for layer in layers)], np.int64)
    return {
        "kind": NETWORK,
        "shape": widths,
        "numbers": np.concatenate([layer.ravel() for layer in layers], dtype=np.float32),
        "signs": model.classes_ - 1.0,
    }


def _forest(model: RandomForestClassifier) -> dict[str, Any]:
    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])], dtype=np.int64)
    branches, numbers = [], []
    for root, tree in zip(roots, trees, strict=True):
        children = tree.children_left + root, tree.children_right + root
        branches.append(np.column_stack([tree.feature, *children]))
        cut = tree.threshold.astype(np.float32)
        cut = np.where(cut > tree.threshold, np.nextafter(cut, -np.inf), cut)  # never round up
        rating = (tree.value[:, 0] * (model.classes_ - 1.0)).sum(axis=1)
        numbers.append(np.where(tree.feature < 0, rating, cut))
    return {
        "kind": FOREST,
        "shape": roots,
        "numbers": np.concatenate(numbers, dtype=np.float32),
        "branches": np.concatenate(branches, dtype=np.int32),
    }
