"""The gamma and beta functions, and the distributions made of them."""

import math
from typing import Any

import numpy as np
import scipy.special as sp
from scipy.special._ufuncs import _zeta as hurwitz_zeta  # what `scipy.special.zeta(s, q)` calls

from chunkdiff_kernels.rules.rule import branch, rule, rule_in_last, select

_STIRLING = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12, -3617 / 8160)  # B(2k) / 2k
_SHIFT = 10  # from here on that series is exact to rounding


def _trigamma(x: Any) -> Any:
    # SciPy's zeta takes |x| steps for a negative x, so reflect those.
    series = hurwitz_zeta(2.0, select(x < 0, 1 - x, x))
    return branch(
        x < 0, lambda: np.square(math.pi / np.sin(math.pi * (x - np.rint(x)))) - series, lambda: series
    )


def _rgamma_slope(x: Any) -> Any:
    def reflected() -> Any:  # finite at the poles of gamma, where the plain form is 0 * inf
        whole = np.rint(x)
        angle = math.pi * (x - whole)
        sign = 1 - 2 * np.remainder(whole, 2)
        return sign * sp.gamma(1 - x) * (np.cos(angle) - np.sin(angle) / math.pi * sp.psi(1 - x))

    return branch(x < 0.5, reflected, lambda: -sp.rgamma(x) * sp.psi(x))


def _psi_rise(x: Any, step: Any) -> Any:
    """psi(x + step) - psi(x), which a plain difference loses when the step is small beside x."""

    def term_by_term() -> Any:
        far = x + _SHIFT
        growth = np.log1p(step / far)
        rise = growth + 0.5 * step / (far + step) / far
        for k, coefficient in enumerate(_STIRLING, 1):
            rise = rise - coefficient * np.power(far, -2.0 * k) * np.expm1(-2 * k * growth)
        for k in range(_SHIFT - 1, -1, -1):
            rise = rise + step / (x + k + step) / (x + k)
        return rise

    def left_of_zero() -> Any:
        # After a whole step the cotangents of the reflection formula cancel, and with them the poles.
        reflect = (x + step < 1) & (step == np.rint(step))
        return sp.psi(select(reflect, 1 - x - step, x + step)) - sp.psi(select(reflect, 1 - x, x))

    return branch((x > 0) & (x + step > 0), term_by_term, left_of_zero)


def _near_pole(x: Any) -> Any:
    """Where gamma(x) nears a pole, and products of gammas of this size are still in range."""
    return (x < 0.5) & (x > -20) & (abs(x - np.rint(x)) < 0.125)


# A quotient of gammas vanishes at a pole of its divisor, and there out * psi is 0 * inf.
def _poch_in_z(z: Any, m: Any, out: Any) -> Any:
    def as_product() -> Any:
        return sp.gamma(z + m) * (_rgamma_slope(z) + sp.rgamma(z) * sp.psi(z + m))

    vanishes = _near_pole(z) & np.logical_not(_near_pole(z + m)) & (abs(m) < 20)
    return branch(vanishes | ((out == 0) & (z <= 0)), as_product, lambda: out * _psi_rise(z, m))


def _binom_in_n(n: Any, k: Any, out: Any) -> Any:
    rest = n - k + 1

    def as_product() -> Any:
        return sp.poch(k + 1, n - k) * (_rgamma_slope(rest) + sp.rgamma(rest) * sp.psi(n + 1))

    vanishes = _near_pole(rest) & (n > -0.5) & (k < 20)
    return branch(vanishes | ((out == 0) & (rest <= 0)), as_product, lambda: out * _psi_rise(rest, k))


def _binom_in_k(n: Any, k: Any, out: Any) -> Any:
    rest = n - k + 1

    def as_product() -> Any:
        return sp.gamma(n + 1) * (
            _rgamma_slope(k + 1) * sp.rgamma(rest) - sp.rgamma(k + 1) * _rgamma_slope(rest)
        )

    vanishes = (_near_pole(rest) | _near_pole(k + 1)) & (n > -0.5) & (n < 20)
    return branch(vanishes | (out == 0), as_product, lambda: out * _psi_rise(k + 1, n - 2 * k))


