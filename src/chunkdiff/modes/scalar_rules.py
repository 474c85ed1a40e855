"""The rule table on Python floats, for the light scalars and the `Dual` shim."""

import math
import operator
from collections.abc import Callable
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

    return weight


def _constant(number: Any, operands: int) -> Callable[..., float]:
    return (lambda x, out: number) if operands == 1 else (lambda x, y, out: number)
