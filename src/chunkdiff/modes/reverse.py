"""Reverse mode: the transposes of a tape's steps, last first."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from chunkdiff.modes.taped import Step, Tape, Taped
from chunkdiff.primitives import Index, ScatterAdd, Value, bind, positions, reshape, stack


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
        primitive = step.primitive
        for operand, parent in step.parents:
            if type(primitive) is Index and not step.out.shape:
                position = int(positions(step.args[0].shape)[primitive.key])
                add(entries.setdefault(parent, {}), position, cotangent)
            else:
                add(cotangents, parent, primitive.pull(operand, cotangent, step.args, step.out))
    pulled = [settled(x.step) for x in inputs]
    return [np.zeros(x.shape, x.dtype) if share is None else share for x, share in zip(inputs, pulled)]
