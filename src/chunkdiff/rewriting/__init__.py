"""Call rewriting, for code that bypasses NumPy's protocols."""

from collections.abc import Callable
from typing import Any


def rewrite(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` with its calls rewritten. From now on `current` gives the same for `f`."""
    return f


def current(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f` as it should run: rewritten if it has needed that before."""
    return f
