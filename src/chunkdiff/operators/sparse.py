"""The sparse operators: find the pattern, push one direction for each colour, and decompress."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from chunkdiff.errors import UnrecordableError
from chunkdiff.face.array import is_differentiated, plain
from chunkdiff.modes.differentiated import undefined_where_nan
from chunkdiff.modes.recording import Recording
from chunkdiff.modes.reverse import pull_back
from chunkdiff.operators.forward import Function
from chunkdiff.operators.jobs import require_room
from chunkdiff.operators.options import Options
from chunkdiff.operators.passes import default_lanes, push
from chunkdiff.operators.problem import Outcome, Problem
from chunkdiff.operators.reverse import gradient_function, taped
from chunkdiff.operators.trees import Tree
from chunkdiff.primitives import Level, Value

if TYPE_CHECKING:
    from chunkdiff.sparsity import Compression


def sparse_jacobian(f: Function, args: Sequence[Any], options: Options) -> Any:
    return _sparse(Problem(f, args, options), options, symmetric=False)


def sparse_hessian(f: Function, args: Sequence[Any], options: Options) -> Any:
    return _sparse(Problem(gradient_function(f, options), args, options), options, symmetric=True)


def _sparse(problem: Problem, options: Options, symmetric: bool) -> Any:
    from chunkdiff import sparsity  # loads scipy.sparse, which is slow

    problem = _at(problem, [_numbers(x) for x in problem.x.values])
    given = options.pattern is not None
    pattern = sparsity.as_pattern(options.pattern, _shape(problem)) if given else _detected(problem)
    compression = sparsity.Compression(pattern, symmetric)
    outcome, forward = _forward_product(problem, compression.column_colours, compression.lanes, options)
    products = np.concatenate([forward.ravel(), *_reverse_product(problem, compression)], dtype=forward.dtype)
    matrix = compression.matrix(products[compression.sources])
    if not np.isfinite(matrix.data).all():
        _mend(matrix, problem, outcome, compression.pattern if given else _loose_pattern(problem), options)
    if given:
        _check_complete(matrix, problem)
    return outcome.finish(options, matrix)


def _numbers(value: Value) -> Any:
    if is_differentiated(value):
        raise TypeError("a sparse matrix cannot carry an enclosing operator's derivatives; use a dense one")
    return np.asarray(plain(value))


def _at(problem: Problem, values: list[Value]) -> Problem:
    moved = copy.copy(problem)
    moved.x = Tree(values, problem.x.spec)
    return moved


def _size(tree: Tree) -> int:
    return sum(math.prod(value.shape) for value in tree.values)


def _cut(flat: np.ndarray, tree: Tree) -> list[np.ndarray]:
    """The first axis of `flat`, dealt out to the leaves of `tree`."""
    return [
        flat[slice(*span)].reshape(x.shape + flat.shape[1:]) for x, span in zip(tree.values, tree.spans())
    ]


def _shape(problem: Problem) -> tuple[int, int]:
    with Level() as level:
        return _size(problem.run(level, problem.x.values).y), _size(problem.x)


def _detected(problem: Problem) -> Any:
    from chunkdiff.sparsity import pattern_of

    try:
        with Recording() as recording:
            tape, inputs, outcome = taped(_at(problem, [recording.input(x) for x in problem.x.values]))
        return pattern_of(tape, inputs, outcome.y.values)
    except UnrecordableError:
        return _loose_pattern(problem)


def _loose_pattern(problem: Problem) -> Any:
    """The pattern with no credit for zeros in constants, which takes no recording to tell them apart."""
    from chunkdiff.sparsity import pattern_of

    tape, inputs, outcome = taped(problem)
    return pattern_of(tape, inputs, outcome.y.values, trust_zeros=False)


def _pushed(problem: Problem, directions: np.ndarray, options: Options) -> tuple[Outcome, np.ndarray]:
    outcome, matrices = push(problem, _cut(directions, problem.x), options)
    return outcome, np.concatenate([_numbers(matrix) for matrix in matrices] or [directions[:0]])


def _forward_product(
    problem: Problem, colours: np.ndarray, lanes: int, options: Options
) -> tuple[Outcome, np.ndarray]:
    require_room((len(colours), lanes), np.dtype(float))
    options = dataclasses.replace(options, chunk=options.chunk or default_lanes(len(colours)))
    return _pushed(problem, colours[:, None] == np.arange(lanes), options)


def _reverse_product(problem: Problem, compression: "Compression") -> list[np.ndarray]:
    if not compression.row_lanes:
        return []
    tape, inputs, outcome = taped(problem)
    ys, pieces = outcome.values(), []
    for lane in range(compression.row_lanes):
        chosen = _cut(compression.row_colours == lane, outcome.y)
        with np.errstate(all="ignore"):
            weights = [undefined_where_nan(y, w.astype(y.dtype)) for y, w in zip(ys, chosen)]
            pulled = pull_back(tape, outcome.y.values, weights, inputs)
        pieces += [_numbers(each).ravel() for each in pulled]
    return pieces


def _mend(matrix: Any, problem: Problem, outcome: Outcome, reach: Any, options: Options) -> None:
    """Redo non-finite entries in forward mode, which defines them, with their columns kept apart in `reach`.

    An infinite tangent gets past a constant zero as NaN, into a lane that another column may own.
    """
    from chunkdiff.sparsity import colouring, patterns

    defined = ~np.isnan(np.concatenate([_numbers(y).ravel() for y in outcome.values()]))
    bad = ~np.isfinite(matrix.data) & defined[patterns.rows_of(matrix)]  # a NaN value has NaN slopes anyway
    if not bad.any():
        return
    rows, columns = patterns.rows_of(matrix)[bad], matrix.indices[bad]
    reach = reach + patterns.restricted(patterns.as_pattern(matrix, matrix.shape), bad)
    wanted = np.isin(reach.indices, columns) & np.isin(patterns.rows_of(reach), rows)
    colours, lanes = colouring.colour_columns(patterns.restricted(reach, wanted))
    matrix.data[bad] = _forward_product(problem, colours, lanes, options)[1][rows, colours[columns]]


def _check_complete(matrix: Any, problem: Problem) -> None:
    """An entry missing from a given pattern would be added to another. One more direction shows that."""
    v = np.random.default_rng(0).uniform(1, 2, (matrix.shape[1], 1)).astype(np.float32)
    eps = np.finfo(matrix.dtype).eps
    with np.errstate(all="ignore"):
        scale = abs(matrix) @ v
        noise = np.sqrt(eps) * scale + 64 * eps * scale.max(initial=0, where=np.isfinite(scale))
        wrong = np.flatnonzero(abs(matrix @ v - _pushed(problem, v, Options())[1]) > noise)
    if wrong.size:
        raise ValueError(
            f"pattern lacks nonzero entries, which shows in row {wrong[0]} ({wrong.size} in all); "
            "add them, or leave out pattern= to have it found"
        )
