"""Derivatives of a value that is known as the root of an equation."""

from collections.abc import Callable

from chunkdiff.face.array import is_differentiated
from chunkdiff.primitives import Value, restate


def implicit(root: Value, newton_step: Callable[[Value], Value]) -> Value:
    """`root`, with its derivatives at every level. `newton_step(x)` is the residual over its slope at `root`.

    Each step makes one more order right. The last call of `newton_step` is at the finished root.
    """
    x, order = root, 0
    while order < _depth(step := newton_step(x)):
        x, order = restate(root, x - step), order + 1
    return x


def _depth(value: Value) -> int:
    return 1 + _depth(value.primal) if is_differentiated(value) else 0
