"""How the engine's functions are compiled, and two machine instructions that numba lacks."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic

# A check for division by zero would stop loops from vectorising. "contract" fuses a × b + c.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
jit: Callable[..., Any] = numba.njit(**OPTIONS)
inline: Callable[..., Any] = numba.njit(forceinline=True, **OPTIONS)
# For loops over lanes: optimised only inside the caller, where the arrays' strides are constants.
pasted: Callable[..., Any] = numba.njit(inline="always", **OPTIONS)


def _pointer(typing_context: Any, array: Any) -> Any:
    """An array's address, in the form that `numba.carray` and C functions take."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return numba.types.CPointer(array.dtype)(array), build


def _lowest_bit(typing_context: Any, word: Any) -> Any:
    """The position of an integer's lowest set bit."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(numba.boolean, False))

    return word(word), build


pointer: Callable[..., Any] = intrinsic(_pointer)
lowest_bit: Callable[..., Any] = intrinsic(_lowest_bit)
