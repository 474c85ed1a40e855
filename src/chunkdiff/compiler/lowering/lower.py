"""Give each node a view, and emit the instructions that fill it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff import primitives as p
from chunkdiff.compiler import operations as o
from chunkdiff.compiler.lowering import foreign, products, scatters
from chunkdiff.compiler.lowering.homes import Homes, margins, this_pass
from chunkdiff.compiler.lowering.instructions import (
    IN_PASSES,
    Code,
    Instruction,
    conversion,
    elementwise_loop,
    formula,
    numpy_loop,
    varying,
)
from chunkdiff.compiler.lowering.layouts import Layouts
from chunkdiff.compiler.lowering.views import View, as_strides, constant_view, merged_axes
from chunkdiff.errors import UnrecordableError
from chunkdiff.modes.recording import Guard, Node
from chunkdiff_kernels.executor.layout import MOST_OPERANDS, OFF_PATH, OUT_OF_RANGE
from chunkdiff_kernels.native.vectors import VECTOR

_INDEX = np.dtype(np.int64)


def lower(
    nodes: Sequence[Node],
    inputs: dict[Node, View],
    outputs: Sequence[tuple[Node, View]],
    tile: int,
    across: bool,
) -> Code:
    """With `across`, the samples of a tile lie side by side in memory; otherwise one after another."""
    code = Code(tile)
    layouts = Layouts(code, across)
    homes = Homes(layouts, nodes, outputs)
    lowering = _Lowering(code, layouts, homes)
    views = lowering.views
    for node, view in inputs.items():
        must_turn = across and view.strides[-1] > node.dtype.itemsize  # so that the samples are innermost
        views[node] = lowering.copied(view, node.shape, node.dtype) if must_turn else view
    for node in nodes:
        if node.dtype.char not in "df?bhilqBHILQ":
            raise UnrecordableError(f"it computes in {node.dtype}")
        code.part = IN_PASSES if type(node.primitive) is o.Collect else homes.part(node)
        views[node] = _METHODS[type(node.primitive)](lowering, node, *map(lowering.view, node.args))
    for node, view in outputs:
        code.part = homes.part(node)
        code.copy(view, lowering.view(node), (*node.shape, tile), node.dtype)
    return code


class _Lowering:
    """A method for each kind of node, which takes the views of its operands and returns its own."""

    def __init__(self, code: Code, layouts: Layouts, homes: Homes) -> None:
        self.code, self.tile, self.layouts, self.homes = code, code.tile, layouts, homes
        self.views: dict[Node, View] = {}

    def view(self, node: Node) -> View:
        if node not in self.views:
            assert node.constant is not None
            self.views[node] = constant_view(node.constant)
        return self.views[node]

    def _operands(
        self, node: Node, sources: Sequence[View], dtypes: Sequence[np.dtype]
    ) -> tuple[View, p.Shape, list[View]]:
        """The target and shape of an elementwise node, and its sources, all laid out alike."""
        padded = [source.padded(len(node.shape) + 1) for source in sources]
        shape = varying((*node.shape, self.tile), padded)
        if (inner := self.layouts.inner_axis(shape, padded)) is None:
            return *self.homes.target(node, padded), padded
        turned = [self.layouts.turned(view, shape, dtype, inner) for view, dtype in zip(padded, dtypes)]
        return self.layouts.new(shape, node.dtype, inner), shape, turned

    def copied(self, view: View, shape: p.Shape, dtype: np.dtype) -> View:
        shape = (*shape, self.tile if view.strides[-1] else 1)
        self.code.copy(target := self.layouts.new(shape, dtype), view, shape, dtype)
        return target

    def _converted(self, node: Node, view: View, dtype: np.dtype) -> View:
        return self.cast(Node(None, (node,), node.shape, dtype), view)

    def index(self, node: Node, x: View) -> View:
        return x.indexed(node.primitive.key, node.args[0].shape)

    def transpose(self, node: Node, x: View) -> View:
        return x.strided([x.strides[axis] for axis in (*node.primitive.axes, -1)])

    def broadcast(self, node: Node, x: View) -> View:
        return x.padded(len(node.shape) + 1)

    def reshape(self, node: Node, x: View) -> Any:
        before = node.args[0].shape
        return x.reshaped(before, node.shape) or self.copied(x, before, node.dtype).reshaped(
            before, node.shape
        )

    def lanes(self, node: Node, x: View) -> View:
        return this_pass(x, node.shape[-1])

    def cast(self, node: Node, x: View) -> View:
        if node.args[0].dtype == node.dtype and node not in self.homes:
            return x
        target, shape, (x,) = self._operands(node, [x], [node.args[0].dtype])
        self.code.add(Instruction(conversion(node.args[0].dtype, node.dtype), shape, (target, x)))
        return target

    def formula(self, node: Node, *sources: View) -> View:
        name = node.primitive.name
        if name == "where":
            sources = (self._converted(node.args[0], sources[0], node.dtype), *sources[1:])
        target, shape, padded = self._operands(node, sources, [node.dtype] * len(sources))
        self.code.add(Instruction(formula(name, node.dtype), shape, (target, *padded)))
        return target

    def elementwise(self, node: Node, *sources: View) -> View:
        function, dtypes = node.primitive.rule.value, (*[arg.dtype for arg in node.args], node.dtype)
        may_raise = function is np.power and node.dtype.kind != "f"
        is_native = isinstance(function, np.ufunc) and not may_raise
        loop = elementwise_loop(function, dtypes, math.prod(node.shape) * self.tile) if is_native else None
        if loop is None:
            return self._in_python(node, *sources)
        target, shape, padded = self._operands(node, sources, dtypes)
        self.code.add(Instruction(loop, shape, (*padded, target), (len(padded),)))
        return target

    def _in_python(self, node: Node, *sources: View) -> View:
        evaluate, target = node.primitive.evaluate, self.homes.whole(node)
        operands = list(zip(node.args, sources))
        foreign.call_python(
            self.code, lambda *args: (np.asarray(evaluate(*args)),), operands, [(node, target)], self.tile
        )
        return target

    def _test(
        self, name: str, status: int, dtype: np.dtype, nodes: Sequence[Node], views: Sequence[View]
    ) -> None:
        shape = (*np.broadcast_shapes(*[node.shape for node in nodes]), self.tile)
        padded = [view.padded(len(shape)) for view in views]
        shape = (*varying(shape, padded)[:-1], self.tile)
        if sum(any(view.strides) for view in padded) > 1:  # one alone is read in its own order
            inner = self.layouts.inner_axis(shape, padded)
            padded = [self.layouts.turned(view, shape, dtype, inner) for view in padded]
        operands = (self.code.status(len(shape)), *padded)
        self.code.add(Instruction(formula(name, dtype, status), shape, operands, ()))

    def suspect(self, node: Node, *sources: View) -> None:
        self._test(node.primitive.name, OUT_OF_RANGE, node.dtype, node.args, sources)

    def guard(self, node: Node, *sources: View) -> None:
        self._test("differs", OFF_PATH, np.dtype(f"u{node.dtype.itemsize}"), node.args, sources)

    def reduce(self, node: Node, x: View) -> View:
        primitive, code, dtype = node.primitive, self.code, node.dtype
        ufunc, before = primitive.ufunc, node.args[0].shape
        loop = numpy_loop(ufunc, (dtype,) * 3)
        if loop is None:
            return self._in_python(node, x)
        x = self._converted(node.args[0], x, dtype)
        target, kept = self.homes.target(node, [x])
        shape = tuple([before[axis] if axis in primitive.axes else n for axis, n in enumerate(kept)])
        summed = [axis for axis in primitive.axes if shape[axis] > 1]
        is_row = len(summed) == 1 and x.strides[summed[0]] == dtype.itemsize and 0 not in shape
        if ufunc is np.add and dtype.kind == "f" and is_row and 4 <= shape[summed[0]] <= products.LONG_SUM:
            products.row_sums(code, target, x, shape, summed[0], dtype)
            return target
        if ufunc.identity is None:  # a maximum does not mind its first entry twice
            code.copy(
                target, x.strided([s * (n > 1) for s, n in zip(x.strides, kept)]), kept, dtype, is_pure=False
            )
        else:
            code.fill(target, ufunc.identity, kept, dtype)
        axes = merged_axes(shape, [x.strides, target.strides], 0)
        if ufunc is np.add and dtype.kind == "f" and axes and (axes[-1][1][1] or axes[-1][0] < 8):
            code.accumulate(target, x, shape, dtype)
        else:
            code.add(Instruction(loop, shape, (target, x, target), (2,), False))
        return target

    def cumsum(self, node: Node, x: View) -> View:
        axis, dtype, target = node.primitive.axis, node.dtype, self.homes.whole(node)
        x, shape = self._converted(node.args[0], x, dtype), [*node.shape, self.tile]
        if 0 in shape:
            return target
        first, most, rest = (
            (slice(None),) * axis + (part,) for part in (slice(1), slice(-1), slice(1, None))
        )
        length, shape[axis] = shape[axis], 1
        self.code.copy(target.indexed(first, node.shape), x.indexed(first, node.shape), tuple(shape), dtype)
        shape[axis] = length - 1
        so_far, entry, following = (
            v.indexed(key, node.shape) for v, key in ((target, most), (x, rest), (target, rest))
        )
        if dtype.kind == "f" and target.strides[axis] >= VECTOR:
            loop, views, written = formula("add", dtype), (following, so_far, entry), (0,)
        else:
            loop, views, written = numpy_loop(np.add, (dtype,) * 3), (so_far, entry, following), (2,)  # type: ignore[assignment]
        self.code.add(Instruction(loop, tuple(shape), views, written, False))
        return target

    def contract(self, node: Node, a: View, b: View) -> View:
        rank = len(node.shape)
        a, b, axis = a.padded(rank + 1), b.padded(rank + 1), rank + node.primitive.axis
        target, shape = self.homes.target(node, [a, b])
        depth = node.args[0].shape[node.primitive.axis]
        inner = self.layouts.inner_axis(shape, [a, b]) if depth < 6 else None
        if inner is not None and a.strides[inner] and b.strides[inner]:  # many small products
            target = self.layouts.new(shape, node.dtype, inner)
        else:
            inner = None
        shape = (*shape[:axis], depth, *shape[axis + 1 :])
        a, b = (self.layouts.turned(view, shape, node.dtype, inner) for view in (a, b))
        products.contract(self.code, target, a, b, shape, axis, node.dtype)
        return target

    def matmul(self, node: Node, a: View, b: View) -> View:
        rank = len(node.shape)
        a, b = a.padded(rank + 1), b.padded(rank + 1)
        (*left, i, k, left_sample), (*right, k_right, j, right_sample) = a.strides, b.strides
        target, shape = self.homes.target(
            node, [a.strided((*left, i, 0, left_sample)), b.strided((*right, 0, j, right_sample))]
        )
        out = target.strided((*target.strides[:-2], 0, *target.strides[-2:]))
        a, b = a.strided((*left, i, k, 0, left_sample)), b.strided((*right, 0, k_right, j, right_sample))
        shape = (*shape[:-2], node.args[0].shape[-1], *shape[-2:])
        products.contract(self.code, out, a, b, shape, rank - 1, node.dtype)
        return target

    def concatenate(self, node: Node, *parts: View) -> View:
        target = self.homes.whole(node)
        for i, (arg, part) in enumerate(zip(node.args, parts)):
            self.code.copy(
                target.indexed(node.primitive.key(i), node.shape), part, (*arg.shape, self.tile), node.dtype
            )
        return target

    def embed(self, node: Node, x: View) -> View:
        target = self.homes.whole(node)
        for key, shape in margins(node) or [((), node.shape)]:
            self.code.fill(target.indexed(key, node.shape), 0, (*shape, self.tile), node.dtype)
        self.code.copy(
            target.indexed(node.primitive.key, node.shape), x, (*node.args[0].shape, self.tile), node.dtype
        )
        return target

    def _indices(self, rows: Node, view: View, rank: int) -> View:
        view = self._converted(rows, view, _INDEX)
        return view.strided((*view.strides[:-1], *[0] * (rank - len(rows.shape)), view.strides[-1]))

    def take(self, node: Node, x: View, rows: View) -> View:
        source, index = node.args
        stride, *rest = x.strides
        even = (
            None
            if index.constant is None or node in self.homes
            else as_strides(index.constant.astype(_INDEX))
        )
        if even is not None:
            return x.strided([*[stride * step for step in even[1]], *rest], stride * even[0])
        x, rows = x.strided([0] * len(index.shape) + rest), self._indices(index, rows, len(node.shape))
        target, shape = self.homes.target(node, [x, rows])
        shape = (*shape[:-1], self.tile)  # each sample must hear of a bad index
        scatters.by_index(self.code, "take", (target, x, rows), shape, (source.shape[0], stride), node.dtype)
        return target

    def scatter_add(self, node: Node, x: View, rows: View) -> View:
        if node.dtype.kind != "f":
            return self._in_python(node, x, rows)
        index, target = node.args[1], self.homes.whole(node)
        shape = (*index.shape, *node.shape[1:], self.tile)
        self.code.fill(target, 0, (*node.shape, self.tile), node.dtype)
        stride, *rest = target.strides
        views = (
            target.strided([0] * len(index.shape) + rest),
            x.padded(len(shape)),
            self._indices(index, rows, len(shape) - 1),
        )
        scatters.by_index(self.code, "scatter", views, shape, (node.shape[0], stride), node.dtype)
        return target

    def assemble(self, node: Node, *parts: View) -> View:
        target, size = self.homes.whole(node), math.prod(node.shape)
        converted = [self._converted(arg, part, node.dtype) for arg, part in zip(node.args, parts)]
        flat: Any = target.reshaped(node.shape, (size,))
        scatters.assemble(self.code, flat, size, list(zip(node.primitive.places, converted)), node.dtype)
        return target

    def spread(self, node: Node, base: View, *pairs: View) -> View:
        target = self.homes.whole(node)
        self.code.copy(target, base, (*node.shape, 1), node.dtype)
        for i, firsts in enumerate(node.primitive.firsts):
            run = (node.args[2 + 2 * i].shape or (1,))[-1]
            scatters.spread(
                self.code, target, node.shape, pairs[2 * i], pairs[2 * i + 1], firsts, run, node.dtype
            )
        return target

    def collect(self, node: Node, x: View) -> View:
        target, lanes = self.homes.whole(node), node.primitive.lanes
        self.code.copy(this_pass(target, lanes), x, (*node.shape[:-1], lanes, 1), node.dtype)
        return target

    def opaque(self, node: Node, *sources: View) -> None:
        primitive, args = node.primitive, list(zip(node.args, sources))
        if len(args) + len(node.results) >= MOST_OPERANDS:
            raise UnrecordableError(f"an opaque function takes {MOST_OPERANDS} arrays or more")
        results = [(result, self.homes.whole(result)) for result in node.results]
        self.views.update(results)
        is_empty = any(0 in each.shape for each, _ in args)
        if (
            primitive.gufunc is None
            or is_empty
            or not foreign.call_gufunc(self.code, primitive.gufunc, args + results, self.tile)
        ):
            return foreign.call_python(self.code, primitive.evaluate, args, results, self.tile)
        for result, view in results:  # where the loop gives NaN, the function raises
            if result.dtype.kind == "f":
                self._test("differs", OUT_OF_RANGE, result.dtype, [result], (view, view))
        return None


_METHODS: dict[type, Any] = {
    p.Index: _Lowering.index,
    p.Transpose: _Lowering.transpose,
    p.Broadcast: _Lowering.broadcast,
    p.Reshape: _Lowering.reshape,
    p.Cast: _Lowering.cast,
    p.Elementwise: _Lowering.elementwise,
    p.Sum: _Lowering.reduce,
    p.Reduce: _Lowering.reduce,
    p.Cumsum: _Lowering.cumsum,
    p.Matmul: _Lowering.matmul,
    p.Concatenate: _Lowering.concatenate,
    p.Embed: _Lowering.embed,
    p.Take: _Lowering.take,
    p.ScatterAdd: _Lowering.scatter_add,
    p.Opaque: _Lowering.opaque,
    Guard: _Lowering.guard,
    o.Suspect: _Lowering.suspect,
    o.Formula: _Lowering.formula,
    o.Contract: _Lowering.contract,
    o.Assemble: _Lowering.assemble,
    o.Lanes: _Lowering.lanes,
    o.Spread: _Lowering.spread,
    o.Collect: _Lowering.collect,
}
