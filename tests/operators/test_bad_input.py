"""Bad input raises at once, with a message that names the fault."""

import itertools
import math

import numpy as np
import pytest

import chunkdiff as cd

X = np.array([1.0, 2.0, 3.0])
CALLS = {
    "jacobian": (X,),
    "value_and_jacobian": (X,),
    "pushforward": (X, np.eye(3)),
    "jvp": (X, X),
    "derivative": (1.0,),
    "gradient": (X,),
    "value_and_gradient": (X,),
    "vjp": (X, 1.0),
    "hessian": (X,),
    "hvp": (X, X),
    "sparse_jacobian": (X,),
    "sparse_hessian": (X,),
}


def raises(name, f, args, error, message, bound, **keywords):
    with pytest.raises(error, match=message):
        getattr(bound(f, may_fall_back=True), name)(*args, **keywords)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"chunk": 0}, ValueError, "chunk must be a positive integer"),
        ({"chunk": 2.0}, ValueError, "chunk must be a positive integer"),
        ({"chunk": True}, ValueError, "chunk must be a positive integer"),
        ({"chunk": "2"}, TypeError, "chunk must be a positive integer"),
        ({"threads": -1}, ValueError, "threads must be a positive integer"),
        ({"wrt": 1}, ValueError, "out of range"),
        ({"wrt": "x"}, TypeError, "wrt must be"),
        ({"wrt": ()}, TypeError, "wrt must be"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"scale": 2}, TypeError, "does not take scale=.*partial"),
        ({"has_aux": True}, TypeError, "pair"),
    ],
)
def test_bad_keyword(bound, name, keywords, error, message):
    raises(name, np.sum, CALLS[name], error, message, bound, **keywords)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (1j, "complex"),
        (X + 0j, "complex"),
        ([1, 2j], "complex"),
        ("abc", "real numbers"),
        (None, "real numbers"),
    ],
)
def test_bad_x(bound, name, x, message):
    raises(name, np.sum, (x, *CALLS[name][1:]), TypeError, message, bound)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: None, "returned None"),
        (lambda x: "y", "real numbers"),
        (lambda x: np.sum(x) * 1j, "complex"),
    ],
)
def test_bad_result(bound, name, f, message):
    raises(name, f, CALLS[name], TypeError, message, bound)


@pytest.mark.parametrize(
    ("name", "args", "keywords", "message"),
    [
        ("jvp", (X, X[:2]), {}, r"v must have shape \(3,\), but has shape \(2,\)"),
        ("jvp", (X, 1.0), {}, "v must have shape"),
        ("jvp", (X, X[:, None]), {}, "v must have shape"),
        ("hvp", (X, X[:2]), {}, "v must have shape"),
        ("vjp", (X, X[:1]), {}, "w must have shape"),
        ("pushforward", (X, X), {}, r"\(3,\) \+ \(K,\)"),
        ("pushforward", (X, np.eye(2)), {}, "V must have shape"),
        ("derivative", (X,), {}, "scalar x"),
        ("derivative", (1.0,), {"order": 0}, "order must be a positive integer"),
        ("gradient", (X,), {}, "scalar.*use jacobian"),
        ("hessian", (X,), {}, "scalar.*use jacobian"),
        ("jvp", ({}, {}), {}, "no arrays"),
        ("jvp", ((X, X), (X, X)), {"wrt": (0, 1), "batched": (0,)}, "all of wrt"),
        ("jacobian", (), {}, "out of range"),
        ("jacobian", (X, X), {"wrt": (0, -2)}, "twice"),
    ],
)
def test_mismatch(bound, name, args, keywords, message):
    raises(name, np.sin, args, ValueError, message, bound, **keywords)


@pytest.mark.parametrize("x", [2.0, X])
def test_tuple_wrt_needs_a_tuple_of_inputs(bound, x):
    raises("jvp", np.add, (x, x), TypeError, "tuple", bound, wrt=(0, 1))


def test_vector_must_have_the_structure_of_x(bound):
    raises("jvp", lambda p: p["a"], ({"a": X}, {"b": X}), ValueError, "v must have the structure", bound)


@pytest.mark.parametrize("keywords", [{}, {"batched": True}])
def test_out_cannot_hold_outer_derivatives(keywords):
    with pytest.raises(TypeError, match="enclosing operator"):
        cd.jacobian(lambda x: cd.gradient(lambda y: np.sum(y * y), x, out=np.empty(3), **keywords), X)


def test_f_must_be_callable():
    with pytest.raises(TypeError, match="callable"):
        cd.jacobian(X, X)


def test_error_in_f_reaches_the_caller(bound):
    raises("jacobian", lambda x: x[7], (X,), IndexError, "7", bound)


def test_passes_that_disagree_raise():
    counter = itertools.count(1)
    with pytest.raises(RuntimeError, match=r"chunk=x\.size"):
        cd.jacobian(lambda x: x * next(counter), X, chunk=2)
    with pytest.raises(RuntimeError, match=r"chunk=x\.size"):
        cd.hessian(lambda x: np.sum(x * x) * next(counter), X, chunk=2)
    with pytest.raises(RuntimeError, match=r"chunk=x\.size"):
        cd.jacobian(lambda x: [x] * next(counter), X, chunk=2)


def store(dual):
    np.zeros(1)[0] = dual


@pytest.mark.parametrize("use", [float, math.sin, np.asarray, store])
def test_dual_never_becomes_a_plain_number(use):
    with pytest.raises((TypeError, ValueError)) as caught:
        use(cd.DualArray(1.0, [1.0]))
    assert "drop the derivative" in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize("operator", [cd.jacobian, cd.gradient])
def test_a_dual_as_a_key_names_the_way_out(operator):
    with pytest.raises(TypeError, match=r"key of a dict.*detach"):
        operator(lambda x: {x[0]: 1.0}[x[0]] * x[1], X)


def test_a_sparse_result_of_float16_is_one_that_scipy_can_use():
    result = cd.sparse_jacobian(np.square, X.astype(np.float16))
    np.testing.assert_array_equal(result.toarray(), np.diag(2 * X))
