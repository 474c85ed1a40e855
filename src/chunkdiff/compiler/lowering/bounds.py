"""Test each bound where that is cheapest: on a node, or on operands whose bounds imply its own."""

import math
from collections.abc import Container, Iterator, Sequence

import numpy as np
import scipy.special as sp

from chunkdiff.compiler.operations import Lanes, Suspect
from chunkdiff.modes.recording import Finite, Node, compact, constant_node
from chunkdiff.primitives import ELEMENTWISE, Broadcast, Reshape, Sum, Transpose

_EXCEEDS = Suspect("exceeds")
_SUMS = (ELEMENTWISE[np.add], ELEMENTWISE[np.subtract])
_MULTIPLY = ELEMENTWISE[np.multiply]
_BOUNDED = tuple(ELEMENTWISE[each] for each in (np.tanh, np.sin, np.cos, np.arctan, sp.erf, sp.expit))
_VIEWS = (Reshape, Transpose, Broadcast, Lanes)
_ORDINARY = {8: 2.0**90, 4: 2.0**32}  # no bound is lower, as a call that passes it runs direct
_OVERHEAD = 200  # an instruction takes as long as this many entries
_LEAST_WORK = 40  # the same for an operation, which may share its instruction
_DEPTH = 4

Bound = tuple[Node, float]


def is_bound(node: Node) -> bool:
    return type(node.primitive) is Finite


def with_tests(nodes: Sequence[Node], needed: Container[Node]) -> Iterator[Node]:
    """`nodes`, with tests in place of their bounds. Those that are not `needed` serve only a bound."""
    tests: dict[Node, Node] = {}
    for node in nodes:
        if not is_bound(node):
            yield node
            continue
        for each, bound in _cheapest(node.args[0], node.primitive.bound, needed, _DEPTH)[1]:
            if each not in tests:
                yield tests.setdefault(each, Node(_EXCEEDS, (), (), each.dtype))
            if not tests[each].args or bound < tests[each].args[1].constant:  # type: ignore[operator]
                tests[each].args = (each, constant_node(np.array(bound, each.dtype)))


def _cheapest(node: Node, bound: float, needed: Container[Node], depth: int) -> tuple[float, list[Bound]]:
    """Bounds that imply this one, and their cost less that of the nodes which they spare."""
    while type(node.primitive) in _VIEWS:
        node = node.args[0]
    if node.constant is not None and _largest(node) < bound:
        return 0, []
    cost = math.prod(node.shape) + _OVERHEAD
    limits = _limits(node, min(bound, float(np.finfo(node.dtype).max)) / 2) if depth else None
    if limits and min(limits) > _ORDINARY[node.dtype.itemsize]:
        found = [_cheapest(*pair, needed, depth - 1) for pair in zip(node.args, limits)]
        spared = 0 if node in needed else _LEAST_WORK + max([math.prod(x.shape) for x in (node, *node.args)])
        if (total := sum([each for each, _ in found]) - spared) < cost:
            return total, [each for _, bounds in found for each in bounds]
    return cost, [(node, bound)]


def _limits(node: Node, room: float) -> Sequence[float] | None:
    """For each operand, a bound under which `node` stays within `room`."""
    primitive = node.primitive
    if primitive is None or any(arg.dtype != node.dtype for arg in node.args):
        return None
    if type(primitive) is Sum:
        return (room / max(math.prod([node.args[0].shape[axis] for axis in primitive.axes]), 1),)
    if primitive in _BOUNDED:
        return (math.inf,)
    if primitive in _SUMS:
        return room, room
    if primitive is not _MULTIPLY:
        return None
    a, b = node.args
    if a.constant is not None:
        return math.inf, room / max(_largest(a), 1.0)
    return (room**0.5,) * 2 if b.constant is None else (room / max(_largest(b), 1.0), math.inf)


def _largest(node: Node) -> float:
    return float(np.abs(compact(node.constant)).max(initial=0))  # type: ignore[arg-type]
