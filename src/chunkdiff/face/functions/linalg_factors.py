"""Triangular factorisations: Cholesky and QR."""

import functools
from typing import Any

import numpy as np
from numpy.linalg import _linalg as numpy_types  # type: ignore[attr-defined]
from numpy.linalg import _umath_linalg as loops  # type: ignore[attr-defined]

from chunkdiff.face.functions.linalg_solve import inverse_or_nan
from chunkdiff.face.functions.linalg_spectra import completed_change
from chunkdiff.face.functions.linalg_tools import eye, factorisation, flip, matrices, mirrored, triangle
from chunkdiff.face.registry import implements


def _cholesky_change(a: Any, factor: Any, da: Any) -> Any:
    inverse_transposed = inverse_or_nan(flip(factor))  # an upper triangle is inverted without pivoting
    whitened = flip(inverse_transposed) @ (mirrored(da, lower=True) @ inverse_transposed)
    return factor @ (whitened * (np.tri(a.shape[-1], dtype=a.dtype) - 0.5 * eye(a)))


_cholesky = factorisation(np.linalg.cholesky, _cholesky_change, loops.cholesky_lo, may_raise=True)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    a = matrices(a, square=True)
    return flip(_cholesky(flip(a))) if upper else _cholesky(a)


def _qr_changes(a: Any, full_q: Any, full_r: Any, da: Any) -> tuple[Any, Any]:
    k = min(a.shape[-2:])
    q, r = full_q[..., :k], full_r[..., :k, :]
    moved = da[..., :k] @ inverse_or_nan(r[..., :k])
    turned = flip(q) @ moved
    below = triangle(turned, lower=True, strict=True)
    rotation = below - flip(below)
    dr = triangle(flip(q) @ da - rotation @ r, lower=False)
    if full_r.shape[-2] > k:
        dr = np.concatenate([dr, np.zeros(full_r[..., k:, :].shape, dr.dtype)], -2)
    dq = q @ rotation if a.shape[-2] == k else moved - q @ (turned - rotation)
    return completed_change(full_q, dq), dr


_QR = {
    mode: factorisation(functools.partial(np.linalg.qr, mode=mode), _qr_changes)  # type: ignore[arg-type]
    for mode in ("reduced", "complete")
}


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr of a dual takes mode 'reduced', 'complete' or 'r', not {mode!r}")
    q, r = _QR["reduced" if mode == "r" else mode](matrices(a))
    return r if mode == "r" else numpy_types.QRResult(q, r)
