"""Pseudo-inverses and least squares. Their derivatives hold the rank fixed."""

from typing import Any

import numpy as np

from chunkdiff.face.array import plain
from chunkdiff.face.functions.linalg_spectra import svd, svdvals
from chunkdiff.face.functions.linalg_tools import (
    constant,
    everywhere,
    factorisation,
    flip,
    floats,
    matrices,
    mirrored,
    plus,
)
from chunkdiff.face.registry import implements

_UNSET: Any = object()


def _pinv_change(a: Any, cutoff: Any, p: Any, da: Any, dcutoff: Any) -> Any:
    if da is None:
        return None
    left, right = flip(da @ p), flip(p @ da)
    # -p da p, and a term each for what lies outside the range of a and outside that of p.
    outside_p = right @ p
    return p @ (left - left @ a @ p - da @ p) + outside_p - p @ (a @ outside_p)


def _solution_change(a: Any, b: Any, cutoff: Any, x: Any, da: Any, db: Any, dcutoff: Any) -> Any:
    p = _pinv(a, cutoff)
    if da is None:
        return None if db is None else p @ db
    free = flip(da) @ (flip(p) @ x)
    return p @ plus(db, flip(p) @ (flip(da) @ (b - a @ x)) - da @ x - a @ free) + free


_pinv = factorisation(np.linalg.pinv, _pinv_change)
_least_squares = factorisation(lambda a, b, cutoff: np.linalg.lstsq(a, b, float(cutoff))[0], _solution_change)


def rounding_level(a: Any) -> float:
    """The share of the largest singular value below which the others are noise."""
    return max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)


def _kept(s: Any, cutoff: Any) -> Any:
    return constant(s) > constant(cutoff)[..., None] * constant(s[..., :1])


def _truncates(a: Any, s: Any, cutoff: Any) -> bool:
    """Whether the cutoff drops more than noise. Then the dropped vectors move the result too."""
    return not everywhere(_kept(s, cutoff) | ~_kept(s, 8 * rounding_level(a)))


def _truncated_inverse(a: Any, cutoff: Any) -> Any:
    u, s, vt = svd(a, full_matrices=False)
    kept = _kept(s, cutoff)[..., None, :]
    return np.where(kept, flip(vt) / np.where(kept, s[..., None, :], 1), 0) @ flip(np.where(kept, u, 0))


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _UNSET) -> Any:
    a = mirrored(matrices(a, square=True), lower=True) if hermitian else matrices(a)
    if rcond is not None and rtol is not _UNSET:
        raise ValueError("pinv takes `rcond` or `rtol`, not both")
    cutoff = rcond if rtol is _UNSET else rtol
    if cutoff is None:
        return _pinv(a, 1e-15 if rtol is _UNSET else rounding_level(a))
    return _truncated_inverse(a, cutoff) if _truncates(a, svdvals(constant(a)), cutoff) else _pinv(a, cutoff)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = floats(matrices(a), b)
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise np.linalg.LinAlgError(f"lstsq cannot fit a matrix of shape {a.shape} to one of shape {b.shape}")
    cutoff = rounding_level(a) if rcond is None else float(plain(constant(rcond)))
    cutoff = cutoff if cutoff >= 0 else float(np.finfo(np.float64).eps) / 2  # LAPACK's meaning
    columns, s = b[:, None] if b.ndim == 1 else b, svdvals(a)
    if rcond is not None and _truncates(a, s, cutoff):
        x = _truncated_inverse(a, cutoff) @ columns
    else:
        x = _least_squares(a, columns, cutoff)
    rank = np.int32(plain(np.sum(_kept(s, cutoff))))  # the shape of the residuals depends on it
    overdetermined = rank == a.shape[1] < a.shape[0]
    residuals = np.sum(np.square(columns - a @ x), 0) if overdetermined else np.empty(0, a.dtype)
    return x[:, 0] if b.ndim == 1 else x, residuals, rank, s


_rank = factorisation(np.linalg.matrix_rank)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if A.ndim < 2 or (tol is None and rtol is None and not hermitian):
        return _rank(constant(A))
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank takes `tol` or `rtol`, not both")
    s = svd(constant(A), compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.sum(s > constant(tol)[..., None], -1)
    return np.sum(_kept(s, rounding_level(matrices(A)) if rtol is None else rtol), -1)
