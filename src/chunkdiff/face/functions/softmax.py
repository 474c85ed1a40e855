"""softmax, log_softmax and logsumexp, for SciPy's functions and for chunkdiff's own."""

from typing import Any

import numpy as np
import scipy.special as sp
from numpy.lib.array_utils import normalize_axis_tuple

from chunkdiff.face.array import floating, is_differentiated, unwrap, unwrap_array, wrap, wrap_array
from chunkdiff.face.functions.arguments import Axes
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Value, apply, broadcast, cast, detach, reduce, reshape, restate, total
from chunkdiff_kernels.rules import arithmetic

_SATURATED = 1 + 2.0**-9  # below this sum of weights, 1 - p of the largest entry loses three digits


def _prepared(x: Any, axis: Any) -> tuple[Value, Axes]:
    value = unwrap_array(x)
    rank = len(value.shape)
    axes = tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)
    return cast(value, floating(value.dtype)), axes


def _anywhere(mask: Value) -> bool:
    return bool(reduce(np.logical_or, mask, range(len(mask.shape))))


def _shift(x: Value, axes: Axes) -> tuple[Value, bool]:
    """The largest entries, and whether all slices are ordinary: finite, and not ruled by one entry.

    The results do not depend on the shift, so an ordinary one needs no derivative. With one, the
    largest entry's tangent is exactly zero, and the tiny slopes of a saturated slice survive.
    """
    top = reduce(np.maximum, x, axes, keepdims=True)
    with np.errstate(invalid="ignore"):
        weights = np.exp(detach(x) - top)
    sums = total(weights, axes, keepdims=True)
    if 0 in sums.shape or reduce(np.minimum, sums, range(len(sums.shape))) > _SATURATED:
        return top, True
    alone = total(np.sign(weights), axes, keepdims=True) == 1  # as in the first row of a causal mask
    if not _anywhere(np.logical_not((sums > _SATURATED) | alone)):
        return top, True
    return unwrap(np.max(wrap_array(x), axes, keepdims=True)) if is_differentiated(x) else top, False


def _shifted(x: Value, axes: Axes) -> Value:
    top, ordinary = _shift(x, axes)
    if ordinary:
        return x - top
    # Compiled code adds the two tangents up too late for a sole largest entry to cancel exactly.
    wins = detach(x) - detach(top) == 0
    return np.where(wins & (total(cast(wins, x.dtype), axes, keepdims=True) == 1), 0, x - top)


@implements(sp.softmax)
def softmax(x: Any, axis: Any = None) -> Any:
    value, axes = _prepared(x, axis)
    weights = np.exp(_shifted(value, axes))
    return wrap(weights / total(weights, axes, keepdims=True))


@implements(sp.log_softmax)
def log_softmax(x: Any, axis: Any = None) -> Any:
    value, axes = _prepared(x, axis)
    shifted = _shifted(value, axes)
    return wrap(shifted - np.log(total(np.exp(shifted), axes, keepdims=True)))


def _unweighted(x: Value, axes: Axes) -> Value:
    top, ordinary = _shift(x, axes)
    if ordinary:
        return np.log(total(np.exp(x - top), axes, keepdims=True)) + top
    wins = detach(x) == detach(top)
    with np.errstate(invalid="ignore"):  # infinite entries tie, as in logaddexp
        weights = np.exp(np.where(wins & np.isinf(detach(top)), 0, x - top))
    rest = total(detach(weights) - cast(wins, x.dtype), axes, keepdims=True)
    rest = rest + (total(cast(wins, x.dtype), axes, keepdims=True) - 1)
    return restate(np.log1p(rest), np.log(total(weights, axes, keepdims=True))) + top


def _weighted(x: Value, b: Value, axes: Axes) -> tuple[Value, Value]:
    """The shift, and the sum of b exp(x - shift). A zero weight removes its entry but keeps its own slope."""
    top = reduce(np.maximum, np.where(detach(b) == 0, -np.inf, detach(x)), axes, keepdims=True)
    top = np.where(np.isfinite(top), top, 0)
    return top, total(apply(arithmetic.gate, b, np.exp(x - top)), axes, keepdims=True)


@implements(sp.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    if b is not None:
        a, b = unwrap_array(a), unwrap(b)
        like = detach(a) + detach(b)
        a, b = (broadcast(cast(each, floating(like.dtype)), like.shape) for each in (a, b))
    x, axes = _prepared(a, axis)
    if not all(x.shape):
        return sp.logsumexp(np.zeros(x.shape, x.dtype), axis, None, keepdims, return_sign)
    if b is None:
        result = _unweighted(x, axes)
        results = [result, cast(detach(result) != -np.inf, x.dtype)] if return_sign else [result]
    else:
        with np.errstate(all="ignore"):
            top, sums = _weighted(x, b, axes)
            results = [np.log(abs(sums)) + top, np.sign(sums)] if return_sign else [np.log(sums) + top]
    if not keepdims:
        results = [
            reshape(each, tuple(n for i, n in enumerate(x.shape) if i not in axes)) for each in results
        ]
    return tuple(map(wrap, results)) if return_sign else wrap(results[0])
