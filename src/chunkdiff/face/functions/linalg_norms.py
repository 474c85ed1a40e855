"""Norms and condition numbers."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from chunkdiff.face.array import DualArray, floating, plain, unwrap_array, wrap, wrap_array
from chunkdiff.face.functions.arguments import Axes
from chunkdiff.face.functions.linalg_solve import inverse_or_nan
from chunkdiff.face.functions.linalg_spectra import svdvals
from chunkdiff.face.functions.linalg_tools import constant, everywhere, matrices, restated
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Value, cast, detach, reduce, reshape, restate, total


def _sum_of_powers(x: Value, p: float, axes: Axes) -> Value:
    return total(np.square(x) if p == 2 else np.power(abs(x), p), axes, keepdims=True)


def _root(x: Value, p: float) -> Value:
    return np.sqrt(x) if p == 2 else np.power(x, 1 / p)


def _power_norm(x: Value, p: float, axes: Axes) -> Value:
    """NumPy's value. Where its sum nears either end of the range, the slopes come from rescaled entries."""
    tiny = float(np.finfo(x.dtype).tiny)
    sums = _sum_of_powers(x, p, axes)
    numbers = detach(sums)
    if 0 in x.shape or everywhere((numbers > tiny**0.4) & (numbers < tiny**-0.4)):
        return _root(sums, p)
    size = reduce(np.maximum if p > 0 else np.minimum, abs(detach(x)), axes, keepdims=True)
    # The bounds leave room for the tangents, which are divided by the size too.
    size = np.where(size == 0, 1, np.minimum(np.maximum(size, tiny**0.75), tiny**-0.75))
    with np.errstate(all="ignore"):
        return restate(_root(numbers, p), _root(_sum_of_powers(x / size, p, axes), p) * size)


def _vector_norm(x: Value, order: Any, axes: Axes) -> Any:
    if isinstance(order, str):
        raise ValueError(f"{order!r} is not a norm of vectors")
    if order == 0:
        return total(cast(detach(x) != 0, x.dtype), axes, keepdims=True)
    if order == 1 or (order == np.inf and 0 in x.shape):
        return total(abs(x), axes, keepdims=True)
    if abs(order) == np.inf:
        return (np.max if order > 0 else np.min)(wrap_array(abs(x)), axes, keepdims=True)
    return _power_norm(x, float(order), axes)


def _matrix_norm(x: Value, order: Any, axes: Axes) -> Any:
    if order in ("fro", "f"):
        return _power_norm(x, 2, axes)
    if order not in ("nuc", 2, -2, 1, -1, np.inf, -np.inf):
        raise ValueError(f"{order!r} is not a norm of matrices")
    fold: Any = np.sum if order == "nuc" else np.max if order > 0 else np.min
    if order in ("nuc", 2, -2):
        s = svdvals(np.transpose(wrap_array(x), [*(i for i in range(len(x.shape)) if i not in axes), *axes]))
        return fold(abs(s), -1)  # abs, for its tangent of 0 at 0
    summed, compared = axes if abs(order) == 1 else axes[::-1]
    return fold(wrap_array(total(abs(x), (summed,), keepdims=True)), compared, keepdims=True)


def _measure(kind: Any, x: Any, order: Any, axis: Any, keepdims: bool) -> Any:
    value = unwrap_array(x)
    rank = len(value.shape)
    axes = tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)
    if isinstance(order, DualArray):
        order = float(plain(order, "the order of a norm", "write `np.sum(abs(x) ** p) ** (1 / p)`"))
    result = unwrap_array(kind(cast(value, floating(value.dtype)), order, axes))
    shape = [1 if i in axes else n for i, n in enumerate(value.shape) if keepdims or i not in axes]
    return wrap(reshape(result, tuple(shape)))


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    count = len(unwrap_array(x).shape) if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if count not in (1, 2) and (ord is not None or axis is not None):
        raise ValueError(f"norm takes vectors or matrices, not {count} axes")
    kind = _matrix_norm if count == 2 and ord is not None else _vector_norm
    return _measure(kind, x, 2 if ord is None else ord, axis, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    return _measure(_vector_norm, x, 2 if ord is None else ord, axis, keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: Any, p: Any = None) -> Any:
    with np.errstate(all="ignore"):
        if p is None or p in (2, -2):
            s = svdvals(x)
            ratio = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            x = matrices(x, square=True)
            ratio = matrix_norm(x, ord=p) * matrix_norm(inverse_or_nan(x), ord=p)
        singular = np.isnan(constant(ratio)) & ~np.isnan(np.sum(abs(constant(x)), (-2, -1)))
        return restated(np.where(singular, np.inf, constant(ratio)), ratio)
