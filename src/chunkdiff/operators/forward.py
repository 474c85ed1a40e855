"""The operators of forward mode. Each takes `f`, the user's positional arguments, and options."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import private_floats, wrap
from chunkdiff.operators.jobs import delivered
from chunkdiff.operators.options import Options
from chunkdiff.operators.passes import push
from chunkdiff.operators.problem import Outcome, Problem
from chunkdiff.primitives import Shape, Traced, Value, index, reshape

Function = Callable[..., Any]


@dataclasses.dataclass(slots=True)
class Block:
    """Some columns of a matrix that a compiled plan will fill, and the form in which the user gets them."""

    matrix: Any
    columns: slice | None
    shape: Shape
    kind: type


def block(matrix: Value, columns: slice | None, shape: Shape, kind: type = np.ndarray) -> Any:
    """Columns of a derivative matrix as the user's own array. A 0-d one comes as `kind`."""
    if not isinstance(matrix, (np.ndarray, Traced)):
        return Block(matrix, columns, shape, kind)
    part = matrix if columns is None else index(matrix, (slice(None), columns))
    if isinstance(part, Traced):
        return wrap(reshape(part, shape))
    is_own = columns is None and part.flags.carray  # contiguous and writable
    return as_kind((part if is_own else part.copy()).reshape(shape), kind)


def as_kind(array: np.ndarray, kind: type) -> Any:
    if array.ndim or kind is np.ndarray:
        return array
    return array.item() if kind is float and array.dtype == np.float64 else array[()]


def jacobian_of(problem: Problem, options: Options) -> tuple[Outcome, Any]:
    outcome, matrices = push(problem, None, options)
    xs = problem.x.values
    if problem.x.spec is None and outcome.y.spec is None:  # spares the loops below
        whole = block(matrices[0], None, outcome.y.values[0].shape + xs[0].shape)
        return outcome, delivered(whole, options.out)
    spans = [None] if len(xs) == 1 else [slice(*span) for span in problem.x.spans()]
    rows = [
        problem.x.rebuild([block(matrix, span, y.shape + x.shape) for x, span in zip(xs, spans)])
        for y, matrix in zip(outcome.y.values, matrices)
    ]
    return outcome, delivered(outcome.y.rebuild(rows), options.out)


def jacobian(f: Function, args: Sequence[Any], options: Options) -> Any:
    outcome, result = jacobian_of(Problem(f, args, options), options)
    return outcome.finish(options, result)


def value_and_jacobian(f: Function, args: Sequence[Any], options: Options) -> Any:
    outcome, result = jacobian_of(Problem(f, args, options), options)
    return outcome.finish(options, outcome.result(), result)


def pushforward(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem.around(f, args[0], args[2:], options)
    directions = problem.x.matching(args[1], "V", private_floats, extra_axes=1)
    outcome, matrices = push(problem, directions, options)
    lanes = directions[0].shape[-1]
    pushed = [block(matrix, None, (*y.shape, lanes)) for y, matrix in zip(outcome.y.values, matrices)]
    return outcome.finish(options, outcome.result(), outcome.y.rebuild(pushed))


def along(problem: Problem, direction: Sequence[Value], options: Options, kind: type) -> tuple[Outcome, Any]:
    """The derivative in one direction."""
    outcome, matrices = push(problem, [reshape(v, (*v.shape, 1)) for v in direction], options)
    return outcome, outcome.y.rebuild(
        [block(m, None, y.shape, kind) for y, m in zip(outcome.y.values, matrices)]
    )


def jvp(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem.around(f, args[0], args[2:], options)
    outcome, pushed = along(problem, problem.x.matching(args[1], "v", private_floats), options, np.generic)
    return outcome.finish(options, outcome.result(), pushed)


def derivative(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem.around(f, args[0], args[1:], options)
    if problem.x.spec is not None or problem.x.values[0].shape:
        raise ValueError("derivative needs a scalar x; use jacobian or gradient for an array")
    if options.order > 1:
        lower = Options(options.wrt, has_aux=options.has_aux, order=options.order - 1)
        position = problem.positions[0]

        def lower_derivative(*given: Any) -> Any:
            return derivative(f, (given[position], *given[:position], *given[position + 1 :]), lower)

        problem = Problem(lower_derivative, problem.args, options)
    outcome, slope = along(problem, [np.ones(())], options, float)
    return outcome.finish(options, slope)
