"""Polynomials, with the highest power first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import is_differentiated, plain, unwrap, wrap
from chunkdiff.face.functions.arguments import as_array
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Opaque, Value, bind


def _coefficients(p: Any) -> Any:
    if isinstance(p, np.poly1d):
        raise TypeError("a poly1d cannot hold duals; pass its `coeffs`")
    return np.atleast_1d(as_array(p))


@implements(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = as_array(p), as_array(x)
    result = np.zeros(x.shape, x.dtype)
    for coefficient in p:
        result = result * x + coefficient
    return result


def _aligned(a1: Any, a2: Any) -> list[Any]:
    pair = [_coefficients(a1), _coefficients(a2)]
    return [np.pad(p, (max(map(len, pair)) - len(p), 0)) for p in pair]


def _trimmed(p: Any, tolerance: float = 0.0) -> Any:
    """Without its leading zeros, unless they have derivatives to lose."""
    while len(p) > 1 and not is_differentiated(unwrap(p)) and abs(p[0]) <= tolerance:
        p = p[1:]
    return p


implements(np.polyadd)(lambda a1, a2: np.add(*_aligned(a1, a2)))
implements(np.polysub)(lambda a1, a2: np.subtract(*_aligned(a1, a2)))


@implements(np.polymul)
def polymul(a1: Any, a2: Any) -> Any:
    return np.convolve(_trimmed(_coefficients(a1)), _trimmed(_coefficients(a2)))


@implements(np.polydiv)
def polydiv(u: Any, v: Any) -> tuple[Any, Any]:
    u, v = _coefficients(u) + 0.0, _coefficients(v) + 0.0
    quotient = []
    while len(u) >= len(v):
        quotient.append(u[0] / v[0])
        u = np.concatenate([u[1 : len(v)] - quotient[-1] * v[1:], u[len(v) :]])
    zero = np.zeros(1, np.result_type(u, v))
    return np.stack(quotient) if quotient else zero, _trimmed(u, 1e-8) if len(u) else zero


@implements(np.polyder)
def polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("the order of a derivative cannot be negative")
    p = _coefficients(p)
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    p, constants = _coefficients(p), _coefficients(0.0 if k is None else k)
    if m < 0 or 1 != len(constants) < m:
        raise ValueError("numpy.polyint needs an order of at least 0, and one constant or one for each order")
    for i in range(m):
        p = np.append(p / np.arange(len(p), 0, -1), constants[i % len(constants)])
    return p


@implements(np.poly)
def poly(seq_of_zeros: Any) -> Any:
    zeros = _coefficients(seq_of_zeros)
    if zeros.ndim != 1:
        raise TypeError("numpy.poly takes only a vector of roots with a dual")
    p = np.ones(1, np.result_type(zeros, 1.0))
    for zero in zeros:
        p = np.pad(p, (0, 1)) - zero * np.pad(p, (1, 0))
    return p if len(zeros) else 1.0


def _real_roots(p: np.ndarray) -> tuple[np.ndarray]:
    found = np.roots(p)
    if np.iscomplexobj(found) or len(found) != len(p) - 1:
        raise TypeError("numpy.roots of a dual needs real roots only, and a leading coefficient other than 0")
    return (found,)


def _moved_roots(
    operands: Sequence[Value], results: Sequence[Value], changes: Sequence[Value]
) -> list[Value]:
    (p,), (found,), (change,) = operands, results, changes
    return [unwrap(-polyval(change, found) / polyval(polyder(p), found))]


_ROOTS = Opaque(_real_roots, _moved_roots)


@implements(np.roots)
def roots(p: Any) -> Any:
    p = _coefficients(p)
    return wrap(bind(_ROOTS, unwrap(p))[0]) if is_differentiated(unwrap(p)) else np.roots(plain(p))


@implements(np.vander)
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = as_array(x)
    if x.ndim != 1:
        raise ValueError("numpy.vander takes a vector")
    n = len(x) if N is None else N
    powers = [np.ones(len(x), np.promote_types(x.dtype, int))]
    while len(powers) < n:
        powers.append(powers[-1] * x)
    return np.stack(powers if increasing else powers[::-1], 1)[:, :n]


@implements(np.polyfit)
def polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    x, y = as_array(x) + 0.0, as_array(y) + 0.0
    if deg < 0 or y.shape[:1] != x.shape or y.ndim > 2:
        raise ValueError("numpy.polyfit needs a degree of at least 0, and one row of y for each x")
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    design, column = vander(x, int(deg) + 1), (-1, *[1] * (y.ndim - 1))
    if w is not None:
        design, y = design * as_array(w)[:, None], y * as_array(w).reshape(column)
    scale = np.sqrt(np.sum(design * design, 0))
    design = design / scale
    solution, residuals, rank, singular_values = np.linalg.lstsq(design, y, rcond)
    fitted = solution / scale.reshape(column)
    if full:
        return fitted, residuals, rank, singular_values, rcond
    if not cov:
        return fitted
    if cov != "unscaled" and len(x) <= deg + 1:
        raise ValueError("scaling the covariance needs more points than coefficients")
    covariance = np.linalg.inv(design.T @ design) / np.outer(scale, scale)
    variance = 1 if cov == "unscaled" else residuals / (len(x) - deg - 1)
    return fitted, (covariance if y.ndim == 1 else covariance[:, :, None]) * variance
