"""The paper's step-by-step view: a network's prediction after each step of a history."""

import numpy as np
import pandas as pd
import torch

from lib.consumers.data.examples import Examples
from lib.consumers.models.paper_rnn import PaperRNN


def trace(model: PaperRNN, examples: Examples) -> pd.DataFrame:
    """One row per example and step, with the cell states and the probability after that step.

    Hour, weekday and pause stay as at the real prediction, so only the step moves the
    probability, and the last one equals `predict_proba`.
    """
    log, network, tables = examples.log, model.trained_network(), []
    stream, batches = model.stream(examples), model.batches(examples)
    token, names = model.vocabulary.tokens(log), np.array([*model.vocabulary.actions, "(other)"])
    for plan, (steps, _, _, context, _) in zip(batches.plans, batches, strict=True):
        low, high, gap = stream.spans(plan)
        served = np.repeat(np.arange(len(plan.examples)), plan.position)
        step = np.concatenate([np.arange(n) for n in plan.position])
        owner = plan.owner[served]
        with torch.no_grad():
            state, states = None, []
            for inputs in steps.split(1):
                state = network.lstm(inputs, state)[1]
                states.append(torch.cat(state))
            hidden, cells = torch.stack(states)[step, :, owner].unbind(1)
            probability = (
                network.logistic(torch.cat([hidden, context[served]], 1)).sigmoid()[:, 0].numpy()
            )
        at = plan.starts[owner] + step
        spans = zip(low[at], high[at], strict=True)
        table = {
            "example": plan.examples[served],
            "step": step + 1,
            "actions": [_named(names, token[log.action[a:b]]) for a, b in spans],
            "events": (high - low)[at],
            "gap": pd.to_timedelta(gap[at], "us").where(
                low[at] > examples.first[plan.examples[served]]
            ),
            "probability": probability,
            "change": np.where(step > 0, np.diff(probability, prepend=np.nan), np.nan),
        }
        tables.append(pd.DataFrame(table | {f"cell_{c}": cells[:, c] for c in range(model.width)}))
    return pd.concat(tables).sort_values(["example", "step"], ignore_index=True)


def _named(names: np.ndarray, tokens: np.ndarray) -> tuple[str, ...]:
    """The order first, then the rarest actions: a label that is cut short keeps what tells most."""
    return tuple(names[sorted(set(tokens), key=lambda token: (token > 0, -token))].tolist())
