"""Inverses and linear systems.

Each differential multiplies by one inverse, so K directions cost one factorisation and one GEMM.
"""

import math
from typing import Any

import numpy as np
from numpy.linalg import _umath_linalg as loops  # type: ignore[attr-defined]

from chunkdiff.face.functions.linalg_tools import factorisation, floats, matrices, plus
from chunkdiff.face.registry import implements


def _inverse_change(a: Any, inverse: Any, da: Any) -> Any:
    return -inverse @ (da @ inverse)


def _inverse_or_nan(a: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return loops.inv(a)


def _solution_change(a: Any, b: Any, x: Any, da: Any, db: Any) -> Any:
    return inverse_or_nan(a) @ plus(db, None if da is None else da @ -x)


inverse_or_nan = factorisation(_inverse_or_nan, _inverse_change, loops.inv)
_inverse = factorisation(np.linalg.inv, _inverse_change, loops.inv, may_raise=True)
_solve = factorisation(np.linalg.solve, _solution_change, loops.solve, may_raise=True)


@implements(np.linalg.inv)
def inv(a: Any) -> Any:
    return _inverse(matrices(a, square=True))


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = floats(matrices(a, square=True), b)
    return _solve(a, b[:, None])[..., 0] if b.ndim == 1 else _solve(a, b)


@implements(np.linalg.tensorinv)
def tensorinv(a: Any, ind: int = 2) -> Any:
    if ind <= 0:
        raise ValueError("tensorinv needs a positive `ind`")
    return np.reshape(inv(np.reshape(a, (math.prod(a.shape[ind:]), -1))), a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Any, b: Any, axes: Any = None) -> Any:
    a, b = floats(a, b)
    if axes is not None:
        a = np.transpose(a, [*(axis for axis in range(a.ndim) if axis not in axes), *axes])
    return np.reshape(solve(np.reshape(a, (b.size, -1)), np.ravel(b)), a.shape[b.ndim :])
