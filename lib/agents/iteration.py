"""The iterative framework: learn again from the states that the trained agents reach."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.agents.policy import Policy
from lib.agents.simulation import apply, explore
from lib.agents.training import train
from lib.agents.world import World, require_whole
from lib.errors import require_between


@dataclass(frozen=True, eq=False)
class Iterations:
    """What `iterate` returns. Iteration 0 is the basic framework."""

    policies: list[Policy]
    history: pd.DataFrame  # iteration, score, good_share
    converged: bool

    @property
    def policy(self) -> Policy:
        return self.policies[-1]


def iterate(
    world: World,
    model: Any = "network",
    seed: int = 0,
    *,
    max_iterations: int = 8,
    tolerance: float = 0.01,
    experience_steps: int = 5000,
    guided_steps: int = 1000,
    **settings: Any,
) -> Iterations:
    """Alternate experience and training until the mean score settles. `settings` go to `train`."""
    require_whole("max_iterations", max_iterations, 0, 1000)
    require_between("tolerance", tolerance, 0, 1)
    experience = explore(world, experience_steps, seed)  # 1. random decisions
    policies = [train(experience, model, seed, **settings)]  # 2. train
    runs = [apply(world, policies[-1], seed=seed)]
    for fresh_seed in np.random.default_rng(seed).integers(2**62, size=max_iterations):
        # 3. do as the network says, and evaluate one other action without performing it
        advanced = explore(world, guided_steps, fresh_seed, guide=policies[-1])
        experience = pd.concat([experience, advanced], ignore_index=True)
        policies.append(train(experience, model, seed, **settings))  # 4. train again
        runs.append(apply(world, policies[-1], seed=seed))
        if _settled([run.score for run in runs], tolerance):  # 5. else go to 3
            break
    history = pd.DataFrame(
        [(k, run.score, run.good_share) for k, run in enumerate(runs)],
        columns=["iteration", "score", "good_share"],
    )
    return Iterations(policies, history, _settled(list(history["score"]), tolerance))


def _settled(scores: list[float], tolerance: float) -> bool:
    """Two scores can be close by luck, so ask for three."""
    last = scores[-3:]
    return len(last) == 3 and max(last) - min(last) <= tolerance * abs(last[-1])
