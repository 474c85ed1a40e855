"""Choose the order of each new buffer's axes, so that inner loops are long and contiguous."""

from collections.abc import Sequence

import numpy as np

from chunkdiff.compiler.lowering.instructions import Code, varying
from chunkdiff.compiler.lowering.views import View, array_at, constant_view, merged_axes, packed
from chunkdiff.primitives import Shape

_SHORT, _LONG = 6, 32  # entries along an axis


class Layouts:
    def __init__(self, code: Code, across: bool) -> None:
        """With `across`, the samples of a tile lie side by side; otherwise one after another."""
        self.code, self.across = code, across
        self._turned: dict[tuple[View, Shape, int], View] = {}

    def new(self, shape: Shape, dtype: np.dtype, inner: int | None = None) -> View:
        """In C order, but for the samples, and for an axis that is to be innermost."""
        if inner is None and (self.across or shape[-1] == 1):
            return packed(shape, dtype.itemsize)
        order = sorted(range(len(shape)), key=lambda axis: (axis == inner, axis < len(shape) - 1))
        view = packed(tuple([shape[axis] for axis in order]), dtype.itemsize)
        return view.strided([view.strides[order.index(axis)] for axis in range(len(shape))])

    def inner_axis(self, shape: Shape, sources: Sequence[View]) -> int | None:
        """A long axis, if loops in C order would be short, as on a list of points in space."""
        if self.across or len(shape) < 3 or (longest := max(shape[:-1])) < _LONG:
            return None
        axes = merged_axes(shape[:-1], [view.strides for view in (packed(shape, 1), *sources)])
        return shape.index(longest) if axes[-1][0] < _SHORT else None

    def turned(self, view: View, shape: Shape, dtype: np.dtype, inner: int | None) -> View:
        """`view`, or a copy of it that is contiguous along `inner`."""
        if inner is None or view.strides[inner] in (0, dtype.itemsize) or view.step or 0 in shape:
            return view
        key = (view, shape := varying(shape, [view]), self.code.part)
        if key not in self._turned:
            if view.buffer.array is None:
                self._turned[key] = self.new(shape, dtype, inner)
                self.code.copy(self._turned[key], view, shape, dtype)
            else:
                self._turned[key] = turned_constant(view, shape, dtype, inner, -1)
        return self._turned[key]


def turned_constant(view: View, shape: Shape, dtype: np.dtype, axis: int, place: int) -> View:
    """A copy whose `axis` is outermost in memory if `place` is 0, or innermost if it is -1."""
    entries = array_at(view.buffer.offset + view.offset, shape, view.strides, dtype)
    copy = constant_view(np.moveaxis(np.moveaxis(entries, axis, place).copy(), place, axis))
    return copy.strided(copy.strides[:-1])
