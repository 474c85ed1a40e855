"""Drop the nodes that nothing needs, and fuse arithmetic into the executor's formulas."""

import collections
from collections.abc import Sequence

import numpy as np

from chunkdiff.compiler.lowering.bounds import is_bound, with_tests
from chunkdiff.compiler.operations import Formula, Suspect
from chunkdiff.modes.recording import Node, constant_node
from chunkdiff.primitives import ELEMENTWISE, Elementwise
from chunkdiff_kernels.executor.formulas import FORMULAS

_FORMULAS = {name: Formula(name) for name in FORMULAS}
_MULTIPLY, _ADD, _SUBTRACT = (_FORMULAS[name] for name in ("multiply", "add", "subtract"))
_POWER = ELEMENTWISE[np.power]


def simplified(nodes: Sequence[Node], roots: Sequence[Node]) -> list[Node]:
    """The nodes behind `roots`, in order. They are changed in place."""
    others = [root for root in roots if not is_bound(root)]
    tested = list(with_tests(_behind(nodes, roots), set(_behind(nodes, others))))
    roots = [*others, *[node for node in tested if type(node.primitive) is Suspect]]
    kept: list[Node] = []
    for node in _behind(tested, roots):
        if type(node.primitive) is Elementwise and node.dtype.char in "df":
            _as_formula(node, kept)
        kept.append(node)
    uses = count_uses(kept, roots)
    for node in kept:
        if type(node.primitive) is Formula:
            _fuse(node, uses)
    return _behind(kept, roots)


def count_uses(nodes: Sequence[Node], roots: Sequence[Node]) -> collections.Counter[Node]:
    return collections.Counter([*roots, *[arg for node in nodes for arg in node.args]])


def _behind(nodes: Sequence[Node], roots: Sequence[Node]) -> list[Node]:
    needed, kept = set(roots), []
    for node in reversed(nodes):
        if node in needed or (node.results and not needed.isdisjoint(node.results)):
            kept.append(node)
            needed.update(node.args)
    return kept[::-1]


def _number(number: float, like: Node) -> Node:
    return constant_node(np.array(number, like.dtype))


def _as_formula(node: Node, before: list[Node]) -> None:
    name, x = node.primitive.rule.name, node.args[0]
    if node.primitive is _POWER and node.args[1].constant is not None and not node.args[1].shape:
        exponent = float(node.args[1].constant)
        if exponent in (4, 5, 6):  # `pow` costs fifty products
            before.append(square := Node(_MULTIPLY, (x, x), node.shape, node.dtype))
            node.args = (square, square, *{4: (), 5: (x,), 6: (square,)}[int(exponent)])
        elif exponent in (1, 2, 3):
            node.args = (x,) * int(exponent)
        else:
            return
        name = ("copy", "multiply", "multiply_twice")[len(node.args) - 1]
    elif name in ("square", "negative"):
        name, node.args = "multiply", (x, x if name == "square" else _number(-1, node))
    elif name == "reciprocal":
        name, node.args = "divide", (_number(1, node), x)
    if name in _FORMULAS:
        node.primitive = _FORMULAS[name]


def _fuse(node: Node, uses: collections.Counter[Node]) -> None:
    formula = node.primitive
    if formula is not _ADD and formula is not _MULTIPLY and formula is not _SUBTRACT:
        return
    a, b = node.args
    left, right = (
        each.args if each.primitive is _MULTIPLY and uses[each] == 1 and each.shape == node.shape else None
        for each in node.args
    )
    if formula is _SUBTRACT:
        right = right and _negated(right)
        if left and not right:
            right = (_number(-1, node), b)
    if left and right and formula is not _MULTIPLY:
        node.primitive, node.args = _FORMULAS["mix"], (*left, *right)
    elif left or right:
        node.primitive = _FORMULAS["multiply_twice" if formula is _MULTIPLY else "multiply_add"]
        node.args = (*left, b) if left else (*right, a)  # type: ignore[misc]


def _negated(factors: tuple[Node, ...]) -> tuple[Node, ...] | None:
    for constant, other in (factors, factors[::-1]):
        if constant.constant is not None and not constant.shape:
            return _number(-float(constant.constant), constant), other
    return None
