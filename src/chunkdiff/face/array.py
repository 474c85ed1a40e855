"""`DualArray`, the array that user code sees, and the way between it and the immutable values inside.

The other files of this folder give it its operators, methods and NumPy functions.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from chunkdiff.errors import LostDerivativeError
from chunkdiff.face.cell import Cell, Path
from chunkdiff.face.type_tests import ScalarType, hide_container_methods
from chunkdiff.modes.forward import Forward, hand_built
from chunkdiff.modes.recording import Recorded
from chunkdiff.modes.scalar_tape import ScalarTape
from chunkdiff.primitives import (
    PLAIN,
    Cast,
    Shape,
    Traced,
    Value,
    bind,
    cast,
    concrete,
    detach,
    gather,
    positions,
    stack,
)

FLOAT64 = np.dtype(np.float64)
_new, _ARRAY = object.__new__, np.ndarray  # NumPy's module is slow to look things up in


@dataclass
class Window:
    """A view that no primitive describes, such as a diagonal: `evaluate` takes it of a plain array."""

    evaluate: Callable[[np.ndarray], np.ndarray]


class DualArray(NDArrayOperatorsMixin):
    """An array with derivatives. `tangent` has shape `primal.shape + (K,)`, for K directions.

    It takes NumPy's functions, operators and methods, with NumPy's meaning.
    """

    __slots__ = ("__weakref__", "_cell", "_path", "_shape", "_value", "_version")
    _value: Value  # as of `_version` of the cell
    _cell: Cell | None  # made by the first view or write
    _path: Path
    _shape: Shape
    _version: int

    def __init__(self, primal: Any, tangent: Any) -> None:
        self._value = hand_built(private_floats(primal), private_floats(tangent))
        self._shape, self._cell = self._value.shape, None

    @staticmethod
    def constant(x: Any, k: int) -> "DualArray":
        """`x` with zero tangents in `k` directions."""
        value = private_floats(x)
        return DualArray(value, np.zeros((*value.shape, k), value.dtype))

    def _read(self) -> Value:
        cell = self._cell
        if cell is not None and self._version != cell.version:
            if self._path and cell.whole is None:
                self._value = cell.read(cell.locate(self._path))
            else:
                self._value = cell.collect()
                for step in self._path:
                    self._value = _take_step(step, self._value)
            self._version = cell.version
        return self._value

    def _shared(self) -> Cell:
        if self._cell is None:
            self._cell, self._path, self._version = Cell(self._value, join_scalars), (), 0
        return self._cell

    def _view(self, step: Any) -> "DualArray":
        """The view that a rearranging primitive, or a `Window`, gives of this array."""
        cell = self._cell or self._shared()
        view = _new(DualArray)
        view._cell, view._path = cell, (*self._path, step)
        if self._version == cell.version:
            view._value, view._version = _take_step(step, self._value), cell.version
            view._shape = view._value.shape
        else:  # it may only be written to, so do not read yet
            view._value, view._version = None, -1
            view._shape = cell.layout(view._path).shape
        return view

    def _layout(self) -> np.ndarray:
        """A plain array with the strides, in entries, that NumPy would give this one."""
        return np.asarray(concrete(self._read())) if self._cell is None else self._cell.layout(self._path)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return (self._cell or self._value).dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Type tests such as `isinstance(x, np.ndarray)` answer as they would for the primal."""
        return np.ndarray

    if TYPE_CHECKING:

        def __array_ufunc__(self, *args: Any, **options: Any) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...
        def __getitem__(self, key: Any) -> Any: ...
        def __setitem__(self, key: Any, value: Any) -> None: ...
        def __len__(self) -> int: ...
        def __iter__(self) -> Any: ...


# Only NumPy's stubs make the mixin an ABC.
class DualScalar(DualArray, metaclass=ScalarType):  # type: ignore[metaclass]
    """What NumPy would give as a scalar: it has no views, and `+=` makes a new one."""

    __slots__ = ()
    _shape = ()
    _cell = None

    def _view(self, step: Any) -> DualArray:
        return wrap_array(self._read())._view(step)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return float if type(concrete(self._value)) is float else self.dtype.type


hide_container_methods(DualScalar, DualArray)


class LightScalar(DualScalar):
    """A float64 scalar of direct mode: a Python float, and a tangent that a `ScalarTape` fills in."""

    __slots__ = ("number", "row", "tape")
    number: float
    row: np.ndarray
    tape: ScalarTape
    dtype = FLOAT64
    __class__ = np.float64  # type: ignore[assignment]

    def _read(self) -> Value:
        self.tape.flush()
        return Forward(self.tape.level, np.float64(self.number), self.row)


def _take_step(step: Any, value: Value) -> Value:
    return gather(value, step.evaluate(positions(value.shape))) if type(step) is Window else bind(step, value)


def wrap_array(value: Value) -> DualArray:
    """A new mutable array, of any shape, that starts out as `value`."""
    array = _new(DualArray)
    array._value, array._shape, array._cell = value, value.shape, None
    return array


def wrap(value: Value) -> Any:
    """What user code gets for a result. Plain float arrays are wrapped too, so that they can store duals."""
    if not isinstance(value, Traced):
        is_buffer = isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "f"
        return wrap_array(value) if is_buffer else value[()] if isinstance(value, np.ndarray) else value
    if value.shape:  # `wrap_array`, without the cost of a call
        array = _new(DualArray)
        array._value, array._shape, array._cell = value, value.shape, None
        return array
    if type(value) is Forward and value.level.tape and value.dtype is FLOAT64 and value.is_flat():
        return light_scalar(value.level.tape, float(value.primal), value.tangent)
    scalar = _new(DualScalar)
    scalar._value = value
    return scalar


