"""What is read at run time, and what selects a record."""

import collections
import enum
import math
import types

import numpy as np
import optree
import pytest
from scipy.interpolate import CubicSpline, interp1d

import chunkdiff as cd
from support import assert_close, assert_native

X = np.array([0.3, -1.2, 2.0])
KNOTS = np.linspace(0, 40, 9)
SPLINE, LINE = CubicSpline(KNOTS, np.cos(KNOTS)), interp1d(KNOTS, np.cos(KNOTS))
MANY = 100  # more than all the records that are made without being earned


@pytest.mark.parametrize(
    "f",
    [
        lambda x, t: t * x**2,
        lambda x, t: x**t if t > 20 else x * (t + 1) ** -0.5,
        lambda x, t: math.sin(t) * x + math.exp(-t),
        lambda x, t: float(t) * x,
        lambda x, t: max(t, 3.0) * abs(x) * (t % 2),
        lambda x, t: np.array([t, 1.0, t * t]) * x,
        lambda x, t: np.interp(t, KNOTS, np.cos(KNOTS)) * x,
        lambda x, t: SPLINE(t) * x,
        lambda x, t: LINE(t) * x,
        lambda x, t: x * t if isinstance(t, float) else x,
    ],
)
@pytest.mark.parametrize("real", [float, np.float64])
def test_floats_are_read_at_run_time(f, real):
    fast = cd.compile(f)
    for t in map(real, np.linspace(0, 39, 40)):
        assert_close(fast.jacobian(abs(X), t), cd.jacobian(f, abs(X), t))
        assert_close(fast(abs(X), t), f(abs(X), t))
    assert_native(fast)


def test_foreign_code_gets_each_new_float():
    def f(x, t):
        return x * int(f"{t:.0f}")

    fast = cd.compile(f)
    for t in range(MANY):
        assert_close(fast.jacobian(X, float(t)), t * np.eye(3))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32, np.uint8, np.bool_, ">f8"])
def test_arrays_are_read_at_run_time(dtype):
    def f(x, data):
        return np.sin(data @ x) * data[0, 0] + data.sum() * x[0]

    fast, rng = cd.compile(f), np.random.default_rng(0)
    data = np.ones((4, 3), dtype)
    for _ in range(MANY):
        data[...] = rng.integers(0, 3, data.shape)
        assert_close(fast.jacobian(X, data), cd.jacobian(f, X, data))
    assert_native(fast)


def test_indices_are_read_at_run_time_and_checked():
    fast = cd.compile(lambda x, index: x[index] ** 2)
    for index in np.random.default_rng(0).integers(-3, 3, (MANY, 5)):
        assert_close(fast.jacobian(X, index), np.diag(2 * X)[index])
    assert_native(fast)
    for bad in (3, -4, 2**40):
        with pytest.raises(IndexError):
            fast.jacobian(X, np.array([0, 1, bad, 1, 0]))


def test_masks_may_select_any_number_of_entries():
    fast = cd.compile(lambda x, mask: x[mask] ** 2)
    for mask in np.random.default_rng(0).random((MANY, 3)) < 0.5:
        assert_close(fast.jacobian(X, mask), np.diag(2 * X)[mask])
    assert_native(fast)


def test_trees_of_weights_are_read_at_run_time():
    def f(x, weights):
        return np.tanh(weights["W"] @ x + weights["rest"][0]) * weights["rest"][1]

    fast, rng = cd.compile(f), np.random.default_rng(0)
    for _ in range(MANY):
        weights = {"W": rng.normal(size=(2, 3)), "rest": [rng.normal(size=2), rng.normal()]}
        assert_close(fast.jacobian(X, weights), cd.jacobian(f, X, weights))
    assert_native(fast)


class Mode(enum.IntEnum):
    ON = 1


