"""The paper's view of a network: its prediction after each step of a history."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lib.consumers.examples import Examples
from lib.errors import InputError


def follow(model: Any, examples: Examples, n_consumers: int = 500, seed: int = 0) -> pd.DataFrame:
    """Follow one of the paper's LSTMs along the latest example of some random consumers.

    Hour, weekday and pause stay as at the real prediction, so only the step moves the
    probability, and the last one equals `predict_proba`.

    Args:
        model: A trained `event_rnn` or `session_rnn`.
        examples: Those to choose from.
        n_consumers: The most histories to follow.
        seed: Draws them. With the same seed, two models give a consumer the same `example`.

    Returns:
        A row per `example` and `step`: its `actions`, `events` and the `gap` before it, the
        `probability` after it, its `change`, and the state of each cell.
    """
    if "lstm.weight_ih_l0" not in getattr(model, "weights", ()):
        raise InputError("Only the paper's LSTMs can be followed. `attribute` explains any model.")
    examples = examples[examples.n_events > 0]
    latest = pd.Series(examples.time).groupby(examples.user).idxmax()
    examples = examples[latest.sample(min(n_consumers, len(latest)), random_state=seed).to_numpy()]
    log, stream, batches = examples.log, model.stream(examples), model.batches(examples)
    token, names = model.vocabulary.tokens(log), np.array([*model.vocabulary.actions, "(other)"])
    network, tables = model.trained_network(), []
    for plan, (steps, _, _, context, _) in zip(batches.plans, batches, strict=True):
        served = np.repeat(np.arange(len(plan.examples)), plan.position)
        step, owner = np.concatenate([np.arange(n) for n in plan.position]), plan.owner[served]
        logits, cells = network.step_by_step(steps, step, owner, context[served])
        low, high, gap = (values[plan.starts[owner] + step] for values in stream.spans(plan))
        example, probability = plan.examples[served], expit(logits)
        spans = zip(low, high, strict=True)
        table = {
            "example": example,
            "step": step + 1,
            "actions": [_named(names, token[log.action[a:b]]) for a, b in spans],
            "events": high - low,
            "gap": pd.to_timedelta(gap, "us").where(low > examples.first[example]),
            "probability": probability,
            "change": np.where(step > 0, np.diff(probability, prepend=np.nan), np.nan),
        }
        tables.append(pd.DataFrame(table).join(pd.DataFrame(cells).add_prefix("cell_")))
    return pd.concat(tables).sort_values(["example", "step"], ignore_index=True)


def _named(names: np.ndarray, tokens: np.ndarray) -> tuple[str, ...]:
    """The order first, then the rarest actions: a label that is cut short keeps what tells most."""
    return tuple(names[sorted(set(tokens), key=lambda token: (token > 0, -token))].tolist())
