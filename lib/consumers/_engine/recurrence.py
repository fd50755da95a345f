"""The gated linear recurrence inside `best_rnn`, compiled with its gradient.

A cell holds one number per action. At each step, and at each read, it does

    state = keep × state + write × input            output += query × state

That costs a few multiplications per number, and histories need no padding.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lib.compiling import cached_jit

Array = np.ndarray


class Layout(NamedTuple):
    """Histories laid end to end, the places where they are read, and what each cell is tied to."""

    inputs: Array  # step × view × action
    starts: Array  # history h has steps starts[h]:starts[h + 1]
    reads: Array  # and likewise its reads
    position: Array  # how many of its history's steps precede each read, in ascending order
    source: Array  # which view of the inputs each cell takes in
    output: Array  # and which output it adds to


class Recurrence(torch.autograd.Function):
    """Gives read × output × action. The walk runs on the CPU, wherever the gates live."""

    @staticmethod
    def forward(ctx: Any, keep: Tensor, write: Tensor, query: Tensor, layout: Layout) -> Tensor:
        ctx.arrays = _array(keep), _array(write), _array(query), layout
        return torch.from_numpy(_forward(*ctx.arrays)).to(keep.device)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,) = gradients
        keep, write, query, layout = ctx.arrays
        arrays = _backward(keep, write, query, layout, _array(gradient))
        return *(torch.from_numpy(array).to(gradient.device) for array in arrays), None


def _array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().cpu().numpy()


@cached_jit(nogil=True, fastmath=True)
def _walk(keep: Array, write: Array, layout: Layout, history: int, cell: int, state: Array) -> None:
    """Fill `state[t]` with one cell's state after `t` steps of one history."""
    first, inputs, view = layout.starts[history], layout.inputs, layout.source[cell]
    for t in range(layout.starts[history + 1] - first):
        kept, written = keep[first + t, cell], write[first + t, cell]
        for a in range(state.shape[1]):
            state[t + 1, a] = kept * state[t, a] + written * inputs[first + t, view, a]


@cached_jit(nogil=True, fastmath=True)
def _forward(keep: Array, write: Array, query: Array, layout: Layout) -> Array:
    inputs, starts, reads, position, _, output = layout
    state = np.zeros((np.diff(starts).max() + 1, inputs.shape[2]), keep.dtype)
    result = np.zeros((len(position), output.max() + 1, inputs.shape[2]), keep.dtype)
    for history in range(len(starts) - 1):
        for cell in range(len(output)):
            _walk(keep, write, layout, history, cell, state)
            for r in range(reads[history], reads[history + 1]):
                t, out, asked = position[r], output[cell], query[r, cell]
                for a in range(state.shape[1]):
                    result[r, out, a] += asked * state[t, a]
    return result


@cached_jit(nogil=True, fastmath=True)
def _backward(
    keep: Array, write: Array, query: Array, layout: Layout, d_result: Array
) -> tuple[Array, Array, Array]:
    """Each history is walked again rather than stored, which keeps its states in the cache."""
    inputs, starts, reads, position, view, output = layout
    state = np.zeros((np.diff(starts).max() + 1, inputs.shape[2]), keep.dtype)
    d_keep, d_write, d_query = np.zeros_like(keep), np.zeros_like(write), np.zeros_like(query)
    d_state, zero = np.zeros_like(state[0]), state[0, 0]
    for history in range(len(starts) - 1):
        for cell in range(len(output)):
            _walk(keep, write, layout, history, cell, state)
            d_state[:] = 0
            r, out, seen = reads[history + 1] - 1, output[cell], view[cell]
            for t in range(starts[history + 1] - starts[history], 0, -1):
                while r >= reads[history] and position[r] == t:
                    asked, by_query = query[r, cell], zero
                    for a in range(len(d_state)):
                        by_query += d_result[r, out, a] * state[t, a]
                        d_state[a] += d_result[r, out, a] * asked
                    d_query[r, cell] = by_query
                    r -= 1
                step = starts[history] + t - 1
                kept, by_keep, by_write = keep[step, cell], zero, zero
                for a in range(len(d_state)):
                    by_keep += d_state[a] * state[t - 1, a]
                    by_write += d_state[a] * inputs[step, seen, a]
                    d_state[a] *= kept
                d_keep[step, cell], d_write[step, cell] = by_keep, by_write
    return d_keep, d_write, d_query
