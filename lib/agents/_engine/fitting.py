"""From a table of experience to a policy."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lib.agents._engine.decisions import LEAST_LOG_ODDS, keys_of
from lib.agents._engine.experience import (
    as_decisions,
    gather,
    has_amounts,
    layout,
    states_and_plans,
)
from lib.agents._engine.judging import trial_score
from lib.agents._engine.network import fit_network
from lib.agents._engine.simulator import one_blas_thread
from lib.agents._engine.values import Decisions, Valuation, group_error, group_mean
from lib.agents.policy import Policy
from lib.agents.world import RESULTS, World, all_plans, one_hot
from lib.errors import InputError
from lib.progress import progress

MOST_DRAWS = 200_000
REHEARSALS, CALMING_REHEARSALS = 20, 4
DECISIONS_PER_REHEARSAL = 30_000


@dataclass(frozen=True)
class Learner:
    """The arguments of `train`, which explains them."""

    model: Any = "network"
    seed: int = 0
    hidden: tuple[int, ...] = (32, 32)
    updates: int = 8000
    whiten: bool = True
    balance: bool = True
    clip: bool = True

    def learn(self, experience: pd.DataFrame, world: World | None) -> Policy:
        if not has_amounts(experience):
            states, plans, _ = states_and_plans(experience)
            return self._fit(experience, states, plans)
        world = world or getattr(experience.attrs.get("world"), "world", None)
        if world is None:
            raise InputError(
                "Learning amounts takes trial runs, and this table has lost its world, as a saved "
                "one does. Name it: train(experience, world=world)."
            )
        discount = world.discount**world.look_ahead  # per decision
        if world.simultaneous:
            return self._rehearse(experience, world, discount)
        valued = Valuation(as_decisions(experience), simultaneous=False)
        if valued.is_sure:
            return self._learn_amounts(experience, valued, discount)
        # Errors in lumped or rare states add up far ahead, so foresight must earn its keep.
        discounts = dict.fromkeys([discount, discount**8, 0.0])
        policies = [self._learn_amounts(experience, valued, each) for each in discounts]
        return max(policies, key=lambda policy: trial_score(world, policy, self.seed))

    def _learn_amounts(
        self, experience: pd.DataFrame, valued: Valuation, discount: float
    ) -> Policy:
        rows, advantages = valued.rows, valued.advantages(discount)
        policy = self._fit(experience, rows.states, rows.plans, advantages, rows.weights)
        if isinstance(self.model, str) and valued.is_exact:
            policy = _with_familiar_states(policy, valued, advantages)
        sample = policy.states[:: 1 + rows.n_plans // 20]
        runner_up, best = np.sort(policy.rate_plans(sample))[:, -2:].T
        return replace(policy, tie_unit=float(np.median(best - runner_up)))

    def _rehearse(self, experience: pd.DataFrame, world: World, discount: float) -> Policy:
        """Shift the odds of each plan towards what paid, play together, and shift them again.

        If all took the plan that paid best, it would often stop paying. So this is mirror descent,
        with a stride that grows while shifts pay off and shrinks when one went too far.
        """
        quick = replace(self, updates=max(1, self.updates // 5))
        policies: list[Policy] = []
        stride, seeds = 1.0, np.random.default_rng(self.seed).integers(2**62, size=REHEARSALS)
        for k, seed in enumerate(progress(seeds, "Rehearsals")):
            if policies:
                experience = gather(
                    world, policies[-1], seed, DECISIONS_PER_REHEARSAL, curiosity=0.02
                )
            rows = as_decisions(experience)
            advantages = Valuation(rows, simultaneous=True).advantages(discount)
            advantages /= advantages.std() or 1
            log_odds = np.zeros(len(advantages))
            if policies:
                log_odds = _log_odds(policies[-1], rows)
                shift = log_odds - (_log_odds(policies[-2], rows) if k > 1 else 0)
                paid_off = np.cov(shift, advantages)[0, 1] > 0
                may_grow = paid_off and k < REHEARSALS - CALMING_REHEARSALS
                stride = min(1.5 * stride, 8) if may_grow else stride / 2
            targets = log_odds + stride * advantages
            policy = quick._fit(experience, rows.states, rows.plans, targets, rows.weights)
            policies.append(replace(policy, mixed=True))
        return policies[-1]

    def _fit(
        self,
        experience: pd.DataFrame,
        states: np.ndarray,
        plans: np.ndarray,
        amounts: np.ndarray | None = None,
        weights: Any = None,
    ) -> Policy:
        """Merge repeated rows, and fit their `amounts`, or without any their results."""
        inputs, plan_columns, actions = layout(experience)
        groups, examples = _merged(keys_of(states) + plans.astype(np.uint64))
        times = np.bincount(groups)
        n_results, results = len(RESULTS), experience["result"].cat.codes.to_numpy()
        counts = np.bincount(groups * n_results + results, minlength=len(times) * n_results)
        shares = counts.reshape(-1, n_results) / times[:, None]
        # A square root gives rare situations more say, and leaves each one's odds as they were.
        say = np.sqrt(times) if self.balance else 1.0 * times
        chosen = all_plans(len(actions), len(plan_columns))[plans[examples]]
        distinct = states[examples]
        fit = partial(self._fit_model, distinct, one_hot(chosen, len(actions)))
        if amounts is None:
            model, fit_classifier = fit(shares, say), None
        else:
            means = group_mean(groups, amounts, weights)
            model = fit(means, say * np.bincount(groups, weights) / times)
            fit_classifier = partial(fit, shares, say)
        limits = np.stack([distinct.min(axis=0), distinct.max(axis=0)])
        if not self.clip:
            limits[:] = [[-np.inf], [np.inf]]
        sample = states[np.random.default_rng(0).integers(len(states), size=2000)]
        return Policy(model, inputs, plan_columns, actions, limits, sample, fit_classifier)

    def _fit_model(
        self, states: np.ndarray, plans: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Any:
        """Fit each row's amount or, if `targets` has columns, its shares of the results."""
        wants_classes = targets.ndim == 2
        is_classifier = hasattr(self.model, "predict_proba")
        is_regressor = not is_classifier and not isinstance(self.model, str)
        with one_blas_thread():
            if self.model == "network" or (wants_classes and is_regressor):
                settings = self.hidden, self.updates, self.whiten, self.seed
                return fit_network(states, plans, targets, weights, *settings)
            if is_classifier and not wants_classes:
                # Weighted by their size, gains and losses leave the rating the sign of their mean.
                usual = np.average(np.abs(targets), weights=weights) or 1
                sizes = [(-targets).clip(0), np.full(len(targets), usual), targets.clip(0)]
                targets = np.column_stack(sizes)
            inputs = np.hstack([states, plans])
            return _fit_estimator(self.model, inputs, targets, weights, self.seed)


