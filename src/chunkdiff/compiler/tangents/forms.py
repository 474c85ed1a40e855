"""A tangent as a sum of terms, each of which touches only a few columns of the Jacobian in each entry.

A term adds `weight[s] * block[s, w]` to column `columns[s, w]` of entry s. Elementwise steps change the
weight alone, so a chain of them costs one scaling of the block. A dense tangent is the term that has
all columns; if there are several passes, it has those of the current one.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.compiler.operations import Assemble, Lanes, Place, Spread
from chunkdiff.compiler.tangents.graph import Graph, joint_shape, size
from chunkdiff.modes.recording import Node, compact, constant_node
from chunkdiff.primitives import Shape
from chunkdiff_kernels.executor.moves import NOWHERE

_MOST_TERMS = 64
_MOST_SCALAR_TERMS = 24


@dataclass(eq=False, slots=True)
class Columns:
    """Made once for each distinct table, so that equal ones are identical. An absent entry is NOWHERE."""

    table: np.ndarray

    @property
    def width(self) -> int:
        return self.table.shape[-1]

    @property
    def is_uniform(self) -> bool:
        return self.table.ndim == 1


Weight = tuple[float, Node | None]  # their product; modest constants are kept apart, where they fold for free
Key = tuple[Columns, Node | None]  # a term of one column has no block
Form = dict[Key, Weight]
Term = tuple[Key, Weight]
ONE: Weight = (1.0, None)


def row_strides(shape: Shape, unit: int = 1) -> tuple[int, ...]:
    return tuple([unit * math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


class Forms:
    """The algebra of forms with `count` columns, of which a pass covers `lanes`."""

    def __init__(self, graph: Graph, count: int, lanes: int) -> None:
        self.graph, self.count, self.lanes = graph, count, lanes
        self.in_passes = lanes < count
        self._columns: dict[Any, Columns] = {}
        self._units: dict[Any, Any] = {}
        self.all = self.columns(np.arange(count))
        self.dense_columns = Columns(np.arange(lanes)) if self.in_passes else self.all

    def columns(self, table: np.ndarray) -> Columns:
        table = compact(table) if table.shape[-1] == 1 else table
        for axis in range(table.ndim - 1):
            if table.shape[axis] > 1:
                first, last = (table[(slice(None),) * axis + (end,)] for end in (slice(1), slice(-1, None)))
                if first.flat[0] == last.flat[0] and (table == first).all():
                    table = first
        while table.ndim > 1 and len(table) == 1:
            table = table[0]
        key = (table.shape, table.tobytes())
        return self._columns.get(key) or self._columns.setdefault(key, Columns(table))

    def node_of(self, weight: Weight, dtype: np.dtype) -> Any:
        number, node = weight
        return node if number == 1 else self.graph.times(self.graph.number(number, dtype), node)

    def entries(self, term: Term, dtype: np.dtype) -> Node:
        """The numbers that a term adds to its columns."""
        (_, block), weight = term
        graph = self.graph
        return graph.times(graph.widen(self.node_of(weight, dtype)), block) or graph.number(1.0, dtype)

    def term(self, columns: Columns, entries: Node, weight: Weight = ONE) -> Term:
        graph = self.graph
        if columns.width == 1 and not (self.in_passes and columns is self.dense_columns):
            return (columns, None), (
                weight[0],
                graph.times(weight[1], graph.reshape(entries, entries.shape[:-1])),
            )
        block = graph.contiguous(graph.broadcast(entries, (*entries.shape[:-1], columns.width)))
        if self.in_passes and columns is self.all:
            columns, block = self.dense_columns, self._this_pass(block)
        return (columns, block), weight

    def _this_pass(self, block: Node) -> Node:
        return self.graph.make(Lanes(self.lanes), (block,), (*block.shape[:-1], self.lanes))

    def add(self, form: Form, term: Term, dtype: np.dtype) -> None:
        key, weight = term
        form[key] = self._sum(form[key], weight, dtype) if key in form else weight

    def _sum(self, first: Weight, second: Weight, dtype: np.dtype) -> Weight:
        if first[1] is second[1]:
            return first[0] + second[0], first[1]
        one = self.graph.number(1.0, dtype)
        if abs(first[0]) == abs(second[0]):
            function = np.add if first[0] == second[0] else np.subtract
            return first[0], self.graph.apply(function, first[1] or one, second[1] or one)
        return 1.0, self.graph.apply(np.add, *[self.node_of(each, dtype) or one for each in (first, second)])

    def total(self, terms: Iterable[Term], dtype: np.dtype) -> Node:
        """The entries of several terms that have the same columns. The small ones are added first."""
        parts = sorted([self.entries(term, dtype) for term in terms], key=lambda node: size(node.shape))
        result = parts[0]
        for part in parts[1:]:
            result = self.graph.apply(np.add, result, part)
        return result

    def merged(self, terms: Iterable[Term], dtype: np.dtype) -> Form:
        """One term for each set of columns."""
        groups: dict[Columns, list[Term]] = {}
        for term in terms:
            groups.setdefault(term[0][0], []).append(term)
        return dict(
            group[0] if len(group) == 1 else self.term(columns, self.total(group, dtype))
            for columns, group in groups.items()
        )

    def is_dense(self, form: Form) -> bool:
        return any(columns is self.dense_columns for columns, _ in form)

    def tidied(self, form: Form, shape: Shape, dtype: np.dtype) -> Form:
        """`form`, or its dense equal once that is the cheaper to carry on with."""
        if len(form) < 2:
            return form
        dense = [term for term in form.items() if term[0][0] is self.dense_columns]
        if len(dense) > 1:
            form = {key: weight for key, weight in form.items() if key[0] is not self.dense_columns}
            form.update([self.term(self.dense_columns, self.total(dense, dtype))])
        # An instruction costs as much as some 40 entries, and an operation on scalars as much as 8.
        entries = size(shape)
        overhead, most = (40, _MOST_TERMS) if entries > 1 else (8, _MOST_SCALAR_TERMS)
        most = min(most, 2 + entries * self.count // (overhead + entries))
        if len(form) > most:
            form = self.merged(form.items(), dtype)
        return form if len(form) <= most else self.densified(form, dtype)

    def densified(self, form: Form, dtype: np.dtype) -> Form:
        if all(columns is self.dense_columns for columns, _ in form):
            return self.merged(form.items(), dtype)
        return dict([self.term(self.dense_columns, self.dense(form, dtype))])

    def dense(self, form: Form, dtype: np.dtype) -> Node:
        """The tangent with a last axis of lanes."""
        graph, wide, narrow = self.graph, [], []
        for term in form.items():
            (columns, block), weight = term
            if columns is self.dense_columns:
                wide.append(term)
            elif block is None and columns.is_uniform and (weight[1] is None or not weight[1].shape):
                wide.append(((self.dense_columns, self._unit_row(int(columns.table[0]), dtype)), weight))
            else:
                narrow.append(term)
        base = self.total(wide, dtype) if wide else graph.number(0.0, dtype)
        if not narrow:
            return base
        if self.in_passes:
            return self._spread(base, self.merged(narrow, dtype), dtype)
        parts = [(self.all, base)] * bool(wide) + self.parts(dict(narrow), dtype)
        shape = joint_shape(*[each.shape[:-1] for columns, node in parts for each in (columns.table, node)])
        strides = (*row_strides(shape, self.count), 0)
        places = [Place((*shape, columns.width), 0, strides, columns.table) for columns, _ in parts]
        return graph.make(Assemble(places), tuple(node for _, node in parts), (*shape, self.count))

    def parts(self, form: Form, dtype: np.dtype) -> list[tuple[Columns, Node]]:
        """Each set of columns with its entries, the widest first."""
        terms = sorted(self.merged(form.items(), dtype).items(), key=lambda term: -term[0][0].width)
        return [(term[0][0], self.entries(term, dtype)) for term in terms]

    def _unit_row(self, column: int, dtype: np.dtype) -> Node:
        if column == NOWHERE:
            return self.graph.number(0.0, dtype)
        if dtype not in self._units:
            self._units[dtype] = np.eye(1, 2 * self.count, self.count, dtype)[0]  # each row is a window on it
        if (column, dtype) not in self._units:
            row = constant_node(self._units[dtype][self.count - column :][: self.count])
            self._units[column, dtype] = self._this_pass(row) if self.in_passes else row
        return self._units[column, dtype]

    def _spread(self, base: Node, form: Form, dtype: np.dtype) -> Node:
        graph, firsts, args = self.graph, [], [base]
        one = graph.number(1.0, dtype)
        shapes = [base.shape[:-1]]
        for (columns, block), weight in form.items():
            table, scale = columns.table, self.node_of(weight, dtype) or one
            shapes += [table.shape[:-1], scale.shape, (block or one).shape[:-1]]
            run = _run_length(table)
            firsts.append(table[..., ::run])
            runs = (
                one if block is None else graph.reshape(block, (*block.shape[:-1], columns.width // run, run))
            )
            args += [graph.widen(scale), runs]
        return graph.make(Spread(firsts), tuple(args), (*joint_shape(*shapes), self.lanes))


def _run_length(table: np.ndarray) -> int:
    """The most columns that follow one another throughout each row of a table."""
    absent = table == NOWHERE
    follows = (table[..., 1:] == table[..., :-1] + 1) | (absent[..., 1:] & absent[..., :-1])
    breaks = np.flatnonzero(~follows.all(tuple(range(table.ndim - 1)))) + 1
    return math.gcd(table.shape[-1], *breaks.tolist())
