"""The oracle is the function itself: an edit that alters its result must show in the snapshot."""

import sys
import textwrap
import types

import numpy as np
import pytest

from chunkdiff.captures import Snapshot, Unwatchable, under_watch

PRELUDE = """
import array, collections, contextvars, copy, dataclasses, enum, functools, itertools, logging, operator
import os, random, secrets, sys, threading, types, weakref
import numpy as np
import scipy.interpolate, scipy.sparse, scipy.sparse.linalg, scipy.special, scipy.stats
W = np.arange(1.0, 10.0).reshape(3, 3)
s = 2.0
class Base:
    gain = 1.0
    def __call__(self, x): return self.forward(x) * self.gain
class Model(Base):
    def __init__(self):
        self.scale, self.W, self.history = 2.0, W.copy(), []
        self.data = np.random.default_rng().normal(size=50)
    @property
    def double(self): return 2 * self.scale
    @staticmethod
    def shift(): return s
    def forward(self, x): return np.tanh(self.W @ x / 50) * self.double + self.shift()
    def fit(self): self.history.append(np.random.default_rng().normal())
m = Model()
@dataclasses.dataclass
class Params:
    a: float
    b: float
p = Params(1.0, 2.0)
config = types.ModuleType("config"); config.scale = 2.0; config.other = 1
"""
X = np.array([0.1, 0.2, 0.3])


def program(source):
    namespace = {"__name__": "users_program"}
    exec(PRELUDE + textwrap.dedent(source), namespace)
    return namespace


def holds(snapshot):
    """The check that a compiled call makes."""
    return snapshot.bindings_hold() and all(
        (live.shape, live.dtype, live.tobytes()) == (copy.shape, copy.dtype, copy.tobytes())
        for live, copy in snapshot.arrays
    )


