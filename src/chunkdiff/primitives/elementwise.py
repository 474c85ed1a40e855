"""The primitive that applies an entry of the rule table."""

import functools
import math
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any

import numpy as np

from chunkdiff.primitives.rearrange import broadcast, cast, index, unbroadcast
from chunkdiff.primitives.traced import ELEMENTWISE, Primitive, Value, all_finite, bind, dtype_of, shape_of
from chunkdiff_kernels.rules import RULES, Factor, Rule, Unavailable, arithmetic


class Elementwise(Primitive):
    __slots__ = ("_reals", "evaluate", "is_simple", "passes_on", "rule", "varies_with")

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.evaluate = rule.value  # type: ignore[method-assign]
        self.varies_with = tuple([slope is not None for slope in rule.slopes]).__getitem__  # type: ignore[method-assign, assignment]
        self.passes_on = tuple([slope == 1 and gate is None for slope, gate in zip(rule.slopes, rule.gates)])
        """For each operand, whether its derivative goes through unchanged, as in a sum."""
        self.is_simple = len(rule.slopes) < 3 and None not in rule.slopes
        # The others keep their dtype: a degree stays an integer, which selects SciPy's recurrences.
        self._reals = [i for i, slope in enumerate(rule.slopes) if type(slope) not in (NoneType, Unavailable)]

    def __repr__(self) -> str:
        return self.rule.name

    def factors(self, operand: int, args: Sequence[Value], out: Value) -> tuple[Value, Value]:
        """The gate and the slope of one operand. None stands for 1."""
        dtype = out.dtype
        gate, slope = self.rule.gates[operand], self.rule.slopes[operand]
        if callable(gate) or callable(slope):
            for i in self._reals:
                if getattr(arg := args[i], "dtype", None) is not dtype:
                    args = [*args]
                    args[i] = dtype.type(arg) if type(arg) in (int, float) else cast(arg, dtype)
        return None if gate is None else _factor(gate, args, out), _factor(slope, args, out)

    def push(self, operand: int, tangent: Value, args: Sequence[Value], out: Value) -> Value:
        gate, slope = (widen(factor) for factor in self.factors(operand, args, out))
        return broadcast(chain(gate, slope, cast(tangent, out.dtype)), (*out.shape, tangent.shape[-1]))

    def pull(self, operand: int, cotangent: Value, args: Sequence[Value], out: Value) -> Value:
        share = cotangent if self.passes_on[operand] else chain(*self.factors(operand, args, out), cotangent)
        return fitted(share, args[operand])


def fitted(share: Value, x: Value) -> Value:
    """A cotangent of the shape and dtype of operand `x`."""
    if share.shape == x.shape and share.dtype is x.dtype:
        return share
    return cast(unbroadcast(share, x.shape), x.dtype)


def _factor(factor: Factor | None, args: Sequence[Value], out: Value) -> Value:
    if not callable(factor):
        return None if factor is None or factor == 1 else out.dtype.type(factor)
    value = factor(*args, out)
    if getattr(value, "dtype", None) is out.dtype or dtype_of(value).kind == "b":
        return value
    return cast(value, out.dtype)


def widen(factor: Value) -> Value:
    """`factor`, ready to broadcast against an axis of directions."""
    return index(factor, (..., None)) if shape_of(factor) else factor


def chain(gate: Value, slope: Value, tangent: Value) -> Value:
    """slope * (gate * tangent), with the conventions for zeros."""
    if gate is not None:
        tangent = np.where(gate, tangent, 0) if dtype_of(gate).kind == "b" else bind(_GATE, gate, tangent)
    if slope is None:
        return tangent
    is_ordinary = isinstance(slope, np.floating) and 0 < abs(slope) < math.inf  # so zeros need no care
    return bind(_MULTIPLY if is_ordinary else _SCALE, slope, tangent)


def _product_if_finite(careful: Callable[..., Any], a: Any, b: Any) -> Any:
    """The conventions for zeros change only products that are not finite."""
    product = np.multiply(a, b)
    return product if all_finite(product) else careful(a, b)


def apply(function: Callable[..., Any], *args: Value) -> Value:
    """Apply a function of the rule table."""
    return bind(ELEMENTWISE[function], *args)


def restate(value: Value, stand_in: Value) -> Value:
    """`value` with the derivatives of `stand_in`, which has the same shape and dtype."""
    return apply(arithmetic.restate, value, stand_in)


ELEMENTWISE.update({function: Elementwise(rule) for function, rule in RULES.items()})
_GATE, _SCALE = ELEMENTWISE[arithmetic.gate], ELEMENTWISE[arithmetic.scale]
_MULTIPLY = ELEMENTWISE[np.multiply]
for _product in (_GATE, _SCALE):
    _product.evaluate = functools.partial(_product_if_finite, _product.rule.value)
