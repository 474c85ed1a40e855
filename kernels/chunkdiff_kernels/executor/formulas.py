"""The cheap elementwise loops, for which NumPy's overhead on each short row would outweigh the work.

Each covers two axes. Its result comes first; `sizes` are (entries, rows), and `steps` holds every
operand's step between entries, then every operand's step between rows.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff_kernels.native import chain
from chunkdiff_kernels.native.jit import LOOP, callback, inlined, variant
from chunkdiff_kernels.native.memory import at, stack, words
from chunkdiff_kernels.native.vectors import (
    VECTOR,
    any_lane,
    choose,
    filled,
    first_lanes,
    load,
    load_some,
    size_of,
    store,
    store_some,
    zeros,
)

# `formula_loop` gives each copy of a template its own values for these.
REAL: Any = None
FORMULA: Any = None
READ: Any = None
ARITY: Any = None

FORMULAS: dict[str, Callable[..., Any]] = {
    "copy": lambda a: a,
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "multiply_add": lambda a, x, y: a * x + y,
    "multiply_twice": lambda a, b, c: a * b * c,
    "mix": lambda a, x, b, y: a * x + b * y,
    "where": lambda condition, a, b: choose(condition != 0, a, b),
    "scale": lambda slope, tangent: chain.scaled(slope, tangent, REAL),
    "gate": lambda gate, tangent: chain.gated(gate, tangent, REAL),
}
# Their "result" is a status byte, which takes the loop's `data` where the test holds.
TESTS: dict[str, Callable[..., Any]] = {
    "exceeds": lambda a, bound: ~(abs(a) < bound),
    "loses_range": lambda gate, slope, tangent: chain.loses_range(gate, slope, tangent, REAL),
    "cancels": lambda a, b: chain.cancels(a, b, REAL),
    "differs": lambda a, b: a != b,
}


@inlined
def _read(sources: Any, i: int, like: Any) -> Any:
    (a, a_step), (b, b_step), (c, c_step), (d, d_step) = sources
    return (
        load(a + i * a_step, like),
        load(b + i * b_step, like),
        load(c + i * c_step, like),
        load(d + i * d_step, like),
    )


@inlined
def _read_some(sources: Any, i: int, mask: Any, like: Any) -> Any:
    (a, a_step), (b, b_step), (c, c_step), (d, d_step) = sources
    return (
        load_some(a + i * a_step, mask, like),
        load_some(b + i * b_step, mask, like),
        load_some(c + i * c_step, mask, like),
        load_some(d + i * d_step, mask, like),
    )


_FIRST = [
    inlined(lambda values: values[:1]),
    inlined(lambda values: values[:2]),
    inlined(lambda values: values[:3]),
    inlined(lambda values: values),
]


@inlined
def _source(pointers: int, steps: int, operand: int, arity: int) -> tuple[int, int, int]:
    """An operand's address, step and row step. Those past the last repeat it, and LLVM drops them."""
    operand = min(operand, arity)
    return words(pointers)[operand], words(steps)[operand], words(steps)[arity + 1 + operand]


@inlined
def _row(source: Any, row: int) -> tuple[int, int]:
    return source[0] + row * source[2], source[1]


@inlined
def _in_vectors(source: Any, row: int, spare: int, used: bool, real: Any) -> tuple[int, int]:
    """A row as vectors. One that repeats a number is read from `spare`."""
    address, step = _row(source, row)
    if step or not used:
        return address, VECTOR
    store(spare, filled(at(address, real)[0], zeros(real)))
    return spare, 0


@inlined
def _sources(pointers: int, steps: int, arity: int) -> Any:
    return (
        _source(pointers, steps, 1, arity),
        _source(pointers, steps, 2, arity),
        _source(pointers, steps, 3, arity),
        _source(pointers, steps, 4, arity),
    )


@inlined
def _are_rows(sources: Any, count: int, real: Any) -> bool:
    """Whether each operand is contiguous, or repeats one number."""
    return count > 1 and not (sources[0][1] | sources[1][1] | sources[2][1] | sources[3][1]) & ~size_of(real)


@inlined
def _vector_rows(sources: Any, row: int, spare: int, arity: int, real: Any) -> Any:
    return (
        _in_vectors(sources[0], row, spare, True, real),
        _in_vectors(sources[1], row, spare + VECTOR, arity > 1, real),
        _in_vectors(sources[2], row, spare + 2 * VECTOR, arity > 2, real),
        _in_vectors(sources[3], row, spare + 3 * VECTOR, arity > 3, real),
    )


@inlined
def _scalar_rows(sources: Any, row: int) -> Any:
    return _row(sources[0], row), _row(sources[1], row), _row(sources[2], row), _row(sources[3], row)


def _compute(pointers: int, sizes: int, steps: int, data: int) -> None:
    count, rows, like = words(sizes)[0], words(sizes)[1], zeros(REAL)
    target, sources = _source(pointers, steps, 0, ARITY), _sources(pointers, steps, ARITY)
    if target[1] == size_of(REAL) and _are_rows(sources, count, REAL):
        vectors, rest = divmod(count, VECTOR // size_of(REAL))
        spare, mask = (stack(40) + VECTOR - 1) & -VECTOR, first_lanes(rest, like)
        for row in range(rows):
            out, wide = _row(target, row)[0], _vector_rows(sources, row, spare, ARITY, REAL)
            for i in range(vectors):
                store(out + i * VECTOR, FORMULA(*READ(_read(wide, i, like))))
            if rest:
                store_some(
                    out + vectors * VECTOR, mask, FORMULA(*READ(_read_some(wide, vectors, mask, like)))
                )
    else:
        for row in range(rows):
            (out, step), narrow = _row(target, row), _scalar_rows(sources, row)
            for i in range(count):
                at(out + i * step, REAL)[0] = FORMULA(*READ(_read(narrow, i, REAL(0))))


def _test(pointers: int, sizes: int, steps: int, data: int) -> None:
    count, rows, like = words(sizes)[0], words(sizes)[1], zeros(REAL)
    target, sources = _source(pointers, steps, 0, ARITY), _sources(pointers, steps, ARITY)
    if _are_rows(sources, count, REAL):
        vectors, rest = divmod(count, VECTOR // size_of(REAL))
        spare, mask, found = (stack(40) + VECTOR - 1) & -VECTOR, first_lanes(rest, like), like != 0
        for row in range(rows):
            wide = _vector_rows(sources, row, spare, ARITY, REAL)
            for i in range(vectors):
                found = found | FORMULA(*READ(_read(wide, i, like)))
            if rest:
                found = found | (mask & FORMULA(*READ(_read_some(wide, vectors, mask, like))))
        if not any_lane(found):
            return
    for row in range(rows):
        (status, step), narrow = _row(target, row), _scalar_rows(sources, row)
        for i in range(count):
            if FORMULA(*READ(_read(narrow, i, REAL(0)))):
                at(status + i * step, np.uint8)[0] |= data


@functools.cache
def formula_loop(name: str, dtype: np.dtype) -> Any:
    formula = FORMULAS.get(name) or TESTS[name]
    arity, label = len(inspect.signature(formula).parameters), f"{name}_{dtype.name}"
    return callback(
        _compute if name in FORMULAS else _test,
        label,
        LOOP,
        REAL=dtype.type,
        ARITY=arity,
        READ=_FIRST[arity - 1],
        FORMULA=inlined(variant(formula, f"formula_{label}", REAL=dtype.type)),
    )
