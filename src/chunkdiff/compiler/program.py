"""A record as the executor runs it: for one call, or for a tile of a batch's samples at a time."""

import functools
import math
import threading
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.captures import Snapshot
from chunkdiff.compiler.crew import CORES, CREW, blas_threads
from chunkdiff.compiler.lowering import encode, placement, schedule
from chunkdiff.compiler.lowering.instructions import Code, Instruction, formula
from chunkdiff.compiler.lowering.loading import loaded_executor
from chunkdiff.compiler.lowering.lower import lower
from chunkdiff.compiler.lowering.views import Buffer, View, constant_view, packed
from chunkdiff.modes.recording import Node
from chunkdiff.operators.jobs import progress_bar
from chunkdiff.operators.options import Options
from chunkdiff_kernels.executor import entries
from chunkdiff_kernels.executor import layout as L
from chunkdiff_kernels.native.memory import data_address

_WORTH_A_THREAD = 4_000  # ns of work
_BRIEF = 5_000  # ns of work, for which other threads can wait
_LARGE_CAPTURE = 1 << 18  # bytes, from which threads share the comparison with its copy
_LONG = 1e8  # ns of work, from which a call must stay open to Ctrl-C
_SPARE_SCRATCH: list["Scratch"] = []
_MOST_KEPT = 1 << 28  # bytes


class Scratch:
    """Memory for one running call. All programs share a few of them."""

    __slots__ = ("address", "array", "size")

    def __init__(self, size: int) -> None:
        self.size, self.array = size, np.empty(size + 64, np.uint8)
        self.array = self.array[-data_address(self.array) % 64 :]
        self.address = data_address(self.array)


class Input(NamedTuple):
    """A leaf of a call's arguments. It has a node if its numbers are read at run time."""

    example: Any
    node: Node | None = None
    is_mapped: bool = False


class Graph(NamedTuple):
    nodes: Sequence[Node]
    inputs: Sequence[Input]
    outputs: Sequence[Node]
    columns: int
    lanes: int


