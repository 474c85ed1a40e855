"""`explain`: what a call does, in a few lines."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from chunkdiff.compiler import batches, call, runs
from chunkdiff.compiler.arguments import Arguments
from chunkdiff.compiler.paths import ADVICE, MOST_PATHS, NEW_CAPTURES, Paths
from chunkdiff.compiler.record import Record
from chunkdiff.operators.options import Options
from chunkdiff.operators.table import Operator


class Explanation(str):
    """Shows its lines at a prompt, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explain(
    operator: Operator,
    f: Callable[..., Any],
    args: Sequence[Any],
    options: Options,
    paths: Paths | None,
    arguments: Arguments | None,
) -> Explanation:
    options = dataclasses.replace(options, out=None, progress=False, executor=None)
    served = runs.Served()
    if paths is not None and arguments is not None:
        served = (runs.serve if options.batched is False else batches.serve)(paths, arguments, options)
    was_run = served.result is not runs.NOTHING or served.redone
    record = served.record or (paths.records[0] if paths and paths.records and was_run else None)
    if paths is None or record is None:
        call.direct(operator, f, args, options)  # raises if the call is at fault
        unusual = (
            "it is given a dual, no samples, or an x that is neither float64 nor float32"
            if arguments is None
            else "the shapes or fixed values of its arguments keep changing"
        )
        return Explanation(f"{operator.name} runs direct: {paths.reason if paths else unusual}")
    samples = len(arguments.leaves[arguments.mapped.index(True)]) if arguments and record.is_batched else 0
    lines = [f"{operator.name} runs compiled", *_facts(record, paths, samples)]
    if served.redone:
        lines.append("here a number is not finite or leaves the range, so direct mode redoes the result")
    if paths.price == NEW_CAPTURES:
        lines.append(f"it was recorded again because captured data changed; {ADVICE}")
    return Explanation("\n  ".join(lines))


def _facts(record: Record, paths: Paths, samples: int) -> list[str]:
    program, graph = record.program_for(samples) if samples else record.program, record.graph
    facts = [
        f"operations: {record.operation_count:,} recorded, {program.instruction_count:,} native instructions"
    ]
    if graph.columns:
        lanes = graph.lanes if program.has_passes else graph.columns
        facts.append(
            f"chunk: {lanes:,} of {graph.columns:,} directions; passes: {-(-graph.columns // lanes):,}"
        )
    if samples:
        facts.append(f"samples: {samples:,}, {program.tile} at a time")
    captured = record.snapshot.arrays
    return [
        *facts,
        f"threads: {program.threads}",
        f"guards: {record.guard_count:,}; paths kept: {len(paths.records)} of at most {MOST_PATHS}",
        f"captured arrays, compared at each call: {len(captured):,} "
        f"({sum(copy.nbytes for _, copy in captured):,} bytes)",
    ]
