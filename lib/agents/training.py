"""The Training phase: from a table of experience to a policy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numba import njit
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.validation import has_fit_parameter

from lib.agents.blas import one_blas_thread
from lib.agents.network import fit_network
from lib.agents.policy import Policy, one_hot
from lib.agents.world import RESULTS, require_whole
from lib.errors import InputError, suggest

MODELS = ("network", "forest")
MOST_DRAWS = 200_000


def train(
    experience: pd.DataFrame,
    model: Any = "network",
    seed: int = 0,
    *,
    hidden: Sequence[int] = (32, 32),
    updates: int = 8000,
) -> Policy:
    """Learn to predict a decision's result from the senses and the action.

    `model` is "network", "forest" or an unfitted scikit-learn classifier with `predict_proba`.
    "network" has `hidden` units per layer and takes `updates` gradient steps.
    """
    require_whole("seed", seed, 0, 2**32 - 1)
    require_whole("updates", updates, 1, 1_000_000)
    for width in hidden:
        require_whole("each width in hidden", width, 1, 1024)
    if isinstance(model, str) and model not in MODELS:
        raise InputError(f"Unknown model {model!r}. {suggest(model, MODELS)}")
    if not isinstance(model, str) and not hasattr(model, "predict_proba"):
        raise InputError(f"{type(model).__name__} has no predict_proba, which ratings need.")
    inputs, plan_columns, actions = _layout(experience)
    states, plans, counts = _distinct(experience, inputs, plan_columns)
    if not np.isfinite(states).all():
        raise InputError("The experience has senses that are NaN or infinite. Check sense().")
    plans = one_hot(plans, len(actions))
    # A square root gives rare situations more say, and leaves each one's odds as they were.
    times = counts.sum(axis=1)
    shares, weights = counts / times[:, None], np.sqrt(times)
    with one_blas_thread():
        if model == "network":
            classifier = fit_network(states, plans, shares, weights, tuple(hidden), updates, seed)
        else:
            classifier = _fit_classifier(model, np.hstack([states, plans]), shares, weights, seed)
    limits = np.stack([states.min(axis=0), states.max(axis=0)])
    return Policy(classifier, inputs, plan_columns, actions, limits)


def _fit_classifier(
    model: Any, inputs: np.ndarray, shares: np.ndarray, weights: np.ndarray, seed: int
) -> Any:
    rows, results = shares.nonzero()
    weights = shares[rows, results] * weights[rows]
    if results.min() == results.max():  # most classifiers refuse a single class
        model = DummyClassifier()
    elif model == "forest":
        model = RandomForestClassifier(20, max_features=0.5, max_samples=min(len(rows), MOST_DRAWS))
    model = clone(model)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    model.set_params(**dict.fromkeys(unset, seed))
    if has_fit_parameter(model, "sample_weight"):
        return model.fit(inputs[rows], results, sample_weight=weights / weights.mean())
    size = min(MOST_DRAWS, round(2 * weights.sum()))
    drawn = np.random.default_rng(seed).choice(len(rows), size, p=weights / weights.sum())
    return model.fit(inputs[rows[drawn]], results[drawn])


def _layout(experience: pd.DataFrame) -> tuple[list[str], list[str], list[str]]:
    """Read the inputs, plan columns and actions off a table that `explore` made."""
    names = list(getattr(experience, "columns", ()))
    if "action" in names and "result" in names and len(experience):
        first, last = names.index("action"), names.index("result")
        labels = experience.iloc[:, first : last + 1]
        if (
            0 < first < last
            and all(dtype == "category" for dtype in labels.dtypes)
            and tuple(experience["result"].cat.categories) == RESULTS
            and labels.notna().all(axis=None)
        ):
            return names[:first], names[first:last], list(experience["action"].cat.categories)
    raise InputError("train() needs one or more rows of a table that explore() returned.")


def _distinct(
    experience: pd.DataFrame, inputs: list[str], plan_columns: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Merge repeats into distinct states and plans, with a count of each result."""
    states = experience[inputs].to_numpy(np.float32)
    plans = np.column_stack([experience[name].cat.codes for name in plan_columns])
    keys = np.zeros(len(states), np.uint64)
    for block in states.view(np.uint32), plans:
        _mix(keys, block)
    groups, unique = pd.factorize(keys, size_hint=1 << 16)
    example = np.empty(len(unique), np.int64)
    example[groups] = np.arange(len(groups))
    cells = groups * len(RESULTS) + experience["result"].cat.codes.to_numpy()
    counts = np.bincount(cells, minlength=len(unique) * len(RESULTS)).reshape(len(unique), -1)
    return states[example], plans[example], counts


@njit(cache=True, nogil=True)
def _mix(keys: np.ndarray, block: np.ndarray) -> None:
    """Stir each row into a 64-bit key. Among a million, a collision has odds of 1 in 37 million."""
    for row in range(len(keys)):
        key = keys[row]
        for k in range(block.shape[1]):
            key = (key + np.uint64(block[row, k]) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            key ^= key >> np.uint64(32)
        keys[row] = key
