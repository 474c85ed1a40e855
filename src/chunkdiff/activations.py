"""Activations that work on plain and dual arrays alike."""

from typing import Any

import scipy.special as sp

from chunkdiff.face.array import DualArray, floating, unwrap_array, wrap
from chunkdiff.primitives import Traced, apply, cast
from chunkdiff_kernels.rules import activations


def _activate(function: Any, x: Any) -> Any:
    value = unwrap_array(x)
    result = apply(function, cast(value, floating(value.dtype)))
    return wrap(result) if isinstance(x, DualArray) or isinstance(result, Traced) else result


def relu(x: Any) -> Any:
    """max(x, 0), with slope 0 at 0."""
    return _activate(activations.relu, x)


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x))."""
    return _activate(sp.expit, x)


def softplus(x: Any) -> Any:
    """log(1 + exp(x))."""
    return _activate(activations.softplus, x)


def silu(x: Any) -> Any:
    """x sigmoid(x)."""
    return _activate(activations.silu, x)


def gelu(x: Any) -> Any:
    """x Φ(x), with the exact normal distribution Φ."""
    return _activate(activations.gelu, x)
