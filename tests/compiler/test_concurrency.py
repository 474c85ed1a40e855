"""One compiled object in many threads and processes."""

import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import chunkdiff as cd
from long_jobs import wave
from support import assert_close, assert_native

RNG = np.random.default_rng(0)
W = RNG.normal(size=(150, 150)) / 12


def layers(x):
    """Large enough for the helper threads."""
    return np.tanh(W @ np.tanh(W @ x))


def branch(x):
    return x**2 if x[0] > 0 else np.sin(x)


@pytest.fixture
def eager_switching():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@pytest.mark.usefixtures("eager_switching")
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("f", "shapes", "keywords"),
    [
        (branch, [(3,), (4,), (5,)], {}),
        (layers, [(150,)], {}),
        (layers, [(150,)], {"threads": 1}),
        (branch, [(900, 3), (9, 3)], {"batched": True}),
    ],
)
def test_eight_threads_share_one_object(f, shapes, keywords, warm):
    fast, start, blas = cd.compile(f), threading.Barrier(8), threadpoolctl.threadpool_info()
    points = [sign * x for x in [RNG.normal(size=shape) for shape in shapes] for sign in (1, -1)]
    expected = [cd.jacobian(f, x, **keywords) for x in points]
    for x in points * warm:
        fast.jacobian(x, **keywords)

    def work(first):
        start.wait()
        for i in np.arange(first, first + 40) % len(points):
            assert np.abs(fast.jacobian(points[i], **keywords) - expected[i]).max() < 1e-12

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert_native(fast)
    assert threadpoolctl.threadpool_info() == blas


@pytest.mark.parametrize("size", [7, 13, 37])
def test_threads_do_not_add_to_one_row_of_a_batch_twice(size):
    weights = RNG.normal(size=(9, 13))

    def f(x):
        return np.sum(weights * cd.softmax(x, axis=0))

    fast, rows = cd.compile(f), RNG.normal(size=(size, 9, 13))
    expected = cd.hessian(f, rows, batched=True)
    for _ in range(30):
        assert np.abs(fast.hessian(rows, batched=True) - expected).max() < 1e-12
    assert_native(fast)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("busy", [False, True])
def test_a_forked_child_keeps_the_records(busy):
    fast, x, done = cd.compile(layers), RNG.normal(size=150), threading.Event()
    expected, other, rows = fast.jacobian(x), cd.compile(wave), RNG.normal(size=(5000, 5))
    other.jacobian(rows, batched=True)

    def child():
        assert_close(fast.jacobian(x), expected)
        assert_close(fast.jvp(x, x)[1], expected @ x)
        assert_native(fast)

    def keep_busy():
        """With no matrix products: OpenBLAS itself hangs if a fork finds it at work."""
        while busy and not done.is_set():
            other.jacobian(rows, batched=True)

    with ThreadPoolExecutor(1) as pool:
        fast.jvp(x, x)
        pool.submit(keep_busy)
        try:
            for _ in range(3):
                (process := multiprocessing.get_context("fork").Process(target=child)).start()
                process.join(30)
                process.kill()
                assert process.exitcode == 0
        finally:
            done.set()
    assert_close(fast.jacobian(x), expected)


def test_a_spawned_child_makes_its_own_records():
    fast, x = cd.compile(wave), RNG.normal(size=5)
    expected = fast.jacobian(x)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_close(pool.submit(fast.jacobian, x).result(), expected)


def test_ctrl_c_stops_a_long_native_call():
    def deep(x):
        for _ in range(200):
            x = np.sin(W @ x)
        return np.sum(x)

    fast, rows = cd.compile(deep), np.broadcast_to(RNG.normal(size=150), (20_000, 150))
    expected, blas = fast.jacobian(rows[:2], batched=True), threadpoolctl.threadpool_info()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    out = np.full(rows.shape, np.nan)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            fast.jacobian(rows, batched=True, out=out)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert np.isnan(out[-1]).all()
    assert_close(fast.jacobian(rows[:2], batched=True), expected)
    assert threadpoolctl.threadpool_info() == blas
