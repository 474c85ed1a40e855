"""Walk a tape forwards, giving each step its form, and turn the last forms into matrices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from chunkdiff import primitives as p
from chunkdiff.compiler.operations import Assemble, Collect, Place
from chunkdiff.compiler.tangents import moves, slopes, sums
from chunkdiff.compiler.tangents.forms import ONE, Form, Forms, row_strides
from chunkdiff.compiler.tangents.graph import Graph, size
from chunkdiff.errors import UnrecordableError
from chunkdiff.modes.recording import Node, constant_node
from chunkdiff.modes.taped import Step, Tape
from chunkdiff_kernels.executor.moves import NOWHERE

Piece = tuple[Step, int, tuple[int, ...]]  # a step whose entry i is row offset + i · strides of a result


class Planner:
    def __init__(self, graph: Graph, tape: Tape, count: int, lanes: int) -> None:
        self.graph, self.tape, self.forms = graph, tape, Forms(graph, count, lanes)
        self._known: dict[Step | None, Form] = {None: {}}

    def seed_columns(self, step: Step, columns: np.ndarray) -> None:
        """Give each entry of an input a unit tangent in one column; none where that is negative."""
        table = np.where(columns < 0, NOWHERE, columns).reshape(*step.out.shape, 1)
        self._known[step] = (
            {(self.forms.columns(table), None): ONE} if table.size and self.forms.count else {}
        )

    def seed_directions(self, step: Step, directions: Node) -> None:
        entries = self.graph.cast(directions, step.out.dtype)
        self._known[step] = dict([self.forms.term(self.forms.all, entries)]) if size(entries.shape) else {}

    def matrix(self, y: p.Value, dtype: np.dtype) -> Node:
        """The derivatives of a result, of shape (its size, columns)."""
        graph, forms = self.graph, self.forms
        shape = (size(y.shape), forms.count)
        parts = list(self.parts(y, forms.count))
        if forms.in_passes and any(place.table is forms.dense_columns.table for place, _ in parts):
            step = self.tape.step_of(y)
            self._plan([step])
            lanes = forms.dense(self._known[step], dtype)
            graph.require_below(lanes)
            return graph.reshape(graph.make(Collect(forms.lanes), (lanes,), (*y.shape, forms.count)), shape)
        return self.assembled(parts, shape, dtype)

    def assembled(self, parts: Sequence[tuple[Place, Node]], shape: p.Shape, dtype: np.dtype) -> Node:
        graph = self.graph
        matrix = graph.make(Assemble([place for place, _ in parts]), tuple(n for _, n in parts), shape, dtype)
        crowded = sum(size(node.shape) for _, node in parts) > size(shape)
        for node in [matrix] if crowded else [node for _, node in parts]:
            graph.require_below(node)
        return matrix

    def parts(self, y: p.Value, row_length: int) -> Iterator[tuple[Place, Node]]:
        """What makes up a result's derivatives, placed in rows of `row_length`."""
        pieces = list(_pieces(self.tape.step_of(y), 0, row_strides(y.shape)))
        self._plan([step for step, _, _ in pieces])
        for step, offset, strides in pieces:
            scaled = (*[stride * row_length for stride in strides], 0)
            for columns, entries in self.forms.parts(self._known[step], step.out.dtype):
                yield (
                    Place((*step.out.shape, columns.width), offset * row_length, scaled, columns.table),
                    entries,
                )

    def _plan(self, lasts: Sequence[Step | None]) -> None:
        known = self._known
        for step in self.tape.steps_behind(lasts):
            if step not in known:
                shape, dtype = step.out.shape, step.out.dtype
                if dtype.char not in "df":
                    raise UnrecordableError(f"it computes in {dtype}")
                operands = [(i, known[parent]) for i, parent in step.parents if known[parent]]
                form = self._form(step, operands) if operands and 0 not in shape else {}
                known[step] = self.forms.tidied(form, shape, dtype)

    def _form(self, step: Step, operands: list[tuple[int, Form]]) -> Form:
        forms, primitive, kind = self.forms, step.primitive, type(step.primitive)
        if kind is p.Elementwise:
            return slopes.elementwise(forms, step, operands)
        form, before, after, dtype = operands[0][1], step.args[0].shape, step.out.shape, step.out.dtype
        if kind in (p.Broadcast, p.Copy):
            return form
        if kind is p.Cast:
            return slopes.converted(forms, form, dtype)
        if kind in (p.Index, p.Transpose, p.Reshape):
            return moves.viewed(forms, form, primitive, before, after, dtype)
        if kind is p.Sum:
            return self._sum(form, before, primitive.axes, dtype)
        if kind is p.Matmul:
            total: Form = {}
            for operand, form in operands:
                for term in self._product(step, operand, form).items():
                    forms.add(total, term, dtype)
            return total
        if kind is p.Concatenate:
            given = dict(operands)
            parts = [given.get(i, {}) for i in range(len(step.args))]
            return moves.joined(forms, parts, primitive, [arg.shape for arg in step.args], after, dtype)
        indices = tuple([self.graph.recording.node_of(arg) for arg in step.args[1:]])
        if kind is p.ScatterAdd and not all(columns.is_uniform for columns, _ in form):
            gathered = self._scatter_by_gathering(form, indices[0].constant, before, after, dtype)
            if gathered is not None:
                return gathered
        return moves.linear(forms, form, primitive, indices, (before, after), dtype)

    def _sum(
        self, form: Form, shape: p.Shape, axes: Sequence[int], dtype: np.dtype, factor: Any = None
    ) -> Form:
        for axis in sorted(axes, reverse=True):
            form = sums.contracted(self.forms, form, factor, shape, axis - len(shape), dtype)
            shape = (*shape[:axis], 1, *shape[axis + 1 :])
        return form

    def _product(self, step: Step, operand: int, form: Form) -> Form:
        """a[..., i, k, None] * b[..., None, k, j], summed over k."""
        graph, dtype, out = self.graph, step.out.dtype, step.out.shape
        a, b = (arg.shape for arg in step.args)
        spaced = ((*a, 1), (*b[:-2], 1, *b[-2:]))
        factor = graph.reshape(graph.recording.node_of(step.args[1 - operand]), spaced[1 - operand])
        form = moves.viewed(
            self.forms, form, p.Reshape(spaced[operand]), (a, b)[operand], spaced[operand], dtype
        )
        form = self._sum(form, (*out[:-1], a[-1], out[-1]), [len(out) - 1], dtype, factor)
        return moves.viewed(self.forms, form, p.Reshape(out), (*out[:-1], 1, out[-1]), out, dtype)

    def _scatter_by_gathering(
        self, form: Form, rows: Any, before: p.Shape, after: p.Shape, dtype: np.dtype
    ) -> Any:
        """Each row as the sum of the few that are added to it, which keeps the form narrow."""
        if rows is None:
            return None
        targets = rows.ravel() % after[0]
        counts = np.bincount(targets, minlength=after[0])
        if counts.max() * after[0] > 8 * (targets.size + after[0]):
            return None
        order = np.argsort(targets, kind="stable")
        sources = np.full((after[0], counts.max()), targets.size)  # the row after the last, which is empty
        sources[targets[order], np.arange(targets.size) - np.repeat(counts.cumsum() - counts, counts)] = order
        flat, padded = ((targets.size + more, *after[1:]) for more in (0, 1))
        wide = (*sources.shape, *after[1:])
        form = moves.viewed(self.forms, form, p.Reshape(flat), before, flat, dtype)
        form = moves.linear(self.forms, form, p.Embed((slice(-1),), padded), (), (flat, padded), dtype)
        form = moves.linear(self.forms, form, p.Take(), (constant_node(sources),), (padded, wide), dtype)
        form = self._sum(form, wide, [1], dtype)
        return moves.viewed(self.forms, form, p.Reshape(after), (after[0], 1, *after[1:]), after, dtype)


def _pieces(step: Step | None, offset: int, strides: tuple[int, ...]) -> Iterator[Piece]:
    """The arrays that a result was joined from. Written one by one, they need no padding."""
    if step is None:
        return
    primitive, shape = step.primitive, step.out.shape
    if type(primitive) is p.Concatenate and step.args[0].shape:
        axis = primitive.axis
        inner = strides if primitive.bounds else strides[:axis] + strides[axis + 1 :]
        for i, parent in step.parents:
            yield from _pieces(
                parent, offset + strides[axis] * (primitive.bounds[i] if primitive.bounds else i), inner
            )
    elif type(primitive) is p.Reshape and strides == row_strides(shape):
        yield from _pieces(step.parents[0][1], offset, row_strides(step.args[0].shape))
    else:
        yield step, offset, strides
