"""Hypergeometric functions and their special cases: integrals and orthogonal polynomials."""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.rules.rule import branch, rule, rule_in_last, select

rule_in_last(sp.hyp0f1, "v", lambda b, x, out: sp.hyp0f1(b + 1.0, x) / b)
rule_in_last(
    sp.hyp1f1, "a b", lambda a, b, x, out: select(a == 0, 0.0, a / b * sp.hyp1f1(a + 1.0, b + 1.0, x))
)
rule_in_last(
    sp.hyp2f1,
    "a b c",
    lambda a, b, c, x, out: select(a * b == 0, 0.0, a * b / c * sp.hyp2f1(a + 1.0, b + 1.0, c + 1.0, x)),
)

rule(sp.exp1, lambda x, out: -np.exp(-x) / x)
rule(sp.expi, lambda x, out: np.exp(0.5 * x) / x * np.exp(0.5 * x))
rule(
    sp.expn,
    None,  # the order is truncated
    lambda n, x, out: branch(n < 1, lambda: -out - out / x, lambda: -sp.expn(np.maximum(n, 1) - 1, x)),
    jit=False,
)
rule(sp.wrightomega, lambda x, out: select(out > 1, 1 / (1 + 1 / out), out / (1 + out)))


def _ellipk_slope(m: Any, out: Any) -> Any:
    series = partial(sp.hyp2f1, 1.5, 1.5, 2.0, m)  # the closed form cancels near 0
    return branch(
        abs(m) < 0.75, lambda: math.pi / 8 * series(), lambda: 0.5 * (sp.ellipe(m) / (1 - m) - out) / m
    )


def _ellipe_slope(m: Any, out: Any) -> Any:
    series = partial(sp.hyp2f1, 0.5, 1.5, 2.0, m)
    return branch(abs(m) < 0.75, lambda: -math.pi / 8 * series(), lambda: 0.5 * (out - sp.ellipk(m)) / m)


rule(sp.ellipk, _ellipk_slope, jit=False)
rule(sp.ellipe, _ellipe_slope, jit=False)


def _unless_constant(n: Any, factor: Any, lower: np.ufunc, *operands: Any) -> Any:
    """A polynomial's slope: a multiple of one whose degree is lower by one."""
    return select(n == 0, 0.0, factor * lower(n - 1, *operands))


def _legendre_slope(n: Any, x: Any) -> Any:
    return _unless_constant(np.maximum(n, -1 - n), 1.0, sp.eval_gegenbauer, 1.5, x)


def _chebyt_slope(n: Any, x: Any) -> Any:
    return _unless_constant(abs(n), abs(n), sp.eval_chebyu, x)


def _chebyu_slope(n: Any, x: Any) -> Any:
    return _unless_constant(abs(n + 1) - 1, 2 * np.sign(n + 1), sp.eval_gegenbauer, 2.0, x)


rule_in_last(sp.eval_legendre, "n", lambda n, x, out: _legendre_slope(n, x))
rule_in_last(sp.eval_sh_legendre, "n", lambda n, x, out: 2 * _legendre_slope(n, 2 * x - 1))
rule_in_last(sp.eval_chebyt, "n", lambda n, x, out: _chebyt_slope(n, x))
rule_in_last(sp.eval_sh_chebyt, "n", lambda n, x, out: 2 * _chebyt_slope(n, 2 * x - 1))
rule_in_last(sp.eval_chebyu, "n", lambda n, x, out: _chebyu_slope(n, x))
rule_in_last(sp.eval_sh_chebyu, "n", lambda n, x, out: 2 * _chebyu_slope(n, 2 * x - 1))
rule_in_last(sp.eval_hermite, "n", lambda n, x, out: _unless_constant(n, 2 * n, sp.eval_hermite, x))
rule_in_last(sp.eval_hermitenorm, "n", lambda n, x, out: _unless_constant(n, n, sp.eval_hermitenorm, x))
rule_in_last(sp.eval_laguerre, "n", lambda n, x, out: _unless_constant(n, -1, sp.eval_genlaguerre, 1.0, x))
rule_in_last(
    sp.eval_genlaguerre,
    "n alpha",
    lambda n, a, x, out: _unless_constant(n, -1, sp.eval_genlaguerre, a + 1.0, x),
)
rule_in_last(
    sp.eval_gegenbauer,
    "n alpha",
    lambda n, a, x, out: _unless_constant(n, 2 * a, sp.eval_gegenbauer, a + 1.0, x),
)
rule_in_last(
    sp.eval_jacobi,
    "n alpha beta",
    lambda n, a, b, x, out: _unless_constant(n, 0.5 * (n + a + b + 1), sp.eval_jacobi, a + 1.0, b + 1.0, x),
)
