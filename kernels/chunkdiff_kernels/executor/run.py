"""Step through a program: its stages, their tiles, and their instructions."""

from typing import Any

import numpy as np

from chunkdiff_kernels.executor import board as B
from chunkdiff_kernels.executor import layout as L
from chunkdiff_kernels.executor.objects import bindings_hold, captures_hold, read_arguments
from chunkdiff_kernels.native.jit import helper, inlined, kernel
from chunkdiff_kernels.native.memory import (
    array_data,
    array_shape,
    at,
    call,
    fetch_add,
    release_gil,
    stack,
    take_gil,
    tuple_item,
    tuple_length,
    words,
)

_STOPS = L.OFF_PATH | L.CANCELLED | L.STALE
_MOST_OPERANDS, _MOST_AXES = L.MOST_OPERANDS, L.MOST_AXES
_TURNS = 64  # at the ticket, for which threads contend
_table_bytes = inlined(L.table_bytes)


@inlined
def _resolve(bases: int, reference: int) -> int:
    return words(bases)[reference >> L.BASE_SHIFT] + (reference & L.OFFSET_MASK)


@inlined
def _stopped(scratch: int) -> bool:
    return at(scratch + 8 * L.STATUS, np.uint8)[0] & _STOPS != 0


@helper
def _run_code(stage: int, bases: int, start: int, scratch: int) -> None:
    pointers, index = stack(_MOST_OPERANDS), words(stack(_MOST_AXES))
    code, end = words(stage)[L.CODE], words(stage)[L.CODE_END]
    words(words(bases)[L.START])[0] = start
    while code < end and not _stopped(scratch):
        head = words(code)
        count, axes = head[L.OPERANDS], head[L.OUTER_AXES]
        operands = words(code + 8 * L.INSTRUCTION_WORDS)
        outer = words(code + 8 * (L.INSTRUCTION_WORDS + 2 * count))
        carried = axes  # the axes below this one have just wrapped round
        while True:
            i = 0
            while i < count:  # some loops move the pointers, so they are set for each call
                address = _resolve(bases, operands[2 * i]) + start * operands[2 * i + 1]
                axis = carried
                while axis < axes:
                    address += index[axis] * outer[axis * (count + 1) + 1 + i]
                    axis += 1
                words(pointers)[i] = address
                i += 1
            sizes, steps = code + head[L.SIZES_AT], code + head[L.STEPS_AT]
            call(head[L.FUNCTION], pointers if count else bases, sizes, steps, head[L.DATA])
            axis = 0
            while axis < axes:
                if axis < carried:
                    index[axis] = 0
                axis += 1
            carried = 0
            while carried < axes and index[carried] + 1 == outer[carried * (count + 1)]:
                carried += 1
            if carried == axes:
                break
            index[carried] += 1
        code += head[L.LENGTH]


@inlined
def _frame(scratch: int, thread: int) -> int:
    """Set up a thread's own bases, and return their address."""
    program = words(words(scratch)[L.PROGRAM])
    table = _table_bytes(program[L.BASE_COUNT])
    shared = scratch + L.CONTROL_BYTES + table
    frame = shared + program[L.SHARED_BYTES] + thread * program[L.FRAME_BYTES]
    bases = frame + 8
    for base in range(L.FLAGS, program[L.BASE_COUNT]):
        words(bases)[base] = words(scratch + L.CONTROL_BYTES)[base]
    words(bases)[L.ABSOLUTE], words(bases)[L.SHARED] = 0, shared
    words(bases)[L.PRIVATE], words(bases)[L.START] = frame + table, frame
    return bases


@helper
def _run_samples(scratch: int, bases: int, first: int) -> None:
    program = words(words(scratch)[L.PROGRAM])
    for base in range(L.FLAGS, program[L.BASE_COUNT]):
        step = words(program[L.SAMPLE_STEPS])[base]
        if step:
            words(bases)[base] = words(scratch + L.CONTROL_BYTES)[base] + first * step
    for number in range(program[L.STAGES + 1]):
        stage = program[L.STAGES] + 8 * L.STAGE_WORDS * number
        extent, tile = words(stage)[L.EXTENT], words(stage)[L.TILE]
        for start in range(0, extent, tile):
            _run_code(stage, bases, min(start, extent - tile), scratch)


