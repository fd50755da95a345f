"""How every network is trained: by Lightning, with averaged weights and early stopping."""

import logging
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks
from pytorch_lightning.accelerators import CUDAAccelerator, MPSAccelerator
from pytorch_lightning.plugins.environments import LightningEnvironment
from torch import Tensor, nn
from torch.utils.data import DataLoader

from lib.errors import InputError, require_whole, suggest
from lib.progress import progress

Batch = tuple[Any, ...]
Loss = Callable[[Any, Batch], Tensor]
ACCELERATORS = {
    "cpu": lambda: True,
    "cuda": CUDAAccelerator.is_available,
    "mps": MPSAccelerator.is_available,
    "gpu": lambda: CUDAAccelerator.is_available() or MPSAccelerator.is_available(),
}
# Arguments of a Trainer that writes and prints nothing, and ignores what SLURM or MPI has set.
ONE_QUIET_PROCESS: dict[str, Any] = {
    "devices": 1,
    "plugins": LightningEnvironment(),
    "num_sanity_val_steps": 0,
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}
# torch has one random stream per process, and a Dask worker may run several tasks on threads.
_torch_in_use = threading.RLock()


def binary_losses(network: nn.Module, batch: Batch) -> Tensor:
    """Each example's NLL under `network`, for a `batch` of its inputs followed by the labels."""
    *inputs, labels = batch
    logits = network(*inputs)
    return nn.functional.binary_cross_entropy_with_logits(logits, labels.float(), reduction="none")


class Network(pl.LightningModule):
    """A network whose `forward` gives log-odds. It learns by AdamW to lower the NLL.

    Args:
        learning_rate: The size of Adam's steps.
        weight_decay: How fast weights, but not biases, shrink towards zero.
    """

    def __init__(self, learning_rate: float = 0.01, weight_decay: float = 0.0) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    def losses(self, batch: Batch) -> Tensor:
        """The loss of each example in the `batch`."""
        return binary_losses(self, batch)

    def training_step(self, batch: Batch) -> Tensor:
        """The `batch`'s summed loss. A mean would let a small batch's examples count for more."""
        return self.losses(batch).sum()

    def validation_step(self, batch: Batch) -> None:
        """Log the `batch`'s mean loss, which early stopping watches."""
        losses = self.losses(batch)
        self.log("validation_loss", losses.mean(), batch_size=losses.numel())

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """AdamW, with no decay of the biases."""
        weights = [p for p in self.parameters() if p.ndim > 1]
        biases = [p for p in self.parameters() if p.ndim <= 1]
        groups: list[dict[str, Any]] = [
            {"params": weights, "weight_decay": self.weight_decay},
            {"params": biases, "weight_decay": 0},
        ]
        return torch.optim.AdamW(groups, self.learning_rate, fused=True)


