"""Forward passes: push directions through `f`, K at a time."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import floating
from chunkdiff.modes.differentiated import undefined_where_nan
from chunkdiff.modes.forward import Forward, ForwardLevel, TooWide
from chunkdiff.modes.scalar_tape import ScalarTape
from chunkdiff.operators.jobs import check_out, destination, each_result, progress_bar, require_room
from chunkdiff.operators.options import Options
from chunkdiff.operators.problem import Outcome, Problem
from chunkdiff.primitives import Traced, Value, cast, concatenate, concrete, index, reshape

# Entries in the largest tangent. A pass in Python costs more than a wide one, until tangents leave the cache.
_COMFORTABLE = 1 << 18
MOST_ENTRIES = 1 << 22
_FEWEST_LANES = 16
_MANY_INPUTS = 20_000
_SHARED_PASSES = 16  # at least, so that an executor has something to spread

Pushed = tuple[Outcome, list[Value]]  # a run of f, and a (size, directions) matrix for each of its results
Columns = range | np.ndarray
Pass = Callable[[Problem, Any], Pushed]

# glibc gives freed memory back at once until it has seen a large block freed, and each pass would then
# pay more for page faults than for arithmetic. This block is never touched, so it takes no memory.
np.empty(30 << 20, np.uint8)


def push(problem: Problem, directions: Sequence[Value] | None, options: Options) -> Pushed:
    """Push `directions`, one array of shape `x.shape + (K,)` for each input; or all unit directions."""
    if options.push is not None:
        return options.push(problem, directions)
    if directions is None:
        return push_columns(problem, range(problem.x.spans()[-1][1] if problem.x.values else 0), options)
    lanes = directions[0].shape[-1] if directions else 0
    chunk = options.chunk or _most_lanes(lanes, options)
    if chunk >= lanes and not options.progress:
        return one_pass(problem, directions)
    cuts = [(..., slice(start, start + chunk)) for start in range(0, max(lanes, 1), chunk)]
    first, *rest = [[index(each, cut) for each in directions] for cut in cuts]
    return _collect(_passes(one_pass(problem, first), one_pass, problem, rest, options), lanes, options)


def one_pass(
    problem: Problem, seeds: Sequence[Value], limit: float = math.inf, units: slice | None = None
) -> Pushed:
    """`units` says that the one seed is those columns of the identity."""
    lanes = seeds[0].shape[-1] if seeds else 0
    for light in (lanes > 0, False):
        with ForwardLevel(None, limit / (lanes or 1)) as level:
            level.tape = ScalarTape(level, lanes) if light else None
            if units is not None:
                level.units = seeds[0], units
            inputs = [Forward(level, x, cast(seed, x.dtype)) for x, seed in zip(problem.x.values, seeds)]
            outcome = problem.run(level, inputs)
        tape, level.tape = level.tape, None  # a cycle would keep every tangent alive
        if tape is None or not tape.spoiled:
            break
    return outcome, [_matrix(problem, outcome, y, lanes) for y in outcome.y.values]


def _matrix(problem: Problem, outcome: Outcome, y: Value, lanes: int) -> Value:
    shape = (math.prod(y.shape), lanes)
    if type(y) is Forward and y.level is outcome.level:
        return reshape(undefined_where_nan(y.primal, y.tangent), shape)
    return np.zeros(shape, constant_dtype(problem, y))


def constant_dtype(problem: Problem, y: Value) -> np.dtype:
    """The dtype of the zero derivative of a result that ignores the inputs."""
    return problem.x.values[0].dtype if problem.x.values and not y.shape else floating(y.dtype)


def _unit_pass(problem: Problem, columns: Columns, limit: float = math.inf) -> Pushed:
    xs, lanes = problem.x.values, len(columns)
    if type(columns) is range and len(xs) == 1:
        seed = np.zeros((*xs[0].shape, lanes), xs[0].dtype)
        seed.ravel()[columns.start * lanes : columns.stop * lanes : lanes + 1] = 1.0
        return one_pass(problem, [seed], limit, slice(columns.start, columns.stop))
    seeds = [np.zeros((*x.shape, lanes), x.dtype) for x in xs]
    columns = np.asarray(columns, int)
    for seed, (start, stop) in zip(seeds, problem.x.spans()):
        first, last = columns.searchsorted((start, stop))
        seed.reshape(stop - start, lanes)[columns[first:last] - start, np.arange(first, last)] = 1
    return one_pass(problem, seeds, limit)


def _remote_pass(run: Pass, problem: Problem, task: Any) -> Pushed:
    outcome, matrices = run(problem, task)
    return outcome.without_level(), matrices


def _passes(
    first: Pushed, run: Pass, problem: Problem, rest: list[Any], options: Options
) -> Iterator[Pushed]:
    """`first`, which ran here to give the shapes and `aux`, and then a pass for each of `rest`."""
    if options.executor is not None:
        if any(isinstance(value, Traced) for value in (*problem.x.values, *first[0].values(), *first[1])):
            options = dataclasses.replace(options, executor=None)  # an outer level cannot leave this process
        else:
            run = functools.partial(_remote_pass, run)
    work = functools.partial(run, problem)
    with progress_bar(options, 1 + len(rest), "pass") as advance:
        for each in itertools.chain([first], each_result(work, rest, options)):
            advance(1)
            yield each


def default_lanes(widest: int, keeps_tangents: bool = False) -> int:
    widest = widest or 1
    comfortable = _COMFORTABLE // 2 if keeps_tangents else _COMFORTABLE
    return max(comfortable // widest, min(_FEWEST_LANES, MOST_ENTRIES // widest), 1)


def _most_lanes(count: int, options: Options) -> int:
    return max(count if options.executor is None else -(-count // _SHARED_PASSES), 1)


def _even_split(columns: Columns, lanes: int) -> list[Columns]:
    """ceil(n / K) passes of nearly equal width: 13 by 12 is 7 + 6."""
    if len(columns) <= lanes:
        return [columns]
    passes = -(-len(columns) // lanes)
    width, wider = divmod(len(columns), passes)
    bounds = [i * width + min(i, wider) for i in range(passes + 1)]
    return [columns[start:stop] for start, stop in itertools.pairwise(bounds)]


def push_columns(problem: Problem, columns: Columns, options: Options) -> Pushed:
    """The Jacobian's `columns`, which are sorted."""
    count, keeps = len(columns), problem.keeps_tangents
    if count > _MANY_INPUTS and options.out is None:
        with ForwardLevel() as level:  # see the result's size before any work on it
            for y in problem.run(level, problem.x.values).y.values:
                require_room((math.prod(y.shape), count), floating(y.dtype))
    most, widest = _most_lanes(count, options), max([math.prod(x.shape) for x in problem.x.values] or [1])
    lanes = options.chunk or min(default_lanes(widest, keeps), most)
    while True:
        first = _even_split(columns, lanes)[0]
        try:
            pushed = _unit_pass(problem, first, math.inf if options.chunk or len(first) < 2 else MOST_ENTRIES)
            break
        except TooWide as error:
            lanes = min(default_lanes(error.entries, keeps), len(first) // 2)
    outcome = pushed[0]
    if options.out is not None:
        check_out(options.out, jacobian_shape(problem, outcome))
    if len(first) == count and not options.progress:
        return pushed
    lanes = options.chunk or min(default_lanes(outcome.level.widest, keeps), 2 * lanes, most)  # type: ignore[attr-defined]
    rest = _even_split(columns[len(first) :], lanes) if len(first) < count else []
    return _collect(_passes(pushed, _unit_pass, problem, rest, options), count, options)


def jacobian_shape(problem: Problem, outcome: Outcome) -> tuple[int, ...] | None:
    is_array = problem.x.spec is None and outcome.y.spec is None
    return outcome.y.values[0].shape + problem.x.values[0].shape if is_array else None


def _collect(passes: Iterator[Pushed], count: int, options: Options) -> Pushed:
    outcome, parts = next(passes)
    if any(isinstance(part, Traced) for part in parts):
        columns = [parts, *[_checked(outcome, *each) for each in passes]]
        return outcome, [concatenate(each, 1) for each in zip(*columns)]
    matrices = [destination((len(part), count), part.dtype, options.out) for part in parts]
    start = 0
    while True:
        stop = start + (parts[0].shape[1] if parts else 0)
        for matrix, part in zip(matrices, parts):
            matrix[:, start:stop] = part
        start, following = stop, next(passes, None)
        if following is None:
            return outcome, matrices
        parts = _checked(outcome, *following)


def _checked(first: Outcome, other: Outcome, matrices: list[Value]) -> list[Value]:
    pairs = zip(first.y.values, other.y.values)
    if first.y.spec != other.y.spec or not all(
        _same_but_for_rounding(np.asarray(concrete(ours)), np.asarray(concrete(theirs)))
        for ours, theirs in pairs
    ):
        raise RuntimeError(
            "f gave different values in two passes at the same x, so their columns do not match; "
            "fix its random numbers or counters, or pass chunk=x.size to make one pass"
        )
    return matrices


def _same_but_for_rounding(a: Any, b: Any) -> bool:
    if a.shape != b.shape or a.tobytes() == b.tobytes():
        return a.shape == b.shape
    precision = 64 * np.finfo(floating(a.dtype)).eps  # another machine's BLAS may round differently
    return np.allclose(a, b, precision, precision * np.abs(a[np.isfinite(a)]).max(initial=0), equal_nan=True)
