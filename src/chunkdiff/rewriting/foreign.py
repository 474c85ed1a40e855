"""Calls into NumPy and compiled code, which are not rewritten."""

import functools
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from chunkdiff.face.array import DualArray, plain, wrap_array
from chunkdiff.face.protocols import place_of_out, store
from chunkdiff.face.registry import HANDLERS
from chunkdiff.rewriting.buffers import claim
from chunkdiff.rewriting.duals import DUALS, as_array, holds_derivative, holds_dual, packed

_ARRAYS_AND_NUMBERS = DUALS | {float, int, np.float64}
# These take a sequence of arrays, which must not be packed into one.
_OF_SEQUENCES = {
    *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.select),
    *(np.choose, np.lexsort, np.linalg.multi_dot, np.ravel_multi_index),
}
_WITH_UNSEEN_OPERANDS = {np.pad, np.sum, np.prod, np.max, np.min, np.nan_to_num}  # such as `initial=`
_WRITING = {np.copyto, np.put, np.place, np.putmask, np.put_along_axis, np.fill_diagonal}
_WRITING_METHODS = {"fill", "put", "__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__"}


def numpy_function(function: Any, writes: bool = False) -> Callable[..., Any]:
    """A function that NumPy dispatches, made to see duals in lists and to write them to plain arrays."""
    writes = writes or function in _WRITING
    first_out = function.nin if isinstance(function, np.ufunc) else place_of_out(function)
    pack = _pack_items if function in _OF_SEQUENCES else (lambda x: x) if function is np.block else _pack

    def call(*args: Any, **options: Any) -> Any:
        if not (options or writes) and len(args) <= first_out:
            if _ARRAYS_AND_NUMBERS.issuperset(map(type, args)):
                return function(*args)
            return function(*map(pack, args))
        out = options.get("out")
        targets = (
            *args[:writes],
            *args[min(first_out, len(args)) :],
            *(out if type(out) is tuple else [out]),
        )
        if np.ndarray in map(type, targets) and holds_dual(*args, *options.values()):
            for target in targets:
                claim(target)
        options = {name: x if name == "out" else pack(x) for name, x in options.items()}
        if function in _WITH_UNSEEN_OPERANDS and holds_dual(options) and not holds_dual(args[0]):
            args = (wrap_array(np.array(args[0], float)), *args[1:])
        return function(*map(pack, args), **options)

    return call


def _pack(x: Any) -> Any:
    """As `packed`, except for ragged lists, and tuples of recorded integers, which may be shapes."""
    if type(x) is np.ndarray and x.dtype.kind != "O":
        return x
    try:
        array = packed(x)
    except (TypeError, ValueError):
        return x
    return x if type(x) is tuple and array is not x and array.dtype.kind != "f" else array


def _pack_items(x: Any) -> Any:
    return [_pack(item) for item in x] if isinstance(x, (list, tuple)) else _pack(x)


def unbound_array_method(name: str, array: Any, /, *args: Any, **options: Any) -> Any:
    """Such as `np.ndarray.dot(W, x)`."""
    if type(array) in DUALS:
        return getattr(array, name)(*args, **options)
    return array_method(getattr(np.ndarray, name).__get__(array), *args, **options)


def array_method(method: Any, *args: Any, **options: Any) -> Any:
    """A method of a plain array or a NumPy scalar."""
    array, name = method.__self__, method.__name__
    if array.dtype.kind == "O":
        is_numeric = name not in _WRITING_METHODS | {"copy", "reshape", "ravel", "tolist"} and holds_dual(
            array
        )
        return (getattr(as_array(array), name) if is_numeric else method)(*args, **options)
    if not holds_dual(*args, *options.values()):
        return method(*args, **options)
    if name in _WRITING_METHODS:
        claim(array)
        return method(*args, **options)
    claim(options.get("out"))
    return getattr(wrap_array(np.array(array)), name)(*map(_pack, args), **options)


def handled(function: Any) -> Callable[..., Any] | None:
    """The handler of a function that does not dispatch, if it has one, with the function's own signature."""
    handler = HANDLERS.get(function) if isinstance(function, Hashable) else None
    return handler and functools.partial(_call_handler, handler)


def _call_handler(handler: Callable[..., Any], /, *args: Any, out: Any = None, **options: Any) -> Any:
    claim(out)
    result = handler(*map(_pack, args), **{name: _pack(x) for name, x in options.items()})
    return result if out is None else store(out, result)


def on_plain_values(function: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    """Call code that knows no duals. It gets constants as plain copies, and what it writes is kept."""
    if holds_derivative(args, options):
        return function(*args, **options)  # any conversion in there raises
    lent: dict[int, tuple[DualArray, np.ndarray, np.ndarray]] = {}

    def strip(x: Any) -> Any:
        if type(x) in (list, tuple) and holds_dual(x):
            return type(x)(map(strip, x))
        if type(x) is deque and holds_dual(x):
            return deque(map(strip, x), x.maxlen)
        if type(x) is dict and holds_dual(x):
            return {key: strip(item) for key, item in x.items()}
        if type(x) is not DualArray:
            return plain(x) if type(x) in DUALS else x
        if id(x) not in lent:
            before = np.asarray(plain(x))
            lent[id(x)] = x, before, before.copy("K")
        return lent[id(x)][2]

    result = function(*strip(args), **strip(options))
    for dual, before, after in lent.values():
        if before.tobytes() != after.tobytes():
            changed = (before != after) & ~(np.isnan(before) & np.isnan(after))
            dual[changed] = after[changed]  # entry by entry, since the arguments may overlap
    for dual, _, after in lent.values():
        dual._shared().export(after)  # in case the code kept it
        result = dual if result is after else result
    return result