def _fit_estimator(
    model: Any, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, seed: int
) -> Any:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier
    from sklearn.utils.validation import has_fit_parameter

    wants_classes = targets.ndim == 2
    if wants_classes:  # a row for each result that occurred, weighted by its share
        rows, results = targets.nonzero()
        inputs, targets, weights = inputs[rows], results, targets[rows, results] * weights[rows]
        if results.min() == results.max():  # most classifiers refuse a single class
            model = DummyClassifier()
    if model == "forest":
        model = _forest(len(inputs), wants_classes)
    model = clone(model)
    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    model.set_params(**dict.fromkeys(unset, seed))
    if has_fit_parameter(model, "sample_weight"):
        return model.fit(inputs, targets, sample_weight=weights / weights.mean())
    size = int(np.clip(4 * len(inputs), 20_000, MOST_DRAWS))
    drawn = np.random.default_rng(seed).choice(len(inputs), size, p=weights / weights.sum())
    return model.fit(inputs[drawn], targets[drawn])


def _forest(n_rows: int, wants_classes: bool) -> Any:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    draws = min(n_rows, MOST_DRAWS) if n_rows >= 2000 else None  # few: use each
    settings = {"max_features": 0.5, "bootstrap": bool(draws), "max_samples": draws}
    if wants_classes:
        return RandomForestClassifier(20, **settings)
    return RandomForestRegressor(20, min_samples_leaf=min(5, 1 + n_rows // 2000), **settings)


def _merged(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group of equal keys, and one row of each group."""
    groups, unique = pd.factorize(keys, size_hint=1 << 16)
    examples = np.empty(len(unique), np.int64)
    examples[groups] = np.arange(len(groups))
    return groups, examples


def _log_odds(policy: Policy, rows: Decisions) -> np.ndarray:
    """Each row's rating, with its state's centred and kept within reach of each other."""
    groups, examples = _merged(keys_of(rows.states))
    ratings = policy.rate_plans(rows.states[examples])
    lags = (ratings - ratings.max(axis=1, keepdims=True)).clip(LEAST_LOG_ODDS - 2)
    return (lags - lags.mean(axis=1, keepdims=True))[groups, rows.plans]


def _with_familiar_states(policy: Policy, valued: Valuation, advantages: np.ndarray) -> Policy:
    """Where states are few, let each one's own mean correct the model as far as it is precise.

    A network that has learned a loss of 100 cannot also tell two paths apart by 0.1.
    """
    rows, pairs, keys = valued.rows, valued.pairs, valued.distinct.to_numpy()
    _, examples = _merged(valued.cells)
    ratings = policy.rate_plans(rows.states[examples])
    tried = np.bincount(pairs, minlength=ratings.size) > 0
    misses = (group_mean(pairs, advantages, rows.weights, ratings.size) - ratings.ravel()) * tried
    noise = group_error(pairs, advantages, rows.weights, ratings.shape) ** 2
    model_error = max(np.mean((misses**2 - noise)[tried]), 0)
    ratings += (misses * model_error / (model_error + noise + 1e-100)).reshape(ratings.shape)
    order = np.argsort(keys)
    return replace(policy, familiar_keys=keys[order], familiar_ratings=ratings[order])
