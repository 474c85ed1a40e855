"""Group instructions into stages. One over tall arrays runs in tiles of rows, which stay in cache."""

import collections
import math
from collections.abc import Sequence
from dataclasses import dataclass

from chunkdiff.compiler.lowering.instructions import Instruction
from chunkdiff.compiler.lowering.views import Buffer, View

_TALL = 1 << 12  # entries, from which tiles pay
_TILE = 1 << 9  # entries
_ALL_TILES = 1 << 13  # entries in the tiles of all instructions, if there are few
_HEAVY = 3_000  # ns
_FEWEST_ROWS = 16


@dataclass(slots=True, eq=False)
class Stage:
    instructions: list[Instruction]
    extent: int = 1
    tile: int = 1
    in_rows: bool = False
    """Whether its tiles are rows. Otherwise they are passes, or there is just one."""

    def tiles(self) -> int:
        return -(-self.extent // self.tile)

    def cost(self) -> float:
        return sum(each.cost() for each in self.instructions) * (1 if self.in_rows else self.tiles())


def row_axis(instruction: Instruction) -> int:
    return next(axis for axis, length in enumerate(instruction.shape) if length > 1)


def _rows(instruction: Instruction) -> int:
    """The rows that an instruction could be tiled over, or 0."""
    if instruction.sizes and instruction.is_pure:  # a product, which only threads gain from
        is_heavy = instruction.cost() > _HEAVY and max(instruction.shape, default=1) > 1
        return instruction.shape[row_axis(instruction)] if is_heavy else 0
    if not instruction.is_pure or math.prod(instruction.shape) < _TALL:
        return 0
    rows = instruction.shape[row_axis(instruction)]
    return rows if rows >= _FEWEST_ROWS else 0


def stays_in_row(view: View, instruction: Instruction) -> bool:
    """Whether row i of the instruction touches only the i-th of as many equal parts of the buffer."""
    if instruction.sizes:
        return False
    axis = row_axis(instruction)
    stride, rest = view.strides[axis], zip(instruction.shape[axis + 1 :], view.strides[axis + 1 :])
    reach = sum((length - 1) * max(step, 0) for length, step in rest)
    return stride * instruction.shape[axis] == view.buffer.size and view.offset + reach < stride


def in_stages(instructions: Sequence[Instruction], may_tile: bool = True) -> list[Stage]:
    """In each round the untiled instructions run first, then those of each height."""
    heights = [_rows(each) if may_tile else 0 for each in instructions]
    if not any(heights):
        return [Stage(list(instructions))] if instructions else []
    groups: dict[tuple[int, int], list[Instruction]] = collections.defaultdict(list)
    writes: dict[Buffer, dict[tuple[int, bool], int]] = collections.defaultdict(dict)
    for instruction, rows in zip(instructions, heights):
        aligned = [bool(rows) and stays_in_row(view, instruction) for view in instruction.views]
        turn = 0
        for i, view in enumerate(instruction.views):
            for (their_rows, their_aligned), their_turn in writes[view.buffer].items():
                # Tiled writes to one buffer never overlap, and a row may be read in the tile that wrote it.
                shares_tile = their_rows == rows and their_aligned and aligned[i]
                waits = their_rows and not shares_tile and not (rows and i in instruction.written)
                turn = max(turn, their_turn + bool(waits))
        for i in instruction.written:
            known = writes[instruction.views[i].buffer]
            known[rows, aligned[i]] = max(turn, known.get((rows, aligned[i]), 0))
            if rows and instruction.is_first_of_several:
                known[0, False] = turn + 1
        groups[turn, rows].append(instruction)
    return [_tiled(groups[key], key[1]) if key[1] else Stage(groups[key]) for key in sorted(groups)]


def _tiled(instructions: list[Instruction], rows: int) -> Stage:
    width = min(math.prod(each.shape) for each in instructions) // rows
    tiles = -(-rows // max(max(_TILE, _ALL_TILES // len(instructions)) // width, 1))
    tiles = max(tiles, min(rows, 16, int(sum(each.cost() for each in instructions) // _HEAVY) * 2))
    tile = -(-rows // tiles)
    return Stage(instructions, rows, min(rows, tile + -tile % 8 if tile > 64 else tile), in_rows=True)