Pair = collections.namedtuple("Pair", "a b")
OTHERS = [
    *[1, 2, True, 1.0, np.float32(1), np.int64(1), np.int8(1), np.True_, Mode.ON, "1", b"1", None, 1j],
    *[np.array(1.0), np.array(1), np.ones(1), np.ones(2), np.ones((1, 2)), np.ones(2, "f4"), np.sin, np.cos],
    *[(), [], {}, (1,), [1], {1: 1}, ((),), (None,), (1, 2), Pair(1, 2), {"a": 1, "b": 2}, {"b": 2, "a": 1}],
    *[{"a": 1, "b": 1}, {"b": 1, "a": 1}, [{"a": 1, "b": 1}], [{"b": 1, "a": 1}], slice(1), range(2)],
]


def signature(thing):
    """A number that tells each of OTHERS from the rest."""
    if isinstance(thing, (float, np.float32, np.ndarray)):
        thing = np.shape(thing), np.result_type(thing)
    return 1 + hash(repr(thing)) % 10_007


def test_each_kind_of_argument_has_its_own_record():
    def f(x, other="absent", last="absent"):
        return x * signature(other) + x * x * signature(last)

    fast = cd.compile(f)
    for other in OTHERS:
        for args in [(other,), (other,), (), (other,)]:
            assert_close(fast.jacobian(X, *args), cd.jacobian(f, X, *args))
    assert_native(fast)
    fast = cd.compile(f)
    for args in [
        ((), 2),
        (2,),
        (2, ()),
        (2,),
        (
            {},
            [],
        ),
    ]:
        assert_close(fast(X, *args), f(X, *args))


def test_a_dict_keeps_the_order_of_its_keys():
    def f(parts):
        return np.concatenate([part**2 for part in parts.values()])

    fast = cd.compile(f)
    for parts in [{"a": X, "b": 2 * X}, {"b": 2 * X, "a": X}] * 2:
        assert_close(fast(parts), f(parts))
        assert list(fast.jacobian(parts)) == list(parts)
        assert_close(fast.jacobian(parts)["a"], cd.jacobian(f, parts)["a"])
    assert_native(fast)


def test_equal_values_and_methods_share_a_record():
    class Model:
        def rate(self, x):
            return x * x

    def f(x, count, name, rate):
        return rate(x) * count * len(name)

    fast, model = cd.compile(f), Model()
    for _ in range(MANY):
        assert_close(fast.jacobian(X, int("1000"), "".join("ab"), model.rate), np.diag(4000 * X))
    assert_native(fast)


def test_an_object_is_watched():
    fast, settings = cd.compile(lambda x, s: s.gain * s.W @ x), types.SimpleNamespace(gain=1.0, W=np.eye(3))
    assert_close(fast.jacobian(X, settings), np.eye(3))
    settings.gain = 2.0
    assert_close(fast.jacobian(X, settings), 2 * np.eye(3))
    settings.W *= 3
    assert_close(fast.jacobian(X, settings), 6 * np.eye(3))
    assert_close(fast.jacobian(X, types.SimpleNamespace(gain=5.0, W=np.eye(3))), 5 * np.eye(3))
    assert_native(fast)


def test_a_number_with_attributes_is_an_object():
    class Count(int):
        gain = 1.0

    fast, first, second = cd.compile(lambda x, n: n.gain * x), Count(1), Count(1)
    second.gain = 2.0
    assert_close(fast.jacobian(X, first), np.eye(3))
    assert_close(fast.jacobian(X, second), 2 * np.eye(3))


def with_keywords(x, gain=1.0, *, power=2, shift=0.0):
    return gain * sum(x for _ in range(power)) + shift


@pytest.mark.parametrize("wrt", [0, -1])
def test_keywords_of_f_are_read_at_run_time(wrt):
    fast = cd.compile(with_keywords, wrt=wrt)
    for i in range(MANY):
        keywords = {"gain": 0.5 * i, "power": 1 + i % 3, "shift": X * i}
        assert_close(fast(X, **keywords), with_keywords(X, **keywords))
        assert_close(fast(X), 2 * X)
    assert_native(fast)


