"""Checks one cell's result against its row's reference, and measures it with pytest-benchmark."""

import time
import tracemalloc
from functools import lru_cache

import numpy as np
import pytest
from scipy import sparse


def settle():
    """Wait for the last contender's worker threads to stop spinning, as they take a core."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


@lru_cache(maxsize=1)
def expected_result(reference):
    return reference()()


def relative_error(result, expected):
    if isinstance(expected, tuple):
        return max(relative_error(*pair) for pair in zip(result, expected, strict=True))
    assert np.shape(result) == np.shape(expected), f"shape {np.shape(result)}, not {np.shape(expected)}"
    if sparse.issparse(expected):
        result, expected = sparse.csr_array(result), sparse.csr_array(expected)
    elif not (finite := np.isfinite(expected)).all():
        assert np.array_equal(result[~finite], expected[~finite], equal_nan=True), "other entries overflow"
        result, expected = result[finite], expected[finite]
    return float(np.abs(result - expected).max() / np.abs(expected).max())


def check(result, row, cell):
    if cell.tolerance is None:
        return None
    error = relative_error(result, expected_result(row.reference))
    assert error <= cell.tolerance, f"differs from the reference by {error:.1e}"
    return error


def time_steady_calls(benchmark, call, seconds):
    settle()
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds / 10 or not calls:
        call()
        calls += 1
    # Many rounds of about a millisecond: on a busy machine, some of them run undisturbed.
    iterations = max(1, int(1e-3 * calls / elapsed))
    rounds = max(3, int(seconds * calls / elapsed / iterations))
    benchmark.pedantic(call, rounds=rounds, iterations=iterations)


def time_first_calls(benchmark, cell):
    def prepare():
        call = cell.prepare()
        settle()
        return (call,), {}

    return benchmark.pedantic(lambda call: call(), setup=prepare, rounds=cell.first_calls)


def trace_peak(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(benchmark, row, cell, seconds):
    if cell.memory:
        result, peak = benchmark.pedantic(trace_peak, (cell.prepare(),))
        benchmark.extra_info["peak bytes"] = peak
        return peak, check(result, row, cell)
    if cell.first_calls:
        # A check beforehand would use up the first call.
        error = check(time_first_calls(benchmark, cell), row, cell)
    else:
        call = cell.prepare()
        error = check(call(), row, cell)
        time_steady_calls(benchmark, call, seconds)
    return benchmark.stats["min"], error


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch", "ignore:overflow encountered")
def test_cell(benchmark, table, row, label, seconds, log):
    benchmark.group = f"{table.name}/{row.name}"
    log(failure="the process crashed or hung")  # The last word only if nothing follows it.
    try:
        value, error = measure(benchmark, row, row.cells[label], seconds)
    except Exception as failure:
        log(failure=f"{type(failure).__name__}: {failure}")
        raise
    log(value=value, error=error)
