"""The built-in policies by name."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from lib.bandits import policies as score
from lib.bandits.policy import Policy
from lib.errors import InputError, suggest

PolicyLike = str | Policy | Callable[..., float]
Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]

POLICIES = {
    "random": Policy(score.random),
    "greedy": Policy(score.greedy),
    "greedy_tie_breaker": Policy(score.greedy_tie_breaker),
    "epsilon_greedy": Policy(score.epsilon_greedy),
    "decayed_epsilon_greedy": Policy(score.decayed_epsilon_greedy),
    "roulette_wheel": Policy(score.roulette_wheel),
    "ucb1": Policy(score.ucb1),
    "propensity_smoothing": Policy(score.propensity_smoothing),
    "thompson_sampling": Policy(score.thompson_sampling),
    "epsilon_first": Policy(score.epsilon_first),
    "ab_win": Policy(score.ab_win, batch=100),
    # Sampling from a frozen posterior splits traffic by each offer's probability of being best.
    "probability_matching": Policy(score.thompson_sampling, batch=100),
    "kl_ucb": Policy(score.kl_ucb),
    # docs/bandits.md says on which problems the constants from here on were chosen.
    "finite_horizon": Policy(score.finite_horizon),
    "finite_horizon_cautious": Policy(
        partial(score.finite_horizon, reach=0.32, width=0.44, care=1.36, skew=0.6, pull=0)
    ),
}
STANDARD = tuple(POLICIES)  # those meant for offers that stay as they are
POLICIES |= {
    "softmax": Policy(score.softmax),
    "discounted_thompson": Policy(score.thompson_sampling, half_life=0.3),
    "sliding_window_thompson": Policy(score.thompson_sampling, window=0.25),
    "segment_thompson": Policy(score.thompson_sampling, per_segment=True),
    "discounted_finite_horizon": Policy(score.finite_horizon, half_life=0.3),
    "segment_finite_horizon": Policy(score.finite_horizon, per_segment=True),
}


def resolve(policies: Policies) -> dict[str, Policy]:
    """Name each policy: by its key in a mapping, else by its own name or its function's."""
    if isinstance(policies, Mapping):
        chosen = {str(name): _policy(policy) for name, policy in policies.items()}
    else:
        several = isinstance(policies, Iterable) and not isinstance(policies, str)
        items: Any = policies if several else [policies]
        chosen = {}
        for item in items:
            policy = _policy(item)
            name = item if isinstance(item, str) else policy.function.__name__
            if chosen.setdefault(name, policy) != policy:
                raise InputError(f"Two policies are called {name!r}: pass a dict of names instead.")
    if not chosen:
        raise InputError("policies is empty: name at least one, such as 'thompson_sampling'.")
    return chosen


def _policy(item: PolicyLike) -> Policy:
    if not isinstance(item, str):
        return item if isinstance(item, Policy) else Policy(item)
    if item not in POLICIES:
        raise InputError(f"There is no policy {item!r}. {suggest(item, POLICIES, most=30)}")
    return POLICIES[item]
