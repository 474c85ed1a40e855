"""Functions that choose, round or compare. Their rules follow the branch that the values take."""

from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import helper
from chunkdiff_kernels.rules.rule import rule, select


@helper
def _share(wins: Any, ties: Any) -> Any:
    return select(ties, 0.5, wins)


def clip(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


rule(np.where, gates=(None, lambda c, x, y, out: c, lambda c, x, y, out: np.logical_not(c)))
for absolute in (np.absolute, np.fabs):
    rule(absolute, gates=(lambda x, out: np.sign(x),))
for extreme in (np.maximum, np.minimum, np.fmax, np.fmin):
    rule(
        extreme,
        gates=(lambda x, y, out: _share(x == out, x == y), lambda x, y, out: _share(y == out, x == y)),
        replay=True,
    )
rule(
    clip,
    gates=(
        lambda x, low, high, out: (low < x) & (x < high),
        lambda x, low, high, out: (x <= low) & (low < high),
        lambda x, low, high, out: (high <= x) | (high <= low),
    ),
)
rule(np.copysign, gates=(lambda x, y, out: np.sign(x) * np.sign(out), None))
rule(np.heaviside, gates=(None, lambda x, y, out: x == 0))
rule(np.nextafter, 1.0, None)
rule(np.remainder, 1.0, lambda x, y, out: -np.floor_divide(x, y))
rule(np.fmod, 1.0, lambda x, y, out: -np.rint((x - out) / y))

for step in (
    *(np.floor, np.ceil, np.trunc, np.rint, np.sign, np.spacing, np.floor_divide),
    *(np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal),
    *(np.isfinite, np.isinf, np.isnan, np.signbit),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.left_shift, np.right_shift),
):
    rule(step, *[None] * step.nin)
