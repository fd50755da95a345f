"""The default model: a logistic regression on how often and how lately each action was taken."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from lib.compiling import cached_jit
from lib.consumers.examples import Examples
from lib.consumers.models import Model, Vocabulary, Weights
from lib.consumers.models.features import Histories
from lib.errors import require_between
from lib.tables.times import DAY

# Spans of time are counted in periods of score_days, so they suit days and quarters alike.
HALF_LIVES = np.array([0.5, 4], np.float32)
PAUSES = np.array([1 / 30, 1 / 8, 0.5, 2, 8], np.float32)
LATENESS = np.array([-2, -1, 0, 1, 2], np.float32)  # the log of a pause over the usual gap
NEVER = 1e4
ORDER, ANY = 0, -1  # orders, and visits of any kind
RATES = slice(1, 3)  # among the weights: the first two features, after the intercept


class Profile(NamedTuple):
    """Histories in brief, as arrays of action × consumer. Time is counted in periods.

    The actions are the vocabulary's, with the order first, then all rare ones, then any visit.

    Attributes:
        visits: How many visits held the action.
        since: The time since the last of them, or `NEVER`.
        span: The time from the first of them to the last.
        weight: For each of `HALF_LIVES`, those visits as they had faded by the last one.
        covered: How long the log had run, for each consumer's example.
        context: The attributes, with a binary row for each value.
    """

    visits: np.ndarray
    since: np.ndarray
    span: np.ndarray
    weight: np.ndarray
    covered: np.ndarray
    context: np.ndarray


def profile(examples: Examples, vocabulary: Vocabulary) -> Profile:
    """The `Profile` of the `examples`' histories, for the actions in the `vocabulary`."""
    log, period = examples.log, max(examples.horizon_days, 0.25) * DAY
    sums = np.zeros((3 + len(HALF_LIVES), vocabulary.n_tokens + 1, len(examples)), np.float32)
    sums[1] = NEVER
    is_visit = np.array([name not in log.contacts for name in log.actions])
    _add_visits(Histories.of(examples, vocabulary), is_visit, period, sums)
    covered = np.maximum((examples.time - log.busy_from) / period, 0, dtype=np.float32)
    return Profile(sums[0], sums[1], sums[2], sums[3:], covered, vocabulary.context(examples).T)


def profile_features(past: Profile) -> list[tuple[int | None, np.ndarray]]:
    """The scorecard's inputs from a `past`, as blocks of feature × consumer with their action."""
    # Counts grow as the log does. Without these rates, the latest snapshot would look the busiest.
    rates = np.log((past.visits[[ORDER, ANY]] + 0.5) / (past.covered + 2))
    blocks: list[tuple[int | None, np.ndarray]] = [(ORDER, rates[:1]), (ANY, rates[1:])]
    for action, (visits, since) in enumerate(zip(past.visits, past.since, strict=True)):
        faded = past.weight[:, action] * _halved(since / HALF_LIVES[:, None])
        blocks.append((action, np.vstack([visits > 0, np.log1p(faded)])))
    for action in (ORDER, ANY):
        visits, since = np.maximum(past.visits[action], 1), past.since[action]
        usual_gap = past.span[action] / np.maximum(visits - 1, 1)
        lateness = np.log((since + 0.5) / (usual_gap + 0.1))
        due = _halved(1.5 * (lateness - LATENESS[:, None]) ** 2) * (1 - 1 / visits)
        blocks.append((action, np.vstack([_halved(1.5 * since / PAUSES[:, None]), due])))
    return [*blocks, (None, past.context)]


