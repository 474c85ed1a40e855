"""Activations that work on plain and dual arrays alike."""

from typing import Any

import scipy.special as sp

from chunkdiff.face.array import DualArray, floating, unwrap, unwrap_array, wrap
from chunkdiff.face.functions import softmax as normalisers
from chunkdiff.primitives import Traced, Value, apply, cast
from chunkdiff_kernels.rules import activations


def _activate(function: Any, x: Any) -> Any:
    value = unwrap_array(x)
    return _as_given(x, apply(function, cast(value, floating(value.dtype))))


def _as_given(x: Any, result: Value) -> Any:
    """A plain array for a plain array."""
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


def softmax(x: Any, axis: Any = -1) -> Any:
    """exp(x), scaled to sum to 1 along `axis`. An entry of -inf is masked out."""
    return _as_given(x, unwrap(normalisers.softmax(x, axis)))


def log_softmax(x: Any, axis: Any = -1) -> Any:
    """log(softmax(x, axis)), without underflow."""
    return _as_given(x, unwrap(normalisers.log_softmax(x, axis)))


def logsumexp(x: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """log(sum(exp(x), axis)), without overflow."""
    return _as_given(x, unwrap(normalisers.logsumexp(x, axis, keepdims=keepdims)))
