"""Nested dual numbers over exact fractions. They run the same slopes as every other mode."""

import functools
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from chunkdiff_kernels.rules import RULES

_BITS = 320  # of a power or logarithm: enough to survive the cancellation of two rounded terms
_FAR = 20_000  # a binary exponent from which no product of floats returns into range


class Jet(NDArrayOperatorsMixin):
    """A fraction at depth 0, and above that a value with a tangent. NaN stands for "undefined"."""

    def __init__(self, value: Any, tangent: "Jet | None" = None) -> None:
        self.value, self.tangent = value, tangent
        self.depth: int = 0 if tangent is None else 1 + value.depth

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any) -> Any:  # type: ignore[override]
        return evaluate(ufunc, *args)

    def is_zero(self) -> bool:
        return self.value == 0 if self.tangent is None else self.value.is_zero() and self.tangent.is_zero()

    def coefficient(self, path: tuple[bool, ...]) -> Any:
        """`path` says for each level, highest first, whether to take the tangent."""
        if len(path) > self.depth:
            return Fraction(0) if path[0] else self.coefficient(path[1:])
        if self.tangent is None:
            return self.value
        return (self.tangent if path[0] else self.value).coefficient(path[1:])


def _as_jet(number: Any) -> Jet:
    if isinstance(number, Jet):
        return number
    return Jet(Fraction(float(number)) if math.isfinite(number) else float(number))


def evaluate(function: Callable[..., Any], *numbers: Any) -> Any:
    args = [_as_jet(number) for number in numbers]
    depth = max(arg.depth for arg in args)
    if depth == 0:
        try:
            result = _ON_FRACTIONS[function](*[arg.value for arg in args])
        except (ArithmeticError, ValueError):
            result = math.nan
        return result if isinstance(result, bool) else Jet(result)
    rule = RULES[function]
    values = [arg.value if arg.depth == depth else arg for arg in args]
    out = evaluate(function, *values)
    if isinstance(out, bool):
        return out
    total = _as_jet(0)
    for arg, gate, slope in zip(args, rule.gates, rule.slopes):
        if arg.depth < depth or slope is None or arg.tangent is None:
            continue
        term = arg.tangent
        for factor in (gate, slope):
            if factor is not None and not term.is_zero():
                weight = _as_jet(factor(*values, out) if callable(factor) else factor)
                term = weight if weight.is_zero() else term * weight
        total = total + term
    return Jet(out, total)


@functools.cache
def _mpmath() -> Any:
    import mpmath  # slow to load, and rarely needed

    context = mpmath.MPContext()
    context.prec = _BITS
    return context


def _precisely(name: str) -> Callable[..., Any]:
    def function(*fractions: Fraction) -> Any:
        mp = _mpmath()
        if not all(isinstance(x, Fraction) for x in fractions):
            return math.nan
        result = getattr(mp, name)(*[mp.mpf(x.numerator) / x.denominator for x in fractions])
        if not isinstance(result, mp.mpf) or not mp.isfinite(result):
            return math.nan
        mantissa, exponent = mp.frexp(result)
        return int(mp.ldexp(mantissa, _BITS)) * Fraction(2) ** (max(-_FAR, min(_FAR, exponent)) - _BITS)

    return function


def _power(x: Fraction, y: Fraction) -> Any:
    return x ** int(y) if y == int(y) and abs(y) <= 16 else _precisely("power")(x, y)


_ON_FRACTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.absolute: abs,
    np.reciprocal: lambda x: 1 / x,
    np.sign: lambda x: Fraction((x > 0) - (x < 0)),
    np.isinf: lambda x: abs(x) == math.inf,
    np.equal: operator.eq,
    np.less: operator.lt,
    np.greater: operator.gt,
    **dict.fromkeys((np.maximum, np.fmax), max),
    **dict.fromkeys((np.minimum, np.fmin), min),
    np.power: _power,
    np.log: _precisely("log"),
    np.log2: lambda x: _precisely("log")(x, Fraction(2)),
    np.log10: _precisely("log10"),
    np.arctan: _precisely("atan"),
    np.arctan2: _precisely("atan2"),
}


def rounded(number: Fraction, dtype: np.dtype) -> float:
    """The nearest number of `dtype`, by one rounding. An overflow is infinite."""
    info = np.finfo(dtype)
    size = abs(number)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    quantum = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    nearest = round(size / quantum) * quantum
    magnitude = math.inf if nearest >= 2**info.maxexp else float(nearest)
    return -magnitude if number < 0 else magnitude
