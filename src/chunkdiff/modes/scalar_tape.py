"""Deferred tangents for scalar code.

A numba call for each scalar operation would cost more than the operation. So a scalar holds a
row that is yet to be filled, and one call fills all rows when an array needs them.
"""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from chunkdiff_kernels.direct.rows import mix_steps

_BLOCK_BYTES = 1 << 17
_BLOCK_ROWS = 256


class ScalarTape:
    def __init__(self, level: Any, lanes: int) -> None:
        self.level = level
        self.lanes = lanes
        self.steps: list[Any] = []
        """`mix_steps`'s input, flat."""
        self.free: Iterator[np.ndarray] = iter(())
        """Unused rows."""
        self.spoiled = False
        """A tangent was not finite. The tape has no conventions for that, so the pass reruns without it."""
        self._lock = threading.Lock()

    def more_rows(self) -> np.ndarray:
        self.flush()  # so that blocks which no scalar refers to are freed
        free = iter(np.empty((min(_BLOCK_ROWS, 2 + _BLOCK_BYTES // (8 * self.lanes)), self.lanes)))
        row = next(free)
        self.free = free
        return row

    def flush(self) -> None:
        if self.steps:
            with self._lock:
                steps = tuple(self.steps)
                self.spoiled |= mix_steps(id(steps), self.lanes)
                del self.steps[: len(steps)]
