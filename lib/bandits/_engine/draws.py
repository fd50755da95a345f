"""Random draws as pure functions of a key, so that no result depends on who runs it or when."""

import math

import numpy as np

from lib.bandits._engine.compiled import inline, jit
from lib.bandits.vectormath import HALF, ONE, TWO, log_single, on_circle, single

Key = np.uint64
Pair = tuple[single, single]
_GOLDEN, _MIX_1, _MIX_2 = map(Key, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_LOW_BITS = Key(2**18 - 1)

# What a step's key is spent on. The last four add an offer's position.
REWARD, COIN, SWITCH, TURNOVER, NOISE, SAMPLE, DRIFT, TIES = (n << 16 for n in range(8))


@inline
def child(key: Key, number: int) -> Key:
    """A new key: the numbered output of the SplitMix64 generator seeded with `key`."""
    bits = key + Key(number + 1) * _GOLDEN
    bits = (bits ^ (bits >> Key(30))) * _MIX_1
    bits = (bits ^ (bits >> Key(27))) * _MIX_2
    return bits ^ (bits >> Key(31))


@inline
def uniform(key: Key) -> float:
    """Uniform on (0, 1), from the key's upper half."""
    return (np.int32(key >> Key(32)) + 0.5) * 2.0**-32 + 0.5


@inline
def three_uniforms(key: Key) -> tuple[single, single, single]:
    """Cut a key into 28, 18 and 18 bits. The first shapes a normal's tails, so it gets most."""
    first, second, third = key >> Key(36), (key >> Key(18)) & _LOW_BITS, key & _LOW_BITS
    return (
        (single(np.int32(first)) + HALF) * single(2.0**-28),
        (single(np.int32(second)) + HALF) * single(2.0**-18),
        (single(np.int32(third)) + HALF) * single(2.0**-18),
    )


@inline
def normal_pair(u: single, turn: single) -> Pair:
    radius = np.sqrt(-TWO * log_single(u))
    x, y = on_circle(turn)
    return radius * x, radius * y


@inline
def _propose_gamma(shape: single, normal: single) -> Pair:
    """Marsaglia and Tsang's candidate for a shape of at least 1, and its log chance to be kept."""
    d = shape - single(1 / 3)
    t = normal * single(1 / 3) / np.sqrt(d)
    # What remains of log(1 + t) after three terms of its series. Near 0, subtracting would cancel.
    near = (t * t) * (t * t) * (single(-1 / 4) + t * (single(1 / 5) - t * single(1 / 6)))
    far = log_single(ONE + t) - t * (ONE - t * (HALF - t * single(1 / 3)))
    remainder = near if abs(t) < single(0.08) else far
    return d * (ONE + t) * (ONE + t) * (ONE + t), single(3) * d * remainder


@inline
def try_beta(shapes: Pair, normals: Pair, test: single) -> Pair:
    """Two gamma draws whose share x / (x + y) is Beta(a, b). A negative x means: try again."""
    (a, b), (normal_a, normal_b) = shapes, normals
    x, x_chance = _propose_gamma(a, normal_a)
    y, y_chance = _propose_gamma(b, normal_b)
    kept = (log_single(test) < x_chance + y_chance) & (min(x, y) > 0) & (min(a, b) >= ONE)
    return x if kept else -ONE, y if kept else HALF


@jit
def beta(a: float, b: float, key: Key) -> float:
    tilt = 1.0
    if min(a, b) < 1:  # Gamma(a) is Gamma(a + 1) × U^(1/a)
        log_tilt = math.log(uniform(child(key, 1))) / b - math.log(uniform(child(key, 2))) / a
        a, b, tilt = a + 1, b + 1, math.exp(log_tilt)
    while True:
        key = child(key, 0)
        u, turn, test = three_uniforms(key)
        x, y = try_beta((single(a), single(b)), normal_pair(u, turn), test)
        if x > 0:
            return x / (x + y * tilt)


@jit
def binomial(n: int, p: float, key: Key) -> int:
    """By inversion or, with over 30 of each outcome expected, by a normal corrected for skew."""
    rare = min(p, 1 - p)
    if n * rare > 30:
        u, turn, _ = three_uniforms(key)
        z = normal_pair(u, turn)[0]
        spread = math.sqrt(n * rare * (1 - rare) - 1 / 12)  # rounding adds the twelfth back
        count = min(max(round(n * rare + spread * z + (1 - 2 * rare) * (z * z - 1) / 6), 0), n)
    else:
        left, mass, odds, count = uniform(key), (1 - rare) ** n, rare / (1 - rare), 0
        while left > mass > 0:
            left -= mass
            mass *= odds * (n - count) / (count + 1)
            count += 1
    return min(count, n) if p == rare else max(n - count, 0)
