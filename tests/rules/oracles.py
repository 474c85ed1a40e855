"""Each function of the rule table in mpmath, with ordinary operands, and its derivatives by differences."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np
import scipy.special as sp

mp = mpmath.MPContext()


@dataclass
class Oracle:
    function: Callable
    operands: tuple
    span: tuple = (0, math.inf)
    """The sizes of operand that the sweep visits, where SciPy or mpmath does not serve them all."""
    lowest: float = -math.inf
    slack: float = 1
    """Widens the bound for a slope that is known to miss it. docs/accuracy.md says why."""


def of(function, *operands, **limits):
    return Oracle(function, operands or (0.7,), **limits)


def inverse(forward, first_guess):
    """The inverse of `forward` in its last operand, polished from SciPy's value."""

    def function(*operands):
        *parameters, y = operands
        guess = mp.mpf(float(first_guess(*map(float, operands)))) or mp.mpf(2) ** -100
        start = (1, 1 + mp.mpf(2) ** -70)
        return guess * mp.findroot(lambda t: forward(*parameters, guess * t) / y - 1, start, verify=False)

    return function


def erfc(x):
    return mp.erfc(x) if x < 1e3 else erfcx(x) * mp.exp(-x * x)


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x) if x < 1e3 else mp.hyp2f0(0.5, 1, -1 / x**2) / x / mp.sqrt(mp.pi)


def ndtr(x):
    return erfc(-x / mp.sqrt(2)) / 2


def log_ndtr(x):
    return mp.log(ndtr(x)) if x < 0 else mp.log1p(-ndtr(-x))


def expit(x):
    return 1 / (1 + mp.exp(-x))


def logaddexp(x, y):
    return max(x, y) + mp.log1p(mp.exp(-abs(x - y)))


def lower_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True) if x < a else 1 - upper_gamma(a, x)


def upper_gamma(a, x):
    return mp.gammainc(a, x, regularized=True) if x >= a else 1 - lower_gamma(a, x)


def betainc(a, b, x):
    return (
        mp.betainc(a, b, 0, x, regularized=True)
        if x < 0.5
        else 1 - mp.betainc(b, a, 0, 1 - x, regularized=True)
    )


def stdtr(df, t):
    if abs(t) < 1:
        return (1 + mp.sign(t) * betainc(0.5, df / 2, t * t / (df + t * t))) / 2
    tail = betainc(df / 2, 0.5, df / (df + t * t)) / 2
    return tail if t < 0 else 1 - tail


def owens_t(h, a):
    """Owen's series, for |a| < 1."""
    total, poisson, term, k = mp.zero, mp.zero, mp.exp(-h * h / 2), 0
    while abs(a) ** (2 * k) > mp.eps:
        poisson, term = poisson + term, term * h * h / (2 * k + 2)
        total, k = total + (-1) ** k * a ** (2 * k + 1) / (2 * k + 1) * (1 - poisson), k + 1
    return (mp.atan(a) - total) / (2 * mp.pi)


def boxcox(log, exponent):
    return mp.expm1(exponent * log) / exponent


def ive(v, x):
    return mp.besseli(v, x) * mp.exp(-abs(x))


def kve(v, x):
    return mp.besselk(v, x) * mp.exp(x)


PAIR = (0.7, 1.9)
WAVES = (0, 1e12)  # beyond this, neighbouring floats are a visible part of a period apart
NO_FLUSH = (1e-100, math.inf)  # below this, SciPy's neighbouring orders underflow early
MODERATE = (1e-30, 1e3)

