"""Load the executor's common loops together, and say so on a terminal if they must be compiled first."""

import functools
import sys
from typing import Any

import numpy as np
from numba.core import event

from chunkdiff_kernels.executor import (
    elementary,
    entries,
    formulas,
    moves,
    products,
    run,
    scalars,
    transposes,
)

NOTICE = "chunkdiff: compiling its executor, once; later runs load it from numba's cache"


class _Notice(event.Listener):
    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and sys.stderr and sys.stderr.isatty():
            print(NOTICE, file=sys.stderr, flush=True)
        self.given = True

    def on_end(self, event: Any) -> None:
        pass


def announcing() -> Any:
    return event.install_listener("numba:compile", _Notice())


@functools.cache
def loaded_executor() -> Any:
    """With the loops at hand, no later function waits for one, unless it has rarer needs."""
    real = np.dtype(np.float64)
    with announcing():
        execute = entries.executor()
        entries.small_executor()
        for name in (*formulas.FORMULAS, "exceeds"):
            formulas.formula_loop(name, real)
        for make in (products.product_loop, products.dot_loop, scalars.scalar_loop):
            make(real)
        for name in ("take", "scatter", "spread"):
            moves.move_loop(name, real)
        for name in ("transpose", "interleave"):
            transposes.turning_loop(name, real)
        for ufunc in elementary.FASTER:
            elementary.elementary_loop(ufunc)
        for size in (1, 8):
            formulas.formula_loop("differs", np.dtype(f"u{size}"))
        moves.cast_loop(np.dtype(bool), real)
        run.serve.compile("int64, int64, int64")  # now, since a fork may come while a helper starts
    return execute
