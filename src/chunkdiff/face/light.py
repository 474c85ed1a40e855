"""Arithmetic on light scalars: Python floats now, and a step on the tape for the tangent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.face.array import LightScalar
from chunkdiff.modes.scalar_rules import OUT_OF_DOMAIN, value_on_floats, weight_on_floats
from chunkdiff_kernels.rules import RULES, Unavailable

Operation = Callable[..., Any]
NUMBERS = {float, int, np.float64, np.int64}
_new = object.__new__


def _result(out: float, a: float, x: LightScalar, b: float, y: LightScalar) -> LightScalar | None:
    """The scalar with tangent a x + b y, if all is finite."""
    check = out + a + b
    if check - check:
        return None
    new = _new(LightScalar)
    new.number = out
    new.tape = tape = x.tape
    try:
        new.row = row = next(tape.free)
    except StopIteration:
        new.row = row = tape.more_rows()
    tape.steps += (row, a, x.row, b, y.row)
    return new


def unary(function: Operation, general: Operation) -> Operation:
    """`function` of a light scalar, which leaves all but ordinary numbers to `general`."""
    value, weight = value_on_floats(function), weight_on_floats(function, 0)

    def operation(x: LightScalar) -> Any:
        try:
            out = value(x.number)
            new = _result(out, weight(x.number, out), x, 0.0, x)
        except OUT_OF_DOMAIN:
            new = None
        return general(x) if new is None else new

    return operation


def binary(function: Operation, general: Operation) -> tuple[Operation, Operation]:
    """`function` with a light scalar on the left, and with one on the right of something else."""
    value, left, right = (
        value_on_floats(function),
        weight_on_floats(function, 0),
        weight_on_floats(function, 1),
    )
    takes_two = not RULES[function].cancels

    def operation(x: LightScalar, y: Any) -> Any:
        new = None
        try:
            if type(y) is LightScalar:
                if y.tape is x.tape and takes_two:
                    a, b = x.number, y.number
                    out = value(a, b)
                    new = _result(out, left(a, b, out), x, right(a, b, out), y)
            elif type(y) in NUMBERS:
                a, b = x.number, float(y)
                out = value(a, b)
                new = _result(out, left(a, b, out), x, 0.0, x)
        except OUT_OF_DOMAIN:
            pass
        return general(x, y) if new is None else new

    def reflected(y: LightScalar, x: Any) -> Any:
        new = None
        try:
            if type(x) in NUMBERS:
                a, b = float(x), y.number
                out = value(a, b)
                new = _result(out, right(a, b, out), y, 0.0, y)
        except OUT_OF_DOMAIN:
            pass
        return general(x, y) if new is None else new

    return operation, reflected


def comparison(compare: Operation, general: Operation) -> Operation:
    def operation(x: LightScalar, y: Any) -> Any:
        if type(y) is LightScalar:
            y = y.number
        if type(y) in NUMBERS:
            return np.True_ if compare(x.number, y) else np.False_
        return general(x, y)

    return operation


def handler(function: Operation, general: Operation) -> Operation:
    """`general`, with a short cut for light scalars if the rule of `function` allows one."""
    slopes = RULES[function].slopes
    # The short cut makes every operand a float, which would spoil an integer degree.
    if None in slopes or len(slopes) > 2 or type(slopes[0]) is Unavailable:
        return general
    if len(slopes) == 1:
        quick = unary(function, general)
        return lambda x: quick(x) if type(x) is LightScalar else general(x)
    on_left, on_right = binary(function, general)

    def either(x: Any, y: Any) -> Any:
        if type(x) is LightScalar:
            return on_left(x, y)
        return on_right(y, x) if type(y) is LightScalar else general(x, y)

    return either
