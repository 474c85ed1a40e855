"""The chain rule for a lane or a vector of them, and the tests for when floating point fails it."""

from typing import Any

import numpy as np

from chunkdiff_kernels.native.jit import inlined
from chunkdiff_kernels.native.vectors import any_lane, choose, size_of

# An underflow is harmless unless a factor larger than this then magnifies what it lost.
MAGNIFIES = 2.0**20


@inlined
def smallest(real: Any) -> Any:
    return real(np.finfo(real).tiny)


@inlined
def scaled(slope: Any, tangent: Any, real: Any) -> Any:
    """A zero tangent stays zero, whatever the slope."""
    return choose(tangent == real(0), 0, slope * tangent)


@inlined
def gated(gate: Any, tangent: Any, real: Any) -> Any:
    """A closed gate lets nothing through, whatever the tangent."""
    return choose(gate == real(0), 0, scaled(gate, tangent, real))


@inlined
def is_faint(gate: Any, slope: Any, real: Any) -> Any:
    """Whether both are next to underflow, as in a number over a divisor that is about to overflow."""
    bound = real(np.finfo(real).tiny ** 0.7)
    return (abs(gate) < bound) & (abs(slope) < bound)


@inlined
def chained(gate: Any, slope: Any, tangent: Any, real: Any) -> Any:
    """slope * (gate * tangent). A divisor's tangent may overflow just before it does, and then adds 0."""
    has_faded = is_faint(gate, slope, real) & (abs(tangent) == real(np.inf))
    return choose(has_faded, 0, scaled(slope, gated(gate, tangent, real), real))


@inlined
def loses_range(gate: Any, slope: Any, tangent: Any, real: Any) -> bool:
    """Whether underflow spoils slope * (gate * tangent). A gate of one half is a tie, which adds two."""
    tiny, large = smallest(real), real(MAGNIFIES)
    through = abs(gate * tangent)
    lost = (through < tiny) & ((abs(slope) > large) | (gate == real(0.5)))
    magnified = (abs(slope) < tiny) & (through > large) & (abs(tangent) < real(np.inf))
    return (gate != 0) & (tangent != 0) & (lost | magnified)


@inlined
def chained_in_range(gate: Any, slope: Any, tangent: Any, real: Any) -> Any:
    """`chained`, or NaN where it loses range. Ordinary numbers skip all but the two products."""
    through = gate * tangent
    product, tiny = slope * through, smallest(real)
    if not any_lane((abs(through) < tiny) | (abs(slope) < tiny) | ~(abs(product) < real(np.inf))):
        return product
    return choose(loses_range(gate, slope, tangent, real), np.nan, chained(gate, slope, tangent, real))


@inlined
def cancellation(size: int) -> float:
    """A sum smaller than this share of one term has lost too many digits, for numbers of `size` bytes."""
    return 2.0**-20 if size == 8 else 2.0**-10


@inlined
def cancels(first: Any, second: Any, real: Any) -> bool:
    return abs(first + second) < real(cancellation(size_of(real))) * abs(first)
