"""Views and copies that change an array's shape or layout."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from chunkdiff.face.array import DualArray, unwrap, wrap_array
from chunkdiff.face.cell import laid_out
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Broadcast, Reshape, Transpose, bind
from chunkdiff.primitives.rearrange import memory_order


@implements(np.transpose)
def transpose(a: DualArray, axes: Sequence[int] | None = None) -> DualArray:
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return a._view(Transpose(order))


@implements(np.reshape)
def reshape(a: DualArray, shape: Any, order: str = "C", *, copy: bool | None = None) -> DualArray:
    layout = a._layout()
    if order == "F" or (order == "A" and np.isfortran(layout)):
        return transpose(reshape(transpose(a), np.atleast_1d(shape)[::-1], copy=copy))
    reshaped = layout.reshape(shape, order=order, copy=copy)  # type: ignore[call-overload]
    if not copy and (layout.flags.c_contiguous or np.may_share_memory(reshaped, layout)):
        return a._view(Reshape(reshaped.shape))
    return wrap_array(laid_out(bind(Reshape(reshaped.shape), unwrap(a)), range(reshaped.ndim)))


@implements(np.broadcast_to)
def broadcast_to(array: DualArray, shape: Any, subok: bool = False) -> DualArray:
    return array._view(Broadcast(np.broadcast_shapes(shape)))


def axis_order(a: DualArray, order: str | None) -> list[int]:
    """The axes from outermost to innermost in memory, for NumPy's `order` letter."""
    layout, axes = a._layout(), list(range(a.ndim))
    if order in ("K", None):
        return memory_order(layout)
    if order not in ("A", "C", "F"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    return axes[::-1] if order == "F" or (order == "A" and np.isfortran(layout)) else axes


@implements(np.copy)
def copy(a: DualArray, order: str = "K", subok: bool = False) -> DualArray:
    return wrap_array(laid_out(unwrap(a), axis_order(a, order)))


@implements(np.ravel)
def ravel(a: DualArray, order: str = "C") -> DualArray:
    turned = a if order == "C" else transpose(a, axis_order(a, order))
    return reshape(turned, -1, copy=None if turned._layout().flags.c_contiguous else True)
