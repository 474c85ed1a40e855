"""Dicts, lists and tuples of arrays. A list or tuple of numbers is one array."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import DualArray
from chunkdiff.primitives import Value

_LEAVES = (DualArray, np.ndarray, float)  # a dual first, as it is slow to pass for an array


def is_numbers(x: Any) -> bool:
    """Whether `x` is a plain list or tuple, perhaps nested, of scalars."""
    return type(x) in (list, tuple) and all(
        isinstance(item, numbers.Number) or getattr(item, "shape", None) == () or is_numbers(item)
        for item in x
    )


def has_duals(tree: Any) -> bool:
    return any(isinstance(leaf, DualArray) for leaf in optree.tree_leaves(tree))


class Tree:
    """The values at the leaves of an argument or a result, and the way to put them back."""

    __slots__ = ("spec", "values")

    def __init__(self, values: list[Value], spec: optree.PyTreeSpec | None) -> None:
        self.values, self.spec = values, spec

    @classmethod
    def of(
        cls, x: Any, convert: Callable[[Any], Value], is_leaf: Callable[[Any], bool] | None = is_numbers
    ) -> "Tree":
        if isinstance(x, _LEAVES):
            return cls([convert(x)], None)
        leaves, spec = optree.tree_flatten(x, is_leaf, none_is_leaf=True)
        return cls([convert(leaf) for leaf in leaves], None if spec.is_leaf() else spec)

    def rebuild(self, leaves: Sequence[Any]) -> Any:
        return leaves[0] if self.spec is None else self.spec.unflatten(leaves)

    def matching(
        self, x: Any, name: str, convert: Callable[[Any], Value], extra_axes: int = 0
    ) -> list[Value]:
        """The values of `x`, which must have this tree's structure and shapes."""
        try:
            leaves = [x] if self.spec is None else self.spec.flatten_up_to(x)
        except ValueError as error:
            raise ValueError(f"{name} must have the structure {self.spec}") from error
        values = [*map(convert, leaves)]
        for value, model in zip(values, self.values):
            if value.shape != model.shape + values[0].shape[len(values[0].shape) - extra_axes :] or (
                len(value.shape) != len(model.shape) + extra_axes
            ):
                wanted = f"{model.shape}" + " + (K,)" * extra_axes
                raise ValueError(f"{name} must have shape {wanted}, but has shape {value.shape}")
        return values

    def spans(self) -> list[tuple[int, int]]:
        """Where each leaf lies when all are flattened end to end."""
        spans, start = [], 0
        for value in self.values:
            spans.append((start, start := start + math.prod(value.shape)))
        return spans


def map_leaves(function: Callable[..., Any], *trees: Any) -> Any:
    return function(*trees) if isinstance(trees[0], _LEAVES) else optree.tree_map(function, *trees)
