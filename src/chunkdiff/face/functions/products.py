"""Matrix products and other contractions, all on BLAS."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from chunkdiff import primitives
from chunkdiff.face.array import unwrap_array, wrap
from chunkdiff.face.functions.arguments import as_array, fresh
from chunkdiff.face.functions.reductions import as_rows
from chunkdiff.face.registry import implements
from chunkdiff.modes.forward import Forward, product_with_vector
from chunkdiff.primitives import (
    Value,
    apply,
    concatenate,
    gather,
    index,
    positions,
    reshape,
    stack,
    transpose,
)

# The factors of the three terms that a cross product adds, then of the three that it subtracts.
_CROSS = ((1, 2, 0, 2, 0, 1), (2, 0, 1, 1, 2, 0))
_MANY_COMPONENTS = 100
_BACKWARDS = (slice(None, None, -1),)


@implements(np.matmul, np.linalg.matmul)
def matmul(a: Any, b: Any, /) -> Any:
    x, y = unwrap_array(a), unwrap_array(b)
    dual = y if type(x) is np.ndarray else x
    product = product_with_vector(x, y) if type(dual) is Forward and len(dual.shape) == 1 else None
    return wrap(primitives.matmul(x, y) if product is None else product)


@implements(np.dot)
def dot(a: Any, b: Any) -> Any:
    x, y = unwrap_array(a), unwrap_array(b)
    if not x.shape or not y.shape:
        return wrap(apply(np.multiply, x, y))
    return matmul(x, y) if len(y.shape) < 3 else tensordot(x, y, (-1, -2))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    x, y = unwrap_array(a), unwrap_array(b)
    left, right = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    left, right = normalize_axis_tuple(left, len(x.shape)), normalize_axis_tuple(right, len(y.shape))
    if [x.shape[i] for i in left] != [y.shape[i] for i in right]:
        raise ValueError(f"tensordot: shapes {x.shape} and {y.shape} differ along axes {left} and {right}")
    shape = [n for z, summed in ((x, left), (y, right)) for i, n in enumerate(z.shape) if i not in summed]
    return wrap(
        reshape(primitives.matmul(as_rows(x, left), transpose(as_rows(y, right), (1, 0))), tuple(shape))
    )


@implements(np.inner)
def inner(a: Any, b: Any, /) -> Any:
    x, y = unwrap_array(a), unwrap_array(b)
    return tensordot(x, y, (-1, -1)) if x.shape and y.shape else dot(x, y)


def _flat(a: Any, *trailing: int) -> Value:
    x = unwrap_array(a)
    return reshape(x, (math.prod(x.shape), *trailing))


implements(np.vdot)(lambda a, b, /: matmul(_flat(a), _flat(b)))
implements(np.outer)(lambda a, b: wrap(apply(np.multiply, _flat(a, 1), _flat(b))))


@implements(np.vecdot, np.linalg.vecdot)
def vecdot(a: Any, b: Any, /, *, axis: int = -1, keepdims: bool = False) -> Any:
    x, y = np.moveaxis(as_array(a), axis, -1), np.moveaxis(as_array(b), axis, -1)
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot: vectors of lengths {x.shape[-1]} and {y.shape[-1]} do not align")
    result = np.sum(x * y, -1, np.result_type(x, y))
    return np.expand_dims(result, axis) if keepdims else result


def _without_axis(product: Any, axis: int) -> Any:
    value = unwrap_array(product)
    return wrap(reshape(value, tuple(np.delete(value.shape, axis).tolist())))


if hasattr(np, "matvec"):  # from NumPy 2.2
    implements(np.matvec)(lambda a, b, /: _without_axis(matmul(a, as_array(b)[..., None]), -1))
    implements(np.vecmat)(lambda a, b, /: _without_axis(matmul(as_array(a)[..., None, :], b), -2))


@implements(np.kron)
def kron(a: Any, b: Any) -> Any:
    x, y = unwrap_array(a), unwrap_array(b)
    pairs = list(
        zip((1,) * (len(y.shape) - len(x.shape)) + x.shape, (1,) * (len(x.shape) - len(y.shape)) + y.shape)
    )
    x, y = reshape(x, sum(((m, 1) for m, _ in pairs), ())), reshape(y, sum(((1, n) for _, n in pairs), ()))
    return fresh(reshape(apply(np.multiply, x, y), tuple(m * n for m, n in pairs)))


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(as_array(a), offset, axis1, axis2), -1, dtype)


@implements(np.cross)
def cross(a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = _axis_last(a, axisa), _axis_last(b, axisb)
    lengths = {*x.shape[-1:], *y.shape[-1:]}
    if not (x.shape and y.shape and lengths <= {2, 3}):
        raise ValueError("a cross product needs vectors of length 2 or 3")
    x, y = _in_space(x), _in_space(y)
    if max(math.prod(x.shape), math.prod(y.shape)) < _MANY_COMPONENTS:
        left, right = (gather(v, positions(v.shape).take(which, -1)) for v, which in zip((x, y), _CROSS))
        terms = apply(np.multiply, left, right)
        result = apply(np.subtract, index(terms, (..., slice(3))), index(terms, (..., slice(3, 6))))
    else:  # more operations, but no gathers
        six = [apply(np.multiply, index(x, (..., i)), index(y, (..., j))) for i, j in zip(*_CROSS)]
        result = stack([apply(np.subtract, *pair) for pair in zip(six, six[3:])], len(six[0].shape))
    if lengths == {2}:
        return wrap(index(result, (..., 2)))
    return fresh(result) if axisc == -1 else np.moveaxis(fresh(result), -1, axisc)


def _axis_last(a: Any, axis: int) -> Value:
    return unwrap_array(a if axis == -1 else np.moveaxis(as_array(a), axis, -1))


def _in_space(x: Value) -> Value:
    if x.shape[-1] == 3:
        return x
    return concatenate([x, np.zeros((*x.shape[:-1], 1), x.dtype)], len(x.shape) - 1)


def _slide(long: Value, short: Value, mode: str) -> Value:
    """The product of `short` with each window of `long`."""
    if len(long.shape) != 1 or len(short.shape) != 1 or not short.shape[0]:
        raise ValueError("convolve and correlate need two vectors that are not empty")
    m = short.shape[0]
    margins = {"valid": (0, 0), "same": (m // 2, (m - 1) // 2), "full": (m - 1, m - 1)}
    if mode not in margins:
        raise ValueError(f"mode must be 'valid', 'same' or 'full', not {mode!r}")
    before, after = (np.zeros(n, long.dtype) for n in margins[mode])
    padded = concatenate([before, long, after]) if before.size else long
    places = np.arange(padded.shape[0] - m + 1)[:, None] + np.arange(m)
    windows = gather(padded, places)
    if before.size and np.logical_not(np.isfinite(primitives.detach(short))).any():
        overlaps = (before.size <= places) & (places < before.size + long.shape[0])
        return primitives.total(windows * np.where(overlaps, short, 0), [1])  # the padding meets no NaN
    return primitives.matmul(windows, short)


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    x, y = unwrap_array(a), unwrap_array(v)
    return fresh(_slide(x, y, mode) if x.shape >= y.shape else index(_slide(y, x, mode), _BACKWARDS))


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    x, y = (z if z.shape else _flat(z) for z in (unwrap_array(a), unwrap_array(v)))
    long, short = (x, y) if x.shape >= y.shape else (y, x)
    return wrap(_slide(long, index(short, _BACKWARDS), mode))


@implements(np.linalg.outer)
def outer_of_vectors(x1: Any, x2: Any, /) -> Any:
    x, y = as_array(x1), as_array(x2)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("numpy.linalg.outer takes two vectors")
    return np.outer(x, y)


@implements(np.linalg.cross)
def cross_in_space(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    if {as_array(x1).shape[axis], as_array(x2).shape[axis]} != {3}:
        raise ValueError("numpy.linalg.cross takes vectors of length 3")
    return cross(x1, x2, axis=axis)


implements(np.linalg.trace)(lambda x, /, *, offset=0, dtype=None: trace(x, offset, -2, -1, dtype))
implements(np.linalg.diagonal)(lambda x, /, *, offset=0: np.diagonal(as_array(x), offset, -2, -1))
implements(np.linalg.matrix_transpose)(lambda x, /: np.matrix_transpose(as_array(x)))
