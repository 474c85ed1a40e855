"""Searching and sorting as generalised ufuncs, which NumPy does not offer. NaN comes last, as there."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import LOOP, callback, inlined
from chunkdiff_kernels.native.memory import at, words

REAL: Any = None
IS_OPPOSITE: Any = None
_GAPS = (701, 301, 132, 57, 23, 10, 4, 1)


@inlined
def _precedes(a: Any, b: Any) -> bool:
    return a < b or (b != b and a == a)


def _insertion_point(pointers: int, sizes: int, steps: int, data: int) -> None:
    p, s = words(pointers), words(steps)
    for i in range(words(sizes)[0]):
        x, low, high = at(p[1] + i * s[1], REAL)[0], 0, words(sizes)[1]
        while low < high:
            middle = (low + high) // 2
            knot = at(p[0] + i * s[0] + middle * s[3], REAL)[0]
            is_beyond = not _precedes(x, knot) if IS_OPPOSITE else _precedes(knot, x)
            low, high = (middle + 1, high) if is_beyond else (low, middle)
        words(p[2] + i * s[2])[0] = low


def _first_best(pointers: int, sizes: int, steps: int, data: int) -> None:
    p, s = words(pointers), words(steps)
    for i in range(words(sizes)[0]):
        best, place = at(p[0] + i * s[0], REAL)[0], 0
        for k in range(1, words(sizes)[1]):
            x = at(p[0] + i * s[0] + k * s[2], REAL)[0]
            if _precedes(-best, -x) if IS_OPPOSITE else _precedes(best, x):
                best, place = x, k
        words(p[1] + i * s[1])[0] = place


def _stable_order(pointers: int, sizes: int, steps: int, data: int) -> None:
    """Shell's method, which needs no memory. Ties go by position."""
    p, s, length = words(pointers), words(steps), words(sizes)[1]
    for i in range(words(sizes)[0]):
        row, order = p[0] + i * s[0], p[1] + i * s[1]
        for k in range(length):
            words(order + k * s[3])[0] = k
        for gap in _GAPS:
            for k in range(gap, length):
                moving, hole = words(order + k * s[3])[0], k
                x = at(row + moving * s[2], REAL)[0]
                while hole >= gap:
                    other = words(order + (hole - gap) * s[3])[0]
                    y = at(row + other * s[2], REAL)[0]
                    if _precedes(y, x) or (other < moving and not _precedes(x, y)):
                        break
                    words(order + hole * s[3])[0], hole = other, hole - gap
                words(order + hole * s[3])[0] = moving


@dataclass(frozen=True)
class Search:
    name: str
    signature: str
    template: Callable[..., None]
    is_opposite: bool = False
    longest: float = np.inf
    """The length of a row beyond which NumPy is the faster, even through Python."""

    @property
    def nin(self) -> int:
        return self.signature.count("(") - 1


LEFT = Search("left", "(n),()->()", _insertion_point)
RIGHT = Search("right", "(n),()->()", _insertion_point, True)
ARGMAX = Search("argmax", "(n)->()", _first_best, False, 8192)
ARGMIN = Search("argmin", "(n)->()", _first_best, True, 8192)
ARGSORT = Search("argsort", "(n)->(n)", _stable_order, False, 1024)


@functools.cache
def search_loop(search: Search, dtype: np.dtype) -> Any:
    name = f"{search.name}_{dtype.name}"
    return callback(search.template, name, LOOP, REAL=dtype.type, IS_OPPOSITE=search.is_opposite)
