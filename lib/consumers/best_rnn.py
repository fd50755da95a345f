"""The recommended recurrent model: a small ensemble of networks whose states fade with time."""

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor, nn

from lib.consumers.examples import Examples, visit_examples
from lib.consumers.log import DAY, SECOND, SESSION_GAP
from lib.consumers.networks import Recurrent, log_time
from lib.consumers.passes import Batches, Passes, plan_passes, window_starts
from lib.consumers.recurrence import Recurrence, Steps
from lib.consumers.splits import N_FOLDS, consumer_folds
from lib.consumers.training import Batch, train_network

H = dict(cells=48, hidden=32, drop=0.2, side=1.0, lr=0.01, wd=0.1, spread=2.0, widen=1, avg=0.95, nb=40, ctx=0.3, eps=0.3, slow=1.0, short=1.0, indrop=0.0, lin=1.0, every=0, pat=2)
MOST_EVENTS = 2000
GAP_EDGES = np.concatenate([[0], SESSION_GAP * 2 ** (np.arange(-21, 29) / 2)])
GAP_DAYS = torch.tensor(np.append(GAP_EDGES, GAP_EDGES[-1]) / 2**0.25 / DAY, dtype=torch.float32)


class FadingNetwork(nn.Module):
    def __init__(self, n_tokens: int, n_context: int) -> None:
        super().__init__()
        m, c, h = N_FOLDS, H["cells"], H["hidden"]
        n = m * c
        P = nn.Parameter
        self.add = P(H["spread"] * torch.randn(n_tokens * n))
        self.keep = P(torch.full((n_tokens * n,), -6.0))
        self.rate = P(torch.empty(n).uniform_(np.log(1 / 200), np.log(2)))
        self.reset = P(torch.empty(n).uniform_(-6, 1))
        self.boost = P(torch.randn(4 * n) * 0.5)
        d = GAP_DAYS[:, None]
        opens = (d > SESSION_GAP / DAY).float()
        self.register_buffer("days", d.clone())
        self.register_buffer("basis", torch.cat([opens * 3, (d == 0).float(), torch.log1p(d * 86400).clamp(max=7.5) / 4 * (1 - opens), torch.log1p(d)], 1))
        self.register_buffer("mean", torch.zeros(n))
        self.register_buffer("scale", torch.ones(n))
        k = c + n_context + 6
        self.first = P(torch.randn(m, k, h) / k**0.5)
        self.first_bias = P(torch.zeros(m * h))
        self.last = P(torch.zeros(m, k + h, n_tokens + 1))
        self.bias = P(torch.zeros(n_tokens + 1))
        with torch.no_grad():
            self.first[:, c + 6 :] = 0

    def cells(self, steps: Steps, pause: Tensor) -> Tensor:
        n = len(self.rate)
        rate = self.rate.exp()
        add = self.add.view(-1, n).exp(), (self.basis @ self.boost.view(4, n)).exp()
        keep = torch.sigmoid(-self.keep.view(-1, n)), torch.exp(-self.days * rate - self.basis[:, :1] / 3 * self.reset.exp())
        pad = nn.utils.rnn.pad_sequence
        states = Recurrence.apply(pad(keep, True), pad(add, True), steps)
        return torch.log(states * torch.exp(-pause[:, None] * rate) + H["eps"])

    def outputs(self, steps: Steps, pause: Tensor, context: Tensor) -> Tensor:
        z = (self.cells(steps, pause) - self.mean) * self.scale
        z = z.view(len(z), N_FOLDS, -1).transpose(0, 1)
        if self.training and H["indrop"]:
            z = z + H["indrop"] * torch.randn(z.shape[1:])
        lp = torch.log(pause + 0.01)[:, None]
        t = torch.tanh(lp - torch.linspace(-3, 3, 6, device=lp.device))
        x = torch.cat([z, torch.cat([t, context * H["ctx"]], 1).expand(N_FOLDS, -1, -1)], 2)
        hidden = torch.relu(torch.baddbmm(self.first_bias.view(N_FOLDS, 1, -1), x, self.first))
        if self.training and H["drop"]:
            hidden = hidden * ((torch.rand(hidden.shape[1:]) > H["drop"]) / (1 - H["drop"]))
        return torch.cat([x * H["lin"], hidden], 2) @ (self.last * 0.2 * H["slow"]) + self.bias

    def forward(self, *inputs) -> Tensor:
        return self.outputs(*inputs)[..., 0].mean(0)