EDITS = [
    ("f = lambda x: W @ x", "W -= 1"),
    ("f = lambda x: W @ x", "W = W + 1"),
    ("f = lambda x: W.sum(0)[0] * x", "W.resize((9, 1), refcheck=False)"),
    ("V = W.T; f = lambda x: V @ x", "W[0, 1] = 0"),
    ("V = W[:, 1]; f = lambda x: V * x", "W[0, 1] = 0"),
    ("B = np.ones((3, 99)); V = B[:, 1]; f = lambda x: V * x", "B[0, 1] = 0"),
    ("V = np.broadcast_to(W[0], (3, 3)); f = lambda x: V @ x", "W[0, 1] = 0"),
    ("g = lambda: s\nf = lambda x: [g() * v for v in x]", "s = 3.0"),
    ("f = (lambda c: lambda x: c * x)(2.0)", "f.__closure__[0].cell_contents = 3.0"),
    ("def f(x, c=2.0): return c * x", "f.__defaults__ = (3.0,)"),
    ("def f(x, *, c=2.0): return c * x", "f.__kwdefaults__['c'] = 3.0"),
    ("def f(x): return f.c * x\nf.c = 2.0", "f.c = 3.0"),
    ("f = lambda x: x", "f.__code__ = (lambda x: -x).__code__"),
    ("f = lambda x: abs(x)", "abs = np.exp"),
    ("def f(x):\n class C: c = s\n return C.c * x", "s = 3.0"),
    ("del Model, m; f = lambda x: globals()['s'] * x", "s = 3.0"),
    ("f = m", "m.scale = 3.0"),
    ("f = m.forward", "m.W[0] = 0"),
    ("f = m", "s = 3.0"),
    ("d = vars(p); f = lambda x: d['b'] * p.a * x", "p.b = 3.0"),
    ("d = vars(p); f = lambda x: p.a * d['b'] * x", "p.b = 3.0"),
    ("def f(x):\n v = random.random(); random.seed(0); return v * x", "random.random()"),
    ("f = m", "Base.gain = 3.0"),
    ("f = m", "Model.gain = 3.0"),
    ("f = m", "m.gain = 3.0"),
    ("f = m", "Model.__call__ = lambda self, x: x"),
    ("f = m", "m.__dict__ = {**vars(m), 'scale': 3.0}"),
    ("f = m", "m.__class__ = type('Other', (Model,), {'gain': 3.0})"),
    ("class C(Model):\n def forward(self, x): return super().forward(x)\nf = C()", "f.scale = 3.0"),
    ("class C:\n def __init__(self): self.c = s\nf = lambda x: C().c * x", "s = 3.0"),
    ("class C:\n k = 2\n @classmethod\n def g(c, x): return c.k * x\nf = C.g", "C.k = 3"),
    ("class C: __slots__ = ('c', 'd')\no = C(); o.c = 2; f = lambda x: o.c * x", "o.c = 3"),
    ("class C:\n def sum(self, **_): return s\no = C(); f = lambda x: np.sum(o) * x", "s = 3.0"),
    ("class E(enum.Enum): A = [1.0]\ne = E.A; f = lambda x: e.value[0] * x", "e.value[0] = 3.0"),
    ("f = lambda x: getattr(p, 'ab'[0]) * x", "p.a = 3.0"),
    ("f = lambda x: hasattr(p, 'c') * x", "p.c = 3.0"),
    ("f = lambda x: getattr(p, 'c', p.a) * x", "p.c = 3.0"),
    ("f = lambda x: getattr(p, 'a' if x is None else 'b') * x", "p.b = 3.0"),
    ("n = 'b'; f = lambda x: getattr(p, n, 'a') * getattr(p, 'a') * x", "p.b = 3.0"),
    ("n = 'b'; g = lambda: getattr(p, n); f = lambda x: getattr(p, 'a') * g() * x", "p.b = 3.0"),
    ("f = lambda x: getattr(p, 'a') * x", "getattr = lambda o, name: 3.0"),
    ("f = lambda x: sum(vars(p).values()) * x", "p.b = 3.0"),
    ("f = lambda x: sum(p.__dict__.values()) * x", "p.c = 3.0"),
    ("f = lambda x: sum(dataclasses.astuple(p)) * x", "p.b = 3.0"),
    ("g = operator.attrgetter('b'); f = lambda x: g(p) * x", "p.b = 3.0"),
    ("q = Params(1.0, 2.0); f = lambda x: (p == q) * x", "p.b = 3.0"),
    ("def f(x):\n match p:\n  case Params(u, v): return v * x", "p.b = 3.0"),
    ("o = types.SimpleNamespace(c=2.0); f = lambda x: o.c * x", "o.c = 3.0"),
    ("o = threading.local(); o.c = 2.0; f = lambda x: o.c * x", "o.c = 3.0"),
    ("o = collections.namedtuple('N', 'w')(W); f = lambda x: o.w @ x", "W += 1"),
    ("o = contextvars.ContextVar('o', default=2); f = lambda x: o.get() * x", "o.set(3)"),
    ("o = weakref.ref(p); f = lambda x: o().a * x", "p.a = 3.0"),
    ("f = functools.partial(np.dot, W)", "W += 1"),
    ("f = W.dot", "W += 1"),
    ("f = W.__matmul__", "W += 1"),
    ("f = functools.partial(lambda x, c: c * x, c=2.0)", "f.keywords['c'] = 3.0"),
    ("g = functools.lru_cache(lambda: [2.0]); g(); f = lambda x: g()[0] * x", "g()[0] = 3.0"),
    ("g = functools.cache(lambda: s); g(); f = lambda x: g() * x", "s = 3.0; g.cache_clear()"),
    ("f = np.vectorize(lambda v: s * v); f(1.0)", "s = 3.0"),
    ("f = np.frompyfunc(lambda v: s * v, 1, 1)", "s = 3.0"),
    ("f = np.errstate(all='ignore')(lambda x: s * x)", "s = 3.0"),
    ("o = {'a': [1.0, (W,)]}; f = lambda x: o['a'][1][0] @ x", "W += 1"),
    ("o = {'a': 1.0}; f = lambda x: o.get('a', 0) * x", "o['b'] = o.pop('a')"),
    ("o = collections.OrderedDict(a=1, b=2); f = lambda x: [*o.values()][0] * x", "o.move_to_end('a')"),
    ("o = collections.UserDict(a=1); f = lambda x: o['a'] * x", "o['a'] = 2"),
    ("d = {'a': 1}; o = d.values(); f = lambda x: sum(o) * x", "d['a'] = 2"),
    ("o = [1.0]; f = lambda x: sum(o) * x", "o.append(1.0)"),
    ("o = {1.0}; f = lambda x: sum(o) * x", "o.clear(); o.add(2.0)"),
    ("o = collections.deque([1, 2]); f = lambda x: o[0] * x", "o.rotate()"),
    ("o = np.array([p, None]); f = lambda x: o[0].a * x", "p.a = 3.0"),
    ("o = np.array([2.0, None]); f = lambda x: o[0] * x", "o[0] = 3.0"),
    ("o = array.array('d', [1.0]); f = lambda x: sum(o) * x", "o.append(1.0)"),
    ("o = bytearray(b'a'); f = lambda x: o[0] * x", "o[0] = 1"),
    ("o = np.ones(2, 'f8,f8')[0]; f = lambda x: o[0] * x", "o[0] = 3"),
    ("o = np.ma.array([1.0, 2.0]); f = lambda x: o.sum() * x", "o[0] = np.ma.masked"),
    ("o = scipy.sparse.csr_array(W); f = lambda x: o @ x", "o.data[0] = 5"),
    ("o = scipy.sparse.lil_array(W); f = lambda x: o @ x", "o[0, 0] = 5"),
    ("f = scipy.sparse.linalg.aslinearoperator(W)", "W += 1"),
    (
        "class C:\n shape, dtype = (3, 3), float\n def matvec(self, x): return s * x\n"
        "o = C(); f = lambda x: scipy.sparse.linalg.aslinearoperator(o) @ x",
        "s = 3.0",
    ),
    ("f = scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4])", "f.c[-1] += 1"),
    ("f = scipy.interpolate.interp1d([0, 1], [0.0, 1.0])", "f.y[1] = 2"),
    ("f = np.poly1d([1.0, 2.0])", "f[0] = 3"),
    ("f = np.polynomial.Polynomial([1.0, 2.0])", "f.coef[0] = 3"),
    ("o = scipy.stats.norm(scale=2); f = lambda x: o.pdf(x)", "o.kwds['scale'] = 3"),
    ("f = lambda x: config.scale * x", "config.scale = 3.0"),
    ("f = lambda x: getattr(config, 'sc' + 'ale') * x", "config.scale = 3.0"),
    *[
        (
            f"top = types.ModuleType('top'); top.sub = p.sub = config; n = 'scale'\nf = lambda x: {use} * x",
            "config.scale = 3.0",
        )
        for use in (
            "getattr(top.sub, n)",
            "vars(config)[n]",
            "config.__dict__[n]",
            "getattr(getattr(top, 'sub'), n)",
            "top.sub.other * getattr(getattr(top, 'su' + n[:0] + 'b'), n)",
            "p.sub.other * getattr(getattr(p, 'su' + n[:0] + 'b'), n)",
            "config.other * getattr([config][0], n)",
        )
    ],
    ("r = np.random.default_rng(0); f = lambda x: copy.deepcopy(r).random() * x", "r.random()"),
]


