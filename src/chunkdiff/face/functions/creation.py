"""Making and converting arrays. Floating results are duals, so that duals can be stored in them."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, DualScalar, is_differentiated, plain, unwrap, wrap_array
from chunkdiff.face.cell import laid_out
from chunkdiff.face.functions.arguments import as_array, as_dual, axis_order, converted, setting
from chunkdiff.face.registry import implements
from chunkdiff.primitives import Traced, Value


def _buffer(value: Value) -> Any:
    """As `wrap`, but an array even with no axes."""
    return wrap_array(value) if isinstance(value, Traced) or value.dtype.kind == "f" else np.array(value)


def _check_device(device: Any) -> None:
    if device not in (None, "cpu"):
        raise ValueError(f"a dual lives on the CPU, not on device={device!r}")


def _constant(function: Callable[..., Any], maker: Callable[..., Any] | None = None) -> None:
    @implements(function)
    def handler(*args: Any, **options: Any) -> Any:
        return _buffer((maker or function)(*setting(args, "a size"), **options))


for _function in (np.zeros, np.ones, np.eye, np.identity, np.tri):
    _constant(_function)
_constant(np.empty, np.zeros)  # leftover NaNs would spoil derivatives


def _filled(blank: np.ndarray, fill_value: Any) -> Any:
    if not isinstance(fill_value, (DualArray, list, tuple)):
        np.copyto(blank, fill_value, "unsafe")
        return _buffer(blank)
    filled = wrap_array(blank)
    filled[...] = fill_value
    return _buffer(unwrap(filled))


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: Any = None) -> Any:
    dtype = as_array(fill_value).dtype if dtype is None else dtype
    return _filled(np.empty(shape, dtype, order, device=device), fill_value)


@implements(np.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> Any:
    a = as_dual(a)
    blank = np.empty_like(a._layout(), a.dtype if dtype is None else dtype, order, shape=shape, device=device)
    return _filled(blank, fill_value)


def _like(function: Callable[..., Any], fill_value: int) -> None:
    @implements(function)
    def handler(
        a: Any,
        dtype: Any = None,
        order: Any = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Any = None,
    ) -> Any:
        return full_like(a, fill_value, dtype, order, subok, shape, device=device)


_like(np.zeros_like, 0)
_like(np.empty_like, 0)
_like(np.ones_like, 1)


@implements(np.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
) -> Any:
    a = as_dual(object)
    if dtype is not None and np.dtype(dtype).kind not in "fiub" and not is_differentiated(unwrap(a)):
        return np.array(plain(a), dtype, order=order, ndmin=ndmin)
    in_order = order not in ("C", "F") or a._layout().flags[order]
    reusable = type(object) is DualArray and (dtype is None or a.dtype == dtype) and in_order
    if copy is False and not reusable:
        raise ValueError("this array cannot be made without a copy")
    if copy or not reusable:
        a = _buffer(laid_out(converted(unwrap(a), dtype), axis_order(a, order)))
    return a[(None,) * (ndmin - a.ndim)] if a.ndim < ndmin else a


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Any = None, copy: bool | None = None
) -> Any:
    _check_device(device)
    return array(a, dtype, copy=copy, order=order)


implements(np.ascontiguousarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="C", ndmin=1))
implements(np.asfortranarray)(lambda a, dtype=None: array(a, dtype, copy=None, order="F", ndmin=1))


@implements(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    letters = {name[0].upper() for name in requirements or ()}
    order = next((letter for letter in "CF" if letter in letters), None)
    owns_data = type(a) is DualArray and (a._cell is None or not a._path)
    return array(a, dtype, copy=("O" in letters and not owns_data) or None, order=order)


@implements(np.fromiter)
def fromiter(iter: Iterable[Any], dtype: Any, count: int = -1) -> Any:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if len(items) < count:
        raise ValueError(f"iterator too short: expected {count} items, but it had {len(items)}")
    return array(items, np.dtype(dtype).base)


@implements(np.astype)
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Any:
    _check_device(device)
    result = array(x, np.dtype(dtype), copy=copy or None)
    return result[()] if isinstance(x, DualScalar) else result


@implements(np.arange)
def arange(start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: Any = None) -> Any:
    start, stop = (0, start) if stop is None else (start, stop)
    step = 1 if step is None else step
    if not any(isinstance(each, DualArray) and each.dtype.kind == "f" for each in (start, stop, step)):
        return _buffer(np.arange(*setting((start, stop, step), "a bound"), dtype=dtype, device=device))
    return asarray(start + step * np.arange(float(math.ceil((stop - start) / step))), dtype, device=device)
