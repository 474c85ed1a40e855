"""Push one or two tangents through an elementwise rule, in all K directions at once."""

import functools
from typing import Any

import numpy as np
from numba import int64

from chunkdiff_kernels.direct.slopes import BLOCK
from chunkdiff_kernels.native.chain import cancels, chained, loses_range
from chunkdiff_kernels.native.jit import helper, inlined, kernel
from chunkdiff_kernels.native.lanes import any_nonfinite, mix_rows, scale_row
from chunkdiff_kernels.native.memory import (
    OBJECT_HEAD,
    array_data,
    array_dtype,
    array_ndim,
    array_shape,
    array_strides,
    at,
    call,
    clear,
    float_value,
    stack,
    tuple_item,
    tuple_length,
    type_of,
    words,
)
from chunkdiff_kernels.native.vectors import VECTOR, choose, load, size_of, store, zeros

UNGATED, UNWATCHED, WATCH_RANGE, WATCH_CANCELLING = range(4)  # each takes more care than the last
DONE, SUSPECTS, UNFIT = range(3)
FLOATS = (
    float,
    np.float64,
    np.float32,
)  # the kernel reads these as they are, since making arrays of them is slow

_SLOTS = 8  # arrays that move together: two tangents, the result, up to five operands
_AXES = 64
_TABLE = _SLOTS * _AXES
_FACTORS = 2 * BLOCK
_LINE = 64
_SCRATCH = 2 * _FACTORS + _SLOTS * BLOCK + _LINE // 8
_FEW_LANES = 32
REAL: Any = None


@inlined
def _rank(item: int, target: int) -> int:
    return array_ndim(item) if type_of(item) == type_of(target) else 0


@helper
def _locate(arrays: int, count: int, starts: Any, numbers: int, real: Any) -> bool:
    """Note where each item starts. False if one has another dtype, or scattered lanes.

    Scalars are converted, and kept in the words at `numbers`.
    """
    target, floats = tuple_item(arrays, count), tuple_item(arrays, count + 2)
    for slot in range(count):
        item = tuple_item(arrays, slot)
        kind = type_of(item)
        if kind == type_of(target) and array_dtype(item) == array_dtype(target):
            last = array_ndim(item) - 1
            if slot < 2 and array_strides(item)[last] != size_of(real) and array_shape(item)[last] > 1:
                return False
            starts[slot] = array_data(item)
        elif kind == tuple_item(floats, 0) or kind == tuple_item(floats, 1):
            starts[slot] = numbers + 8 * slot
            at(starts[slot], real)[0] = float_value(item)
        elif kind == tuple_item(floats, 2):
            starts[slot] = numbers + 8 * slot
            at(starts[slot], real)[0] = at(item + OBJECT_HEAD, np.float32)[0]
        else:
            return False
    return True


@helper
def _lay_out(arrays: int, count: int, sizes: Any, steps: Any) -> int:
    """Broadcast the arrays against the result, innermost axis first, merging axes that run on."""
    target = tuple_item(arrays, count)
    axes = 0
    for back in range(1, array_ndim(target)):
        size = array_shape(target)[array_ndim(target) - 1 - back]
        if size == 1:
            continue
        runs_on = axes > 0
        for slot in range(count):
            array = tuple_item(arrays, slot)
            axis = _rank(array, target) - back - (slot < 2)
            step = array_strides(array)[axis] if axis >= 0 and array_shape(array)[axis] > 1 else 0
            steps[axes * _SLOTS + slot] = step
            runs_on = runs_on and step == steps[(axes - 1) * _SLOTS + slot] * sizes[axes - 1]
        if runs_on:
            sizes[axes - 1] *= size
        else:
            sizes[axes] = size
            axes += 1
    if axes == 0:
        sizes[0] = 1
        for slot in range(count):
            steps[slot] = 0
    return max(axes, 1)


@inlined
def _is_tame(gate: Any, slope: Any, watch: int, real: Any) -> bool:
    """Whether gate * slope can stand for the two, with no care for zeros or range."""
    bound = 2.0**400 if size_of(real) == 8 else 2.0**50
    modest = (1 / bound < abs(gate)) & (abs(gate) < bound) & (1 / bound < abs(slope)) & (abs(slope) < bound)
    return (gate == 0) | modest | ((gate == 1) & (watch <= UNWATCHED) & (abs(slope) < np.inf))


@inlined
def _all_tame(factors: Any, rows: int, may_close: bool, watch: int, real: Any) -> bool:
    """It has no branches, so that it is vectorised."""
    tame = 0  # counting is faster than joining masks
    if watch == UNGATED:
        for row in range(rows):
            tame += abs(factors[row]) < np.inf
    else:
        for row in range(rows):
            gate = factors[BLOCK + row]
            tame += (may_close | (gate != 0)) & _is_tame(gate, factors[row], watch, real)
    return tame == rows


