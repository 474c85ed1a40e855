"""Recording: compute values now, and build the graph that computes them again from new inputs."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.errors import UnrecordableError
from chunkdiff.primitives import (
    ELEMENTWISE,
    Broadcast,
    Cast,
    Copy,
    Elementwise,
    Level,
    Opaque,
    Primitive,
    Shape,
    Traced,
    Value,
    concrete,
    detach,
    dtype_of,
    reduce,
    shape_of,
)
from chunkdiff_kernels.rules import arithmetic

MAX_NODES = 2_000_000
_NATIVE = (np.where, arithmetic.scale, arithmetic.gate)  # not ufuncs, but the executor has loops for them
# Python's own arithmetic on floats gives a float, which does not promote float32.
_PYTHON_ARITHMETIC = {
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.power,
    np.negative,
    np.positive,
    np.absolute,
    np.remainder,
    np.floor_divide,
}
_MAY_RAISE = {np.divide, np.power, np.remainder, np.floor_divide}  # where NumPy gives infinity or NaN


@dataclass(slots=True, eq=False)
class Node:
    """An operation on other nodes, which already have the dtypes that it computes in.

    With no primitive it is an input, a constant, or one result of the opaque node in `args`.
    """

    primitive: Any
    args: tuple["Node", ...]
    shape: Shape
    dtype: np.dtype
    constant: np.ndarray | None = None
    results: tuple["Node", ...] = ()


def constant_node(array: np.ndarray) -> Node:
    return Node(None, (), array.shape, array.dtype, array)


@dataclass(slots=True, unsafe_hash=True)
class Guard(Primitive):
    """The record holds only while its two operands are equal, bit for bit."""


@dataclass(slots=True, unsafe_hash=True)
class Finite(Primitive):
    """The record's plain arithmetic is right only if its operand is finite. Otherwise direct mode decides."""

    bound: float = np.inf
    """On the size of each entry."""


def compact(array: np.ndarray) -> np.ndarray:
    """`array` with the axes that it is broadcast along cut to length 1."""
    if 0 not in array.strides:
        return array
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]


class Recording(Level):
    """The lowest level of all. It holds no derivatives: those are recorded by running other modes on top."""

    def __init__(self, copies: Iterable[np.ndarray] = ()) -> None:
        """Constants equal to one of `copies`, which never change, share its memory."""
        super().__init__(-1)
        self.nodes: list[Node] = []
        self.guards: list[Node] = []
        self.pinned_floats = False
        self._made: dict[Any, Node] = {}
        self._frozen: dict[Any, list[np.ndarray]] = {}
        self._constants: dict[Any, Node] = {}
        for copy in copies:
            for layout in (copy, copy.T):
                self._frozen.setdefault(_fingerprint(layout), []).append(layout)

    def input(self, value: Any) -> "Recorded":
        return Recorded(self, value, Node(None, (), shape_of(value), dtype_of(value)))

    def require_finite(self, value: Value) -> None:
        if type(value) is Recorded and value.dtype.kind == "f":
            self.guards.append(self.node(Finite(), (self.node_of(value),), (), value.dtype))
        elif not np.isfinite(concrete(value)).all():
            raise UnrecordableError("a constant part of its result is not finite")

    def freeze(self, array: np.ndarray) -> np.ndarray:
        """A private copy of `array` as it is now: the same one for the same contents."""
        if id(array) in self._constants:
            return array
        small = compact(array)
        known = self._frozen.setdefault(_fingerprint(small), [])
        frozen = next((copy for copy in known if _same_bits(copy, small)), None)
        if frozen is None:
            known.append(frozen := np.array(small))
        frozen = frozen if small is array else np.broadcast_to(frozen, array.shape)
        self._constants.setdefault(id(frozen), constant_node(frozen))
        return frozen

    def node_of(self, value: Value, dtype: np.dtype | None = None) -> Node:
        if type(value) is Recorded and value.level is self:
            node = value.node
            return (
                node
                if dtype is None or dtype == node.dtype
                else self.node(Cast(dtype), (node,), node.shape, dtype)
            )
        if isinstance(value, Traced):
            raise UnrecordableError("it uses a dual from an enclosing call")
        array = np.asarray(value)
        if dtype is not None and dtype != array.dtype:
            array = (
                np.broadcast_to(compact(array).astype(dtype), array.shape)
                if array.ndim
                else array.astype(dtype)
            )
        if array.ndim:
            return self._constants[id(self.freeze(array))]
        key = (array.dtype, array.tobytes())
        if key not in self._constants:
            self._constants[key] = constant_node(array.copy())
        return self._constants[key]

    def node(self, primitive: Any, args: tuple[Node, ...], shape: Shape, dtype: np.dtype) -> Node:
        """The node for this operation, made only once."""
        key = (primitive, args)
        node = self._made.get(key)
        if node is None:
            if len(self.nodes) >= MAX_NODES:
                raise UnrecordableError(f"its record would pass {MAX_NODES:,} operations")
            node = self._made[key] = Node(primitive, args, shape, dtype)
            self.nodes.append(node)
        return node

    def elementwise(self, primitive: Elementwise, args: Sequence[Value], out: Any) -> Node:
        function, shape, dtype = primitive.rule.value, out.shape, out.dtype
        if isinstance(function, np.ufunc):
            dtypes = _loop_dtypes(function, *[_promotion(arg) for arg in args])
        else:
            dtypes = (np.dtype(bool), dtype, dtype) if function is np.where else (dtype, dtype)
        nodes = tuple([self.node_of(_repeated(arg), wanted) for arg, wanted in zip(args, dtypes)])
        if function is arithmetic.scale or function is arithmetic.gate:
            function = plain_product(function, nodes)
            primitive = ELEMENTWISE[function]
        if function is np.multiply:
            for one, other in (nodes, nodes[::-1]):
                if (
                    one.constant is not None
                    and (small := compact(one.constant)).size == 1
                    and small.item() == 1
                ):
                    return (
                        other if other.shape == shape else self.node(Broadcast(shape), (other,), shape, dtype)
                    )
        return self.node(primitive, nodes, shape, dtype)


