"""Which names a code object can look up, read straight from its bytecode (`dis` is far slower)."""

import itertools
import sys
from functools import lru_cache
from opcode import cmp_op, hasname, opmap, opname
from types import CodeType
from typing import Any, NamedTuple

# These operations keep flags in the low bits of their argument.
_FLAG_BITS = {
    "LOAD_GLOBAL": 1,
    "LOAD_ATTR": int(sys.version_info >= (3, 12)),
    "LOAD_SUPER_ATTR": 2,
    "IMPORT_NAME": 2 * (sys.version_info >= (3, 15)),
    "COMPARE_OP": {(3, 11): 0, (3, 12): 4}.get(sys.version_info[:2], 5),
}
_PADDING = {opmap[name] for name in ("CACHE", "NOP", "PUSH_NULL", "PRECALL", "KW_NAMES") if name in opmap}
_NAMING = {opname[op] for op in hasname}
_SINGLE_LOADS = {"LITERAL", "LOAD_DEREF", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_FAST_CHECK", "LOAD_GLOBAL"}
# Syntax that reaches an attribute without naming it.
_IMPLIED = {
    "CONTAINS_OP": "__eq__",
    "STORE_ATTR": "__setattr__",
    "DELETE_ATTR": "__delattr__",
    "MATCH_CLASS": "__dict__",
}
BY_NAME = ("getattr", "hasattr")


class Names(NamedTuple):
    globals: tuple[str, ...]
    attributes: frozenset[str]
    imports: tuple[tuple[str, int], ...]  # module, and the number of leading dots
    unseeded: frozenset[str]  # names with any use other than a call on one integer literal, or variable
    seeded: frozenset[tuple[str, str, bool]]  # name, the variable that it is called on, and if that is global
    computing: frozenset[str]  # those of BY_NAME that are used in any way but with a literal name
    passed: frozenset[str]  # names with any use other than as the left side of `a.b` or `from a import b`


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """The names in `code` and in the functions, classes and comprehensions nested in it."""
    global_names, attributes, imports, unseeded = [], set(), [], set()
    seeded: set[tuple[str, str, bool]] = set()
    computing: set[str] = set()
    passed: set[str] = set()
    steps = _instructions(code)
    for i, (op, arg) in enumerate(steps):
        if op in _IMPLIED:
            attributes.add(_IMPLIED[op])
        if op == "COMPARE_OP" and cmp_op[arg] in ("==", "!="):
            attributes.add("__eq__")
        elif op == "IMPORT_NAME":
            imports.append((code.co_names[arg], steps[i - 2][1]))
            if steps[i - 1][1] is None:  # no names follow a `from`
                passed |= {code.co_names[arg], *code.co_names[arg].split(".")}
        elif op in _NAMING:
            name, (use, member) = code.co_names[arg], steps[i + 1]
            if use not in ("LOAD_ATTR", "LOAD_METHOD") or code.co_names[member].startswith("__"):
                passed.add(name)
            if "GLOBAL" in op or op.endswith("_NAME"):
                global_names.append(name)
                if name in BY_NAME and (literal := _literal_name(steps, i + 1)):
                    attributes.add(literal)
                    passed.add(literal)
                elif name in BY_NAME:
                    computing.add(name)
            else:
                attributes.add(name)
            source, which = _only_argument(steps[i + 1 : i + 4])
            if source == "LOAD_GLOBAL":
                seeded.add((name, code.co_names[which], True))
            elif source == "LOAD_DEREF" and which >= len({*code.co_varnames, *code.co_cellvars}):
                seeded.add(
                    (name, code.co_freevars[which - len({*code.co_varnames, *code.co_cellvars})], False)
                )
            elif source != "LITERAL" or type(which) is not int:
                unseeded.add(name)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            nested = names_in(constant)
            global_names += nested.globals
            attributes |= nested.attributes
            imports += nested.imports
            computing |= nested.computing
            passed |= nested.passed
            unseeded |= nested.unseeded | {name for name, _, is_global in nested.seeded if not is_global}
            seeded |= {each for each in nested.seeded if each[2]}
    return Names(
        tuple(dict.fromkeys(global_names)),
        frozenset(attributes),
        tuple(imports),
        frozenset(unseeded),
        frozenset(seeded),
        frozenset(computing),
        frozenset(passed),
    )


def _instructions(code: CodeType) -> list[tuple[str, Any]]:
    """Operations and their arguments. Each load of a literal becomes ("LITERAL", its value)."""
    steps: list[tuple[str, Any]] = []
    high = 0
    for number, low in zip(code.co_code[::2], code.co_code[1::2]):
        if number in _PADDING:
            high = 0
            continue
        op, arg, high = opname[number], high | low, 0
        if op == "EXTENDED_ARG":
            high = arg << 8
        elif op in ("LOAD_CONST", "LOAD_SMALL_INT"):
            steps.append(("LITERAL", code.co_consts[arg] if op == "LOAD_CONST" else arg))
        else:
            steps.append((op, arg >> _FLAG_BITS.get(op, 0)))
    return steps


def _only_argument(steps: list[tuple[str, Any]]) -> tuple[str, Any]:
    """The step that loads the one argument of a call, if these steps are such a call."""
    return steps[0] if steps[1:2] == [("CALL", 1)] or steps[2:] == [("CALL_KW", 1)] else ("", None)


def _literal_name(steps: list[tuple[str, Any]], start: int) -> str | None:
    """The name, if the steps from `start` are the call `(a.b, "name")` or `(a.b, "name", c.d)`."""
    arguments: list[tuple[str, Any]] = []
    for op, arg in itertools.islice(steps, start, None):
        if op in _SINGLE_LOADS:
            arguments.append((op, arg))
        elif op == "LOAD_ATTR" and arguments:
            arguments[-1] = op, arg
        else:
            is_call = (op, arg) == ("CALL", len(arguments)) and len(arguments) > 1
            source, name = arguments[1] if is_call else ("", None)
            return name if source == "LITERAL" and type(name) is str else None
    return None
