"""Reductions, and the running sum."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.primitives.rearrange import Sum, index, reshape
from chunkdiff.primitives.traced import Linear, Primitive, Value, bind, detach, shape_of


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
        return np.cumsum(x, self.axis)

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
    return x if keepdims else reshape(x, tuple([n for i, n in enumerate(shape_of(x)) if i not in axes]))
