"""Each example runs and is right, and `compare` works on its function."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import chunkdiff as cd
from support import assert_close

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__"))


def assert_compares(f, x, *args, wrt=0):
    report = cd.compare(f, x, *args, wrt=wrt, seconds=0)
    assert report.reference == "complex step" and len(report.rows) == 6 and not report.notes, report
    for name in ("chunkdiff, direct", "chunkdiff, compiled"):
        assert report.rows[name].error < 1e-13, report


def test_quickstart(capsys):
    example = run("quickstart")
    assert_close(example.J, example.W / np.cosh(example.W @ example.x + example.b)[:, None] ** 2)
    printed = capsys.readouterr().out
    assert "ok: chunkdiff's Jacobian agrees" in printed and "forward differences" in printed
    assert_compares(example.layer, example.x)


def test_singular_values():
    example = run("singular_values")
    assert example.stretches[-2] < 1e-14 < 1e-3 < example.stretches[-3]
    assert example.jacobians.shape == (200, 16, 16)
    assert_compares(example.block, example.x)


def test_curve_fit():
    example = run("curve_fit")
    assert (np.abs(example.fit - example.TRUTH) < 3 * example.errors).all() and example.errors.max() < 0.05
    assert_compares(lambda p: example.model(example.times, *p), example.fit)


def test_reaction_diffusion():
    example = run("reaction_diffusion")
    assert_close(example.solution.y[:, -1], example.front(10), 1e-2)
    assert example.J.nnz == 3 * example.grid.size - 2 and not example.fast.fallbacks
    assert_compares(example.rates, example.front(0), 0.0, example.DIFFUSION, wrt=1)


def test_kalman_filter():
    example = run("kalman_filter")
    assert (np.abs(example.estimate - example.truth) < 3 * example.spreads).all()
    assert example.spreads.max() < 0.1 and not example.motion.fallbacks + example.sensor.fallbacks
    assert_compares(example.move, example.truth)
    assert_compares(example.measure, example.truth)


def test_backward_pass():
    example = run("backward_pass")
    assert example.right.ok and not example.wrong.ok and example.wrong.error < 1e-8
    assert_compares(example.rms_norm, example.x)
