"""Plain arrays that receive duals, and the state that outlives a call."""

import copy
import functools
import math

import numpy as np
import pytest
import scipy.interpolate
import scipy.linalg.blas

import chunkdiff as cd
from chunkdiff import rewriting
from chunkdiff.face.array import unwrap, wrap
from chunkdiff.modes.recording import Recording
from support import MODES, assert_close, complex_step, jacobian_in

X = np.array([0.3, 0.7, 1.1])
BASE = np.array([1.0, 2.0, 3.0])


def by_item(out, x):
    out[0] = x[0] * x[1]


def by_slice(out, x):
    out[1:] = [x[0] * x[1], 2.0]


def by_update(out, x):
    out += x * x


def by_update_of_a_slice(out, x):
    out[1:] *= x[:2]


def by_update_under_a_mask(out, x):
    out[BASE > 1] -= x[:2] ** 2


def by_update_of_picked_entries(out, x):
    out.flat[[2, 0]] *= x[1]


def by_view(out, x):
    tail = out[1:]
    tail -= x[2]


def by_list_of_arrays(out, x):
    rows = [out, out]
    rows[1] += x


def by_out(out, x):
    np.multiply(x, x, out=out)
    np.add(out, x, out)


def by_positional_out(out, x):
    np.dot(np.outer(x, BASE), x, out)


def by_at(out, x):
    np.add.at(out, [0, 0, 2], x * x)


def by_function(out, x):
    np.copyto(out, x * x)


def by_method(out, x):
    out.fill(x[0] * x[2])


WRITES = [value for name, value in list(globals().items()) if name.startswith("by_")]
MAKERS = {
    "zeros": lambda: np.zeros(3),
    "ones_like": lambda: np.ones_like(BASE),
    "full": lambda: np.full(3, 2.0),
    "row of eye": lambda: np.eye(3)[1],
    "copy": lambda: BASE.copy(),
    "deepcopy": lambda: copy.deepcopy(BASE),
    "arithmetic": lambda: 2 * BASE + 1,
    "picked": lambda: BASE[[2, 1, 0]],
    "one of several": lambda: np.meshgrid(BASE, [1.0])[0][0],
    "literal": lambda: np.array([1.0, 0, 2]),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("maker", "write"), [(name, by_update) for name in MAKERS] + [("arithmetic", write) for write in WRITES]
)
def test_aliases_see_the_write(mode, maker, write):
    def f(x, make):
        out = make()
        earlier_view, earlier_list = out[::-1], [out]
        write(out, x)
        return np.stack([earlier_view, earlier_list[0] ** 2])

    expected = complex_step(lambda x: f(x, lambda: MAKERS[maker]().astype(complex)), X)
    assert_close(jacobian_in(mode, lambda x: f(x, MAKERS[maker]), X), expected)
    assert BASE.tolist() == [1, 2, 3]


def test_many_buffers_and_a_swallowed_restart():
    def f(x):
        a, b = np.zeros((2, 3))
        c = np.empty(3)
        try:
            a[:] = x
            b += a * a
        except:  # noqa: E722
            return BASE
        c[...] = a * b
        return c

    assert_close(cd.jacobian(f, X), np.diag(3 * X**2))


def test_one_of_several_results():
    def f(x):
        a, b = np.meshgrid(BASE, BASE)
        a[0] = x
        return (a * b)[0]

    assert_close(cd.jacobian(f, X), np.eye(3))


@pytest.mark.parametrize("mode", MODES)
def test_a_plain_alias_of_a_constant_dual_never_goes_stale(mode):
    def written_later(x):
        out = np.zeros_like(x)
        alias = np.asarray(out)[:2]
        out[0] = x[0]
        return alias + x[:2]

    def written_through(x):
        out = np.zeros_like(x)
        np.asarray(out)[0] = 5
        return out * x

    assert_close(jacobian_in(mode, written_later, X), [[2, 0, 0], [0, 1, 0]])
    assert_close(jacobian_in(mode, written_through, X), np.diag([5.0, 0, 0]))


def test_a_write_that_foreign_code_would_miss_raises():
    def f(x):
        data = np.ones_like(x) * BASE
        table = scipy.interpolate.interp1d(BASE, data, copy=False, assume_sorted=True)
        data[0] = float(x[0])
        return table(1.5) + x

    with pytest.raises(TypeError, match="copy"):
        cd.jacobian(f, X)


def test_a_restart_gets_fresh_arguments():
    def f(x, scratch):
        x *= 2
        scratch += 1
        scratch[0] *= x[0]
        return scratch * x

    scratch = np.zeros(3)
    assert_close(cd.jacobian(f, X, scratch), np.diag([8 * X[0], 2, 2]))
    assert not scratch.any()


def test_arrays_that_receive_no_dual_stay_plain():
    seen = []

    def f(x):
        constant, out = np.zeros(3), np.zeros(3)
        constant[1] = 2.0
        out[:] = x * constant
        seen.append(constant)
        return out

    cd.jacobian(f, X)
    assert [type(each) for each in seen] == [np.ndarray]


@pytest.mark.parametrize("mode", MODES)
def test_compiled_code_reads_and_writes_a_buffer(mode):
    def f(x):
        out = np.ones(3)
        scipy.linalg.blas.daxpy(BASE, out, a=2.0)
        scale = scipy.interpolate.interp1d(BASE, out)(1.5)
        out *= x
        return scale * out

    assert_close(jacobian_in(mode, f, X), np.diag([12.0, 20, 28]))