@pytest.mark.parametrize(("source", "edit"), EDITS)
def test_an_edit_that_alters_the_result_is_seen(source, edit):
    namespace = program(source)
    f = namespace["f"]
    f(X)  # Libraries fill caches on first use.
    snapshot = Snapshot(f)
    before = f(X)
    assert holds(snapshot)
    assert snapshot.change() is None
    exec(edit, namespace)
    assert not holds(snapshot)
    assert snapshot.change()
    assert not np.array_equal(f(X), before)


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        ("f = m", "m.fit(); m.data += 1; m.note = 1; W += 1"),
        ("f = lambda x: scipy.stats.norm.pdf(scipy.special.erf(m(x)))", "m.fit()"),
        ("o = scipy.sparse.csr_array(W); f = lambda x: o @ m(x)", "m.fit()"),
        ("f = lambda x: p.a * x", "p.b = 3.0"),
        ("f = lambda x: getattr(p, 'a', None) * hasattr(m.W, 'shape') * x", "p.b = 3.0"),
        ("class C: __slots__ = ('c', 'd')\no = C(); o.c = 2; f = lambda x: o.c * x", "o.d = 3"),
        ("f = lambda x: config.scale * x", "config.other = 3"),
        ("n = 'a'; f = lambda x: config.scale * getattr(p, n) * x", "config.other = 3"),
        ("r = np.random.default_rng(0); f = lambda x: x if r else r.random()", "r.random()"),
        ("f = lambda x: np.random.default_rng(0).random() * x", "np.random.rand()"),
        ("f = lambda x: np.random.RandomState(seed=1000).rand() * x", "np.random.rand()"),
        ("from numpy.random import default_rng\nf = lambda x: default_rng(0).random() * x", "s = 1"),
        (
            "log, lock = logging.getLogger('a'), threading.Lock()\n"
            "def f(x):\n with lock: log.debug('x'); print(end='', file=sys.stderr)\n return m(x)",
            "log.setLevel(30); m.fit()",
        ),
    ],
)
def test_unrelated_edits_do_not_matter(source, edit):
    namespace = program(source)
    snapshot = Snapshot(namespace["f"])
    before = namespace["f"](X)
    assert snapshot.change() is None
    exec(edit, namespace)
    assert holds(snapshot)
    np.testing.assert_array_equal(namespace["f"](X), before)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("def f(x):\n global s; s += 1", "global 's'"),
        ("def f(x):\n global fresh; fresh = 1", "global 'fresh'"),
        ("def f(x):\n global s; del s", "global 's'"),
        ("def f(x): W[0] += 1", "global 'W'"),
        ("def f(x): m.scale += 1", "attribute 'scale' of Model"),
        ("def f(x): m.last = x", "attribute 'last' of Model"),
        ("def f(x): m.history.append(x)", "attribute 'history' of Model"),
        ("f = lambda x: np.random.rand()", "random state"),
        ("from numpy.random import normal\nf = lambda x: normal()", "random state"),
        ("def f(x):\n from numpy.random import normal\n normal()", "random state"),
        ("f = lambda x: random.random()", "random state"),
        ("f = lambda x: scipy.stats.norm.rvs()", "random state"),
        ("from scipy.sparse import rand\nf = lambda x: rand(3, 3, 0.5)", "random state"),
        ("r = np.random.default_rng(0); f = lambda x: r.normal()", "random state of global 'r'"),
        ("r = np.random.default_rng(0); f = lambda x: r.spawn(1)", "random state"),
        ("g = np.random.default_rng(0).normal; f = lambda x: g()", "random state"),
        ("r = np.random.PCG64(0); f = lambda x: np.random.Generator(r).normal()", "random state"),
        ("r = np.random.RandomState(0); r.randn(); f = lambda x: r.randn()", "random state"),
        ("r = random.Random(0); f = lambda x: r.random()", "random state"),
    ],
)
def test_a_function_that_changes_its_own_state_is_named(source, name):
    f = program(source)["f"]
    snapshot = Snapshot(f)
    assert snapshot.change() is None
    f(X)
    assert name in snapshot.change()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("f = lambda x: np.random.default_rng().random()", "literal seed"),
        ("f = lambda x: np.random.default_rng(None).random()", "literal seed"),
        ("f = lambda x: (np.random.default_rng(0), np.random.default_rng())", "literal seed"),
        ("def f(x, make=np.random.default_rng): make()", "literal seed"),
        ("f = lambda x: np.random.Generator(np.random.PCG64())", "literal seed"),
        ("f = lambda x: random.Random().random()", "literal seed"),
        ("f = lambda x: os.urandom(1)", "fresh random"),
        ("f = lambda x: secrets.randbelow(9)", "fresh random"),
        ("f = lambda x: secrets.randbits(9)", "fresh random"),
        ("r = random.SystemRandom(); f = lambda x: r.random()", "fresh random"),
        ("f = lambda x: scipy.stats.qmc.Sobol(1).random()", "fresh random"),
        ("it = itertools.count(); f = lambda x: next(it)", "iterator"),
        ("it = (v for v in W); f = lambda x: next(it)", "iterator"),
        ("g = iter([1, 2]).__next__; f = lambda x: g()", "iterator"),
        ("f = lambda x: eval('s')", "any state"),
        ("f = lambda x: sys.modules['a'].b", "any module"),
        ("o = weakref.proxy(p); f = lambda x: o.a", "proxy"),
        ("o = [0.0] * 10**6; f = lambda x: o[0]", "too much data"),
        ("o = [[] for _ in range(10**5)]; f = lambda x: o[0]", "too many objects"),
    ],
)
def test_state_that_cannot_be_checked_is_refused(source, reason):
    f = program(source)["f"]
    with pytest.raises(Unwatchable, match=reason):
        Snapshot(f)


