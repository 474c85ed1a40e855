"""Operations that a record has besides the primitives. Planning makes them, and lowering reads them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from chunkdiff.primitives import Shape


@dataclass(slots=True, unsafe_hash=True)
class Contract:
    """The sum of a b along one axis, counted from the end, which stays with length 1."""

    axis: int

    def evaluate(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        a, b = (np.moveaxis(each, self.axis, -1) for each in (a, b))
        return np.expand_dims(np.einsum("...k,...k->...", a, b, optimize=a.size * b.size > 1e8), self.axis)


@dataclass(slots=True, unsafe_hash=True)
class Formula:
    """One of the executor's fused elementwise loops."""

    name: str


@dataclass(slots=True, unsafe_hash=True)
class Suspect:
    """Leaves the call to direct mode if one of the executor's tests holds for any entry."""

    name: str


class Place(NamedTuple):
    """Entry i of an array of `shape` goes to offset + i · strides + table[i] of a flat one."""

    shape: Shape
    offset: int
    strides: tuple[int, ...]
    table: np.ndarray


@dataclass(slots=True, eq=False)
class Assemble:
    """Zeros, to which each operand is added at its place."""

    places: list[Place]


@dataclass(slots=True, unsafe_hash=True)
class Lanes:
    """The `lanes` entries of the operand's last axis that the current pass covers."""

    lanes: int


@dataclass(slots=True, eq=False)
class Spread:
    """The lanes of this pass: the first operand, plus runs of columns given as (weight, run) pairs."""

    firsts: list[Any]
    """For each pair, the column at which each of its runs starts."""


@dataclass(slots=True, eq=False)
class Collect:
    """All columns, from the `lanes` of each pass."""

    lanes: int
