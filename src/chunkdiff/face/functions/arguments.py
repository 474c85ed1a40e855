"""Turning a handler's arguments into duals, axes and plain settings, and its values into results."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from chunkdiff.face.array import DualArray, floating, plain, private, unwrap_array, wrap, wrap_array
from chunkdiff.face.cell import laid_out
from chunkdiff.primitives import Opaque, Traced, Value, bind, cast, detach, index, reshape, transpose
from chunkdiff.primitives.rearrange import Take, inverse, memory_order

Axes = tuple[int, ...]
BOOL = np.dtype(bool)


def as_dual(x: Any) -> DualArray:
    return x if isinstance(x, DualArray) else wrap_array(private(x))


def as_array(x: Any) -> Any:
    """As `np.asarray`: a dual if `x` holds one, and otherwise a plain array."""
    if isinstance(x, DualArray):
        return x
    value = unwrap_array(x)
    return wrap(value) if isinstance(value, Traced) else np.asarray(value)


def as_operand(x: Any) -> Any:
    """As `as_array`, but Python numbers stay as they are, and so promote weakly."""
    return x if type(x) in (int, float) else as_array(x)


def flattened(x: Value) -> Value:
    return reshape(x, (math.prod(x.shape),))


def with_axis(x: Value, axis: int | None) -> tuple[Value, int]:
    """The value and its axis, counted from the front. No axis means the flattened array."""
    x = flattened(x) if axis is None or not x.shape else x
    return x, normalize_axis_index(0 if axis is None else axis, len(x.shape))


def floats(x: Any) -> Value:
    """The value of `x`, with integers and booleans as float64."""
    value = unwrap_array(x)
    return value if value.dtype.kind == "f" else cast(value, floating(value.dtype))


def truth(x: Any) -> Value:
    return cast(detach(unwrap_array(x)), BOOL)


def setting(x: Any, name: str) -> Any:
    """An argument that Python acts on, such as a count or a width, with no dual left in it."""
    if type(x) in (list, tuple):
        return type(x)(setting(item, name) for item in x)
    return plain(x, f"passing it as {name}", "pass a constant") if isinstance(x, DualArray) else x


def real_dtype(dtype: Any) -> np.dtype:
    dtype = np.dtype(dtype)
    if dtype.kind not in "fiub":
        raise TypeError(f"a dual cannot have dtype={dtype}: chunkdiff supports real numbers only")
    return dtype


def converted(value: Value, dtype: Any, casting: Any = "unsafe") -> Value:
    """`value` as `dtype`, if one is given."""
    if dtype is None:
        return value
    if casting != "unsafe" and not np.can_cast(value.dtype, dtype, casting):
        raise TypeError(f"cannot cast {value.dtype} to {np.dtype(dtype)} according to the rule {casting!r}")
    return cast(value, real_dtype(dtype))


def axis_order(a: DualArray, order: str | None) -> list[int]:
    """The axes from outermost to innermost in memory, for NumPy's `order` letter."""
    layout, axes = a._layout(), list(range(a.ndim))
    if order in ("K", None):
        return memory_order(layout)
    if order not in ("A", "C", "F"):
        raise ValueError(f"order must be one of 'C', 'F', 'A' or 'K', not {order!r}")
    return axes[::-1] if order == "F" or (order == "A" and np.isfortran(layout)) else axes


def fresh(value: Value) -> Any:
    """A result that NumPy makes as a new array in C order. Its layout decides which reshapes are views."""
    if not isinstance(value, Traced):
        return wrap(np.array(value, order="C"))  # it may be a view of the caller's array
    return wrap(laid_out(value, range(len(value.shape))))


def fresh_like(value: Value, model: Any, order: str = "K") -> Any:
    """A result that NumPy lays out after its operand: as it is for "K", or in C or Fortran order for "A"."""
    return wrap(laid_out(value, axis_order(as_dual(model), order)))


def axes_of(a: Any, axis: Any) -> Axes:
    """The axes that a reduction runs over."""
    ndim = len(a.shape)
    if axis is None or (not ndim and axis in (0, -1)):
        return tuple(range(ndim))
    return (normalize_axis_index(axis, ndim),) if type(axis) is int else normalize_axis_tuple(axis, ndim)


def along(axis: int, start: int | None, stop: int | None, step: int | None = None) -> tuple[slice, ...]:
    """The key that slices one axis, counted from the front."""
    return (*[slice(None)] * axis, slice(start, stop, step))


def take_along(x: Value, rows: Value, axis: int) -> Value:
    """`x` at the positions `rows` of one axis: a slice if they are neighbours."""
    if (
        type(rows) is np.ndarray
        and rows.ndim == 1
        and rows.size
        and 0 <= rows.min() <= rows.max() < x.shape[axis]
    ):
        step = -1 if rows[-1] < rows[0] else 1
        if (np.diff(rows) == step).all():
            stop = int(rows[-1]) + step
            return index(x, along(axis, int(rows[0]), None if stop < 0 else stop, step))
    taken = bind(Take(), transpose(x, [axis, *(i for i in range(len(x.shape)) if i != axis)]), rows)
    moved = range(axis, axis + len(rows.shape))
    return transpose(taken, inverse([*moved, *(i for i in range(len(taken.shape)) if i not in moved)]))


def inspected(function: Callable[..., Any], /, *operands: Any, native: Any = None, **options: Any) -> Any:
    """A step function of the operands' values, such as `argsort`, whose shape depends on their shapes alone.

    A recording runs it again on each call, and so needs no guard. `options` must be hashable.
    `native` is the executor's loop for the same thing, if it has one.
    """
    values = [detach(unwrap_array(x)) for x in operands]
    if not any(isinstance(value, Traced) for value in values):
        return function(*values, **options)
    results = bind(_step_function(function, native, tuple(options.items())), *values)
    return results[0] if len(results) == 1 else results


@functools.lru_cache(1024)
def _step_function(function: Callable[..., Any], native: Any, options: tuple[tuple[str, Any], ...]) -> Opaque:
    return Opaque(functools.partial(_as_tuple, function, **dict(options)), None, native)


def _as_tuple(function: Callable[..., Any], /, *args: Any, **options: Any) -> tuple[Any, ...]:
    results = function(*args, **options)
    return results if isinstance(results, tuple) else (results,)
