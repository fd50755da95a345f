"""Elementary functions in plain arithmetic.

An inner loop or a call to the C library stops a loop from vectorising; these have neither. Those
in single precision, good to about six digits, fit twice as many numbers into a vector.
"""

import math

import numpy as np

from lib.bandits._engine.compiled import inline

single = np.float32
ONE, TWO, HALF = single(1), single(2), single(0.5)
_ATANH = tuple(2 / (2 * n + 1) for n in range(8))
_EXP = tuple(1 / math.factorial(n) for n in range(8))
_ATANH_SINGLE = tuple(map(single, _ATANH[:4]))
_SINE = tuple(single((-1) ** n / math.factorial(2 * n + 1)) for n in range(4))
_ROOT_HALF_BITS = np.float64(0.5**0.5).view(np.int64)
_ROOT_HALF_BITS_SINGLE = single(0.5**0.5).view(np.int32)
_LOG_TWO = math.log(2)


@inline
def _cubic(c: tuple, x: single) -> single:
    return c[0] + c[1] * x + (c[2] + c[3] * x) * (x * x)


@inline
def _septic(c: tuple, x: float) -> float:
    return _cubic(c[:4], x) + _cubic(c[4:], x) * x**4


@inline
def log(x: float) -> float:
    """The natural logarithm of a positive number."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    return exponent * _LOG_TWO + ratio * _septic(_ATANH, ratio * ratio)


@inline
def log_single(x: float | single) -> single:
    bits = single(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS_SINGLE) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - ONE) / (mantissa + ONE)
    return single(exponent) * single(_LOG_TWO) + ratio * _cubic(_ATANH_SINGLE, ratio * ratio)


@inline
def exp(x: float) -> float:
    """The exponential, for x within ±30."""
    return _septic(_EXP, x / 256) ** 256


@inline
def on_circle(turn: single) -> tuple[single, single]:
    """Cosine and sine at a share of a full turn from (-1, 0), by doubling an angle twice."""
    quarter = single(math.pi / 2) * (turn - HALF)
    sine = quarter * _cubic(_SINE, quarter * quarter)
    cosine, sine = ONE - TWO * sine * sine, TWO * sine * np.sqrt(ONE - sine * sine)
    return ONE - TWO * sine * sine, TWO * sine * cosine
