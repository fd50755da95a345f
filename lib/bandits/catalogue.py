"""What a policy is, and the built-in ones by name."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any

from lib.bandits import policies as score
from lib.bandits._engine.scoring import settings_of
from lib.bandits.world import MAX_EPISODES, as_whole
from lib.errors import InputError, require_between, suggest


@dataclass(frozen=True)
class Policy:
    """A scoring function and a way of remembering. A bare function serves for the defaults.

    Args:
        score: Scores one offer, and the highest score is shown. Its arguments name what it needs.
        batch: Learn only this often, in episodes.
        half_life: The share of the campaign after which evidence counts half; 0 is never.
        window: The share of the campaign that is remembered; 0 is all of it.
        per_segment: Keep separate counts for each segment of customers.
    """

    score: Callable[..., float]
    batch: int = 1
    half_life: float = 0.0
    window: float = 0.0
    per_segment: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.function, FunctionType):
            raise InputError(f"A policy is a name or a plain function, not {self.score!r:.60}.")
        settings_of(self.score)
        as_whole("batch", self.batch, 1, MAX_EPISODES)
        require_between("half_life", self.half_life, 0, 1)
        require_between("window", self.window, 0, 1)
        if self.half_life and self.window:
            raise InputError("A policy forgets by half_life or by window: give only one.")

    @property
    def function(self) -> Any:
        """The scoring function itself, without settings given through `functools.partial`."""
        return getattr(self.score, "func", self.score)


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
    "optimist": Policy(score.optimist),
    # docs/bandits.md says on which problems the constants from here on were chosen.
    "finite_horizon": Policy(score.finite_horizon),
    "finite_horizon_cautious": Policy(partial(score.finite_horizon, width=2.5)),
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
RECOMMENDED = "finite_horizon"
_LABELS = {
    "random": "even split",
    "greedy_tie_breaker": "greedy with random ties",
    "ab_win": "A/B test, then the winner",
    "finite_horizon_cautious": "cautious finite horizon",
}
_SPELLINGS = {"epsilon ": "ε-", "thompson": "Thompson", "kl ucb": "KL-UCB", "ucb": "UCB"}


def label(name: str) -> str:
    """The policy called `name`, as it is written in sentences and figures."""
    text = _LABELS.get(name, name).replace("_", " ")
    for word, spelling in _SPELLINGS.items():
        text = text.replace(word, spelling)
    return text


def resolve(policies: Policies) -> dict[str, Policy]:
    """Turn `policies` (names, functions or `Policy` objects) into a dict of name to `Policy`.

    Each is named by its key in a mapping, else by its own name or its function's.
    """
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
