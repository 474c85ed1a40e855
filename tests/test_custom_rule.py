import math
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import chunkdiff as cd
from support import MODES, assert_close, complex_step, jacobian_in

each_mode = pytest.mark.parametrize("mode", MODES)
X = np.array([0.3, -1.2, 2.0])


def exp_rule(args, result, changes):
    return result * changes[0]


def polar(x, y, unit, *, stretch=1.0):
    assert type(x) is np.ndarray and type(y) is np.ndarray and unit == "radians"
    radius, angle = stretch * np.hypot(x, y), np.arctan2(y, x)
    x[:] = 0  # compiled code may use its arguments as scratch space
    return radius, {"angle": angle, "count": len(x)}


def polar_rule(args, result, changes, *, stretch=1.0):
    (x, y, _), (dx, dy, unchanged) = args, changes
    assert unchanged is None
    square = x * x + y * y
    return result[0] * (x * dx + y * dy) / square, {"angle": (x * dy - y * dx) / square, "count": None}


@each_mode
@pytest.mark.parametrize("other", [lambda x: x[::-1] ** 2, lambda x: np.array([1.0, 2, 3])])
def test_several_arguments_and_results(mode, other):
    wrapped = cd.custom_rule(polar, polar_rule)

    def f(x):
        radius, rest = wrapped(x, other(x), "radians", stretch=2.0)
        return radius * rest["angle"] * rest["count"] + x

    def by_hand(x):
        angle = np.pi / 2 - np.arctan(x / other(x))
        return 6 * np.sqrt(x * x + other(x) ** 2) * angle + x

    assert_close(jacobian_in(mode, f, X), complex_step(by_hand, X))


def test_any_order():
    exp = cd.custom_rule(math.exp, exp_rule)
    assert_close(cd.derivative(lambda x: exp(2 * x), 0.5, order=4), 16 * math.e)
    assert_close(
        cd.hessian(lambda x: exp(x[0] * x[1]), np.array([1.0, 2])), np.exp(2) * np.array([[4, 3], [3, 1]])
    )


def test_one_call_serves_all_directions():
    calls = []

    def exp(x):
        calls.append(x)
        return np.exp(x)

    assert_close(cd.jacobian(cd.custom_rule(exp, exp_rule), X, chunk=3), np.diag(np.exp(X)))
    assert len(calls) == 1


def test_plain_calls_and_pickles():
    exp = pickle.loads(pickle.dumps(cd.custom_rule(math.exp, exp_rule)))
    assert exp.__chunkdiff_wrapped__ == (math.exp, exp_rule)
    assert exp(1) == cd.derivative(exp, 1.0) == math.e


@pytest.mark.parametrize("operator", [cd.jacobian, lambda f, x: cd.vjp(f, x, x)])
@pytest.mark.parametrize(
    ("rule", "error", "message"),
    [
        (lambda args, y, changes: y, ValueError, "not linear"),
        (lambda args, y, changes: y + changes[0], ValueError, "not linear"),
        (lambda args, y, changes: y * changes[0] ** 2, ValueError, "not linear"),
        (lambda args, y, changes: y * abs(changes[0]), ValueError, "not linear"),
        (lambda args, y, changes: y @ changes[0], ValueError, r"shape \(\) for a result of shape \(3,\)"),
        (lambda args, y, changes: None, TypeError, "None"),
    ],
)
def test_bad_rules(operator, rule, error, message):
    with pytest.raises(error, match=message):
        operator(cd.custom_rule(np.exp, rule), X)


def test_a_rule_must_answer_for_each_result():
    with pytest.raises(TypeError, match="one change for each result"):
        cd.jacobian(cd.custom_rule(lambda x: (x, x), lambda args, y, changes: changes[0]), X)


def test_a_rule_cannot_apply_its_function_to_a_change():
    cumsum = cd.custom_rule(np.cumsum, lambda args, y, changes: cumsum(changes[0]))
    with pytest.raises(TypeError, match="never ends"):
        cd.jacobian(cumsum, X)


def test_no_dual_slips_past_the_rule():
    scaled = cd.custom_rule(lambda x, by=1.0: by * x, lambda args, y, changes, by=1.0: by * changes[0])
    with pytest.raises(TypeError, match="pass it by position"):
        cd.jacobian(lambda x: scaled(x, by=x[0]), X)
    with pytest.raises(TypeError, match="not among its arguments"):
        cd.jacobian(lambda x: cd.custom_rule(lambda y: x * y, exp_rule)(x), X)


@each_mode
def test_the_root_finder_example(mode):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "implicit_root.py"))

    def by_iteration(orbit):
        anomaly = orbit[0]
        for _ in range(60):
            anomaly = orbit[0] + orbit[1] * np.sin(anomaly)
        return 1 - orbit[1] * np.cos(anomaly)

    orbit = np.array([1.0, 0.3])
    assert_close(jacobian_in(mode, example["distance"], orbit), complex_step(by_iteration, orbit))
