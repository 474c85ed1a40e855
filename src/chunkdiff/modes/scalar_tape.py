"""Deferred tangents for scalar code.

A numba call for each scalar operation would cost more than the operation. So a scalar holds the
address of a row that is yet to be filled, and one call fills all rows when an array needs them.
"""

import itertools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from chunkdiff_kernels.direct.rows import mix_steps
from chunkdiff_kernels.native.memory import data_address

_BLOCK_BYTES = 1 << 17
_BLOCK_ROWS = 256


class ScalarTape:
    def __init__(self, level: Any, lanes: int) -> None:
        self.level = level
        self.lanes = lanes
        self.steps: list[Any] = []
        """`mix_steps`'s input, flat."""
        self.free: Iterator[tuple[float, np.ndarray]] = iter(())
        """Unused rows: an address, and the block that owns it."""
        self.spoiled = False
        """A tangent was not finite. The tape has no conventions for that, so the pass reruns without it."""
        self._lock = threading.Lock()

    def more_rows(self) -> tuple[float, np.ndarray]:
        self.flush()  # so that blocks which no scalar refers to are freed
        block = np.empty((min(_BLOCK_ROWS, 2 + _BLOCK_BYTES // (8 * self.lanes)), self.lanes))
        addresses = itertools.count(float(data_address(block)), 8.0 * self.lanes)
        free = zip(addresses, itertools.repeat(block, len(block)))
        row = next(free)
        self.free = free
        return row

    def flush(self) -> None:
        if self.steps:
            with self._lock:
                steps = tuple(self.steps)
                self.spoiled |= mix_steps(id(steps), self.lanes)
                del self.steps[: len(steps)]

    def row(self, address: float, owner: np.ndarray) -> np.ndarray:
        """The finished row at `address` in C-contiguous `owner`."""
        self.flush()
        return np.ndarray(self.lanes, np.float64, owner, int(address) - data_address(owner))

    def gather(self, rows: Sequence[tuple[float, np.ndarray] | None]) -> np.ndarray:
        """The tangent of a vector: the given rows, and zeros for None."""
        tangent = np.zeros((len(rows), self.lanes))
        targets = itertools.count(float(data_address(tangent)), 8.0 * self.lanes)
        for row, target in zip(rows, targets):
            if row is not None:
                self.steps.extend((target, 1.0, row[0], 0.0, target, tangent, row[1], None))
        self.flush()
        return tangent
