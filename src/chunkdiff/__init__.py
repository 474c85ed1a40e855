"""Exact Jacobians of ordinary NumPy code, by chunked forward mode."""

import importlib
from typing import TYPE_CHECKING, Any

from chunkdiff.activations import gelu, log_softmax, logsumexp, relu, sigmoid, silu, softmax, softplus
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
from chunkdiff.compiler import Compiled, compile
from chunkdiff.custom import custom_rule
from chunkdiff.face import DualArray
from chunkdiff.face.parts import detach, primal, tangent

if TYPE_CHECKING:
    from chunkdiff.checking.candidates import check
    from chunkdiff.checking.race import compare

__all__ = [
    "Compiled",
    "DualArray",
    "check",
    "compare",
    "compile",
    "custom_rule",
    "derivative",
    "detach",
    "gelu",
    "gradient",
    "hessian",
    "hvp",
    "jacobian",
    "jvp",
    "log_softmax",
    "logsumexp",
    "primal",
    "pushforward",
    "relu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "sparse_hessian",
    "sparse_jacobian",
    "tangent",
    "value_and_gradient",
    "value_and_jacobian",
    "vjp",
]

# Loaded on first use, since most bring in slow parts of SciPy.
_LAZY_FUNCTIONS = {"check": "checking.candidates", "compare": "checking.race"}
_LAZY_MODULES = ("dual", "scipy")


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _LAZY_FUNCTIONS:
        return getattr(importlib.import_module(f"{__name__}.{_LAZY_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_FUNCTIONS, *_LAZY_MODULES})
