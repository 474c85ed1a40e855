"""The rewrite of a syntax tree: each construct that may hide a dual from NumPy goes through a hook.

| written | becomes |
| --- | --- |
| `g(a)` | `resolve(g)(a)` |
| `a * b`, `-a`, `a *= b` | `Mult(a, b)`, `USub(a)`, `a = InPlaceMult(a, b)` |
| `o.name`, `o[k]` | `attribute(o, "name")`, `indexed(o)[k]` |
| `o.name = v`, `o[k] = v`, `o[k] *= v` | `stored(o).name = v`, `stored(o)[k] = v`, `updated(o)[k] *= v` |
| `a = np.zeros(n)` | `a = keep(np.zeros(n), site)` |

Everything is evaluated once and in Python's order, and every new node has the position of the old one.
"""

import ast
import itertools
import types
from collections.abc import Callable
from typing import Any, TypeVar

Hook = TypeVar("Hook", bound=Callable[..., Any])

HOOKS = types.ModuleType("chunkdiff hooks")
"""Rewritten code holds this as a constant, so its globals, locals and closure have no new names."""
PLACEHOLDER = "\0chunkdiff hooks"  # stands for HOOKS until the tree is compiled
OPERATORS = {
    "Add": "add",
    "Sub": "sub",
    "Mult": "mul",
    "Div": "truediv",
    "Pow": "pow",
    "MatMult": "matmul",
    "Mod": "mod",
}

_VERBATIM = {"annotation", "returns", "pattern", "type_params"}
_COMPUTED = (ast.Call, ast.BinOp, ast.UnaryOp)
_BINDING = (ast.Assign, ast.AnnAssign, ast.NamedExpr)
_HOLDING = (ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.keyword)
_PASSING = {(ast.Call, "args"), (ast.IfExp, "body"), (ast.IfExp, "orelse"), (ast.BoolOp, "values")}
_SITES = itertools.count()


def hook(function: Hook) -> Hook:
    setattr(HOOKS, function.__name__, function)
    return function


def rewritten(tree: ast.AST) -> Any:
    """A rewritten copy of `tree`. It is built from the leaves up, since generated sums can be very deep."""
    nodes = [tree]
    for node in nodes:
        for name, value in ast.iter_fields(node):
            if name not in _VERBATIM:
                children = value if isinstance(value, list) else [value]
                nodes += [child for child in children if isinstance(child, ast.AST)]
    copies: dict[ast.AST, Any] = {}
    constants: set[ast.AST] = set()  # left for the compiler to fold

    def placed(parent: ast.AST, field: str, child: Any) -> Any:
        if isinstance(child, list):
            return [placed(parent, field, each) for each in child]
        if field in _VERBATIM or not isinstance(child, ast.AST):
            return child
        return child if child in constants else _hooked(parent, field, copies[child])

    for node in reversed(nodes):
        if isinstance(node, (ast.Constant, ast.operator, ast.unaryop)) or (
            isinstance(node, (ast.BinOp, ast.UnaryOp)) and constants.issuperset(ast.iter_child_nodes(node))
        ):
            constants.add(node)
            continue
        fields = {name: placed(node, name, value) for name, value in ast.iter_fields(node)}
        copies[node] = ast.copy_location(type(node)(**fields), node)
    return copies[tree]


def _hooked(parent: ast.AST, field: str, node: Any) -> Any:
    """`node`, whose children are done, as it should stand in `field` of `parent`."""
    if isinstance(parent, ast.Call) and field == "func":
        return _call("resolve", node, node)
    if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
        node.value = _call("updated" if isinstance(parent, ast.AugAssign) else "stored", node, node.value)
        return node
    may_be_new_array = (
        isinstance(parent, _BINDING) and isinstance(node, (ast.Attribute, ast.Subscript))
    ) or (
        isinstance(node, _COMPUTED)
        and (isinstance(parent, _BINDING + _HOLDING) or (type(parent), field) in _PASSING)
    )
    new = _through_hook(node)
    return _call("keep", node, new, _constant(next(_SITES), node)) if may_be_new_array else new


def _through_hook(node: Any) -> Any:
    match node:
        case ast.BinOp(left, op, right) if type(op).__name__ in OPERATORS:
            return _call(type(op).__name__, node, left, right)
        case ast.UnaryOp(ast.USub(), operand):
            return _call("USub", node, operand)
        case ast.AugAssign(ast.Name(name) as target, op, value) if type(op).__name__ in OPERATORS:
            old = ast.copy_location(ast.Name(name, ast.Load()), target)
            update = _call(f"InPlace{type(op).__name__}", node, old, value)
            return ast.copy_location(ast.Assign([target], update), node)
        # The compiler mangles names that start with two underscores.
        case ast.Attribute(value, name, ast.Load()) if not name.startswith("__"):
            return _call("attribute", node, value, _constant(name, node))
        case ast.Subscript(value, _, ast.Load()):
            node.value = _call("indexed", node, value)
    return node


def _constant(value: Any, at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Constant(value), at)


def _call(name: str, at: ast.AST, *args: ast.expr) -> ast.expr:
    function = ast.Attribute(_constant(PLACEHOLDER, at), name, ast.Load())
    # Python reports a method call at the line where the method's name ends, so that must be the first line.
    function.lineno = function.end_lineno = at.lineno  # type: ignore[attr-defined]
    function.col_offset = function.end_col_offset = at.col_offset  # type: ignore[attr-defined]
    return ast.copy_location(ast.Call(function, list(args), []), at)