def light_scalar(tape: ScalarTape, number: float, tangent: np.ndarray) -> LightScalar:
    light = _new(LightScalar)
    light.number, light.tape, light.row = number, tape, np.ascontiguousarray(tangent)
    return light


def unwrap(x: Any) -> Value:
    """The value of anything that NumPy takes as an array. Python numbers stay, and so promote weakly."""
    kind = type(x)
    if kind is DualArray:
        cell = x._cell
        return x._value if cell is None or cell.version == x._version else x._read()
    if kind is LightScalar or kind is DualScalar:
        return x._read()
    if (
        kind is float
        or kind is int
        or (kind is _ARRAY and x.dtype.kind in "fiub")
        or kind is np.float64
        or isinstance(x, Traced)
    ):
        return x
    if isinstance(x, (list, tuple)):
        return _from_items(x)
    if hasattr(kind, "__chunkdiff_constant__"):
        return x.__chunkdiff_constant__()
    if isinstance(x, np.matrix) or (isinstance(x, np.ndarray) and hasattr(x, "mask")):
        raise TypeError(f"chunkdiff does not take a {kind.__name__}; convert it to a plain array first")
    array = np.asarray(x)
    if array.dtype.kind == "O" and (array.ndim or array[()] is not x):
        return unwrap(array.tolist())
    if array.dtype.kind == "O" and isinstance(x, Real):  # such as a Fraction
        return float(x)
    if array.dtype.kind == "c":
        raise TypeError("chunkdiff does not support complex values; work with their real and imaginary parts")
    if array.dtype.kind not in "fiub":
        raise TypeError(f"expected real numbers, but got {kind.__name__} {x!r:.60}")
    return array if array.ndim else array[()]


def unwrap_array(x: Any) -> Value:
    """As `unwrap`, but always with a shape and a dtype."""
    if type(x) is DualArray and x._cell is None:
        return x._value
    value = unwrap(x)
    return value if hasattr(value, "shape") else np.asarray(value)


def private(x: Any) -> Value:
    """The value of `x`, safe from later writes to `x`."""
    value = unwrap_array(x)
    return value.copy("K") if type(value) is np.ndarray and not isinstance(x, DualArray) else value


def private_floats(x: Any) -> Value:
    """As `private`, with integers and booleans as float64."""
    if type(x) is _ARRAY and x.dtype is FLOAT64:
        return x.copy("K")
    value = private(x)
    if type(concrete(value)) is float:  # a recorded Python float, which would promote weakly
        return bind(Cast(FLOAT64), value)
    return cast(value, floating(value.dtype))


def floating(dtype: np.dtype) -> np.dtype:
    return np.dtype(dtype.char) if dtype.kind == "f" else FLOAT64


def _from_items(items: Sequence[Any]) -> Value:
    kinds = set(map(type, items))
    if kinds <= {float, int}:
        return np.array(items)
    if LightScalar in kinds and kinds <= {LightScalar, float, int, np.float64}:
        return join_scalars(items, FLOAT64)
    values = [unwrap_array(item) for item in items]
    if len({value.shape for value in values}) > 1:
        raise ValueError(f"cannot make one array of items with shapes {[value.shape for value in values]}")
    return stack(values)


def join_scalars(items: Sequence[Any], dtype: np.dtype) -> Value:
    """A vector of scalars. Light ones are copied straight from their tape."""
    tapes = {
        item.tape if type(item) is LightScalar else None
        for item in items
        if type(item) not in PLAIN and isinstance(item, (DualArray, Traced))
    }
    tape = tapes.pop() if len(tapes) == 1 else None
    if tape is None or dtype != FLOAT64:
        return stack([cast(unwrap(item), dtype) for item in items])
    numbers = np.array([item.number if type(item) is LightScalar else item for item in items], FLOAT64)
    tape.flush()
    rows = [item.row if type(item) is LightScalar else np.zeros(tape.lanes) for item in items]
    return Forward(tape.level, numbers, np.array(rows))


def is_differentiated(value: Value) -> bool:
    return isinstance(value, Traced) and value.differentiated


def plain(x: Any, use: str = "this use", way_out: str = "") -> Any:
    """The plain numbers of `x`, which must have no derivative to lose. Arrays come back read-only.

    A recording is from here on guarded by those numbers. To drop a derivative on purpose, `detach` first.
    """
    value = unwrap(x)
    if is_differentiated(value):
        raise lost_derivative(value, use, way_out)
    numbers = value.pin() if type(value) is Recorded else value
    if type(numbers) is np.ndarray:
        numbers = numbers.view()
        numbers.flags.writeable = False
    return numbers


def shown(x: Any) -> Any:
    """The numbers to make text of. That may steer `f`, as the key of a table, so a recording is guarded."""
    return plain(detach(unwrap(x)))


def lost_derivative(value: Value, use: str, way_out: str = "") -> LostDerivativeError:
    """The error for a dual about to be made plain. Its levels remember it, since `f` may swallow it."""
    way_out = way_out or "use NumPy functions on it"
    error = LostDerivativeError(
        f"{use} would drop the derivative of a dual: {way_out}, "
        "or `chunkdiff.detach(x)` to drop it on purpose"
    )
    while isinstance(value, Traced):
        value.level.escaped = error
        value = value.primal
    return error
