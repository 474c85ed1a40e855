"""The error functions and the normal distribution."""

import math
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.native.jit import helper
from chunkdiff_kernels.rules.rule import branch, rule, select

_ROOT_TWO = math.sqrt(2)
_ERF_AT_ZERO = 2 / math.sqrt(math.pi)
_DENSITY_AT_ZERO = 1 / math.sqrt(2 * math.pi)


@helper
def density(x: Any) -> Any:
    return _DENSITY_AT_ZERO * np.exp(-0.5 * x * x)


@helper
def _erf_slope(x: Any) -> Any:
    return select(abs(x) > 30, 0.0, _ERF_AT_ZERO * np.exp(-x * x))


def _laplace_tail(x: Any) -> Any:
    """t in erfcx(x) = 1 / (√π (x + t)), by Laplace's continued fraction, for x above 1.5."""
    tail: Any = 5.0  # about what the terms that are left out add up to at 1.5, where they matter most
    for k in range(64, 0, -1):
        tail = (k / 2) / (x + tail)
    return tail


def _erfcx_slope(x: Any, out: Any) -> Any:
    return branch(x > 1.5, lambda: -2 * _laplace_tail(x) * out, lambda: 2 * x * out - _ERF_AT_ZERO)


def _dawsn_slope(x: Any, out: Any) -> Any:
    def far() -> Any:
        u = 0.5 / x / x
        return -u * (1 + 3 * u * (1 + 5 * u * (1 + 7 * u * (1 + 9 * u))))

    # 1 - 2 x out cancels beyond 1. The bound keeps the series of 1F1 short in the entries not taken.
    return branch(abs(x) > 100, far, lambda: sp.hyp1f1(1.0, 0.5, -np.minimum(x * x, 2e4)))


def _log_ndtr_slope(x: Any) -> Any:
    z = -x / _ROOT_TWO

    def left() -> Any:
        return branch(
            z > 1.5, lambda: _ROOT_TWO * _laplace_tail(z) - x, lambda: 2 * _DENSITY_AT_ZERO / sp.erfcx(z)
        )

    return branch(x < 0, left, lambda: density(x) / sp.ndtr(x))


def _quantile_slope(tail: Any, z: Any) -> Any:
    """exp(z²) √π / 2, where tail = erfc(z). Far out, exp would magnify the rounding of z by 2 z²."""
    return branch(z > 1, lambda: sp.erfcx(z) / _ERF_AT_ZERO / tail, lambda: np.exp(z * z) / _ERF_AT_ZERO)


def _ndtri_exp_slope(y: Any, out: Any) -> Any:
    def upper() -> Any:
        return _ROOT_TWO * 2 * np.exp(y) * _quantile_slope(-2 * np.expm1(y), out / _ROOT_TWO)

    return branch(out > 0, upper, lambda: 1 / _log_ndtr_slope(out))


rule(sp.erf, lambda x, out: _erf_slope(x))
rule(sp.erfc, lambda x, out: -_erf_slope(x))
rule(sp.erfi, lambda x, out: _ERF_AT_ZERO * np.exp(x * x))
rule(sp.erfcx, _erfcx_slope, jit=False)
rule(sp.dawsn, _dawsn_slope, jit=False)
rule(sp.erfinv, lambda x, out: np.exp(out * out) / _ERF_AT_ZERO)
rule(sp.erfcinv, lambda x, out: -select(x == 0, np.inf, _quantile_slope(x, out)), jit=False)
rule(sp.ndtr, lambda x, out: density(x))
rule(sp.log_ndtr, lambda x, out: _log_ndtr_slope(x), jit=False)
rule(
    sp.ndtri,
    lambda p, out: select(p == 0, np.inf, 2 * _ROOT_TWO * _quantile_slope(2 * p, -out / _ROOT_TWO)),
    jit=False,
)
rule(sp.ndtri_exp, lambda y, out: select(y == 0, np.inf, _ndtri_exp_slope(y, out)), jit=False)
rule(
    sp.owens_t,
    lambda h, a, out: -0.5 * density(h) * sp.erf(a * (h / _ROOT_TWO)),
    lambda h, a, out: density(h) * density(a * h) / np.hypot(1.0, a) / np.hypot(1.0, a),
    jit=False,
)
