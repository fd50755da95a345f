"""The framework's phases: experience, training and application, and the loop that repeats them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.agents._engine import judging
from lib.agents._engine.decisions import NAMED
from lib.agents._engine.experience import gather, has_amounts, layout
from lib.agents._engine.fitting import Learner
from lib.agents._engine.simulator import Simulator, as_table
from lib.agents.policy import Policy
from lib.agents.world import World
from lib.errors import InputError, require_between, require_whole, suggest
from lib.progress import progress

Agents = str | Policy | Callable[..., ArrayLike]
MODELS = ("network", "forest")
MAX_STEPS = 10_000_000
CURIOSITY = 0.2


def explore(
    world: World,
    steps: int | None = None,
    seed: int = 0,
    *,
    guide: Agents | None = None,
    curiosity: float = 0.0,
) -> pd.DataFrame:
    """Gather experience: let agents decide, at random unless guided, and note what came of it.

    Args:
        world: The world to play.
        steps: The length of one run. None plays many fresh runs, for 600,000 decisions in all
            (200,000 with a guide), or under "signs" one run of 5,000 steps (1,000).
        seed: Fixes every random draw.
        guide: A policy or function for the agents to follow. Each decision then adds a second
            row, for one random other plan that is evaluated but not performed.
        curiosity: The share of guided decisions that are taken at random. Later payoffs can only
            be learned from plans that were performed.

    Returns:
        A row per decision: the senses, `action` (and `action_2`, …), `result` and `performed`.
        Under "amounts" also `plan_score`, `plan_gain`, `plan_chance` and `decision_id`.
    """
    if isinstance(guide, str):
        raise InputError("guide must be what train() returned, or a function.")
    agents = "random" if guide is None else guide
    _require_playable(world, agents, 1 if steps is None else steps, seed)
    require_between("curiosity", curiosity, 0, 1)
    if steps is None and world.rating == "signs":
        steps = 5000 if guide is None else 1000
    decisions, rows = (600_000, 1) if guide is None else (200_000, 2)
    return gather(
        world, agents, seed, decisions, steps=steps, rows_per_decision=rows, curiosity=curiosity
    )


def train(
    experience: pd.DataFrame,
    model: Any = "network",
    seed: int = 0,
    *,
    hidden: Sequence[int] = (32, 32),
    updates: int = 8000,
    whiten: bool = True,
    balance: bool = True,
    clip: bool = True,
    world: World | None = None,
) -> Policy:
    """Learn to rate a plan from the senses, by the rating of the world that was explored.

    Args:
        experience: Rows from `explore`.
        model: "network", "forest", or an unfitted scikit-learn classifier with `predict_proba`.
            Amounts can also be learned by a regressor.
        seed: Fixes every random draw.
        hidden: The network's units in each layer.
        updates: The network's gradient steps, of 128 rows each.
        whiten: Whether the network's senses are decorrelated as well as standardised.
        balance: Whether a situation is weighted by the square root of its count, not the count.
        clip: Whether a sense beyond the range met here is read as the nearest value that was met.
        world: The world that was explored, for a table that was saved and read back.

    Returns:
        The policy for `apply`. In a simultaneous world it has been settled by rehearsals.
    """
    require_whole("seed", seed, 0, 2**32 - 1)
    require_whole("updates", updates, 1, 1_000_000)
    for width in hidden:
        require_whole("each width in hidden", width, 1, 1024)
    layout(experience)
    if isinstance(model, str):
        if model not in MODELS:
            raise InputError(f"Unknown model {model!r}. {suggest(model, MODELS)}")
    elif not hasattr(model, "predict_proba"):
        from sklearn.base import RegressorMixin

        last = model[-1] if hasattr(model, "steps") else model
        if not (isinstance(last, RegressorMixin) and has_amounts(experience)):
            raise InputError(f"{type(model).__name__} has no predict_proba, which ratings need.")
    learner = Learner(model, seed, tuple(hidden), updates, whiten, balance, clip)
    return learner.learn(experience, world)


@dataclass(frozen=True, eq=False)
class Run:
    """What `apply` returns.

    Attributes:
        score: The mean score per agent and step, over the last third of the steps.
        agents: Each agent's fields at the end, and its `total_score`.
        board: The board at the end.
        paths: If asked for, `step`, `agent` and the agent's fields. Step 0 is the start.
        judge: Makes `history` on first use, since judging decisions can take rehearsals.
    """

    score: float
    agents: pd.DataFrame
    board: Any
    paths: pd.DataFrame | None
    judge: Callable[[], pd.DataFrame]

    def __repr__(self) -> str:
        return f"Run(score={self.score:z.3f}, good_share={self.good_share:.3f})"

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row per step: `step`, mean `score`, `good_share` and each recorded statistic."""
        return self.judge()

    @property
    def good_share(self) -> float:
        """The share of good decisions over the last third of the steps.

        A decision is good if, as far as an agent can know, it gains over staying put where some
        plan would, and otherwise does not lose. Under "amounts" it needs half of the best gain.
        """
        return _late_mean(self.history["good_share"].ffill().to_numpy())


