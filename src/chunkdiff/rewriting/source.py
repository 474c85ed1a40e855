"""From a code object to its rewritten twin, by way of source text that provably compiles to it."""

import __future__

import ast
import copy
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from chunkdiff.rewriting import syntax

_FUTURE_FLAGS = __future__.annotations.compiler_flag
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

# Both are keyed by identity, since hashing code is slow. Each entry of the first keeps its key alive.
_TWINS: dict[int, tuple[CodeType, CodeType]] = {}
_OBSTACLES: dict[int, str] = {}


def twin(function: FunctionType) -> FunctionType:
    """`function` with rewritten code and the same globals, cells and defaults; failing that, itself."""
    code = function.__code__
    new_code = (_TWINS.get(id(code)) or _learn(code, function.__globals__))[1]
    if new_code is code:
        return function
    new = FunctionType(new_code, function.__globals__, None, function.__defaults__, function.__closure__)
    new.__kwdefaults__ = function.__kwdefaults__
    return new


def obstacle(code: CodeType) -> str | None:
    """Why `code` was not rewritten, if that was tried."""
    return _OBSTACLES.get(id(code))


def _learn(code: CodeType, namespace: dict[str, Any]) -> tuple[CodeType, CodeType]:
    new, reason = None, "Python kept no source for it; define it in a file or a notebook cell"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the user saw them when the file was first compiled
        for text in filter(None, _texts(code, namespace)):
            try:
                new = _rewrite(code, text)
            except RecursionError:
                reason = "its expressions are nested too deeply"
                break
            except (SyntaxError, ValueError):
                pass
            if new is not None:
                break
            reason = "its source is not what it was compiled from; if the file was edited, import it again"
    if new is None:
        _OBSTACLES[id(code)] = reason
    return _TWINS.setdefault(id(code), (code, new or code))


def _texts(code: CodeType, namespace: dict[str, Any]) -> Iterator[str]:
    """Texts that `code` may have come from."""
    if code.co_filename == "<string>":
        if namespace.get("__name__") == "__main__" and sys.argv[:1] == ["-c"]:
            yield sys.orig_argv[-len(sys.argv)]
        return
    yield "".join(linecache.getlines(code.co_filename, namespace))
    linecache.checkcache(code.co_filename)  # the module may have been edited and reloaded
    yield "".join(linecache.getlines(code.co_filename, namespace))


@functools.lru_cache(16)
def _parse(text: str) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """A file's statements, and one that imports every name that the file imports at its top level."""
    module = ast.parse(text)
    nodes: list[ast.AST] = [module]
    for node in nodes:
        nodes += [
            child for child in ast.iter_child_nodes(node) if not isinstance(child, (*_SCOPES, ast.expr))
        ]
    names = {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    return module.body, ast.parse("\n".join(f"import {name}" for name in names - {"*"})).body


def _around(line: int, body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that span `line`. A class stays, for mangling and `super()`, less its other members."""
    found = []
    for statement in body:
        first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
        if first <= line <= (statement.end_lineno or line):
            if isinstance(statement, ast.ClassDef):
                statement = copy.copy(statement)
                statement.body = _around(line, statement.body) or statement.body
            found.append(statement)
    return found


def _rewrite(code: CodeType, text: str) -> CodeType | None:
    body, imports = _parse(text)
    statements = _around(code.co_firstlineno, body)

    def codes(body: list[ast.stmt]) -> list[CodeType]:
        flags = code.co_flags & _FUTURE_FLAGS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return _nested(compile(ast.Module(body, []), code.co_filename, "exec", flags, dont_inherit=True))

    # Calls on imported names compile differently, and a notebook compiles each statement without the others.
    for context in (imports, []):
        originals = codes(context + statements)
        position = next((i for i, each in enumerate(originals) if _same(each, code, statements)), None)
        if position is not None:
            twins = codes(syntax.rewritten(ast.Module(statements, [])).body)
            is_paired = [_outline(each) for each in twins] == [_outline(each) for each in originals]
            return _with_hooks(twins[position]) if is_paired else None
    return None


def _nested(code: CodeType) -> list[CodeType]:
    found = [code]
    for each in found:
        found += [constant for constant in each.co_consts if isinstance(constant, CodeType)]
    return found[1:]


def _outline(code: CodeType) -> tuple[Any, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_varnames[: code.co_argcount]


def _same(compiled: CodeType, code: CodeType, statements: list[ast.stmt]) -> bool:
    if compiled == code:
        return True
    if _outline(compiled) != _outline(code) or not any(
        "@pytest_ar" in each.co_names for each in (code, *_nested(code))
    ):
        return False
    # pytest compiles its own version of each `assert`, so compare the rest.
    asserts = [node for each in statements for node in ast.walk(each) if isinstance(node, ast.Assert)]
    lines = {line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    return _steps(compiled, lines) == _steps(code, lines)


def _steps(code: CodeType, skipped_lines: set[int]) -> list[Any]:
    steps: list[Any] = []
    for step in dis.get_instructions(code):
        if step.positions and step.positions.lineno not in skipped_lines and step.opname != "EXTENDED_ARG":
            if isinstance(step.argval, CodeType):
                steps.append(_steps(step.argval, skipped_lines))
            else:
                is_jump = step.opcode in dis.hasjrel
                steps.append((step.opname, step.positions, None if is_jump else repr(step.argval)))
    return steps


def _with_hooks(code: CodeType) -> CodeType:
    def filled(constant: Any) -> Any:
        if isinstance(constant, CodeType):
            return _with_hooks(constant)
        return syntax.HOOKS if isinstance(constant, str) and constant == syntax.PLACEHOLDER else constant

    new = code.replace(co_consts=tuple(map(filled, code.co_consts)))
    _TWINS[id(new)] = new, new
    return new
