"""Lower a sum of products to the loop that suits its strides."""

import functools
import math
from typing import Any

import numpy as np

from chunkdiff.compiler.lowering.instructions import (
    IN_PASSES,
    Code,
    Instruction,
    Loop,
    formula,
    numpy_loop,
    varying,
)
from chunkdiff.compiler.lowering.layouts import turned_constant
from chunkdiff.compiler.lowering.views import BOUNDSCHECK, Axis, View, constant_view, merged_axes, packed
from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor.products import dot_loop, product_loop
from chunkdiff_kernels.native.vectors import VECTOR

OWN_PRODUCTS = 1 << 24  # multiplications, below which BLAS's packing does not pay
LONG_SUM = 256  # terms, beyond which NumPy's sums are the more accurate
_DIVISIBLE = 1 << 18  # multiplications
_IN_CACHE = 1 << 18  # bytes
_FEW = 1 << 12  # entries of a constant that is worth a transposed copy
_SHALLOW = 64  # terms in a sum, below which adding up a vector's lanes takes most of the time
_REUSED = 8  # uses of each entry
_NO_AXIS: Axis = (1, (0, 0, 0))


def contract(code: Code, out: View, a: View, b: View, shape: Shape, axis: int, dtype: np.dtype) -> None:
    """out = the sum of a b along `axis` of `shape`."""
    depth, others = shape[axis], (*shape[:axis], 1, *shape[axis + 1 :])
    if 0 in shape:
        return code.fill(out, 0, others, dtype)
    for view in (out, a, b) if BOUNDSCHECK else ():
        view.check_bounds(shape)
    axes = merged_axes(others, [a.strides, b.strides, out.strides], 2)
    if axes and axes[-1][1][0] and not axes[-1][1][1]:
        return contract(code, out, b, a, shape, axis, dtype)
    _, (a_step, b_step, out_step) = axes[-1] if axes else _NO_AXIS
    size = dtype.itemsize
    if dtype.kind == "f" and a.strides[axis] == b.strides[axis] == size and _suits_dots(axes, depth):
        if not a_step and (turned := _turned(code, b, shape, axis, dtype)) is not None:
            return contract(code, out, a, turned, shape, axis, dtype)
        loop = _own_loop(dot_loop, dtype)._replace(cost=2 + depth * size / 200)
        return code.add(Instruction(loop, others, (a, b, out), (2,), True, (depth,)))
    if a_step and dtype.kind == "f" and (depth < 4 or a_step == b_step == size):
        code.fill(out, 0, others, dtype)  # the operands go side by side, as the samples of a batch do
        return code.add(Instruction(formula("multiply_add", dtype), shape, (out, a, b, out), is_pure=False))
    if not a_step and abs(b_step) > size and (turned := _turned(code, b, shape, axis, dtype)) is not None:
        return contract(code, out, a, turned, shape, axis, dtype)
    columns = axes.pop() if axes and not a_step else _NO_AXIS
    rows = max([each for each in axes if not each[1][1]], default=_NO_AXIS)
    if rows is not _NO_AXIS:
        axes.remove(rows)
    work = rows[0] * depth * columns[0]
    in_rows = columns is _NO_AXIS or b_step == out_step == size
    # A long sum with no other axis needs BLAS's several partial sums, to be quick and accurate.
    is_small = rows[0] > 1 or (work * size <= _IN_CACHE if columns[0] > 1 else depth <= LONG_SUM)
    if dtype.kind == "f" and in_rows and work <= OWN_PRODUCTS and is_small:
        loop = _own_loop(product_loop, dtype)
    else:
        loop = numpy_loop(np.matmul, (dtype,) * 3)  # type: ignore[assignment]
        code.calls_blas = True
    steps = (rows[1][0], a.strides[axis], b.strides[axis], columns[1][1], rows[1][2], columns[1][2])
    is_own, height = loop.owner is not None, rows[0]
    if (
        is_own
        and not axes
        and code.part != IN_PASSES
        and work > _DIVISIBLE
        and height >= 32
        and not height % 16
    ):
        # Bands of rows, which threads can share.
        axes, height = [(height // 16, tuple([16 * step for step in rows[1]]))], 16
    views = [view.strided([steps[i] for _, steps in axes]) for i, view in enumerate((a, b, out))]
    lanes = columns[0] + -columns[0] % (VECTOR // size)
    loop = loop._replace(cost=10 + max(height, 3) * depth * lanes * size / (7 * VECTOR))
    sizes = (height, depth, columns[0])
    return code.add(Instruction(loop, tuple([n for n, _ in axes]), views, (2,), is_own, sizes, steps))


def _suits_dots(axes: list[Axis], depth: int) -> bool:
    """Whether no row of one operand meets many of the other, as in a product of matrices."""
    if depth < 4 or math.prod([length for length, _ in axes]) < 2:
        return 4 <= depth <= LONG_SUM
    return min([math.prod([n for n, steps in axes if not steps[i]]) for i in (0, 1)]) < 4


def row_sums(code: Code, out: View, x: View, shape: Shape, axis: int, dtype: np.dtype) -> None:
    """Short contiguous rows, whose sums are their products with ones."""
    ones = constant_view(np.ones(shape[axis], dtype))
    ones = ones.strided([dtype.itemsize * (i == axis) for i in range(len(shape))])
    contract(code, out, ones, x, shape, axis, dtype)


@functools.cache
def _own_loop(make: Any, dtype: np.dtype) -> Loop:
    return Loop(make(dtype).address, axes=1, owner=make(dtype))


def _turned(code: Code, view: View, shape: Shape, axis: int, dtype: np.dtype) -> View | None:
    """The right operand with its summed axis outermost, if a copy pays: so its other axes are contiguous."""
    own = varying(shape, [view])
    size = math.prod(own)
    if view.step or size == own[axis]:
        return None
    is_reused = math.prod(shape) >= _REUSED * size
    is_small = size <= (_FEW if own[axis] > _SHALLOW else _FEW * _SHALLOW)
    if view.buffer.array is not None and (is_reused or is_small):
        key = (view, own, axis)
        if key not in code.turned:
            code.turned[key] = turned_constant(view, own, dtype, axis, 0)
        copy = code.turned[key]
    elif is_reused:
        order = [axis, *[each for each in range(len(own)) if each != axis]]
        copy = packed(tuple([own[each] for each in order]), dtype.itemsize)
        copy = copy.strided([copy.strides[order.index(each)] for each in range(len(own))])
        if copy.strides != view.strides:
            code.copy(copy, view, own, dtype)
    else:
        return None
    return None if copy.strides == view.strides else copy
