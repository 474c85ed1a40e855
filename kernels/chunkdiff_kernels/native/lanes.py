"""Arithmetic on one row of K lanes. A result may be one of its operands."""

from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import inlined
from chunkdiff_kernels.native.memory import at
from chunkdiff_kernels.native.vectors import (
    VECTOR,
    first_lanes,
    load,
    load_some,
    size_of,
    store,
    store_some,
    zeros,
)


@inlined
def scale_row(out: int, a: Any, x: int, size: int, real: Any) -> None:
    """out = a x, over `size` bytes."""
    like, i = zeros(real), 0
    while i + VECTOR <= size:
        store(out + i, a * load(x + i, like))
        i += VECTOR
    if i < size:
        rest = first_lanes((size - i) // size_of(real), like)
        store_some(out + i, rest, a * load_some(x + i, rest, like))


@inlined
def mix_rows(out: int, a: Any, x: int, b: Any, y: int, size: int, real: Any) -> None:
    """out = a x + b y, over `size` bytes."""
    like, i = zeros(real), 0
    while i + VECTOR <= size:
        store(out + i, a * load(x + i, like) + b * load(y + i, like))
        i += VECTOR
    if i < size:
        rest = first_lanes((size - i) // size_of(real), like)
        store_some(out + i, rest, a * load_some(x + i, rest, like) + b * load_some(y + i, rest, like))


@inlined
def any_nonfinite(address: int, count: int, real: Any) -> bool:
    values = at(address, real)
    found = False
    for i in range(count):
        found |= not abs(values[i]) < real(np.inf)
    return found
