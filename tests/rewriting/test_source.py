"""Rewritten code means what the original means, whatever its syntax and wherever it came from."""

import ast
import dataclasses
import functools
import linecache
import math
import runpy
import subprocess
import sys
import traceback

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff import rewriting
from support import MODES, assert_close, jacobian_in

COS = math.cos(0.5)


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **options):
        return 2 * function(*args, **options)

    return wrapper


@doubled
@np.errstate(all="ignore")
def decorated(t, scale=3.0, *, shift=1.0):
    return scale * math.sin(t) + shift * t


class Base:
    def __init__(self, t):
        self.__hidden = math.sin(t)

    def value(self):
        return self.__hidden


class Derived(Base):
    def __init__(self, t):
        super().__init__(float(t))
        self.angle = t

    def value(self):
        return 2 * super().value()

    def __call__(self, t):
        return self.value() + math.sin(t)

    @property
    def angle(self):
        return math.sin(self._angle)

    @angle.setter
    def angle(self, t):
        self._angle = float(t)

    @functools.cached_property
    def height(self):
        return math.sin(self._angle)

    @classmethod
    def of(cls, t):
        return cls(cls.same(t))

    @staticmethod
    def same(t):
        return float(t)


@dataclasses.dataclass
class Pair:
    t: float

    def __post_init__(self):
        self.parts = np.array([math.sin(self.t), self.t])

    def __mul__(self, other):
        return Pair(float(self.t * other))

    __rmul__ = __mul__

    def __neg__(self):
        return Pair(-float(self.t))

    def __getitem__(self, i):
        return float(self.parts[i])


def with_nonlocal(t):
    total = 0.0

    def add(u):
        nonlocal total
        total += math.sin(u)

    def twice():
        yield from (math.sin(t) for _ in range(2))

    add(t)
    return total + sum(twice()) + sum({k: math.sin(t) for k in "ab"}.values())


def with_statements(t: float) -> float:
    match (-1, "a"):
        case (-1, str(letter)):
            y: float = math.sin(t)
    assert locals().keys() >= {"t", "y"}
    assert letter == "a"
    counts = {"a": 7}
    counts["a"] //= 2
    try:
        return y * counts["a"] * len(f"{math.sin(t):.1f}")
    finally:
        del counts["a"]


first, second = lambda t: math.sin(t), lambda t: 2 * math.sin(t)
CASES = {
    "first lambda": (first, COS),
    "second lambda": (second, 2 * COS),
    "builtin": (math.sin, COS),
    "decorators and defaults": (decorated, 6 * COS + 2),
    "partial": (functools.partial(decorated, shift=0.0), 6 * COS),
    "super and mangling": (lambda t: Derived(t).value(), 2 * COS),
    "instance": (Derived(1.0), COS),
    "bound method": (Derived(1.0).__call__, COS),
    "properties": (lambda t: Derived.of(t).angle + Derived(t).height, 2 * COS),
    "dataclass": (lambda t: Pair(t)[0], COS),
    "operators": (lambda t: (-(t * Pair(1.0)) * -1)[0], COS),
    "closures and generators": (with_nonlocal, 5 * COS),
    "statements": (with_statements, 9 * COS),
}


@pytest.mark.parametrize("name", CASES)
def test_language(name):
    f, expected = CASES[name]
    assert_close(cd.derivative(f, 0.5), expected)
    assert rewriting.rewrite(f)(0.5) == f(0.5)


SCALE = 1.0


@pytest.mark.parametrize("mode", MODES)
def test_globals_and_cells_are_the_real_ones(mode, monkeypatch):
    def f(t):
        return SCALE * factor * math.sin(t)

    for scale, factor in ((1.0, 1.0), (2.0, 3.0)):
        monkeypatch.setitem(globals(), "SCALE", scale)
        assert_close(jacobian_in(mode, f, np.array(0.5)), scale * factor * COS)


def test_code_that_works_is_not_rewritten_and_other_code_fails_only_once():
    runs = []

    def works(t):
        return np.sin(t)

    def bypasses(t):
        runs.append(t)
        return math.sin(t)

    for f in (works, bypasses, bypasses):
        cd.derivative(f, 0.5)
    assert rewriting.current(works) is works
    assert len(runs) == 3


def test_a_swallowed_error_still_leads_to_rewriting():
    def f(t):
        try:
            return float(t) * t
        except TypeError:
            return t

    assert cd.derivative(f, 3.0) == 6


def test_tracebacks_point_at_the_users_lines():
    def f(t):
        y = math.sin(t)
        return max(
            y,
            {}["missing"],
        )

    with pytest.raises(KeyError) as caught:
        cd.derivative(f, 0.5)
    frame = traceback.extract_tb(caught.tb)[-1]
    assert (frame.filename, frame.name, frame.line) == (__file__, "f", '{}["missing"],')


def test_an_edited_file_is_refused_until_it_is_loaded_again(tmp_path):
    path = tmp_path / "model.py"
    path.write_text("import math\ndef f(t):\n    return 2 * math.sin(t)\n")
    old = runpy.run_path(path.as_posix())["f"]
    path.write_text("import math\ndef f(t):\n    return 3 * math.sin(t)\n")
    with pytest.raises(TypeError, match="edited"):
        cd.derivative(old, 0.0)
    path.write_text("import math\ndef f(t):\n    return 40 * math.sin(t)\n")
    assert cd.derivative(runpy.run_path(path.as_posix())["f"], 0.0) == 40


def test_no_source_gives_the_mend():
    with pytest.raises(TypeError, match=r"(?s)`np.sin` for `math.sin`.*no source"):
        cd.derivative(eval("lambda t: math.sin(t)"), 0.5)


def test_a_notebook_cell(monkeypatch):
    # As IPython does: keep the text in linecache, and compile one statement at a time.
    name, text = "<cell-1>", "import math\ndef f(t):\n    return math.sin(t)\n"
    monkeypatch.setitem(linecache.cache, name, (len(text), None, text.splitlines(True), name))
    namespace = {"__name__": "__main__"}
    for statement in ast.parse(text).body:
        exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    assert_close(cd.derivative(namespace["f"], 0.5), COS)


def test_a_command_line():
    text = "import math, chunkdiff as cd; print(cd.derivative(lambda t: 2 * math.sin(t), 0.0))"
    assert subprocess.check_output([sys.executable, "-c", text, "extra"], text=True).strip() == "2.0"


def test_a_long_generated_sum(tmp_path):
    path = tmp_path / "generated.py"
    path.write_text("from math import *\ndef f(t):\n    return " + " + ".join(["sin(t)"] * 400))
    assert cd.derivative(runpy.run_path(path.as_posix())["f"], 0.0) == 400