def training_loss(network, batch: Batch) -> Tensor:
    *inputs, (targets, fold, main) = batch
    logits = network.outputs(*inputs)
    losses = nn.functional.binary_cross_entropy_with_logits(logits, targets.expand_as(logits), reduction="none")
    own = fold != torch.arange(N_FOLDS, device=fold.device)[:, None]
    return own * (losses[..., 0] + H["side"] * losses[..., 1:].sum(-1) / (losses.shape[-1] - 1) ** 0.5) * torch.where(main, 1.0, H["short"])


def held_out_loss(network, batch: Batch) -> Tensor:
    *inputs, (targets, fold, main) = batch
    logits = network.outputs(*inputs)[fold, torch.arange(len(fold)), 0]
    return nn.functional.binary_cross_entropy_with_logits(logits, targets[:, 0], reduction="none")[main]


class BestRNN(Recurrent):
    name = "best_rnn"

    def _build(self) -> FadingNetwork:
        return FadingNetwork(self.vocabulary.n_tokens, self.vocabulary.n_context)

    def _train(self, network, train: Examples) -> None:
        wide = train
        if train.at_visits and H["widen"]:
            wide = visit_examples(train.log, train.horizon_days, 1).before(train.until.max())
        log = wide.log
        main = wide.stop - wide.first >= (train.stop - train.first).min()
        token = self.vocabulary.tokens(log)[log.action]
        ends = log.locate(wide.user, wide.until)
        targets = [wide.label]
        for k in range(self.vocabulary.n_tokens):
            rows = np.append(np.flatnonzero(token == k), len(log))
            targets.append(rows[np.searchsorted(rows, wide.stop)] < ends)
        targets = np.column_stack(targets).astype(np.float32)
        fold = consumer_folds(wide, self.seed)
        size = int(np.clip(len(wide) / H["nb"], 64, 2048))
        batches = [(*b[:-1], tuple(torch.from_numpy(v[p.examples]) for v in (targets, fold, main))) for bs in [self._batches(wide, size)] for p, b in zip(bs.plans, bs)]
        with torch.no_grad():
            share = np.bincount(token, minlength=self.vocabulary.n_tokens) / len(token)
            add = network.add.view(len(share), -1)
            add -= 0.5 * torch.log(torch.tensor(share + 1e-2, dtype=torch.float32))[:, None]
            add -= add.max(0).values
            z = torch.cat([network.cells(*b[:2]) for b in batches[:20]])
            network.mean[:], network.scale[:] = z.mean(0), 1 / (z.std(0) + 0.1)
            network.bias[:] = torch.tensor(logit(targets.mean(0).clip(1e-3, 1 - 1e-3)))
        self.curve = train_network(network, batches, batches[:20] if size == 2048 else batches, loss=training_loss, validation_loss=held_out_loss, learning_rate=H["lr"], weight_decay=H["wd"], averaging=H["avg"], patience=H["pat"], max_epochs=20, seed=self.seed)

    def _batches(self, examples: Examples, size: int = 2048) -> Batches:
        log, first = examples.log, examples.first
        begin = window_starts(first, examples.stop, MOST_EVENTS, MOST_EVENTS // 2)
        plans = plan_passes(begin, examples.stop, most_examples=size, most_steps=500_000, shuffle=np.random.default_rng(self.seed))
        token, context = self.vocabulary.tokens(log), self.vocabulary.context(examples)
        pause = (examples.pause / DAY).astype(np.float32)

        def build(plan: Passes) -> Batch:
            starts = np.append(0, np.cumsum(plan.length))
            rows = np.arange(starts[-1]) + np.repeat(plan.begin - starts[:-1], plan.length)
            gap = np.searchsorted(GAP_EDGES, log.gaps(rows, np.repeat(plan.begin, plan.length)))
            reads = np.searchsorted(plan.owner, np.arange(len(starts)))
            steps = Steps(token[log.action[rows]].astype(np.uint8), gap.astype(np.uint8), starts, reads, plan.position)
            return steps, *(torch.from_numpy(v[plan.examples]) for v in (pause, context, examples.label))

        return Batches(plans, build)
