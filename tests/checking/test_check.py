import io
import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import chunkdiff as cd

W = np.random.default_rng(0).standard_normal((3, 4))
X = np.array([0.3, -0.2, 0.5, 0.1])


def layer(x):
    return np.tanh(W @ x)


def jacobian(x):
    return W / np.cosh(W @ x)[:, None] ** 2


def spoilt(x, error=1e-11):
    J = jacobian(x)
    J[2, 1] += error * np.abs(J).max()
    return J


FORMS = {
    "function": lambda J: {"jacobian": J},
    "array": lambda J: {"jacobian": J(X)},
    "sparse": lambda J: {"jacobian": scipy.sparse.csr_array(J(X))},
    "jvp": lambda J: {"jvp": lambda x, v: J(x) @ v},
    "vjp": lambda J: {"vjp": lambda x, w: w @ J(x)},
    "vjp with its value": lambda J: {"vjp": lambda x, w: (layer(x), w @ J(x))},
}


@pytest.mark.parametrize("form", FORMS)
def test_passes_a_right_derivative_and_locates_an_error_of_1e_11(form):
    right, wrong = (cd.check(layer, X, **FORMS[form](J)) for J in (jacobian, spoilt))
    right.assert_ok()
    assert right.ok and right and right.error < 1e-14
    assert not wrong.ok and not wrong
    assert wrong.findings[0].worst() == [(2, 1)]
    assert wrong.findings[0].error == pytest.approx(1e-11, rel=1e-3)
    with pytest.raises(AssertionError, match=r"(?s)1 of 12 entries.*\[2, 1\]"):
        wrong.assert_ok()
    assert "[2, 1]</td>" in wrong._repr_html_()


def test_every_candidate_counts():
    report = cd.check(layer, X, jacobian, vjp=lambda x, w: w @ spoilt(x))
    assert [finding.ok for finding in report.findings][:2] == [True, False]
    assert not report


def test_a_product_that_is_right_on_unit_vectors_only():
    report = cd.check(layer, X, vjp=lambda x, w: np.abs(w) @ jacobian(x))
    assert [finding.ok for finding in report.findings] == [True, False]


def test_tolerances():
    assert cd.check(layer, X, spoilt, rtol=1e-10)
    assert cd.check(layer, X, spoilt, atol=1e-10)
    assert not cd.check(lambda x: 1e-30 * layer(x), X, np.zeros((3, 4)))
    single = X.astype(np.float32)
    assert cd.check(np.sin, single, jvp=lambda x, v: np.cos(x) * v)
    assert not cd.check(np.sin, single, jvp=lambda x, v: 1.001 * np.cos(x) * v)
    assert cd.check(np.sin, single)


def test_nans_and_infinities_must_match():
    assert not cd.check(layer, X, spoilt(X, np.nan))
    assert cd.check(lambda x: x**0.5, [0, 1], [[np.inf, 0], [0, 0.5]])
    assert not cd.check(lambda x: x**0.5, [0, 1], [[np.inf, 0], [0, 0.6]])
    assert not cd.check(lambda x: x**0.5, [0, 1], [[1e300, 0], [0, 0.5]])


@pytest.mark.parametrize("shape", [(), (0,), (1,), (2, 3)])
def test_any_shape_and_candidates_that_write_to_their_arguments(shape):
    def product(x, v):
        x *= 2
        v *= x
        return v

    x = np.random.default_rng(1).standard_normal(shape)
    assert cd.check(np.square, x, np.diag(2 * x.ravel()), product, product)


def test_a_large_backward_pass_is_called_a_few_times():
    calls = []

    def backward(x, w):
        calls.append(1)
        return w * np.cos(x)

    x = np.linspace(0, 1, 50_000)
    assert cd.check(np.sin, x, vjp=backward)
    assert len(calls) < 10
    assert not cd.check(np.sin, x, vjp=lambda x, w: w * np.cos(x) + 1e-10 * (x == 1))


def test_with_no_candidate_differences_judge_chunkdiff():
    assert cd.check(layer, X)
    assert cd.check(np.log, [1e-8, 1.0, 1e8])
    assert cd.check(lambda x: x.sum() ** 2, [1e-20, 0.0, 1.0])
    report = cd.check(lambda x: x * cd.detach(x), X)
    assert not report and "differences" in repr(report)


@pytest.mark.parametrize(("factor", "right"), [(1, True), (1.0001, False)])
def test_a_custom_rule_is_held_against_differences(factor, right):
    log = cd.custom_rule(math.log, lambda args, result, changes: factor * changes[0] / args[0])
    assert cd.check(lambda x: x[1] * log(x[0]), [1e-7, 2.0]).ok is right


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"jacobian": W.T}, ValueError, r"must have shape \(3, 4\)"),
        ({"jacobian": lambda x: None}, TypeError, "real numbers"),
        ({"jvp": lambda x, v: v}, ValueError, r"must return shape \(3,\)"),
        ({"vjp": W}, TypeError, "must be a function"),
        ({"rtol": -1}, ValueError, "negative"),
        ({"x": {"a": X}}, TypeError, "one array"),
        ({"f": lambda x: {"y": x}}, TypeError, "one array"),
    ],
)
def test_bad_input(options, error, words):
    with pytest.raises(error, match=words):
        cd.check(**{"f": layer, "x": X} | options)


def test_the_heat_map_marks_the_wrong_entry(pyplot):
    figure = cd.check(layer, X, jacobian, vjp=lambda x, w: w @ spoilt(x)).plot()
    figure.savefig(io.BytesIO())
    image = figure.axes[2].images[0]
    assert np.argwhere(image.get_array() > image.norm.vmin).tolist() == [[2, 1]]


def test_heavy_modules_load_on_first_use():
    code = (
        "import sys, chunkdiff as cd\n"
        "assert not {'chunkdiff.scipy', 'chunkdiff.checking'} & set(sys.modules)\n"
        "assert cd.check and cd.dual.Dual and 'scipy' in dir(cd) and not hasattr(cd, 'nothing')\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