@helper
def _take_tiles(scratch: int, thread: int) -> None:
    """Work on the current stage, or on the samples of a batch, until no tile is left."""
    control, bases = words(scratch), _frame(scratch, thread)
    stage = control[L.STAGE]
    extent = words(stage)[L.EXTENT] if stage else control[L.SAMPLES]
    tile = words(stage)[L.TILE] if stage else words(control[L.PROGRAM])[L.SAMPLE_TILE]
    # The last tile overlaps the one before. A stage only writes the same numbers twice there, but samples
    # add up their results in place, so one thread takes both.
    end = extent if stage else extent - extent % tile
    share = tile * max(1, extent // (_TURNS * tile))
    while not _stopped(scratch):
        first = fetch_add(scratch + 8 * L.TICKET, share)
        if first >= end:
            break
        for start in range(first, first + share if first + share < end else extent, tile):
            if stage:
                _run_code(stage, bases, min(start, extent - tile), scratch)
            else:
                _run_samples(scratch, bases, min(start, extent - tile))


@inlined
def _share_out(scratch: int, stage: int, threads: int, board: int) -> None:
    words(scratch)[L.STAGE], words(scratch)[L.TICKET] = stage, 0
    if board and threads > 1:
        B.post(board, scratch, threads)
    _take_tiles(scratch, 0)
    if board and threads > 1:
        B.withdraw(board)


@helper
def run_program(program: int, arguments: int, outputs: int, scratch: int, board: int) -> Any:
    """Run a program on two tuples, given by `id`, and return its status; 0 means done.

    A batch's last result takes the status of each sample. With `board` 0 no other thread helps.
    It needs the GIL for its checks, and then releases it.
    """
    header, control, bases = words(program), words(scratch), scratch + L.CONTROL_BYTES
    count, batched = header[L.ARGUMENTS + 1], header[L.SAMPLE_TILE] > 0
    last = tuple_item(outputs, tuple_length(outputs) - 1) if batched else 0
    samples, first = array_shape(last)[0] if batched else 0, bases + 8 * L.FIRST_ARGUMENT
    if not read_arguments(header[L.ARGUMENTS], count, arguments, samples, first):
        return L.OTHER_ARGUMENTS
    if not bindings_hold(header[L.BINDINGS], header[L.BINDINGS + 1]):
        return L.STALE
    if not captures_hold(header[L.CAPTURES], header[L.CAPTURES + 1]):
        return L.STALE
    for i in range(tuple_length(outputs) - batched):
        words(first)[count + i] = array_data(tuple_item(outputs, i))
    words(bases)[L.FLAGS] = array_data(last) if batched else scratch + 8 * L.STATUS
    control[L.STATUS], control[L.PROGRAM], control[L.SAMPLES] = 0, program, samples
    thread: Any = 0 if header[L.KEEPS_GIL] else release_gil()
    for number in range(1 if batched else header[L.STAGES + 1]):
        stage = 0 if batched else header[L.STAGES] + 8 * L.STAGE_WORDS * number
        _share_out(scratch, stage, header[L.SAMPLE_THREADS] if batched else words(stage)[L.THREADS], board)
    if thread:
        take_gil(thread)
    return np.int64(at(scratch + 8 * L.STATUS, np.uint8)[0])


@kernel
def serve(board: int, helper: int, seen: int) -> None:
    """The life of a helper thread. Helper 0 dismisses the first `seen` - 1 of them."""
    if helper == 0:
        B.post(board, 0, seen)
        return
    while True:
        seen = B.await_posting(board, helper, seen)
        if B.enter(board, helper):
            if not words(board)[B.JOB]:
                return
            _take_tiles(words(board)[B.JOB], helper)
        B.leave(board)