def fit_module(
    module: pl.LightningModule,
    batches: Sequence[Batch],
    validation: Sequence[Batch],
    *,
    averaging: float = 0.9,
    max_epochs: int = 30,
    patience: int = 3,
    min_delta: float = 0.0,
    seed: int = 0,
    accelerator: str = "cpu",
    label: str = "",
) -> list[float]:
    """Train a LightningModule in place. It ends on the processor with its best averaged weights.

    Args:
        module: Logs "validation_loss" in its `validation_step`, as `Network` does.
        batches: The training batches. They come in a new order each epoch.
        validation: Held-out batches. With none, all epochs run and the last average is kept.
        averaging: The share of the running average of the weights that survives a step.
        max_epochs: The most passes over the batches.
        patience: Stop after this many epochs without a lower validation loss.
        min_delta: A smaller fall in that loss does not count as one.
        seed: Of the order of the batches, and of any dropout.
        accelerator: Where to train: "cpu", or "gpu" for whichever of "cuda" and "mps" is there.
        label: Shown beside a progress line in a notebook. With none, no line is shown.

    Returns:
        Each epoch's validation loss.
    """
    require_whole("max_epochs", max_epochs, 1, 10_000)
    require_accelerator(accelerator)
    epochs, curve = progress(range(max_epochs), label), []
    stopping = callbacks.EarlyStopping("validation_loss", min_delta, patience)
    report = callbacks.LambdaCallback(
        on_train_epoch_start=lambda *_: next(epochs),
        on_validation_end=lambda run, _: curve.append(run.callback_metrics["validation_loss"]),
    )
    average = callbacks.WeightAveraging(use_buffers=False, multi_avg_fn=_running_mean(averaging))
    with reproducible(seed), unobtrusive(), tempfile.TemporaryDirectory() as folder:
        best = callbacks.ModelCheckpoint(folder, monitor="validation_loss")
        trainer = pl.Trainer(
            accelerator=accelerator,
            max_epochs=max_epochs,
            callbacks=[average, report, stopping, best] if validation else [average, report],
            enable_checkpointing=bool(validation),
            **ONE_QUIET_PROCESS,
        )
        trainer.fit(module.train(), loader(batches, shuffle=True), loader(validation))
        if validation:
            module.load_state_dict(torch.load(best.best_model_path, "cpu")["state_dict"])
    list(epochs)  # ends the progress line
    module.cpu().eval()
    return [float(loss) for loss in curve]


def train_network(
    network: nn.Module,
    batches: Sequence[Batch],
    validation: Sequence[Batch],
    *,
    loss: Loss = binary_losses,
    learning_rate: float = 0.01,
    weight_decay: float = 0.0,
    **options: Any,
) -> list[float]:
    """Train any torch module in place, as `fit_module` does a LightningModule.

    Args:
        network: The module.
        batches: Tuples of the module's inputs, followed by the labels.
        validation: Held-out batches for early stopping, or an empty list.
        loss: Gives each example's loss from the module and a batch.
        learning_rate: The size of Adam's steps.
        weight_decay: How fast weights, but not biases, shrink towards zero.
        options: Those of `fit_module`, such as `max_epochs`, `seed` and `accelerator`.

    Returns:
        Each epoch's validation loss.
    """

    class Wrapper(Network):
        def losses(self, batch: Batch) -> Tensor:
            return loss(self.network, batch)

    wrapper = Wrapper(learning_rate, weight_decay)
    wrapper.network = network
    return fit_module(wrapper, batches, validation, **options)


def require_accelerator(accelerator: str) -> None:
    """Refuse an `accelerator` that is unknown, or that torch cannot find on this machine."""
    if accelerator not in list(ACCELERATORS):
        raise InputError(
            f"Unknown accelerator {accelerator!r}. {suggest(accelerator, ACCELERATORS)}"
        )
    if not ACCELERATORS[accelerator]():
        raise InputError(
            f"torch finds no {accelerator!r} accelerator here. Set accelerator to 'cpu', or "
            "install a build of torch for your GPU as docs/consumers.md describes."
        )


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Give torch this `seed` and hold it to one thread, then put both back."""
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


def _running_mean(averaging: float) -> Callable[[list[Tensor], list[Tensor], Tensor], None]:
    """An exponential average that forgets faster at first, so the random start leaves no trace."""

    def update(means: list[Tensor], weights: list[Tensor], n_steps: Tensor) -> None:
        share = max(1 - averaging, 3 / (int(n_steps) + 3))
        for mean, weight in zip(means, weights, strict=True):
            mean.lerp_(weight, share)

    return update


def loader(batches: Any, shuffle: bool = False) -> DataLoader:
    """Serve ready-made `batches`; with `shuffle`, in a new order each epoch."""
    return DataLoader(batches, batch_size=None, shuffle=shuffle, collate_fn=tuple)


@contextmanager
def unobtrusive() -> Iterator[None]:
    """Hold back Lightning's banners and advice, and do not let an interrupt end the kernel."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    except SystemExit as leaving:
        if isinstance(leaving.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        logging.disable(before)
