"""The tangents of many scalar operations, worked out in one call."""

import numpy as np

from chunkdiff_kernels.native.jit import kernel
from chunkdiff_kernels.native.lanes import any_nonfinite, mix_rows
from chunkdiff_kernels.native.memory import array_data, float_value, tuple_item, tuple_length

STEP = 5


@kernel
def mix_steps(steps: int, lanes: int) -> bool:
    """Run `out = a x + b y` for each `STEP` items of a tuple, and say if any result is not finite.

    A step is out, a, x, b, y: Python floats a and b, and contiguous float64 rows.
    """
    nonfinite = False
    for i in range(0, tuple_length(steps), STEP):
        out = array_data(tuple_item(steps, i))
        a, x = float_value(tuple_item(steps, i + 1)), array_data(tuple_item(steps, i + 2))
        b, y = float_value(tuple_item(steps, i + 3)), array_data(tuple_item(steps, i + 4))
        mix_rows(out, a, x, b, y, 8 * lanes, np.float64)
        nonfinite |= any_nonfinite(out, lanes, np.float64)
    return nonfinite
