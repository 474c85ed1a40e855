"""Forward mode: a value beside its tangent, which has a last axis of K directions."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.modes import exact
from chunkdiff.modes.by_kernel import pushed
from chunkdiff.modes.differentiated import Differentiated, undefined_where_nan
from chunkdiff.modes.scalar_tape import ScalarTape
from chunkdiff.primitives import (
    PLAIN,
    Concatenate,
    Elementwise,
    Level,
    Linear,
    Opaque,
    Primitive,
    Sum,
    Traced,
    Value,
    all_finite,
    bind,
    cast,
    detach,
)

Active = list[tuple[int, Value]]  # the operands that vary, each with its tangent
_ARRAY = np.ndarray  # NumPy's module is slow to look things up in
_FEW_COLUMNS, _MANY_ROWS = 32, 64


class TooWide(BaseException):
    """A tangent would pass its level's limit. Not an `Exception`, so that `f` does not catch it."""

    def __init__(self, entries: int) -> None:
        self.entries = entries


class ForwardLevel(Level):
    def __init__(self, rank: int | None = None, most_entries: float = math.inf) -> None:
        super().__init__(rank)
        self.most_entries = most_entries
        self.tape: ScalarTape | None = None
        self.widest = 0
        """The most entries that a tangent has had, which tells an operator what a lane costs."""
        self.units: tuple[np.ndarray | None, slice] = (None, slice(0))
        """A seed that is some columns of the identity, and which."""

    def widen(self, entries: int) -> None:
        self.widest = entries
        if entries > self.most_entries:
            raise TooWide(entries)


_BASE = ForwardLevel(0)


class Forward(Differentiated):
    __slots__ = ("tangent",)

    def __init__(self, level: ForwardLevel, primal: Value, tangent: Value) -> None:
        self.level = level
        self.primal = primal
        self.tangent = tangent
        self.shape = primal.shape
        self.dtype = primal.dtype

    def is_flat(self) -> bool:
        return type(self.tangent) is _ARRAY and type(self.primal) in PLAIN

    def with_primal(self, primal: Value) -> "Forward":
        return Forward(self.level, primal, self.tangent)

    def lift(self, value: Value) -> "Forward":
        return Forward(self.level, value, _zeros(value, self.tangent.shape[-1]))

    # The two short cuts give what `process` would, for simple primitives on plain parts.

    def process_one(self, primitive: Any) -> Value:
        primal, tangent, level = self.primal, self.tangent, self.level
        if type(tangent) is not _ARRAY or type(primal) not in PLAIN or not primitive.is_simple:
            return self.process(primitive, (self,))
        out, kind = primitive.evaluate(primal), type(primitive)
        if out.size > level.widest:
            level.widen(out.size)
        if kind is Elementwise:
            result = pushed(primitive, 0, tangent, 0, tangent, (primal,), out)
            if result is None:
                result = _by_slopes(primitive, [(0, tangent)], (primal,), out)
        elif kind is Sum:
            result = _summed(primitive, tangent)
        else:
            result = primitive.widened(tangent.shape[-1]).evaluate(tangent)
        return Forward(level, out, result)

    def process_two(self, primitive: Any, x: Value, y: Value) -> Value:
        a = b = self.primal
        first = second = self.tangent
        if x is not self:
            i, j, a = 1, 1, x
        elif type(y) is not Forward:
            i, j, b = 0, 0, y
        else:
            i, j, b, second = 0, 1, y.primal, y.tangent
            _check_lanes(first, second)
        is_flat = type(first) is type(second) is _ARRAY and type(a) in PLAIN and type(b) in PLAIN
        if not (is_flat and primitive.is_simple):
            return self.process(primitive, (x, y))
        out, level = primitive.evaluate(a, b), self.level
        if out.size > level.widest:
            level.widen(out.size)
        is_elementwise = type(primitive) is Elementwise
        result = pushed(primitive, i, first, j, second, (a, b), out) if is_elementwise else None
        if result is None:
            active = [(i, first)] if i == j else [(i, first), (j, second)]
            result = (_by_slopes if is_elementwise else _by_shares)(primitive, active, (a, b), out)
        return Forward(level, out, result)

    def process(self, primitive: Primitive, args: Sequence[Value]) -> Value:
        kind, level, lanes = type(primitive), self.level, self.tangent.shape[-1]
        if kind is Opaque:
            return self.through_differential(primitive, args)  # type: ignore[arg-type]
        primals, active, nested = [*args], [], False
        for i, arg in enumerate(args):
            if type(arg) is Forward and arg.level is level:
                tangent = arg.tangent
                if arg is not self:
                    _check_lanes(self.tangent, tangent)
                if primitive.varies_with(i):
                    active.append((i, tangent))
                if type(tangent) is not _ARRAY:
                    nested = True
                primals[i] = arg = arg.primal
            if type(arg) not in PLAIN and isinstance(arg, Traced):
                nested = True
        out = bind(primitive, *primals) if nested else primitive.evaluate(*primals)
        if not active:
            return self.lift_floats(out)
        entries = math.prod(out.shape) if nested else out.size
        if entries > level.widest:
            level.widen(entries)
        if type(primitive) is Elementwise:
            by_kernel = not nested and len(active) < 3
            tangent = pushed(primitive, *active[0], *active[-1], primals, out) if by_kernel else None
            if tangent is None:
                tangent = _by_slopes(primitive, active, primals, out)
        elif isinstance(primitive, Linear):
            tangent = primitive.push(0, active[0][1], primals, out)
        elif type(primitive) is Concatenate:
            given = dict(active)
            tangent = bind(
                primitive, *[given[i] if i in given else _zeros(p, lanes) for i, p in enumerate(primals)]
            )
        else:
            tangent = _by_shares(primitive, active, primals, out)
        return Forward(level, out, tangent)


