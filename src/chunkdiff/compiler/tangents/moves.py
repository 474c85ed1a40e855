"""Steps that move entries about: they move a form's columns, weights and blocks alike."""

from typing import Any

import numpy as np

from chunkdiff.compiler.tangents.forms import Columns, Form, Forms, Term
from chunkdiff.compiler.tangents.graph import size
from chunkdiff.modes.recording import Node
from chunkdiff.primitives import Concatenate, Embed, Linear, Shape, Take
from chunkdiff_kernels.executor.moves import NOWHERE


def viewed(forms: Forms, form: Form, primitive: Linear, before: Shape, after: Shape, dtype: np.dtype) -> Form:
    """Through an index, a transpose or a reshape."""
    graph, result = forms.graph, Form()
    for (columns, block), (number, node) in form.items():
        width = columns.width
        wide = primitive.widened(width)
        if not columns.is_uniform:
            columns = forms.columns(wide.evaluate(_full(columns, before)))
        if node is not None:
            single = size(node.shape) == 1
            node = graph.reshape(node, ()) if single else graph.rearrange(primitive, node, before, after)
        if block is None:
            forms.add(result, ((columns, None), (number, node)), dtype)
            continue
        if size(block.shape) == width:
            block = graph.reshape(block, (width,))
        else:
            block = graph.rearrange(wide, block, (*before, width), (*after, width))
        forms.add(result, forms.term(columns, block, (number, node)), dtype)
    return result


def _full(columns: Columns, shape: Shape) -> np.ndarray:
    wide = (*shape, columns.width)
    return columns.table if columns.table.shape == wide else np.broadcast_to(columns.table, wide)


def linear(
    forms: Forms,
    form: Form,
    primitive: Linear,
    indices: tuple[Node, ...],
    shapes: tuple[Shape, Shape],
    dtype: np.dtype,
) -> Form:
    """Through any linear primitive. Where it would mix different columns, the form turns dense first."""
    graph, (before, after) = forms.graph, shapes
    known = [index.constant for index in indices]
    keeps_columns = type(primitive) is Embed or (type(primitive) is Take and known[0] is not None)
    if not keeps_columns and not all(columns.is_uniform for columns, _ in form):
        form = forms.densified(form, dtype)
    result: Form = {}
    for columns, entries in forms.parts(form, dtype):
        width = columns.width
        wide = primitive.widened(width)
        if not columns.is_uniform:
            table = wide.evaluate(_full(columns, before) + 1, *known)  # zeros are the absent entries
            columns = forms.columns(np.where(table > 0, table - 1, NOWHERE))
        moved = graph.make(wide, (graph.broadcast(entries, (*before, width)), *indices), (*after, width))
        forms.add(result, forms.term(columns, moved), dtype)
    return result


def joined(
    forms: Forms, parts: list[Form], join: Concatenate, shapes: list[Shape], shape: Shape, dtype: np.dtype
) -> Form:
    """Through a concatenation. The first terms of all parts make one term, and so on."""
    if any(map(forms.is_dense, parts)) and not any(shapes):
        parts = [forms.densified(part, dtype) if part else part for part in parts]
    slots: dict[Any, dict[int, Term]] = {}
    for i, part in enumerate(parts):
        taken: dict[Any, int] = {}
        for term in sorted(
            forms.merged(part.items(), dtype).items(), key=lambda term: term[0][0].table.flat[0]
        ):
            columns = term[0][0]
            kind = columns if columns is forms.dense_columns else columns.width
            taken[kind] = taken.get(kind, 0) + 1
            slots.setdefault((kind, taken[kind]), {})[i] = term
    graph, result = forms.graph, Form()
    zero = graph.number(0.0, dtype)
    for terms in slots.values():
        distinct = {term[0][0] for term in terms.values()}
        columns, has_block = next(iter(distinct)), any(term[0][1] for term in terms.values())
        if len(distinct) > 1 or not columns.is_uniform:
            table = np.full((*shape, columns.width), NOWHERE)
            for i, term in terms.items():
                table[join.key(i)] = term[0][0].table
            columns = forms.columns(table)
        tail = (columns.width,) * has_block
        pieces = [zero] * len(parts)
        for i, term in terms.items():
            weight = None if has_block else forms.node_of(term[1], dtype)
            pieces[i] = weight or forms.entries(term, dtype)
        args = tuple([graph.broadcast(piece, each + tail) for piece, each in zip(pieces, shapes)])
        whole = graph.make(join, args, shape + tail)
        forms.add(result, forms.term(columns, whole) if has_block else ((columns, None), (1.0, whole)), dtype)
    return result