def test_arrays_are_listed_once_with_private_copies_in_their_own_order():
    namespace = program("W = W + 0; F = W.copy('F'); o = [F, W, W[:, ::2]]; f = lambda x: (W, F, o)")
    snapshot = Snapshot(namespace["f"])
    assert sorted(id(live) for live, _ in snapshot.arrays) == sorted(id(namespace[name]) for name in "WF")
    for live, copy in snapshot.arrays:
        assert live.strides == copy.strides
        assert not np.shares_memory(live, copy)


def test_an_object_argument_is_watched_by_the_names_in_the_function():
    namespace = program("f = lambda x, model: model.scale * x")
    model = namespace["m"]
    snapshot = Snapshot(namespace["f"], model)
    model.fit()
    assert snapshot.bindings_hold()
    del model.scale
    assert not snapshot.bindings_hold()


@pytest.mark.parametrize("name", ["users_settings", "this"])
def test_a_module_imported_in_the_body_is_watched_even_under_a_standard_name(name, monkeypatch, tmp_path):
    module = types.ModuleType(name)
    module.__file__, module.scale = str(tmp_path / f"{name}.py"), 2.0
    f = program(f"def f(x):\n from {name} import scale\n return scale * x")["f"]
    early = Snapshot(f)
    monkeypatch.setitem(sys.modules, name, module)
    assert early.change() == f"module {name!r}"
    snapshot = Snapshot(f)
    module.scale = 3.0
    assert snapshot.change() == f"attribute 'scale' of module {name}"


