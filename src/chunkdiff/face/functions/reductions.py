"""Sums, products and extremes, whole or running, with and without NaNs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import is_differentiated, unwrap_array, wrap
from chunkdiff.face.functions.arguments import Axes, along, axes_of, converted, truth, with_axis
from chunkdiff.face.registry import implements
from chunkdiff.modes.forward import Forward
from chunkdiff.primitives import (
    Cumsum,
    Traced,
    Value,
    all_finite,
    apply,
    bind,
    broadcast,
    cast,
    chain,
    concatenate,
    detach,
    gather,
    index,
    positions,
    reduce,
    reshape,
    restate,
    total,
    transpose,
)


def reduced_shape(x: Value, axes: Axes, keepdims: bool) -> tuple[int, ...]:
    return tuple([1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes])


def as_rows(x: Value, axes: Axes) -> Value:
    """A matrix with one row for each result of a reduction."""
    kept = [i for i in range(len(x.shape)) if i not in axes]
    sizes = [math.prod(x.shape[i] for i in group) for group in (kept, axes)]
    return reshape(transpose(x, [*kept, *axes]), tuple(sizes))


def masked(x: Value, where: Any, fill: Any) -> Value:
    """`x`, with `fill` for the entries that `where` leaves out."""
    return x if where is True else apply(np.where, broadcast(truth(where), x.shape), x, x.dtype.type(fill))


def not_nan(x: Value, where: Any = True) -> Value:
    numbers = detach(x)
    return numbers == numbers if where is True else (numbers == numbers) & truth(where)


def _terms(a: Any, dtype: Any) -> Value:
    """`a` in the dtype that NumPy adds or multiplies it in."""
    x = unwrap_array(a)
    if dtype is None and x.dtype.kind != "f":
        dtype = np.uint if x.dtype.kind == "u" else np.int_
    return converted(x, dtype)


def _joined(ufunc: np.ufunc, result: Value, initial: Any) -> Any:
    return wrap(
        result if initial is None else apply(ufunc, result, cast(unwrap_array(initial), result.dtype))
    )


@implements(np.sum)
def sum_(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = masked(_terms(a, dtype), where, 0)
    return _joined(np.add, cast(total(x, axes_of(x, axis), keepdims), x.dtype), initial)


@implements(np.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = masked(_terms(a, dtype), where, 1)
    axes = axes_of(x, axis)
    result = cast(reduce(np.multiply, x, axes, keepdims), x.dtype)
    if is_differentiated(x) and 0 not in x.shape:
        with np.errstate(all="ignore"):
            result = restate(result, reshape(_pairwise_products(as_rows(x, axes)), result.shape))
    return _joined(np.multiply, result, initial)


def _pairwise_products(rows: Value) -> Value:
    """The product of each row. Its derivative never divides, so it is right at zeros."""
    n = rows.shape[1]
    if n == 1:
        return rows
    pairs = _pairwise_products(index(rows, along(1, 0, n - 1, 2)) * index(rows, along(1, 1, n, 2)))
    return pairs * index(rows, along(1, n - 1, n)) if n % 2 else pairs


def _winners(x: Value, best: Value, axes: Axes) -> Value:
    """`best`, with the mean derivative of the entries that equal it."""
    wins = detach(x) == best
    # Without ties, picking the winners is cheaper than weighing every entry.
    if type(x) is Forward and x.is_flat() and np.count_nonzero(wins) == best.size and all_finite(best):
        if axes == (len(x.shape) - 1,):
            return gather(x, wins.ravel().nonzero()[0].reshape(best.shape))
        return gather(x, as_rows(positions(x.shape), axes)[as_rows(wins, axes)].reshape(best.shape))
    wins = cast(wins, x.dtype)
    with np.errstate(invalid="ignore"):  # nothing equals a NaN, and then every share is NaN
        shares = wins / total(wins, axes, keepdims=True)
        return restate(best, total(chain(shares, None, x), axes, keepdims=True))


def _extreme(ufunc: np.ufunc, loser: float) -> Callable[..., Any]:
    def handler(
        a: Any, axis: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        x = unwrap_array(a)
        axes = axes_of(x, axis)
        shape = reduced_shape(x, axes, keepdims)
        if initial is not None:
            fill = loser if x.dtype.kind == "f" else initial
            if 0 in x.shape:
                return _joined(ufunc, np.full(shape, fill, x.dtype), initial)
            x = masked(x, where, fill)
        elif where is not True:
            raise ValueError(f"{ufunc.__name__} has no identity, so `where` needs `initial`")
        best = reduce(ufunc, x, axes, keepdims=True)
        return _joined(
            ufunc, reshape(_winners(x, best, axes) if is_differentiated(x) else best, shape), initial
        )

    return handler


max_ = implements(np.max, np.amax)(_extreme(np.maximum, -np.inf))
min_ = implements(np.min, np.amin)(_extreme(np.minimum, np.inf))
implements(np.nanmax)(_extreme(np.fmax, np.nan))
implements(np.nanmin)(_extreme(np.fmin, np.nan))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return max_(a, axis, keepdims) - min_(a, axis, keepdims)


@implements(np.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    x, axis = with_axis(_terms(a, dtype), axis)
    return wrap(cast(bind(Cumsum(axis), x), x.dtype))


@implements(np.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    x, axis = with_axis(_terms(a, dtype), axis)
    running, span = x, 1
    while span < x.shape[axis]:  # each round doubles the span of the products, and nothing is divided
        later = index(running, along(axis, span, None)) * index(running, along(axis, None, -span))
        running, span = concatenate([index(running, along(axis, None, span)), later], axis), 2 * span
    numbers = detach(x)
    return wrap(
        running if isinstance(numbers, Traced) else restate(np.cumprod(numbers, axis, x.dtype), running)
    )


def _skipping_nans(handler: Callable[..., Any], identity: int) -> Callable[..., Any]:
    def skipping(a: Any, *args: Any, **options: Any) -> Any:
        x = unwrap_array(a)
        return handler(masked(x, not_nan(x), identity), *args, **options)

    return skipping


def _cumulative(handler: Callable[..., Any], identity: int) -> Callable[..., Any]:
    def running(
        x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
    ) -> Any:
        if axis is None and len(unwrap_array(x).shape) > 1:
            raise ValueError("an array with more than one dimension needs `axis`")
        result = handler(x, axis, dtype)
        if not include_initial:
            return result
        first = np.full(reduced_shape(result, axes_of(result, axis), True), identity, result.dtype)
        return np.concatenate([first, result], axis or 0)

    return running


implements(np.nansum)(_skipping_nans(sum_, 0))
implements(np.nanprod)(_skipping_nans(prod, 1))
implements(np.nancumsum)(_skipping_nans(cumsum, 0))
implements(np.nancumprod)(_skipping_nans(cumprod, 1))
implements(np.cumulative_sum)(_cumulative(cumsum, 0))
implements(np.cumulative_prod)(_cumulative(cumprod, 1))