def apply(
    world: World,
    agents: Agents,
    steps: int = 150,
    seed: int = 0,
    *,
    paths: bool = False,
    record: Mapping[str, Callable[[Any, pd.DataFrame], Any]] | None = None,
) -> Run:
    """Start the world afresh and let agents act in it.

    Args:
        world: The world to play.
        agents: What `train` returned; "random"; "rule", which knows the score and takes the best
            plan; or a function from the senses to the chance of each plan.
        steps: The length of the run.
        seed: Fixes every random draw.
        paths: Whether to keep every agent's fields at every step.
        record: Statistics to add to the history, by name. Each is a function of the board and the
            table of agents, called after every step.

    Returns:
        The run's scores, history and final state.
    """
    _require_playable(world, agents, steps, seed)
    if record is not None and (
        not isinstance(record, Mapping) or record.keys() & {"step", "score", "good_share"}
    ):
        raise InputError(
            "record must be a dict from new column names to functions (board, agents)."
        )
    if agents == "rule":
        agents = _rule(world, steps, seed)
    game = Simulator(world, agents, tries_all=True).play(steps, [seed, 0], paths, record)
    trail = None
    if paths:
        step, agent = np.indices(game.records.paths.shape).reshape(2, -1)
        trail = pd.DataFrame({"step": step, "agent": agent})
        trail = trail.join(as_table(game.records.paths.ravel()))
    return Run(
        score=_late_mean(game.records.tally[:, 0]) / len(game.agents),
        agents=as_table(game.agents).assign(total_score=game.records.total_score),
        board=game.board,
        paths=trail,
        judge=partial(judging.history, world, agents, game, seed),
    )


@dataclass(frozen=True, eq=False)
class Iterations:
    """What `iterate` returns.

    Attributes:
        policies: The policy after each iteration. The first knows random experience only.
        history: `iteration`, `score` and `good_share`, from a run of 150 steps with each.
        converged: Whether the score settled. For a mixed policy: whether nine decisions in ten
            are good, so that few agents have a reason to change.
    """

    policies: list[Policy]
    history: pd.DataFrame
    converged: bool

    @property
    def policy(self) -> Policy:
        """The last policy."""
        return self.policies[-1]