@pytest.mark.parametrize(
    "statement", ["import users.sub as m", "from users import sub as m", "import users.sub; m = users.sub"]
)
def test_a_module_imported_in_the_body_may_be_read_by_a_computed_name(statement, monkeypatch):
    top, sub = types.ModuleType("users"), types.ModuleType("users.sub")
    top.sub, sub.scale = sub, 2.0
    for module in (top, sub):
        monkeypatch.setitem(sys.modules, module.__name__, module)
    snapshot = Snapshot(program(f"def f(x):\n {statement}\n return getattr(m, x)")["f"])
    sub.scale = 3.0
    assert snapshot.change()


def test_a_wrapper_of_ours_is_followed_only_through_its_mark():
    namespace = program("""
        class Compiled:
            def __call__(self, x): self.calls += 1
        g = Compiled(); g.calls = 0; g.__chunkdiff_wrapped__ = lambda x: W @ x
        f = functools.wraps(g)(lambda x: s * g(x))
    """)
    for edit, name in [("g(1)", None), ("W += 1", "global 'W'"), ("s = 3.0", "global 's'")]:
        snapshot = Snapshot(namespace["f"])
        exec(edit, namespace)
        assert snapshot.change() == name


def test_code_with_hundreds_of_names_is_read():
    names = [f"g{i}" for i in range(300)]
    namespace = program(f"{' = '.join(names)} = 1.0\nf = lambda x: {' + '.join(names)}")
    snapshot = Snapshot(namespace["f"])
    namespace["g299"] = 2.0
    assert snapshot.change() == "global 'g299'"