@functools.cache
def identity(n):
    return np.eye(n)


def test_a_memoised_array_stays_plain_and_intact():
    memo = {}

    def f(x):
        scale = math.exp(x[0])
        if "eye" not in memo:
            memo["eye"] = np.eye(3)
        a, b = memo["eye"].copy(), identity(3) * 1.0
        a[0, 0] = b[1, 1] = scale
        return (a + b) @ BASE

    assert_close(cd.jacobian(f, X)[:, 0], math.exp(X[0]) * np.array([1.0, 2, 0]))
    for array in (memo["eye"], identity(3)):
        assert type(array) is np.ndarray
        assert (array == np.eye(3)).all()


def test_a_write_to_an_array_with_unknown_holders_raises():
    def f(x):
        matrix = identity(2)
        matrix[0, 1] = x[0]
        return matrix

    with pytest.raises(TypeError, match="like=x"):
        cd.jacobian(f, X)
    assert (identity(2) == np.eye(2)).all()


class Workspace:
    def __init__(self):
        self.rates = np.full(3, 7.0)
        self.also = {"rates": self.rates}

    def __call__(self, x):
        self.rates[0] = x[0] * x[1]
        self.rates[1:] += x[1:]
        self.matrix = np.eye(3)
        self.matrix[2, 2] = x[0]
        return self.matrix @ self.also["rates"]


@pytest.mark.parametrize("mode", MODES)
def test_work_arrays_are_borrowed_and_given_back(mode):
    model = Workspace()
    rates = id(model.rates)
    expected = [[X[1], X[0], 0], [0, 1, 0], [7 + X[2], 0, X[0]]]
    for _ in range(2):
        assert_close(jacobian_in(mode, model, X), expected)
        assert id(model.rates) == rates
        assert model.rates.tolist() == [7, 7, 7]
        assert vars(model).keys() == {"rates", "also"}


def test_a_work_array_with_an_older_view_raises():
    work = np.zeros(3)
    tail = work[1:]

    def f(x):
        work[:] = x
        return tail * 1.0

    with pytest.raises(TypeError, match="derivative"):
        cd.jacobian(f, X)


def test_a_cache_in_attributes_is_not_left_to_hide_a_derivative():
    class Cached:
        key = None

        def __call__(self, t):
            if self.key != float(t):
                self.key, self.value = float(t), math.sin(t)
            return self.value

    model = Cached()
    assert [cd.derivative(model, 0.0) for _ in range(2)] == [1, 1]
    assert not vars(model)


def record(f, *args):
    with Recording() as recording:
        result = rewriting.rewrite(f)(*[wrap(recording.input(arg)) for arg in args])
        return recording, unwrap(result)


class Holder:
    def __init__(self, content):
        self.content = content


@pytest.mark.parametrize("mode", MODES)
def test_an_array_deep_in_a_copy(mode):
    template = Holder({"first": BASE.copy(), "second": BASE.copy()})
    template.alias = template.content["second"]

    def f(x):
        mine = copy.deepcopy(template)
        mine.content["second"][1:] = x[:2] ** 2
        assert type(mine.content["first"]) is np.ndarray
        return mine.alias

    assert_close(jacobian_in(mode, f, X), [[0, 0, 0], [0.6, 0, 0], [0, 1.4, 0]])
    assert template.alias.tolist() == [1, 2, 3]


@pytest.mark.parametrize("make", [lambda old: copy.deepcopy([old])[0], lambda old: object.__new__(Holder)])
def test_a_restart_does_not_undo_work_on_a_new_object(make):
    old, cache = Holder(1.0), {}

    def f(x):
        angle = math.sin(x[0])
        if not cache:
            cache["scale"] = make(old)
            cache["scale"].content = 5.0
        out = np.zeros(1)
        out[0] = angle * cache["scale"].content
        return out[0]

    assert_close(cd.gradient(f, [0.0]), [5.0])
    assert cache["scale"].content == 5


def test_a_loop_records_no_more_than_a_stack():
    def loop(x):
        out = np.zeros(len(x))
        for i in range(len(x)):
            out[i] = math.sin(x[i]) * x[i - 1]
        return out

    def stack(x):
        return np.stack([np.sin(x[i]) * x[i - 1] for i in range(len(x))])

    x = np.linspace(0, 1, 50)
    (looped, result), (stacked, _) = record(loop, x), record(stack, x)
    assert not looped.guards
    assert len(looped.nodes) <= len(stacked.nodes)
    assert_close(result.primal, stack(x))


def test_recorded_constants_stay_recorded_and_weak():
    recording, result = record(lambda x, t: x * math.cos(t) * float(t), X.astype(np.float32), np.float64(0.5))
    assert not recording.pinned_floats
    assert result.dtype == np.float32


def test_foreign_code_gets_a_recorded_constant_as_a_number():
    recording, result = record(lambda x, t: x * scipy.linalg.blas.ddot([t, 1], [t, 0]), X, 1.5)
    assert recording.pinned_floats
    assert_close(result.primal, 2.25 * X)


@pytest.mark.parametrize("kind", [scipy.interpolate.CubicSpline, scipy.interpolate.interp1d])
def test_an_interpolant_of_a_recorded_constant_stays_recorded(kind):
    table = kind(BASE, 2 * BASE)
    recording, result = record(lambda x, t: x * table(t), X, 1.5)
    assert not recording.pinned_floats
    assert_close(result.primal, 3 * X)
