"""The gated linear recurrence inside `best_rnn`, compiled with its gradient.

For an event with action a that follows a gap g, every cell does

    state = keep[0, a] × keep[1, g] × state + add[0, a] × add[1, g]

so a step costs a few multiplications, and histories need no padding.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor


class Steps(NamedTuple):
    """Histories laid end to end, and the places where their states are read."""

    action: np.ndarray
    gap: np.ndarray
    starts: np.ndarray  # history h has steps starts[h]:starts[h + 1]
    read_starts: np.ndarray  # and likewise its reads
    position: np.ndarray  # the number of steps before each read, ascending within a history


class Recurrence(torch.autograd.Function):
    """States at the reads. The walk itself runs on the CPU, wherever the tables live."""

    @staticmethod
    def forward(ctx: Any, keep: Tensor, add: Tensor, steps: Steps) -> Tensor:
        ctx.inputs = keep.detach().cpu().numpy(), add.detach().cpu().numpy(), *steps
        return torch.from_numpy(_forward(*ctx.inputs)).to(keep.device)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (gradient,) = gradients
        keep, add = _backward(*ctx.inputs, gradient.contiguous().cpu().numpy())
        device = gradient.device
        return torch.from_numpy(keep).to(device), torch.from_numpy(add).to(device), None


Array = np.ndarray


@numba.njit(cache=True, nogil=True)
def _walk(keep: Array, add: Array, action: Array, gap: Array, states: Array) -> None:
    for t in range(len(action)):
        old, new, a, g = states[t], states[t + 1], action[t], gap[t]
        keep_a, keep_g, add_a, add_g = keep[0, a], keep[1, g], add[0, a], add[1, g]
        for c in range(len(new)):
            new[c] = keep_a[c] * keep_g[c] * old[c] + add_a[c] * add_g[c]


@numba.njit(cache=True, nogil=True)
def _forward(
    keep: Array, add: Array, action: Array, gap: Array, starts: Array, reads: Array, position: Array
) -> Array:
    states = np.zeros((np.diff(starts).max() + 1, keep.shape[2]), keep.dtype)
    read = np.empty((len(position), keep.shape[2]), keep.dtype)
    for h in range(len(starts) - 1):
        _walk(keep, add, action[starts[h] : starts[h + 1]], gap[starts[h] : starts[h + 1]], states)
        for r in range(reads[h], reads[h + 1]):
            source, target = states[position[r]], read[r]
            for c in range(len(target)):
                target[c] = source[c]
    return read


@numba.njit(cache=True, nogil=True)
def _backward(
    keep: Array,
    add: Array,
    action: Array,
    gap: Array,
    starts: Array,
    reads: Array,
    position: Array,
    d_read: Array,
) -> tuple[Array, Array]:
    """Each history is walked again rather than stored, which keeps its states in the cache."""
    n_cells = keep.shape[2]
    states = np.zeros((np.diff(starts).max() + 1, n_cells), keep.dtype)
    d_keep, d_add, d_state = np.zeros_like(keep), np.zeros_like(add), np.zeros_like(states[0])
    for h in range(len(starts) - 1):
        actions, gaps = action[starts[h] : starts[h + 1]], gap[starts[h] : starts[h + 1]]
        _walk(keep, add, actions, gaps, states)
        d_state[:] = 0
        r = reads[h + 1] - 1
        for t in range(len(actions) - 1, -1, -1):
            while r >= reads[h] and position[r] == t + 1:
                d_out = d_read[r]
                for c in range(n_cells):
                    d_state[c] += d_out[c]
                r -= 1
            a, g, old = actions[t], gaps[t], states[t]
            keep_a, keep_g, add_a, add_g = keep[0, a], keep[1, g], add[0, a], add[1, g]
            d_keep_a, d_keep_g = d_keep[0, a], d_keep[1, g]
            d_add_a, d_add_g = d_add[0, a], d_add[1, g]
            # Short loops, since the compiler vectorises only those that touch few arrays.
            for c in range(n_cells):
                d_add_a[c] += d_state[c] * add_g[c]
                d_add_g[c] += d_state[c] * add_a[c]
            for c in range(n_cells):
                d_keep_a[c] += d_state[c] * old[c] * keep_g[c]
                d_keep_g[c] += d_state[c] * old[c] * keep_a[c]
            for c in range(n_cells):
                d_state[c] *= keep_a[c] * keep_g[c]
    return d_keep, d_add
