"""The cheap elementwise loops, for which NumPy's overhead on each short row would outweigh the work.

Each covers two axes. Its result comes first; `sizes` are (entries, rows), and `steps` holds every
operand's step between entries, then every operand's step between rows.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from chunkdiff_kernels.executor.sweeps import sweep
from chunkdiff_kernels.native import chain
from chunkdiff_kernels.native.jit import LOOP, callback, inlined, variant
from chunkdiff_kernels.native.vectors import choose

# `formula_loop` gives each copy of a template its own values for these.
REAL: Any = None
FORMULA: Any = None
ARITY: Any = None

FORMULAS: dict[str, Callable[..., Any]] = {
    "copy": lambda a: a,
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "multiply_add": lambda a, x, y: a * x + y,
    "multiply_twice": lambda a, b, c: a * b * c,
    "mix": lambda a, x, b, y: a * x + b * y,
    "where": lambda condition, a, b: choose(condition != 0, a, b),
    "scale": lambda slope, tangent: chain.scaled(slope, tangent, REAL),
    "gate": lambda gate, tangent: chain.gated(gate, tangent, REAL),
    "chain": lambda gate, slope, tangent: chain.chained_in_range(gate, slope, tangent, REAL),
}
# Their "result" is a status byte, which takes the loop's `data` where the test holds.
TESTS: dict[str, Callable[..., Any]] = {
    "exceeds": lambda a, bound: ~(abs(a) < bound),
    "cancels": lambda a, b: chain.cancels(a, b, REAL),
    "differs": lambda a, b: a != b,
}


def _compute(pointers: int, sizes: int, steps: int, data: int) -> None:
    sweep(FORMULA, pointers, sizes, steps, data, REAL, ARITY)


@functools.cache
def formula_loop(name: str, dtype: np.dtype) -> Any:
    formula = FORMULAS.get(name) or TESTS[name]
    arity, label = len(inspect.signature(formula).parameters), f"{name}_{dtype.name}"
    inner = inlined(variant(formula, f"formula_{label}", REAL=dtype.type))
    return callback(_compute, label, LOOP, REAL=dtype.type, ARITY=arity, FORMULA=inner)
