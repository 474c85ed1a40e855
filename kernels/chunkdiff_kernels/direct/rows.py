"""Loops over whole rows of tangents: many scalar operations in one call, and running sums."""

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


@kernel
def accumulate(blocks: np.ndarray) -> None:
    """Running sums along the middle of three axes, in place. NumPy would walk one column at a time."""
    for block in range(blocks.shape[0]):
        for row in range(1, blocks.shape[1]):
            sums, earlier = blocks[block, row], blocks[block, row - 1]
            for column in range(blocks.shape[2]):
                sums[column] += earlier[column]
