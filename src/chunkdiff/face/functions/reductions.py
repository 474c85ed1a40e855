"""Sums, means and extremes."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from chunkdiff.face.array import DualArray, is_differentiated, unwrap, wrap
from chunkdiff.face.registry import implements
from chunkdiff.primitives import cast, chain, detach, reduce, reshape, restate, total


def axes_of(a: Any, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


@implements(np.sum)
def sum_(a: DualArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    return wrap(total(unwrap(a), axes_of(a, axis), keepdims))


@implements(np.mean)
def mean(a: DualArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    return sum_(a, axis, keepdims=keepdims) / math.prod(a.shape[i] for i in axes_of(a, axis))


def _extreme(ufunc: np.ufunc, a: DualArray, axis: Any, keepdims: bool) -> Any:
    x, axes = unwrap(a), axes_of(a, axis)
    best = reduce(ufunc, x, axes, keepdims=True)
    if is_differentiated(x):
        wins = cast(detach(x) == best, x.dtype)
        with np.errstate(invalid="ignore"):  # nothing equals a NaN, and then every share is NaN
            shares = wins / total(wins, axes, keepdims=True)
        best = restate(best, total(chain(shares, None, x), axes, keepdims=True))
    return wrap(best if keepdims else reshape(best, tuple(n for i, n in enumerate(x.shape) if i not in axes)))


@implements(np.max, np.amax)
def max_(a: DualArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.maximum, a, axis, keepdims)


@implements(np.min, np.amin)
def min_(a: DualArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.minimum, a, axis, keepdims)
