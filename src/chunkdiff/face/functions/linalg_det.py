"""Determinants. Their derivative is the matrix of cofactors, which a singular matrix has too."""

from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as loops  # type: ignore[attr-defined]

from chunkdiff.face.functions.linalg_solve import inverse_or_nan
from chunkdiff.face.functions.linalg_spectra import svd
from chunkdiff.face.functions.linalg_tools import constant, everywhere, eye, factorisation, flip, matrices
from chunkdiff.face.registry import implements

_Slogdet = type(np.linalg.slogdet(np.empty((0, 0))))
_MATRIX = (-2, -1)
_WELL_CONDITIONED = 1e3  # second derivatives of det(a) inv(a) lose this factor


def _small_cofactors(a: Any) -> Any:
    """Up to 3 × 3, as polynomials: exact to every order."""
    n = a.shape[-1]
    if n < 2:
        return eye(a)
    if n == 2:
        return a[..., ::-1, ::-1] * np.array([[1, -1], [-1, 1]], a.dtype)
    one, two = np.array([1, 2, 0]), np.array([2, 0, 1])
    return (
        a[..., one[:, None], one] * a[..., two[:, None], two]
        - a[..., one[:, None], two] * a[..., two[:, None], one]
    )


def _any_cofactors(a: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        det = np.asarray(np.linalg.det(a))
        cofactors = det[..., None, None] * loops.inv(a).mT
    redo = ~((abs(det) >= np.finfo(a.dtype).tiny) & np.isfinite(cofactors).all(_MATRIX))
    redo &= np.isfinite(a).all(_MATRIX)
    u, s, vt = np.linalg.svd(a[redo])
    others = np.where(np.eye(a.shape[-1], dtype=bool), 1, s[:, None, :]).prod(-1)
    cofactors[redo] = (u * (np.sign(np.linalg.det(u @ vt))[:, None] * others)[:, None, :]) @ vt
    return cofactors


def _cofactors_change(a: Any, cofactors: Any, da: Any) -> Any:
    """In the singular vectors' bases `a` is diagonal, and its minors are products of singular values."""
    u, s, vt = svd(a)
    diagonal = np.eye(a.shape[-1], dtype=bool)
    others = np.prod(np.where(diagonal[:, None, :] | diagonal, 1, s[..., None, None, :]), -1)
    others = np.where(diagonal, 0, others)
    turned = flip(u) @ da @ flip(vt)
    on_diagonal = others @ np.sum(np.where(diagonal, turned, 0), -1, keepdims=True)
    sign = np.sign(det(constant(u @ vt)))[..., None, None]
    return sign * (u @ np.where(diagonal, on_diagonal, -others * flip(turned)) @ vt)


def _cofactors(a: Any, determinant: Any) -> Any:
    if a.shape[-1] <= 3:
        return _small_cofactors(a)
    inverse, size = inverse_or_nan(a), abs(constant(determinant))
    condition = np.max(abs(constant(a)), _MATRIX) * np.max(abs(constant(inverse)), _MATRIX)
    if everywhere((condition < _WELL_CONDITIONED) & (size >= np.finfo(a.dtype).tiny) & (size < np.inf)):
        return determinant[..., None, None] * flip(inverse)
    return _careful_cofactors(a)


_careful_cofactors = factorisation(_any_cofactors, _cofactors_change)
_det = factorisation(np.linalg.det, lambda a, det, da: np.sum(_cofactors(a, det) * da, _MATRIX), loops.det)
_slogdet = factorisation(
    np.linalg.slogdet,
    lambda a, sign, log, da: (None, np.sum(flip(inverse_or_nan(a)) * da, _MATRIX)),
    loops.slogdet,
)


@implements(np.linalg.det)
def det(a: Any) -> Any:
    return _det(matrices(a, square=True))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    return _Slogdet(*_slogdet(matrices(a, square=True)))
