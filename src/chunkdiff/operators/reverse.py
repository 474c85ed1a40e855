"""The operators of reverse mode, and the second derivatives that run it over duals."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from chunkdiff.face.array import private_floats, wrap_array
from chunkdiff.modes.differentiated import undefined_where_nan
from chunkdiff.modes.exact import coefficients, per_entry
from chunkdiff.modes.forward import Forward
from chunkdiff.modes.recording import recording_of
from chunkdiff.modes.reverse import pull_back
from chunkdiff.modes.taped import Tape
from chunkdiff.operators.forward import Function, along, jacobian_of
from chunkdiff.operators.jobs import delivered, progress_bar, require_room
from chunkdiff.operators.options import Options
from chunkdiff.operators.passes import push_columns
from chunkdiff.operators.problem import Exactly, Outcome, Problem
from chunkdiff.primitives import (
    ScatterAdd,
    Traced,
    Value,
    all_finite,
    bind,
    cast,
    chain,
    detach,
    index,
    reshape,
    total,
)


def taped(problem: Problem) -> tuple[Tape, list[Any], Outcome]:
    """One run of `f` on a tape, with the tape's inputs."""
    recording = recording_of(problem.x.values)
    with Tape(np.array if recording is None else recording.freeze) as tape:
        inputs = [*map(tape.input, problem.x.values)]
        return tape, inputs, problem.run(tape, inputs)


def _pull(problem: Problem, weigh: Callable[[Outcome], list[Value]], options: Options) -> tuple[Outcome, Any]:
    if options.progress:
        with progress_bar(options, 1, "pass") as advance:
            result = _pull(problem, weigh, dataclasses.replace(options, progress=False))
            advance(1)
        return result
    tape, inputs, outcome = taped(problem)
    pulled = _cotangents(problem, tape, inputs, outcome, weigh(outcome), options)
    arrays = [wrap_array(x) if isinstance(x, Traced) else np.array(x) for x in pulled]
    return outcome, problem.x.rebuild(arrays)


@np.errstate(all="ignore")
def _cotangents(
    problem: Problem, tape: Tape, inputs: list[Any], outcome: Outcome, given: list[Value], options: Options
) -> list[Value]:
    ys = outcome.values()
    weights = [cast(w, y.dtype) if y.dtype.kind == "f" else w for w, y in zip(given, ys)]
    recording = recording_of([*ys, *weights, *problem.x.values])
    if recording is not None:
        pulled = pull_back(tape, outcome.y.values, weights, inputs)
        for value in (*ys, *pulled):
            recording.require_finite(detach(value))
        return pulled
    # A NaN among several results reaches only some inputs, and forward mode then decides which.
    seeds = [undefined_where_nan(y, w) if y.shape else w for y, w in zip(ys, weights)]
    pulled = pull_back(tape, outcome.y.values, seeds, inputs)
    if not all(map(_is_finite, pulled)):
        pulled = _mended(problem, pulled, weights, options)
    if len(ys) == 1 and not ys[0].shape and not all_finite(detach(ys[0])):
        return [undefined_where_nan(ys[0], each) for each in pulled]
    return pulled


def _is_finite(value: Value) -> bool:
    if type(value) is Forward:
        return _is_finite(value.primal) and _is_finite(value.tangent)
    return _is_finite(value.primal) if isinstance(value, Traced) else all_finite(value)


def _mended(problem: Problem, pulled: list[Value], weights: list[Value], options: Options) -> list[Value]:
    """Recompute in forward mode, which defines the answer, what reverse mode left non-finite."""
    spoilt = [
        functools.reduce(
            np.logical_or, [per_entry(np.logical_or, ~np.isfinite(a), len(p)) for p, a in coefficients(x)]
        )
        for x in pulled
    ]
    columns = np.flatnonzero(np.concatenate([np.ravel(each) for each in spoilt]))
    _, matrices = push_columns(problem, columns, Options(chunk=options.chunk))
    shares = [chain(None, m, reshape(w, (m.shape[0], 1))) for m, w in zip(matrices, weights)]
    redone = functools.reduce(np.add, [total(share, [0]) for share in shares])
    flat = bind(ScatterAdd(problem.x.spans()[-1][1]), redone, columns)
    mended = [
        np.where(bad, cast(reshape(index(flat, (slice(*span),)), each.shape), each.dtype), each)
        for each, bad, span in zip(pulled, spoilt, problem.x.spans())
    ]
    return [*map(_only_where_needed, mended, pulled)]


def _only_where_needed(mended: Value, pulled: Value) -> Value:
    """A spoilt direction must not change the value, or the directions that happen to share its pass."""
    if not all(type(x) is Forward and x.is_flat() and x.level is pulled.level for x in (pulled, mended)):
        return mended
    is_sound = np.isfinite(pulled.primal)
    tangent = np.where(is_sound[..., None] & np.isfinite(pulled.tangent), pulled.tangent, mended.tangent)
    return Forward(pulled.level, np.where(is_sound, pulled.primal, mended.primal), tangent)


def _unit_weight(outcome: Outcome) -> list[Value]:
    y = outcome.y
    if y.spec is not None or math.prod(y.values[0].shape) != 1:
        found = "a tree" if y.spec is not None else f"shape {y.values[0].shape}"
        raise ValueError(
            f"gradients and Hessians need f to return a scalar, but it returned {found}; use jacobian"
        )
    return [np.array(1.0).reshape(y.values[0].shape)]


def vjp(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem.around(f, args[0], args[2:], options)
    outcome, pulled = _pull(
        problem, lambda outcome: outcome.y.matching(args[1], "w", private_floats), options
    )
    return outcome.finish(options, outcome.result(), pulled)


def gradient(f: Function, args: Sequence[Any], options: Options) -> Any:
    outcome, pulled = _pull(Problem(f, args, options), _unit_weight, options)
    return outcome.finish(options, delivered(pulled, options.out))


def value_and_gradient(f: Function, args: Sequence[Any], options: Options) -> Any:
    outcome, pulled = _pull(Problem(f, args, options), _unit_weight, options)
    return outcome.finish(options, outcome.result(), delivered(pulled, options.out))


def _gradient_tree(f: Function, options: Options, *args: Any) -> Any:
    outcome, pulled = _pull(Problem(f, args, options), _unit_weight, options)
    return outcome.finish(options, Exactly(pulled))


def gradient_function(f: Function, options: Options) -> Function:
    """The gradient of `f`, as a function that can be differentiated, and pickled, in turn."""
    return functools.partial(_gradient_tree, f, Options(options.wrt, options.chunk, has_aux=options.has_aux))


def hessian(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem(gradient_function(f, options), args, options)
    problem.keeps_tangents = True
    if options.out is None and problem.x.values:
        require_room((problem.x.spans()[-1][1],) * 2, problem.x.values[0].dtype)
    outcome, result = jacobian_of(problem, options)
    return outcome.finish(options, result)


def hvp(f: Function, args: Sequence[Any], options: Options) -> Any:
    problem = Problem.around(gradient_function(f, options), args[0], args[2:], options)
    outcome, result = along(problem, problem.x.matching(args[1], "v", private_floats), options, np.ndarray)
    return outcome.finish(options, result)
