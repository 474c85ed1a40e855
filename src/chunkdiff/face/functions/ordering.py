"""Sorting, searching and order statistics. NumPy finds the positions; derivatives follow the entries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import plain, unwrap_array, wrap
from chunkdiff.face.functions.arguments import as_array, axes_of, floats, fresh_like, inspected, setting
from chunkdiff.face.functions.reductions import as_rows, reduced_shape
from chunkdiff.face.registry import implements
from chunkdiff.primitives import cast, gather, positions, reshape
from chunkdiff_kernels.executor.searches import ARGMAX, ARGMIN, ARGSORT, LEFT, RIGHT


def _best_position(function: Callable[..., Any], native: Any) -> Callable[..., Any]:
    def handler(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        is_last = len(unwrap_array(a).shape) == 1 if axis is None else _is_last(a, axis)
        loop = native if is_last and not keepdims else None
        return wrap(inspected(function, a, native=loop, axis=axis, keepdims=keepdims))

    return handler


def _is_last(a: Any, axis: Any) -> bool:
    rank = len(unwrap_array(a).shape)
    return rank > 0 and axis in (-1, rank - 1)


for _function, _loop in {
    np.argmax: ARGMAX,
    np.argmin: ARGMIN,
    np.nanargmax: None,
    np.nanargmin: None,
}.items():
    implements(_function)(_best_position(_function, _loop))


def _in_order(x: np.ndarray, by: Callable[..., Any], axis: int | None, **options: Any) -> np.ndarray:
    return np.take_along_axis(positions(x.shape), by(x, axis=axis, **options), axis)


def _picked(a: Any, where: Any, axis: int | None) -> Any:
    entries = gather(unwrap_array(a), where)
    return wrap(entries) if axis is None else fresh_like(entries, a)


def _hashable(kth: Any) -> tuple[int, ...]:
    return tuple(np.ravel(setting(kth, "kth")).tolist())


@implements(np.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    return wrap(inspected(np.argsort, a, axis=axis, kind=kind, order=order, stable=stable))


@implements(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None) -> Any:
    if kind is None:
        stable = True  # tied entries keep their own derivatives
    if stable and order is None and _is_last(a, axis):
        within = inspected(np.argsort, a, native=ARGSORT, stable=True)
        return _picked(a, within + positions(within.shape)[..., :1], axis)
    where = inspected(_in_order, a, by=np.argsort, axis=axis, kind=kind, order=order, stable=stable)
    return _picked(a, where, axis)


@implements(np.argpartition)
def argpartition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None) -> Any:
    return wrap(inspected(np.argpartition, a, kth=_hashable(kth), axis=axis, kind=kind, order=order))


@implements(np.partition)
def partition(a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None) -> Any:
    where = inspected(_in_order, a, by=np.argpartition, axis=axis, kth=_hashable(kth), kind=kind, order=order)
    return _picked(a, where, axis)


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Any:
    return wrap(inspected(np.lexsort, keys, axis=axis))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    return wrap(insertion_points(a if sorter is None else as_array(a)[sorter], v, side))


def insertion_points(knots: Any, x: Any, side: str) -> Any:
    return inspected(np.searchsorted, knots, x, native=RIGHT if side == "right" else LEFT, side=side)


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    return wrap(inspected(np.digitize, x, bins, right=right))


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    return wrap(
        inspected(np.isin, element, test_elements, assume_unique=assume_unique, invert=invert, kind=kind)
    )


def _groups(x: np.ndarray, **options: Any) -> np.ndarray:
    return np.unique(x, return_inverse=True, **options)[1]


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,  # False allows any order
) -> Any:
    """Each value has the derivative of its first occurrence."""
    groups = np.array(plain(inspected(_groups, ar, axis=axis, equal_nan=equal_nan)))
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    values = np.take(as_array(ar), firsts, axis)
    extras = [
        *[firsts] * bool(return_index),
        *[groups] * bool(return_inverse),
        *[counts] * bool(return_counts),
    ]
    return (values, *extras) if extras else values


def _named_unique(function: Callable[..., Any], *wanted: bool) -> None:
    implements(function)(lambda x: type(function([0]))(*unique(x, *wanted, equal_nan=False)))  # type: ignore[misc]


_named_unique(np.unique_all, True, True, True)
_named_unique(np.unique_inverse, False, True)
_named_unique(np.unique_counts, False, False, True)
implements(np.unique_values)(lambda x: unique(x, equal_nan=False))
implements(np.union1d)(lambda ar1, ar2: unique(np.concatenate([as_array(ar1), as_array(ar2)], axis=None)))


def _neighbours(
    rows: np.ndarray, q: np.ndarray, function: Callable[..., Any], method: str
) -> tuple[Any, ...]:
    """The positions of the two entries that each quantile lies between, and how far along it lies.

    NumPy's quantile of the ranks gives these, by any method. A NaN result picks a NaN, which sorts last.
    """
    order = np.argsort(rows, stable=True)
    ranks = np.where(np.isnan(rows), np.nan, np.argsort(order))
    rank = np.nan_to_num(function(ranks, q, axis=1, method=method), nan=rows.shape[1] - 1)
    flat, starts = np.take_along_axis(positions(rows.shape), order, 1).ravel(), positions(rows.shape)[:, 0]
    return flat[starts + np.floor(rank).astype(int)], flat[starts + np.ceil(rank).astype(int)], rank % 1


def _between(function: Callable[..., Any], a: Any, q: Any, axis: Any, method: str, keepdims: bool) -> Any:
    x = floats(a)
    axes = axes_of(x, axis)
    rows, shape = as_rows(x, axes), np.shape(q) + reduced_shape(x, axes, keepdims)
    if 0 in rows.shape:
        return np.full(shape, np.nan, x.dtype), np.full(shape, np.nan, x.dtype), np.zeros(shape)
    low, high, part = inspected(_neighbours, rows, q, function=function, method=method)
    return [reshape(each, shape) for each in (gather(rows, low), gather(rows, high), part)]


def _median(function: Callable[..., Any]) -> Callable[..., Any]:
    # `overwrite_input` only permits a change, here and below.
    def handler(a: Any, axis: Any = None, overwrite_input: bool = False, keepdims: bool = False) -> Any:
        low, high, part = _between(function, a, 0.5, axis, "linear", keepdims)
        return wrap(np.where(part == 0, low, (low + high) / 2))

    return handler


def _quantile(function: Callable[..., Any]) -> Callable[..., Any]:
    def handler(
        a: Any,
        q: Any,
        axis: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        q = setting(q, f"q of numpy.{function.__name__}")
        dtype = function(np.zeros(1, unwrap_array(a).dtype), q, method=method).dtype
        low, high, part = (cast(each, dtype) for each in _between(function, a, q, axis, method, keepdims))
        gap = high - low
        return wrap(np.where(part == 0, low, np.where(part < 0.5, low + gap * part, high - gap * (1 - part))))

    return handler


implements(np.median)(_median(np.quantile))
implements(np.nanmedian)(_median(np.nanquantile))
for _statistic in (np.quantile, np.nanquantile, np.percentile, np.nanpercentile):
    implements(_statistic)(_quantile(_statistic))