_TABLE = {
    "positive conjugate": of(lambda x: x),
    "negative": of(lambda x: -x),
    "add": of(lambda x, y: x + y, *PAIR),
    "subtract": of(lambda x, y: x - y, *PAIR),
    "multiply scale gate": of(lambda x, y: x * y, *PAIR),
    "divide": of(lambda x, y: x / y, *PAIR),
    "square": of(lambda x: x * x),
    "deg2rad radians": of(mp.radians),
    "rad2deg degrees": of(mp.degrees),
    "ldexp": of(lambda x, n: x * 2**n, 0.7, 3),
    "reciprocal": of(lambda x: 1 / x),
    "sqrt": of(mp.sqrt),
    "cbrt": of(lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    "power": of(mp.power, 0.7, 0.3),
    "exp": of(mp.exp),
    "exp2": of(lambda x: mp.exp(x * mp.ln2)),
    "exp10": of(lambda x: mp.exp(x * mp.ln10)),
    "expm1": of(mp.expm1),
    "log1p": of(mp.log1p),
    "log": of(mp.log),
    "log2": of(lambda x: mp.log(x, 2)),
    "log10": of(mp.log10),
    "logaddexp": of(logaddexp, *PAIR),
    "logaddexp2": of(lambda x, y: logaddexp(x * mp.ln2, y * mp.ln2) / mp.ln2, *PAIR),
    "sin": of(mp.sin),
    "cos": of(mp.cos),
    "tan": of(mp.tan),
    "cosm1": of(lambda x: -2 * mp.sin(x / 2) ** 2),
    "sindg": of(lambda x: mp.sinpi(x / 180), span=WAVES),
    "cosdg": of(lambda x: mp.cospi(x / 180), span=WAVES),
    "tandg": of(lambda x: mp.tan(mp.radians(x)), span=WAVES),
    "arcsin": of(mp.asin),
    "arccos": of(mp.acos),
    "arctan": of(mp.atan),
    "arctan2": of(mp.atan2, *PAIR),
    "hypot": of(mp.hypot, *PAIR),
    "sinh": of(mp.sinh),
    "cosh": of(mp.cosh),
    "tanh": of(lambda x: mp.expm1(2 * x) / (mp.exp(2 * x) + 1)),
    "arcsinh": of(mp.asinh),
    "arccosh": of(mp.acosh, 1.9),
    "arctanh": of(mp.atanh),
    "sinc": of(mp.sincpi, span=WAVES),
    "where": of(lambda c, x, y: x if c else y, True, *PAIR),
    "absolute fabs": of(abs, -0.7),
    "maximum fmax": of(max, *PAIR),
    "minimum fmin": of(min, *PAIR),
    "clip": of(lambda x, low, high: min(max(x, low), high), 0.7, -0.4, 1.9),
    "copysign": of(lambda x, y: abs(x) * mp.sign(y), 0.7, -1.9),
    "heaviside": of(lambda x, y: y if x == 0 else mp.mpf(x > 0), 0, 0.7),
    "nextafter": of(lambda x, y: x, *PAIR),
    "remainder": of(lambda x, y: x - y * mp.floor(x / y), 1.9, 0.7, span=(1e-12, math.inf)),
    "fmod": of(lambda x, y: x - y * int(x / y), 1.9, 0.7, span=(1e-12, math.inf)),
    "relu": of(lambda x: max(x, mp.zero)),
    "expit": of(expit),
    "softplus": of(lambda x: logaddexp(x, mp.zero)),
    "silu": of(lambda x: x * expit(x)),
    "gelu": of(lambda x: x * ndtr(x)),
    "erf": of(lambda x: mp.erf(x) if abs(x) < 1e3 else mp.sign(x)),
    "erfc": of(erfc),
    "erfi": of(mp.erfi),
    "erfcx": of(erfcx),
    "dawsn": of(lambda x: x * mp.hyp1f1(1, 1.5, -x * x)),
    "erfinv": of(inverse(mp.erf, sp.erfinv)),
    "erfcinv": of(inverse(erfc, sp.erfcinv)),
    "ndtr": of(ndtr),
    "log_ndtr": of(log_ndtr),
    "ndtri": of(inverse(ndtr, sp.ndtri)),
    "ndtri_exp": of(inverse(log_ndtr, sp.ndtri_exp), -0.4),
    "owens_t": of(owens_t, 0.7, 0.4, span=(1e-30, 0.8)),
    "gamma": of(mp.gamma),
    "gammaln loggamma": of(lambda x: mp.re(mp.loggamma(x))),
    "rgamma": of(mp.rgamma),
    "psi": of(lambda x: mp.psi(0, x) if x > 0 else mp.psi(0, 1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x)),
    "_zeta": of(lambda s, q: mp.psi(int(s) - 1, q) * (-1) ** s / mp.gamma(s), 3, 0.7, span=(1e-30, 1e30)),
    "poch": of(mp.rf, 0.73, 0.3, lowest=-30),
    "binom": of(mp.binomial, 1.9, 0.7, span=(0, 1e12), lowest=-30, slack=2),
    "beta": of(mp.beta, 0.73, 1.87, lowest=-30),
    "betaln": of(lambda a, b: mp.log(abs(mp.beta(a, b))), 0.73, 1.87),
    "gammainc": of(lower_gamma, 2.5, 0.7),
    "gammaincc": of(upper_gamma, 2.5, 0.7),
    "gammaincinv": of(inverse(lower_gamma, sp.gammaincinv), 2.5, 0.7),
    "gammainccinv": of(inverse(upper_gamma, sp.gammainccinv), 3, 0.7, span=(1e-12, 1)),
    "chdtr": of(lambda v, x: lower_gamma(v / 2, x / 2), 4, 0.7),
    "chdtrc": of(lambda v, x: upper_gamma(v / 2, x / 2), 4, 0.7),
    "pdtr": of(lambda k, m: upper_gamma(k + 1, m), 2, 0.7),
    "pdtrc": of(lambda k, m: lower_gamma(k + 1, m), 2, 0.7),
    "betainc": of(betainc, 2.5, 1.5, 0.7),
    "betaincc": of(lambda a, b, x: 1 - betainc(a, b, x), 2.5, 1.5, 0.7),
    "betaincinv": of(inverse(betainc, sp.betaincinv), 2.5, 1.5, 0.7, span=(1e-30, 1)),
    "stdtr": of(stdtr, 5, 0.7),
    "logit": of(lambda p: mp.log(p / (1 - p))),
    "log_expit": of(lambda x: -logaddexp(-x, mp.zero)),
    "exprel": of(lambda x: mp.expm1(x) / x),
    "xlogy": of(lambda x, y: x * mp.log(y), *PAIR),
    "xlog1py": of(lambda x, y: x * mp.log1p(y), *PAIR),
    "entr": of(lambda x: -x * mp.log(x)),
    "rel_entr": of(lambda x, y: x * mp.log(x / y), *PAIR),
    "kl_div": of(lambda x, y: x * mp.log(x / y) - x + y, *PAIR),
    "boxcox": of(lambda x, exponent: boxcox(mp.log(x), exponent), 1.9, 0.75),
    "boxcox1p": of(lambda x, exponent: boxcox(mp.log1p(x), exponent), 1.9, 0.75),
    "huber": of(lambda d, r: r * r / 2 if abs(r) <= d else d * (abs(r) - d / 2), *PAIR),
    "j0": of(lambda x: mp.besselj(0, x), span=WAVES),
    "j1": of(lambda x: mp.besselj(1, x), span=WAVES),
    "jv jve": of(mp.besselj, 2.5, 0.7, span=(1e-100, 1e12)),
    "y0": of(lambda x: mp.bessely(0, x), span=WAVES),
    "y1": of(lambda x: mp.bessely(1, x), span=WAVES),
    "yn": of(mp.bessely, 2, 0.7, span=WAVES),
    "yv yve": of(mp.bessely, 2.5, 0.7, span=WAVES),
    "i0": of(lambda x: mp.besseli(0, x)),
    "i1": of(lambda x: mp.besseli(1, x), span=NO_FLUSH),
    "iv": of(mp.besseli, 2.5, 0.7, span=NO_FLUSH),
    "k0": of(lambda x: mp.besselk(0, x)),
    "k1": of(lambda x: mp.besselk(1, x)),
    "kn": of(mp.besselk, 2, 0.7),
    "kv": of(mp.besselk, 2.5, 0.7),
    "i0e": of(lambda x: ive(0, x)),
    "i1e": of(lambda x: ive(1, x)),
    "ive": of(ive, 2, 0.7),
    "k0e": of(lambda x: kve(0, x)),
    "k1e": of(lambda x: kve(1, x)),
    "kve": of(kve, 2.5, 0.7),
    "hyp0f1": of(mp.hyp0f1, 1.25, 0.7, span=MODERATE),
    "hyp1f1": of(mp.hyp1f1, 0.75, 2.5, 0.7, span=MODERATE),
    "hyp2f1": of(mp.hyp2f1, 0.75, 1.5, 2.125, 0.7, span=MODERATE),
    "exp1": of(mp.e1),
    "expi": of(mp.ei),
    "expn": of(lambda n, x: mp.exp(-x) - x * mp.e1(x), 2, 0.7),
    "wrightomega": of(inverse(lambda w: w + mp.log(w), sp.wrightomega), span=(1e-30, 700)),
    "ellipk": of(mp.ellipk),
    "ellipe": of(lambda m: mp.pi / 2 * mp.hyp2f1(-0.5, 0.5, 1, m), span=(0, 1e100)),
    "eval_legendre": of(mp.legendre, 4, 0.7),
    "eval_sh_legendre": of(lambda n, x: mp.legendre(n, 2 * x - 1), 4, 0.7),
    "eval_chebyt": of(mp.chebyt, 4, 0.7),
    "eval_sh_chebyt": of(lambda n, x: mp.chebyt(n, 2 * x - 1), 4, 0.7),
    "eval_chebyu": of(mp.chebyu, 4, 0.7),
    "eval_sh_chebyu": of(lambda n, x: mp.chebyu(n, 2 * x - 1), 4, 0.7),
    "eval_hermite": of(mp.hermite, 4, 0.7),
    "eval_hermitenorm": of(lambda n, x: mp.hermite(n, x / mp.sqrt(2)) / mp.sqrt(2) ** n, 4, 0.7),
    "eval_laguerre": of(lambda n, x: mp.laguerre(n, 0, x), 4, 0.7),
    "eval_genlaguerre": of(mp.laguerre, 4, 1.5, 0.7),
    "eval_gegenbauer": of(mp.gegenbauer, 4, 1.25, 0.7),
    "eval_jacobi": of(mp.jacobi, 4, 1.5, 0.25, 0.7),
}
ORACLES = {name: oracle for names, oracle in _TABLE.items() for name in names.split()}


def exactly(name, operands):
    """A function's value, correctly rounded."""
    with mp.workprec(200):
        return np.float64(mp.re(ORACLES[name].function(*[mp.mpf(float(x)) for x in operands])))


def derivatives(name, operands, operand):
    """The first three derivatives in one operand, or None outside the real domain.

    Central differences, with the precision raised until they stand clear of rounding or of the float range.
    """
    x, bits = mp.mpf(float(operands[operand])), 320 + max(0, math.frexp(operands[operand])[1])

    def f(t):
        return ORACLES[name].function(
            *[t if i == operand else mp.mpf(float(v)) for i, v in enumerate(operands)]
        )

    while True:
        with mp.workprec(bits):
            h = mp.ldexp(1, min(0, mp.mag(x)) - 80) if x else mp.ldexp(1, -80)
            values = [f(x + k * h) for k in (-1, 0, 1, 2)]
            if not all(mp.im(value) == 0 and mp.isfinite(value) for value in values):
                return None
            left, centre, right, beyond = map(mp.re, values)
            first, second = right - left, right - 2 * centre + left
            noise = mp.ldexp(abs(centre), 70 - bits)
            if all(abs(d) > noise or noise / h**k < mp.mpf("1e-335") for k, d in ((1, first), (2, second))):
                third = beyond - 3 * right + 3 * centre - left
                first, second, third = (
                    d if abs(d) > mp.ldexp(noise, -60) else 0 for d in (first, second, third)
                )
                return first / (2 * h), second / h**2, third / h**3
        bits *= 2
