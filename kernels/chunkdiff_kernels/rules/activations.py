"""The activations of neural networks. Sigmoid is SciPy's `expit`."""

from typing import Any

import numpy as np
import scipy.special as sp

from chunkdiff_kernels.rules.normal import density
from chunkdiff_kernels.rules.rule import rule, select


def _finite(x: Any) -> Any:
    """Keeps inf * 0 out of the tails, where the other factor vanishes faster than x grows."""
    return select(np.isinf(x), 0.0, x)


def _floored(x: Any) -> Any:
    return select(x == -np.inf, 0.0 * np.sign(x), x)


def relu(x: Any) -> Any:
    return np.maximum(x, 0)


def softplus(x: Any) -> Any:
    return np.logaddexp(x, 0)


def silu(x: Any) -> Any:
    return _floored(x) * sp.expit(x)


def gelu(x: Any) -> Any:
    return _floored(x) * sp.ndtr(x)


rule(relu, gates=(lambda x, out: x > 0,))
rule(sp.expit, lambda x, out: np.square(0.5 / np.cosh(0.5 * x)))
rule(softplus, lambda x, out: sp.expit(x), jit=False)
rule(silu, lambda x, out: sp.expit(x) * (1 + _finite(x) * sp.expit(-x)), jit=False)
rule(gelu, lambda x, out: sp.ndtr(x) + _finite(x) * density(x), jit=False)
