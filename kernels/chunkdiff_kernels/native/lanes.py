"""Arithmetic on one row of K lanes. A result may be one of its operands."""

from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import inlined
from chunkdiff_kernels.native.memory import at
from chunkdiff_kernels.native.vectors import VECTOR, load, size_of, store, zeros


@inlined
def scale_row(out: int, a: Any, x: int, size: int, real: Any) -> None:
    """out = a x, over `size` bytes."""
    i = 0
    while i + VECTOR <= size:
        store(out + i, a * load(x + i, zeros(real)))
        i += VECTOR
    for _ in range(VECTOR // size_of(real) - 1):  # a fixed count, so that LLVM unrolls the rest
        if i >= size:
            break
        at(out + i, real)[0] = a * at(x + i, real)[0]
        i += size_of(real)


@inlined
def mix_rows(out: int, a: Any, x: int, b: Any, y: int, size: int, real: Any) -> None:
    """out = a x + b y, over `size` bytes."""
    i = 0
    while i + VECTOR <= size:
        store(out + i, a * load(x + i, zeros(real)) + b * load(y + i, zeros(real)))
        i += VECTOR
    for _ in range(VECTOR // size_of(real) - 1):
        if i >= size:
            break
        at(out + i, real)[0] = a * at(x + i, real)[0] + b * at(y + i, real)[0]
        i += size_of(real)


@inlined
def any_nonfinite(address: int, count: int, real: Any) -> bool:
    values = at(address, real)
    found = False
    for i in range(count):
        found |= not abs(values[i]) < real(np.inf)
    return found