def iterate(
    world: World,
    model: Any = "network",
    seed: int = 0,
    *,
    max_iterations: int = 8,
    tolerance: float = 0.01,
    experience_steps: int | None = None,
    guided_steps: int | None = None,
    **settings: Any,
) -> Iterations:
    """Learn again from the states that trained agents reach, until their score settles.

    Args:
        world: The world to learn.
        model: As in `train`.
        seed: Fixes every random draw. Iteration k explores with `seed + k`.
        max_iterations: The most rounds of guided experience.
        tolerance: Stop when three scores in a row differ by at most this share of the last.
        experience_steps: The steps of random experience, as in `explore`.
        guided_steps: The steps of guided experience in each round, likewise.
        settings: Passed on to `train`.

    Returns:
        Every iteration's policy and score.
    """
    require_whole("max_iterations", max_iterations, 0, 1000)
    require_between("tolerance", tolerance, 0, 1)
    for name, steps in {"experience_steps": experience_steps, "guided_steps": guided_steps}.items():
        require_whole(name, 1 if steps is None else steps, 1, MAX_STEPS)
    experience = explore(world, experience_steps, seed)
    policies = [train(experience, model, seed, **settings)]
    runs = [apply(world, policies[0], seed=seed)]
    rehearsed = policies[0].mixed  # then training has already played its rounds
    converged = rehearsed and runs[0].good_share >= 0.9
    n_rounds = 0 if rehearsed else max_iterations
    for k in progress(range(1, n_rounds + 1), "Iterations"):
        guided = _guided(world, policies[-1], guided_steps, seed + k)
        experience = pd.concat([experience, guided], ignore_index=True)
        policies.append(train(experience, model, seed, **settings))
        runs.append(apply(world, policies[-1], seed=seed))
        scores = [run.score for run in runs[-3:]]  # two can be close by luck
        converged = bool(k > 1 and np.ptp(scores) <= tolerance * abs(scores[-1]))
        if converged:
            break
    rows = [(k, run.score, run.good_share) for k, run in enumerate(runs)]
    history = pd.DataFrame(rows, columns=["iteration", "score", "good_share"])
    return Iterations(policies, history, converged)


def _guided(world: World, policy: Policy, steps: int | None, seed: int) -> pd.DataFrame:
    """One more round of experience. Later payoffs show only in plans that were performed."""
    if world.rating == "signs":
        return explore(world, steps, seed, guide=policy)
    rows = explore(world, steps, seed, guide=policy, curiosity=CURIOSITY)
    return rows[rows["performed"]]


def _require_playable(world: World, agents: Agents, steps: int, seed: int) -> None:
    if not isinstance(world, World):
        raise InputError("world must be an instance of a World: write MyWorld(), not MyWorld.")
    require_whole("steps", steps, 1, MAX_STEPS)
    require_whole("seed", seed, 0, 2**63)
    if isinstance(agents, Policy):
        learned = agents.inputs, agents.actions, agents.plan_columns
        if learned != (world.inputs, list(world.actions), world.plan_columns):
            raise InputError(
                "These agents were trained with other senses, actions, look_ahead or memory than "
                "this world has. Train on experience of this world."
            )
    elif isinstance(agents, str):
        if agents not in NAMED:
            raise InputError(f"Unknown agents {agents!r}. {suggest(agents, NAMED)} Or train some.")
    elif not callable(agents):
        raise InputError("Agents follow 'random', 'rule', a function, or a policy from train().")


def _rule(world: World, steps: int, seed: int) -> Agents:
    """The rule itself where trials are fair and miss nothing, else a policy of ample experience."""
    pilot = Simulator(world, "rule", tries_all=True).play(steps, [seed, 0])
    foresees = judging.trials_foresee(world, pilot)
    looks_ahead = world.rating == "amounts" or world.look_ahead > 1
    if not (foresees or (looks_ahead and judging.prepare_changes_agents(world, pilot))):
        return "rule"
    world = judging.with_amounts(world)
    experience = explore(world, seed=2**63)
    policy = train(experience)
    if not policy.mixed:
        policy = train(pd.concat([experience, _guided(world, policy, None, 2**63)]))
    if foresees:
        return policy
    # Trials are exact, so an estimate replaces them only where foresight clearly pays.
    chance, near, far = (judging.trial_score(world, each, 0) for each in ("random", "rule", policy))
    return policy if far - near > 0.05 * abs(near - chance) else "rule"


def _late_mean(values: np.ndarray) -> float:
    return float(values[-max(len(values) // 3, 1) :].mean())
