"""Copies that pick, repeat or shift entries."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from chunkdiff.face.array import plain, unwrap_array, wrap
from chunkdiff.face.functions.arguments import (
    along,
    as_array,
    as_dual,
    axes_of,
    flattened,
    fresh,
    fresh_like,
    inspected,
    setting,
    take_along,
    truth,
    with_axis,
)
from chunkdiff.face.registry import implements
from chunkdiff.primitives import apply, broadcast, cast, concatenate, gather, index, positions, reshape


@implements(np.take)
def take(a: Any, indices: Any, axis: int | None = None, mode: str = "raise") -> Any:
    (x, axis), rows = with_axis(unwrap_array(a), axis), unwrap_array(indices)
    if rows.dtype.kind == "f" and 0 not in rows.shape:
        raise TypeError("numpy.take needs integer indices")
    rows, n = cast(rows, np.dtype(np.intp)), x.shape[axis]
    if mode != "raise":
        rows = inspected(np.take, np.arange(n), rows, mode=mode)
    return fresh(take_along(x, rows, axis))


@implements(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x = unwrap_array(arr)
    return wrap(gather(x, inspected(np.take_along_axis, positions(x.shape), indices, axis=axis)))


@implements(np.compress)
def compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    x, axis = with_axis(unwrap_array(a), axis)
    return fresh(take_along(x, np.arange(x.shape[axis]).compress(plain(truth(condition))), axis))


implements(np.extract)(lambda condition, arr: compress(flattened(truth(condition)), arr))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    x, axis = with_axis(unwrap_array(a), axis)
    return fresh(take_along(x, np.arange(x.shape[axis]).repeat(setting(repeats, "repeats")), axis))


@implements(np.delete)
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    x, axis = with_axis(unwrap_array(arr), axis)
    kept = take_along(x, np.delete(np.arange(x.shape[axis]), setting(obj, "an index")), axis)
    return fresh(kept) if len(x.shape) == 1 else fresh_like(kept, arr, "A")


@implements(np.insert)
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    x = unwrap_array(arr)
    new = unwrap_array(np.full_like(as_dual(values), values, x.dtype))
    where = np.insert(
        positions(x.shape), setting(obj, "an index"), math.prod(x.shape) + positions(new.shape), axis
    )
    return wrap(gather(concatenate([flattened(x), flattened(new)]), where))


@implements(np.resize)
def resize(a: Any, new_shape: Any) -> Any:
    x = unwrap_array(a)
    return wrap(
        np.zeros(new_shape, x.dtype) if 0 in x.shape else gather(x, np.resize(positions(x.shape), new_shape))
    )


@implements(np.tile)
def tile(A: Any, reps: Any) -> Any:
    x, counts = unwrap_array(A), np.atleast_1d(setting(reps, "reps")).tolist()
    pairs = list(
        zip([1] * (len(x.shape) - len(counts)) + counts, (1,) * (len(counts) - len(x.shape)) + x.shape)
    )
    spread = broadcast(reshape(x, sum(((1, n) for _, n in pairs), ())), sum(pairs, ()))
    return fresh(reshape(spread, tuple(count * n for count, n in pairs)))


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    whole = unwrap_array(a)
    x, shift, axis = (
        flattened(whole) if axis is None else whole,
        setting(shift, "shift"),
        0 if axis is None else axis,
    )
    for steps, i in [(shift, axis)] if type(shift) is type(axis) is int else np.broadcast(shift, axis):
        i = normalize_axis_index(i, len(x.shape))
        cut = -int(steps) % (x.shape[i] or 1)
        x = concatenate([index(x, along(i, cut, None)), index(x, along(i, None, cut))], i)
    return wrap(reshape(x, whole.shape)) if x.shape != whole.shape else fresh_like(x, a)


def _shifted(x: Any, axes: Any, sign: int) -> Any:
    x = as_dual(x)
    axes = axes_of(x, axes)
    return roll(x, [sign * (x.shape[i] // 2) for i in axes], axes)


implements(np.fft.fftshift)(lambda x, axes=None: _shifted(x, axes, 1))
implements(np.fft.ifftshift)(lambda x, axes=None: _shifted(x, axes, -1))


@implements(np.diagflat)
def diagflat(v: Any, k: int = 0) -> Any:
    x = flattened(unwrap_array(v))
    return wrap(gather(concatenate([np.zeros(1, x.dtype), x]), np.diag(1 + positions(x.shape), k)))


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    v = as_dual(v)
    if v.ndim not in (1, 2):
        raise ValueError("numpy.diag takes a vector or a matrix")
    return diagflat(v, k) if v.ndim == 1 else np.diagonal(v, k)


def _triangle(m: Any, k: int, lower: bool) -> Any:
    x = unwrap_array(m)
    keep = np.tril(np.ones(x.shape[-2:], bool), k) == lower
    return wrap(apply(np.where, keep, x, x.dtype.type(0)))


implements(np.tril)(lambda m, k=0: _triangle(m, k, True))
implements(np.triu)(lambda m, k=0: _triangle(m, k - 1, False))


@implements(np.trim_zeros)
def trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    filt = as_array(filt)
    if filt.ndim != 1:
        raise TypeError("numpy.trim_zeros takes only a vector with a dual")
    nonzero = plain(truth(filt))
    start = len(filt) - len(np.trim_zeros(nonzero, "f")) if "f" in trim.lower() else 0
    return filt[start : start + len(np.trim_zeros(nonzero, trim))]
