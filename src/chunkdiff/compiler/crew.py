"""The helper threads, which wait inside a kernel. One call at a time has their help."""

import atexit
import contextlib
import ctypes
import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from chunkdiff.operators.jobs import blas
from chunkdiff_kernels.executor import board as B
from chunkdiff_kernels.executor.run import serve
from chunkdiff_kernels.native.jit import SETTINGS
from chunkdiff_kernels.native.memory import data_address

CORES: int = SETTINGS.NUMBA_NUM_THREADS
"""Those that this process may use, unless NUMBA_NUM_THREADS says otherwise."""

_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


class Crew:
    def __init__(self) -> None:
        self.turn = threading.Lock()
        self._helpers: list[threading.Thread] = []
        self._board = np.zeros(B.SEATS_AT + B.SEAT_WORDS * CORES, np.int64)
        self._board[B.ACQUIRE] = _address(ctypes.pythonapi.PyThread_acquire_lock_timed)
        self._board[B.RELEASE] = _address(ctypes.pythonapi.PyThread_release_lock)
        for seat in range(CORES):
            _acquire(lock := _new_lock(), 1)
            self._board[B.SEATS_AT + B.SEAT_WORDS * seat + B.LOCK] = lock
        self._address = data_address(self._board)

    def board(self, threads: int) -> int:
        """The board, with enough helpers at it. The caller holds `turn`."""
        while len(self._helpers) + 1 < threads:
            args = (self._address, len(self._helpers) + 1, int(self._board[B.POSTINGS]))
            helper = threading.Thread(target=serve, args=args, name="chunkdiff", daemon=True)
            helper.start()
            self._helpers.append(helper)
        return self._address

    def dismiss(self) -> None:
        """End the helpers, unless they are at work. A later call starts new ones."""
        if self._helpers and self.turn.acquire(blocking=False):
            serve(self._address, 0, len(self._helpers) + 1)
            while self._helpers:
                self._helpers.pop().join()
            self._board[B.VISITORS] = 0
            self.turn.release()


@contextlib.contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """threadpoolctl's own `limit` takes longer than many a call."""
    before = [(library, library.num_threads) for library in blas().lib_controllers]
    for library, count in before:
        library.set_num_threads(min(count, most))
    try:
        yield
    finally:
        for library, count in before:
            library.set_num_threads(count)


CREW = Crew()
atexit.register(CREW.dismiss)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=CREW.dismiss, after_in_child=CREW.__init__)  # type: ignore[misc]
