"""The rule table on Python floats, for the light scalars and the `Dual` shim."""

import math
import operator
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from chunkdiff_kernels.rules import RULES

# What a scalar step may raise where NumPy gives an infinity or a NaN. The general path then takes over.
OUT_OF_DOMAIN = (ArithmeticError, ValueError)

_IN_PYTHON: dict[Any, Callable[..., float]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.square: lambda x: x * x,
    np.power: math.pow,
}
# The words that the arithmetic slopes use, for floats. `np.power` of two floats costs a microsecond.
_FLOAT_WORDS = {
    "np": SimpleNamespace(**vars(np) | {"power": math.pow, "log": math.log}),
    "select": lambda condition, if_true, if_false: if_true if condition else if_false,
}


def value_on_floats(function: Callable[..., Any]) -> Callable[..., float]:
    return _IN_PYTHON.get(function) or (lambda *args: float(function(*args)))


def weight_on_floats(function: Callable[..., Any], operand: int) -> Callable[..., float]:
    """(*operands, result) to the factor of one operand's tangent; NaN where one factor cannot be trusted."""
    rule = RULES[function]
    gate, slope = rule.gates[operand], rule.slopes[operand]
    slope_of = slope if callable(slope) else _constant(slope, len(rule.slopes))
    if gate is None and not rule.replay:
        return slope_of if function in _IN_PYTHON else lambda *args: float(slope_of(*args))
    gate_of = gate if callable(gate) else _constant(1.0, len(rule.slopes))
    ties = all(each == 1 for each in rule.slopes)

    def weight(*args: float) -> float:
        opening = float(gate_of(*args))
        if not opening:
            return 0.0
        factor = float(slope_of(*args))
        tame = (
            1e-100 < abs(opening) < 1e100 and 1e-100 < abs(factor) < 1e100 and not (ties and opening == 0.5)
        )
        return opening * factor if tame else math.nan

    if function not in _IN_PYTHON or len(rule.slopes) != 2:
        return weight
    quick_gate, quick_slope = _in_float_words(gate_of), _in_float_words(slope) if callable(slope) else None

    def arithmetic_weight(x: float, y: float, out: float) -> float:
        opening = quick_gate(x, y, out)
        if 1e-200 < opening * opening < 1e200:
            if quick_slope is None:
                return opening * slope  # type: ignore[operator]
            factor = quick_slope(x, y, out)
            if 1e-200 < factor * factor < 1e200:
                return opening * factor
        return weight(x, y, out)

    return arithmetic_weight


def _in_float_words(factor: Any) -> Callable[..., float]:
    """The same body, with other meanings for its global names."""
    return FunctionType(factor.__code__, factor.__globals__ | _FLOAT_WORDS, closure=factor.__closure__)


def _constant(number: Any, operands: int) -> Callable[..., float]:
    return (lambda x, out: number) if operands == 1 else (lambda x, y, out: number)
