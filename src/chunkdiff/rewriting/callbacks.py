"""NumPy's functions that call the user's, which may close over duals that NumPy never sees as operands."""

import itertools
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from chunkdiff.face.registry import HANDLERS
from chunkdiff.rewriting import constructors
from chunkdiff.rewriting.duals import as_array, holds_dual

Function = Callable[..., Any]

PLACES: dict[Any, tuple[int, str]] = {np.apply_along_axis: (0, "func1d"), np.piecewise: (2, "funclist")}


class _ReturnedDual(BaseException):
    """Stops NumPy before it stores the result as a plain number."""


def with_functions(change: Function, args: Any, options: dict[str, Any], places: Container[Any]) -> Any:
    """The arguments, with `change` applied to the functions at `places`, which are positions and names."""

    def each(x: Any) -> Any:
        return [each(item) for item in x] if type(x) in (list, tuple) else change(x) if callable(x) else x

    return (
        [each(x) if i in places else x for i, x in enumerate(args)],
        {name: each(x) if name in places else x for name, x in options.items()},
    )


def _expecting_plain(function: Function) -> Function:
    def call(*args: Any, **options: Any) -> Any:
        if holds_dual(result := function(*args, **options)):
            raise _ReturnedDual
        return result

    return call


def calling_back(function: Function, places: Container[Any]) -> Function:
    """`function`, until an argument or the result of a callback is a dual. Then its handler."""

    def call(*args: Any, **options: Any) -> Any:
        if not holds_dual(args, options):
            watched, watched_options = with_functions(_expecting_plain, args, options, places)
            try:
                return function(*watched, **watched_options)
            except _ReturnedDual:
                pass
        return HANDLERS[function](*args, **options)

    return call


def vectorized(function: np.vectorize, body: Function, /, *args: Any, **options: Any) -> Any:
    """What `function` gives, with `body` in place of its Python function."""
    if not holds_dual(args, options):
        twin = np.vectorize(_expecting_plain(body), function.otypes, "", function.excluded, function.cache)
        try:
            return twin(*args, **options)
        except _ReturnedDual:
            pass
    given: dict[Any, Any] = dict(enumerate(args)) | options
    mapped = {key: as_array(x) if holds_dual(x) else np.asarray(x) for key, x in given.items()
              if key not in function.excluded}  # fmt: skip
    shape = np.broadcast_shapes(*[x.shape for x in mapped.values()])
    mapped = {key: np.broadcast_to(x, shape) for key, x in mapped.items()}
    results = []
    for entry in np.ndindex(shape):
        each = given | {key: x[entry] for key, x in mapped.items()}
        results.append(body(*[each.pop(i) for i in range(len(args))], **each))
    several = bool(results) and isinstance(results[0], tuple)
    columns = zip(*results) if several else [results]
    arrays = [
        constructors.STAND_INS[np.array](list(column), dtype).reshape(shape)
        for column, dtype in zip(columns, function.otypes or itertools.repeat(None))
    ]
    return tuple(arrays) if several else arrays[0]
