"""Views and copies that change an array's shape or layout."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from chunkdiff.face.array import DualArray, DualScalar, Window, unwrap, wrap_array
from chunkdiff.face.cell import laid_out
from chunkdiff.face.functions.arguments import as_array, as_dual, axis_order, setting
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Broadcast, Index, Reshape, Transpose, bind


@implements(np.transpose)
def transpose(a: Any, axes: Sequence[int] | None = None) -> DualArray:
    a = as_dual(a)
    order = tuple(range(a.ndim))[::-1] if axes is None else normalize_axis_tuple(axes, a.ndim)
    return a if isinstance(a, DualScalar) else a._view(Transpose(order))


def _permuting(function: Callable[..., Any]) -> None:
    @implements(function)
    def handler(a: Any, *args: Any, **options: Any) -> DualArray:
        a = as_dual(a)
        numbered = np.empty(range(a.ndim))  # each axis is as long as its number
        return a._view(Transpose(function(numbered, *args, **options).shape))


for _function in (np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose):
    _permuting(_function)


@implements(np.reshape)
def reshape(
    a: Any, shape: Any = None, order: str = "C", *, newshape: Any = None, copy: bool | None = None
) -> DualArray:
    a, shape = as_dual(a), newshape if shape is None else shape
    layout = a._layout()
    if order == "F" or (order == "A" and np.isfortran(layout)):
        return transpose(reshape(transpose(a), np.atleast_1d(setting(shape, "a shape"))[::-1], copy=copy))
    reshaped = layout.reshape(shape, order=order, copy=copy)  # type: ignore[call-overload]
    if not copy and (layout.flags.c_contiguous or np.may_share_memory(reshaped, layout)):
        return a._view(Reshape(reshaped.shape))
    return wrap_array(laid_out(bind(Reshape(reshaped.shape), unwrap(a)), range(reshaped.ndim)))


def _with_unit_axes(function: Callable[..., Any], a: Any, *args: Any) -> DualArray:
    """The view from a function that only adds or removes axes of length 1."""
    a = as_dual(a)
    shape = function(np.empty(a.shape, []), *args).shape
    return a if shape == a.shape else a._view(Reshape(shape))


implements(np.squeeze)(lambda a, axis=None: _with_unit_axes(np.squeeze, a, axis))
implements(np.expand_dims)(lambda a, axis: _with_unit_axes(np.expand_dims, a, axis))


def _at_least(function: Callable[..., Any]) -> None:
    @implements(function)
    def handler(*arys: Any) -> Any:
        arrays = map(as_array, arys)
        results = [_with_unit_axes(function, a) if isinstance(a, DualArray) else function(a) for a in arrays]
        return results[0] if len(results) == 1 else tuple(results)


_at_least(np.atleast_1d)
_at_least(np.atleast_2d)
_at_least(np.atleast_3d)


@implements(np.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> DualArray:
    return as_dual(array)._view(Broadcast(np.broadcast_shapes(shape)))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Any, ...]:
    arrays = [as_array(a) for a in args]
    shape = np.broadcast_shapes(*[a.shape for a in arrays])
    return tuple(a if a.shape == shape else np.broadcast_to(a, shape) for a in arrays)


@implements(np.copy)
def copy(a: Any, order: str = "K", subok: bool = False) -> DualArray:
    a = as_dual(a)
    return wrap_array(laid_out(unwrap(a), axis_order(a, order)))


@implements(np.ravel)
def ravel(a: Any, order: str = "C") -> DualArray:
    a = as_dual(a)
    turned = a if order == "C" else transpose(a, axis_order(a, order))
    return reshape(turned, -1, copy=None if turned._layout().flags.c_contiguous else True)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    m = as_dual(m)
    axes = range(m.ndim) if axis is None else normalize_axis_tuple(axis, m.ndim)
    key = tuple(slice(None, None, -1 if i in axes else None) for i in range(m.ndim))
    return m._view(Index(key)) if key else m[()]


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.rot90)
def rot90(m: Any, k: int = 1, axes: Sequence[int] = (0, 1)) -> Any:
    m = as_dual(m)
    first, second = normalize_axis_tuple(tuple(axes), m.ndim)
    flipped = flip(m, [(), second, (first, second), first][k % 4])
    return np.swapaxes(flipped, first, second) if k % 2 else flipped


@implements(np.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> DualArray:
    return as_dual(a)._view(Window(functools.partial(np.diagonal, offset=offset, axis1=axis1, axis2=axis2)))


@implements(sliding_window_view)
def windows(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> Any:
    return as_dual(x)._view(Window(lambda a: sliding_window_view(a, window_shape, axis, writeable=writeable)))