def _check_lanes(first: Value, second: Value) -> None:
    if first.shape[-1] != second.shape[-1]:
        raise ValueError(f"duals with {first.shape[-1]} and {second.shape[-1]} directions cannot be combined")


def _summed(primitive: Sum, tangent: np.ndarray) -> np.ndarray:
    """NumPy is slow to add up many short rows, so they are multiplied by ones instead."""
    axes, shape = primitive.axes, tangent.shape
    if tangent.size > 4 * _MANY_ROWS and axes and axes == tuple(range(axes[0], axes[-1] + 1)):
        before, after = shape[: axes[0]], shape[axes[-1] + 1 :]
        rows, columns = math.prod(shape[axes[0] : axes[-1] + 1]), math.prod(after)
        if 1 < columns <= _FEW_COLUMNS and rows > _MANY_ROWS and tangent.flags.c_contiguous:
            sums = np.ones(rows, tangent.dtype) @ tangent.reshape(*before, rows, columns)
            return sums.reshape(before + (1,) * len(axes) + after)
    return primitive.evaluate(tangent)


@np.errstate(all="ignore")
def product_with_vector(a: Value, b: Value) -> Forward | None:
    """A short cut for a finite product of a constant and a dual vector, which `Matmul` must reshape."""
    matrix, vector = (a, b) if type(a) is _ARRAY else (b, a)
    if not (
        type(matrix) is _ARRAY
        and type(vector) is Forward
        and 0 < matrix.ndim < 3
        and (matrix.shape[-1 if matrix is a else 0],) == vector.shape
        and matrix.dtype is vector.dtype
        and vector.is_flat()
    ):
        return None
    out, level = a @ vector.primal if matrix is a else vector.primal @ b, vector.level
    if not all_finite(out):
        return None
    if out.size > level.widest:
        level.widen(out.size)
    (seed, columns), rows = level.units, a if matrix is a else b.T
    return Forward(level, out, rows[..., columns].copy() if vector.tangent is seed else rows @ vector.tangent)


def hand_built(primal: Value, tangent: Value) -> Forward:
    """A dual made by the user. All share a base level, or the next one up if their parts are duals."""
    if not tangent.shape or tangent.shape[:-1] != primal.shape:
        raise ValueError(
            f"a primal of shape {primal.shape} needs a tangent of shape {primal.shape} + (K,), "
            f"not {tangent.shape}; for one direction, pass `tangent[..., None]`"
        )
    below = [part.level for part in (primal, tangent) if isinstance(part, Differentiated)]
    level = _BASE
    if below:
        top = max(below, key=lambda each: each.rank)
        level = top.above = top.above or ForwardLevel(top.rank + 1)
    return Forward(level, primal, cast(tangent, primal.dtype))


def _zeros(value: Value, lanes: int) -> np.ndarray:
    """A constant's tangent: one row of zeros, shared by all entries."""
    row = np.zeros(lanes, value.dtype)
    return np.ndarray((*value.shape, lanes), row.dtype, row, strides=(0,) * len(value.shape) + row.strides)


@np.errstate(all="ignore")
def _by_shares(primitive: Primitive, active: Active, primals: Sequence[Value], out: Value) -> Value:
    total = None
    for i, tangent in active:
        share = primitive.push(i, tangent, primals, out)
        total = share if total is None else total + share
    return total


def _by_slopes(primitive: Elementwise, active: Active, primals: Sequence[Value], out: Value) -> Value:
    """The tangent in differentiable operations, so that lower levels see how it was made."""
    with np.errstate(all="ignore"):
        terms = [primitive.push(i, tangent, primals, out) for i, tangent in active]
        if all(primitive.rule.gates) and primitive.rule.replay and not isinstance(detach(out), Traced):
            terms = [exact.unless_faded(primitive, i, t, primals, out) for (i, _), t in zip(active, terms)]
        tangent = functools.reduce(np.add, terms)
        if primitive.rule.replay:
            suspects = exact.suspects(primitive, primals, active, out, terms, tangent)
            tangent = exact.replay(primitive.rule, primals, active, tangent, suspects)
        # A recording redoes NaN results direct, so it need not carry this step.
        return tangent if isinstance(detach(out), Traced) else undefined_where_nan(out, tangent)
