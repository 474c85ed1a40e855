"""Arithmetic on one row of K lanes.

The vectors are explicit, because LLVM's own vectoriser skips rows shorter than 16 lanes and adds
overlap checks to the rest. A result may be one of its operands.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from chunkdiff_kernels.native.jit import inlined
from chunkdiff_kernels.native.memory import at

VECTOR = 32  # bytes


@intrinsic
def size_of(typing: Any, real: Any) -> Any:
    """The bytes in one number of type `real`, as a constant."""
    size = ir.IntType(64)(real.instance_type.bitwidth // 8)
    return types.int64(real), lambda context, builder, signature, args: size


@intrinsic
def _weighted_sum(typing: Any, target: Any, weights: Any, sources: Any) -> Any:
    """One vector at `target` becomes the sum of weight times the vector at each source."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        count = VECTOR * 8 // weights.dtype.bitwidth
        vector = ir.VectorType(context.get_value_type(weights.dtype), count)
        first = ir.Constant(ir.VectorType(ir.IntType(32), count), None)
        total = None
        for i in range(weights.count):
            weight = builder.insert_element(
                vector(None), builder.extract_value(args[1], i), ir.IntType(32)(0)
            )
            source = builder.inttoptr(builder.extract_value(args[2], i), vector.as_pointer())
            spread = builder.shuffle_vector(weight, weight, first)
            term = builder.fmul(spread, builder.load(source, align=1), flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        builder.store(total, builder.inttoptr(args[0], vector.as_pointer()), align=1)

    return types.void(types.int64, weights, sources), generate


@inlined
def scale_row(out: int, a: Any, x: int, size: int, real: Any) -> None:
    """out = a x, over `size` bytes."""
    i = 0
    while i + VECTOR <= size:
        _weighted_sum(out + i, (a,), (x + i,))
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
        _weighted_sum(out + i, (a, b), (x + i, y + i))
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