def test_x_may_be_a_keyword():
    fast = cd.compile(with_keywords)
    for _ in range(3):
        assert_close(fast(x=X, power=3), 3 * X)
    assert_native(fast)


def test_a_keyword_is_fresh_each_time_that_f_is_tried():
    def f(x, *, data, t):
        data *= 2
        y = np.zeros(3)
        y[:] = data * x * math.sin(t)
        return y

    fast = cd.compile(f)
    for t in np.linspace(1, 2, 20).tolist():
        assert_close(fast(X, data=X, t=t), 2 * X * X * math.sin(t))
    assert_native(fast)


def test_a_keyword_named_self_reaches_f():
    assert_close(cd.compile(lambda x, self: x * self)(X, self=2.0), 2 * X)


def test_a_float_x_promotes_as_it_does_in_f():
    fast, single = cd.compile(lambda t, data: t * data), X.astype(np.float32)
    assert [fast(2.0, single).dtype for _ in range(2)] == [np.float32] * 2


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(bytearray(b"0" + x.tobytes()), offset=1).reshape(x.shape)


FORMS = [
    np.ndarray.tolist,
    lambda x: x.astype(int),
    lambda x: x.astype(np.uint8),
    lambda x: x.astype(int).tolist(),
    lambda x: x.astype(">f8"),
    lambda x: x > 2,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, 1)[:, ::2],
    lambda x: x[::-1],
    lambda x: np.broadcast_to(x[0], x.shape),
    read_only,
    unaligned,
]


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_is_read_rightly(form):
    def f(x, data):
        return np.sin(x) @ np.transpose(data)

    fast, plain = cd.compile(f), np.arange(6.0).reshape(2, 3)
    for x in [plain, form(plain + 1), form(plain + 2), plain + 3]:
        floats = np.array(x, float)
        assert_close(fast(x, plain), f(floats, plain))
        assert_close(fast.jacobian(x, plain), cd.jacobian(f, floats, plain))
        assert_close(fast.jacobian(plain, x), cd.jacobian(f, plain, floats))
        assert_close(fast.jvp(plain, x, plain)[1], cd.jvp(f, plain, floats, plain)[1])
        by_rows = fast.jacobian(x, plain, batched=True)
        assert_close(by_rows, cd.jacobian(f, floats, plain, batched=True))
    assert_native(fast)


def test_an_argument_keeps_its_memory_order():
    def f(x, A):
        A.T.ravel()[1] = 0  # a view only in Fortran order
        return A.ravel("K")[:3] * x

    fast, A = cd.compile(f), np.arange(9.0).reshape(3, 3)
    for each in [A, A.T, A.T, A, A.T + 1, np.asfortranarray(A, np.float32), A]:
        assert_close(fast(X, each), f(X, each.copy("K")))
        assert_close(fast.jacobian(X, each), cd.jacobian(f, X, each))
        assert_close(fast.jacobian(X[None], each, batched=True)[0], cd.jacobian(f, X, each))
    assert_native(fast)


def test_shapes_and_dtypes_may_alternate():
    def f(x):
        return np.sin(x) * np.sum(x)

    fast = cd.compile(f)
    points = [X, X[:2], X[None], X[:, None], X[:0], X.astype("f4"), 0.5, 2, np.float32(0.5), np.array(0.5)]
    for x in points * 3:
        actual, expected = fast.jacobian(x), cd.jacobian(f, x)
        assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
        assert_close(actual, expected, 1e-6)
    assert_native(fast)


@pytest.mark.parametrize("x", [0.5, np.float32(0.5), np.array(0.5)])
def test_results_for_a_scalar_have_the_types_that_direct_mode_gives(x):
    fast = cd.compile(np.sin)
    for name in ("derivative", "value_and_gradient", "value_and_jacobian", "hessian", "jvp", "vjp", "hvp"):
        args = (x, x) if name.endswith("p") else (x,)
        actual, expected = getattr(fast, name)(*args), getattr(cd, name)(np.sin, *args)
        assert optree.tree_map(type, actual) == optree.tree_map(type, expected)
    assert_native(fast)


