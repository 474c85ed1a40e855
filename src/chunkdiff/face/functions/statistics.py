"""Means, spreads, covariances and counts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import FLOAT64, plain, unwrap, unwrap_array, wrap
from chunkdiff.face.functions.arguments import (
    Axes,
    as_array,
    axes_of,
    converted,
    flattened,
    floats,
    inspected,
    setting,
    truth,
)
from chunkdiff.face.functions.reductions import masked, not_nan, reduced_shape
from chunkdiff.face.registry import implements
from chunkdiff.primitives import ScatterAdd, Value, apply, bind, broadcast, cast, reshape, total


def _average(x: Value, axes: Axes, where: Any, ddof: Any = 0, skips_nans: bool = False) -> Value:
    """The sum of the entries in `where` over their count less `ddof`, with the axes kept."""
    if where is True:
        count = max(math.prod([x.shape[i] for i in axes]) - ddof, 0)
    else:
        count = total(cast(broadcast(truth(where), x.shape), x.dtype), axes, keepdims=True)
        if ddof:
            count = np.where(count > ddof, count - ddof, np.nan if skips_nans else 0)
    return apply(np.divide, total(masked(x, where, 0), axes, keepdims=True), count)


def _mean(skips_nans: bool) -> Callable[..., Any]:
    def handler(
        a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False, *, where: Any = True
    ) -> Any:
        x = floats(a) if dtype is None else converted(unwrap_array(a), dtype)
        axes = axes_of(x, axis)
        result = cast(_average(x, axes, not_nan(x, where) if skips_nans else where), x.dtype)
        return wrap(result if keepdims else reshape(result, reduced_shape(x, axes, False)))

    return handler


def _spread(skips_nans: bool, root: bool) -> Callable[..., Any]:
    def handler(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        ddof: Any = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: Any = None,
    ) -> Any:
        if correction is not None and ddof:
            raise ValueError("ddof and correction cannot both be given")
        ddof = ddof if correction is None else correction
        ddof = ddof if type(ddof) is int else float(setting(ddof, "ddof"))
        x = converted(floats(a), dtype)
        axes, where = axes_of(x, axis), not_nan(x, where) if skips_nans else where
        centre = _average(x, axes, where) if mean is None else unwrap(mean)
        result = _average(apply(np.square, apply(np.subtract, x, centre)), axes, where, ddof, skips_nans)
        result = apply(np.sqrt, result) if root else result
        return wrap(result if keepdims else reshape(result, reduced_shape(x, axes, False)))

    return handler


implements(np.mean)(_mean(False))
implements(np.nanmean)(_mean(True))
implements(np.var)(_spread(False, False))
implements(np.nanvar)(_spread(True, False))
implements(np.std)(_spread(False, True))
implements(np.nanstd)(_spread(True, True))


@implements(np.average)
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = as_array(a)
    axes = axes_of(a, axis)
    if weights is None:
        result = np.mean(a, axes, keepdims=keepdims)
        scale = result.dtype.type(math.prod(a.shape[i] for i in axes))
    else:
        weights = as_array(weights)
        if weights.shape != a.shape:
            if axis is None:
                raise TypeError("axis must be given when the shapes of a and weights differ")
            if weights.shape != tuple(a.shape[i] for i in axes):
                raise ValueError("the shape of weights must be that of a along the given axis")
            spread = [n if i in axes else 1 for i, n in enumerate(a.shape)]
            weights = weights.transpose(np.argsort(axes)).reshape(spread)
        weights = weights.astype(np.result_type(floats(a).dtype, weights.dtype), copy=False)
        scale = np.sum(weights, axes, keepdims=keepdims)
        if np.any(scale == 0):
            raise ZeroDivisionError("the weights sum to zero")
        result = np.sum(a * weights, axes, keepdims=keepdims) / scale
    return (result, np.broadcast_to(scale, result.shape).copy()[()]) if returned else result


@implements(np.cov)
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    parts = [as_array(part) for part in (m, y) if part is not None]
    if any(part.ndim > 2 for part in parts):
        raise ValueError("cov takes arrays of at most 2 dimensions")
    dtype = np.result_type(*parts, FLOAT64) if dtype is None else dtype
    rows = [np.atleast_2d(part if rowvar else part.T) for part in parts]
    if y is not None and parts[1].shape[:-1] == (1,):
        rows[1] = parts[1]  # NumPy never turns a second operand of one row
    x = np.concatenate(rows, dtype=dtype)
    ddof = int(not bias) if ddof is None else ddof
    given = [as_array(each).astype(float) for each in (fweights, aweights) if each is not None]
    if any(np.any(each < 0) for each in given):
        raise ValueError("the weights of cov cannot be negative")
    weights: Any = math.prod(given) if given else None
    centred = x - np.average(x, 1, weights, keepdims=True)
    if weights is None:
        return np.squeeze(centred @ centred.T / max(x.shape[1] - ddof, 0))
    lost = 1 if aweights is None else np.average(given[-1], weights=weights)
    return np.squeeze(centred @ (centred * weights).T / np.maximum(np.sum(weights) - ddof * lost, 0))


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.ndim:
        return c / c
    spread = np.sqrt(np.diagonal(c))
    return np.clip(c / spread[:, None] / spread, -1, 1)


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    bins = plain(x, "counting with it in numpy.bincount", "convert it with `astype(int)`")
    counts = np.bincount(bins, minlength=minlength)
    if weights is None:
        return counts
    amounts = cast(unwrap_array(weights), FLOAT64)
    if amounts.shape != bins.shape:
        raise ValueError("bincount needs one weight for each entry")
    return wrap(bind(ScatterAdd(len(counts)), amounts, bins.astype(np.intp)))


def _bin_numbers(x: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Counted from 1, with a spare bin at either end for what lies outside. The last edge lies inside."""
    return np.searchsorted(edges, x, "right") - (x == edges[-1])


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        raise TypeError(f"numpy.histogram does not take bins={bins!r} with a dual")
    a, edges = np.ravel(as_array(a)), as_array(bins)
    if not edges.ndim:
        low, high = (np.min(a), np.max(a)) if range is None else range
        margin = 0.5 * bool(low == high)
        edges = np.linspace(low - margin, high + margin, bins + 1, dtype=floats(a).dtype)
    if np.any(np.diff(edges) < 0):
        raise ValueError("the edges of a histogram must increase")
    amounts = np.ones(a.size, np.intp) if weights is None else flattened(unwrap_array(weights))
    counts = wrap(bind(ScatterAdd(len(edges) + 1), amounts, inspected(_bin_numbers, a, edges)))[1:-1]
    return counts / np.diff(edges).astype(float) / np.sum(counts) if density else counts, edges
