"""The tangents of many scalar operations, worked out in one call."""

import numpy as np

from chunkdiff_kernels.native.jit import inlined, kernel
from chunkdiff_kernels.native.lanes import any_nonfinite, mix_rows
from chunkdiff_kernels.native.memory import float_value, tuple_item, tuple_length

STEP = 8


@inlined
def _number(steps: int, index: int) -> float:
    return float_value(tuple_item(steps, index))


@kernel
def mix_steps(steps: int, lanes: int) -> bool:
    """Run `out = a x + b y` for each `STEP` items of a tuple, and say if any result is not finite.

    A step starts with the Python floats out, a, x, b, y, of which out, x and y are addresses of
    float64 rows. Its other items only keep those rows alive.
    """
    nonfinite = False
    for i in range(0, tuple_length(steps), STEP):
        out, x, y = (
            np.int64(_number(steps, i)),
            np.int64(_number(steps, i + 2)),
            np.int64(_number(steps, i + 4)),
        )
        mix_rows(out, _number(steps, i + 1), x, _number(steps, i + 3), y, 8 * lanes, np.float64)
        nonfinite |= any_nonfinite(out, lanes, np.float64)
    return nonfinite
