"""Exact Jacobians of ordinary NumPy code, by chunked forward mode."""

from chunkdiff.activations import gelu, relu, sigmoid, silu, softplus
from chunkdiff.api import (
    derivative,
    gradient,
    hessian,
    hvp,
    jacobian,
    jvp,
    pushforward,
    sparse_hessian,
    sparse_jacobian,
    value_and_gradient,
    value_and_jacobian,
    vjp,
)
from chunkdiff.face import DualArray
from chunkdiff.face.parts import detach, primal, tangent

__all__ = [
    "DualArray",
    "derivative",
    "detach",
    "gelu",
    "gradient",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "primal",
    "pushforward",
    "relu",
    "sigmoid",
    "silu",
    "softplus",
    "sparse_hessian",
    "sparse_jacobian",
    "tangent",
    "value_and_gradient",
    "value_and_jacobian",
    "vjp",
]
