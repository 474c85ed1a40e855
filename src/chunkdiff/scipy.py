"""Adapters for the SciPy callbacks that a compiled function's methods do not fit as they are."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from chunkdiff.compiler import Compiled, compile
from chunkdiff.face.array import unwrap_array, wrap
from chunkdiff.operators.problem import fresh
from chunkdiff.rewriting.callee import callee

__all__ = ["constraint_hessian", "curve_fit_jacobian", "linear_operator"]

Function = Callable[..., Any]


def _callable(f: Function) -> Function:
    if not callable(f):
        raise TypeError(f"expected a function, not {type(f).__name__}")
    return f


def _of_parameter_vector(model: Function, parameters: Any, xdata: Any) -> Any:
    return callee(model)(xdata, *parameters)


def curve_fit_jacobian(model: Function) -> Function:
    """The `jac` of `scipy.optimize.curve_fit`, for a `model(xdata, *parameters)`."""
    fast = compile(functools.partial(_of_parameter_vector, _callable(model)))

    def jacobian(xdata: Any, *parameters: float) -> np.ndarray:
        return fast.jacobian(np.array(parameters), xdata)

    return jacobian


def _weighted_sum(f: Function, x: Any, v: Any) -> Any:
    return np.ravel(v) @ np.ravel(wrap(unwrap_array(callee(f)(x))))


def constraint_hessian(f: Function) -> Function:
    """The `hess` of `scipy.optimize.NonlinearConstraint`: `hess(x, v)` is the Hessian of `v · f(x)`."""
    fast = compile(functools.partial(_weighted_sum, _callable(f)))

    def hessian(x: Any, v: Any) -> np.ndarray:
        return fast.hessian(x, np.asarray(v))

    return hessian


def linear_operator(f: Function, x: Any, *args: Any, wrt: int | None = None) -> LinearOperator:
    """The Jacobian of `f` at `x`, of shape `(y.size, x.size)`, as products with it and with its transpose.

    `x` goes among `args` at `wrt`, which is 0 or that of a compiled `f` by default. Both are copied.
    """
    fast = f if isinstance(f, Compiled) else compile(_callable(f))
    keywords: dict[str, Any] = {} if wrt is None else {"wrt": wrt}
    x, args = np.array(x), tuple(map(fresh, args))
    model = fast.jvp(x, np.zeros(x.shape), *args, **keywords)[1]
    if not isinstance(model, (np.ndarray, np.generic)):
        raise TypeError(f"linear_operator needs f to return one array, not a {type(model).__name__}")

    def times_vector(v: np.ndarray) -> np.ndarray:
        return fast.jvp(x, v.reshape(x.shape), *args, **keywords)[1].ravel()

    def times_matrix(V: np.ndarray) -> np.ndarray:
        directions = np.asarray(V).reshape(*x.shape, V.shape[1])
        return fast.pushforward(x, directions, *args, **keywords)[1].reshape(model.size, V.shape[1])

    def transposed_times_vector(w: np.ndarray) -> np.ndarray:
        return fast.vjp(x, w.reshape(model.shape), *args, **keywords)[1].ravel()

    return LinearOperator(
        (model.size, x.size), times_vector, transposed_times_vector, times_matrix, dtype=model.dtype
    )
