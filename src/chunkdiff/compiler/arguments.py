"""Split a call's arguments into what is read at run time, and what selects a record."""

import functools
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any, NamedTuple

import numpy as np
import optree

from chunkdiff.face.array import DualArray, private_floats
from chunkdiff.operators.trees import is_numbers

_WHOLE = "?bhilqBHILQ"
_NATIVE = "df" + _WHOLE
# Exact types: an instance of a subclass may have attributes of its own.
_BY_VALUE = {int, bool, str, bytes, type(None), MethodType, np.str_, *[np.dtype(c).type for c in _WHOLE]}
_FLOATS = (float, np.float64, np.float32)


class Arguments(NamedTuple):
    leaves: tuple[Any, ...]
    specs: tuple[Any, ...]
    """The tree of each argument, or None for one that is a leaf."""
    mapped: tuple[bool, ...]
    """For each leaf, whether its first axis is the samples of a batch."""
    orders: tuple[tuple[Any, ...], ...]
    """The keys of each dict in their own order, which `f` may depend on and `specs` ignore."""
    turned: tuple[int, ...]
    """The leaves that are transposes of arrays in Fortran order: `ravel` and views depend on that order."""

    def key(self) -> Hashable:
        return self.specs, self.orders, self.turned, tuple(map(_kind, self.leaves, self.mapped))

    def rebuilt(self, leaves: Sequence[Any]) -> list[Any]:
        rest = (leaf.T if i in self.turned else leaf for i, leaf in enumerate(leaves))
        return [
            next(rest) if spec is None else spec.unflatten([next(rest) for _ in range(spec.num_leaves)])
            for spec in self.specs
        ]

    def taking_trees(self, shortcut: Callable[..., Any]) -> Callable[..., Any]:
        """`shortcut`, which takes leaves, made to take arguments of this structure."""
        if not self.turned and all(spec is None for spec in self.specs):
            return shortcut
        _, *expected = _flattened(tuple(self.rebuilt(self.leaves)))
        turned = self.turned

        def for_trees(args: tuple[Any, ...], *rest: Any) -> Any:
            leaves, *structure = _flattened(args)
            if structure != expected or any(type(leaves[i]) is not np.ndarray for i in turned):
                return None
            for i in turned:
                leaves[i] = leaves[i].T
            return shortcut(tuple(leaves), *rest)

        return for_trees

    def sample(self, row: Any) -> tuple[Any, ...]:
        """The leaves for one row of a batch, or for an array of rows."""
        return tuple([leaf[row] if mapped else leaf for leaf, mapped in zip(self.leaves, self.mapped)])


def _flattened(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], Any, list[Any]]:
    """Its leaves, its structure, and the order of each of its dicts."""
    orders = []

    def visit(node: Any) -> bool:
        if isinstance(node, dict):
            orders.append(tuple(node))
        return is_leaf is not None and is_leaf(node)

    return *optree.tree_flatten(tree, visit, none_is_leaf=True), orders


def is_input(leaf: Any) -> bool:
    return type(leaf) in _FLOATS or (type(leaf) is np.ndarray and leaf.dtype.char in _NATIVE)


def packed(leaf: Any) -> Any:
    """An array as the executor reads it: in C order and the machine's own byte order."""
    if type(leaf) is np.ndarray and is_input(leaf) and not (leaf.flags.carray and leaf.dtype.isnative):
        return np.require(leaf, leaf.dtype.char, ["C", "A"])
    return leaf


def split(
    args: Sequence[Any], varied: Sequence[int], mapped: Sequence[int], several: Sequence[int]
) -> Arguments | None:
    """None if an argument holds a dual, as part of another operator's work, or x has an unusual dtype.

    At the positions in `several`, a tuple has one item for each of `wrt`, even if all are numbers.
    """
    leaves: list[Any] = []
    specs, is_mapped, orders = [], [], []
    turned: list[int] = []
    for position, arg in enumerate(args):
        found, spec = [arg], None
        if type(arg) is not np.ndarray and type(arg) is not float:
            is_array = functools.partial(_is_array, arg if position in several else None)
            found, spec, own_orders = _flattened(arg, is_array if position in varied else None)
            orders += own_orders
        for leaf in found:
            if position in varied and not (is_input(leaf) and np.result_type(leaf).kind == "f"):
                leaf = leaf if isinstance(leaf, DualArray) else private_floats(leaf)
                if not is_input(leaf):
                    return None
            if isinstance(leaf, DualArray):
                return None
            is_fortran = type(leaf) is np.ndarray and is_input(leaf) and leaf.flags.fnc
            if is_fortran and position not in varied and position not in mapped:
                turned.append(len(leaves))
                leaf = leaf.T
            leaves.append(leaf if position in mapped else packed(leaf))  # a batch may yet be refused
        specs.append(None if spec is None or spec.is_leaf() else spec)
        is_mapped += [position in mapped] * len(found)
    return Arguments(tuple(leaves), tuple(specs), tuple(is_mapped), tuple(orders), tuple(turned))


def _is_array(spared: Any, node: Any) -> bool:
    return node is not spared and is_numbers(node)


def _kind(leaf: Any, is_mapped: bool) -> Any:
    if is_input(leaf):
        return (
            (type(leaf.dtype), leaf.shape[is_mapped:], is_mapped) if type(leaf) is np.ndarray else type(leaf)
        )
    return (type(leaf), leaf) if type(leaf) in _BY_VALUE else id(leaf)
