"""Bessel functions, plain and exponentially scaled."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.rules.rule import branch, rule, rule_in_last

# The slope of a scaled function is a difference of neighbouring orders, which loses a factor 2x.
# Away from 0, continued fractions for the ratio of those orders give the difference itself.


def _ive_slope(v: Any, x: Any, out: Any, neighbours: Callable[[], Any]) -> Any:
    def by_perron() -> Any:
        size = abs(x)
        tail: Any = 0.0
        for k in range(48, 0, -1):
            tail = (2.0 * v + (2 * k + 1)) / (2 + (2.0 * v + (k + 2) - tail) / size)
        gap = 2.0 * v + 2 - tail
        return np.sign(x) * out * (v / size - gap / (gap + size))

    return branch((abs(x) > 2) & (v >= 0), by_perron, lambda: neighbours() - np.sign(x) * out)


def _kve_slope(v: Any, x: Any, out: Any, neighbours: Callable[[], Any]) -> Any:
    def by_steed() -> Any:
        tail: Any = 0.0
        for k in range(32, 0, -1):
            tail = 0.5 * ((k - 0.5) ** 2 - 1.0 * v * v) / (k + x - 0.5 * tail)
        return out * (tail - 0.5) / x

    return branch(x > 2 + abs(v), by_steed, lambda: out - neighbours())


def _mean(family: np.ufunc, v: Any, x: Any, sign: float = 1) -> Any:
    """Half the sum, or difference, of the two neighbouring orders."""
    return 0.5 * family(v - 1.0, x) + 0.5 * sign * family(v + 1.0, x)


rule(sp.j0, lambda x, out: -sp.j1(x), jit=False)
rule(sp.j1, lambda x, out: 0.5 * (sp.j0(x) - sp.jv(2.0, x)), jit=False)
rule_in_last(sp.jv, "v", lambda v, x, out: _mean(sp.jv, v, x, -1))
rule(sp.y0, lambda x, out: -sp.y1(x), jit=False)
rule(sp.y1, lambda x, out: branch(x == 0, lambda: np.inf, lambda: sp.y0(x) - out / x), jit=False)
rule_in_last(sp.yv, "v", lambda v, x, out: _mean(sp.yv, v, x, -1))
rule(sp.i0, lambda x, out: sp.i1(x), jit=False)
rule(sp.i1, lambda x, out: 0.5 * sp.i0(x) + 0.5 * sp.iv(2.0, x), jit=False)
rule_in_last(sp.iv, "v", lambda v, x, out: _mean(sp.iv, v, x))
rule(sp.k0, lambda x, out: -sp.k1(x), jit=False)
rule(sp.k1, lambda x, out: -sp.k0(x) - out / x, jit=False)
rule_in_last(sp.kv, "v", lambda v, x, out: -_mean(sp.kv, v, x))

# These two truncate their order, so they are flat in it.
rule(sp.yn, None, lambda n, x, out: _mean(sp.yv, np.trunc(n), x, -1), jit=False)
rule(sp.kn, None, lambda n, x, out: -_mean(sp.kv, np.trunc(n), x), jit=False)

# For a real argument, the scaling of these two is 1.
rule_in_last(sp.jve, "v", lambda v, x, out: _mean(sp.jv, v, x, -1))
rule_in_last(sp.yve, "v", lambda v, x, out: _mean(sp.yv, v, x, -1))

rule(sp.i0e, lambda x, out: _ive_slope(0, x, out, lambda: sp.i1e(x)), jit=False)
rule(sp.i1e, lambda x, out: _ive_slope(1, x, out, lambda: 0.5 * (sp.i0e(x) + sp.ive(2.0, x))), jit=False)
rule_in_last(sp.ive, "v", lambda v, x, out: _ive_slope(v, x, out, lambda: _mean(sp.ive, v, x)))
rule(sp.k0e, lambda x, out: _kve_slope(0, x, out, lambda: sp.k1e(x)), jit=False)
rule(sp.k1e, lambda x, out: _kve_slope(1, x, out, lambda: sp.k0e(x) + out / x), jit=False)
rule_in_last(sp.kve, "v", lambda v, x, out: _kve_slope(v, x, out, lambda: _mean(sp.kve, v, x)))
