"""Writes supported.md from the handlers and the rule table. Run `python docs/supported.py`."""

import importlib
import inspect
import textwrap
from pathlib import Path

import numpy as np
from numpy.testing import overrides

from chunkdiff.face.methods import MEMBERS
from chunkdiff.face.registry import HANDLERS
from chunkdiff_kernels.rules import RULES

PAGE = Path(__file__).with_suffix(".md")
VERSION = "NumPy {}.{}".format(*np.__version__.split(".")[:2])
MODULES = (
    "numpy",
    "numpy.linalg",
    "numpy.fft",
    "numpy.lib.scimath",
    "numpy.lib.stride_tricks",
    "scipy.linalg",
    "scipy.special",
)

INTRODUCTION = f"""# Supported functions

Everything here takes duals with NumPy's values, shapes, dtypes and views, in every mode. Any other
function raises a `TypeError` that names it, unless none of its operands has a derivative;
`chunkdiff.custom_rule` gives it one. Complex values raise too.

`python docs/supported.py` writes this page from the code. These are the names of {VERSION}.
"""

DIFFERENCES = """## Conventions and differences from NumPy

| function | with a dual |
| --- | --- |
| `max`, `min` and their `nan` forms | tied entries share the derivative equally |
| `sort`, `median`, `quantile` | tied entries keep their order, and each its own derivative; `q` is a constant |
| `unique` | each value has the derivative of its first occurrence |
| `interp` | at a knot, the slope of the segment to its right; at the last knot, to its left |
| `clip` | slope 0 at either bound |
| `round`, `floor`, `astype(int)` | slope 0 |
| `polymul`, `polydiv` | a leading zero that has a derivative is kept |
| `item`, `tolist` | give dual scalars, which promote as `np.float64` does |
| `empty`, `empty_like` | give zeros |
| `array`, `asarray`, `zeros`, `full` and other constructors | NumPy hands them over only with `like=x`; inside a differentiated function, chunkdiff rewrites the call |
| `pad` | every named mode, but no function as the mode |
| `roots` | real, simple roots only |
| `eig`, `eigvals` | real eigenvalues only |
| `sqrtm` | no eigenvalue may be negative or 0 |
| `histogram` | `bins` is a count or the edges |
| `poly`, `trim_zeros` | vectors only |
| `nonzero`, `unique`, `piecewise`, `bincount`, boolean indexing | a compiled function records again when the entries that they pick change |
"""  # noqa: E501

UFUNCS = """## Ufunc keywords and methods

Ufuncs take `out`, `where`, `dtype`, `casting` and `order`, and have `reduce`, `accumulate`,
`reduceat`, `outer` and `at`. `signature` and `axes` raise.
"""


def listing(names):
    return textwrap.fill(", ".join(f"`{name}`" for name in sorted(names, key=str.lower)), 100) + "\n"


def public(module):
    """The callables of a module by name, aliases included."""
    members = vars(importlib.import_module(module))
    return {
        name: each for name, each in members.items() if name[0] != "_" and callable(each) and each.__hash__
    }


def refused_keywords(function):
    ours = inspect.signature(HANDLERS[function]).parameters
    if any(each.kind is each.VAR_KEYWORD for each in ours.values()):
        return []
    theirs = inspect.signature(function).parameters.values()
    named = [each.name for each in theirs if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    return [name for name in named if name not in (*ours, "out", "like")]


def section(module):
    members = public(module)
    supported = {name: each for name, each in members.items() if each in HANDLERS}
    in_table = {name for name, each in supported.items() if each in RULES and isinstance(each, np.ufunc)}
    parts = [f"## `{module}`\n"]
    if in_table:
        parts += ["From the rule table:\n", listing(in_table), "Composed from primitives:\n"]
    parts.append(listing(supported.keys() - in_table))
    dispatching = {name: f for name, f in members.items() if overrides.allows_array_function_override(f)}
    refused = {name: refused_keywords(f) for name, f in sorted(dispatching.items()) if name in supported}
    if keywords := [f"{name}({keyword}=)" for name in refused for keyword in refused[name]]:
        parts += ["Keywords that raise:\n", listing(keywords)]
    if missing := dispatching.keys() - supported.keys():
        parts += ["Without a rule:\n", listing(missing)]
    return "\n".join(parts)


def page():
    members = "## Methods and attributes of `ndarray`\n\n" + listing([*MEMBERS, "dtype", "ndim", "size"])
    return "\n".join([INTRODUCTION, *map(section, MODULES), members, UFUNCS, DIFFERENCES])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
