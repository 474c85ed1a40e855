"""Every entry of the rule table against mpmath. A new entry fails here until it has an oracle."""

import numpy as np
import pytest

import chunkdiff as cd
from chunkdiff_kernels.rules import RULES, Unavailable
from chunkdiff_kernels.rules.arithmetic import restate
from face.test_incomplete import POINTS as BY_SERIES
from rules.oracles import ORACLES, derivatives
from rules.sweep import ALLOWED, QUICK, label, on_duals, read, varying, with_operand
from support import MODES, jacobian_in

each_entry = pytest.mark.parametrize("function", list(filter(varying, RULES)), ids=label)
STEPS = [f for f in RULES if not varying(f) and f is not restate and any(t[0] == "d" for t in f.types)]
PARAMETERS = [
    (f, i)
    for f in RULES
    for i, slope in enumerate(RULES[f].slopes)
    if type(slope) is Unavailable and f.__name__ not in BY_SERIES
]


def in_all_operands(function):
    """The entry as a function of one array with a row for each operand that varies, and where to take it."""
    operands, rows = ORACLES[function.__name__].operands, varying(function)

    def f(x):
        return on_duals(function)(*[x[rows.index(i)] if i in rows else c for i, c in enumerate(operands)])

    return f, np.array([operands[i] for i in rows], float)


@each_entry
def test_in_every_mode(function):
    f, x = in_all_operands(function)
    exact = [
        derivatives(function.__name__, ORACLES[function.__name__].operands, i) for i in varying(function)
    ]
    first, second, third = np.array(exact, float).T
    for mode in MODES:
        np.testing.assert_allclose(jacobian_in(mode, f, x), first, rtol=1e-13, err_msg=mode)
        np.testing.assert_allclose(jacobian_in(mode, f, x[:, None]).ravel(), first, rtol=1e-13, err_msg=mode)

    hessian = cd.hessian(f, x)
    np.testing.assert_allclose(np.diag(hessian), second, rtol=1e-12, atol=1e-15)
    np.testing.assert_allclose(
        hessian, hessian.T, rtol=1e-12, atol=1e-15
    )  # checks each slope against the other
    last = np.eye(len(x))[-1]
    np.testing.assert_allclose(
        cd.derivative(lambda t: f(x + t * last), 0.0, order=3), third[-1], 1e-11, 1e-14
    )

    single = x[:, None].astype(np.float32)
    value, slopes = cd.value_and_jacobian(f, single)
    assert (
        value.dtype
        == function(
            *[
                single[0] if i in varying(function) else c
                for i, c in enumerate(ORACLES[function.__name__].operands)
            ]
        ).dtype
    )
    np.testing.assert_allclose(slopes.ravel(), first, rtol=2e-5)


@each_entry
def test_over_the_range(function):
    slack = ORACLES[function.__name__].slack
    readings = [reading for operand in varying(function) for reading in read(function, operand, QUICK)]
    assert readings
    for order, allowed in enumerate(ALLOWED, 1):
        assert not [reading for reading in readings if not reading.excess(order) <= allowed * slack]


@pytest.mark.parametrize("function", STEPS, ids=label)
def test_steps_are_flat(function):
    x = np.array([2.3, 0.7])[: function.nin]
    assert function(*x + 1e-9) == function(*x)
    value, slopes = cd.value_and_jacobian(lambda x: function(*x) * x[0], x)
    assert value == function(*x) * x[0]
    assert slopes.tolist() == [function(*x), 0][: len(x)]


@pytest.mark.parametrize(("function", "operand"), PARAMETERS, ids=lambda x: getattr(x, "__name__", x))
def test_a_parameter_without_a_formula_raises(function, operand):
    operands = ORACLES[function.__name__].operands
    if all(types[operand] in "ilqp" for types in function.types):
        message = "not supported for the input types"  # SciPy itself takes no float here
    else:
        message = f"no derivative in its parameter `{RULES[function].slopes[operand].parameter}`"
    for operator in (cd.derivative, cd.gradient):
        with pytest.raises(TypeError, match=message):
            operator(lambda p: function(*with_operand(operands, operand, p)), float(operands[operand]))
