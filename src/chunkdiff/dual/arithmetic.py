"""The operators of `Dual`: the rule table on floats for ordinary numbers, and the engine for the rest."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.dual.number import CONSTANT, Dual, by_engine, level_of
from chunkdiff.face.light import NUMBERS
from chunkdiff.modes.scalar_rules import OUT_OF_DOMAIN, value_on_floats, weight_on_floats
from chunkdiff.primitives import Value, apply, matmul
from chunkdiff_kernels.rules import RULES

Operation = Callable[..., Any]
_new = object.__new__

# The operations below repeat their last lines, since a call to share them would cost a third of their time.
# `out - out == eps - eps` holds if both are finite.


def _general(function: Operation) -> Operation:
    return functools.partial(by_engine, functools.partial(apply, function))


def unary(function: Operation, limit: float = math.inf) -> Operation:
    """`function` of anything. Beyond `limit` its slope overflows on the way, and NumPy would warn of that."""
    value, weight, general = value_on_floats(function), weight_on_floats(function, 0), _general(function)

    def operation(x: Any) -> Any:
        if type(x) is Dual and type(a := x.val) is float and abs(a) < limit:
            try:
                out = value(a)
                eps = weight(a, out) * x.eps
            except OUT_OF_DOMAIN:
                return general(x)
            if out - out == eps - eps:
                new = _new(Dual)
                new.val, new.eps, new._level = out, eps, x._level
                return new
        return general(x)

    return operation


def _binary(function: Operation) -> tuple[Operation, Operation]:
    """`function` with a Dual on the left, and with one on the right of something else."""
    value, general, cancels = value_on_floats(function), _general(function), RULES[function].cancels
    left, right = weight_on_floats(function, 0), weight_on_floats(function, 1)

    def operation(x: Dual, y: Any) -> Any:
        a = x.val
        if type(a) is not float:
            return general(x, y)
        try:
            if type(y) is Dual and type(b := y.val) is float:
                if x._level != y._level:
                    return across_levels(x, y)
                out = value(a, b)
                share = left(a, b, out) * x.eps
                eps = share + right(a, b, out) * y.eps
                if cancels and 4 * abs(eps) < abs(share):
                    eps = math.nan
            elif type(y) in NUMBERS:
                b = float(y)
                out = value(a, b)
                eps = left(a, b, out) * x.eps
            else:
                out = eps = math.nan
        except OUT_OF_DOMAIN:
            out = eps = math.nan
        if out - out == eps - eps:
            new = _new(Dual)
            new.val, new.eps, new._level = out, eps, x._level
            return new
        return general(x, y)

    def reflected(y: Dual, x: Any) -> Any:
        if type(b := y.val) is float and type(x) in NUMBERS:
            try:
                a = float(x)
                out = value(a, b)
                eps = right(a, b, out) * y.eps
            except OUT_OF_DOMAIN:
                return general(x, y)
            if out - out == eps - eps:
                new = _new(Dual)
                new.val, new.eps, new._level = out, eps, y._level
                return new
        return general(x, y)

    def across_levels(x: Dual, y: Dual) -> Any:
        if level_of(y) == CONSTANT:
            return operation(x, y.val)
        return reflected(y, x.val) if level_of(x) == CONSTANT else general(x, y)

    return operation, reflected


def _product(a: Value, b: Value) -> Value:
    return matmul(*[x if hasattr(x, "shape") else np.asarray(x) for x in (a, b)])


def _comparison(compare: Operation) -> Operation:
    return lambda x, y: compare(x.val, y.val if isinstance(y, Dual) else y)


_square, (_power, _reflected_power) = unary(np.square), _binary(np.power)
_METHODS: dict[str, Any] = {
    "pow": lambda x, y: _square(x) if type(y) in NUMBERS and y == 2 else _power(x, y),
    "rpow": _reflected_power,
    "matmul": lambda x, y: by_engine(_product, x, y),
    "rmatmul": lambda y, x: by_engine(_product, x, y),
    "neg": unary(np.negative),
    "pos": unary(np.positive),
    "abs": unary(np.absolute),
    "hash": None,
} | {name: _comparison(getattr(operator, name)) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
for _name, _ufunc in {"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide}.items():
    _METHODS[_name], _METHODS[f"r{_name}"] = _binary(_ufunc)
for _name, _method in _METHODS.items():
    setattr(Dual, f"__{_name}__", _method)
