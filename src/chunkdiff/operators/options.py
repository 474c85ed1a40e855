"""The keywords that operators share."""

import numbers
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypedDict, TypeGuard

import numpy as np


class Keywords(TypedDict, total=False):
    wrt: int | tuple[int, ...]
    chunk: int | None
    out: np.ndarray | None
    has_aux: bool
    batched: bool | tuple[int, ...]
    threads: int | None
    progress: bool
    executor: Executor | None


@dataclass(slots=True)
class Options:
    wrt: int | tuple[int, ...] = 0
    chunk: int | None = None
    out: np.ndarray | None = None
    has_aux: bool = False
    batched: bool | tuple[int, ...] = False
    threads: int | None = None
    progress: bool = False
    executor: Executor | None = None
    order: int = 1
    pattern: Any = None
    push: Callable[..., Any] | None = None
    """Not for users: what stands in for the passes while a compiled plan is made."""

    def __post_init__(self) -> None:
        if self.chunk is not None:
            _check_count("chunk", self.chunk)
        if self.threads is not None:
            _check_count("threads", self.threads)
        _check_count("order", self.order)
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise TypeError(f"executor must be a concurrent.futures.Executor, not {self.executor!r}")
        if type(self.batched) not in (bool, tuple):
            raise TypeError(f"batched must be True, False or a tuple of positions, not {self.batched!r}")
        if self.out is not None and not (
            type(self.out) in (np.ndarray, np.memmap)
            and self.out.dtype.kind == "f"
            and self.out.flags.writeable
        ):
            raise TypeError("out must be a writable NumPy array of floats")


def is_integer(x: Any) -> TypeGuard[int]:
    return type(x) is int or isinstance(x, np.integer)


def _check_count(name: str, count: Any) -> None:
    if not (is_integer(count) and count > 0):
        error = ValueError if isinstance(count, numbers.Real) else TypeError
        raise error(f"{name} must be a positive integer, not {count!r}")


def argument_positions(name: str, chosen: Any, count: int) -> tuple[int, ...]:
    """A keyword that names one or several of `count` arguments, as distinct positions from 0."""
    if type(chosen) is int and 0 <= chosen < count:
        return (chosen,)
    listed = chosen if isinstance(chosen, tuple) else (chosen,)
    if not listed or not all(map(is_integer, listed)):
        raise TypeError(f"{name} must be an argument's position, or a tuple of them, not {chosen!r}")
    if not all(-count <= position < count for position in listed):
        raise ValueError(f"{name}={chosen!r} is out of range: f is given {count} positional argument(s)")
    found = tuple([int(position) % count for position in listed])
    if len(set(found)) < len(found):
        raise ValueError(f"{name}={chosen!r} names an argument twice")
    return found
