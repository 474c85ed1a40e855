"""Vector loops for float64 functions on which NumPy is slow. Errors are under 3 ulp."""

import functools
import math
from fractions import Fraction
from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import LOOP, callback, inlined
from chunkdiff_kernels.native.memory import call, stack, words
from chunkdiff_kernels.native.vectors import (
    VECTOR,
    any_lane,
    choose,
    doubled,
    filled,
    first_lanes,
    fused,
    load,
    load_some,
    nearest,
    power_of_two,
    store,
    store_some,
    zeros,
)

FUNCTION: Any = None
LIMIT: Any = None
_GROUP = 4 * VECTOR


def _parts(digits: str, count: int) -> tuple[float, ...]:
    """A constant as a sum of floats with 32 bits each, whose products with small whole numbers are exact."""
    rest, parts = Fraction(digits), []
    for _ in range(count - 1):
        fraction, exponent = math.frexp(rest)
        parts.append(math.ldexp(math.floor(fraction * 2**32), exponent - 32))
        rest -= Fraction(parts[-1])
    return (*parts, float(rest))


_HALF_PI = _parts("1.57079632679489661923132169163975144209858469968755291048747", 4)
_LOG_2 = _parts("0.6931471805599453094172321214581765680755", 2)
_SINE = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(17, 1, -2))
_COSINE = tuple((-1) ** (n // 2) / math.factorial(n) for n in range(16, 0, -2))
_EXPONENTIAL = tuple(1 / math.factorial(n) for n in range(13, 1, -1))


@inlined
def _polynomial(coefficients: Any, x: Any) -> Any:
    total = filled(coefficients[0], x)
    for coefficient in coefficients[1:]:
        total = fused(total, x, coefficient)
    return total


@inlined
def _less_multiples(x: Any, k: Any, parts: Any) -> Any:
    for part in parts:
        x = fused(k, -part, x)
    return x


@inlined
def _turned_sine(x: Any, quarters: float) -> Any:
    """sin(x + `quarters` π/2)."""
    k = nearest(x * (2 / math.pi))
    r = _less_multiples(x, k, _HALF_PI)
    square, quadrant = r * r, fused(nearest((k + quarters) * 0.25), -4.0, k + quarters)  # from -2 to 2
    sine, cosine = (
        fused(r * square, _polynomial(_SINE, square), r),
        fused(square, _polynomial(_COSINE, square), 1.0),
    )
    value = choose(abs(quadrant) == 1.0, cosine, sine)
    return choose(abs(quadrant - 0.5) > 1.0, -value, value)


@inlined
def _halved(x: Any) -> tuple[Any, Any]:
    """k and q with exp(x) = 2ᵏ (1 + q). `x` is first cut to just beyond the range of the result."""
    x = choose(x > 712.0, 712.0, choose(x < -747.0, -747.0, x))
    k = nearest(x * (1 / math.log(2)))
    r = _less_multiples(x, k, _LOG_2)
    return k, fused(r * r, _polynomial(_EXPONENTIAL, r), r)


@inlined
def _exp_over(x: Any, halvings: float) -> Any:
    k, q = _halved(x)
    half = nearest(k * 0.5)  # two steps reach the subnormal numbers and infinity
    return (q + 1.0) * power_of_two(half) * power_of_two(k - half - halvings)


def _sin(x: Any) -> Any:
    return choose(x == 0.0, x, _turned_sine(x, 0.0))


def _cos(x: Any) -> Any:
    return _turned_sine(x, 1.0)


def _exp(x: Any) -> Any:
    return _exp_over(x, 0.0)


def _cosh(x: Any) -> Any:
    half = _exp_over(abs(x), 1.0)
    return half + 0.25 / half


def _tanh(x: Any) -> Any:
    k, q = _halved(choose(abs(x) > 20.0, 40.0, 2.0 * abs(x)))
    growth = fused(power_of_two(k), q, power_of_two(k) - 1.0)
    value = growth / (growth + 2.0)
    return choose(x == 0.0, x, choose(x < 0.0, -value, value))


# Each with the size of argument beyond which NumPy's own loop takes over.
FUNCTIONS: dict[Any, tuple[Any, float]] = {np.sin: (_sin, 2.0**20), np.cos: (_cos, 2.0**20)}
FUNCTIONS |= {np.exp: (_exp, math.inf), np.cosh: (_cosh, math.inf), np.tanh: (_tanh, math.inf)}
# NumPy has AVX-512 loops for the last three, but its exp is slow where it underflows.
FASTER = (np.sin, np.cos, np.exp) if VECTOR == 64 else tuple(FUNCTIONS)


def _apply(pointers: int, sizes: int, steps: int, numpy_loop: int) -> None:
    """Laid out as in `formulas`, but with the result last. Rows are contiguous."""
    count, like, pair = words(sizes)[0], doubled(doubled(zeros(np.float64))), stack(2)
    end = 8 * count & -_GROUP
    mask = first_lanes(count - end // 8, like)
    for row in range(words(sizes)[1]):
        x, out = words(pointers)[0] + row * words(steps)[2], words(pointers)[1] + row * words(steps)[3]
        beyond = abs(load_some(x + end, mask, like)) > LIMIT
        for i in range(0, end, _GROUP):
            beyond = beyond | (abs(load(x + i, like)) > LIMIT)
        if any_lane(beyond):
            words(pair)[0], words(pair)[1] = x, out
            call(numpy_loop, pair, sizes, steps, 0)
            continue
        for i in range(0, end, _GROUP):
            store(out + i, FUNCTION(load(x + i, like)))
        if end < 8 * count:
            store_some(out + end, mask, FUNCTION(load_some(x + end, mask, like)))


@functools.cache
def elementary_loop(ufunc: Any) -> Any:
    """Its `data` is the address of NumPy's loop."""
    function, limit = FUNCTIONS[ufunc]
    return callback(_apply, f"vector_{ufunc.__name__}", LOOP, FUNCTION=inlined(function), LIMIT=limit)
