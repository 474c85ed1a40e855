"""Where each node is computed: in which part of the code, and into which memory."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from chunkdiff import primitives as p
from chunkdiff.compiler import operations as o
from chunkdiff.compiler.lowering.instructions import AFTER, BEFORE, IN_PASSES, varying
from chunkdiff.compiler.lowering.layouts import Layouts
from chunkdiff.compiler.lowering.simplify import count_uses
from chunkdiff.compiler.lowering.views import View, merged_axes
from chunkdiff.modes.recording import Node

# These can write their result wherever it is wanted next.
_MOVABLE = {o.Formula, p.Elementwise, o.Contract, p.Matmul, p.Sum, p.Cast, p.Embed, p.Take, o.Spread}
_JOINS = {p.Concatenate, o.Assemble, o.Collect}
_WORTH_MARGINS = 1 << 9  # entries


class Homes:
    def __init__(self, layouts: Layouts, nodes: Sequence[Node], outputs: Sequence[tuple[Node, View]]) -> None:
        self.layouts, self.tile = layouts, layouts.code.tile
        self._views: dict[Node, View] = {}
        self._parts = _parts(nodes)
        self._find(nodes, outputs)

    def __contains__(self, node: Node) -> bool:
        return node in self._views

    def part(self, node: Node) -> int:
        return self._parts.get(node, BEFORE)

    def _find(self, nodes: Sequence[Node], outputs: Sequence[tuple[Node, View]]) -> None:
        """Let nodes be computed right where they would otherwise be copied to."""
        for node, view in () if self.layouts.across else outputs:
            self._offer(node, view, self.part(node))
        uses = count_uses(nodes, [node for node, _ in outputs])
        for node in reversed(nodes):
            primitive, kind = node.primitive, type(node.primitive)
            if kind is o.Spread and uses[base := node.args[0]] == 1 and base.shape == node.shape:
                self._offer(base, self.whole(node) if type(base.primitive) in _MOVABLE else None, IN_PASSES)
            if kind is p.Embed and margins(node) and _is_used_once(node.args[0], uses):
                self._offer(
                    node.args[0], self.whole(node).indexed(primitive.key, node.shape), self.part(node)
                )
            if kind not in _JOINS or not node.args:
                continue
            home, part, first = self.whole(node), self.part(node), node.args[0]
            if kind is p.Concatenate:
                for i, arg in enumerate(node.args):
                    self._offer(arg, home.indexed(primitive.key(i), node.shape), part)
            elif kind is o.Collect:
                if first.shape[:-1] == node.shape[:-1] and node.shape[-1] % first.shape[-1] == 0:
                    self._offer(first, this_pass(home, first.shape[-1]), IN_PASSES)
            elif math.prod(first.shape) == math.prod(node.shape) and first.shape == primitive.places[0].shape:
                is_spare = uses[first] == 1 and type(first.primitive) in _MOVABLE
                in_order = (
                    primitive.places[0].table.shape == node.shape[-1:]
                    and (np.diff(primitive.places[0].table) == 1).all()
                )
                if in_order and (is_spare or len(node.args) == 1):
                    self._offer(first, home.reshaped(node.shape, first.shape), part)

    def _offer(self, node: Node, home: View | None, part: int) -> None:
        while home is not None and type(node.primitive) is p.Reshape:
            node, home = node.args[0], home.reshaped(node.shape, node.args[0].shape)
        if home is None or node in self._views or self.part(node) != part:
            return
        axes = merged_axes((*node.shape, self.tile if self.layouts.across else 1), [home.strides])
        kind = type(node.primitive)
        in_rows = not axes or axes[-1][1][0] == node.dtype.itemsize
        if in_rows and (kind in _MOVABLE or kind is p.Concatenate or (kind in _JOINS and len(axes) < 2)):
            self._views[node] = home

    def whole(self, node: Node) -> View:
        """Room for every entry of a node."""
        if node not in self._views:
            self._views[node] = self.layouts.new((*node.shape, self.tile), node.dtype)
        return self._views[node]

    def target(self, node: Node, sources: Sequence[View]) -> tuple[View, p.Shape]:
        """Room for a node that varies only where `sources` do, and the shape to compute."""
        shape = (*node.shape, self.tile)
        if node in self._views:
            return self._views[node], shape
        shape = varying(shape, sources)
        return self.layouts.new(shape, node.dtype), shape


def margins(embed: Node) -> list[tuple[tuple[slice, ...], p.Shape]]:
    """The key and shape of each block of zeros around an embedded box; none if it is best to clear all."""
    key, shape, found = embed.primitive.key, embed.shape, []
    if not all(type(part) is slice and part.step in (None, 1) for part in key):
        return []
    for axis, part in enumerate(key):
        box = range(shape[axis])[part]
        for rim in (range(box.start), range(box.start + len(box), shape[axis])):
            if rim:
                sizes = (*embed.args[0].shape[:axis], len(rim), *shape[axis + 1 :])
                found.append(((*key[:axis], slice(rim.start, rim.stop)), sizes))
    return found if len(found) <= 2 or math.prod(shape) >= _WORTH_MARGINS else []


def _is_used_once(node: Node, uses: Mapping[Node, int]) -> bool:
    return uses[node] == 1 and (type(node.primitive) is not p.Reshape or _is_used_once(node.args[0], uses))


def this_pass(view: View, lanes: int) -> View:
    strides = (*view.strides[:-2], view.strides[-2] * (lanes > 1), view.strides[-1])
    return View(view.buffer, view.offset, strides, view.strides[-2])


def _parts(nodes: Sequence[Node]) -> dict[Node, int]:
    """The nodes that each pass computes anew, and those that need all passes done."""
    parts: dict[Node, int] = {}
    for node in nodes:
        kind = type(node.primitive)
        if kind is o.Lanes or kind is o.Spread:
            parts[node] = IN_PASSES
        elif kind is o.Collect:
            parts[node] = AFTER
        elif parts and (part := max([parts.get(arg, BEFORE) for arg in node.args], default=BEFORE)):
            parts[node] = part
    return parts
