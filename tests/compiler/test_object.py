"""The compiled object: decorators, nesting, copies and `explain`."""

import copy
import functools
import inspect
import pickle

import numpy as np
import pytest

import chunkdiff as cd
from long_jobs import energy, wave
from support import assert_close, assert_native

X = np.array([0.3, -1.2, 2.0])


def test_a_decorated_function_keeps_its_name_and_signature():
    @cd.compile(wrt=1)
    def rates(t, u, k=2.0):
        """Decay."""
        return -k * t * u**2

    assert (rates.__name__, rates.__doc__) == ("rates", "Decay.")
    assert list(inspect.signature(rates).parameters) == ["t", "u", "k"]
    assert_close(rates(0.5, X), -(X**2))
    assert_close(rates.jacobian(0.5, X), np.diag(-2 * X))
    assert_close(cd.jacobian(rates, 0.5, X), np.diag(-2 * X))
    assert_close(rates.jacobian(0.5, X, wrt=0), -2 * X**2)
    assert_close(rates.jvp(X, np.ones(3), 0.5)[1], -2 * X)
    assert_native(rates)


class Model:
    def __init__(self, gain):
        self.gain = gain

    @cd.compile
    def predict(self, x):
        return self.gain * x * x

    @cd.compile(wrt=1)
    def loss(self, target, x):
        return np.sum(self.predict(x) - target)

    @staticmethod
    @cd.compile
    def static(x):
        return x * x

    @cd.compile
    @staticmethod
    def static_inside(x):
        return x * x

    ufunc = cd.compile(np.square)


class Larger(Model):
    @cd.compile
    def predict(self, x):
        return 2 * super().predict(x)


def test_each_instance_has_its_own_records():
    one, other = Model(1.0), Larger(3.0)
    for _ in range(2):
        assert_close(one.predict.jacobian(X), np.diag(2 * one.gain * X))
        assert_close(other.predict.jacobian(X), np.diag(4 * other.gain * X))
        assert_close(other.loss.gradient(X, X), 4 * other.gain * X)
        assert_close(Model.predict(one, X), one.gain * X * X)
        one.gain, other.gain = 5.0, 7.0
    for fast in (one.predict, other.predict, other.loss):
        assert_native(fast)


def test_a_copy_of_an_instance_does_not_share_its_records():
    model = Model(1.0)
    model.predict(X)
    for twin in (copy.copy(model), copy.deepcopy(model)):
        twin.gain = 2.0
        assert_close(twin.predict(X), 2 * X * X)


@pytest.mark.parametrize("name", ["static", "static_inside", "ufunc"])
def test_what_python_would_not_bind_stays_unbound(name):
    for owner in (Model, Model(1.0)):
        assert_close(getattr(owner, name).jacobian(X), np.diag(2 * X))


def test_instances_that_keep_changing_run_direct():
    class Scaled:
        @cd.compile
        def apply(self, x):
            return self.gain * x

    fallbacks = 0
    for gain in range(200):
        (model := Scaled()).gain = gain
        assert_close(model.apply.jacobian(X), gain * np.eye(3))
        fallbacks += model.apply.fallbacks
    assert fallbacks > 100


@pytest.mark.parametrize(
    "f", [np.square, Model(1.0).predict, cd.compile(np.square), functools.partial(np.multiply, X)]
)
def test_any_callable_compiles(f):
    fast = cd.compile(f)
    assert_close(fast(X), X * X)
    assert_native(fast)


def test_f_must_be_callable():
    with pytest.raises(TypeError, match="callable"):
        cd.compile(X)


def test_a_list_of_numbers_comes_back_as_an_array():
    fast = cd.compile(lambda x: [x[0] * x[1], 1.0])
    for x in (X, X, X * np.nan):
        assert_close(result := fast(x), [x[0] * x[1], 1.0])
        assert type(result) is np.ndarray


USES = [
    lambda g: lambda x: g(2 * x) * x,
    lambda g: lambda x: g(X) * x,
    lambda g: lambda x: cd.jacobian(g, x) @ x,
    lambda g: lambda x: cd.jvp(g, X, x)[1] * x,
    lambda g: lambda x: cd.vjp(g, x, x)[1],
    lambda g: lambda x: cd.jacobian(g, np.stack([x, 2 * x]), batched=True).sum((0, 1)),
]


