"""A rule's slope and gate for one operand, as a compiled loop that `push` calls by address."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import LOOP, callback, helper, inlined, variant
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.rules import Factor, Rule

BLOCK = 128  # rows for one call; their gates follow their slopes

# `slope_loop` gives each copy of `_loop` its own values for these.
REAL: Any = None
SLOPE: Any = None
GATE: Any = None
READ: Any = None
CONSTANT: Any = None


@inlined
def _place(pointers: int, steps: int, slot: int) -> tuple[int, int]:
    return words(pointers)[slot], words(steps)[slot]


@inlined
def _entry(place: tuple[int, int], row: int, real: Any) -> float:
    # Slopes of float32 data are worked out in float64, which costs nothing and rounds once.
    return np.float64(at(place[0] + row * place[1], real)[0])


@inlined
def _read_one(p: Any, row: int, real: Any) -> Any:
    return _entry(p[1], row, real), _entry(p[0], row, real)


@inlined
def _read_two(p: Any, row: int, real: Any) -> Any:
    return _entry(p[1], row, real), _entry(p[2], row, real), _entry(p[0], row, real)


@inlined
def _read_three(p: Any, row: int, real: Any) -> Any:
    return _entry(p[1], row, real), _entry(p[2], row, real), _entry(p[3], row, real), _entry(p[0], row, real)


def _constant(*operands: float) -> float:
    return CONSTANT


def _loop(pointers: int, steps: int, count: int, target: int) -> None:
    """`pointers` and `steps` describe the result, then each operand."""
    factors = at(target, REAL)
    # Read once, as LLVM cannot tell that the stores below leave them alone. Spare slots go unused.
    places = (
        _place(pointers, steps, 0),
        _place(pointers, steps, 1),
        _place(pointers, steps, 2),
        _place(pointers, steps, 3),
    )
    for row in range(count):
        operands = READ(places, row, REAL)
        undefined = np.isnan(operands[-1])  # where a value is NaN, so is each nonzero direction
        factors[row] = np.nan if undefined else SLOPE(*operands)
        factors[BLOCK + row] = 1.0 if undefined else GATE(*operands)


def _compilable(factor: Factor | None, name: str) -> Callable[..., Any]:
    if callable(factor):
        return helper(variant(factor, name))
    return helper(variant(_constant, name, CONSTANT=1.0 if factor is None else factor))


@functools.cache
def slope_loop(rule: Rule, operand: int, dtype: np.dtype) -> Any:
    name = f"{rule.name}_{operand}_{dtype.name}"
    return callback(
        _loop,
        name,
        LOOP,
        REAL=dtype.type,
        READ=(_read_one, _read_two, _read_three)[len(rule.slopes) - 1],
        SLOPE=_compilable(rule.slopes[operand], f"slope_{name}"),
        GATE=_compilable(rule.gates[operand], f"gate_{name}"),
    )
