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
def _entry(column: Any, row: int) -> float:
    # Slopes of float32 data are worked out in float64, which costs nothing and rounds once.
    return np.float64(column[row])


@inlined
def _read_one(columns: Any, row: int) -> Any:
    return _entry(columns[1], row), _entry(columns[0], row)


@inlined
def _read_two(columns: Any, row: int) -> Any:
    return _entry(columns[1], row), _entry(columns[2], row), _entry(columns[0], row)


@inlined
def _read_three(columns: Any, row: int) -> Any:
    return _entry(columns[1], row), _entry(columns[2], row), _entry(columns[3], row), _entry(columns[0], row)


def _constant(*operands: float) -> float:
    return CONSTANT


def _loop(pointers: int, unused: int, count: int, target: int) -> None:
    """`pointers` lead to the result, then to each operand. All are contiguous, so this is vectorised."""
    factors, starts = at(target, REAL), words(pointers)
    # Read once, as LLVM cannot tell that the stores below leave them alone. Spare slots go unused.
    columns = at(starts[0], REAL), at(starts[1], REAL), at(starts[2], REAL), at(starts[3], REAL)
    for row in range(count):
        operands = READ(columns, row)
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
