"""Add nodes to a recording without running them. Operations on constants are done at once."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff.compiler.operations import Contract, Suspect
from chunkdiff.modes.recording import Finite, Node, Recording, compact, constant_node
from chunkdiff.primitives import ELEMENTWISE, Broadcast, Cast, Index, Reshape, Shape, Sum, Transpose


class TooDense(Exception):
    """A node would pass the graph's limit on size."""


def joint_shape(*shapes: Shape) -> Shape:
    joint = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != joint:
            longer, shorter = (shape, joint) if len(shape) > len(joint) else (joint, shape)
            lead = len(longer) - len(shorter)
            joint = longer[:lead] + tuple([b if a == 1 else a for a, b in zip(longer[lead:], shorter)])
    return joint


def size(shape: Shape) -> int:
    return math.prod(shape)


def varies(array: Any, axis: int) -> bool:
    """Whether an array or a node, which may be None, has more than one entry along a negative axis."""
    return array is not None and len(array.shape) >= -axis and array.shape[axis] > 1


def with_length(shape: Shape, axis: int, length: int) -> Shape:
    padded = [1] * (-axis - len(shape)) + list(shape)
    padded[axis] = length
    return tuple(padded)


class Graph:
    """Its nodes need only be broadcastable to the shapes that they stand for."""

    def __init__(self, recording: Recording, most_entries: float = math.inf) -> None:
        self.recording, self.most_entries = recording, most_entries
        self._constants: dict[Any, Node] = {}

    def number(self, number: float, dtype: np.dtype) -> Node:
        key = (number, math.copysign(1, number), dtype)
        if key not in self._constants:
            self._constants[key] = constant_node(np.array(number, dtype))
        return self._constants[key]

    def make(
        self, primitive: Any, args: tuple[Node, ...], shape: Shape, dtype: np.dtype | None = None
    ) -> Node:
        if type(primitive) is not Broadcast and size(shape) > self.most_entries:
            raise TooDense
        if not hasattr(primitive, "evaluate") or any(arg.constant is None for arg in args):
            return self.recording.node(primitive, args, shape, dtype or args[0].dtype)
        key = (primitive, args)
        if key not in self._constants:
            self._constants[key] = constant_node(np.asarray(primitive.evaluate(*[a.constant for a in args])))
        return self._constants[key]

    def apply(self, function: Callable[..., Any], a: Node, b: Node) -> Node:
        return self.make(ELEMENTWISE[function], (a, b), joint_shape(a.shape, b.shape))

    def times(self, a: Node | None, b: Node | None) -> Any:
        """None stands for 1."""
        return b if a is None else a if b is None else self.apply(np.multiply, a, b)

    def where(self, mask: Node, a: Node) -> Node:
        args = (mask, a, self.number(0.0, a.dtype))
        return self.make(ELEMENTWISE[np.where], args, joint_shape(mask.shape, a.shape), a.dtype)

    def cast(self, node: Node | None, dtype: np.dtype) -> Any:
        return (
            node
            if node is None or node.dtype == dtype
            else self.make(Cast(dtype), (node,), node.shape, dtype)
        )

    def reshape(self, node: Node, shape: Shape) -> Node:
        if type(node.primitive) is Reshape:
            node = node.args[0]
        return node if node.shape == shape else self.make(Reshape(shape), (node,), shape)

    def broadcast(self, node: Node, shape: Shape) -> Node:
        return node if node.shape == shape else self.make(Broadcast(shape), (node,), shape)

    def transpose(self, node: Node, axes: tuple[int, ...]) -> Node:
        shape = tuple([node.shape[axis] for axis in axes])
        long = [axis for axis in axes if node.shape[axis] != 1]
        return (
            self.reshape(node, shape) if long == sorted(long) else self.make(Transpose(axes), (node,), shape)
        )

    def widen(self, node: Node | None) -> Any:
        """`node`, ready to broadcast against a last axis of columns."""
        return self.reshape(node, (*node.shape, 1)) if node is not None and node.shape else node

    def compact(self, node: Node) -> Node:
        """`node` without the axes that it is known to be broadcast along."""
        if type(node.primitive) is Broadcast:
            return self.compact(node.args[0])
        if node.constant is not None and node.shape and (small := compact(node.constant)).shape != node.shape:
            node = self._constants.setdefault(node, constant_node(small))
        return self.reshape(node, ()) if node.shape and size(node.shape) == 1 else node

    def contiguous(self, node: Node) -> Node:
        """A constant laid out so that loops along its last axis vectorise."""
        if node.constant is None or node.constant.strides[-1] == node.dtype.itemsize:
            return node
        return self._constants.setdefault(("rows", node), constant_node(np.ascontiguousarray(node.constant)))

    def rearrange(self, primitive: Any, node: Node, before: Shape, after: Shape) -> Node:
        """A view of `node` broadcast to `before`, with the axes that it stays broadcast along cut again."""
        moved = self.make(primitive, (self.broadcast(node, before),), after)
        if node.shape == before or not after:
            return moved
        small = compact(primitive.evaluate(np.broadcast_to(np.empty(node.shape, bool), before))).shape
        return moved if small == after else self.make(Index(tuple(map(slice, small))), (moved,), small)

    def contract(self, a: Node | None, b: Node | None, axis: int, length: int) -> tuple[int, Any]:
        """The sum of a b over `length` entries along `axis`, as a number and a node."""
        if varies(a, axis) and varies(b, axis):
            assert a is not None and b is not None
            return 1, self.make(Contract(axis), (a, b), with_length(joint_shape(a.shape, b.shape), axis, 1))
        summed, other = (a, b) if varies(a, axis) else (b, a)
        if summed is None or not varies(summed, axis):
            return length, self.times(a, b)
        total = self.make(Sum((len(summed.shape) + axis,)), (summed,), with_length(summed.shape, axis, 1))
        return 1, self.times(total, other)

    def suspect(self, test: str, *args: Node) -> None:
        self.recording.guards.append(self.recording.node(Suspect(test), args, (), args[0].dtype))

    def require_below(self, node: Node, bound: float = math.inf) -> None:
        self.recording.guards.append(self.recording.node(Finite(bound), (node,), (), node.dtype))
