"""For chunkdiff's own wrappers around a user's function, which are never rewritten themselves."""

from collections.abc import Callable
from typing import Any

from chunkdiff.rewriting import buffers
from chunkdiff.rewriting.calls import resolve


def callee(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, rewritten if this run is. The wrapper must reach the operator as a `functools.partial`."""
    return f if buffers.RUNNING.get(None) is None else resolve(f)
