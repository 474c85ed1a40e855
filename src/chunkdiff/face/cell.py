"""The mutable memory behind an array and its views.

Values never change, so a write only notes, in an integer array, which piece of which value each
entry now comes from. NumPy itself works on that array, which gives writes and views its exact
meaning. A read joins the pieces that it touches, so filling a buffer costs what stacking would.
"""

import array
import bisect
import gc
import itertools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.errors import LostDerivativeError
from chunkdiff.primitives import (
    Copy,
    Traced,
    Value,
    bind,
    broadcast,
    concatenate,
    concrete,
    gather,
    index,
    positions,
    reshape,
    shape_of,
    transpose,
)
from chunkdiff.primitives.rearrange import inverse, memory_order

Path = tuple[Any, ...]  # the steps from a cell to a view; each can `evaluate` a plain array


def laid_out(value: Value, order: Sequence[int]) -> Value:
    """`value`, contiguous in memory with its axes in `order`."""
    turned = transpose(value, order)
    if np.asarray(concrete(turned)).flags.c_contiguous:
        return value
    return transpose(bind(Copy(), turned), inverse(order))


class Cell:
    __slots__ = (
        "dtype",
        "end",
        "exports",
        "first",
        "join",
        "order",
        "pieces",
        "shape",
        "source",
        "starts",
        "version",
        "whole",
    )

    def __init__(self, value: Value, join: Callable[[Sequence[Any], np.dtype], Value]) -> None:
        """`join` makes a vector of scalar pieces, which are kept just as they were written."""
        self.shape, self.dtype, self.join = value.shape, value.dtype, join
        self.order = memory_order(np.asarray(concrete(value)))
        self.first = value if isinstance(value, Traced) else None
        self.version = 0
        self.exports: Sequence[weakref.ref[np.ndarray]] = ()
        self._hold(value)

    def export(self, copy: np.ndarray) -> np.ndarray:
        """Hand out `copy` where NumPy would have shared memory. Neither side may change while it lives."""
        copy.flags.writeable = False
        self.exports = [*(each for each in self.exports if each() is not None), weakref.ref(copy)]
        return copy

    def _check_exports(self) -> None:
        if any(each() is not None for each in self.exports):
            gc.collect()  # its holder may be garbage
            if any(each() is not None for each in self.exports):
                raise LostDerivativeError(
                    "a plain array made from this one would not see the write; give that code a `.copy()`"
                )
        self.exports = ()

    def _hold(self, value: Value) -> None:
        self.whole = value
        self.source: Any = None  # most cells are never written to, so `locate` makes this and the pieces

    def layout(self, path: Path) -> np.ndarray:
        """An array with the shape and strides of the view at `path`."""
        if self.order == sorted(self.order):
            return _follow(np.empty(self.shape, np.uint8), path)
        empty = np.empty([self.shape[axis] for axis in self.order], np.uint8).transpose(inverse(self.order))
        return _follow(empty, path)

    def locate(self, path: Path) -> np.ndarray:
        """For each entry of a view, its position among all pieces laid end to end."""
        if self.source is None:
            self.pieces, self.starts, self.end = [self.whole], array.array("q", [0]), math.prod(self.shape)
            self.source = np.array(positions(self.shape).transpose(self.order), order="C").transpose(
                inverse(self.order)
            )
        return _follow(self.source, path)

    def replace(self, value: Value) -> None:
        if self.exports:
            self._check_exports()
        self.version += 1
        self._hold(laid_out(self._lifted(broadcast(value, self.shape)), self.order))

    def write(self, path: Path, key: Any, piece: Any) -> None:
        if self.exports:
            self._check_exports()
        shape, view = shape_of(piece), self.locate(path)
        view[key] = self.end + positions(shape) if shape else self.end
        self.pieces.append(piece)
        self.starts.append(self.end)
        self.end += math.prod(shape)
        self.whole = None
        self.version += 1
        if self.end > 64 + 4 * self.source.size:
            self.collect()  # lets go of what has been overwritten

    def collect(self) -> Value:
        """The whole value, which later reads start from."""
        if self.whole is None:
            self._hold(self.read(self.source))
        return self.whole

    def read_entry(self, position: int) -> Any:
        number = bisect.bisect(self.starts, position) - 1
        piece = self.pieces[number]
        if not shape_of(piece):
            return piece
        return index(piece, tuple(map(int, np.unravel_index(position - self.starts[number], piece.shape))))

    def read(self, where: np.ndarray) -> Value:
        if not where.size:
            return self._lifted(np.zeros(where.shape, self.dtype))
        order = memory_order(where)
        turned = where.transpose(order)
        flat = turned.ravel()
        numbers = np.searchsorted(np.frombuffer(self.starts, np.int64), flat, "right") - 1
        cuts = np.flatnonzero(np.diff(numbers)) + 1
        if len(cuts) > 8 and len(cuts) > 2 * len(np.unique(numbers)):  # interleaved: visit each piece once
            by_piece = np.argsort(numbers, kind="stable")
            joined = gather(self.read(flat[by_piece]), np.argsort(by_piece))
        else:
            joined = self._join_runs(flat, numbers, [0, *cuts.tolist(), flat.size])
        return self._lifted(transpose(reshape(joined, turned.shape), inverse(order)))

    def _join_runs(self, flat: np.ndarray, numbers: np.ndarray, bounds: list[int]) -> Value:
        parts = []
        runs = zip(numbers[bounds[:-1]].tolist(), bounds, bounds[1:])
        for is_array, group in itertools.groupby(runs, lambda run: bool(shape_of(self.pieces[run[0]]))):
            if is_array:
                parts += [
                    _entries(self.pieces[n], flat[start:stop] - self.starts[n]) for n, start, stop in group
                ]
            else:
                scalars = [self.pieces[n] for n, start, stop in group for _ in range(start, stop)]
                parts.append(self.join(scalars, self.dtype))
        return parts[0] if len(parts) == 1 else concatenate(parts)

    def _lifted(self, value: Value) -> Value:
        """A dual overwritten with constants is still a dual, with zero tangents."""
        return value if self.first is None or isinstance(value, Traced) else self.first.lift(value)


def _follow(plain: np.ndarray, path: Path) -> np.ndarray:
    for step in path:
        plain = step.evaluate(plain)
    return plain


def _entries(piece: Value, where: np.ndarray) -> Value:
    if (np.diff(where) != 1).any():
        return gather(piece, where)
    flat = reshape(piece, (math.prod(piece.shape),))
    return flat if where.size == flat.shape[0] else index(flat, (slice(int(where[0]), int(where[-1]) + 1),))
