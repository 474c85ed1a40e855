"""Sums, products, quotients and powers."""

import math
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.native.jit import helper
from chunkdiff_kernels.rules.rule import rule, select

rule(np.positive, 1.0)
rule(np.conjugate, 1.0)
rule(np.negative, -1.0)
rule(np.add, 1.0, 1.0)
rule(np.subtract, 1.0, -1.0)
rule(np.multiply, lambda x, y, out: y, lambda x, y, out: x)
rule(np.square, lambda x, out: 2 * x)
rule(np.deg2rad, math.pi / 180)
rule(np.radians, math.pi / 180)
rule(np.rad2deg, 180 / math.pi)
rule(np.degrees, 180 / math.pi)
rule(np.ldexp, lambda x, n, out: np.ldexp(1.0, n), None, jit=False)

# Dividing first never squares the divisor, and gives a finite number over an infinite one tangent 0.
rule(np.divide, 1.0, lambda x, y, out: -out, gates=(lambda x, y, out: 1 / y,) * 2, replay=True)
rule(np.reciprocal, lambda x, out: -out, gates=(lambda x, out: out,), replay=True)

rule(np.sqrt, gates=(lambda x, out: select(x == 0, 0.0, 0.5 / out),))
for cbrt in (np.cbrt, sp.cbrt):
    rule(cbrt, lambda x, out: 1 / (3 * out * out))


@helper
def _lowered_power(x: Any, y: Any, out: Any) -> Any:
    """x ** (y - 1). Where y - 1 rounds, log(x) would magnify that error, so divide instead."""
    return select((y - 1) + 1 == y, np.power(x, y - 1), select((x == 0) | (x == np.inf), 1.0, out) / x)


# The gates make x ** 0, 0 ** y and inf ** -y flat. A constant exponent has a zero tangent, so its
# logarithm is never used.
rule(
    np.power,
    _lowered_power,
    lambda x, y, out: out,
    gates=(
        lambda x, y, out: y,
        lambda x, y, out: np.log(select((x == 0) | ((x == np.inf) & (y < 0)), 1.0, x)),
    ),
    cancels=True,
)


def scale(slope: Any, tangent: Any) -> Any:
    """slope * tangent, where a zero tangent stays zero."""
    product = np.multiply(slope, tangent)
    return np.where(np.equal(tangent, 0), 0, product) if np.isnan(product).any() else product


def gate(opening: Any, tangent: Any) -> Any:
    """opening * tangent, where a zero on either side gives zero."""
    product = np.multiply(opening, tangent)
    if np.isnan(product).any():
        return np.where(np.equal(opening, 0) | np.equal(tangent, 0), 0, product)
    return product


def restate(value: Any, stand_in: Any) -> Any:
    """`value`, with the derivatives of `stand_in`: a better behaved formula for the same thing."""
    return value


# The chain rule's own products, so that nested and reverse modes can differentiate them.
rule(scale, 1.0, lambda s, t, out: s, gates=(lambda s, t, out: t, None))
rule(gate, gates=(lambda g, t, out: t, lambda g, t, out: g))
rule(restate, None, 1.0)
