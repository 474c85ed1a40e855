"""A rule's slope and gate for one operand, as a compiled loop that `push` calls by address."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import LOOP, callback, helper, variant
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.rules import Factor, Rule

BLOCK = 128  # rows for one call; their gates follow their slopes

# `slope_loop` gives each copy of `_loop` its own values for these.
REAL: Any = None
SLOPE: Any = None
GATE: Any = None
READ: Any = None
CONSTANT: Any = None


@helper
def _entry(pointers: int, steps: int, operand: int, row: int, real: Any) -> float:
    # Slopes of float32 data are worked out in float64, which costs nothing and rounds once.
    return np.float64(at(words(pointers)[operand] + row * words(steps)[operand], real)[0])


@helper
def _read_one(p: int, s: int, row: int, real: Any) -> Any:
    return _entry(p, s, 1, row, real), _entry(p, s, 0, row, real)


@helper
def _read_two(p: int, s: int, row: int, real: Any) -> Any:
    return _entry(p, s, 1, row, real), _entry(p, s, 2, row, real), _entry(p, s, 0, row, real)


@helper
def _read_three(p: int, s: int, row: int, real: Any) -> Any:
    return (_entry(p, s, 1, row, real), *_read_two(p + 8, s + 8, row, real)[:2], _entry(p, s, 0, row, real))


def _constant(*operands: float) -> float:
    return CONSTANT


def _loop(pointers: int, steps: int, count: int, target: int) -> None:
    """`pointers` and `steps` describe the result, then each operand."""
    factors = at(target, REAL)
    for row in range(count):
        operands = READ(pointers, steps, row, REAL)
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
