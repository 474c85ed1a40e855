"""`batched=`: one result for each row of some arguments."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optree

from chunkdiff.face.array import DualArray
from chunkdiff.operators.jobs import (
    NO_OUT_FOR_DUALS,
    check_out,
    delivered,
    destination,
    each_result,
    progress_bar,
)
from chunkdiff.operators.options import Options
from chunkdiff.operators.trees import has_duals, is_numbers
from chunkdiff.primitives import shape_of

_TASKS = 64  # for an executor: enough to balance its workers, few enough to make their overhead small


class Batch:
    """Arguments, of which those at `mapped` have one more axis in front."""

    def __init__(self, args: Sequence[Any], mapped: Sequence[int]) -> None:
        self.args, self.mapped = list(args), mapped
        for position in mapped:
            self.args[position] = optree.tree_map(_as_array, args[position], is_leaf=is_numbers)
        leaves: list[Any] = [leaf for position in mapped for leaf in optree.tree_leaves(self.args[position])]
        sizes = {leaf.shape[0] if leaf.shape else None for leaf in leaves}
        if len(sizes) != 1 or None in sizes:
            shapes = [leaf.shape for leaf in leaves]
            raise ValueError(f"batched arguments need a first axis of one length, but have shapes {shapes}")
        self.size: int = leaves[0].shape[0]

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
    _check_alike([optree.tree_flatten(result)[::-1] for result in results], 0)
    return optree.tree_map(lambda *leaves: np.stack(leaves)[: batch.size], *results)


def in_parts(work: Callable[[Batch], Any], batch: Batch, options: Options, part_size: int, main: int) -> Any:
    """`work` on parts of a batch, joined. `main` says which of several results `out=` takes."""
    if options.executor is not None:
        if has_duals(batch.args):
            return _nested(work, batch, options)
        part_size = -(-batch.size // _TASKS) or 1
    starts = range(0, max(batch.size, 1), part_size)
    parts = (batch.part(start, start + part_size) for start in starts)
    whole: list[Any] = []
    with progress_bar(options, batch.size, "sample") as advance:
        for start, result in zip(starts, each_result(work, parts, options)):
            leaves, spec = optree.tree_flatten(result)
            if any(isinstance(leaf, DualArray) for leaf in leaves):
                return _nested(work, batch, options)
            if not start:
                whole, first_spec = _destinations(result, batch.size, options, main), spec
            _check_alike([(first_spec, whole), (spec, leaves)], 1)
            for i, leaf in enumerate(leaves):
                if leaf.dtype != whole[i].dtype:  # a branch may give 0 where another gives floats
                    whole[i] = whole[i].astype(np.result_type(whole[i], leaf), copy=False)
                whole[i][start : start + part_size] = leaf
            advance(min(part_size, batch.size - start))
    if options.out is not None:
        delivered(whole[main], options.out)
        whole[main] = options.out
    return spec.unflatten(whole)


def _nested(work: Callable[[Batch], Any], batch: Batch, options: Options) -> Any:
    """Inside another operator there is no plain array to fill, and no level can leave this process."""
    if options.out is not None:
        raise TypeError(NO_OUT_FOR_DUALS)
    return work(batch)


def _destinations(result: Any, size: int, options: Options, main: int) -> list[np.ndarray]:
    """An array for each leaf of `result`, with `size` rows."""
    if options.out is not None:
        chosen = result[: main + 1] if main or options.has_aux else (result,)
        is_array = all(isinstance(each, np.ndarray) for each in chosen)
        check_out(options.out, (size, *chosen[main].shape[1:]) if is_array else None)
    return [
        destination((size, *leaf.shape[1:]), leaf.dtype, options.out if i == main else None)
        for i, leaf in enumerate(optree.tree_leaves(result))
    ]


def _check_alike(results: list[tuple[Any, list[Any]]], skipped_axes: int) -> None:
    """Each result is a tree's structure with its leaves."""
    forms = [(spec, [shape_of(leaf)[skipped_axes:] for leaf in leaves]) for spec, leaves in results]
    for form in forms[1:]:
        if form != forms[0]:
            raise ValueError(
                f"all rows of a batch must give one structure and shape, but they give {forms[0]} and {form}"
            )


def run_batched(
    run: Callable[[Sequence[Any], Options], Any], batch: Batch, options: Options, main: int
) -> Any:
    single = dataclasses.replace(options, out=None, executor=None)
    return in_parts(functools.partial(one_by_one, run, single), batch, options, 1, main)
