"""Forward mode: a value beside its tangent, which has a last axis of K directions."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.modes import exact
from chunkdiff.modes.differentiated import Differentiated, undefined_where_nan
from chunkdiff.modes.scalar_tape import ScalarTape
from chunkdiff.primitives import (
    ELEMENTWISE,
    PLAIN,
    Concatenate,
    Elementwise,
    Index,
    Level,
    Linear,
    Opaque,
    Primitive,
    Reshape,
    Sum,
    Traced,
    Transpose,
    Value,
    all_finite,
    bind,
    broadcast,
    cast,
    detach,
)
from chunkdiff_kernels.direct.push import FLOATS, UNFIT, UNWATCHED, WATCH_CANCELLING, WATCH_RANGE, push_kernel
from chunkdiff_kernels.direct.slopes import slope_loop

Active = list[tuple[int, Value]]  # the operands that vary, each with its tangent
_NO_SUSPECTS = np.zeros(0, bool)
_ARRAY, _empty = np.ndarray, np.empty  # NumPy's module is slow to look things up in
_NARROWING = frozenset({Index, Reshape, Sum, Transpose})  # linear, and no larger than their one operand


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
        return type(self.tangent) is _ARRAY and (
            type(self.primal) is _ARRAY or not isinstance(self.primal, Traced)
        )

    def with_primal(self, primal: Value) -> "Forward":
        return Forward(self.level, primal, self.tangent)

    def lift(self, value: Value) -> "Forward":
        return Forward(self.level, value, _zeros(value, self.tangent.shape[-1]))

    def process(self, primitive: Primitive, args: Sequence[Value]) -> Value:
        kind, level, lanes = type(primitive), self.level, self.tangent.shape[-1]
        if kind in _NARROWING and self.is_flat():
            return Forward(
                level,
                primitive.evaluate(self.primal),
                primitive.widened(lanes).evaluate(self.tangent),  # type: ignore[attr-defined]
            )
        if kind is Opaque:
            return self.through_differential(primitive, args)  # type: ignore[arg-type]
        primals, active, nested = [*args], [], False
        for i, arg in enumerate(args):
            if type(arg) is Forward and arg.level is level:
                tangent = arg.tangent
                if arg is not self and tangent.shape[-1] != lanes:
                    raise ValueError(
                        f"duals with {lanes} and {tangent.shape[-1]} directions cannot be combined"
                    )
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
            tangent = None if nested else _by_kernel(primitive, active, primals, out, lanes)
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


@np.errstate(all="ignore")
def matrix_times_vector(matrix: Value, vector: Value) -> Forward | None:
    """A short cut for a finite product of a constant and a dual, which `Matmul` would reshape four times."""
    if not (
        type(matrix) is _ARRAY
        and type(vector) is Forward
        and matrix.ndim == 2
        and matrix.shape[1:] == vector.shape
        and matrix.dtype is vector.dtype
        and vector.is_flat()
    ):
        return None
    out, level = matrix @ vector.primal, vector.level
    if not all_finite(out):
        return None
    if out.size > level.widest:
        level.widen(out.size)
    seed, columns = level.units
    return Forward(
        level, out, matrix[:, columns].copy() if vector.tangent is seed else matrix @ vector.tangent
    )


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
def _by_shares(primitive: Primitive, active: Active, primals: list[Any], out: Value) -> Value:
    total = None
    for i, tangent in active:
        share = primitive.push(i, tangent, primals, out)
        total = share if total is None else total + share
    return total


def _by_kernel(
    primitive: Elementwise, active: Active, primals: list[Any], out: Any, lanes: int
) -> np.ndarray | None:
    """The tangent from one numba call, or None for the rare cases that the kernel does not take."""
    (i, first), (j, second) = active[0], active[-1]
    shape, dtype = out.shape + (lanes,), out.dtype  # noqa: RUF005 (this is twice as fast)
    if i == j and primitive.passes_on[i]:
        fits = first.shape == shape and first.dtype is dtype
        return first if fits else broadcast(cast(first, dtype), shape)
    found = _kernel_for(primitive, i, j, dtype)
    if found is None or len(active) > 2 or 0 in shape:
        return None
    kernel, loop1, loop2, watch, needs_slopes = found
    operands = _slopes_as_operands(primitive, active, primals, out) if needs_slopes else primals
    tangent = _empty(shape, dtype)
    suspects = np.zeros(out.shape, bool) if watch else _NO_SUSPECTS
    items = (first, second, out, *operands, tangent, suspects, FLOATS)
    status = kernel(id(items), loop1, loop2, watch)
    if status == UNFIT:
        arrays = map(np.asarray, (out, *operands), (dtype,) * 4)
        items = (_rows(first, dtype), _rows(second, dtype), *arrays, tangent, suspects, FLOATS)
        status = kernel(id(items), loop1, loop2, watch)
        if status == UNFIT:
            return None  # an equal dtype that is another object, as after pickling
    return exact.replay(primitive.rule, primals, active, tangent, suspects) if status else tangent


@functools.cache
def _kernel_for(
    primitive: Elementwise, i: int, j: int, dtype: np.dtype
) -> tuple[Any, int, int, int, bool] | None:
    """The kernel, its arguments, and whether NumPy must work out the slopes for it."""
    rule, needs_slopes = primitive.rule, not primitive.rule.jit
    if len(rule.slopes) > 3 or dtype.char not in "df" or (needs_slopes and any(rule.gates)):
        return None
    if needs_slopes:
        rule, i, j = ELEMENTWISE[np.multiply].rule, 0, int(i != j)
    watch = WATCH_CANCELLING if rule.cancels and i != j else WATCH_RANGE if rule.replay else UNWATCHED
    second = slope_loop(rule, j, dtype).address if i != j else 0
    return push_kernel(dtype), slope_loop(rule, i, dtype).address, second, watch, needs_slopes


@np.errstate(all="ignore")
def _slopes_as_operands(primitive: Elementwise, active: Active, primals: list[Any], out: Any) -> list[Any]:
    """A product's slopes are its operands, so its loops pass on the slopes that NumPy worked out."""
    slopes = [primitive.factors(i, primals, out)[1] for i, _ in active]
    return [1.0 if slope is None else slope for slope in (slopes[-1], slopes[0])]


def _rows(tangent: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if tangent.dtype is dtype and (tangent.strides[-1] == dtype.itemsize or tangent.shape[-1] == 1):
        return tangent
    return np.ascontiguousarray(tangent, dtype)


def _by_slopes(primitive: Elementwise, active: Active, primals: list[Any], out: Value) -> Value:
    """The tangent in differentiable operations, so that lower levels see how it was made."""
    with np.errstate(all="ignore"):
        terms = [primitive.push(i, tangent, primals, out) for i, tangent in active]
        tangent = functools.reduce(np.add, terms)
        if primitive.rule.replay:
            suspects = exact.suspects(primitive, primals, active, out, terms, tangent)
            tangent = exact.replay(primitive.rule, primals, active, tangent, suspects)
        # A recording redoes NaN results direct, so it need not carry this step.
        return tangent if isinstance(detach(out), Traced) else undefined_where_nan(out, tangent)
