"""Progress, executors, Ctrl-C, and results too large for memory."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import chunkdiff as cd
from long_jobs import energy, fails_elsewhere, wave, with_process_id
from support import assert_close, complex_step

X = np.random.default_rng(0).normal(size=(5, 13))
J = np.stack([complex_step(wave, x) for x in X])


@pytest.fixture(scope="module", params=["processes", "dask"])
def executor(request):
    if request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
        return
    from distributed import Client, LocalCluster

    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster, Client(cluster) as client:
        yield client.get_executor()


def test_executor_takes_passes(bound, executor):
    assert_close(bound(wave).jacobian(X[0], chunk=4, executor=executor), J[0])
    assert_close(bound(wave).pushforward(X[0], X.T, chunk=2, executor=executor)[1], J[0] @ X.T)
    assert_close(bound(energy).hessian(X[0], chunk=4, executor=executor), np.diag(6 * X[0]))
    assert_close(bound(wave).sparse_jacobian(X[0], chunk=1, executor=executor).toarray(), J[0])


def test_executor_takes_samples(bound, executor):
    f = bound(with_process_id, may_fall_back=True)
    result, processes = f.jacobian(X, batched=True, has_aux=True, executor=executor)
    assert_close(result, J)
    assert os.getpid() not in processes


@pytest.mark.parametrize(("x", "keywords"), [(X[0], {"chunk": 4}), (X, {"batched": True})])
def test_workers_exception_reaches_the_caller(executor, x, keywords):
    with pytest.raises(KeyError, match="only in a worker"):
        cd.jacobian(fails_elsewhere, x, os.getpid(), executor=executor, **keywords)
    assert_close(cd.jacobian(wave, X, batched=True, executor=executor), J)


def test_executor_inside_another_operator_loses_no_derivative(executor):
    def f(x):
        return cd.jacobian(wave, x, chunk=4, executor=executor) + cd.jacobian(
            wave, x[None], batched=True, executor=executor
        )

    expected = 2 * cd.jacobian(lambda x: cd.jacobian(wave, x), X[0])
    assert_close(cd.jacobian(f, X[0])[0], expected)


def test_default_chunk_leaves_work_for_an_executor():
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *args):
            self.tasks += 1
            return super().submit(*args)

    with Counting(2) as pool:
        assert_close(cd.jacobian(wave, X[0], executor=pool), J[0])
    assert pool.tasks > 1


def test_failure_cancels_the_tasks_that_wait():
    started = []

    def f(x):
        started.append(x)
        raise KeyError

    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyError):
        cd.jacobian(f, np.ones((1000, 1)), batched=True, executor=pool)
    assert len(started) <= 64


def test_progress_counts_passes_or_samples(capsys):
    cd.jacobian(wave, X[0], chunk=4)
    assert capsys.readouterr() == ("", "")
    for name, args, keywords, text in [
        ("jacobian", (X[0],), {"chunk": 4}, "4/4"),
        ("hessian", (X[0],), {"chunk": 5}, "3/3"),
        ("jvp", (X[0], X[1]), {}, "1/1"),
        ("gradient", (X[0],), {}, "1/1"),
        ("gradient", (X,), {"batched": True}, "5/5"),
    ]:
        getattr(cd, name)(energy, *args, progress=True, **keywords)
        assert text in capsys.readouterr().err


def test_progress_changes_no_result(bound, capsys):
    assert_close(bound(wave).jacobian(X, batched=True, progress=True), J)
    assert "5/5" in capsys.readouterr().err
    assert_close(bound(wave).jacobian(X[0], progress=True), J[0])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "x", "keywords"),
    [("jacobian", X[0], {"chunk": 4}), ("hessian", X[0], {"chunk": 4}), ("gradient", X, {"batched": True})],
)
def test_ctrl_c_stops_at_once_and_leaves_the_library_usable(name, x, keywords):
    runs = []

    def f(x):
        runs.append(x[0] * x[1])
        if len(runs) == 2:
            signal.raise_signal(signal.SIGINT)
        return energy(x)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    before = np.geterr(), threadpoolctl.threadpool_info()
    try:
        with pytest.raises(KeyboardInterrupt):
            getattr(cd, name)(f, x, threads=1, progress=True, **keywords)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(runs) == 2
    assert np.geterr() == before[0]
    assert all(library in threadpoolctl.threadpool_info() for library in before[1])
    assert_close(cd.jacobian(wave, X[0]), J[0])


@pytest.mark.parametrize(
    ("name", "f", "shape", "keywords"),
    [
        ("jacobian", np.sin, 2_000_000, {}),
        ("hessian", energy, 2_000_000, {}),
        ("jacobian", lambda x: np.broadcast_to(x[0], 10**7), 20_000, {}),
        ("jacobian", np.sin, (10**7, 300), {"batched": True}),
    ],
)
def test_result_too_large_is_refused(bound, name, f, shape, keywords):
    with pytest.raises(MemoryError, match=r"GB.*memmap.*sparse_jacobian.*jvp"):
        getattr(bound(f), name)(np.broadcast_to(1.0, shape), **keywords)
