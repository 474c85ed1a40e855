"""Stand-ins for the NumPy callables that make arrays without asking their arguments."""

import enum
import itertools
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from chunkdiff.face.array import unwrap, wrap
from chunkdiff.face.registry import HANDLERS
from chunkdiff.primitives import cast
from chunkdiff.rewriting.duals import as_array, holds_dual, packed


def _numeric(function: Any) -> Callable[..., Any]:
    """The handler of a converter. `dtype=object` asks to hold the duals, which floats do here."""

    def form(*args: Any, like: Any = None, **options: Any) -> Any:
        if args and type(args[0]) is deque:
            args = (list(args[0]), *args[1:])
        if len(args) > 1:
            args = (args[0], _unless_object(args[1]), *args[2:])
        elif "dtype" in options:
            options["dtype"] = _unless_object(options["dtype"])
        if isinstance(mode := options.get("copy"), enum.Enum):  # SciPy passes NumPy's private `_CopyMode`
            options["copy"] = {"ALWAYS": True, "NEVER": False}.get(mode.name)
        return HANDLERS[function](*args, **options)

    return form


def _unless_object(dtype: Any) -> Any:
    return None if dtype is None or np.dtype(dtype).kind == "O" else dtype


_array = _numeric(np.array)


def _asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    result = _array(a, dtype, copy=None, order=order)
    if not np.all(np.isfinite(result)):
        raise ValueError("array must not contain infs or NaNs")
    return result


def _fromiter(iter: Iterable[Any], dtype: Any, count: int = -1, *, like: Any = None) -> Any:
    items = list(iter if count < 0 else itertools.islice(iter, count))
    return (HANDLERS[np.fromiter] if holds_dual(items) else np.fromiter)(items, dtype, count)


class _Broadcast:
    """`np.broadcast`."""

    def __init__(self, *operands: Any) -> None:
        arrays = np.broadcast_arrays(*map(packed, operands))
        self.shape, self.size, self.numiter = arrays[0].shape, arrays[0].size, len(arrays)
        self.ndim = self.nd = len(self.shape)
        self.iters = tuple(array.flat for array in arrays)

    def __iter__(self) -> Any:
        return self

    def __next__(self) -> tuple[Any, ...]:
        return tuple([next(entries) for entries in self.iters])


def _ndenumerate(arr: Any) -> Any:
    array = as_array(arr)
    return ((key, array[key]) for key in np.ndindex(array.shape))


def _scalar_type(kind: type) -> Callable[[Any], Any]:
    return lambda x: wrap(cast(unwrap(as_array(x)), np.dtype(kind)))


def _when_dual(original: Callable[..., Any], form: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **options: Any) -> Any:
        has_dual = holds_dual(*args, *[x for name, x in options.items() if name != "like"])
        return (form if has_dual else original)(*args, **options)

    return stand_in


_CONVERTERS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray, np.require)
_FORMS: dict[Any, Callable[..., Any]] = {
    **{f: _numeric(f) for f in _CONVERTERS},
    np.arange: HANDLERS[np.arange],
    np.asarray_chkfinite: _asarray_chkfinite,
    np.broadcast: _Broadcast,
    np.full: lambda *args, like=None, **options: HANDLERS[np.full](*args, **options),
    np.full_like: HANDLERS[np.full_like],
    np.ndenumerate: _ndenumerate,
    **{kind: _scalar_type(kind) for kind in (np.float16, np.float32, np.float64, np.longdouble)},
}

STAND_INS = {original: _when_dual(original, form) for original, form in _FORMS.items()} | {
    np.fromiter: _fromiter
}


def _spaced(span: slice) -> Any:
    if not holds_dual(span):
        return np.r_[span]
    start = 0 if span.start is None else span.start
    if isinstance(span.step, complex):
        return np.linspace(start, span.stop, int(abs(span.step)))
    return HANDLERS[np.arange](start, span.stop, span.step)


def joined(joiner: Any, key: Any) -> Any:
    """`np.r_[key]` or `np.c_[key]`. NumPy joins the positions of the entries, which then pick the entries."""
    items = list(key) if isinstance(key, tuple) else [key]
    pieces, start = [], 0
    for i, item in enumerate(items):
        if not isinstance(item, str):
            piece = _spaced(item) if isinstance(item, slice) else packed(item)
            pieces.append(piece)
            items[i] = np.arange(start, start := start + np.size(piece)).reshape(np.shape(piece))
    dtype = np.result_type(*[x if type(x) in (int, float) else unwrap(x).dtype for x in pieces])
    return _array(np.concatenate([np.ravel(piece) for piece in pieces]), dtype)[joiner[tuple(items)]]
