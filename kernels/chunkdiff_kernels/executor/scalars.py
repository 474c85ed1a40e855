"""A run of operations on scalars and on single rows of lanes, with no call for each."""

import functools
from typing import Any

import numpy as np

from chunkdiff_kernels.executor.layout import BASE_SHIFT, OFFSET_MASK
from chunkdiff_kernels.native.chain import gated, scaled
from chunkdiff_kernels.native.jit import LOOP, callback, inlined
from chunkdiff_kernels.native.lanes import mix_rows, scale_row
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.native.vectors import first_lanes, load_some, store, zeros

# An operation is the offsets of out, a, x, b and y, then eight 16-bit numbers: their bases, and a code.
# A code of 8 or more is the bytes in the rows of a x + b y; a negative one, those of a x.
OPERATION_WORDS = 7
MIX, MULTIPLY_TWICE, DIVIDE, SCALE, GATE = range(5)
PADDED = 1 << 12  # plus the entries in a x + b y, whose result has room for a whole vector

REAL: Any = None


@inlined
def _operand(bases: int, operation: int, i: int) -> int:
    return words(bases)[at(operation + 40, np.uint16)[i]] + words(operation)[i]


def _run(bases: int, sizes: int, table: int, data: int) -> None:
    like = zeros(REAL)
    for operation in range(table, table + 8 * OPERATION_WORDS * words(sizes)[0], 8 * OPERATION_WORDS):
        code, out, x = (
            at(operation + 40, np.int16)[5],
            _operand(bases, operation, 0),
            _operand(bases, operation, 2),
        )
        a, b = at(_operand(bases, operation, 1), REAL)[0], at(_operand(bases, operation, 3), REAL)[0]
        y = _operand(bases, operation, 4)
        if code == MIX:
            at(out, REAL)[0] = a * at(x, REAL)[0] + b * at(y, REAL)[0]
        elif code > PADDED:  # a load must wait long for a masked store, so this one is whole
            mask = first_lanes(code - PADDED, like)
            store(out, a * load_some(x, mask, like) + b * load_some(y, mask, like))
        elif code > GATE:
            mix_rows(out, a, x, b, y, code, REAL)
        elif code == MULTIPLY_TWICE:
            at(out, REAL)[0] = a * at(x, REAL)[0] * b
        elif code < 0:
            scale_row(out, a, x, -code, REAL)
        elif code == DIVIDE:
            at(out, REAL)[0] = a / at(x, REAL)[0]
        else:
            tangent = at(x, REAL)[0]
            at(out, REAL)[0] = scaled(a, tangent, REAL) if code == SCALE else gated(a, tangent, REAL)


def table_of(operations: np.ndarray) -> np.ndarray:
    """The words for rows of (code, five references)."""
    table = np.zeros((len(operations), OPERATION_WORDS), np.int64)
    table[:, :5] = operations[:, 1:] & OFFSET_MASK
    halves = table.view(np.int16)
    halves[:, 20:25], halves[:, 25] = operations[:, 1:] >> BASE_SHIFT, operations[:, 0]
    return table


@functools.cache
def scalar_loop(dtype: np.dtype) -> Any:
    return callback(_run, f"scalars_{dtype.name}", LOOP, REAL=dtype.type)