@pytest.mark.parametrize("use", USES)
def test_fast_works_inside_other_functions(use):
    inner = cd.compile(wave)
    inner(X), inner.jacobian(X)
    f, plain = use(inner), use(wave)
    outer = cd.compile(f)
    for x in (X, 2 * X):
        for each in (f, outer):
            assert_close(each(x), plain(x))
            assert_close(cd.jacobian(each, x), cd.jacobian(plain, x))
            assert_close(cd.hessian(lambda x, g=each: g(x)[1], x), cd.hessian(lambda x: plain(x)[1], x))
    assert_native(inner)
    assert_native(outer)


def test_a_dual_is_never_lost_on_the_way_in():
    holder = Model(1.0)
    by_argument = cd.compile(lambda x, t=1.0, rest=(1.0,): x * t * rest[0])
    by_attribute = cd.compile(lambda x, model: x * model.gain)

    def by_capture(t):
        holder.gain = t
        return holder.predict(X) / X + by_attribute(X, holder)

    by_capture(1.0)
    for f, slope in [
        (lambda t: by_argument(X, t), X),
        (lambda t: by_argument(X, t=t), X),
        (lambda t: by_argument(X, 1.0, [t]), X),
        (lambda t: by_argument.jacobian(X, t) @ X, X),
        (lambda t: cd.compile(lambda x: x * t).jacobian(X) @ X, X),
        (by_capture, 2 * X),
    ]:
        for t in (1.0, 2.0):
            assert_close(cd.derivative(f, t), slope)
            assert_close(cd.compile(f).derivative(t), slope)


def test_a_function_may_call_its_compiled_self():
    @cd.compile
    def power(x, n):
        return x * power(x, n - 1) if n else np.ones(3)

    for _ in range(2):
        assert_close(power.jacobian(X, 3), np.diag(3 * X**2))
    assert_native(power)


@cd.compile
def decorated(x):
    return x * x


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.copy, copy.deepcopy])
def test_it_pickles_where_f_does(clone):
    for fast in (cd.compile(wave), cd.compile(np.sin), decorated, Model(2.0).predict, Model.static):
        expected = fast.jacobian(X)
        assert_close(clone(fast).jacobian(X), expected)
        assert_close(clone(fast.jacobian)(X), expected)
    assert_close(clone(cd.compile(np.multiply, wrt=1)).jacobian(X, 2.0), X)


def test_explain_gives_the_plan():
    W = np.ones((2, 13))
    fast = cd.compile(lambda x: np.tanh(W @ x) if x[0] > 0 else x[:2])
    text = fast.explain(np.ones(13), chunk=7, threads=1)
    for part in ("jacobian runs compiled", "operations: ", "chunk: 7 of 13", "passes: 2", "threads: 1"):
        assert part in text
    assert "guards: 1;" in text and "1 (208 bytes)" in text and repr(text) == str(text)
    assert "samples: 50" in fast.explain(np.ones((50, 13)), batched=True)
    assert_native(fast)


@pytest.mark.parametrize("operator", ["gradient", "hessian", "sparse_hessian", "call"])
def test_explain_knows_each_operator(operator):
    assert f"{operator} runs compiled" in cd.compile(energy).explain(X, operator=operator)


def test_explain_says_when_direct_mode_redoes_a_result():
    assert "redoes" in cd.compile(np.log).explain(X)
    assert "redoes" in cd.compile(np.log).explain(np.stack([X, abs(X)]), batched=True)
    assert "redoes" in cd.compile(np.log).explain(np.stack([X, X]), batched=True)


def test_explain_names_what_keeps_changing():
    weights = np.eye(3)
    fast = cd.compile(lambda x: weights @ x)
    for _ in range(10):
        weights += 1
        fast.jacobian(X)
    weights += 1
    assert "as an argument" in fast.explain(X)


def test_explain_raises_what_the_call_would():
    with pytest.raises(ValueError, match="no operator"):
        cd.compile(wave).explain(X, operator="curl")
    with pytest.raises(ValueError, match="scalar"):
        cd.compile(wave).explain(X, operator="gradient")