@dataclass(eq=False)
class Scorecard(Model):
    """Logistic regression on `profile_features`. It trains in a fraction of a second.

    Args:
        seed: Changes nothing.
        penalty: The ridge penalty. It does not grow with the data, so small logs are shrunk most.
    """

    penalty: float = 10.0
    name, repeatable = "scorecard", True

    def _learn(self, train: Examples) -> Weights:
        require_between("penalty", self.penalty, 0.001, 1_000_000)
        x = stacked(profile(train, self.vocabulary))
        # A higher rate must mean more orders, among consumers of one date too. Where it does not,
        # as with passers-by, it would only be a clock that carries past sales into the future.
        with_dates = np.vstack([x, 3 * _tenths(train.time)])  # scaled up, so hardly penalised
        weights = _ridge_logistic(with_dates, train.label, self.penalty)[: 1 + len(x)]
        while True:
            weights[RATES] = np.maximum(weights[RATES], 0)
            x[:2] *= weights[RATES, None] > 0
            weights = _ridge_logistic(x, train.label, self.penalty, weights)
            if weights[RATES].min() >= 0:
                break
        intercept, coefficients = np.split(weights, [1])
        return {"intercept": intercept, "coefficients": coefficients}

    def _logits(self, examples: Examples) -> np.ndarray:
        x = stacked(profile(examples, self.vocabulary))
        return (self.weights["coefficients"] @ x + self.weights["intercept"]).astype(float)


def stacked(past: Profile) -> np.ndarray:
    """All `profile_features` of a `past`, as one array of feature × consumer."""
    return np.vstack([block for _, block in profile_features(past)])


def _tenths(time: np.ndarray) -> np.ndarray:
    """A binary row for each tenth of the examples, in order of time."""
    starts = np.unique(np.quantile(time, np.arange(10) / 10, method="lower"))
    return np.eye(len(starts), dtype=np.float32)[:, starts.searchsorted(time, "right") - 1]


def _halved(times: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(times, 20) * -np.log(np.float32(2)))  # tinier numbers are slow


def _ridge_logistic(
    x: np.ndarray, y: np.ndarray, penalty: float, start: np.ndarray | None = None
) -> np.ndarray:
    """The intercept and coefficients by Newton's method: quicker than importing scikit-learn."""
    x = np.vstack([np.ones(len(y), np.float32), x])
    ridge, weights = np.zeros((2, len(x)), np.float32)
    ridge[1:], weights[0] = penalty, logit(y.mean())
    weights = weights if start is None else start

    def loss(weights: np.ndarray) -> float:
        wrong = np.minimum((1 - 2 * y) * (weights @ x), 80)
        return np.log1p(np.exp(wrong)).sum(dtype=float) + ridge @ weights**2 / 2

    for _ in range(50):
        p = expit(weights @ x)
        scaled = x * np.sqrt(p * (1 - p))
        step = np.linalg.solve(scaled @ scaled.T + np.diag(ridge), x @ (y - p) - ridge * weights)
        if np.abs(step).max() < 0.03:
            return weights + step
        while loss(weights + step) > loss(weights):
            step /= 2
        weights = weights + step
    return weights


@cached_jit(nogil=True)
def _add_visits(
    histories: Histories, is_visit: np.ndarray, period: float, sums: np.ndarray
) -> None:
    """Walk each history backwards, counting an action once in a visit, as of the visit's end."""
    time, action, token, first, stop, at, session_gap = histories
    visits, since, span, weight = sums[0], sums[1], sums[2], sums[3:]
    any_visit = len(visits) - 1
    counted_in, visit, age = np.zeros(len(visits), np.int64), 0, 0.0
    for i in range(len(at)):
        for row in range(stop[i] - 1, first[i] - 1, -1):
            if row == stop[i] - 1 or time[row + 1] - time[row] > session_gap:
                visit, age = visit + 1, (at[i] - time[row]) / period
            own = np.int64(token[action[row]])
            for kind in (own, any_visit if is_visit[action[row]] else own):
                if counted_in[kind] == visit:
                    continue
                counted_in[kind] = visit
                visits[kind, i] += 1
                if visits[kind, i] == 1:
                    since[kind, i], weight[:, kind, i] = age, 1
                    continue
                span[kind, i] = age - since[kind, i]
                for h in range(len(HALF_LIVES)):
                    weight[h, kind, i] += np.exp2(-span[kind, i] / HALF_LIVES[h])
