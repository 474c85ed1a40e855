"""Plain arrays that receive duals.

An ndarray cannot turn into a `DualArray` under its aliases, so it has to be one from the start. A run
notes the *site*, a place in the source, that each new array came from. When a dual is about to be
written to one, its site is marked and the run starts again. Arrays that never receive a dual stay plain.
"""

import contextvars
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from chunkdiff.face.array import wrap_array
from chunkdiff.rewriting.state import Journal
from chunkdiff.rewriting.syntax import hook


class Restart(BaseException):
    """Ends a run that has met a new buffer. Not an `Exception`, so that `f` does not catch it."""


class Run:
    """One execution of a rewritten function."""

    def __init__(self, buffer_sites: set[Hashable], may_borrow: bool) -> None:
        self.buffer_sites, self.may_borrow = buffer_sites, may_borrow
        self.outer = RUNNING.get()
        self.origins: dict[int, Hashable] = {}  # by the `id` of the array that owns the memory
        self.journal = Journal()
        self.is_abandoned = False  # noted here too, since a bare `except` would swallow the Restart
        self.wanted: list[np.ndarray] = []  # an older array to borrow for the next run
        self.namespaces: list[dict[str, Any]] = []  # where to look for it


RUNNING: contextvars.ContextVar[Run | None] = contextvars.ContextVar("run", default=None)


def _references(value: Any, site: Any) -> int:
    return sys.getrefcount(value)


# What `sys.getrefcount` says of a temporary depends on the interpreter.
_probe = np.empty(2)[1:]
_ONLY_AN_ARGUMENT, _HELD_ONCE = _references(np.empty(0), None), sys.getrefcount(_probe.base)
_MAY_BE_BUFFERS = {np.ndarray, tuple, list}
_MOST_RESULTS = 8


@hook
def keep(value: Any, site: Hashable) -> Any:
    """`value`, as it is bound to a name or passed on. At a marked site, a new array becomes a buffer."""
    kind = type(value)
    if kind not in _MAY_BE_BUFFERS or sys.getrefcount(value) > _ONLY_AN_ARGUMENT:
        return value
    if kind is np.ndarray:
        return new_array(value, site)
    if not 0 < len(value) <= _MOST_RESULTS or type(value[0]) is not np.ndarray:
        return value
    # Several results, as from `np.meshgrid`. A loop variable would be one more reference.
    is_new = [
        type(value[i]) is np.ndarray and sys.getrefcount(value[i]) <= _HELD_ONCE for i in range(len(value))
    ]
    return kind(new_array(x, (site, i)) if is_new[i] else x for i, x in enumerate(value))


def new_array(array: np.ndarray, site: Hashable) -> Any:
    """`array`, which nothing else holds, or a buffer in its place if `site` is marked."""
    run = RUNNING.get()
    if run is None or array.dtype.kind != "f":
        return array
    if array.base is not None and (
        type(array.base) is not np.ndarray
        or array.base.base is not None
        or sys.getrefcount(array.base) > _HELD_ONCE
    ):
        return array  # others can reach its memory
    if site in run.buffer_sites and array.flags.writeable:
        return wrap_array(array)
    run.origins[id(_owner(array))] = site
    return array


def _owner(array: np.ndarray) -> np.ndarray:
    return array.base if type(array.base) is np.ndarray else array


def claim(array: Any) -> None:
    """A dual is about to be written to `array`. Start again with a buffer in its place, if there is a way."""
    if type(array) is np.flatiter:
        array = array.base
    innermost = run = RUNNING.get()
    if innermost is None or type(array) is not np.ndarray or array.dtype.kind != "f":
        return
    while run is not None:
        site = run.origins.get(id(_owner(array)))
        if site is not None and site not in run.buffer_sites:
            run.buffer_sites.add(site)
            run.is_abandoned = True
            raise Restart
        run = run.outer
    if innermost.may_borrow and array.flags.writeable:
        innermost.wanted, innermost.is_abandoned = [_owner(array)], True
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
        innermost.namespaces = [frame.f_globals]
        raise Restart


def is_marked(site: Hashable) -> bool:
    return (run := RUNNING.get()) is not None and site in run.buffer_sites


def mark(site: Hashable) -> None:
    """Start again with `site` marked."""
    if (run := RUNNING.get()) is not None:
        run.buffer_sites.add(site)
        run.is_abandoned = True
        raise Restart


def note(event: Callable[[Journal, Any], None], thing: Any) -> None:
    if (run := RUNNING.get()) is not None:
        event(run.journal, thing)