class Program:
    def __init__(
        self, graph: Graph, snapshot: Snapshot, threads: int | None, tile: int = 0, across: bool = False
    ) -> None:
        """`tile` is 0 unless the program is for batches. With `across`, inner loops run across samples."""
        self.tile, self.limit, self.hits = tile, threads, np.zeros(1, np.int64)
        self._kept: list[Any] = [snapshot]
        self._execute = loaded_executor()
        most = min(threads or CORES, CORES)
        inputs, outputs, sample_steps = _outer_views(graph, tile)
        code = lower(graph.nodes, inputs, outputs, max(tile, 1), across)
        before, passes, after = code.parts
        bindings, self.other_change = snapshot.as_words()
        large = _LARGE_CAPTURE if most > 1 and not tile else math.inf
        comparisons = [_comparison(code, *pair) for pair in snapshot.arrays if pair[1].nbytes >= large]
        self.stages = stages = [
            *schedule.in_stages([each for pair in comparisons for each in pair]),
            *schedule.in_stages(before, tile < 2),
            *([schedule.Stage(passes, graph.columns, graph.lanes)] if passes else []),
            *schedule.in_stages(after, tile < 2),
        ]
        shared, private, cut = placement.place(stages, shares=not tile)
        costs = [stage.cost() for stage in stages]
        shares = [
            1 if tile else _threads_for(cost, stage.tiles(), most) for stage, cost in zip(stages, costs)
        ]
        self.cost, self.calls_blas = sum(costs), code.calls_blas
        self.threads = most if tile else max(shares, default=1)
        self.instruction_count = sum(len(stage.instructions) for stage in stages)
        runs = [each.rows() for stage in stages for each in stage.instructions] if tile == 1 else []
        self.short_rows = sum(count for count, length in runs if length < 8) / (sum(n for n, _ in runs) or 1)
        self.private_bytes, self.has_passes = private, bool(passes)
        rows = []
        for stage, share in zip(stages, shares):
            words = encode.encode(stage, cut)
            rows.append(
                (self._keep(words), data_address(words) + words.nbytes, stage.extent, stage.tile, share)
            )
            for each in stage.instructions:
                self._kept += [v.buffer.array for v in each.views if v.buffer.array is not None]
                self._kept += [each.loop.owner] * (each.loop.owner is not None)
            stage.instructions = []
        table = L.table_bytes(len(sample_steps))
        header = [
            *self._table([self._argument(each) for each in graph.inputs]),
            *self._table(bindings),
            *self._table(
                [self._capture(*pair, pair[1].nbytes * (pair[1].nbytes < large)) for pair in snapshot.arrays]
            ),
            *self._table(rows),
            *(len(sample_steps), self._keep(sample_steps), tile, most, table + private, shared),
            not tile and self.cost < _BRIEF,
        ]
        self.address = self._keep(header)
        self.scratch_bytes = L.CONTROL_BYTES + table + shared + self.threads * (table + private)
        self.is_plain = (
            not tile and self.threads == 1 and self.cost < _LONG and not (threads and code.calls_blas)
        )

    def _keep(self, words: Any) -> int:
        self._kept.append(array := np.asarray(words, np.int64))
        return data_address(array)

    def _table(self, rows: Sequence[Sequence[int]]) -> tuple[int, int]:
        return self._keep(rows), len(rows)

    def _argument(self, given: Input) -> list[int]:
        example, node = given.example, given.node
        if node is None:
            return [L.SAME_OBJECT, id(example), *[0] * 7]
        if type(example) is not np.ndarray and not given.is_mapped:
            return [L.NUMBER, id(type(example)), *[0] * 7]
        kind = L.MAPPED_ARRAY if given.is_mapped else L.ARRAY
        return [kind, id(np.ndarray), id(type(node.dtype)), len(node.shape), self._keep(node.shape), *[0] * 4]

    def _capture(self, live: np.ndarray, copy: np.ndarray, size: int) -> list[int]:
        self._kept.append(live.dtype)
        layout = (live.ndim, self._keep(live.shape), self._keep(live.strides))
        return [L.ARRAY, id(live), id(live.dtype), *layout, data_address(live), data_address(copy), size]

    def run(self, leaves: tuple[Any, ...], results: tuple[np.ndarray, ...], progress: bool = False) -> int:
        """Fill `results`, and return the executor's status."""
        try:
            scratch = _SPARE_SCRATCH.pop()
        except IndexError:
            scratch = Scratch(self.scratch_bytes)
        if scratch.size < self.scratch_bytes:
            scratch = Scratch(self.scratch_bytes)
        if self.is_plain and not progress:
            status = self._execute(self.address, leaves, results, scratch.address, 0)
        else:
            tiles = -(-len(results[-1]) // self.tile) if self.tile else 1
            threads = _threads_for(self.cost * tiles, tiles, self.threads) if self.tile else self.threads
            if progress or self.cost * tiles > _LONG:
                status = self._run_watched(leaves, results, scratch, threads, progress)
            else:
                status = self._run_helped(leaves, results, scratch, threads)
        if scratch.size < _MOST_KEPT:
            _SPARE_SCRATCH.append(scratch)
        return status

    def shortcut(self, shapes: Sequence[tuple[Any, np.dtype]], finish: Any) -> Callable[[Any], Any]:
        """`run` on new arrays, with as little Python as can be. It gives None for any status but 0."""
        other_change, forms = self.other_change, tuple(shapes)

        def in_python(leaves: tuple[Any, ...]) -> Any:
            if self.run(leaves, results := tuple(starmap(np.empty, forms))):
                return None
            self.hits[0] += 1
            return results[0] if finish is None else results

        native: Any = in_python
        if self.is_plain and self.scratch_bytes <= entries.STACK_BYTES:
            order = np.array(
                [self.address, id(np.empty), id(forms), finish is None, id(None), data_address(self.hits)]
            )
            native = functools.partial(entries.small_executor(), data_address(order))
            native.keeps_alive = (self, order, forms)
        if other_change is None and (finish is None or finish is tuple):
            return native

        def checked(leaves: tuple[Any, ...]) -> Any:
            results = None if other_change and other_change() else native(leaves)
            return results if results is None or finish is None else finish(results)

        return checked

    def _run_helped(self, leaves: Any, results: Any, scratch: Scratch, threads: int) -> int:
        call = (self.address, leaves, results, scratch.address)
        limit = 1 if threads > 1 else self.limit
        if limit is None or not CREW.turn.acquire(blocking=False):
            return self._execute(*call, 0)
        try:
            board = CREW.board(self.threads) if threads > 1 else 0
            if not self.calls_blas:
                return self._execute(*call, board)
            with blas_threads(limit):
                return self._execute(*call, board)
        finally:
            CREW.turn.release()

    def _run_watched(self, leaves: Any, results: Any, scratch: Scratch, threads: int, progress: bool) -> int:
        """Run on another thread, so that this one can show progress and take Ctrl-C."""
        outcome, done = [L.CANCELLED], threading.Event()
        control = scratch.array[: L.CONTROL_BYTES].view(np.int64)
        control[L.TICKET] = 0
        stage = max(
            self.stages, key=lambda each: 0 if each.in_rows else each.extent, default=schedule.Stage([])
        )
        total, unit = (len(results[-1]), 1) if self.tile else (stage.tiles(), stage.tile)

        def work() -> None:
            try:
                outcome[0] = self._run_helped(leaves, results, scratch, threads)
            finally:
                done.set()

        threading.Thread(target=work, name="chunkdiff call").start()
        try:
            with progress_bar(
                Options(progress=progress), total, "sample" if self.tile else "pass"
            ) as advance:
                shown = 0
                while not done.wait(0.1):
                    now = max(shown, min(int(control[L.TICKET]) // unit - threads, total - 1))
                    advance(now - shown)
                    shown = now
                advance(total - shown)
        finally:
            while not done.is_set():
                control[L.STATUS] = L.CANCELLED
                done.wait(0.01)
        return outcome[0]


def _comparison(code: Code, live: np.ndarray, copy: np.ndarray) -> list[Instruction]:
    """Instructions that report a captured array as stale: its whole words, and any bytes after them."""
    found = []
    for start, count, size in ((0, copy.nbytes // 8, 8), (copy.nbytes & -8, copy.nbytes % 8, 1)):
        views = [constant_view(each).strided((size, 0), start) for each in (live, copy)]
        if count:
            loop = formula("differs", np.dtype(f"u{size}"), L.STALE)
            found.append(Instruction(loop._replace(cost=0.2), (count, 1), (code.status(2), *views), ()))
    return found


def _threads_for(cost: float, tiles: int, most: int) -> int:
    return max(1, min(most, tiles, int(cost // _WORTH_A_THREAD)))


def _outer_views(graph: Graph, tile: int) -> tuple[dict[Node, View], list[tuple[Node, View]], list[int]]:
    """The views of the arguments and the results, and how far each base moves from one sample to the next."""
    steps = [int(base == L.FLAGS) for base in range(L.FIRST_ARGUMENT)]

    def view(node: Node, is_mapped: bool) -> View:
        size = math.prod(node.shape) * node.dtype.itemsize
        whole = packed(node.shape, node.dtype.itemsize, Buffer(size * (tile if is_mapped else 1), len(steps)))
        steps.append(size * is_mapped)
        return whole.strided((*whole.strides, steps[-1] * (tile > 1)))

    inputs = {}
    for given in graph.inputs:
        if given.node is None:
            steps.append(0)
        else:
            inputs[given.node] = view(given.node, given.is_mapped)
    return inputs, [(node, view(node, tile > 0)) for node in graph.outputs], steps
