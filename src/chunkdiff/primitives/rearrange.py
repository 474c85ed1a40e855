"""Primitives that move entries about, and their transposes."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.primitives.traced import Linear, Primitive, Shape, Value, bind, dtype_of, shape_of

Key = tuple[Any, ...]  # integers, slices, None and at most one Ellipsis
_ARRAY, _asarray = np.ndarray, np.asarray  # NumPy's module is slow to look things up in


class _Move(Linear):
    __slots__ = ()
    is_simple = True


def _widened_key(key: Key) -> Key:
    return (*key, slice(None)) if Ellipsis in key else key


@dataclass(slots=True)
class Index(_Move):
    key: Key

    def __hash__(self) -> int:
        return hash(repr(self.key))

    def evaluate(self, x: Any) -> Any:
        return _asarray(x)[self.key]

    def widened(self, lanes: int) -> Linear:
        return Index(_widened_key(self.key)) if Ellipsis in self.key else self

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return bind(Embed(self.key, shape_of(args[0])), cotangent)


@dataclass(slots=True)
class Embed(_Move):
    """Zeros of `shape`, with the operand at `key`."""

    key: Key
    shape: Shape

    def __hash__(self) -> int:
        return hash((repr(self.key), self.shape))

    def evaluate(self, x: Any) -> Any:
        out = np.zeros(self.shape, dtype_of(x))
        out[self.key] = x
        return out

    def widened(self, lanes: int) -> Linear:
        return Embed(_widened_key(self.key), (*self.shape, lanes))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return index(cotangent, self.key)


@dataclass(slots=True, unsafe_hash=True)
class Transpose(_Move):
    axes: tuple[int, ...]

    def evaluate(self, x: Any) -> Any:
        return _asarray(x).transpose(self.axes)

    def widened(self, lanes: int) -> Linear:
        return Transpose((*self.axes, len(self.axes)))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return transpose(cotangent, inverse(self.axes))


@dataclass(slots=True, unsafe_hash=True)
class Reshape(_Move):
    shape: Shape

    def evaluate(self, x: Any) -> Any:
        return _asarray(x).reshape(self.shape)

    def widened(self, lanes: int) -> Linear:
        return Reshape(self.shape + (lanes,))  # noqa: RUF005 (this is twice as fast)

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return reshape(cotangent, getattr(args[0], "shape", ()))


@dataclass(slots=True, unsafe_hash=True)
class Broadcast(_Move):
    shape: Shape

    def evaluate(self, x: Any) -> Any:
        x, shape = _asarray(x), self.shape
        # `np.broadcast_to` takes longer than most operations on small arrays.
        strides = _broadcast_strides(x.shape, x.strides, shape) if x.flags.c_contiguous else None
        if strides is None:
            return np.broadcast_to(x, shape)
        view = _ARRAY(shape, x.dtype, x, 0, strides)
        view.setflags(False)  # type: ignore[call-arg]
        return view

    def widened(self, lanes: int) -> Linear:
        return Broadcast((*self.shape, lanes))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return unbroadcast(cotangent, shape_of(args[0]))


@functools.lru_cache(256)
def _broadcast_strides(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    """None if the array is empty, or does not fit."""
    added = len(wanted) - len(shape)
    if added < 0 or 0 in shape or any(n not in (1, m) for n, m in zip(shape, wanted[added:])):
        return None
    return (0,) * added + tuple([stride if n > 1 else 0 for n, stride in zip(shape, strides)])


@dataclass(slots=True, unsafe_hash=True)
class Sum(_Move):
    """Sums over `axes`, and keeps them with length 1: the transpose of `Broadcast`."""

    axes: tuple[int, ...]
    ufunc = np.add

    def evaluate(self, x: Any) -> Any:
        return np.add.reduce(x, self.axes, keepdims=True)

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return broadcast(cotangent, shape_of(args[0]))


@dataclass(slots=True, unsafe_hash=True)
class Copy(Linear):
    """The same entries, laid out in C order. Layout decides which later reshapes are views."""

    def evaluate(self, x: Any) -> Any:
        return np.array(x, order="C")

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        return tangent

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return cotangent


@dataclass(slots=True, unsafe_hash=True)
class Cast(Linear):
    dtype: np.dtype

    def evaluate(self, x: Any) -> Any:
        return _asarray(x).astype(self.dtype)[()]

    def varies_with(self, operand: int) -> bool:
        return self.dtype.kind == "f"

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return cast(cotangent, dtype_of(args[0]))


@dataclass(slots=True, unsafe_hash=True)
class Take(Linear):
    """`x[rows]` for an integer array `rows`, which may itself be recorded."""

    def evaluate(self, x: Any, rows: Any) -> Any:
        return x.take(rows, axis=0) if x.flags.c_contiguous else np.asarray(x[rows], order="C")

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return bind(ScatterAdd(args[0].shape[0]), cotangent, args[1])


@dataclass(slots=True, unsafe_hash=True)
class ScatterAdd(Linear):
    """`length` rows of zeros, to which `x` is added at `rows`."""

    length: int

    def evaluate(self, x: Any, rows: Any) -> Any:
        out = np.zeros((self.length, *np.shape(x)[np.ndim(rows) :]), dtype_of(x))
        np.add.at(out, rows, x)
        return out

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return bind(Take(), cotangent, args[1])


@dataclass(slots=True, unsafe_hash=True)
class Concatenate(Primitive):
    """Joins operands of one dtype along `axis`; a new one if `bounds` is None. Linear in all at once."""

    axis: int
    bounds: tuple[int, ...] | None

    def evaluate(self, *parts: Any) -> Any:
        if self.bounds is not None:
            return np.concatenate(parts, self.axis)
        return np.array(parts) if np.ndim(parts[0]) == 0 else np.stack(parts, self.axis)

    def key(self, operand: int) -> Key:
        """Where an operand lies in the result."""
        place = operand if self.bounds is None else slice(*self.bounds[operand : operand + 2])
        return (*[slice(None)] * self.axis, place)

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        return index(cotangent, self.key(operand))


def index(x: Value, key: Key) -> Value:
    return bind(Index(key), x)


def reshape(x: Value, shape: Shape) -> Value:
    if getattr(x, "shape", ()) == shape:
        return x
    return x.reshape(shape) if type(x) is _ARRAY else bind(Reshape(shape), x)


def transpose(x: Value, axes: Sequence[int]) -> Value:
    return x if list(axes) == sorted(axes) else bind(Transpose(tuple(axes)), x)


def broadcast(x: Value, shape: Shape) -> Value:
    return x if getattr(x, "shape", ()) == shape else bind(Broadcast(shape), x)


def unbroadcast(x: Value, shape: Shape) -> Value:
    """Sum `x` over the axes along which `shape` would be broadcast to it."""
    full = shape_of(x)
    if full == shape:
        return x
    summing = _sum_between(full, shape)
    return reshape(bind(summing, x) if summing.axes else x, shape)


@functools.lru_cache(256)
def _sum_between(full: Shape, shape: Shape) -> Sum:
    padded = (1,) * (len(full) - len(shape)) + shape
    return Sum(tuple([axis for axis, n in enumerate(full) if n != padded[axis]]))


def cast(x: Value, dtype: np.dtype) -> Value:
    return x if getattr(x, "dtype", None) is dtype else bind(Cast(dtype), x)


def concatenate(parts: Sequence[Value], axis: int = 0) -> Value:
    bounds = tuple(itertools.accumulate((part.shape[axis] for part in parts), initial=0))
    return bind(Concatenate(axis, bounds), *_promoted(parts))


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    return bind(Concatenate(axis, None), *_promoted(parts))


def _promoted(parts: Sequence[Value]) -> list[Value]:
    dtype = np.result_type(*set(map(dtype_of, parts)))
    return [cast(part, dtype) for part in parts]


def inverse(axes: Sequence[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


def memory_order(array: np.ndarray) -> list[int]:
    """The axes of `array`, from the outermost in memory to the innermost."""
    if array.flags.c_contiguous:
        return list(range(array.ndim))
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


_COUNTING = np.arange(1 << 14)
_COUNTING.flags.writeable = False


def positions(shape: Shape) -> np.ndarray:
    """0, 1, 2, ... in C order. Rearrange these with NumPy, then `gather`, to rearrange any value alike."""
    size = math.prod(shape)
    return (_COUNTING[:size] if size <= _COUNTING.size else np.arange(size)).reshape(shape)


def gather(x: Value, where: Any) -> Value:
    """The entries of flattened `x` at the positions `where`, laid out as `where` is."""
    flat = reshape(x, (math.prod(shape_of(x)),))
    if not isinstance(where, np.ndarray) or where.flags.c_contiguous:
        return bind(Take(), flat, where)
    order = memory_order(where)
    return transpose(bind(Take(), flat, where.transpose(order)), inverse(order))
