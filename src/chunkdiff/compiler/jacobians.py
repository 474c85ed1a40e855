"""What stands in for an operator's passes while it is recorded: a plan of their tangents."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.compiler.crew import CORES
from chunkdiff.compiler.lowering.products import OWN_PRODUCTS
from chunkdiff.compiler.operations import Place
from chunkdiff.compiler.tangents import Graph, Planner
from chunkdiff.compiler.tangents.graph import TooDense
from chunkdiff.errors import UnrecordableError
from chunkdiff.face.array import floating
from chunkdiff.modes.recording import Node, Recording, constant_node
from chunkdiff.modes.reverse import pull_back
from chunkdiff.modes.taped import Tape, Taped
from chunkdiff.operators import table
from chunkdiff.operators.jobs import require_room
from chunkdiff.operators.options import Options
from chunkdiff.operators.passes import MOST_ENTRIES, constant_dtype
from chunkdiff.operators.problem import Outcome, Problem
from chunkdiff.operators.reverse import gradient_function, taped
from chunkdiff.primitives import Concatenate, Matmul, Take, Value
from chunkdiff_kernels.executor.moves import NOWHERE
from chunkdiff_kernels.native.vectors import VECTOR

_IN_CACHE = 1 << 14  # entries of the largest tangent
_FEWEST_LANES = VECTOR // 2
_WORTH_SHARING = 1 << 18  # multiplications in the largest product


class Sparse:
    """A sparse result: the node of its stored entries, and what makes a matrix of them."""

    def __init__(self, data: Node, matrix: Callable[[np.ndarray], Any]) -> None:
        self.data, self.matrix = data, matrix


class _Run(NamedTuple):
    problem: Problem
    tape: Tape
    inputs: list[Taped]
    outcome: Outcome


class Planning:
    def __init__(self, recording: Recording, options: Options) -> None:
        self.recording, self.options = recording, options
        self.count = self.lanes = self.operation_count = 0

    def run(
        self, operator: table.Operator, f: Callable[..., Any], args: Sequence[Any], options: Options
    ) -> Any:
        if operator is table.SPARSE_JACOBIAN:
            return self._sparse(Problem(f, args, options), symmetric=False)
        if operator is table.SPARSE_HESSIAN:
            return self._sparse(Problem(gradient_function(f, options), args, options), symmetric=True)
        return operator.compute(f, args, options)

    def push(self, problem: Problem, directions: Sequence[Value] | None) -> tuple[Outcome, list[Node]]:
        run = self._taped(problem)
        if directions is None:
            count = sum(math.prod(x.shape) for x in run.inputs)
            if self.options.out is None:
                for y in run.outcome.y.values:
                    require_room((math.prod(y.shape), count), floating(y.dtype))
            planner = self._planner(run, np.arange(count), count)
        else:
            planner = self._planner(run, None, directions[0].shape[-1])
            for x, direction in zip(run.inputs, directions):
                planner.seed_directions(x.step, self.recording.node_of(direction))  # type: ignore[arg-type]
        return run.outcome, [planner.matrix(y, _dtype(run, y)) for y in run.outcome.y.values]

    def _taped(self, problem: Problem) -> _Run:
        run = _Run(problem, *taped(problem))
        self.operation_count = len(self.recording.nodes)
        for y in run.outcome.values():
            self.recording.require_finite(y)
        return run

    def _planner(
        self, run: _Run, columns: np.ndarray | None, count: int, limit: float | None = None
    ) -> Planner:
        """A `limit` on the size of any node is for plans that must stay sparse, which have one pass."""
        self.count, self.lanes = count, self._lanes(run.tape, count) if limit is None else count
        planner = Planner(Graph(self.recording, limit or math.inf), run.tape, count, self.lanes)
        if columns is not None:
            for x, span in zip(run.inputs, run.problem.x.spans()):
                planner.seed_columns(x.step, columns[slice(*span)])  # type: ignore[arg-type]
        return planner

    def _lanes(self, tape: Tape, count: int) -> int:
        """As many as keep a tangent in cache; more where BLAS would pack a large matrix for too few."""
        lanes, threads = self.options.chunk, min(self.options.threads or CORES, CORES)
        if lanes is None:
            widest = max([math.prod(step.out.shape) for step in tape.steps], default=1) or 1
            products = [step.args for step in tape.steps if type(step.primitive) is Matmul]
            matrix = max([math.prod(arg.shape) for args in products for arg in args], default=0)
            for_blas = matrix // 2 if matrix * _FEWEST_LANES > OWN_PRODUCTS else 0
            lanes = max(max(_IN_CACHE, for_blas) // widest, min(_FEWEST_LANES, MOST_ENTRIES // widest), 1)
            passes = -(-count // lanes)
            if passes > 1 or (matrix * count > _WORTH_SHARING and count >= _FEWEST_LANES * threads):
                passes += -passes % threads if count >= passes * threads else 0
                lanes = -(-count // passes)
                lanes += -lanes % 8 if lanes > 8 else 0
            return min(lanes, count)
        return -(-count // -(-count // lanes)) if count else 0

    def _sparse(self, problem: Problem, symmetric: bool) -> Any:
        from chunkdiff import sparsity  # loads scipy.sparse, which is slow

        run = self._taped(problem)
        pattern = sparsity.pattern_of(run.tape, run.inputs, run.outcome.y.values)
        if self.options.pattern is not None:
            given = sparsity.as_pattern(self.options.pattern, pattern.shape)
            given = sparsity.as_pattern(given + given.T, pattern.shape) if symmetric else given
            if (pattern > given).nnz:
                raise UnrecordableError("the given pattern lacks entries that the function may fill")
            pattern = given
        compression = sparsity.Compression(pattern, symmetric)
        dtype = np.result_type(*[_dtype(run, y) for y in run.outcome.y.values])
        guards = len(self.recording.guards)
        try:
            data = self._entry_by_entry(run, compression, dtype, symmetric)
        except TooDense:
            del self.recording.guards[guards:]
            data = self._by_colours(run, compression, dtype)
        return run.outcome.finish(self.options, Sparse(data, compression.matrix))

    def _entry_by_entry(self, run: _Run, compression: Any, dtype: np.dtype, symmetric: bool) -> Node:
        """While no form turns dense, each term goes straight to its stored entries, with no colours."""
        (height, width), stored = compression.shape, len(compression.indices)
        widest = max([math.prod(step.out.shape) for step in run.tape.steps], default=0)
        planner = self._planner(run, np.arange(width), width, 8 * (stored + widest + width) + 4096)
        rows = np.repeat(np.arange(height), np.diff(compression.indptr))
        keys = np.append(rows * width + compression.indices, -1)
        parts, first_row = [], 0
        for y in run.outcome.y.values:
            for place, entries in planner.parts(y, width):
                steps = [
                    step * np.arange(n).reshape(-1, *[1] * i)
                    for i, (n, step) in enumerate(zip(place.shape[::-1], place.strides[::-1]))
                ]
                wanted = sum(steps, first_row * width + place.offset) + place.table
                found = keys[:-1].searchsorted(wanted)
                table = np.where((keys[found] == wanted) & (place.table != NOWHERE), found, NOWHERE)
                parts.append((Place(place.shape, 0, (0,) * len(place.shape), table), entries))
            first_row += math.prod(y.shape)
        data = planner.assembled(parts, (stored,), dtype)
        if not symmetric:
            return data
        mirrored = keys[:-1].searchsorted(
            np.maximum(rows, compression.indices) * width + np.minimum(rows, compression.indices)
        )
        return planner.graph.make(Take(), (data, constant_node(mirrored)), (stored,))

    def _by_colours(self, run: _Run, compression: Any, dtype: np.dtype) -> Node:
        planner, ys = self._planner(run, compression.column_colours, compression.lanes), run.outcome.y
        graph, products = planner.graph, [planner.matrix(y, _dtype(run, y)) for y in ys.values]
        for lane in range(compression.row_lanes):
            chosen = compression.row_colours == lane
            weights = [
                chosen[slice(*span)].reshape(y.shape).astype(y.dtype)
                for y, span in zip(ys.values, ys.spans())
            ]
            for pulled in pull_back(run.tape, ys.values, weights, run.inputs):
                self.recording.require_finite(pulled)
                products.append(self.recording.node_of(pulled))
        flat = [graph.reshape(graph.cast(each, dtype), (math.prod(each.shape),)) for each in products]
        bounds = tuple(np.cumsum([0, *[each.shape[0] for each in flat]]).tolist())
        joined = graph.make(Concatenate(0, bounds), tuple(flat), bounds[-1:])
        return graph.make(Take(), (joined, constant_node(compression.sources)), compression.sources.shape)


def _dtype(run: _Run, y: Value) -> np.dtype:
    return y.dtype if run.tape.step_of(y) else constant_dtype(run.problem, y)
