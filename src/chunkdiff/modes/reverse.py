"""Reverse mode: the transposes of a tape's steps, last first."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.modes.by_kernel import pushed
from chunkdiff.modes.forward import Forward
from chunkdiff.modes.taped import Step, Tape, Taped
from chunkdiff.primitives import (
    PLAIN,
    Elementwise,
    Index,
    ScatterAdd,
    Shape,
    Value,
    bind,
    positions,
    reshape,
    stack,
)
from chunkdiff.primitives.elementwise import fitted

_ARRAY = np.ndarray  # NumPy's module is slow to look things up in
Part = tuple[Step, Value]  # a step that took a view, and that view's cotangent


def pull_back(
    tape: Tape, outputs: Sequence[Value], weights: Sequence[Value], inputs: Sequence[Taped]
) -> list[Value]:
    """The cotangent of each input, given those of the outputs."""
    cotangents: dict[Any, Value] = {}
    # The parts of one array are put together at once, or a loop over x[i] would cost n each time.
    parts: dict[Any, list[Part]] = {}
    for output, weight in zip(outputs, weights):
        if (last := tape.step_of(output)) is not None:
            cotangents[last] = cotangents[last] + weight if last in cotangents else weight
    for step in reversed(tape.steps):
        cotangent = cotangents.pop(step, None)
        if step in parts:
            cotangent = _with_parts(cotangent, parts.pop(step))
        if cotangent is None:
            continue
        primitive, args, out = step.primitive, step.args, step.out
        kind = type(primitive)
        if kind is Index:
            parts.setdefault(step.parents[0][1], []).append((step, cotangent))
            continue
        is_flat = kind is Elementwise and type(out) is type(cotangent) is _ARRAY
        for operand, parent in step.parents:
            if is_flat and not primitive.passes_on[operand]:
                share = _by_kernel(step, operand, cotangent)
            else:
                share = primitive.pull(operand, cotangent, args, out)
            cotangents[parent] = cotangents[parent] + share if parent in cotangents else share
    pulled = []
    for x in inputs:
        share = cotangents.get(x.step)
        if x.step in parts:
            share = _with_parts(share, parts[x.step])
        pulled.append(np.zeros(x.shape, x.dtype) if share is None else share)
    return pulled


def _by_kernel(step: Step, operand: int, cotangent: np.ndarray) -> Value:
    """An elementwise step is its own transpose, so a cotangent goes through it as a tangent of one lane."""
    primitive, args, lane = step.primitive, step.args, cotangent[..., None]
    share = pushed(primitive, operand, lane, operand, lane, args, step.out, False)
    if share is None:
        return primitive.pull(operand, cotangent, args, step.out)
    return fitted(share[..., 0], args[operand])


def _with_parts(whole: Value, parts: list[Part]) -> Value:
    """An array's cotangent: `whole`, which may be None, plus the cotangents of its views."""
    x = parts[0][0].args[0]
    joined = _added_in_place(x.shape, x.dtype, [(step.primitive, share) for step, share in parts])
    if joined is None:
        joined = _scattered(x.shape, parts)
    return joined if whole is None else whole + joined


def _added_in_place(shape: Shape, dtype: np.dtype, parts: list[tuple[Any, Value]]) -> Value:
    """For plain cotangents, and duals of them at one level. None for any others."""
    primal, tangent, level = np.zeros(shape, dtype), None, None
    for view, share in parts:
        if type(share) not in PLAIN:
            if type(share) is not Forward or not share.is_flat() or level not in (None, share.level):
                return None
            lanes = share.tangent.shape[-1]
            if tangent is None:
                tangent, level = np.zeros((*shape, lanes), dtype), share.level
            tangent[view.widened(lanes).key] += share.tangent
            share = share.primal
        primal[view.key] += share
    return primal if level is None else Forward(level, primal, tangent)


def _scattered(shape: Shape, parts: list[Part]) -> Value:
    """The same in primitives, so that every lower level sees it."""
    entries: dict[int, Value] = {}
    slices: dict[Any, Part] = {}  # equal slices are added before they are padded
    numbers = positions(shape)
    for step, share in parts:
        view = step.primitive
        if step.out.shape:
            slices[view] = step, slices[view][1] + share if view in slices else share
        else:
            place = int(numbers[view.key])
            entries[place] = entries[place] + share if place in entries else share
    shares = [step.primitive.pull(0, share, step.args, step.out) for step, share in slices.values()]
    if entries:
        flat = bind(ScatterAdd(math.prod(shape)), stack([*entries.values()]), np.array([*entries]))
        shares.append(reshape(flat, shape))
    return functools.reduce(operator.add, shares)
