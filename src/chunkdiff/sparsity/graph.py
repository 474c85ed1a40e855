"""A graph with a node for each entry that joins the dependencies of others. Node 0 depends on nothing."""

import array
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.sparsity.patterns import Pattern, from_rows
from chunkdiff_kernels.colouring.reach import find_owners, list_reached

Nodes = Any  # an array of node numbers, shaped like the value that it stands for

_SURELY_FITS = 1 << 22  # entries
_BYTES_PER_ENTRY = 64  # by the time that twice as many are listed and coloured


def _require_room(entries: int) -> None:
    if entries > _SURELY_FITS:
        import psutil

        if entries * _BYTES_PER_ENTRY > psutil.virtual_memory().available:
            raise MemoryError(
                f"the sparsity pattern does not fit in memory, at {entries:,} entries so far; "
                "if f broadcasts a sum back, as `x - x.mean()` does, it is dense: use jvp or hvp instead"
            )


class Graph:
    def __init__(self, inputs: int) -> None:
        """The inputs are nodes 1 to `inputs`."""
        self.inputs = inputs
        self._children = array.array("i")
        self._counts = array.array("i", bytes(4 * (1 + inputs)))

    def upcoming(self, shape: tuple[int, ...]) -> Nodes:
        """The numbers that the next nodes will get."""
        first = len(self._counts)
        return np.arange(first, first + math.prod(shape), dtype=np.int32).reshape(shape)

    def join_one(self, children: Sequence[Any]) -> Nodes:
        self._children.extend(children)
        self._counts.append(len(children))
        return np.int32(len(self._counts) - 1)

    def join_runs(self, children: Nodes, counts: np.ndarray) -> Nodes:
        """A new node for each entry of `counts`, which depends on that many of `children`, in turn."""
        nodes = self.upcoming(counts.shape)
        self._children.frombytes(children.astype(np.int32, copy=False).tobytes())
        self._counts.frombytes(counts.astype(np.int32, copy=False).tobytes())
        return nodes

    def join_last_axis(self, children: Nodes) -> Nodes:
        return self.join_runs(children, np.full(children.shape[:-1], children.shape[-1], np.int32))

    def pattern(self, outputs: Nodes) -> Pattern:
        """A row for each node in the vector `outputs`, with the inputs that it reaches."""
        first_output = len(self._counts)
        roots = self.join_last_axis(outputs[:, None])
        counts, end = np.frombuffer(self._counts, np.int32), len(self._children)
        size = len(counts)
        stops = np.cumsum(counts, dtype=np.int64)
        starts = stops - counts
        pool = np.frombuffer(self._children, np.int32)
        owners, costs, seen, stack = (np.zeros(size, dtype) for dtype in "iqii")
        owners[first_output:] = roots
        find_owners(pool, starts, stops, owners)
        node = self.inputs + 1
        while node < size:
            _require_room(end)
            pool, filled = np.empty(2 * (end + size), np.int32), pool[:end]
            pool[:end] = filled
            graph = (pool, starts, stops, owners, costs, seen, stack)
            node, end = list_reached(graph, self.inputs, first_output, node, end)
        bounds = np.append(starts[first_output:], end)
        return from_rows(pool[bounds[0] : end] - 1, bounds - bounds[0], (len(outputs), self.inputs))
