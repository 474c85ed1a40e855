"""Small matrix products, on which BLAS spends longer getting ready than multiplying."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from chunkdiff_kernels.native import emit
from chunkdiff_kernels.native.jit import LOOP, callback, inlined, intrinsic
from chunkdiff_kernels.native.memory import at, words
from chunkdiff_kernels.native.vectors import (
    VECTOR,
    first_lanes,
    fused,
    lane_sum,
    load,
    load_some,
    size_of,
    zeros,
)

REAL: Any = None

_SUMS = 16 if VECTOR == 64 else 8  # vectors that stay in registers
_WIDEST = _SUMS // 4
_BLOCKS = [(rows, n) for rows in (1, 4, 8) for n in range(1, _WIDEST + 1) if rows * n <= _SUMS]


def _emit_block(builder: Any, args: Any, vector: Any, height: int, width: int) -> None:
    """Rows past the last repeat it. Only the last vector of a row may be short."""
    a, b, out, rows, depth, rest, a_row, a_step, b_row, out_row = args
    word, mask = a.type, emit.mask_of(builder, rest, vector)
    last = builder.sub(rows, word(1))
    which = [builder.select(builder.icmp_signed("<", word(i), last), word(i), last) for i in range(height)]
    sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(width)] for _ in which]
    with cgutils.for_range(builder, depth) as loop:
        row, column = (builder.add(p, builder.mul(loop.index, step)) for p, step in ((b, b_row), (a, a_step)))
        *whole, short = (builder.add(row, word(j * VECTOR)) for j in range(width))
        rights = [emit.plain_load(builder, p, vector) for p in whole]
        rights.append(emit.masked_load(builder, short, mask, vector))
        for i, slots in zip(which, sums):
            weight = emit.plain_load(builder, builder.add(column, builder.mul(i, a_row)), vector.element)
            left = emit.splat(builder, weight, vector.count)
            for right, slot in zip(rights, slots):
                builder.store(
                    emit.llvm_function(builder, "llvm.fmuladd", left, right, builder.load(slot)), slot
                )
    for i, slots in zip(which, sums):
        row = builder.add(out, builder.mul(i, out_row))
        for j, slot in enumerate(slots[:-1]):
            emit.plain_store(builder, builder.add(row, word(j * VECTOR)), builder.load(slot))
        emit.masked_store(
            builder, builder.add(row, word((width - 1) * VECTOR)), mask, builder.load(slots[-1])
        )


@intrinsic
def _block(typing: Any, height: Any, width: Any, operands: Any, like: Any, stack: Any) -> Any:
    """A block of the result: `height` rows of `width` vectors, as one of `_BLOCKS`.

    `stack` is the number of such products, and the three steps from one to the next.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        done, values = builder.append_basic_block(), cgutils.unpack_tuple(builder, args[2])
        count, *steps = cgutils.unpack_tuple(builder, args[4])
        builder.function.attributes.add("optsize")  # unrolling would only slow the start of short sums
        builder.function.attributes.add("noinline")
        switch = builder.switch(builder.add(builder.mul(args[0], args[0].type(_SUMS)), args[1]), done)
        for rows, vectors in _BLOCKS:
            switch.add_case(ir.IntType(64)(rows * _SUMS + vectors), case := builder.append_basic_block())
            builder.position_at_end(case)
            with cgutils.for_range(builder, count) as loop:
                starts = [builder.add(p, builder.mul(loop.index, step)) for p, step in zip(values, steps)]
                _emit_block(builder, (*starts, *values[3:]), args[3].type, rows, vectors)
            builder.branch(done)
        builder.position_at_end(done)

    return types.void(types.int64, types.int64, operands, like, stack), generate


def _products(pointers: int, sizes: int, steps: int, data: int) -> None:
    p, s, lanes = words(pointers), words(steps), VECTOR // size_of(REAL)
    rows, depth, columns = words(sizes)[1], words(sizes)[2], words(sizes)[3]
    at_once = words(sizes)[0] if rows <= 8 and columns <= lanes else 1  # a stack of single blocks
    for i in range(0, words(sizes)[0], at_once):
        for column in range(0, columns, _WIDEST * lanes):
            width, row = min(_WIDEST, (columns - column + lanes - 1) // lanes), 0
            rest, shift = columns - column - (width - 1) * lanes, column * size_of(REAL)
            while row < rows:
                height = 1 if rows - row == 1 else 8 if rows - row > 4 and 8 * width <= _SUMS else 4
                a, b, out = p[0] + i * s[0] + row * s[3], p[1] + i * s[1], p[2] + i * s[2] + row * s[7]
                operands = (a, b + shift, out + shift, rows - row, depth, rest, s[3], s[4], s[5], s[7])
                _block(height, width, operands, zeros(REAL), (at_once, s[0], s[1], s[2]))
                row += height


@inlined
def _added(total: Any, a: int, b: int) -> Any:
    return fused(load(a, total), load(b, total), total)


@inlined
def _finish(out: int, total: Any, a: int, b: int, mask: Any, real: Any) -> None:
    at(out, real)[0] = lane_sum(fused(load_some(a, mask, total), load_some(b, mask, total), total))


def _dots(pointers: int, sizes: int, steps: int, data: int) -> None:
    (a, b, out), like = (words(pointers)[0], words(pointers)[1], words(pointers)[2]), zeros(REAL)
    a_row, b_row, out_row, last = words(steps)[0], words(steps)[1], words(steps)[2], words(sizes)[0] - 1
    end = (words(sizes)[1] - 1) * size_of(REAL) & -VECTOR
    mask = first_lanes(words(sizes)[1] - end // size_of(REAL), like)
    for r0 in range(0, last + 1, 4):  # four sums at once hide the time that each addition takes
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        s0 = s1 = s2 = s3 = like
        for k in range(0, end, VECTOR):
            s0 = _added(s0, a + r0 * a_row + k, b + r0 * b_row + k)
            s1 = _added(s1, a + r1 * a_row + k, b + r1 * b_row + k)
            s2 = _added(s2, a + r2 * a_row + k, b + r2 * b_row + k)
            s3 = _added(s3, a + r3 * a_row + k, b + r3 * b_row + k)
        _finish(out + r0 * out_row, s0, a + r0 * a_row + end, b + r0 * b_row + end, mask, REAL)
        _finish(out + r1 * out_row, s1, a + r1 * a_row + end, b + r1 * b_row + end, mask, REAL)
        _finish(out + r2 * out_row, s2, a + r2 * a_row + end, b + r2 * b_row + end, mask, REAL)
        _finish(out + r3 * out_row, s3, a + r3 * a_row + end, b + r3 * b_row + end, mask, REAL)


@functools.cache
def product_loop(dtype: np.dtype) -> Any:
    """It takes what `np.matmul`'s loop takes. Rows of the right operand and the result are contiguous."""
    return callback(_products, f"product_{dtype.name}", LOOP, REAL=dtype.type)


@functools.cache
def dot_loop(dtype: np.dtype) -> Any:
    """It takes what `np.vecdot`'s loop takes. The vectors are contiguous."""
    return callback(_dots, f"dot_{dtype.name}", LOOP, REAL=dtype.type)
