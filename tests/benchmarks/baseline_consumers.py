"""What a competent user would write: pandas with groupby, and Lightning on bucketed histories."""

import logging
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytorch_lightning as pl
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from lib import consumers
from lib.consumers.models.features import history_features
from lib.consumers.models.vocabulary import Vocabulary


def pandas_features(path, actions, order, horizon_days=7, min_history=15):
    """Sessions, labels, and the six statistics of `history_features` for every kind of event."""
    types = {"user": "category", "action": "category"}
    events = pd.read_csv(path, engine="pyarrow", dtype=types)
    events["time"] = pd.to_datetime(events["time"]).dt.as_unit("us")
    events["user"] = events["user"].cat.codes
    events = events.sort_values(["user", "time"], kind="stable", ignore_index=True)
    gap = events.groupby("user")["time"].diff()
    events["opens"] = gap.isna() | (gap > pd.Timedelta(minutes=30))
    events["session"] = events["opens"].cumsum()

    kinds = pd.DataFrame({action: events["action"] == action for action in actions})
    kinds = kinds.assign(event=True, session=events["opens"])
    by_session = kinds.groupby(events["session"]).sum()
    so_far = kinds.groupby(events["user"]).cumsum().astype("int32")
    sessions = events[events["opens"]]
    horizon = pd.Timedelta(days=horizon_days)
    known = sessions["time"] + horizon <= events["time"].max()
    examples = sessions[known & (so_far["event"][sessions.index] > min_history)]

    by_time = events[["user", "time"]].sort_values("time", kind="stable").reset_index(names="row")
    moments = examples[["user", "time"]].sort_values("time", kind="stable")

    def nearest(rows, days=0, **options):
        left = moments.assign(at=moments["time"] - np.timedelta64(days, "D")).drop(columns="time")
        found = pd.merge_asof(left, rows, left_on="at", right_on="time", by="user", **options)
        return found.set_index(moments.index).sort_index()

    ever = so_far.to_numpy()[examples.index - 1]
    features = [ever, by_session.loc[examples["session"] - 1].to_numpy()]
    for days in (1, 7, 30):
        row = nearest(by_time, days, allow_exact_matches=False)["row"]
        earlier = so_far.to_numpy()[row.fillna(0).astype(int)] * row.notna().to_numpy()[:, None]
        features.append(ever - earlier)
    hours = []
    for kind in kinds:
        latest = events["time"].where(kinds[kind]).groupby(events["user"]).ffill().shift()
        hours.append((examples["time"] - latest[examples.index]) / pd.Timedelta(hours=1))
    features.append(np.nan_to_num(np.column_stack(hours), nan=1e6))
    orders = by_time[kinds[order].to_numpy()[by_time["row"]]]
    labels = nearest(orders, direction="forward")["time"] < examples["time"] + horizon
    return np.stack(features, axis=1, dtype=np.float32), labels.to_numpy()


class Lstm(pl.LightningModule):
    def __init__(self, n_tokens, n_context):
        super().__init__()
        self.n_tokens = n_tokens
        self.lstm = nn.LSTM(n_tokens + 1, 10, batch_first=True)
        self.logistic = nn.Linear(10 + n_context, 1)

    def loss(self, batch):
        tokens, gaps, lengths, context, labels = batch
        steps = torch.cat([nn.functional.one_hot(tokens, self.n_tokens), gaps[..., None]], dim=2)
        last = self.lstm(steps)[0][torch.arange(len(lengths)), lengths - 1]
        logits = self.logistic(torch.cat([last, context], dim=1))[:, 0]
        return nn.functional.binary_cross_entropy_with_logits(logits, labels)

    def training_step(self, batch):
        return self.loss(batch)

    def validation_step(self, batch):
        self.log("nll", self.loss(batch), batch_size=len(batch[0]))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.02, fused=True)


def bucketed_lightning(train, validation, vocabulary):
    """Train on each example's last 200 events, with early stopping. Returns the best NLL.

    Histories of similar length share a batch, which is padded once. The batch size, learning rate,
    stopping rule and flushing of denormal numbers are those of `event_rnn`.
    """
    log = train.log
    tokens = torch.tensor(vocabulary.tokens(log)[log.action]).long()
    gaps = log.gaps(np.arange(len(log)), np.repeat(log.starts[:-1], np.diff(log.starts)))
    gaps = torch.tensor(np.log1p(gaps / 1e6) / 5).float()

    def loader(examples, size, **options):
        pause = np.log1p(examples.pause / 1e6) / 5 - 2
        context = torch.tensor(np.column_stack([vocabulary.context(examples), pause])).float()
        labels, start = torch.tensor(examples.label).float(), examples.first
        spans = list(map(slice, np.maximum(start, examples.stop - 200), examples.stop))

        def collate(rows):
            padded = [pad_sequence([v[spans[i]] for i in rows], True) for v in (tokens, gaps)]
            lengths = torch.tensor([spans[i].stop - spans[i].start for i in rows])
            return *padded, lengths, context[rows], labels[rows]

        order = np.argsort([span.stop - span.start for span in spans], kind="stable")
        batches = [collate(order[i : i + size]) for i in range(0, len(order), size)]
        return DataLoader(batches, batch_size=None, **options)

    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    stopping = pl.callbacks.EarlyStopping("nll", 1e-4, patience=3)
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar"], False)
    with warnings.catch_warnings(action="ignore"):
        trainer = pl.Trainer(
            accelerator="cpu",
            max_epochs=30,
            callbacks=stopping,
            enable_model_summary=False,
            num_sanity_val_steps=0,
            **quiet,
        )
        network = Lstm(vocabulary.n_tokens, vocabulary.n_context + 1)
        size = int(np.clip(len(train) / 40, 64, 1024))
        trainer.fit(network, loader(train, size, shuffle=True), loader(validation, 1024))
    torch.set_flush_denormal(False)
    return stopping.best_score.item()


def whole_script(path, folder):
    """Logistic regression, LightGBM and the LSTM on 200,000 examples. Writes the best table AUC."""
    (split,) = consumers.time_splits(consumers.visit_examples(consumers.load_log(path)))
    train, test = split.train.sample(200_000), split.test.sample(200_000)
    vocabulary = Vocabulary.learn(train)
    x, x_test = (
        np.log1p(history_features(e, vocabulary)).reshape(len(e), -1) for e in (train, test)
    )
    scale = StandardScaler().fit(x).transform
    models = LogisticRegression(max_iter=300), lightgbm.LGBMClassifier(verbose=-1)
    scores = [m.fit(scale(x), train.label).predict_proba(scale(x_test))[:, 1] for m in models]
    bucketed_lightning(train[train.user % 5 > 0], train[train.user % 5 == 0], vocabulary)
    Path(folder, "auc.txt").write_text(str(max(roc_auc_score(test.label, s) for s in scores)))


if __name__ == "__main__":
    whole_script(*sys.argv[1:])