def test_jitted_helpers_are_watchable_unless_they_draw():
    pytest.importorskip("numba")
    source = "import numba\ng = numba.njit(lambda x: {})\nf = lambda x: g(x)"
    assert Snapshot(program(source.format("2 * x"))["f"]).change() is None
    with pytest.raises(Unwatchable, match="numba's own random state"):
        Snapshot(program(source.format("np.random.rand()"))["f"])


def test_pandas_tables_are_compared():
    pytest.importorskip("pandas")
    namespace = program("import pandas\no = pandas.DataFrame({'a': W[0]})\nf = lambda x: o['a'].values * x")
    snapshot = Snapshot(namespace["f"])
    namespace["f"](X)
    assert snapshot.change() is None
    namespace["o"].loc[0, "a"] = 7.0
    assert snapshot.change() == "global 'o'"


SPRAWLING = """
def unused(): return eval("s")
def whole(x): return unused() if x is None else f(x)
"""


def watched_run(namespace):
    """The snapshot for a function that names code which could reach anything, and does not run it."""
    whole = namespace["whole"]
    with pytest.raises(Unwatchable):
        Snapshot(whole)
    return under_watch(lambda snapshot: (snapshot, whole(X))[0], whole)


@pytest.mark.parametrize(("source", "edit"), EDITS)
def test_an_edit_is_seen_when_only_the_code_that_ran_is_read(source, edit):
    namespace = program(source + SPRAWLING)
    snapshot, changed = watched_run(namespace)
    assert changed is None
    assert holds(snapshot)
    exec(edit, namespace)
    assert not holds(snapshot)


def test_code_that_did_not_run_does_not_matter():
    namespace = program("g = lambda: s\nf = lambda x: x if p.a else g()" + SPRAWLING)
    snapshot, _ = watched_run(namespace)
    namespace["s"] = 3.0
    assert holds(snapshot)
    namespace["p"].a = 0.0
    snapshot, _ = watched_run(namespace)
    namespace["s"] = 4.0
    assert not holds(snapshot)


def test_a_run_that_changes_state_is_named_when_only_the_code_that_ran_is_read():
    assert watched_run(program("def f(x): W[0] += 1" + SPRAWLING))[1] == "global 'W'"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("f = lambda x: unused()", "any state"),
        ("g = lambda: s\ndef f(x): t = threading.Thread(target=g); t.start(); t.join()", "another thread"),
        ("import chunkdiff; f = chunkdiff.compile(lambda x: s * x)", "is compiled"),
    ],
)
def test_code_that_may_run_unseen_is_refused(source, reason):
    with pytest.raises(Unwatchable, match=reason):
        watched_run(program(source + SPRAWLING))


def test_a_tracer_keeps_its_hook():
    before, tracer = sys.gettrace(), lambda *event: None
    namespace = program("f = lambda x: s * x" + SPRAWLING)
    sys.settrace(tracer)
    try:
        snapshot, _ = watched_run(namespace)
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(before)
    namespace["s"] = 3.0
    assert snapshot.change() == "global 's'"
