"""The primitive that applies an entry of the rule table."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.primitives.rearrange import broadcast, cast, index, unbroadcast
from chunkdiff.primitives.traced import ELEMENTWISE, Primitive, Value, bind, dtype_of, shape_of
from chunkdiff_kernels.rules import RULES, Factor, Rule, Unavailable, arithmetic


class Elementwise(Primitive):
    __slots__ = ("evaluate", "rule")

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.evaluate = rule.value  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return self.rule.name

    def varies_with(self, operand: int) -> bool:
        return self.rule.slopes[operand] is not None

    def factors(self, operand: int, args: Sequence[Value], out: Value) -> tuple[Value, Value]:
        """The gate and the slope of one operand. None stands for 1."""
        dtype = out.dtype
        gate, slope = self.rule.gates[operand], self.rule.slopes[operand]
        if callable(gate) or callable(slope):
            args = [
                cast(arg, dtype) if self._needs_cast(i, arg, dtype) else arg for i, arg in enumerate(args)
            ]
        return _factor(gate, args, out), _factor(slope, args, out)

    def _needs_cast(self, operand: int, arg: Value, dtype: np.dtype) -> bool:
        # A degree stays an integer, which selects SciPy's recurrences.
        is_parameter = type(self.rule.slopes[operand]) is Unavailable
        return getattr(arg, "dtype", None) is not dtype and self.varies_with(operand) and not is_parameter

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        gate, slope = (widen(factor) for factor in self.factors(operand, args, out))
        return broadcast(chain(gate, slope, cast(tangent, out.dtype)), (*out.shape, tangent.shape[-1]))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        share = chain(*self.factors(operand, args, out), cotangent)
        return cast(unbroadcast(share, args[operand].shape), args[operand].dtype)


def _factor(factor: Factor | None, args: Sequence[Value], out: Value) -> Value:
    if not callable(factor):
        return None if factor is None or factor == 1 else out.dtype.type(factor)
    value = factor(*args, out)
    return value if dtype_of(value).kind == "b" else cast(value, out.dtype)


def widen(factor: Value) -> Value:
    """`factor`, ready to broadcast against an axis of directions."""
    return index(factor, (..., None)) if shape_of(factor) else factor


def chain(gate: Value, slope: Value, tangent: Value) -> Value:
    """slope * (gate * tangent), with the conventions for zeros."""
    if gate is not None:
        tangent = np.where(gate, tangent, 0) if dtype_of(gate).kind == "b" else bind(_GATE, gate, tangent)
    return tangent if slope is None else bind(_SCALE, slope, tangent)


def apply(function: Callable[..., Any], *args: Value) -> Value:
    """Apply a function of the rule table."""
    return bind(ELEMENTWISE[function], *args)


def restate(value: Value, stand_in: Value) -> Value:
    """`value` with the derivatives of `stand_in`, which has the same shape and dtype."""
    return apply(arithmetic.restate, value, stand_in)


ELEMENTWISE.update({function: Elementwise(rule) for function, rule in RULES.items()})
_GATE, _SCALE = ELEMENTWISE[arithmetic.gate], ELEMENTWISE[arithmetic.scale]
