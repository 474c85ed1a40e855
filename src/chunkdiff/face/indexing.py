"""Reading and writing entries: `x[key]`, `x[key] = value`, and iteration."""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from chunkdiff.face.array import (
    FLOAT64,
    DualArray,
    DualScalar,
    LightScalar,
    is_differentiated,
    light_scalar,
    lost_derivative,
    plain,
    private,
    unwrap,
    wrap,
)
from chunkdiff.modes.forward import Forward
from chunkdiff.modes.recording import Recorded
from chunkdiff.primitives import Index, Take, bind, cast, concrete, gather, index, positions, shape_of

_EVERYTHING = ((...,), (slice(None),))
_BOUNDS = {int, type(None)}


def _parse(key: Any) -> tuple[tuple[Any, ...], bool]:
    """`key` as a tuple of plain parts, and whether NumPy would take it as a view."""
    parts, basic = list(key) if isinstance(key, tuple) else [key], True
    for i, part in enumerate(parts):
        if type(part) is int or part is None or part is ...:
            continue
        if type(part) is slice:
            bounds = (part.start, part.stop, part.step)
            if not _BOUNDS.issuperset(map(type, bounds)):
                parts[i] = slice(*[bound if bound is None else operator.index(bound) for bound in bounds])
            continue
        if isinstance(part, DualArray):
            parts[i] = part = plain(part, "indexing with it", "convert it with `astype(int)`")
        if isinstance(part, np.integer):
            parts[i] = int(part)
        else:
            basic = False
    return tuple(parts), basic


def _recorded(key: Any, kind: str) -> Any:
    """A key computed from the inputs of a recording. As data, it spares a guard that would often fail."""
    value = key._read() if isinstance(key, DualArray) else None
    return value if type(value) is Recorded and value.dtype.kind == kind else None


def get_item(self: DualArray, key: Any) -> Any:
    if type(key) is slice and type(key.start) in _BOUNDS and type(key.stop) in _BOUNDS and key.step is None:
        return self._view(Index((key,)))
    cell = self._cell
    current = cell is None or self._version == cell.version
    if type(key) is int and current and len(self._shape) == 1:
        value = self._value
        if type(value) is Forward and value.level.tape and value.dtype is FLOAT64 and value.is_flat():
            return light_scalar(value.level.tape, value.primal.item(key), value.tangent[key])
    rows = _recorded(key, "i") if type(key) is not slice else None
    if rows is not None and (rows.shape or self.ndim == 1):
        return wrap(bind(Take(), self._read(), rows))
    key, basic = _parse(key)
    if basic and (len(key) != len(self._shape) or set(map(type, key)) - {int}):
        return self._view(Index(key))
    if cell is not None and cell.whole is None and not current:
        where = cell.locate(self._path)[key]
        found = cell.read(where) if where.shape else cell.read_entry(int(where))
        return found if type(found) is LightScalar else wrap(found)
    value = self._read()
    return wrap(index(value, key) if basic else gather(value, np.asarray(_numbered(value)[key])))


def _numbered(value: Any) -> np.ndarray:
    """The positions of its entries, in their layout: NumPy lays out a selection after its source."""
    layout, numbers = np.asarray(concrete(value)), positions(value.shape)
    return numbers if layout.flags.c_contiguous else np.full_like(layout, numbers, numbers.dtype)


def set_item(self: DualArray, key: Any, item: Any) -> None:
    if isinstance(self, DualScalar):
        raise TypeError("a scalar does not support item assignment")
    cell = self._shared()
    if type(item) is LightScalar and cell.dtype is FLOAT64:
        piece = item
    else:
        piece = private(item)
        if cell.dtype.kind != "f" and is_differentiated(piece):
            raise lost_derivative(
                piece, f"storing it in an array of {cell.dtype}", "make that array floating"
            )
        piece = cast(piece, cell.dtype)
    mask = _recorded(key, "b")
    if mask is not None and mask.shape == self._shape and not shape_of(piece):
        return set_item(self, ..., np.where(mask, unwrap(piece), self._read()))
    if type(key) is not int:
        key, basic = _parse(key)
        if basic and not self._path and key in _EVERYTHING and shape_of(piece) == self._shape:
            return cell.replace(unwrap(piece))
    if not shape_of(piece) and isinstance(piece, np.ndarray):
        piece = piece[()]
    return cell.write(self._path, key, piece)


def length(self: DualArray) -> int:
    if not self._shape:
        raise TypeError("len() of unsized object")
    return self._shape[0]


def iterate(self: DualArray) -> Iterator[Any]:
    if not self._shape:
        raise TypeError("iteration over a 0-d array")
    return map(self.__getitem__, range(self._shape[0]))
