"""Guards, the records of several paths, and what happens when no record can serve."""

import gc
import signal
import weakref

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff.modes import recording
from support import assert_close, assert_native

X = np.array([0.3, -1.2, 2.0])


def branch(x):
    return x**2 if x[0] > 0 else np.sin(x)


def until_small(x):
    while np.abs(x).max() > 0.5:
        x = x / 2
    return x * x


def counted(x):
    y = x
    for _ in range(int(x[0] > 0) + int(x[1] > 0)):
        y = np.sin(y)
    return y


def masked(x):
    return x[x > 0] ** 2


def masked_write(x):
    y = np.zeros(3)
    y[x > 0] = np.log(x[x > 0])
    return y


def by_position(x):
    return x[np.argmax(x)] * np.sort(x) + max(x[0], x[1])


def unused_test(x):
    """The guard's operand feeds no result."""
    return 2 * x if np.sum(np.exp(x)) > 4 else 3 * x


@pytest.mark.parametrize("f", [branch, until_small, counted, masked, masked_write, by_position, unused_test])
def test_each_call_takes_its_own_path(f):
    fast = cd.compile(f)
    for x in np.random.default_rng(0).normal(size=(40, 3)):
        assert_close(fast(x), f(x))
        assert_close(fast.jacobian(x), cd.jacobian(f, x))
        assert_close(fast.vjp(x, f(x))[1], cd.vjp(f, x, f(x))[1])
        assert_close(fast.sparse_jacobian(x).toarray(), cd.jacobian(f, x))
    assert_native(fast)


def test_a_branch_is_followed_at_its_edge_and_for_nan():
    fast = cd.compile(branch)
    for first in [1.0, 0.0, 5e-324, -0.0, np.nan, np.inf, -5e-324]:
        x = np.array([first, 2.0])
        assert_close(fast.jacobian(x), cd.jacobian(branch, x))
    assert not fast.fallbacks


def steps(x):
    """One path for each whole number that x[0] may round up to."""
    count = 0
    while count < x[0]:
        count += 1
    return count * x


def paths_kept(fast, x):
    return int(fast.explain(x).split("paths kept: ")[1].split()[0])


def visit(fast, counts):
    """How many of the calls fell back."""
    before = fast.fallbacks
    for count in counts:
        assert_close(fast.jacobian(np.array([count, 1.0])), count * np.eye(2))
    return fast.fallbacks - before


def test_ten_paths_are_recorded_at_once():
    fast = cd.compile(steps)
    assert [visit(fast, range(10)) for _ in range(3)] == [0, 0, 0]
    assert paths_kept(fast, np.zeros(2)) == 10


def test_a_cycle_of_many_paths_ends_up_native():
    fast = cd.compile(steps)
    rounds = [visit(fast, range(20)) for _ in range(14)]
    assert max(rounds) <= 8 and rounds[-2:] == [0, 0]
    assert paths_kept(fast, np.zeros(2)) == 20


def signs(x):
    return x[x > 0] ** 2


def test_a_path_that_keeps_changing_runs_direct_and_may_settle():
    fast, points = cd.compile(signs), np.random.default_rng(0).normal(size=(300, 30))
    for x in points:
        assert_close(fast.jacobian(x), np.diag(2 * x)[x > 0])
    assert fast.fallbacks > 200
    for _ in range(100_000):
        before = fast.fallbacks
        assert_close(fast.jacobian(-points[0]), np.diag(-2 * points[0])[points[0] < 0])
        if fast.fallbacks == before:
            break
    assert fast.fallbacks == before


def test_the_paths_kept_are_bounded():
    fast = cd.compile(steps)
    for count in range(45):
        visit(fast, [count] * 40)
    assert paths_kept(fast, np.array([44.0, 1.0])) == 32


class Gain:
    def __init__(self, value):
        self.value = value