def _gamma_density(a: Any, x: Any) -> Any:
    # Logarithms keep large arguments in range, but would cost a small x most of its digits.
    return branch(
        (a < 15) & (x < 80),
        lambda: np.power(x, a - 1.0) * np.exp(-x) * sp.rgamma(a),
        lambda: select(x == np.inf, 0.0, np.exp(sp.xlogy(a - 1.0, x) - x - sp.gammaln(a))),
    )


def _beta_density(a: Any, b: Any, x: Any) -> Any:
    return branch(
        a + b < 50,
        lambda: np.power(x, a - 1.0) * np.power(1 - x, b - 1.0) / sp.beta(a, b),
        lambda: np.exp(sp.xlogy(a - 1.0, x) + sp.xlog1py(b - 1.0, -x) - sp.betaln(a, b)),
    )


def _student_density(df: Any, t: Any) -> Any:
    u = t / np.sqrt(df)
    fall = branch(
        abs(u) > 1,
        lambda: np.power(np.hypot(1.0, u), -1.0 - df),
        lambda: np.exp(-0.5 * (df + 1.0) * np.log1p(u * u)),
    )
    return sp.poch(0.5 * df, 0.5) / np.sqrt(math.pi * df) * fall


rule(sp.gamma, lambda x, out: out * sp.psi(x), jit=False)
rule(sp.gammaln, lambda x, out: sp.psi(x), jit=False)
rule(sp.loggamma, lambda x, out: sp.psi(x), jit=False)
rule(sp.rgamma, lambda x, out: _rgamma_slope(x), jit=False)
rule(sp.gammasgn, None)
rule(sp.psi, lambda x, out: _trigamma(x), jit=False)
rule_in_last(hurwitz_zeta, "x", lambda s, q, out: -1.0 * s * hurwitz_zeta(s + 1.0, q))
rule(sp.poch, _poch_in_z, lambda z, m, out: out * sp.psi(z + m), jit=False)
rule(sp.binom, _binom_in_n, _binom_in_k, jit=False)
rule(sp.betaln, lambda a, b, out: -_psi_rise(a, b), lambda a, b, out: -_psi_rise(b, a), jit=False)
rule(sp.beta, lambda a, b, out: -out * _psi_rise(a, b), lambda a, b, out: -out * _psi_rise(b, a), jit=False)

rule_in_last(sp.gammainc, "a", lambda a, x, out: _gamma_density(a, x))
rule_in_last(sp.gammaincc, "a", lambda a, x, out: -_gamma_density(a, x))
rule_in_last(sp.gammaincinv, "a", lambda a, y, out: 1 / _gamma_density(a, out))
rule_in_last(sp.gammainccinv, "a", lambda a, y, out: -1 / _gamma_density(a, out))
rule_in_last(sp.chdtr, "v", lambda v, x, out: 0.5 * _gamma_density(0.5 * v, 0.5 * x))
rule_in_last(sp.chdtrc, "v", lambda v, x, out: -0.5 * _gamma_density(0.5 * v, 0.5 * x))
rule(sp.pdtr, None, lambda k, m, out: -_gamma_density(np.floor(k) + 1.0, m), jit=False)
rule(sp.pdtrc, None, lambda k, m, out: _gamma_density(np.floor(k) + 1.0, m), jit=False)
rule_in_last(sp.betainc, "a b", lambda a, b, x, out: _beta_density(a, b, x))
rule_in_last(sp.betaincc, "a b", lambda a, b, x, out: -_beta_density(a, b, x))
rule_in_last(sp.betaincinv, "a b", lambda a, b, y, out: 1 / _beta_density(a, b, out))
rule_in_last(sp.stdtr, "df", lambda df, t, out: _student_density(df, t))
