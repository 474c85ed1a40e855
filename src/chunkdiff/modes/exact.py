"""Redo, in exact arithmetic, the entries of a tangent whose intermediates left the floating-point range."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from chunkdiff.errors import UnrecordableError
from chunkdiff.modes.rational import Jet, evaluate, rounded
from chunkdiff.primitives import (
    Elementwise,
    Level,
    Traced,
    Value,
    all_finite,
    cast,
    concrete,
    detach,
    reduce,
    shape_of,
)
from chunkdiff.primitives.elementwise import widen
from chunkdiff_kernels.native.chain import cancellation, is_faint
from chunkdiff_kernels.rules import Rule

Path = tuple[Level, ...]  # the levels whose tangent was taken, highest first
_MODEST = 2.0**8


def coefficients(value: Value, path: Path = ()) -> Iterator[tuple[Path, Value]]:
    """Every array that makes up a nested dual. Each level on its path adds an axis of directions."""
    if isinstance(value, Traced) and value.differentiated:
        yield from coefficients(value.primal, path)
        if hasattr(value, "tangent"):
            yield from coefficients(value.tangent, (*path, value.level))
    elif value is not None:
        yield path, value


def per_entry(ufunc: np.ufunc, array: Value, lane_axes: int) -> Value:
    """Reduce a coefficient over its axes of directions."""
    rank = len(shape_of(array))
    return reduce(ufunc, array, range(rank - lane_axes, rank)) if lane_axes else array


def unless_faded(
    primitive: Elementwise, operand: int, term: Value, primals: Sequence[Value], out: Value
) -> Value:
    """An operand's share of a nested tangent, with the kernels' convention for a divisor near overflow."""
    parts = [(len(path), array) for path, array in coefficients(term)]
    if any(isinstance(array, Traced) for _, array in parts) or all(all_finite(array) for _, array in parts):
        return term
    gate, slope = primitive.factors(operand, [*map(detach, primals)], detach(out))
    if slope is None:
        return term
    spoilt = [per_entry(np.logical_or, ~np.isfinite(array), lanes) for lanes, array in parts]
    return np.where(
        widen(is_faint(gate, slope, out.dtype.type)) & functools.reduce(np.logical_or, spoilt), 0, term
    )


def suspects(
    primitive: Elementwise,
    primals: Sequence[Value],
    active: Sequence[tuple[int, Value]],
    out: Value,
    terms: Sequence[Value],
    tangent: Value,
) -> Value:
    """The entries of a nested tangent at which some product of coefficients may have left the range."""
    if 0 in tangent.shape or out.dtype.itemsize > 8:  # a replay would cut long doubles to float64
        return False
    factors = [factor for i, _ in active for factor in primitive.factors(i, primals, out)]
    parts = [(len(path), array) for value in (*primals, *factors) for path, array in coefficients(value)]
    parts += [(len(path) + 1, array) for _, value in active for path, array in coefficients(value)]
    sizes = [(lanes, abs(cast(array, out.dtype))) for lanes, array in parts if 0 not in shape_of(array)]
    largest = functools.reduce(np.fmax, [per_entry(np.fmax, size, lanes) for lanes, size in sizes])
    nonzero = [per_entry(np.fmin, np.where(size == 0, 1, size), lanes) for lanes, size in sizes]
    smallest = functools.reduce(np.fmin, nonzero)
    info = np.finfo(out.dtype)
    # The mixed derivative at depth d multiplies at most 2 d + 2 coefficients.
    safe = 2.0 ** (-info.minexp // (2 * max(lanes for lanes, _ in parts) + 2))
    found = (largest > safe) | ((smallest < 1 / safe) & (largest > _MODEST)) | (smallest < 4 * info.tiny)
    if isinstance(smallest, Traced):  # a recording will bring directions that cannot be seen from here
        found = found | (smallest < 1 / safe)
    first = dict(coefficients(terms[0]))
    for path, array in coefficients(tangent):
        spoilt = ~np.isfinite(array)
        if primitive.rule.cancels and len(terms) > 1 and path in first:
            spoilt = spoilt | (abs(array) < cancellation(out.dtype.itemsize) * abs(first[path]))
        found = found | per_entry(np.logical_or, spoilt, len(path) + 1)
    if isinstance(found, Traced):
        if reduce(np.logical_or, found, range(len(found.shape))):
            raise UnrecordableError(f"an inner derivative of {primitive.rule.name} needs exact arithmetic")
        return False
    return found


def replay(
    rule: Rule, primals: Sequence[Value], active: Sequence[tuple[int, Value]], tangent: Value, where: Any
) -> Value:
    """`tangent`, with the entries `where` redone. Those with an undefined result keep what they had."""
    if not np.any(where):
        return tangent
    shape = tangent.shape[:-1]
    top = Level(1 << 62)  # stands for the level whose tangent this is
    operands = [dict(coefficients(primal)) for primal in primals]
    for i, given in active:
        operands[i].update(coefficients(given, (top,)))
    lanes = {path[-1]: array.shape[-1] for operand in operands for path, array in operand.items() if path}
    levels = sorted(lanes, key=lambda level: -level.rank)
    operands = [
        {
            path: np.broadcast_to(concrete(a), shape + tuple(map(lanes.get, path)))
            for path, a in operand.items()
        }
        for operand in operands
    ]
    results = {path: np.array(array) for path, array in coefficients(tangent, (top,))}
    for operand in operands:
        where = where & np.isfinite(operand[()])

    @functools.cache  # most directions repeat another's coefficients
    def redo(numbers: tuple[tuple[float, ...], ...]) -> Jet | None:
        finite = np.isfinite(numbers).all()
        return evaluate(rule.value, *map(_jet, numbers)) if finite else None

    masks = list(itertools.product((False, True), repeat=len(levels)))
    paths = [tuple(itertools.compress(levels, mask)) for mask in masks]
    for entry, directions in itertools.product(
        np.argwhere(where), np.ndindex(*[lanes[level] for level in levels])
    ):
        keys = [(*entry, *itertools.compress(directions, mask)) for mask in masks]
        exact = redo(
            tuple(tuple(float(o[p][k]) if p in o else 0.0 for p, k in zip(paths, keys)) for o in operands)
        )
        for mask, path, key in zip(masks, paths, keys):
            if (
                exact is not None
                and path in results
                and isinstance(number := exact.coefficient(mask), Fraction)
            ):
                results[path][key] = rounded(number, tangent.dtype)
    return _rebuilt(tangent, results, (top,))


def _jet(numbers: Sequence[float]) -> Jet:
    half = len(numbers) // 2
    return Jet(_jet(numbers[:half]), _jet(numbers[half:])) if half else Jet(Fraction(numbers[0]))


def _rebuilt(value: Any, arrays: dict[Path, np.ndarray], path: Path) -> Value:
    if not isinstance(value, Traced):
        return arrays[path]
    rebuilt = value.with_primal(_rebuilt(value.primal, arrays, path))  # type: ignore[attr-defined]
    if hasattr(value, "tangent"):
        rebuilt.tangent = _rebuilt(value.tangent, arrays, (*path, value.level))
    return rebuilt
