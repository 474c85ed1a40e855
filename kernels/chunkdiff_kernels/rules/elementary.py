"""Exponentials, logarithms, and circular and hyperbolic functions.

No slope subtracts nearly equal numbers or squares a large one, and that holds for their own
derivatives too.
"""

import math
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.native.jit import helper
from chunkdiff_kernels.rules.rule import rule, select

LN2 = math.log(2)
LN10 = math.log(10)


@helper
def _one_minus_square(x: Any) -> Any:
    # The factored form is exact near 1; the plain form has an exact derivative near 0.
    return select(abs(x) < 0.5, 1 - x * x, (1 - x) * (1 + x))


@helper
def _larger(x: Any, y: Any) -> Any:
    size = select(abs(x) < abs(y), abs(y), abs(x))
    return select(size == 0, 1.0, size)


@helper
def _shrunk(x: Any, size: Any) -> Any:
    return select(np.isinf(x), np.sign(x), x / size)


@helper
def _cosine(x: Any, y: Any, power: int) -> Any:
    """x / hypot(x, y) ** power, after dividing both by the larger; 0 at the origin."""
    size = _larger(x, y)
    u, v = _shrunk(x, size), _shrunk(y, size)
    square = select((x == 0) & (y == 0), np.inf, u * u + v * v)
    return u / square if power == 2 else u / np.sqrt(square)


def _gap(x: Any, y: Any) -> Any:
    return select(np.isinf(x) & (x == y), 0.0, x - y)  # equal infinities are a tie


rule(np.exp, lambda x, out: out)
for exp2 in (np.exp2, sp.exp2):
    rule(exp2, lambda x, out: LN2 * out)
rule(sp.exp10, lambda x, out: LN10 * out)
for expm1 in (np.expm1, sp.expm1):
    rule(expm1, lambda x, out: np.exp(x))
for log1p in (np.log1p, sp.log1p):
    rule(log1p, lambda x, out: 1 / (1 + x))
rule(np.log, lambda x, out: 1 / x, replay=True)
rule(np.log2, lambda x, out: (1 / LN2) / x, replay=True)
rule(np.log10, lambda x, out: (1 / LN10) / x, replay=True)
rule(np.logaddexp, lambda x, y, out: sp.expit(_gap(x, y)), lambda x, y, out: sp.expit(_gap(y, x)), jit=False)
rule(
    np.logaddexp2,
    lambda x, y, out: sp.expit(LN2 * _gap(x, y)),
    lambda x, y, out: sp.expit(LN2 * _gap(y, x)),
    jit=False,
)

rule(np.sin, lambda x, out: np.cos(x))
for cos in (np.cos, sp.cosm1):
    rule(cos, lambda x, out: -np.sin(x))
rule(sp.sindg, lambda x, out: math.pi / 180 * sp.cosdg(x), jit=False)
rule(sp.cosdg, lambda x, out: -math.pi / 180 * sp.sindg(x), jit=False)
rule(sp.tandg, lambda x, out: math.pi / 180 * (1 + out * out))
rule(np.tan, lambda x, out: 1 + out * out)
rule(np.arcsin, lambda x, out: 1 / np.sqrt(_one_minus_square(x)))
rule(np.arccos, lambda x, out: -1 / np.sqrt(_one_minus_square(x)))
rule(
    np.arctan,
    lambda x, out: select(abs(x) > 1, 1 / (x + 1 / x), 1 / (1 + x * x)),
    gates=(lambda x, out: select(abs(x) > 1, 1 / x, 1.0),),
    replay=True,
)
rule(
    np.arctan2,
    lambda y, x, out: _cosine(x, y, 2),
    lambda y, x, out: -_cosine(y, x, 2),
    gates=(lambda y, x, out: select((x == 0) & (y == 0), 0.0, 1 / _larger(x, y)),) * 2,
    cancels=True,
)
rule(np.hypot, lambda x, y, out: _cosine(x, y, 1), lambda x, y, out: _cosine(y, x, 1))

rule(np.sinh, lambda x, out: np.cosh(x))
rule(np.cosh, lambda x, out: np.sinh(x))
rule(np.tanh, lambda x, out: np.square(1 / np.cosh(x)))
rule(np.arcsinh, lambda x, out: 1 / np.hypot(1.0, x))
rule(np.arccosh, lambda x, out: 1 / np.sqrt(x - 1) / np.sqrt(x + 1))
rule(np.arctanh, lambda x, out: 1 / _one_minus_square(x))


def sinc(x: Any) -> Any:
    angle = math.pi * x
    return select(x == 0, 1.0 + x, np.sin(angle) / select(x == 0, 1.0 + x, angle))


_SINC_SERIES = tuple((-1) ** k * 2 * k / math.factorial(2 * k + 1) for k in range(12, 0, -1))


def _sinc_slope(x: Any, out: Any) -> Any:
    angle = math.pi * x
    series = 0.0
    for coefficient in _SINC_SERIES:  # the closed form cancels near 0
        series = series * angle * angle + coefficient
    cosine = np.cos(math.pi * (x - 2 * np.rint(0.5 * x)))
    return select(abs(x) < 0.5, math.pi * angle * series, (cosine - out) / x)


rule(sinc, _sinc_slope)
