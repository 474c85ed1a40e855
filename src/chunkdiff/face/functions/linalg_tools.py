"""What the linear algebra handlers share. Their differentials are written in NumPy, on stacks of matrices."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff import primitives
from chunkdiff.face.array import floating, unwrap, unwrap_array, wrap, wrap_array
from chunkdiff.modes.recording import Recorded
from chunkdiff.primitives import Opaque, Value, bind, cast, detach
from chunkdiff.primitives.contract import flipped


def factorisation(
    function: Callable[..., Any],
    differential: Callable[..., Any] | None = None,
    gufunc: Any = None,
    may_raise: bool = False,
) -> Callable[..., Any]:
    """`function`, on duals. `differential(*operands, *results, *changes)` sees None for a constant's change.

    Like `function`, the differential and the new function give a tuple only if there are several results.
    If it `may_raise`, `f` may catch that as a test, so a record checks even a result that nothing uses.
    """

    def on_values(operands: Sequence[Value], results: Sequence[Value], changes: Sequence[Value]) -> Any:
        assert differential is not None
        arrays = [None if x is None else wrap_array(x) for x in (*operands, *results, *changes)]
        with np.errstate(all="ignore"):
            return [None if x is None else unwrap_array(x) for x in _as_tuple(differential(*arrays))]

    @functools.wraps(function)
    def evaluate(*operands: Any) -> tuple[Any, ...]:
        return _as_tuple(function(*operands))

    opaque = Opaque(evaluate, differential and on_values, gufunc)

    def on_duals(*operands: Any) -> Any:
        values = bind(opaque, *map(unwrap_array, operands))
        if may_raise and type(first := detach(values[0])) is Recorded:
            first.level.require_finite(first)
        results = tuple(map(wrap, values))
        return results if len(results) > 1 else results[0]

    return on_duals


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple) else (results,)


def floats(*arrays: Any) -> list[Any]:
    """The arrays as duals of one floating dtype."""
    values = [unwrap_array(array) for array in arrays]
    dtype = np.result_type(*[floating(value.dtype) for value in values])
    return [wrap_array(cast(value, dtype)) for value in values]


def matrices(a: Any, square: bool = False) -> Any:
    (a,) = floats(a)
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        raise np.linalg.LinAlgError(
            f"expected {'square ' * square}matrices, but got an array of shape {a.shape}"
        )
    return a


def constant(a: Any) -> Any:
    return wrap_array(detach(unwrap_array(a)))


def restated(value: Any, stand_in: Any) -> Any:
    return wrap(primitives.restate(detach(unwrap_array(value)), unwrap_array(stand_in)))


def everywhere(mask: Any) -> bool:
    """Whether `mask` is all true. A record is guarded by this one answer."""
    value = unwrap_array(mask)
    return bool(primitives.reduce(np.logical_and, value, range(len(value.shape))))


def flip(a: Any) -> Any:
    return wrap_array(flipped(unwrap(a)))


def eye(a: Any) -> np.ndarray:
    return np.eye(a.shape[-1], dtype=a.dtype)


def _triangle_mask(a: Any, lower: bool, strict: bool) -> np.ndarray:
    rows, columns = a.shape[-2:]
    return np.tri(rows, columns, -strict, bool) if lower else np.tri(columns, rows, -strict, bool).T


def triangle(a: Any, lower: bool, strict: bool = False, rest: Any = 0) -> Any:
    return np.where(_triangle_mask(a, lower, strict), a, rest)


def mirrored(a: Any, lower: bool) -> Any:
    """The symmetric matrix that LAPACK sees when it reads one triangle of `a`."""
    return triangle(a, lower, rest=flip(a))


def column_dots(a: Any, b: Any) -> Any:
    """The diagonal of aᵀ b. An undefined column spoils no other."""
    return np.sum(a * b, -2)


def plus(*terms: Any) -> Any:
    """The sum of the terms that are not None."""
    return functools.reduce(np.add, [term for term in terms if term is not None])
