"""What an entry of the rule table is, and the words that its slopes are written in."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import overload

Factor = Callable[..., Any] | float


@dataclass(frozen=True, eq=False)
class Rule:
    """An elementwise function and its derivative: operand i adds slope * (gate * tangent).

    Slopes and gates are numbers, or functions of the operands and the result. They use ufuncs,
    operators and `select` only, so one body serves numba, NumPy, nested duals and exact fractions.
    """

    value: Callable[..., Any]
    """A ufunc, or a function written in ufuncs."""
    slopes: tuple[Factor | None, ...]
    """One for each operand; None where the result does not vary with it."""
    gates: tuple[Factor | None, ...]
    """Applied first. A zero gate removes its operand even under an infinite tangent, unlike a zero slope."""
    jit: bool
    """Whether numba can compile the slopes. It cannot call SciPy."""
    replay: bool
    """Whether entries that leave the range are redone in exact arithmetic."""
    cancels: bool
    """Whether entries whose two terms cancel are redone too."""

    @property
    def name(self) -> str:
        return self.value.__name__


RULES: dict[Callable[..., Any], Rule] = {}


def rule(
    value: Callable[..., Any],
    *slopes: Factor | None,
    gates: tuple[Factor | None, ...] = (),
    jit: bool = True,
    replay: bool = False,
    cancels: bool = False,
) -> None:
    """Enter a function into the table. With gates alone, every slope is 1."""
    slopes = slopes or tuple(None if gate is None else 1.0 for gate in gates)
    RULES[value] = Rule(value, slopes, gates or (None,) * len(slopes), jit, replay or cancels, cancels)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`np.where`, for scalars too. The result may need broadcasting."""
    if type(condition) is bool or type(condition) is np.bool_:
        return if_true if condition else if_false
    return np.where(condition, if_true, if_false)


@overload(select)
def _select(condition: Any, if_true: Any, if_false: Any) -> Any:
    def on_scalars(condition: Any, if_true: Any, if_false: Any) -> Any:
        return if_true if condition else if_false

    return on_scalars


def branch(condition: Any, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`select` for costly formulas: one that no entry needs is not worked out. Not for numba."""
    if type(condition) in (bool, np.bool_, np.ndarray):
        if np.all(condition):
            return if_true()
        if not np.any(condition):
            return if_false()
    elif math.prod(condition.shape) >= 16:  # while recording, a guard that seldom changes on so many entries
        if not condition.any():
            return if_false()
        if not np.logical_not(condition).any():
            return if_true()
    return np.where(condition, if_true(), if_false())


@dataclass(frozen=True)
class Unavailable:
    """The slope of a parameter whose derivative exists but has no formula here. Using it raises."""

    function: str
    parameter: str

    def __call__(self, *operands: Any) -> Any:
        raise TypeError(
            f"scipy.special.{self.function} has no derivative in its parameter `{self.parameter}`: "
            "pass a constant, `chunkdiff.detach` it, or give the function a rule with `chunkdiff.custom_rule`"
        )


def rule_in_last(value: np.ufunc, parameters: str, slope: Factor) -> None:
    """Enter a SciPy function that is differentiable in its last operand. `parameters` names the others."""
    name = value.__name__.lstrip("_")
    rule(value, *[Unavailable(name, parameter) for parameter in parameters.split()], slope, jit=False)
