"""A function that only runs on plain arrays, such as a factorisation or a user's compiled code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chunkdiff.primitives.traced import Primitive, Value


@dataclass(eq=False)
class Opaque(Primitive):
    """Binding it gives a tuple of values. The shapes of its results depend only on those of its operands."""

    function: Callable[..., tuple[Any, ...]]
    differential: Callable[[Sequence[Value], Sequence[Value], Sequence[Value]], Sequence[Value]] | None = None
    """(operands, results, changes in the operands or None) to the changes in the results.

    It is linear in the changes and written for one direction. Each mode runs it on zeros that carry
    the operands' derivatives, which gives all K directions, and the transpose, from the one body.
    None for a function that is constant piece by piece, such as `argsort`.
    """
    gufunc: Any = None
    """A gufunc or a `Search` with the same results, NaN on failure: it keeps compiled code out of Python."""

    def evaluate(self, *args: Any) -> tuple[np.ndarray, ...]:
        return tuple(np.asarray(result) for result in self.function(*args))
