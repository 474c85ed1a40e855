"""Levels, traced values, and `bind`, which hands a primitive to the highest level among its operands."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

Value = Any  # a plain array, a number or a Traced
Shape = tuple[int, ...]
PLAIN = frozenset({np.ndarray, np.float64, np.float32, float, int})
"""The usual types of plain values. `isinstance` is slow to say no, so hot paths look here first."""
_ABSENT: Any = object()
_isfinite = np.isfinite  # NumPy's module is slow to look things up in

# Hand-built duals take the ranks in the gaps, just above the level of their parts.
_RANKS = itertools.count(1 << 10, 1 << 10)


class Level:
    """One perturbation. A later level ranks higher, and sees the lower ones as constants."""

    def __init__(self, rank: int | None = None) -> None:
        self.rank = next(_RANKS) if rank is None else rank
        self.closed = False
        self.above: Any = None
        """The level of hand-built duals whose parts are at this one."""
        self.escaped: Exception | None = None
        """Set when one of its values was asked to become a plain number or array."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.closed = True

    def check_open(self) -> None:
        if self.closed:
            raise TypeError(
                "a dual outlived the call that made it and has met another one; "
                "store `chunkdiff.detach(value)` instead, or return the value from the function"
            )


class Primitive:
    """A pure operation. Those with a derivative say how it moves tangents and cotangents."""

    __slots__ = ()
    is_simple = False
    """True if it takes one or two operands and varies with each, so that modes may take short cuts."""

    def evaluate(self, *args: Any) -> Any:
        """The result for plain operands."""
        raise NotImplementedError

    def varies_with(self, operand: int) -> bool:
        return True

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        """One operand's share of the result's tangent. Tangents carry a last axis of K directions."""
        raise NotImplementedError

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        """The transpose of `push`, for one direction."""
        raise NotImplementedError


class Linear(Primitive):
    """Linear in its first operand, so it is its own rule. Further operands are indices."""

    __slots__ = ()

    def widened(self, lanes: int) -> "Linear":
        """The same operation on an array with one more axis at the end."""
        return self

    def varies_with(self, operand: int) -> bool:
        return operand == 0

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        return bind(self.widened(tangent.shape[-1]), tangent, *args[1:])


ELEMENTWISE: dict[Callable[..., Any], Any] = {}
"""The primitive of each function in the rule table."""


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Any:
    """An arithmetic operator that skips NumPy's slow dispatch."""
    if reflected:
        return lambda y, x: bind(ELEMENTWISE[ufunc], x, y)
    return lambda x, y=_ABSENT: bind(ELEMENTWISE[ufunc], x, y)


class Traced(NDArrayOperatorsMixin):
    """A value that some mode is following. It takes ufuncs and operators, so slopes can run on it."""

    __slots__ = ("dtype", "level", "primal", "shape")
    level: Any
    primal: Value  # the same value, one level down
    shape: Shape
    dtype: np.dtype
    differentiated = True

    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)
    __neg__ = _operator(np.negative)

    def process(self, primitive: Primitive, args: Sequence[Value]) -> Value:
        """Apply `primitive`, given that no operand has a higher level than this one."""
        raise NotImplementedError

    def process_one(self, primitive: Primitive) -> Value:
        """`process` for this operand alone."""
        return self.process(primitive, (self,))

    def process_two(self, primitive: Primitive, x: Value, y: Value) -> Value:
        """`process` for two operands, each plain or at this level. This is the first that is not plain."""
        return self.process(primitive, (x, y))

    def lift(self, value: Value) -> Value:
        """`value` as a constant of this level."""
        raise NotImplementedError

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Value) -> Value:  # type: ignore[override]
        return bind(ELEMENTWISE[ufunc], *args)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Value:
        return bind(ELEMENTWISE[function], *args)


def bind(primitive: Primitive, x: Value = _ABSENT, y: Value = _ABSENT, *rest: Value) -> Value:
    """Apply `primitive`. One or two operands at one level skip the search, which costs more than most do."""
    if y is _ABSENT:
        if type(x) in PLAIN:
            return primitive.evaluate(x)
        if isinstance(x, Traced):
            return x.process_one(primitive)
        return primitive.evaluate() if x is _ABSENT else primitive.evaluate(x)
    if not rest:
        if type(x) in PLAIN:
            if type(y) in PLAIN:
                return primitive.evaluate(x, y)
            if isinstance(y, Traced):
                return y.process_two(primitive, x, y)
        elif isinstance(x, Traced) and (type(y) in PLAIN or (type(y) is type(x) and y.level is x.level)):
            return x.process_two(primitive, x, y)
    top, args = None, (x, y, *rest)
    for arg in args:
        if type(arg) not in PLAIN and isinstance(arg, Traced):
            if top is None:
                top = arg
            elif arg.level is not top.level:
                arg.level.check_open()
                top.level.check_open()
                if arg.level.rank > top.level.rank:
                    top = arg
    return primitive.evaluate(*args) if top is None else top.process(primitive, args)


def detach(value: Value) -> Value:
    """`value` without any of its derivatives. It may still be recorded."""
    while isinstance(value, Traced) and value.differentiated:
        value = value.primal
    return value


def concrete(value: Value) -> Any:
    """The numbers under all levels. A recording does not notice this look, so it must not steer `f`."""
    while isinstance(value, Traced):
        value = value.primal
    return value


def all_finite(numbers: Any) -> bool:
    """For plain numbers. A search of bytes starts several times faster than `ndarray.all`."""
    if getattr(numbers, "ndim", 0):
        return 0 not in _isfinite(numbers).tobytes("A")
    return math.isfinite(numbers) or bool(_isfinite(numbers))  # a long double may overflow as a float


def shape_of(value: Value) -> Shape:
    return getattr(value, "shape", ())


def dtype_of(value: Value) -> np.dtype:
    return value.dtype if hasattr(value, "dtype") else np.dtype(type(value))
