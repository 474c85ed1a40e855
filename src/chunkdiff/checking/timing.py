"""Timing short calls."""

import time
from collections.abc import Callable
from typing import Any


def best_time(call: Callable[[], Any], seconds: float) -> float:
    """The least time that `call` takes, when it is repeated for `seconds`, and at least once."""
    best, deadline = float("inf"), time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        call()
        stop = time.perf_counter()
        best = min(best, stop - start)
        if stop >= deadline:
            return best
