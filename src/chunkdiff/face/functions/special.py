"""The functions of `scipy.special` that are not one entry of the rule table."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff.face.functions.linalg_tools import factorisation, floats, plus
from chunkdiff.face.registry import HANDLERS, implements
from chunkdiff_kernels.rules.gamma import hurwitz_zeta

_FAR = 7 * math.sqrt(2)  # in widths of the Gaussian; from here the profile's series is exact to rounding


@implements(sp.polygamma)
def polygamma(n: Any, x: Any) -> Any:
    order = np.where(np.equal(n, 0), 1, n)  # keeps the branch that is not taken finite
    higher = (-1.0) ** (order + 1) * sp.gamma(order + 1.0) * hurwitz_zeta(order + 1.0, x)
    return np.where(np.equal(n, 0), sp.psi(x), higher)


@implements(sp.multigammaln)
def multigammaln(a: Any, d: int) -> Any:
    if d != int(d) or np.any(np.less_equal(a, 0.5 * (d - 1))):
        raise ValueError("multigammaln needs a whole `d`, and `a` above (d - 1) / 2")
    return d * (d - 1) / 4 * math.log(math.pi) + sum(sp.gammaln(a - j / 2) for j in range(int(d)))


def _several(function: np.ufunc, slopes: Callable[..., tuple[Any, ...]]) -> None:
    """Register a ufunc with one operand and several results. `slopes` takes the operand and the results."""
    on_duals = factorisation(
        function, lambda *parts: tuple(slope * parts[-1] for slope in slopes(*parts[:-1]))
    )
    HANDLERS[function] = lambda x: on_duals(*floats(x))


_several(sp.airy, lambda x, ai, aip, bi, bip: (aip, x * ai, bip, x * bi))
_several(sp.fresnel, lambda x, s, c: (np.sin(math.pi / 2 * x * x), np.cos(math.pi / 2 * x * x)))
_several(sp.sici, lambda x, si, ci: (np.sinc(x / math.pi), np.cos(x) / x))


def _profile_derivative(order: int, x: Any, sigma: Any, gamma: Any) -> np.ndarray:
    """A derivative in x of the complex profile w(z) / (σ √(2π)), whose real part is Voigt's."""
    at, sigma = np.asarray(x, float) + 1j * np.asarray(gamma, float), np.asarray(sigma, float)
    z, far = at / (sigma * math.sqrt(2)), abs(at) > _FAR * sigma
    # Far out the recurrence cancels. There it carries only the Gaussian, which the series leaves out.
    gaussian = np.where(abs(z.imag) < 0.5, np.exp(-z * z), 0)
    now = np.where(far, gaussian, sp.wofz(z)) / (sigma * math.sqrt(2 * math.pi))
    source = np.where(far, 0, 1j / math.pi)
    for k in range(order):
        now, source = (source - at * now) / sigma / sigma, -(k + 1) * now
    term = series = 1j / math.pi * math.factorial(order) * (-1 / at) ** order / at
    for k in range(1, 45):
        term = term * ((order + 2 * k - 1) * (order + 2 * k) / (2 * k)) * (sigma / at) ** 2
        series = series + term
    return np.where(far, series + np.where(np.isfinite(now), now, 0), now)


@functools.cache
def _profile(order: int) -> Callable[..., Any]:
    """The real and imaginary parts of that derivative. Those in γ and σ are further ones in x."""

    def parts(x: Any, sigma: Any, gamma: Any) -> tuple[Any, Any]:
        with np.errstate(all="ignore"):
            value = _profile_derivative(order, x, sigma, gamma)
        real = value.real if order else sp.voigt_profile(x, sigma, gamma)
        return real.astype(x.dtype), value.imag.astype(x.dtype)

    def changes(
        x: Any, sigma: Any, gamma: Any, real: Any, imag: Any, dx: Any, dsigma: Any, dgamma: Any
    ) -> Any:
        first = _profile(order + 1)(x, sigma, gamma)
        terms = [(first, dx), ((-first[1], first[0]), dgamma)]
        if dsigma is not None:  # the profile obeys the heat equation in σ²
            terms.append((_profile(order + 2)(x, sigma, gamma), sigma * dsigma))
        return tuple(
            plus(*[slopes[i] * change for slopes, change in terms if change is not None]) for i in (0, 1)
        )

    return factorisation(parts, changes)


@implements(sp.voigt_profile)
def voigt_profile(x: Any, sigma: Any, gamma: Any, /) -> Any:
    return _profile(0)(*floats(x, sigma, gamma))[0]
