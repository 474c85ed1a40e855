"""Sums and matrix products of forms. Both sum a form, times a factor, along one axis."""

from typing import Any

import numpy as np

from chunkdiff.compiler.tangents.forms import Form, Forms, Term
from chunkdiff.compiler.tangents.graph import joint_shape, size, varies, with_length
from chunkdiff.compiler.tangents.slopes import watch_folding
from chunkdiff.modes.recording import Node, constant_node
from chunkdiff.primitives import Shape

_ROOMY = 1 << 22  # entries of a block that is made once and serves all passes
_SLIM = 8


def contracted(
    forms: Forms, form: Form, factor: Node | None, shape: Shape, axis: int, dtype: np.dtype
) -> Form:
    """The sum of `factor` times `form`, both broadcast to `shape`, along a negative `axis` that stays."""
    costly = {key: weight for key, weight in form.items() if _is_costly(key, axis)}
    cheap = {key: weight for key, weight in form.items() if key not in costly}
    costly = forms.merged(costly.items(), dtype)
    if forms.in_passes:  # a product of its own, made once, costs such a term less than a place in each pass
        slim = [
            key
            for key in costly
            if not varies(key[0].table, axis - 1) and _SLIM * key[0].width <= forms.count
        ]
        cheap |= {key: costly.pop(key) for key in slim if key[0] is not forms.dense_columns}
    too_wide = dict(term for term in costly.items() if not _stays_narrow(forms, term, factor, shape, axis))
    summed = [columns.width for columns, _ in costly if not varies(columns.table, axis - 1)]
    if factor is not None and (too_wide or forms.is_dense(costly) or sum(summed) >= forms.count):
        costly = forms.densified(costly, dtype)  # one product then serves them all
    elif too_wide:
        rest = {key: weight for key, weight in costly.items() if key not in too_wide}
        costly = forms.merged([*rest.items(), *forms.densified(too_wide, dtype).items()], dtype)
    result: Form = {}
    for term in (*cheap.items(), *costly.items()):
        sum_up = _widened if varies(term[0][0].table, axis - 1) else _summed
        forms.add(result, sum_up(forms, term, factor, shape[axis], axis, dtype), dtype)
    return result


def _is_costly(key: Any, axis: int) -> bool:
    columns, block = key
    return varies(columns.table, axis - 1) or varies(block, axis - 1)


def _stays_narrow(forms: Forms, term: Term, factor: Node | None, shape: Shape, axis: int) -> bool:
    (columns, block), (_, node) = term
    if not varies(columns.table, axis - 1):
        return True
    width = columns.width * shape[axis]
    if width > forms.count:
        return False
    spans = [each.shape for each in (factor, node) if each is not None] + [block.shape[:-1] if block else ()]
    entries = size(with_length(joint_shape(*spans), axis, width))
    as_it_is = max(size(span) for span in spans) * (columns.width if factor is None else 1)
    return not forms.in_passes or 4 * width <= forms.count or entries <= max(_ROOMY, as_it_is)


def _summed(forms: Forms, term: Term, factor: Node | None, length: int, axis: int, dtype: np.dtype) -> Term:
    """Each entry along the axis has the same columns."""
    graph = forms.graph
    (columns, block), (number, node) = term
    if node is not None and factor is not None:
        watch_folding(graph, block)
    if block is None or not varies(block, axis - 1):
        count, node = graph.contract(factor, node, axis, length)
        return (columns, block), (number * count, node)
    if node is not None and varies(node, axis):
        scaled_block = size(joint_shape((*node.shape, 1), block.shape))
        scaled_block *= forms.count // forms.lanes if columns is forms.dense_columns else 1  # in each pass
        if factor is None or size(joint_shape(node.shape, factor.shape)) < scaled_block:
            factor = graph.times(factor, node)
        else:
            block = graph.times(graph.widen(node), block)
        node = None
    return (columns, graph.contract(graph.widen(factor), block, axis - 1, length)[1]), (number, node)


def _widened(forms: Forms, term: Term, factor: Node | None, length: int, axis: int, dtype: np.dtype) -> Term:
    """Each entry along the axis brings its own columns, so nothing is added: they are laid side by side."""
    graph = forms.graph
    (columns, block), (number, node) = term
    inner = node if varies(node, axis) else None
    factors = [each for each in (graph.widen(factor), graph.widen(inner), block) if each is not None]
    rank = max(len(each.shape) for each in (columns.table, *factors))
    # Columns that come in their own order can later be copied in runs.
    first, across = columns.table.flat[0], np.moveaxis(columns.table, axis - 1, -1).flat[1]
    is_inner = columns.width > 1 and 0 <= first < across < columns.table.flat[1]
    pair = (rank - 1, rank + axis - 1) if is_inner else (rank + axis - 1, rank - 1)
    order = (*[i for i in range(rank - 1) if i != rank + axis - 1], *pair)

    def padded(shape: Shape) -> Shape:
        return (1,) * (rank - len(shape)) + shape

    def side_by_side(turned: Shape) -> Shape:
        place = rank + axis - 1
        return (*turned[:place], 1, *turned[place:-2], length * columns.width)

    table = columns.table.reshape(padded(columns.table.shape)).transpose(order)
    wider = forms.columns(table.reshape(side_by_side(table.shape)))
    entries = None
    for each in sorted(factors, key=lambda each: size(each.shape)):
        entries = graph.times(entries, graph.transpose(graph.reshape(each, padded(each.shape)), order))
    if entries is None:
        entries = constant_node(np.ones((1,) * rank, dtype))
    full = graph.broadcast(entries, (*entries.shape[:-2], *table.shape[-2:]))
    return forms.term(wider, graph.reshape(full, side_by_side(full.shape)), (number, None if inner else node))
