"""The public operators. The keywords that they share are described in docs/operators.md."""

from collections.abc import Callable, Sequence
from typing import Any, Unpack

from chunkdiff.compiler import Compiled
from chunkdiff.operators import table
from chunkdiff.operators.options import Keywords

Function = Callable[..., Any]


def _apply(operator: table.Operator, f: Function, args: Sequence[Any], keywords: Any) -> Any:
    if type(f) is Compiled:
        return f.apply(operator, tuple(args), keywords)
    return operator.direct(f, args, operator.options(keywords))


def jacobian(f: Function, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """The Jacobian of `f(*args)` by argument `wrt` (0 by default), of shape `y.shape + x.shape`.

    `f` runs ceil(n / K) times, on K = `chunk` directions each. The other arguments are constants.
    """
    return _apply(table.JACOBIAN, f, args, keywords)


def value_and_jacobian(f: Function, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`(y, J)`, from the same passes."""
    return _apply(table.VALUE_AND_JACOBIAN, f, args, keywords)


def pushforward(f: Function, x: Any, V: Any, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`(y, J V)` for `V` of shape `x.shape + (K,)`, in one pass. `x` goes among `args` at `wrt`."""
    return _apply(table.PUSHFORWARD, f, (x, V, *args), keywords)


def jvp(f: Function, x: Any, v: Any, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`(y, J v)` for `v` shaped like `x`. `x` goes among `args` at `wrt`."""
    return _apply(table.JVP, f, (x, v, *args), keywords)


def derivative(f: Function, x: Any, *args: Any, order: int = 1, **keywords: Unpack[Keywords]) -> Any:
    """The derivative of the given order at a scalar `x`: a float, or an array shaped like `y`."""
    return _apply(table.DERIVATIVE, f, (x, *args), {"order": order, **keywords})


def gradient(f: Function, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """The gradient of a scalar `f(*args)`, shaped like `x`, by one reverse pass."""
    return _apply(table.GRADIENT, f, args, keywords)


def value_and_gradient(f: Function, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`(y, gradient)`, from the same pass."""
    return _apply(table.VALUE_AND_GRADIENT, f, args, keywords)


def vjp(f: Function, x: Any, w: Any, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`(y, wᵀJ)` for `w` shaped like `y`, by one reverse pass. `x` goes among `args` at `wrt`."""
    return _apply(table.VJP, f, (x, w, *args), keywords)


def hessian(f: Function, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """The Hessian of a scalar `f(*args)`, of shape `x.shape + x.shape`: reverse mode run over duals."""
    return _apply(table.HESSIAN, f, args, keywords)


def hvp(f: Function, x: Any, v: Any, *args: Any, **keywords: Unpack[Keywords]) -> Any:
    """`H v`, at a small multiple of the cost of `f`. `x` goes among `args` at `wrt`."""
    return _apply(table.HVP, f, (x, v, *args), keywords)


def sparse_jacobian(f: Function, *args: Any, pattern: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The Jacobian as a `csr_array` of shape `(y.size, x.size)`, from one direction for each colour.

    The structural pattern is found from `f`, unless a sparse matrix or an array gives it as `pattern`.
    """
    return _apply(table.SPARSE_JACOBIAN, f, args, {"pattern": pattern, **keywords})


def sparse_hessian(f: Function, *args: Any, pattern: Any = None, **keywords: Unpack[Keywords]) -> Any:
    """The Hessian of a scalar `f(*args)` as a symmetric `csr_array`. One triangle is enough for `pattern`."""
    return _apply(table.SPARSE_HESSIAN, f, args, {"pattern": pattern, **keywords})