class Recorded(Traced):
    __slots__ = ("node",)
    differentiated = False

    def __init__(self, level: Recording, primal: Any, node: Node) -> None:
        self.level = level
        self.primal = primal
        self.node = node
        self.shape = node.shape
        self.dtype = node.dtype

    def lift(self, value: Value) -> Value:
        return value

    def pin(self) -> Any:
        """The numbers, for Python to act on. From here the record holds only for these very numbers."""
        level = self.level
        if not level.closed:
            level.pinned_floats |= self.dtype.kind == "f"
            level.guards.append(level.node(Guard(), (self.node, level.node_of(self.primal)), (), self.dtype))
        return self.primal

    def any(self) -> bool:
        return bool(reduce(np.logical_or, self, range(len(self.shape))))

    def __bool__(self) -> bool:
        return bool(self.pin())

    def process(self, primitive: Primitive, args: Sequence[Value]) -> Value:
        level = self.level
        primals = [arg.primal if type(arg) is Recorded else arg for arg in args]
        if level.closed:
            return primitive.evaluate(*primals)
        if type(primitive) is Elementwise:
            function = primitive.rule.value
            if not isinstance(function, np.ufunc) and function not in _NATIVE:
                return function(*args)  # record the ufuncs that it is written in
            out = function(*primals)
            node = level.elementwise(primitive, args, out)
            if function in _PYTHON_ARITHMETIC and all(type(primal) in (float, int) for primal in primals):
                out = out.item()
                if function in _MAY_RAISE:
                    level.require_finite(Recorded(level, out, node))
            return Recorded(level, out, node)
        out = primitive.evaluate(*primals)
        if type(primitive) is Copy:
            return Recorded(level, out, self.node)
        nodes = tuple([level.node_of(arg) for arg in args])
        if type(primitive) is Opaque:
            node = level.node(primitive, nodes, (), np.dtype(bool))
            node.results = node.results or tuple(Node(None, (node,), each.shape, each.dtype) for each in out)
            return tuple(Recorded(level, *pair) for pair in zip(out, node.results))
        return Recorded(level, out, level.node(primitive, nodes, out.shape, out.dtype))


def recording_of(values: Iterable[Value]) -> Recording | None:
    """The recording under any of `values`."""
    return next((bottom.level for value in values if type(bottom := detach(value)) is Recorded), None)


def _repeated(value: Value) -> Value:
    """An array that holds one number throughout, as the cotangent of a sum does, as a view of that number."""
    if type(value) is not np.ndarray or value.size <= 64 or value.dtype.char not in "df":
        return value
    first = value.flat[0]
    is_even = first and first == value.flat[-1] and (compact(value) == first).all()
    return np.broadcast_to(first, value.shape) if is_even else value


def _fingerprint(array: np.ndarray) -> tuple[Any, ...]:
    sample = array if array.size <= 64 else array.flat[:: array.size // 16]
    return array.shape, array.dtype, array.flags.f_contiguous, sample.tobytes()


def _same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    if a.size <= 64:
        return True  # the fingerprint held all of it
    bits = f"u{a.itemsize}" if a.itemsize <= 8 else f"V{a.itemsize}"
    return bool((a.view(bits) == b.view(bits)).all())


def plain_product(product: Any, factors: Sequence[Node]) -> Any:
    """`np.multiply` in place of a product with conventions for zeros, if they cannot matter."""
    return np.multiply if any(_is_ordinary(node.constant) for node in factors) else product


def _is_ordinary(constant: np.ndarray | None) -> bool:
    """Whether a product with `constant` needs no convention for zero times infinity."""
    if constant is None:
        return False
    small = compact(constant)
    return (
        0 < abs(small.item()) < np.inf if small.size == 1 else bool(small.all() and np.isfinite(small).all())
    )


def _promotion(value: Value) -> Any:
    """What NumPy promotes `value` as: its dtype, or its type for a Python number."""
    plain = value.primal if type(value) is Recorded else value
    return type(plain) if type(plain) in (float, int) else dtype_of(plain)


@functools.lru_cache(None, typed=True)
def _loop_dtypes(ufunc: np.ufunc, *promotions: Any) -> tuple[np.dtype, ...]:
    return ufunc.resolve_dtypes((*promotions, None))
