"""Logits, entropies, power transforms and robust losses."""

from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.native.jit import helper
from chunkdiff_kernels.rules.rule import branch, rule, select


@helper
def _ratio(x: Any, y: Any) -> Any:
    """x / y, with 0 / 0 = 0: these functions are 0 all along x = 0."""
    return x / select((x == 0) & (y == 0), 1.0, y)


@helper
def _log_ratio(x: Any, y: Any) -> Any:
    apart = np.log(x) - np.log(y)
    return select(abs(apart) < 50, np.log(x / y), apart)


def _exprel_slope(x: Any, out: Any) -> Any:
    near = abs(x) < 4
    return branch(
        near, lambda: 0.5 * sp.hyp1f1(2.0, 3.0, select(near, x, 0.0)), lambda: (np.exp(x) - out) / x
    )


def _boxcox_in_exponent(base: Any, log: Any, exponent: Any, out: Any) -> Any:
    """The transform is log * exprel(exponent * log)."""
    z = exponent * log
    return branch(
        abs(z) < 4,
        lambda: log * log * _exprel_slope(z, sp.exprel(z)),
        lambda: (sp.xlogy(np.power(base, exponent), base) - out) / exponent,
    )


rule(sp.logit, lambda p, out: 1 / (p * (1 - p)))
rule(sp.log_expit, lambda x, out: sp.expit(-x), jit=False)
rule(sp.exprel, _exprel_slope, jit=False)
rule(sp.xlogy, lambda x, y, out: np.log(y), lambda x, y, out: _ratio(x, y))
rule(sp.xlog1py, lambda x, y, out: np.log1p(y), lambda x, y, out: _ratio(x, 1 + y))
rule(sp.entr, lambda x, out: -1 - np.log(x))
rule(sp.rel_entr, lambda x, y, out: 1 + _log_ratio(x, y), lambda x, y, out: -_ratio(x, y))
rule(sp.kl_div, lambda x, y, out: _log_ratio(x, y), lambda x, y, out: 1 - _ratio(x, y))
rule(
    sp.boxcox,
    lambda x, exponent, out: np.power(x, exponent - 1),
    lambda x, exponent, out: _boxcox_in_exponent(x, np.log(x), exponent, out),
    jit=False,
)
rule(
    sp.boxcox1p,
    lambda x, exponent, out: np.power(1 + x, exponent - 1),
    lambda x, exponent, out: _boxcox_in_exponent(1 + x, np.log1p(x), exponent, out),
    jit=False,
)
rule(
    sp.huber,
    lambda delta, r, out: select(abs(r) <= delta, 0.0, abs(r) - delta),
    lambda delta, r, out: select(abs(r) <= delta, r, delta * np.sign(r)),
)
