"""The incomplete gamma and beta functions in their shapes, where the rule table has no formula.

The values are SciPy's. The derivatives are those of a series or a continued fraction for the smaller tail.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff.face.array import is_differentiated, plain, unwrap, unwrap_array, wrap, wrap_array
from chunkdiff.face.functions.implicit import implicit
from chunkdiff.face.functions.linalg_tools import constant, everywhere, floats, restated
from chunkdiff.face.registry import HANDLERS
from chunkdiff.primitives import apply
from chunkdiff_kernels.rules import RULES

Function = Callable[..., Any]
_LARGEST_SHAPE = 1e7  # the terms needed grow as its square root, and the digits left fall


def _terms(shape: Any, per_root: float) -> int:
    """Enough terms for rounding to dominate. A power of 2, so that one record serves many shapes."""
    largest = np.max(constant(shape), initial=1.0)
    if largest > _LARGEST_SHAPE:
        raise ValueError(
            f"a derivative in the shape of an incomplete function needs it below {_LARGEST_SHAPE:g}"
        )
    return 2 ** int(plain(np.ceil(np.log2(26 + per_root * np.sqrt(largest))).astype(int)))


def _from_parts(is_first: Any, first: Function, second: Function) -> Any:
    if everywhere(is_first):
        return first()
    return second() if everywhere(~is_first) else np.where(is_first, first(), second())


def _gamma(a: Any, x: Any) -> Any:
    """`gammainc`, less 1 where that keeps the digits of a small upper tail."""
    is_low = constant(x) < constant(a) + 4

    def series() -> Any:
        low = np.where(is_low, x, a)
        ratios = low[..., None] / (a[..., None] + np.arange(1.0, _terms(a, 10)))
        return np.exp(a * np.log(low) - low - sp.gammaln(a + 1)) * (1 + np.cumprod(ratios, -1).sum(-1))

    def fraction() -> Any:
        high = np.where(is_low, a + 4, x)
        gap, rest = high - a, 0.0
        for k in range(_terms(a, 1), 0, -1):
            rest = k * (a - k) / (gap + (2 * k + 1) + rest)
        return -np.exp(a * np.log(high) - high - sp.gammaln(a)) / (gap + 1 + rest)

    return _from_parts(is_low, series, fraction)


def _beta(a: Any, b: Any, x: Any, y: Any = None) -> Any:
    """`betainc`, likewise. `y` is 1 - x, for a caller who has it with more digits."""
    is_low = constant(x) * (constant(a) + constant(b) + 2) < constant(a) + 1
    y = 1 - x if y is None else y
    a, b, x, y = (np.where(is_low, low, high) for low, high in ((a, b), (b, a), (x, y), (y, x)))
    total, rest = a + b, 1.0
    for k in range(_terms(np.maximum(a, b), 1), 0, -1):
        middle = a + 2 * k
        odd = (a + k) * (total + k) * x / (middle * (middle + 1))
        rest = 1 + k * (b - k) * x / (middle * (middle - 1) * (1 - odd / rest))
    tail = np.exp(a * np.log(x) + b * np.log(y) - sp.betaln(a, b)) / (a - a * total * x / ((a + 1) * rest))
    return np.where(is_low, tail, -tail)


def _student(df: Any, t: Any) -> Any:
    whole = df + t * t
    return -0.5 * np.sign(t) * _beta(0.5 * df, 0.5 * np.ones_like(df), df / whole, t * t / whole)


def _in_shapes(function: np.ufunc, is_inside: Function, stand_in: Function) -> None:
    """Register `function`. Where its last operand `is_inside`, it has the derivatives of `stand_in`."""

    def from_table(*operands: Any) -> Any:
        return wrap(apply(function, *map(unwrap, operands)))

    def handler(*operands: Any) -> Any:
        if not any(is_differentiated(unwrap(shape)) for shape in operands[:-1]):
            return from_table(*operands)
        fixed = [constant(each)[()] if is_differentiated(unwrap(each)) else each for each in operands[:-1]]
        in_last = from_table(*fixed, operands[-1])
        *shapes, last = (np.astype(each, float) for each in np.broadcast_arrays(*floats(*operands)))
        usable = [(shape > 0) & (shape < np.inf) for shape in shapes]
        inside = functools.reduce(np.logical_and, usable, is_inside(last))
        varying = stand_in(*[np.where(inside, each, 0.5) for each in (*shapes, last)])
        value = wrap_array(unwrap_array(in_last))
        # At the ends of its range the function does not vary with its shapes, but a NaN must show.
        outside = value + np.where(np.isnan(value), sum(shapes), 0).astype(value.dtype)
        return np.where(inside, restated(value, varying.astype(value.dtype)), outside)[()]

    HANDLERS[function] = handler


def _inverse(inverse: np.ufunc, function: np.ufunc, forward: Function) -> Function:
    """`inverse` undoes `function` in its last operand, and `forward` has that function's derivatives."""
    density: Any = RULES[function].slopes[-1]

    def stand_in(*operands: Any) -> Any:
        *shapes, level = operands
        root = inverse(*map(constant, operands))
        slope = density(*map(constant, shapes), root, constant(level))
        return wrap(
            implicit(unwrap_array(root), lambda x: unwrap((forward(*shapes, wrap(x)) - level) / slope))
        )

    return stand_in


def _positive(x: Any) -> Any:
    return (x > 0) & (x < math.inf)


def _proper(x: Any) -> Any:
    return (x > 0) & (x < 1)


_in_shapes(sp.gammainc, _positive, _gamma)
_in_shapes(sp.gammaincc, _positive, lambda a, x: -_gamma(a, x))
_in_shapes(sp.chdtr, _positive, lambda v, x: _gamma(v / 2, x / 2))
_in_shapes(sp.chdtrc, _positive, lambda v, x: -_gamma(v / 2, x / 2))
_in_shapes(sp.gammaincinv, _proper, _inverse(sp.gammaincinv, sp.gammainc, _gamma))
_in_shapes(sp.gammainccinv, _proper, _inverse(sp.gammainccinv, sp.gammaincc, lambda a, x: -_gamma(a, x)))
_in_shapes(sp.betainc, _proper, _beta)
_in_shapes(sp.betaincc, _proper, lambda a, b, x: -_beta(a, b, x))
_in_shapes(sp.betaincinv, _proper, _inverse(sp.betaincinv, sp.betainc, _beta))
_in_shapes(sp.stdtr, lambda t: _positive(t * t), _student)
