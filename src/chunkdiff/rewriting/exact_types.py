"""Finding tests such as `type(x) is np.ndarray`, which a dual fails with no error to ask for rewriting."""

import dis
import functools
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from chunkdiff.captures.bytecode import names_in
from chunkdiff.captures.libraries import is_trusted

_MOST_FUNCTIONS = 100
_COMPARING = {"COMPARE_OP", "CONTAINS_OP", "IS_OP"}


def compares_exact_types(f: Any) -> bool:
    """Whether `f` has such a test, or a function that it names does. The search is short and may miss one."""
    functions = list(dict.fromkeys(_functions_of(f, frozenset())))
    for function in functions:
        if _compares_a_type(function.__code__):
            return True
        names = names_in(function.__code__)
        things = [function.__globals__.get(name) for name in names.globals]
        things += [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
        for thing in (*things, f.__self__ if type(f) is MethodType else f):
            found = _functions_of(thing, names.attributes)
            functions += [
                each for each in found if each not in functions and len(functions) < _MOST_FUNCTIONS
            ]
    return False


def _functions_of(thing: Any, attributes: frozenset[str]) -> Iterator[FunctionType]:
    """The user's functions that `thing` is, or has under one of these names."""
    while type(thing) in (MethodType, functools.partial):
        thing = thing.__func__ if type(thing) is MethodType else thing.func
    kind = type(thing)
    if kind is FunctionType:
        members = [thing]
    elif kind is ModuleType:
        members = [vars(thing).get(name) for name in attributes]
    else:
        classes = thing.__mro__ if issubclass(kind, type) else kind.__mro__
        names = (*attributes, "__call__", "__init__") if issubclass(kind, type) else (*attributes, "__call__")
        members = [vars(each).get(name) for each in classes[:-1] for name in names]
    for member in members:
        if type(member) is FunctionType and not is_trusted(member.__globals__.get("__name__")):
            yield member


def _compares_a_type(code: CodeType) -> bool:
    if any(_compares_a_type(each) for each in code.co_consts if type(each) is CodeType):
        return True
    if "type" not in code.co_names:
        return False
    steps = [(step, step.positions and step.positions.lineno) for step in dis.get_instructions(code)]
    lines = {line for step, line in steps if (step.opname, step.argval) == ("LOAD_GLOBAL", "type")}
    return any(step.opname in _COMPARING and line in lines for step, line in steps)
