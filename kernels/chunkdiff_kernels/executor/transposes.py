"""Loops that turn rows into columns, a square of them at a time, in registers."""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from chunkdiff_kernels.native import emit
from chunkdiff_kernels.native.jit import LOOP, callback, intrinsic
from chunkdiff_kernels.native.memory import at, stack, words
from chunkdiff_kernels.native.vectors import VECTOR, size_of

SIDE = VECTOR // 8
REAL: Any = None


@intrinsic
def _turn(typing: Any, out: Any, out_row: Any, sources: Any, count: Any, length: Any, real: Any) -> Any:
    """Write `length` entries of `count` sources as columns. `sources` holds SIDE (address, step) pairs.

    A step leads from one square to the next. Spare sources must be readable.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        out, out_row, sources, count, length, _ = args
        word, vector = out.type, ir.VectorType(context.get_value_type(real.instance_type), SIDE)
        table = [emit.plain_load(builder, builder.add(sources, word(8 * i)), word) for i in range(2 * SIDE)]
        columns = emit.mask_of(builder, count, vector)

        def places(number: Any) -> list[Any]:
            return [builder.add(p, builder.mul(number, step)) for p, step in zip(table[::2], table[1::2])]

        def target(number: Any, i: int) -> Any:
            return builder.add(
                out, builder.mul(builder.add(builder.mul(number, word(SIDE)), word(i)), out_row)
            )

        def square(number: Any, rest: Any) -> None:
            mask = emit.mask_of(builder, rest or word(SIDE), vector)
            rows = [emit.masked_load(builder, p, mask, vector) for p in places(number)]
            for i, row in enumerate(_transposed(builder, rows)):
                with builder.if_then(builder.icmp_signed("<", word(i), rest or word(SIDE))):
                    emit.masked_store(builder, target(number, i), columns, row)

        squares, rest = builder.udiv(length, word(SIDE)), builder.urem(length, word(SIDE))
        size = context.get_abi_sizeof(vector.element)
        is_packed = builder.icmp_signed("==", out_row, builder.mul(count, word(size)))
        general, done = builder.append_basic_block(), builder.append_basic_block()
        switch = builder.switch(builder.select(is_packed, count, word(0)), general)
        for few in range(2, SIDE):  # rows that follow one another are written as whole vectors
            switch.add_case(word(few), case := builder.append_basic_block())
            builder.position_at_end(case)
            with cgutils.for_range(builder, squares) as loop:
                rows = [emit.plain_load(builder, p, vector) for p in places(loop.index)[:few]]
                emit.plain_store(builder, target(loop.index, 0), _woven(builder, rows))
            builder.branch(done)
        builder.position_at_end(general)
        with cgutils.for_range(builder, squares) as loop:
            square(loop.index, None)
        builder.branch(done)
        builder.position_at_end(done)
        with builder.if_then(cgutils.is_not_null(builder, rest)):
            square(squares, rest)

    return types.void(*[types.int64] * 5, real), generate


def _woven(builder: Any, rows: list[Any]) -> Any:
    """One long vector: the first entry of each row, then the second, and so on."""
    order = [row * SIDE + lane for lane in range(SIDE) for row in range(len(rows))]
    rows = rows + rows[:1] * (SIDE - len(rows))
    while len(rows) > 2:
        rows = [emit.shuffled(builder, a, b, range(2 * a.type.count)) for a, b in zip(rows[::2], rows[1::2])]
    return emit.shuffled(builder, rows[0], rows[1], order)


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Each round swaps one bit of the row's number with the same bit of the lane's."""
    for bit in (1 << power for power in range(SIDE.bit_length() - 1)):
        low = [SIDE + (lane ^ bit) if lane & bit else lane for lane in range(SIDE)]
        high = [SIDE + lane if lane & bit else lane ^ bit for lane in range(SIDE)]
        rows = [
            emit.shuffled(builder, rows[i & ~bit], rows[i | bit], high if i & bit else low)
            for i in range(SIDE)
        ]
    return rows


def _transpose(pointers: int, sizes: int, steps: int, data: int) -> None:
    """A copy as in `formulas`, whose result is contiguous along entries, and its source along rows."""
    count, length, sources = words(sizes)[0], words(sizes)[1], stack(16)
    out, x, x_step, out_row = words(pointers)[0], words(pointers)[1], words(steps)[1], words(steps)[2]
    for first in range(0, count, SIDE):
        for i in range(SIDE):
            words(sources)[2 * i] = x + min(first + i, count - 1) * x_step
            words(sources)[2 * i + 1] = SIDE * size_of(REAL)
        _turn(out + first * size_of(REAL), out_row, sources, count - first, length, REAL)


def _interleave(pointers: int, sizes: int, steps: int, count: int) -> None:
    """Copy `count` sources, at most SIDE, to neighbouring columns. Each is contiguous or repeats a number."""
    p, s, sources, spare = words(pointers), words(steps), stack(16), stack(64)
    for row in range(words(sizes)[1]):
        for i in range(SIDE):
            source = 1 + min(i, count - 1)
            address = p[source] + row * s[count + 1 + source]
            if not s[source]:
                number, address = at(address, REAL)[0], spare + i * VECTOR
                for lane in range(SIDE):
                    at(address, REAL)[lane] = number
            words(sources)[2 * i], words(sources)[2 * i + 1] = address, SIDE * s[source]
        _turn(p[0] + row * s[count + 1], s[0], sources, count, words(sizes)[0], REAL)


@functools.cache
def turning_loop(name: str, dtype: np.dtype) -> Any:
    """`name` is transpose or interleave."""
    template = _transpose if name == "transpose" else _interleave
    return callback(template, f"{name}_{dtype.name}", LOOP, REAL=dtype.type)
