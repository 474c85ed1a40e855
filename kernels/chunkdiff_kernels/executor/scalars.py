"""A run of operations on scalars and on single rows of lanes, with no call for each."""

import functools
from typing import Any

import numpy as np

from chunkdiff_kernels.executor.run import resolve
from chunkdiff_kernels.native.chain import gated, scaled
from chunkdiff_kernels.native.jit import LOOP, callback
from chunkdiff_kernels.native.lanes import mix_rows, scale_row
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.native.vectors import first_lanes, load_some, store, zeros

# An operation is its code and the references out, a, x, b, y. A code of 8 or more is the bytes in
# the rows of a x + b y; a negative one, those of a x.
OPERATION_WORDS = 6
MIX, MULTIPLY_TWICE, DIVIDE, SCALE, GATE = range(5)
PADDED = 1 << 20  # plus the entries in a x + b y, whose result has room for a whole vector

REAL: Any = None


def _run(bases: int, sizes: int, table: int, data: int) -> None:
    like = zeros(REAL)
    for i in range(words(sizes)[0]):
        operation = words(table + 8 * OPERATION_WORDS * i)
        code, out, x = operation[0], resolve(bases, operation[1]), resolve(bases, operation[3])
        a, b = at(resolve(bases, operation[2]), REAL)[0], at(resolve(bases, operation[4]), REAL)[0]
        y = resolve(bases, operation[5])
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


@functools.cache
def scalar_loop(dtype: np.dtype) -> Any:
    return callback(_run, f"scalars_{dtype.name}", LOOP, REAL=dtype.type)
