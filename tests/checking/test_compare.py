import io
import math

import numpy as np
import pytest

import chunkdiff as cd

W = np.random.default_rng(0).standard_normal((3, 5))
X = np.array([0.3, -0.2, 0.5, 0.1, -0.4])
OURS = ["chunkdiff, direct", "chunkdiff, compiled"]


def layer(x):
    return np.tanh(W @ x)


def test_each_method_has_the_error_and_the_runs_that_theory_gives():
    report = cd.compare(layer, X, exact=lambda x: W / np.cosh(W @ x)[:, None] ** 2, seconds=0)
    rows = report.rows
    assert [row.evaluations for row in rows.values()][:5] == [1, 0, 6, 11, 6]
    assert rows["scipy.differentiate"].evaluations > 11
    assert all(rows[name].error < 1e-14 for name in [*OURS, "complex step"])
    assert 1e-13 < rows["central differences"].error < 1e-9 < rows["forward differences"].error < 1e-6
    assert all(row.seconds > 0 for row in rows.values()) and not report.notes
    for text in (repr(report), report._repr_html_()):
        assert all(name in text for name in [*rows, "3 x 5", "the exact Jacobian that was given"])


def test_the_complex_step_is_the_reference_where_it_holds():
    report = cd.compare(layer, X, seconds=0)
    assert report.reference == "complex step"
    assert report.rows[OURS[0]].error < 1e-14


def test_the_reference_has_no_truncation_error_at_a_small_scale():
    report = cd.compare(lambda x: np.exp(1e6 * x), [0.0, 1e-6], seconds=0)
    assert report.reference == "complex step" and report.rows[OURS[0]].error < 1e-14


def test_a_complex_step_that_is_silently_wrong_is_not_the_reference():
    report = cd.compare(lambda x: x * np.abs(x), X, seconds=0)
    assert report.reference == OURS[0]
    assert report.rows["complex step"].error > 0.1 and "not analytic" in repr(report)


def test_a_function_that_refuses_complex_numbers():
    report = cd.compare(lambda x: np.hypot(x, 1), X, seconds=0)
    assert "complex step" not in report.rows and "No complex step: TypeError" in repr(report)
    assert report.rows["central differences"].error < 1e-9


def test_a_function_that_needs_its_calls_rewritten():
    report = cd.compare(lambda x: np.array([math.sin(x[0]), math.log(x[1])]), [1.0, 0.1], seconds=0)
    assert report.rows[OURS[0]].evaluations == 1 and report.rows["central differences"].error < 1e-8
    assert (
        set(report.rows) == {*OURS, "forward differences", "central differences"} and len(report.notes) == 2
    )


def test_a_dropped_derivative_shows_as_our_error():
    report = cd.compare(lambda x: x * cd.detach(x), X, seconds=0)
    assert report.rows[OURS[0]].error == pytest.approx(0.5)


@pytest.mark.parametrize("compiled", [False, True])
def test_other_arguments_and_a_function_that_writes_to_them(compiled):
    def f(scale, x):
        scale *= 2
        x *= x
        return scale * x

    scale, x = np.ones((2, 2)), np.arange(4.0).reshape(2, 2)
    f = cd.compile(f, wrt=1) if compiled else f
    report = cd.compare(f, x, scale, wrt=1, exact=np.diag(4 * x.ravel()), seconds=0)
    assert len(report.rows) == 6 and all(row.error < 1e-6 for row in report.rows.values())
    assert scale.sum() == 4 and x.sum() == 6


@pytest.mark.parametrize("x", [0.5, 2, np.float32([0.5, 1])])
def test_scalars_and_float32(x):
    report = cd.compare(np.sin, x, seconds=0)
    assert len(report.rows) == 6 and all(row.error < 1e-2 for row in report.rows.values())


def test_the_plot_shows_the_best_steps_and_every_chunk(pyplot):
    figure = cd.compare(layer, X, seconds=0).plot()
    figure.savefig(io.BytesIO())
    errors, times = ({line.get_label(): line.get_data() for line in axes.lines} for axes in figure.axes)
    best = {name: steps[np.argmin(values)] for name, (steps, values) in errors.items()}
    assert 1e-9 < best["forward differences"] < 1e-7 < best["central differences"] < 1e-4
    assert all(list(times[name][0]) == [1, 2, 4, 5] for name in OURS)


def test_bad_input():
    with pytest.raises(ValueError, match="nothing to compare"):
        cd.compare(np.sin, [])
    with pytest.raises(ValueError, match="exact must have shape"):
        cd.compare(layer, X, exact=W.T)
    with pytest.raises(ValueError, match="wrt"):
        cd.compare(layer, X, wrt=1)
    with pytest.raises(ValueError, match="seconds"):
        cd.compare(layer, X, seconds=-1)
