"""One Lightning training loop for every network: Adam, averaged weights and early stopping."""

import copy
import logging
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor, nn

from lib.progress import progress

Batch = tuple[Any, ...]
Loss = Callable[[Any, Batch], Tensor]
# torch has one random stream per process, and a Dask worker may run several tasks on threads.
_torch_in_use = threading.RLock()


def binary_losses(network: nn.Module, batch: Batch) -> Tensor:
    """Each example's NLL, for a batch of the network's inputs followed by the labels."""
    *inputs, labels = batch
    logits = network(*inputs)
    return nn.functional.binary_cross_entropy_with_logits(logits, labels.float(), reduction="none")


def train_network(
    network: nn.Module,
    batches: Sequence[Batch],
    validation: Sequence[Batch],
    *,
    loss: Loss = binary_losses,
    validation_loss: Loss = binary_losses,
    learning_rate: float = 0.01,
    weight_decay: float = 0.0,
    averaging: float = 0.9,
    max_epochs: int = 30,
    patience: int = 3,
    seed: int = 0,
    label: str = "",
) -> list[float]:
    """Train in place, on a GPU if there is one, and return each epoch's validation loss.

    Batches come in a new order each epoch. A running average of the weights is validated, and
    the network ends on the CPU with the best such average; without validation, with the last.
    """
    epochs = progress(range(max_epochs), label)
    groups = [
        {"params": [p for p in network.parameters() if p.ndim > 1], "weight_decay": weight_decay},
        {"params": [p for p in network.parameters() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    task = _Task(network, loss, validation_loss, validation, averaging, patience, epochs)
    task.make_optimizer = lambda: torch.optim.AdamW(groups, learning_rate, fused=True)
    with reproducible(seed), _quiet():
        trainer = pl.Trainer(accelerator="auto", devices=1, max_epochs=max_epochs, barebones=True)
        try:
            trainer.fit(task, _Shuffled(batches, np.random.default_rng(seed)))
        except SystemExit:  # Lightning's answer to an interrupt, which would end a notebook
            raise KeyboardInterrupt from None
    list(epochs)
    network.cpu().eval().load_state_dict(task.best)
    return task.curve


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Seed torch and hold it to one thread, then put both back."""
    with _torch_in_use, torch.random.fork_rng(devices=[]):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)  # vanishing gradients are otherwise very slow to multiply
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads)


class _Task(pl.LightningModule):
    make_optimizer: Callable[[], torch.optim.Optimizer]

    def __init__(
        self,
        network: nn.Module,
        loss: Loss,
        validation_loss: Loss,
        validation: Sequence[Batch],
        averaging: float,
        patience: int,
        epochs: Iterator[int],
    ) -> None:
        super().__init__()
        self.network, self.average = network.train(), copy.deepcopy(network).eval()
        self.loss, self.validation_loss, self.validation = loss, validation_loss, validation
        self.averaging, self.patience, self.epochs = averaging, patience, epochs
        self.curve: list[float] = []
        self.best = copy.deepcopy(network.state_dict())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer()

    def on_train_epoch_start(self) -> None:
        next(self.epochs)

    def training_step(self, batch: Batch) -> Tensor:
        # A sum, not a mean: an example in a small batch must not count for more.
        return self.loss(self.network, batch).sum()

    @torch.no_grad()
    def on_train_batch_end(self, *_: Any) -> None:
        share = max(1 - self.averaging, 3 / (self.global_step + 2))
        for mean, new in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(new, share)

    @torch.no_grad()
    def on_train_epoch_end(self) -> None:
        for kept, new in zip(self.average.buffers(), self.network.buffers(), strict=True):
            kept.copy_(new)
        if not len(self.validation):
            self.best = self.average.state_dict()
            return
        batches = (self.transfer_batch_to_device(b, self.device, 0) for b in self.validation)
        losses = [self.validation_loss(self.average, batch).flatten() for batch in batches]
        self.curve.append(torch.cat(losses).mean().item())
        since_best = len(self.curve) - 1 - int(np.nanargmin(self.curve))
        if since_best == 0:
            self.best = copy.deepcopy(self.average.state_dict())
        self.trainer.should_stop = since_best >= self.patience


@dataclass
class _Shuffled:
    batches: Sequence[Batch]
    rng: np.random.Generator

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Batch]:
        return (self.batches[i] for i in self.rng.permutation(len(self)).tolist())


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back Lightning's banners and advice, which would fill a notebook."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        logging.disable(before)
