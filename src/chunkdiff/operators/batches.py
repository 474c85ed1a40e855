"""`batched=`: one result for each row of some arguments."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import DualArray
from chunkdiff.operators.jobs import check_out, delivered, destination, each_result, progress_bar
from chunkdiff.operators.options import Options
from chunkdiff.operators.trees import is_numbers

_TASKS = 64  # for an executor: enough to balance its workers, few enough to make their overhead small


class Batch:
    """Arguments, of which those at `mapped` have one more axis in front."""

    def __init__(self, args: Sequence[Any], mapped: Sequence[int]) -> None:
        self.args, self.mapped = list(args), mapped
        for position in mapped:
            self.args[position] = optree.tree_map(_as_array, args[position], is_leaf=is_numbers)
        leaves = optree.tree_leaves([self.args[position] for position in mapped])
        sizes = {leaf.shape[0] if leaf.shape else None for leaf in leaves}
        if len(sizes) != 1 or None in sizes:
            shapes = [leaf.shape for leaf in leaves]
            raise ValueError(f"batched arguments need a first axis of one length, but have shapes {shapes}")
        self.size: int = sizes.pop()

    def mapping(self, function: Callable[[Any], Any]) -> list[Any]:
        return [
            optree.tree_map(function, arg) if i in self.mapped else arg for i, arg in enumerate(self.args)
        ]

    def sample(self, row: int) -> list[Any]:
        """An empty batch has a sample of ones, which shows the shapes of its results."""
        return self.mapping(lambda leaf: leaf[row] if self.size else np.ones(leaf.shape[1:], leaf.dtype))

    def part(self, start: int, stop: int) -> "Batch":
        return Batch(self.mapping(lambda leaf: leaf[start:stop]), self.mapped)


def _as_array(x: Any) -> Any:
    return x if isinstance(x, DualArray) else np.asarray(x)


def one_by_one(run: Callable[[Sequence[Any], Options], Any], options: Options, batch: Batch) -> Any:
    """The results of `run` on each sample, stacked."""
    single = dataclasses.replace(options, batched=False, out=None, progress=False, executor=None)
    results = [run(batch.sample(row), single) for row in range(max(batch.size, 1))]
    return optree.tree_map(lambda *leaves: np.stack(leaves)[: batch.size], *results)


def in_parts(work: Callable[[Batch], Any], batch: Batch, options: Options, part_size: int, main: int) -> Any:
    """`work` on parts of a batch, joined. `main` is the position of the result that `out=` takes, among several."""
    if options.executor is not None:
        part_size = -(-batch.size // _TASKS) or 1
    starts = range(0, max(batch.size, 1), part_size)
    parts = [batch.part(start, start + part_size) for start in starts]
    whole: list[Any] = []
    with progress_bar(options, batch.size, "sample") as advance:
        for start, part, result in zip(starts, parts, each_result(work, parts, options)):
            leaves, spec = optree.tree_flatten(result)
            if any(isinstance(leaf, DualArray) for leaf in leaves):
                return work(batch)  # inside another operator there is no array to fill
            if not whole:
                if options.out is not None:
                    check_out(options.out, (batch.size, *leaves[main].shape[1:]))
                outs = [options.out if i == main else None for i in range(len(leaves))]
                whole = [
                    destination((batch.size, *x.shape[1:]), x.dtype, out) for x, out in zip(leaves, outs)
                ]
            for array, leaf in zip(whole, leaves):
                array[start : start + part.size] = leaf
            advance(part.size)
    whole[main] = delivered(whole[main], options.out)
    return spec.unflatten(whole)


def run_batched(
    run: Callable[[Sequence[Any], Options], Any], batch: Batch, options: Options, main: int
) -> Any:
    single = dataclasses.replace(options, out=None, executor=None)
    return in_parts(functools.partial(one_by_one, run, single), batch, options, 1, main)
