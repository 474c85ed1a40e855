"""Reverse mode: the transposes of a tape's steps, last first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.modes.by_kernel import pushed
from chunkdiff.modes.taped import Step, Tape, Taped
from chunkdiff.primitives import Elementwise, Index, ScatterAdd, Value, bind, positions, reshape, stack
from chunkdiff.primitives.elementwise import fitted

_ARRAY = np.ndarray  # NumPy's module is slow to look things up in


def pull_back(
    tape: Tape, outputs: Sequence[Value], weights: Sequence[Value], inputs: Sequence[Taped]
) -> list[Value]:
    """The cotangent of each input, given those of the outputs."""
    cotangents: dict[Any, Value] = {}
    # Single entries are gathered and scattered together, or a loop over x[i] would cost n each time.
    entries: dict[Any, dict[int, Value]] = {}

    def add(sums: dict[Any, Value], key: Any, share: Value) -> None:
        sums[key] = sums[key] + share if key in sums else share

    def settled(step: Step | None) -> Value:
        if step is not None and step in entries:
            shares, shape = entries.pop(step), step.out.shape
            flat = bind(ScatterAdd(int(np.prod(shape))), stack(list(shares.values())), np.array(list(shares)))
            add(cotangents, step, reshape(flat, shape))
        return cotangents.pop(step, None)

    for output, weight in zip(outputs, weights):
        add(cotangents, tape.step_of(output), weight)
    for step in reversed(tape.steps):
        cotangent = settled(step) if entries else cotangents.pop(step, None)
        if cotangent is None:
            continue
        primitive, args, out = step.primitive, step.args, step.out
        kind = type(primitive)
        is_flat = kind is Elementwise and type(out) is type(cotangent) is _ARRAY
        for operand, parent in step.parents:
            if kind is Index and not out.shape:
                add(entries.setdefault(parent, {}), int(positions(args[0].shape)[primitive.key]), cotangent)
                continue
            share = _by_kernel(step, operand, cotangent) if is_flat else None
            if share is None:
                share = primitive.pull(operand, cotangent, args, out)
            cotangents[parent] = cotangents[parent] + share if parent in cotangents else share
    pulled = [settled(x.step) for x in inputs]
    return [np.zeros(x.shape, x.dtype) if share is None else share for x, share in zip(inputs, pulled)]


def _by_kernel(step: Step, operand: int, cotangent: np.ndarray) -> Value:
    """An elementwise step is its own transpose, so a cotangent goes through it as a tangent of one lane."""
    if step.primitive.passes_on[operand]:
        return fitted(cotangent, step.args[operand])
    lane = cotangent[..., None]
    share = pushed(step.primitive, operand, lane, operand, lane, step.args, step.out, False)
    return None if share is None else fitted(share[..., 0], step.args[operand])
