"""The structural pattern of a tape: what each primitive means for which entries depend on which.

The tape runs over a recording, so a plain operand is a true constant and its zeros are structure.
A recorded operand only happens to be zero.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff import primitives as p
from chunkdiff.modes.recording import Recorded
from chunkdiff.modes.taped import Step, Tape, Taped
from chunkdiff.sparsity.graph import Graph, Nodes
from chunkdiff.sparsity.patterns import Pattern
from chunkdiff_kernels.rules import arithmetic

Operands = dict[int, Nodes]  # those that vary, by position
_PRODUCTS = (np.multiply, arithmetic.scale, arithmetic.gate)


def pattern_of(
    tape: Tape, inputs: Sequence[Taped], outputs: Sequence[p.Value], trust_zeros: bool = True
) -> Pattern:
    """Which entries of `outputs` may vary with which of `inputs`, each flattened end to end.

    Recorded indices are pinned, so call this while the recording is open if its guards matter.
    Without `trust_zeros` no operand narrows the pattern, and the tape needs no recording under it.
    """
    sizes = [math.prod(x.shape) for x in inputs]
    walk = _Walk(Graph(sum(sizes)), trust_zeros)
    numbers = np.split(np.arange(1, 1 + sum(sizes), dtype=np.int32), np.cumsum(sizes[:-1], dtype=int))
    nodes = {x.step: each.reshape(x.shape) for x, each in zip(inputs, numbers)}
    last_steps = [tape.step_of(y) for y in outputs]
    for step in tape.steps_behind(last_steps):
        operands = {i: nodes[parent] for i, parent in step.parents}
        nodes[step] = _MEANINGS[type(step.primitive)](walk, step, operands)
    rows = [np.ravel(_nothing(y) if step is None else nodes[step]) for y, step in zip(outputs, last_steps)]
    return walk.graph.pattern(np.concatenate([np.zeros(0, np.int32), *rows]))


def _nothing(value: p.Value) -> Nodes:
    return np.zeros(p.shape_of(value), np.int32)


def _indices(value: p.Value) -> Any:
    return value.pin() if type(value) is Recorded else p.concrete(value)


class _Walk:
    def __init__(self, graph: Graph, trust_zeros: bool) -> None:
        self.graph, self.trust_zeros = graph, trust_zeros

    def is_constant(self, value: p.Value) -> bool:
        return self.trust_zeros and not isinstance(value, p.Traced)

    def union(self, parts: list[Nodes], shape: p.Shape) -> Nodes:
        if len(parts) == 1 or (len(parts) == 2 and parts[0] is parts[1]):
            return parts[0] if parts[0].shape == shape else np.broadcast_to(parts[0], shape)
        if not shape:
            return self.graph.join_one(parts)
        return self.graph.join_last_axis(np.stack([np.broadcast_to(part, shape) for part in parts], -1))

    def same(self, step: Step, operands: Operands) -> Nodes:
        return operands[0]

    def moved(self, step: Step, operands: Operands) -> Nodes:
        return step.primitive.evaluate(operands[0], *map(_indices, step.args[1:]))

    def concatenated(self, step: Step, operands: Operands) -> Nodes:
        parts = [operands[i] if i in operands else _nothing(arg) for i, arg in enumerate(step.args)]
        return step.primitive.evaluate(*parts)

    def elementwise(self, step: Step, operands: Operands) -> Nodes:
        function, parts = step.primitive.rule.value, []
        for i, nodes in operands.items():
            if function is np.where and self.is_constant(mask := step.args[0]):
                nodes = np.where(mask, nodes, 0) if i == 1 else np.where(mask, 0, nodes)
            elif function in _PRODUCTS and self.is_constant(factor := step.args[1 - i]):
                has_no_zeros = factor.all() if type(factor) is np.ndarray else factor
                nodes = nodes if has_no_zeros else np.where(factor, nodes, 0)
            parts.append(nodes)
        return self.union(parts, step.out.shape)

    def summed(self, step: Step, operands: Operands) -> Nodes:
        nodes, axes = operands[0], step.primitive.axes
        last = np.moveaxis(nodes, axes, range(-len(axes), 0))
        length = math.prod(nodes.shape[axis] for axis in axes)
        return self.graph.join_last_axis(last.reshape(*step.out.shape, length))

    def accumulated(self, step: Step, operands: Operands) -> Nodes:
        axis = step.primitive.axis
        nodes = np.moveaxis(operands[0], axis, 0)
        previous = np.zeros(nodes.shape, np.int32)
        previous[1:] = self.graph.upcoming(nodes.shape)[:-1]
        return np.moveaxis(self.union([nodes, previous], nodes.shape), 0, axis)

    def scattered(self, step: Step, operands: Operands) -> Nodes:
        return self._scatter(operands[0], _indices(step.args[1]), step.out.shape)

    def _scatter(self, nodes: Nodes, rows: Any, shape: p.Shape) -> Nodes:
        """Row r of the result joins those of `nodes` for which `rows` is r."""
        rows, width = np.ravel(rows).astype(np.intp) % max(shape[0], 1), math.prod(shape[1:])
        children = np.reshape(nodes, (len(rows), width))[np.argsort(rows, kind="stable")]
        counts = np.broadcast_to(np.bincount(rows, minlength=shape[0]), (width, shape[0]))
        return self.graph.join_runs(children.T, counts).T.reshape(shape)

    def multiplied(self, step: Step, operands: Operands) -> Nodes:
        (left, right), shape, parts = step.args, step.out.shape, []
        if 0 in operands:
            flipped = np.swapaxes(right, -1, -2) if self.is_constant(right) else None
            parts.append(self._product(flipped, operands[0].swapaxes(-1, -2), shape[:-2]).swapaxes(-1, -2))
        if 1 in operands:
            parts.append(self._product(left if self.is_constant(left) else None, operands[1], shape[:-2]))
        return self.union(parts, shape)

    def _product(self, matrix: np.ndarray | None, nodes: Nodes, batch: p.Shape) -> Nodes:
        """`matrix @ nodes`. With no zeros in `matrix` all rows are alike, and one stands for them."""
        if matrix is None or matrix.all():
            return self.graph.join_last_axis(nodes.swapaxes(-1, -2))[..., None, :]
        shape = (*batch, matrix.shape[-2])
        *which, row, inner = np.nonzero(np.broadcast_to(matrix != 0, (*shape, matrix.shape[-1])))
        children = np.broadcast_to(nodes, batch + nodes.shape[-2:])[(*which, inner)]
        rows, columns = np.ravel_multi_index((*which, row), shape), nodes.shape[-1]
        return self._scatter(children, rows, (math.prod(shape), columns)).reshape(*shape, columns)


_MEANINGS: dict[type, Callable[[_Walk, Step, Operands], Nodes]] = {
    **dict.fromkeys((p.Copy, p.Cast), _Walk.same),
    **dict.fromkeys((p.Index, p.Embed, p.Transpose, p.Reshape, p.Broadcast, p.Take), _Walk.moved),
    p.Concatenate: _Walk.concatenated,
    p.Elementwise: _Walk.elementwise,
    p.Sum: _Walk.summed,
    p.Cumsum: _Walk.accumulated,
    p.ScatterAdd: _Walk.scattered,
    p.Matmul: _Walk.multiplied,
}
