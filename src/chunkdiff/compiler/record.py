"""One path through a function, for one operator: record it, and run it again on new arguments."""

import contextlib
import dataclasses
import functools
import gc
import math
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.captures import Snapshot
from chunkdiff.compiler import jacobians
from chunkdiff.compiler.arguments import Arguments, is_input, packed
from chunkdiff.compiler.lowering.simplify import simplified
from chunkdiff.compiler.program import Graph, Input, Program
from chunkdiff.errors import UnrecordableError
from chunkdiff.face.array import DualArray, unwrap, wrap, wrap_array
from chunkdiff.modes.recording import Guard, Node, Recording
from chunkdiff.operators.forward import Block, as_kind
from chunkdiff.operators.options import Options
from chunkdiff.operators.table import Operator
from chunkdiff.primitives import Shape, concrete

_MOSTLY = 0.3  # the share of rows too short for a vector, from which loops run across samples
_CACHE = 1 << 16  # bytes of scratch memory that a tile of samples may take
_MOST_SAMPLES = 64
_SHORT = 100  # ns for an instruction, below which its overhead is worth sharing among samples

Arrays = tuple[np.ndarray, ...]


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Nodes are many and all stay alive, so collections would only take time, and often most of it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Record:
    @_collector_paused()
    def __init__(
        self,
        operator: Operator,
        f: Callable[..., Any],
        arguments: Arguments,
        options: Options,
        snapshot: Snapshot,
    ) -> None:
        """Runs `f` on `arguments`, or on the first of their samples."""
        self.snapshot, self.threads = snapshot, options.threads
        self.is_batched = any(arguments.mapped)
        self.shapes: list[tuple[Shape, np.dtype]] = []
        self._outputs: list[Node] = []
        self._columns: dict[Node, int] = {}
        with Recording([copy for _, copy in snapshot.arrays]) as recording, np.errstate(all="ignore"):
            leaves = [
                packed(leaf).copy() if type(leaf) is np.ndarray and is_input(leaf) else leaf
                for leaf in arguments.sample(0)
            ]
            values = [
                recording.input(leaf) if mapped or is_input(leaf) else None
                for leaf, mapped in zip(leaves, arguments.mapped)
            ]
            args = arguments.rebuilt([_shown(leaf, value) for leaf, value in zip(leaves, values)])
            planning = jacobians.Planning(recording, options)
            planned = dataclasses.replace(options, push=planning.push, out=None, progress=False)
            result = planning.run(operator, f, args, planned)
            self.finish = self._finisher(result, recording)
        self.pinned_floats = recording.pinned_floats
        self.guard_count = len({node for node in recording.guards if type(node.primitive) is Guard})
        inputs = [
            Input(leaf) if value is None else Input(_emptied(leaf), value.node, mapped)
            for leaf, value, mapped in zip(leaves, values, arguments.mapped)
        ]
        nodes = simplified(recording.nodes, [*recording.guards, *self._outputs])
        self.graph = Graph(nodes, inputs, self._outputs, planning.count, planning.lanes)
        self.operation_count = planning.operation_count or len(recording.nodes)
        self._programs: dict[int, Program] = {}
        self.program = self._program(int(self.is_batched))
        self.result_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in self.shapes)

    @property
    def hits(self) -> int:
        """Calls that it has served. The program counts them, as a shortcut knows nothing else."""
        return self.program.hits.item()

    @hits.setter
    def hits(self, count: int) -> None:
        self.program.hits[0] = count

    def _program(self, tile: int, across: bool = False) -> Program:
        if tile not in self._programs:
            self._programs[tile] = Program(self.graph, self.snapshot, self.threads, tile, across)
        return self._programs[tile]

    def program_for(self, samples: int) -> Program:
        """Short instructions take a tile of samples at once, as many as the cache allows.

        Long ones take a few, if those fit, so that a matrix is read once for several vectors.
        """
        one = self.program
        sample_bytes = one.private_bytes + self.result_bytes + 1
        is_short = one.cost <= _SHORT * one.instruction_count
        if self.graph.lanes < self.graph.columns or not (is_short or sample_bytes <= _CACHE):
            return one
        across = is_short and one.short_rows > _MOSTLY
        room = _CACHE * (4 if across else 1) // sample_bytes
        most = min(
            samples if is_short else samples // one.threads, _MOST_SAMPLES, room if across else max(room, 8)
        )
        return self._program(1 << most.bit_length() - 1, across) if most >= 4 else one

    def _output(self, node: Node, shape: Shape) -> int:
        self._outputs.append(node)
        self.shapes.append((shape, node.dtype))
        return len(self.shapes) - 1

    def _finisher(self, result: Any, recording: Recording) -> Callable[[Arrays], Any] | None:
        """What makes the operator's result from the executor's arrays; None if that is the one array."""
        leaves, spec = optree.tree_flatten(result, none_is_leaf=True)
        parts = [self._part(leaf, recording) for leaf in leaves]
        self.leaf_outputs = [part if type(part) is int else None for part in parts]
        if self.leaf_outputs == list(range(len(self.shapes))):
            return (
                None
                if spec.is_leaf()
                else tuple
                if spec.type is tuple and spec.num_nodes == len(parts) + 1
                else spec.unflatten
            )
        getters = [(lambda arrays, i=part: arrays[i]) if type(part) is int else part for part in parts]
        return (
            getters[0] if spec.is_leaf() else lambda arrays: spec.unflatten([get(arrays) for get in getters])
        )

    def _part(self, leaf: Any, recording: Recording) -> Any:
        """The number of the array that is this leaf of the result, or a function that makes the leaf."""
        if type(leaf) is jacobians.Sparse:
            index = self._output(leaf.data, leaf.data.shape)
            return lambda arrays: leaf.matrix(arrays[index])
        if type(leaf) is Block:
            return self._block(leaf)
        if not isinstance(leaf, (DualArray, np.ndarray, np.generic)):
            if self.is_batched and isinstance(leaf, numbers.Real):
                return self._part(np.asarray(leaf), recording)
            if self.is_batched or not isinstance(leaf, (numbers.Number, str, bytes, type(None))):
                raise UnrecordableError(f"it returns a {type(leaf).__name__}")
            return lambda arrays: leaf
        value = unwrap(leaf)
        node = recording.node_of(value)
        kind = (
            np.ndarray
            if isinstance(leaf, np.ndarray)
            else float
            if type(concrete(value)) is float
            else np.generic
        )
        return self._of_kind(self._output(node, node.shape), kind)

    def _block(self, block: Block) -> Any:
        if block.columns is None:
            return self._of_kind(self._output(block.matrix, block.shape), block.kind)
        if block.matrix not in self._columns:
            self._columns[block.matrix] = self._output(block.matrix, block.matrix.shape)
        return functools.partial(_columns, self._columns[block.matrix], block.columns, block.shape)

    def _of_kind(self, index: int, kind: type) -> Any:
        if self.shapes[index][0] or kind is np.ndarray or self.is_batched:
            return index
        return lambda arrays: as_kind(arrays[index], kind)


def _columns(index: int, columns: Any, shape: Shape, arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[index][..., columns].copy().reshape(arrays[index].shape[:-2] + shape)


def _shown(leaf: Any, value: Any) -> Any:
    """What the operator gets for a leaf."""
    return leaf if value is None else wrap_array(value) if type(leaf) is np.ndarray else wrap(value)


def _emptied(leaf: Any) -> Any:
    """Something of the leaf's type that holds none of its data."""
    return np.empty(0) if type(leaf) is np.ndarray else leaf