@inlined
def _term(factors: Any, tangents: Any, row: int, real: Any) -> Any:
    gate = factors[BLOCK + row]
    return choose(gate == 0, 0, gate * factors[row] * tangents[row])


@inlined
def _single_lanes(out: int, first: Any, second: Any, rows: int, both: bool, real: Any) -> None:
    """Contiguous rows of one lane, vectorised over the rows."""
    target, tangents1, tangents2 = at(out, real), at(first[1], real), at(second[1], real)
    if both:
        for row in range(rows):
            target[row] = _term(first[0], tangents1, row, real) + _term(second[0], tangents2, row, real)
    else:
        for row in range(rows):
            target[row] = _term(first[0], tangents1, row, real)


@inlined
def _weight(factors: Any, row: int) -> Any:
    return factors[BLOCK + row] * factors[row]


@inlined
def _open_rows(out: int, first: Any, second: Any, rows: int, size: int, both: bool, real: Any) -> None:
    """The shortest rows go in whole vectors. What one spills into the next is overwritten in its turn."""
    (factors1, row1, step1), (factors2, row2, step2) = first, second
    roomy = 0  # rows that can spill, and be read past their end, without leaving their arrays
    if size <= 2 * VECTOR and (step1 == 0 or step1 >= size) and (step2 == 0 or step2 >= size):
        roomy = max(rows - (VECTOR + size - 1) // size, 0)
    for offset in range(VECTOR if size > VECTOR else 0, -1, -VECTOR):
        target, x, y = out + offset, row1 + offset, row2 + offset
        if both:
            for row in range(roomy):
                term = _weight(factors1, row) * load(x + row * step1, zeros(real))
                store(target + row * size, term + _weight(factors2, row) * load(y + row * step2, zeros(real)))
        else:
            for row in range(roomy):
                store(target + row * size, _weight(factors1, row) * load(x + row * step1, zeros(real)))
    for row in range(roomy, rows):
        a, b = _weight(factors1, row), _weight(factors2, row)
        if both:
            mix_rows(out + row * size, a, row1 + row * step1, b, row2 + row * step2, size, real)
        else:
            scale_row(out + row * size, a, row1 + row * step1, size, real)


@helper
def _push_ordinary(
    out: int, first: Any, second: Any, rows: int, lanes: int, both: bool, watch: int, real: Any
) -> bool:
    """A block in which no row needs a decision, which costs more than a few lanes do. Says if it was one."""
    if not _all_tame(first[0], rows, lanes == 1, watch, real):
        return False
    if both:
        ties = 0
        for row in range(rows if watch > UNWATCHED else 0):
            ties += (first[0][BLOCK + row] == 0.5) & (second[0][BLOCK + row] == 0.5)
        if ties or watch == WATCH_CANCELLING or not _all_tame(second[0], rows, lanes == 1, watch, real):
            return False
    if lanes == 1:
        _single_lanes(out, first, second, rows, both, real)
    else:
        _open_rows(out, first, second, rows, lanes * size_of(real), both, real)
    return not (both and watch == WATCH_RANGE and any_nonfinite(out, rows * lanes, real))


@helper
def _careful_row(out: int, first: Any, second: Any, lanes: int, watch: int, real: Any) -> bool:
    """One row, lane by lane. Returns whether it needs exact arithmetic."""
    (gate1, slope1, row1), (gate2, slope2, row2) = first, second
    suspect = False
    for lane in range(lanes):
        t1, t2 = at(row1, real)[lane], at(row2, real)[lane]
        term1, term2 = chained(gate1, slope1, t1, real), chained(gate2, slope2, t2, real)
        at(out, real)[lane] = term1 + term2
        suspect |= loses_range(gate1, slope1, t1, real) | loses_range(gate2, slope2, t2, real)
        suspect |= (not abs(term1 + term2) < np.inf) | (
            (watch == WATCH_CANCELLING) & cancels(term1, term2, real)
        )
    return suspect


@helper
def _push_block(
    out: int, first: Any, second: Any, rows: int, lanes: int, watch: int, suspects: int, real: Any
) -> bool:
    (factors1, row1, step1), (factors2, row2, step2) = first, second
    size = lanes * size_of(real)
    found = False
    for row in range(rows):
        slope1, gate1 = factors1[row], factors1[BLOCK + row]
        slope2, gate2 = factors2[row], factors2[BLOCK + row]
        tie = gate1 == 0.5 and gate2 == 0.5
        done = not tie and _is_tame(gate1, slope1, watch, real) and _is_tame(gate2, slope2, watch, real)
        if done and gate1 != 0 and gate2 != 0:
            mix_rows(out, gate1 * slope1, row1, gate2 * slope2, row2, size, real)
            done = watch <= UNWATCHED or (watch == WATCH_RANGE and not any_nonfinite(out, lanes, real))
        elif done and gate1 == 0 and gate2 == 0:
            clear(out, size)
        elif done:
            weight, source = (gate1 * slope1, row1) if gate2 == 0 else (gate2 * slope2, row2)
            scale_row(out, weight, source, size, real)
        if not done:
            suspect = _careful_row(out, (gate1, slope1, row1), (gate2, slope2, row2), lanes, watch, real)
            if suspect and watch > UNWATCHED:
                at(suspects + row, np.uint8)[0] = 1
                found = True
        out += size
        row1 += step1
        row2 += step2
    return found


@inlined
def _contiguous(address: int, step: int, rows: int, stage: int, real: Any) -> int:
    """Where `rows` numbers lie side by side: at `address`, or else copied to `stage`."""
    if step == size_of(real):
        return address
    copy = at(stage, real)
    if step:
        for row in range(rows):
            copy[row] = at(address + row * step, real)[0]
    else:
        number = at(address, real)[0]
        for row in range(rows):
            copy[row] = number
    return stage


@inlined
def _padded(address: int, lanes: int, stage: int, real: Any) -> int:
    """A copy of one row that can be read a vector past its end."""
    for lane in range(lanes):
        at(stage, real)[lane] = at(address, real)[lane]
    store(stage + lanes * size_of(real), zeros(real))
    return stage


def _push(arrays: int, loop1: int, loop2: int, watch: int) -> int:
    count, starts = tuple_length(arrays) - 3, words(stack(_SLOTS))
    if not _locate(arrays, count, starts, stack(_SLOTS), REAL):
        return UNFIT
    target = tuple_item(arrays, count)
    out, lanes = array_data(target), array_shape(target)[array_ndim(target) - 1]
    suspects = array_data(tuple_item(arrays, count + 1))
    sizes, index = words(stack(_AXES)), words(stack(_AXES))
    steps, pointers = stack(_TABLE), stack(_SLOTS)
    block1 = (stack(_SCRATCH) + _LINE - 1) & -_LINE  # vectors that straddle cache lines cost double
    block2, stages = block1 + 8 * _FACTORS, block1 + 16 * _FACTORS
    axes = _lay_out(arrays, count, sizes, words(steps))
    if not loop2:
        clear(block2, 2 * BLOCK * size_of(REAL))  # closed gates, if there is no second tangent
    step1, step2 = (size_of(REAL), size_of(REAL)) if lanes == 1 else (words(steps)[0], words(steps)[1])
    runs = 1
    for axis in range(1, axes):
        runs *= sizes[axis]
        index[axis] = 0
    found = False
    for _ in range(runs):
        for start in range(0, sizes[0], BLOCK):
            rows = min(BLOCK, sizes[0] - start)
            index[0] = start
            for slot in range(count):
                address = starts[slot]
                for axis in range(axes):
                    address += index[axis] * words(steps)[axis * _SLOTS + slot]
                step, stage = words(steps)[slot], stages + 8 * BLOCK * slot
                if slot >= 2 or lanes == 1:
                    address = _contiguous(address, step, rows, stage, REAL)
                elif step == 0 and lanes <= _FEW_LANES:
                    address = _padded(address, lanes, stage, REAL)
                words(pointers)[slot] = address
            call(loop1, pointers + 16, 0, rows, block1)
            if loop2:
                call(loop2, pointers + 16, 0, rows, block2)
            first = (at(block1, REAL), words(pointers)[0], step1)
            second = (at(block2, REAL), words(pointers)[1], step2)
            if lanes > _FEW_LANES or not _push_ordinary(
                out, first, second, rows, lanes, loop2 != 0, watch, REAL
            ):
                found |= _push_block(out, first, second, rows, lanes, watch, suspects, REAL)
            out += rows * lanes * size_of(REAL)
            suspects += rows
        for axis in range(1, axes):
            index[axis] += 1
            if index[axis] < sizes[axis]:
                break
            index[axis] = 0
    return SUSPECTS if found else DONE


@functools.cache
def push_kernel(dtype: np.dtype) -> Any:
    """The kernel `push(id(arrays), loop1, loop2, watch)` for one dtype.

    `arrays` is (tangent 1, tangent 2, result, *operands, new tangent, suspects, FLOATS), none of them
    empty. With one tangent, pass it twice and 0 for `loop2`. The kernel returns UNFIT, and does nothing,
    unless all have the very same dtype and the tangents have contiguous lanes. When watching, it marks
    in `suspects` the entries that need exact arithmetic, and returns SUSPECTS if there are any.
    """
    return kernel(_push, f"push_{dtype.name}", REAL=dtype.type)


def push_entry(dtype: np.dtype) -> Any:
    """`push_kernel` without numba's dispatch on types, which takes as long as a small call."""
    return push_kernel(dtype).compile((int64,) * 4)
