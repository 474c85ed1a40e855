"""Each function that NumPy lets a type override is either checked with its keywords, or raises."""

import functools
import inspect
import re
import warnings

import numpy as np
import pytest
from numpy.testing import overrides

import chunkdiff as cd
from chunkdiff.face.registry import HANDLERS
from face_cases import CASES, POINTS, results

DUAL = cd.DualArray(POINTS[0], np.eye(12))
FUNCTIONS = sorted(
    overrides.get_overridable_numpy_array_functions(), key=lambda f: (f.__module__, f.__name__)
)
UFUNCS = sorted(overrides.get_overridable_numpy_ufuncs(), key=lambda ufunc: ufunc.__name__)
# numpy.linalg has its own table of cases.
SUPPORTED = [f for f in FUNCTIONS if f in HANDLERS and f.__module__ != "numpy.linalg"]
# Duals have no subclasses and no other device, and NumPy itself rejects fields to sort real numbers by.
WITHOUT_EFFECT = {"subok", "device"}
VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
SORTING = {np.sort, np.argsort, np.partition, np.argpartition}


def name(function):
    return function.__name__


@pytest.fixture(scope="module")
def passed():
    """For each handler, the parameters that some case passes to it."""
    seen = {}

    def spy(handler, /, *args, **options):
        seen.setdefault(handler, set()).update(inspect.signature(handler).bind(*args, **options).arguments)
        return handler(*args, **options)

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        for function in SUPPORTED:
            patch.setitem(HANDLERS, function, functools.partial(spy, HANDLERS[function]))
        for case in CASES:
            results(case, cd.DualArray.constant(POINTS[0], 1))
    return seen


@pytest.mark.parametrize("function", SUPPORTED, ids=name)
def test_the_cases_pass_every_parameter(function, passed):
    handler = HANDLERS[function]
    parameters = inspect.signature(handler).parameters.values()
    expected = {each.name for each in parameters if each.kind not in VARIADIC} - WITHOUT_EFFECT
    assert expected - passed[handler] <= ({"order"} if function in SORTING else {"newshape", "sorted"})


@pytest.mark.parametrize("function", SUPPORTED, ids=name)
def test_parameters_match_those_of_numpy_or_raise(function):
    ours = inspect.signature(HANDLERS[function]).parameters
    try:
        theirs = [
            each
            for each in inspect.signature(function).parameters.values()
            if each.name not in ("out", "like")
        ]
    except ValueError:
        pytest.skip("this NumPy has no signature for it")
    if any(each.kind in VARIADIC for each in ours.values()):
        return  # it hands them on to a function that checks them
    for place, each in enumerate(theirs):
        if each.kind in (each.POSITIONAL_ONLY, each.VAR_KEYWORD):
            continue
        if each.name not in ours:
            with pytest.raises(TypeError, match=f"{function.__name__}.*{each.name}"):
                DUAL.__array_function__(function, (), (DUAL,), {each.name: 1})
        elif each.kind is each.POSITIONAL_OR_KEYWORD:
            assert list(ours).index(each.name) == place


@pytest.mark.parametrize("function", [f for f in FUNCTIONS if f not in HANDLERS], ids=name)
def test_other_functions_raise_with_their_name(function):
    with pytest.raises(TypeError, match=re.escape(function.__name__)):
        DUAL.__array_function__(function, (cd.DualArray,), (DUAL,), {})


@pytest.mark.parametrize("ufunc", UFUNCS, ids=name)
def test_ufuncs_give_the_values_of_numpy_or_raise(ufunc):
    x = np.array([[0.3, 0.6], [0.8, 0.4]])
    duals = [cd.DualArray.constant(x, 1)] * ufunc.nin
    if ufunc not in HANDLERS or not any(set(loop.split("->")[0]) == {"d"} for loop in ufunc.types):
        with pytest.raises(TypeError, match=re.escape(ufunc.__name__)):
            ufunc(*duals)
        return
    with np.errstate(invalid="ignore"):
        actual, expected = ufunc(*duals), ufunc(*[x] * ufunc.nin)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(cd.primal(ours), theirs, 1e-15, strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: np.exp(x, signature="d->d"), "exp.*signature"),
        (lambda x: np.matmul(x, x, axes=[0, 0, ()]), "matmul.*axes"),
        (lambda x: np.hypot.reduce(x, where=x > 0), "hypot.reduce.*where"),
        (lambda x: np.clip(x, 0, 1, where=x > 0), "clip.*where"),
        (lambda x: np.einsum("i,i", x, x, order="F"), "einsum.*order"),
        (lambda x: np.pad(x, 1, print), "pad.*mode"),
        (lambda x: np.quantile(x, x[0]), "q of numpy.quantile"),
        (lambda x: np.roots(x), "roots"),
        (lambda x: np.emath.sqrt(x), "sqrt.*complex"),
        (lambda x: np.fft.fft(x), "fft"),
        (lambda x: x.tobytes(), "tobytes"),
        (lambda x: x.view(int), "view"),
        (lambda x: x.astype(complex), "complex"),
        (lambda x: x.astype(np.float32, casting="safe"), "cast"),
        (lambda x: np.full_like(x, x[0], int), "int64"),
        (lambda x: np.copyto(np.zeros(12), x), "copyto into a plain array"),
        (lambda x: np.sum(x, out=np.zeros(())), "plain array"),
    ],
)
def test_what_is_not_supported_is_named(call, message):
    with pytest.raises(TypeError, match=message):
        call(DUAL)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.concatenate([x, x[None]]),
        lambda x: np.stack([x, x[1:]]),
        lambda x: np.split(x, 5),
        lambda x: np.sum(x, 1),
        lambda x: np.max(x[:0]),
        lambda x: np.max(x, where=x > 0),
        lambda x: np.dot(x, x[1:]),
        lambda x: np.einsum("i,i", x, x[1:]),
        lambda x: np.einsum("ij", x),
        lambda x: np.tensordot(x.reshape(3, 4), x.reshape(4, 3)),
        lambda x: np.take(x, 12),
        lambda x: np.take(x, [11, 12]),
        lambda x: np.pad(x, -1),
        lambda x: np.pad(x, 1, "edge", constant_values=1),
        lambda x: np.cross(x, x),
        lambda x: np.convolve(x, x, "wide"),
        lambda x: np.interp(x, x, x[1:]),
        lambda x: np.reshape(x.reshape(3, 4).T, -1, copy=False),
        lambda x: np.diagonal(x.reshape(3, 4)).fill(0),
        lambda x: np.broadcast_to(x, (2, 12)).fill(0),
    ],
)
def test_bad_arguments_fail_as_in_numpy(call):
    with pytest.raises((ValueError, IndexError)) as expected:
        call(POINTS[0].copy())
    with pytest.raises(expected.type):
        call(DUAL.copy())
