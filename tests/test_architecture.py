"""Imports point down, and form no cycle."""

import ast
import graphlib
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Ground first. A part of `chunkdiff` that is not listed is an edge, on top of them all.
FLOORS = [
    ["chunkdiff_kernels"],
    ["chunkdiff.errors"],
    ["chunkdiff.primitives", "chunkdiff.captures"],
    ["chunkdiff.modes"],
    ["chunkdiff.sparsity", "chunkdiff.face"],
    ["chunkdiff.rewriting"],
    ["chunkdiff.operators"],
    ["chunkdiff.compiler"],
]
MODULES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("src", "kernels")
    for path in sorted((ROOT / top).rglob("*.py"))
}


def imported_by(module):
    """Our modules that `module` imports anywhere, inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            package = module if MODULES[module].stem == "__init__" else module.rpartition(".")[0]
            source = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{source}.{alias.name}" for alias in node.names]
            found |= {name if name in MODULES else source for name in names}
    return found & MODULES.keys()


def floor_of(module):
    numbers = (i for i, parts in enumerate(FLOORS) for part in parts if f"{module}.".startswith(f"{part}."))
    return next(numbers, len(FLOORS))


@pytest.mark.parametrize("floor", range(len(FLOORS)), ids=[parts[0] for parts in FLOORS])
def test_imports_point_down(floor):
    modules = [module for module in MODULES if floor_of(module) == floor]
    assert modules
    assert not [
        (module, other) for module in modules for other in imported_by(module) if floor_of(other) > floor
    ]


def test_no_cycles():
    order = graphlib.TopologicalSorter({module: imported_by(module) for module in MODULES}).static_order()
    assert set(order) == MODULES.keys()


def test_slow_libraries_load_on_first_use():
    script = "import sys, chunkdiff; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"matplotlib", "mpmath", "scipy.optimize", "scipy.sparse", "tqdm"} & set(loaded.split())