@pytest.mark.parametrize("x", [X, X * np.nan], ids=["native", "redone"])
def test_arguments_are_untouched(x):
    def f(x, data, *, more):
        for array in (x, data[0], more):
            array *= 2
        return x + data[0] + more

    fast, arrays = cd.compile(f), [x.copy(), X.copy(), X.copy()]
    for _ in range(3):
        assert_close(fast(arrays[0], [arrays[1]], more=arrays[2]), 2 * x + 4 * X)
        np.testing.assert_array_equal(arrays, [x, X, X])


def test_one_array_may_be_given_twice():
    def f(x, data):
        data += 1
        return x * data

    fast = cd.compile(f)
    for x, data in [(X, X), (X, 2 * X), (X, X)]:
        assert_close(fast.jacobian(x, data), np.diag(data + 1))
    assert_native(fast)


@pytest.mark.parametrize(
    "f", [lambda x: x, lambda x: X, lambda x: (x * x,) * 2, lambda x: {"a": x[:2], "b": x}]
)
def test_results_are_the_callers_to_keep(f):
    fast, x = cd.compile(f), X + 1
    results = [fast(x), fast(x), fast.jvp(x, x), fast.jvp(x, x), fast.value_and_jacobian(x), fast.jacobian(x)]
    arrays = [x, X, *optree.tree_leaves(results)]
    for i, array in enumerate(arrays):
        assert array.flags.writeable
        assert not any(np.shares_memory(array, other) for other in arrays[:i])
    assert_native(fast)


def test_out_may_be_an_argument():
    def f(x, A):
        return A @ np.sin(A @ x)

    fast = cd.compile(f)
    for seed in range(3):
        A = np.random.default_rng(seed).normal(size=(3, 3))
        expected = cd.jacobian(f, X, A)
        assert_close(fast.jacobian(X, A, out=np.empty((3, 3))), expected)
        assert_close(fast.jacobian(X, A, out=A), expected)


TABLE = {"0.5": 2.0, "2.0": 3.0}


def or_seven(compute):
    def guarded(t):
        try:
            return compute(t)
        except (ArithmeticError, np.linalg.LinAlgError):
            return 7.0

    return guarded


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [float, np.float64])
@pytest.mark.parametrize(
    "factor",
    [
        lambda t: TABLE.get(str(t), 1),
        lambda t: TABLE.get(f"{t}", 1),
        lambda t: TABLE.get(repr(t), 1),
        lambda t: TABLE.get("%.1f" % t, 1),  # noqa: UP031
        lambda t: len(np.array2string(np.ones(2) * t)),
        lambda t: (t > 0) + (t > 1),
        lambda t: (t > 1) is True,
        lambda t: t // 1 + t % 1,
        or_seven(lambda t: math.atan(1 / (t - 2))),
        or_seven(lambda t: 1 + 1 / 10.0 ** (200 * t)),
        or_seven(lambda t: len(np.linalg.cholesky(np.eye(2) * (1 - t)))),
        or_seven(lambda t: len(np.linalg.inv(np.eye(2) * (2 - t)))),
        or_seven(lambda t: len(np.linalg.solve(np.eye(2) * (2 - t), np.ones(2)))),
    ],
)
def test_a_number_read_at_run_time_behaves_as_it_does_direct(factor, kind):
    def f(x, t):
        return x * factor(t)

    fast, x = cd.compile(f), X.astype(np.float32)
    for t in map(kind, (0.5, 0.5, 2.0, 0.5)):
        np.testing.assert_allclose(fast.jacobian(x, t), cd.jacobian(f, x, t), rtol=1e-6, strict=True)
        np.testing.assert_allclose(fast(x, t), f(x, t), rtol=1e-6, strict=True)
    assert fast.fallbacks <= 2  # the calls that meet an exception
