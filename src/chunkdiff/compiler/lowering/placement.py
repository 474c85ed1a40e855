"""Place buffers in scratch memory, reusing each as soon as its last reader has run."""

import collections
from collections.abc import Sequence

from chunkdiff.compiler.lowering.schedule import Stage, stays_in_row
from chunkdiff.compiler.lowering.views import Buffer
from chunkdiff_kernels.executor.layout import PRIVATE, SHARED

_LINE = 64
_PAGE = 4096

Life = list[int]  # the first and last instruction that use a buffer


def place(stages: Sequence[Stage], shares: bool) -> tuple[int, int, set[Buffer]]:
    """The bytes of shared memory and of each thread's own, and the buffers cut to one tile of rows.

    Where whole samples go to threads, nothing is shared.
    """
    lives: dict[Buffer, Life] = {}
    owners: dict[Buffer, Stage | None] = {}
    spans, clock = [], 0
    for stage in stages:
        first, is_tiled = clock, stage.extent > 1
        for instruction in stage.instructions:
            for view in instruction.views:
                if (buffer := view.buffer).base is None:
                    lives.setdefault(buffer, [clock, clock])[1] = clock
                    is_own = (
                        is_tiled and not view.step and (not stage.in_rows or stays_in_row(view, instruction))
                    )
                    owners[buffer] = stage if is_own and owners.get(buffer, stage) is stage else None
            clock += 1
        spans += [(first, clock - 1) if is_tiled else None] * (clock - first)
    own, common, cut = {}, {}, set()
    for buffer, life in lives.items():
        owner = owners[buffer]
        if owner is None:  # other tiles use it all through a stage
            common[buffer] = [(spans[life[0]] or life)[0], (spans[life[1]] or life)[1]]
        else:
            own[buffer] = life
            if owner.in_rows:
                buffer.size = buffer.size // owner.extent * owner.tile
                cut.add(buffer)
    own_bytes = _pack(own, PRIVATE, 0)
    if shares:
        return _pack(common, SHARED, 0), own_bytes, cut
    return 0, _pack(common, PRIVATE, own_bytes), cut


def _pack(lives: dict[Buffer, Life], base: int, end: int) -> int:
    free: dict[int, list[int]] = collections.defaultdict(list)
    events = [(life[last], last, buffer) for buffer, life in lives.items() for last in (0, 1)]
    for _, is_last, buffer in sorted(events, key=lambda event: event[:2]):
        size = _padded(buffer.size)
        if is_last:
            free[size].append(buffer.offset)
        elif free[size]:
            buffer.base, buffer.offset = base, free[size].pop()
        else:
            end += -end % min(size, _LINE)
            buffer.base, buffer.offset = base, end
            end += size
    return end + -end % _LINE


def _padded(size: int) -> int:
    if size <= 8:
        return 8
    size += -size % _LINE
    return size if size % _PAGE else size + 3 * _LINE  # loads stall behind stores a whole page apart
