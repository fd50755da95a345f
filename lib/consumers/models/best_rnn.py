"""The recommended recurrent model: how its network is fed and trained."""

from itertools import islice

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lib.consumers.data.examples import Examples, with_all_visits
from lib.consumers.data.log import DAY
from lib.consumers.data.splits import N_FOLDS, consumer_folds
from lib.consumers.models._engine.passes import Batches, Passes, plan_passes, window_starts
from lib.consumers.models._engine.streams import PRESENT, Stream, pool
from lib.consumers.models.fading import FadingNetwork
from lib.consumers.models.networks import Recurrent
from lib.consumers.training import Batch, train_network

MOST_SESSIONS = 500


class BestRNN(Recurrent):
    """One head for each fold of consumers learns from the other folds, and all are averaged."""

    name = "best_rnn"

    def batches(self, examples: Examples, size: int = 1024) -> Batches:
        log, stream, vocabulary = examples.log, Stream.of_sessions(examples), self.vocabulary
        token, context = vocabulary.tokens(log), vocabulary.context(examples)

        def timing(passed: np.ndarray, time: np.ndarray) -> np.ndarray:
            """Days passed, and the local time of week in days."""
            clock = log.local(time).tz_localize(None).asi8 % (7 * DAY)
            clock *= vocabulary.hour_blocks > 1  # stopped for a model that has no use for it
            return (np.column_stack([passed, clock]) / DAY).astype(np.float32)

        moment = timing(examples.pause, examples.time)

        def build(plan: Passes) -> Batch:
            low, high, gap = stream.spans(plan)
            views = pool(log.action, token, vocabulary.n_tokens, low, high)
            times = timing(gap + log.time[high - 1] - log.time[low], log.time[low])
            content = views[:, PRESENT, :-1], np.log1p(times[:, 0]) / 2, np.log(high - low) / 3
            steps = np.column_stack([times, *content]).astype(np.float32)
            served = (values[plan.examples] for values in (moment, context, examples.label))
            history = views, plan.starts, plan.reads, plan.position
            return history, *map(torch.from_numpy, (steps, *served))

        begin = window_starts(stream.first, stream.stop, MOST_SESSIONS, MOST_SESSIONS // 2)
        shuffle = np.random.default_rng(self.seed)
        return Batches(plan_passes(begin, stream.stop, stream.keys(begin), size, shuffle), build)

    def _build(self) -> FadingNetwork:
        return FadingNetwork(self.vocabulary.n_tokens, self.vocabulary.n_context, N_FOLDS)

    def _train(self, network: FadingNetwork, train: Examples) -> None:
        wide = with_all_visits(train).sample(2 * len(train) + 100_000, self.seed)
        log, fold = wide.log, consumer_folds(wide, self.seed)
        span = log.action, self.vocabulary.tokens(log), self.vocabulary.n_tokens, wide.stop
        ends = log.locate(wide.user, wide.until)
        seen = np.minimum(1, (wide.until - wide.time + 1) / (wide.horizon_days * DAY + 1))
        plain = self.batches(wide, int(np.clip(len(wide) / 20, 16, 1024)))
        targets = np.column_stack([wide.label == 1, _occurring(*span, ends)])
        unseen = 3 * (1 - np.sqrt(seen, dtype=np.float32))

        def build(plan: Passes) -> Batch:
            extras = (torch.from_numpy(values[plan.examples]) for values in (targets, unseen, fold))
            return *plain.build(plan)[:-1], *extras

        def loss(network: FadingNetwork, batch: Batch) -> Tensor:
            *inputs, targets, unseen, fold = batch
            logits = network.heads(*inputs) + unseen[:, None] * network.unseen
            wanted = targets.float().expand_as(logits)
            losses = binary_cross_entropy_with_logits(logits, wanted, reduction="none")
            losses = losses[..., 0] + losses[..., 1:].sum(-1) / (targets.shape[1] - 1) ** 0.5
            own = fold != torch.arange(N_FOLDS, device=fold.device)[:, None]
            return (own * losses).sum(0) + network.penalty() / len(wide)

        with torch.no_grad():
            states = [network.states(*batch[:-1]) for batch in islice(plain, 20)]
            network.centre[:] = torch.cat(states).mean(0)
            network.bias[:] = torch.tensor(logit(targets.mean(0).clip(1e-3, 1 - 1e-3)))
        # The priors hold off overfitting, and are steadier on small logs than early stopping.
        epochs = int(np.clip(1000 / len(plain), 3, 10))
        batches = Batches(plain.plans, build)
        train_network(
            network, batches, [], loss=loss, averaging=0.95, max_epochs=epochs, seed=self.seed
        )
        like_train = (seen == 1) & (wide.stop - wide.first >= (train.stop - train.first).min())
        self._shrink(network, wide[like_train], fold[like_train])

    @torch.no_grad()
    def _shrink(self, network: FadingNetwork, examples: Examples, fold: np.ndarray) -> None:
        """Scale the logits down as far as the consumers that each head never saw call for."""
        batches, logits = self.batches(examples), np.empty(len(examples))
        for plan, (*inputs, _) in zip(batches.plans, batches, strict=True):
            rows = plan.examples
            logits[rows] = network.heads(*inputs).numpy()[fold[rows], np.arange(len(rows)), 0]
        sign = 1 - 2 * examples.label

        def nll(line: np.ndarray) -> float:
            return np.logaddexp(0, sign * (line[0] * logits + line[1])).mean()

        network.shrinkage[:] = torch.tensor(minimize(nll, [1, 0], bounds=[(0.1, 1), (-9, 9)]).x)


def _occurring(
    action: np.ndarray, token: np.ndarray, n_tokens: int, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Whether each token occurs in each span of rows. Unlike `pool`, long spans cost no more."""
    tokens = token.astype(np.uint8)[action]
    places = (np.append(np.flatnonzero(tokens == k), len(tokens)) for k in range(n_tokens))
    return np.column_stack([rows[np.searchsorted(rows, low)] < high for rows in places])
