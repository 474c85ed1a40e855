"""Elementwise steps: fold their slopes into the weights of a form."""

from typing import Any

import numpy as np

from chunkdiff.compiler.operations import Formula
from chunkdiff.compiler.tangents.forms import ONE, Form, Forms, Weight
from chunkdiff.compiler.tangents.graph import Graph, joint_shape
from chunkdiff.modes.recording import Node, plain_product
from chunkdiff.modes.taped import Step
from chunkdiff.primitives import ELEMENTWISE, Traced, Value
from chunkdiff_kernels.native.chain import MAGNIFIES
from chunkdiff_kernels.rules import arithmetic

_MULTIPLY, _NEGATIVE, _POWER = (ELEMENTWISE[each] for each in (np.multiply, np.negative, np.power))
_CHAIN = Formula("chain")
# Folded slopes may underflow where direct mode's running product does not. Under blocks below this
# bound, that changes only tangents that are themselves next to the end of the range.
_BLOCK_BOUND = {8: 2.0**100, 4: 2.0**40}


def elementwise(forms: Forms, step: Step, operands: list[tuple[int, Form]]) -> Form:
    dtype, shares = step.out.dtype, []
    for operand, form in operands:
        same = step.args[operand].dtype == dtype
        shares.append(_share(forms, step, operand, form if same else converted(forms, form, dtype)))
    if len(shares) > 1 and step.primitive.rule.cancels:
        _watch_cancelling(forms, shares, dtype)
    result = shares[0]
    for share in shares[1:]:
        result = dict(result)
        for term in share.items():
            forms.add(result, term, dtype)
    return result


def converted(forms: Forms, form: Form, dtype: np.dtype) -> Form:
    cast = forms.graph.cast
    return {
        (c, cast(block, dtype)): (number, cast(node, dtype)) for (c, block), (number, node) in form.items()
    }


def watch_folding(graph: Graph, block: Node | None) -> None:
    if block is not None:
        graph.require_below(block, _BLOCK_BOUND[block.dtype.itemsize])


def _share(forms: Forms, step: Step, operand: int, form: Form) -> Form:
    graph, dtype, rule = forms.graph, step.out.dtype, step.primitive.rule
    gate_value, slope_value = step.primitive.factors(operand, step.args, step.out)
    if gate_value is None and slope_value is None:
        return form
    gate, slope = weight_of(graph, gate_value), weight_of(graph, slope_value)
    # An operand that is not finite makes the result so too, unless `scale` meets it with a zero, as the
    # cotangent of an unselected branch does. Any other slope may be infinite by itself.
    shows = rule.value is not arithmetic.scale and any(slope_value is each for each in (*step.args, step.out))
    product = np.multiply if shows else arithmetic.scale
    is_square = slope[1] is not None and slope[1].primitive is _POWER and _is_one(slope[1].args[1])
    watched = rule.replay and (gate[1] is not None or (slope[1] is not None and not is_square))
    one = graph.number(1.0, dtype)
    share = {}
    for key, (number, node) in form.items():
        if (node is not None) + (gate[1] is not None) + (slope[1] is not None) > 1:
            watch_folding(graph, key[1])
        if watched and (node is not None or (gate[1] is not None and slope[1] is not None)):
            # It gives NaN where range is lost, and the test of the result finds that.
            factors = (graph.cast(gate[1], dtype) or one, slope[1] or one, node or one)
            node = graph.make(_CHAIN, factors, joint_shape(*[each.shape for each in factors]))
        else:
            node = _through(graph, gate[1], node, arithmetic.gate, dtype)
            node = _through(graph, slope[1], node, product, dtype)
        number *= gate[0] * slope[0]
        share[key] = (number, node) if _is_modest(number) else (1.0, forms.node_of((number, node), dtype))
    return share


def _through(graph: Graph, factor: Node | None, node: Node | None, product: Any, dtype: np.dtype) -> Any:
    if factor is None or node is None:
        return graph.cast(factor or node, dtype)
    if factor.dtype.kind == "b":
        return graph.where(factor, node)
    return graph.apply(plain_product(product, (factor, node)), factor, node)


def weight_of(graph: Graph, factor: Value) -> Weight:
    """A factor with its modest constants and signs taken out."""
    if factor is None:
        return ONE
    if not isinstance(factor, Traced) and not np.ndim(factor) and _is_modest(number := float(factor)):
        return number, None
    number, node = 1.0, graph.compact(graph.recording.node_of(factor))
    if node.primitive is _NEGATIVE:
        number, node = -1.0, node.args[0]
    if node.primitive is _MULTIPLY:
        for constant, other in (node.args, node.args[::-1]):
            if constant.constant is not None and not constant.shape and _is_modest(float(constant.constant)):
                return number * float(constant.constant), other
    return number, node


def _is_one(node: Node) -> bool:
    return node.constant is not None and not node.shape and node.constant == 1


def _is_modest(number: float) -> bool:
    return 1 / MAGNIFIES <= abs(number) <= MAGNIFIES


def _watch_cancelling(forms: Forms, shares: list[Form], dtype: np.dtype) -> None:
    if any(map(forms.is_dense, shares)):
        shares[:] = [forms.densified(share, dtype) for share in shares]
    first, second = (dict(forms.parts(share, dtype)) for share in shares)
    for columns in first:
        if columns in second:
            forms.graph.suspect("cancels", first[columns], second[columns])
