"""Eigenproblems and the singular value decomposition.

A vector that is not unique has no derivative, and gets an infinite or NaN one. Values and the other
vectors keep theirs.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import _linalg as numpy_types  # type: ignore[attr-defined]
from numpy.linalg import _umath_linalg as loops  # type: ignore[attr-defined]

from chunkdiff.face.array import is_differentiated, plain, unwrap
from chunkdiff.face.functions.linalg_solve import inverse_or_nan
from chunkdiff.face.functions.linalg_tools import (
    column_dots,
    constant,
    factorisation,
    flip,
    matrices,
    mirrored,
    plus,
)
from chunkdiff.face.registry import implements


def _reciprocals(gaps: Any, values: Any) -> Any:
    """1 / gaps off the diagonal. A gap that is only rounding is 0, or its noise would pass for a slope."""
    n = values.shape[-1]
    noise = 2 * n * np.finfo(values.dtype).eps * np.max(abs(constant(values)), -1, keepdims=True)[..., None]
    closed, diagonal = abs(constant(gaps)) <= noise, np.eye(n, dtype=bool)
    return np.where(diagonal, 0, np.where(closed, np.inf, 1 / np.where(closed, 1, gaps)))


def eigen_changes(lower: bool, w: Any, v: Any, da: Any, db: Any = None) -> tuple[Any, Any]:
    """The changes in w and v, where a v = b v w and vᵀ b v = 1."""
    stretched = None if db is None else mirrored(db, lower) @ v
    moved = plus(
        None if da is None else mirrored(da, lower) @ v, None if db is None else stretched * -w[..., None, :]
    )
    dv = v @ (_reciprocals(w[..., None, :] - w[..., None], w) * (flip(v) @ moved))
    if db is not None:
        dv = dv - 0.5 * v * column_dots(v, stretched)[..., None, :]
    return column_dots(v, moved), dv


def _symmetric_solvers(uplo: str, with_vectors: Any, values_only: Any) -> tuple[Any, Any]:
    lower = uplo == "L"
    full = factorisation(
        functools.partial(np.linalg.eigh, UPLO=uplo),
        lambda a, w, v, da: eigen_changes(lower, w, v, da),
        with_vectors,
    )

    def values_change(a: Any, w: Any, da: Any) -> Any:
        v = full(a)[1]
        return column_dots(v, mirrored(da, lower) @ v)

    return full, factorisation(functools.partial(np.linalg.eigvalsh, UPLO=uplo), values_change, values_only)


_BY_TRIANGLE = {
    "L": _symmetric_solvers("L", loops.eigh_lo, loops.eigvalsh_lo),
    "U": _symmetric_solvers("U", loops.eigh_up, loops.eigvalsh_up),
}


def _solvers_for(uplo: str) -> tuple[Any, Any]:
    if uplo.upper() not in _BY_TRIANGLE:
        raise ValueError(f"UPLO must be 'L' or 'U', not {uplo!r}")
    return _BY_TRIANGLE[uplo.upper()]


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> Any:
    return numpy_types.EighResult(*_solvers_for(UPLO)[0](matrices(a, square=True)))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    return _solvers_for(UPLO)[1](matrices(a, square=True))


def _real_eig(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    w, v = np.linalg.eig(a)
    if np.any(w.imag):
        raise TypeError("this matrix has complex eigenvalues, and chunkdiff does not support complex values")
    return w.real, v.real


def _eig_changes(a: Any, w: Any, v: Any, da: Any) -> tuple[Any, Any]:
    left, moved = inverse_or_nan(v), da @ v
    dv = v @ (_reciprocals(w[..., None, :] - w[..., None], w) * (left @ moved))
    return column_dots(flip(left), moved), dv - v * column_dots(v, dv)[..., None, :]  # lengths stay 1


_eig = factorisation(_real_eig, _eig_changes)


@implements(np.linalg.eig)
def eig(a: Any) -> Any:
    if not is_differentiated(unwrap(a)):
        return np.linalg.eig(plain(a))
    return numpy_types.EigResult(*_eig(matrices(a, square=True)))


@implements(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    return eig(a).eigenvalues


def completed_change(basis: Any, change: Any) -> Any:
    """The change in all of an orthogonal `basis`, given that in its leading columns.

    One more column is fixed by the others. Several are an arbitrary choice, with no derivative.
    """
    known = change.shape[-1]
    if basis.shape[-1] == known:
        return change
    spare = basis[..., known:]
    if spare.shape[-1] == 1:
        rest = -basis[..., :known] @ (flip(change) @ spare)
    else:
        rest = np.broadcast_to(np.sum(change * np.nan, (-2, -1), keepdims=True), spare.shape)
    return np.concatenate([change, rest], -1)


def _svd_changes(a: Any, full_u: Any, s: Any, full_vt: Any, da: Any) -> tuple[Any, Any, Any]:
    (rows, columns), full_v, across = a.shape[-2:], flip(full_vt), s[..., None, :]
    u, v = full_u[..., : s.shape[-1]], full_v[..., : s.shape[-1]]
    moved = da @ v
    turned = flip(u) @ moved
    together = (turned + flip(turned)) * (0.5 * _reciprocals(across - s[..., None], s))
    apart = (turned - flip(turned)) * (0.5 * _reciprocals(across + s[..., None], s))
    du, dv = u @ (together + apart), v @ (together - apart)
    if rows != columns:
        resolved = constant(across) > 2 * max(rows, columns) * np.finfo(s.dtype).eps * constant(
            across[..., :1]
        )
        inverse = np.where(resolved, 1 / np.where(resolved, across, 1), np.inf)
        if rows > columns:
            du = du + (moved - u @ turned) * inverse
        else:
            dv = dv + (flip(da) @ u - v @ flip(turned)) * inverse
    return completed_change(full_u, du), column_dots(u, moved), flip(completed_change(full_v, dv))


@functools.cache
def _svd(full: bool, hermitian: bool) -> Callable[..., Any]:
    function = functools.partial(np.linalg.svd, full_matrices=full, hermitian=hermitian)
    return factorisation(function, _svd_changes, None if hermitian else loops.svd_f if full else loops.svd_s)


def _singular_values_change(a: Any, s: Any, da: Any) -> Any:
    u, _, vt = _svd(False, False)(a)
    return column_dots(u, da @ flip(vt))


_singular_values = factorisation(np.linalg.svdvals, _singular_values_change, loops.svd)


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = mirrored(matrices(a, square=True), lower=True) if hermitian else matrices(a)
    if not compute_uv:
        return _singular_values(a)
    return numpy_types.SVDResult(*_svd(bool(full_matrices), bool(hermitian))(a))


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> Any:
    return _singular_values(matrices(x))