def test_the_kinds_of_call_kept_are_bounded():
    fast, gains = cd.compile(lambda x, gain: gain.value * x), weakref.WeakSet()
    for value in range(300):
        gains.add(gain := Gain(value))
        assert_close(fast.jacobian(X, gain), value * np.eye(3))
    gc.collect()
    assert len(gains) <= 66 and fast.fallbacks > 150


def test_a_compiled_function_can_be_freed():
    gain = Gain(2.0)
    fast = cd.compile(lambda x, gain=gain: gain.value * x)
    fast.jacobian(X)
    alive = weakref.ref(gain), weakref.ref(fast)
    del gain, fast
    gc.collect()
    assert [each() for each in alive] == [None, None]


def test_rows_on_many_paths_end_up_native():
    fast, counts = cd.compile(steps), np.arange(200) % 20
    rows = np.stack([counts, np.ones(200)], 1)
    for _ in range(4):
        before = fast.fallbacks
        assert_close(fast.jacobian(rows, batched=True), counts[:, None, None] * np.eye(2))
    assert fast.fallbacks == before


def test_only_the_rows_in_trouble_are_redone():
    fast, rows = cd.compile(branch), np.random.default_rng(0).normal(size=(50, 3))
    rows[[0, 17, 49], 1] = np.nan, np.inf, -np.inf
    assert_close(fast.jacobian(rows, batched=True), cd.jacobian(branch, rows, batched=True))
    assert (fast.fallbacks, fast.redone) == (0, 3)


def test_a_runaway_recording_runs_direct(monkeypatch):
    def f(x):
        for _ in range(300):
            x = np.sin(x)
        return x

    monkeypatch.setattr(recording, "MAX_NODES", 200)
    fast = cd.compile(f)
    assert_close(fast.jacobian(X), cd.jacobian(f, X))
    assert fast.fallbacks == 1
    assert "200 operations" in fast.explain(X)


def picky(x):
    if x[0] < 0:
        raise KeyError("negative")
    return x * x


@pytest.mark.parametrize("signs", [[-1, 1], [1, -1], [-1] * 20 + [1]])
@pytest.mark.parametrize("keywords", [{}, {"batched": True}])
def test_an_error_in_f_costs_no_records(signs, keywords):
    fast = cd.compile(picky)
    for sign in signs * 15:
        x = np.stack([X, sign * X]) if keywords else sign * X
        if sign < 0:
            with pytest.raises(KeyError, match="negative"):
                fast.jacobian(x, **keywords)
        else:
            assert_close(fast.jacobian(x, **keywords), cd.jacobian(picky, x, **keywords))
    assert_native(fast)


@pytest.mark.parametrize(
    ("f", "good", "bad", "error"),
    [
        (lambda x, A: np.linalg.solve(A, x), np.eye(3), np.zeros((3, 3)), np.linalg.LinAlgError),
        (lambda x, A: np.linalg.cholesky(A) @ x, np.eye(3), -np.eye(3), np.linalg.LinAlgError),
    ],
)
def test_an_error_that_depends_on_the_numbers_is_raised(f, good, bad, error):
    fast = cd.compile(f)
    for method in (fast, fast.jacobian):
        method(X, good)
        with pytest.raises(error):
            method(X, bad)
    assert_close(fast.jacobian(X, good), cd.jacobian(f, X, good))
    assert not fast.fallbacks


def test_ctrl_c_while_recording_leaves_it_usable():
    def f(x):
        if x[0] < 0:
            signal.raise_signal(signal.SIGUSR1)
        return x * x

    fast, errors = cd.compile(f), np.geterr()
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        for _ in range(3):
            with pytest.raises(KeyboardInterrupt):
                fast.jacobian(-X)
            assert_close(fast.jacobian(X), np.diag(2 * X))
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert np.geterr() == errors
    assert_native(fast)


@pytest.mark.parametrize("f", [lambda x: (x, Gain(1)), lambda x: x.astype(np.float16) * 2])
def test_what_cannot_be_recorded_runs_direct(f):
    fast = cd.compile(f)
    for _ in range(3):
        assert_close(fast(X)[0], f(X)[0])
    assert fast.fallbacks == 3
