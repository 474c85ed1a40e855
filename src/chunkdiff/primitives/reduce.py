"""Reductions, and the running sum."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.primitives.rearrange import Sum, index, reshape
from chunkdiff.primitives.traced import Linear, Primitive, Value, bind, detach, shape_of
from chunkdiff_kernels.direct.rows import accumulate

_MANY_COLUMNS, _MANY_ENTRIES = 8, 1024
_REALS = (np.dtype(np.float64), np.dtype(np.float32))


@dataclass(slots=True, unsafe_hash=True)
class Reduce(Primitive):
    """A reduction that keeps its axes and has no derivative, such as the value of a maximum."""

    ufunc: np.ufunc
    axes: tuple[int, ...]

    def evaluate(self, x: Any) -> Any:
        return self.ufunc.reduce(x, self.axes, keepdims=True)


@dataclass(slots=True, unsafe_hash=True)
class Cumsum(Linear):
    axis: int

    def evaluate(self, x: Any) -> Any:
        shape = shape_of(x)
        columns = math.prod(shape[self.axis + 1 :])
        if (
            columns < _MANY_COLUMNS
            or x.size < _MANY_ENTRIES
            or not (x.flags.c_contiguous and x.dtype in _REALS)
        ):
            return np.cumsum(x, self.axis)
        sums = x.copy()
        accumulate(sums.reshape(-1, shape[self.axis], columns))
        return sums

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        backwards = (*[slice(None)] * self.axis, slice(None, None, -1))
        return index(bind(self, index(cotangent, backwards)), backwards)


def total(x: Value, axes: Iterable[int], keepdims: bool = False) -> Value:
    axes = tuple(axes)
    return _dropped(bind(Sum(axes), x), axes, keepdims)


def reduce(ufunc: np.ufunc, x: Value, axes: Iterable[int], keepdims: bool = False) -> Value:
    """`ufunc.reduce` of the values of `x`, without derivatives."""
    axes = tuple(axes)
    return _dropped(bind(Reduce(ufunc, axes), detach(x)), axes, keepdims)


def _dropped(x: Value, axes: tuple[int, ...], keepdims: bool) -> Value:
    if keepdims:
        return x
    shape = shape_of(x)
    return reshape(
        x, () if len(axes) == len(shape) else tuple([n for i, n in enumerate(shape) if i not in axes])
    )
