"""Which functions ran. A large library can reach far more code than any one call of it uses."""

import contextlib
import sys
from collections.abc import Iterator
from types import CodeType, FrameType

from .watchlist import Unwatchable

Place = tuple[str, int, str]

_HANDING_OFF = ("asyncio", "concurrent", "multiprocessing", "queue", "subprocess")
_THREAD_METHODS = ("start", "join", "wait")


def place_of(code: CodeType) -> Place:
    """What a function's code shares with its rewritten form."""
    return code.co_filename, code.co_firstlineno, code.co_name


@contextlib.contextmanager
def census() -> Iterator[set[Place]]:
    """A set that, after the block, holds each Python function that this thread ran in it."""
    ran: set[Place] = set()
    seen: dict[int, tuple[CodeType, object]] = {}

    def note(frame: FrameType, event: str, argument: object) -> None:
        if id(code := frame.f_code) not in seen:
            seen[id(code)] = code, frame.f_globals.get("__name__")

    # Debuggers and coverage tools hold one hook, and profilers the other.
    install = sys.settrace if sys.gettrace() is None else sys.setprofile if sys.getprofile() is None else None
    if install is None:
        raise Unwatchable("a debugger and a profiler hide which functions run")
    installed = sys.gettrace if install is sys.settrace else sys.getprofile
    install(note)
    try:
        yield ran
    finally:
        is_complete = installed() is note  # Python drops the hook at a RecursionError
        if is_complete:
            install(None)
    if not is_complete:
        raise Unwatchable("something took over the hook that tells which functions run")
    for code, module in seen.values():
        package = str(module).partition(".")[0]
        if package in _HANDING_OFF or (package == "threading" and code.co_name in _THREAD_METHODS):
            raise Unwatchable("the function hands work to another thread or process")
        ran.add(place_of(code))
