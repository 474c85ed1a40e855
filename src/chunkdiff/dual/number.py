"""`Dual`, its levels, and its way into the engine and back. `arithmetic` gives it its operators."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkdiff.face.array import FLOAT64, DualArray, is_differentiated, plain, unwrap, wrap
from chunkdiff.modes.differentiated import undefined_where_nan
from chunkdiff.modes.forward import Forward, hand_built
from chunkdiff.primitives import Value, stack

# Levels. Each call of `derivative` or `jvp` takes a higher number.
CONSTANT, HAND_BUILT = 0, 1

_NESTING = "for nested or higher derivatives, use `chunkdiff.derivative` on NumPy code"


class Dual:
    """`val + eps ε`, with ε² = 0: two Python floats, or two float64 arrays of one shape."""

    __slots__ = ("_level", "eps", "val")
    __array_ufunc__ = None  # NumPy then leaves `array * dual` to `Dual.__rmul__`
    val: Any
    eps: Any
    _level: int

    def __init__(self, val: Any, eps: Any = 0.0) -> None:
        if type(val) is float and type(eps) is float:
            self.val, self.eps, self._level = val, eps, HAND_BUILT if eps else CONSTANT
            return
        val, eps = numbers_of(val), numbers_of(eps)
        if eps.ndim and eps.shape != val.shape:
            raise ValueError(f"eps must be a scalar or have shape {val.shape}, but has shape {eps.shape}")
        self.val, self.eps = _own(val), _own(np.broadcast_to(eps, val.shape))
        self._level = HAND_BUILT if eps.any() else CONSTANT

    @property
    def shape(self) -> tuple[int, ...]:
        return getattr(self.val, "shape", ())

    def __getitem__(self, key: Any) -> "Dual":
        return at_level(np.asarray(self.val)[key], np.asarray(self.eps)[key], self._level)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar Dual has no length and no items")
        return len(self.val)

    def __iter__(self) -> Iterator["Dual"]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.val)

    def __float__(self) -> float:
        if level_of(self) != CONSTANT:
            raise TypeError(
                "float(x), a `math` function or a float array would drop the derivative of a Dual: "
                "use `dual_exp` and its kin, or `x.val` to drop it on purpose"
            )
        return float(self.val)

    def __repr__(self) -> str:
        return f"Dual({self.val!r}, {self.eps!r})"

    def __chunkdiff_constant__(self) -> Value:
        """What the engine sees of a Dual. It cannot carry this level's tangent, so there must be none."""
        if level_of(self) != CONSTANT:
            raise _mixed_with_engine()
        return self.val

    if TYPE_CHECKING:
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = Any
        __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __matmul__ = __rmatmul__ = Any
        __neg__ = __pos__ = __abs__ = __lt__ = __le__ = __gt__ = __ge__ = Any


def _own(numbers: Any) -> Any:
    return np.array(numbers, FLOAT64) if np.ndim(numbers) else float(numbers)


def at_level(val: Any, eps: Any, level: int) -> Dual:
    dual = object.__new__(Dual)
    dual.val, dual.eps, dual._level = _own(val), _own(eps), level
    return dual


def level_of(x: Dual) -> int:
    """A constant whose `eps` has since been assigned is hand-built."""
    if x._level != CONSTANT:
        return x._level
    return HAND_BUILT if (x.eps if type(x.eps) is float else np.any(x.eps)) else CONSTANT


def _mixed_with_engine() -> TypeError:
    return TypeError(
        f"a Dual with a tangent has met a DualArray or an operator, which is another level; {_NESTING}"
    )


def common_level(levels: set[int]) -> int:
    if len(levels - {CONSTANT}) > 1:
        raise TypeError(
            "Duals of different levels have met, and would confuse their tangents: each call of "
            f"`derivative` or `jvp` has its own level, and hand-built Duals have another; {_NESTING}"
        )
    return max(levels, default=CONSTANT)


def _is_container(x: Any) -> bool:
    return type(x) in (list, tuple) or (type(x) is np.ndarray and x.dtype.kind == "O")


def leaves(x: Any) -> list[Any]:
    """The items of nested lists, tuples and object arrays."""
    if not _is_container(x):
        return [x]
    return [leaf for item in (x.flat if type(x) is np.ndarray else x) for leaf in leaves(item)]


def numbers_of(x: Any) -> np.ndarray:
    """`x`, which must be plain, as float64."""
    if any(isinstance(leaf, Dual) for leaf in leaves(x)) or is_differentiated(value := unwrap(x)):
        raise TypeError(f"a Dual cannot hold another dual; {_NESTING}")
    return np.asarray(plain(value), FLOAT64)


def _lowered(x: Any) -> Value:
    """`x` as a value of the engine. The caller keeps levels apart, so one level serves all Duals there."""
    if isinstance(x, Dual):
        val = np.asarray(x.val, FLOAT64)
        return val if level_of(x) == CONSTANT else hand_built(val, np.asarray(x.eps)[..., None])
    if not _is_container(x) or not any(isinstance(leaf, Dual) for leaf in leaves(x)):
        return numbers_of(x)
    return _lowered(x.tolist()) if type(x) is np.ndarray else stack([_lowered(item) for item in x])


def by_engine(operation: Callable[..., Value], *operands: Any) -> Any:
    """An operation of the engine on Duals and numbers. Constants and a DualArray give a DualArray."""
    items = leaves(operands)
    level = common_level({level_of(item) for item in items if isinstance(item, Dual)})
    engine_values = [unwrap(item) for item in items if isinstance(item, DualArray)]
    if engine_values and level == CONSTANT:
        return wrap(operation(*map(unwrap, operands)))
    if any(map(is_differentiated, engine_values)):
        raise _mixed_with_engine()
    out = operation(*map(_lowered, operands))
    if type(out) is Forward:
        return at_level(out.primal, undefined_where_nan(out.primal, out.tangent)[..., 0], level)
    return at_level(out, np.zeros(out.shape), level)
