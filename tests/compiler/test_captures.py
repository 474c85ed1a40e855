"""A record is never stale, whatever happens to the data that `f` reads."""

import random
import types

import numpy as np
import pytest

import chunkdiff as cd
from support import assert_close, assert_native

X = np.array([0.3, -1.2, 2.0])

SETTING = """
W = np.arange(9.0).reshape(3, 3) / 9
big = np.linspace(0, 1, 30_000).reshape(-1, 3)
part = big[5:20:5]
scratch = np.zeros(3)
s = 2.0
order = [2, 0, 1]
table = {"gain": 1.5, "W": W.copy()}

class Model:
    rate = 0.5
    def __init__(self):
        self.W, self.gain = W.copy(), 3.0
    def __call__(self, x):
        return np.tanh(self.W @ x) * self.gain * self.rate
model = Model()

def helper(x):
    return s * np.sin(x)

def closure():
    gain = 1.0
    def scaled(x):
        return gain * x * x
    def set_gain(value):
        nonlocal gain
        gain = value
    return scaled, set_gain
scaled, set_gain = closure()

def reusing(x):
    scratch[:] = W[0]
    first = scratch * x
    scratch[:] = W[1]
    return first + scratch * x * x

inner = cd.compile(helper)
"""
EDITS = [
    ("np.tanh(W @ x)", "W -= 0.1 * W"),
    ("np.tanh(W @ x)", "W = W + 1"),
    ("np.tanh(W @ x)", "W[2, 2] += 1e-3"),
    ("W.T @ x", "W[0, 1] += 1"),
    ("(W * s) @ x", "W *= 2"),
    ("(W * s) @ x", "s += 1"),
    ("np.exp(W) @ x", "W -= 0.5"),
    ("x * W.sum()", "W += 1"),
    ("x * 2 if W[0, 0] > 0.5 else x", "W[0, 0] = 1 - W[0, 0]"),
    ("x * len(W)", "W = np.tile(W, (2, 1))"),
    ("np.sin(big @ x)", "big[-1, -1] += 1"),
    ("part @ x", "big[10] += 1"),
    ("x[order] * x", "order.append(order.pop(0))"),
    ("table['gain'] * x", "table['gain'] += 1"),
    ("table['W'] @ x", "table['W'] += 1"),
    ("reusing(x)", "W += 1"),
    ("scaled(x)", "set_gain(s := s + 1)"),
    ("helper(x)", "s += 1"),
    ("helper(x)", "helper = lambda x, old=helper: 2 * old(x)"),
    ("model(x)", "model.gain += 1"),
    ("model(x)", "model.W *= 0.5"),
    ("model(x)", "Model.rate += 1"),
    ("model(x)", "model.rate = model.rate + 1"),
    ("inner(x)", "s += 1"),
    ("inner(W[1]) * x", "s += 1"),
    ("inner.jacobian(W[1]) @ x", "s += 1"),
]
CALLS = {
    "value": lambda f, x: f(x),
    "jacobian": lambda f, x: cd.jacobian(f, x),
    "out": lambda f, x: cd.jacobian(f, x, out=np.empty(cd.jacobian(getattr(f, "function", f), x).shape)),
    "jvp": lambda f, x: cd.jvp(f, x, x)[1],
    "batch": lambda f, x: cd.jacobian(f, np.stack([x, -x] * 5), batched=True),
    "sparse": lambda f, x: cd.sparse_jacobian(f, x).toarray(),
}


def setting(body):
    space = {"np": np, "cd": cd}
    exec(f"{SETTING}\ndef f(x):\n    return {body}", space)
    return space


@pytest.mark.parametrize(("body", "edit"), EDITS)
def test_the_call_after_an_edit_is_right(body, edit):
    space = setting(body)
    f, last = space["f"], None
    fast = cd.compile(f)
    for _ in range(3):
        assert not np.array_equal(last, last := f(X))
        for call in CALLS.values():
            actual = [call(fast, X), call(fast, X)]
            assert_close(actual, [call(f, X)] * 2)
        exec(edit, space)
    assert_native(fast)


def test_an_edit_reaches_every_path():
    space = setting("W @ x if x[0] > 0 else s * x")
    fast = cd.compile(space["f"])
    for edit in ["", "s += 1", "W += 1"]:
        exec(edit, space)
        for x in (X, -X):
            assert_close(fast.jacobian(x), cd.jacobian(space["f"], x))
    assert_native(fast)


@pytest.mark.parametrize("call", ["jacobian", "batch", "value"])
def test_captures_that_keep_changing_run_direct(call):
    space = setting("np.tanh(W @ x)")
    fast = cd.compile(space["f"])
    for _ in range(60):
        space["W"] -= 0.01
        assert_close(CALLS[call](fast, X), CALLS[call](space["f"], X))
    assert fast.fallbacks > 30


def test_captures_that_change_now_and_then_stay_native():
    space = setting("np.tanh(W @ x)")
    fast = cd.compile(space["f"])
    for _ in range(20):
        space["W"] -= 0.01
        assert_close([fast.jacobian(X) for _ in range(30)], [cd.jacobian(space["f"], X)] * 30)
    assert_native(fast)


def test_a_scratch_array_that_f_leaves_changed_is_no_trouble():
    scratch = np.zeros(3)

    def f(x, t):
        scratch[:] = t
        first = scratch * x
        scratch[:] = 2 * t
        return first + scratch * x

    fast = cd.compile(f)
    for t in (1.0, 2.0, 2.0, 1.0):
        assert_close(fast.jacobian(X, t), 3 * t * np.eye(3))


RNG, LEGACY, HOLDER = np.random.default_rng(0), np.random.RandomState(0), types.SimpleNamespace()
HOLDER.rng = np.random.default_rng(1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: np.random.rand(3),
        lambda: RNG.normal(size=3),
        lambda: LEGACY.rand(3),
        lambda: HOLDER.rng.random(3),
        lambda: np.random.default_rng().random(3),
        lambda: random.random(),
        lambda: random.SystemRandom().random(),
    ],
)
def test_random_numbers_are_drawn_anew(draw):
    fast = cd.compile(lambda x: x * draw())
    assert len({fast(X)[0] for _ in range(5)}) == len({fast.jacobian(X)[0, 0] for _ in range(5)}) == 5
    assert len(set(fast.jacobian(np.tile(X, (5, 1)), batched=True)[:, 0, 0])) == 5
    assert "runs direct" in fast.explain(X)


def test_a_generator_may_be_an_argument():
    fast, rng = cd.compile(lambda x, rng: x * rng.random()), np.random.default_rng(0)
    assert len({fast.jacobian(X, rng)[0, 0] for _ in range(5)}) == 5


def test_random_numbers_on_one_path_leave_the_other_native():
    fast = cd.compile(lambda x: x * RNG.random() if x[0] < 0 else x * x)
    drawn = set()
    for _ in range(30):
        assert_close(fast.jacobian(X), np.diag(2 * X))
        drawn.add(fast.jacobian(-X)[0, 0])
    assert len(drawn) == fast.fallbacks == 30


def test_a_seeded_generator_gives_constants():
    def f(x):
        return np.random.default_rng(3).normal(size=(2, 3)) @ x

    fast = cd.compile(f)
    assert_close([fast(X), fast(2 * X)], [f(X), f(2 * X)])
    assert_native(fast)


def test_a_function_that_counts_its_calls_runs_each_time():
    calls = []

    def f(x):
        calls.append(None)
        return x * len(calls)

    fast = cd.compile(f)
    for _ in range(5):
        assert_close(fast(X), X * len(calls))
    assert fast.fallbacks == 5
