"""Finding duals among the arguments of a call."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from chunkdiff.face.array import (
    DualArray,
    DualScalar,
    LightScalar,
    is_differentiated,
    unwrap,
    wrap,
    wrap_array,
)
from chunkdiff.face.methods import Flat
from chunkdiff.primitives import Cast, Value, bind, concrete

DUALS = frozenset({DualArray, DualScalar, LightScalar})
_DUAL_FREE = frozenset({float, int, bool, str, type(None), np.float64, np.int64})
_DEEPEST = 8  # containers may hold themselves


def duals_in(items: Iterable[Any], depth: int = _DEEPEST) -> Iterator[DualArray]:
    """The duals among `items`, and inside their sequences, slices, dicts and object arrays."""
    for item in items:
        kind = type(item)
        if kind in DUALS:
            yield item
        elif kind in _DUAL_FREE or not depth:
            continue
        elif issubclass(kind, (list, tuple)) or kind is deque:
            if not _DUAL_FREE.issuperset(map(type, item)):
                yield from duals_in(item, depth - 1)
        elif kind is slice:
            yield from duals_in((item.start, item.stop, item.step), depth - 1)
        elif kind is Flat:
            yield item.base
        elif kind is dict:
            yield from duals_in(item.values(), depth - 1)
        elif kind is np.ndarray and item.dtype.kind == "O":
            yield from duals_in(item.flat, depth - 1)


def holds_dual(*items: Any) -> bool:
    return next(duals_in(items), None) is not None


def holds_derivative(*items: Any) -> bool:
    """As `holds_dual`, but constant buffers and recorded constants do not count."""
    return any(type(x) is LightScalar or is_differentiated(unwrap(x)) for x in duals_in(items))


def as_array(x: Any) -> DualArray:
    """`np.asarray` of something that holds a dual."""
    if type(x) is DualArray:
        return x
    value = unwrap(list(x) if type(x) is deque else x)
    return wrap_array(bind(Cast(value.dtype), value) if type(concrete(value)) is float else value)


def as_floats(x: Any) -> Value:
    """The value of `np.asarray(x, float)`, whether or not `x` holds a dual."""
    return unwrap(np.asarray(x, float, like=wrap(np.zeros(1))))


def packed(x: Any) -> Any:
    """`x`; but a list, tuple or object array of duals as one array, which NumPy's protocols can see."""
    return as_array(x) if type(x) not in DUALS and type(x) is not dict and holds_dual(x) else x
