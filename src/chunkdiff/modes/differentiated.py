"""What the forward and taped modes have in common."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.primitives import (
    PLAIN,
    Opaque,
    Traced,
    Value,
    all_finite,
    bind,
    chain,
    concrete,
    detach,
    dtype_of,
    shape_of,
)
from chunkdiff.primitives.elementwise import widen


class Differentiated(Traced):
    """A value with a derivative at its level."""

    __slots__ = ()

    def with_primal(self, primal: Value) -> "Differentiated":
        """This derivative, attached to another value."""
        raise NotImplementedError

    def shares_level(self, value: Value) -> bool:
        return isinstance(value, Traced) and value.level is self.level

    def through_differential(self, opaque: Opaque, args: Sequence[Value]) -> tuple[Value, ...]:
        primals = [arg.primal if self.shares_level(arg) else arg for arg in args]
        results = bind(opaque, *primals)
        changes: Sequence[Any] = [None] * len(results)
        if opaque.differential is not None:
            zeros = [
                arg.with_primal(np.zeros(arg.shape, arg.dtype)) if self.shares_level(arg) else None
                for arg in args
            ]
            changes = opaque.differential(primals, results, zeros)
        return tuple(
            change.with_primal(result) if self.shares_level(change) else self.lift_floats(result)
            for result, change in zip(results, changes, strict=True)
        )

    def lift_floats(self, value: Value) -> Value:
        return self.lift(value) if dtype_of(value).kind == "f" else value


def undefined_where_nan(value: Value, tangent: Value) -> Value:
    """Where `value` is NaN, make each nonzero direction of `tangent` NaN."""
    numbers = value if type(value) in PLAIN else detach(value)
    if (type(numbers) in PLAIN or not isinstance(numbers, Traced)) and (
        all_finite(numbers) or not np.isnan(numbers).any()
    ):
        return tangent
    one = dtype_of(concrete(tangent)).type(1)
    poison = np.where(np.isnan(numbers), one * np.nan, one)
    with np.errstate(invalid="ignore"):
        return chain(None, widen(poison) if len(tangent.shape) > len(shape_of(value)) else poison, tangent)
