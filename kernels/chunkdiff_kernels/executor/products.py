"""Small matrix products, on which BLAS spends longer packing its operands than multiplying them."""

import functools
from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import LOOP, callback, inlined
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.native.vectors import VECTOR, fused, load, size_of, store, zeros

REAL: Any = None


@inlined
def _added(sums: Any, address: int, left: Any, right: Any, real: Any) -> Any:
    weight = at(address, real)[0]
    return fused(left, weight, sums[0]), fused(right, weight, sums[1])


@inlined
def _write(address: int, second: int, sums: Any) -> None:
    store(address, sums[0])
    store(address + second, sums[1])


@inlined
def _product(a: int, b: int, out: int, sizes: Any, steps: Any, like: Any, width: int, real: Any) -> None:
    """In blocks of four rows by two of `like`. A block at an edge repeats rows or steps back."""
    rows, depth, size = sizes[1], sizes[2], sizes[3] * size_of(real)
    a_row, a_step, b_row, out_row = steps[3], steps[4], steps[5], steps[7]
    for column in range(0, size, 2 * width):
        first = min(column, size - width)
        second = min(width, size - width - first)
        for r0 in range(0, rows, 4):
            r1, r2, r3 = min(r0 + 1, rows - 1), min(r0 + 2, rows - 1), min(r0 + 3, rows - 1)
            s0 = s1 = s2 = s3 = (like, like)
            for k in range(depth):
                left, right = load(b + k * b_row + first, like), load(b + k * b_row + first + second, like)
                s0 = _added(s0, a + r0 * a_row + k * a_step, left, right, real)
                s1 = _added(s1, a + r1 * a_row + k * a_step, left, right, real)
                s2 = _added(s2, a + r2 * a_row + k * a_step, left, right, real)
                s3 = _added(s3, a + r3 * a_row + k * a_step, left, right, real)
            _write(out + r0 * out_row + first, second, s0)
            _write(out + r1 * out_row + first, second, s1)
            _write(out + r2 * out_row + first, second, s2)
            _write(out + r3 * out_row + first, second, s3)


def _products(pointers: int, sizes: int, steps: int, data: int) -> None:
    p, n, s = words(pointers), words(sizes), words(steps)
    for i in range(n[0]):
        a, b, out = p[0] + i * s[0], p[1] + i * s[1], p[2] + i * s[2]
        if n[3] * size_of(REAL) >= VECTOR:
            _product(a, b, out, n, s, zeros(REAL), VECTOR, REAL)
        else:
            _product(a, b, out, n, s, REAL(0), size_of(REAL), REAL)


@functools.cache
def product_loop(dtype: np.dtype) -> Any:
    """It takes what `np.matmul`'s loop takes. The rows of the right operand and the result are contiguous."""
    return callback(_products, f"product_{dtype.name}", LOOP, REAL=dtype.type)
