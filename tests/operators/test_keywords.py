"""`wrt`, trees, `has_aux`, `out` and `threads`."""

import collections

import numpy as np
import pytest

from support import assert_close

A, B = np.array([1.0, 2.0]), np.array([3.0, 5.0])
Pair = collections.namedtuple("Pair", "left right")


def product(a, scale, b):
    return scale * a * b * b


def total(a, scale, b):
    return np.sum(product(a, scale, b))


@pytest.mark.parametrize("wrt", [2, -1, np.int64(2)])
def test_wrt_picks_an_argument(bound, wrt):
    assert_close(bound(product).jacobian(A, 2.0, B, wrt=wrt), np.diag(4 * A * B))
    assert_close(bound(total).gradient(A, 2.0, B, wrt=wrt), 4 * A * B)
    assert_close(bound(total).hessian(A, 2.0, B, wrt=wrt), np.diag(4 * A))


def test_x_goes_among_the_arguments_at_wrt(bound):
    v = np.array([1.0, -1.0])
    assert_close(bound(product).jvp(B, v, A, 2.0, wrt=2)[1], 4 * A * B * v)
    assert_close(bound(product).vjp(B, v, A, 2.0, wrt=-1)[1], 4 * A * B * v)
    assert_close(bound(total).hvp(B, v, A, 2.0, wrt=2), 4 * A * v)
    assert_close(bound(lambda a, t: a * t**3).derivative(2.0, A, wrt=1, order=2), 12 * A)


@pytest.mark.parametrize("chunk", [1, 3, None])
def test_tuple_wrt(bound, chunk):
    by_b, by_scale = bound(product).jacobian(A, 2.0, B, wrt=(2, 1), chunk=chunk)
    assert_close(by_b, np.diag(4 * A * B))
    assert_close(by_scale, A * B * B)
    (aa, ab), (ba, bb) = bound(total).hessian(A, 2.0, B, wrt=(0, 2), chunk=chunk)
    assert_close(np.stack([aa, ab, ba, bb]), np.stack([np.diag(d) for d in (0 * A, 4 * B, 4 * B, 4 * A)]))
    assert_close(bound(product).jvp((B, A), (A, B), 2.0, wrt=(2, 0))[1], 4 * A * A * B + 2 * B**3)


def test_tuple_wrt_of_scalars_gives_tuples(bound):
    f = bound(lambda x, y: x * x * y)
    assert f.gradient(2.0, 3.0, wrt=(0, 1)) == (12, 4)
    assert f.hessian(2.0, 3.0, wrt=(0, 1)) == ((6, 4), (4, 0))
    assert f.hvp((2.0, 3.0), (1.0, 0.0), wrt=(0, 1)) == (6, 4)
    assert f.jacobian(2.0, 3.0, wrt=(1,)) == (4,)


@pytest.mark.parametrize("chunk", [1, 2, None])
def test_trees_give_the_outputs_tree_of_the_inputs_trees(bound, chunk):
    def f(p):
        return {"sum": np.sum(p["w"][0]), "pair": Pair(p["w"][0] * p["s"], p["w"][1])}

    result = bound(f).jacobian({"w": [A, B[:1]], "s": 3}, chunk=chunk)
    assert type(result["pair"]) is Pair
    assert_close(result["pair"].left["w"][0], 3 * np.eye(2))
    assert_close(result["pair"].left["s"], A)
    assert_close(result["pair"].right["w"][1], np.eye(1))
    assert_close(result["sum"]["w"][0], np.ones(2))
    assert_close(result["sum"]["w"][1], np.zeros(1))


def test_products_take_and_give_trees(bound):
    f = bound(lambda p: {"y": p["a"] * p["b"]})
    x = {"a": A, "b": B}
    assert_close(f.jvp(x, {"b": A, "a": B})[1]["y"], A * A + B * B)
    pulled = f.vjp(x, {"y": A})[1]
    assert_close(pulled["a"], A * B)
    assert_close(pulled["b"], A * A)


def test_leaves_keep_their_own_dtypes(bound):
    by_a, by_b = bound(lambda a, b: np.sum(a * b)).gradient(np.float32(A), B, wrt=(0, 1))
    np.testing.assert_array_equal(by_a, np.float32(B), strict=True)
    np.testing.assert_array_equal(by_b, A, strict=True)


def test_other_arguments_may_be_anything(bound):
    def f(x, name, table, nothing):
        return table[name] * x if nothing is None else x

    assert_close(bound(f).jacobian(A, "k", {"k": 3, "other": "text"}, None), 3 * np.eye(2))


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("jacobian", (2.0,), [12]),
        ("value_and_jacobian", (2.0,), [8, 12]),
        ("pushforward", (2.0, [1.0]), [8, 12]),
        ("jvp", (2.0, 1.0), [8, 12]),
        ("derivative", (2.0,), [12]),
        ("gradient", (2.0,), [12]),
        ("value_and_gradient", (2.0,), [8, 12]),
        ("vjp", (2.0, 1.0), [8, 12]),
        ("hessian", (2.0,), [12]),
        ("hvp", (2.0, 1.0), [12]),
    ],
)
def test_aux_comes_last_and_plain(bound, name, args, expected):
    f = bound(lambda x: (x**3, {"scaled": x * A, "label": "cube", "nothing": None}))
    *results, aux = getattr(f, name)(*args, has_aux=True)
    assert results == expected
    assert (type(aux["scaled"]), aux["label"], aux["nothing"]) == (np.ndarray, "cube", None)
    assert_close(aux["scaled"], 2 * A)


@pytest.mark.parametrize("chunk", [1, None])
@pytest.mark.parametrize(
    "make",
    [np.empty, lambda shape: np.empty(shape, order="F"), lambda shape: np.empty(shape, np.float32)],
    ids=["plain", "Fortran", "float32"],
)
def test_out_is_filled_and_returned(bound, make, chunk):
    for name, f, expected in [
        ("jacobian", product, np.diag(4 * A * B)),
        ("value_and_jacobian", product, np.diag(4 * A * B)),
        ("gradient", total, 4 * A * B),
        ("value_and_gradient", total, 4 * A * B),
        ("hessian", total, np.diag(4 * A)),
    ]:
        out = make(expected.shape)
        result = getattr(bound(f), name)(A, 2.0, B, wrt=2, out=out, chunk=chunk)
        assert (result[1] if "value" in name else result) is out
        assert_close(out, expected)


def test_out_may_be_a_memmap(bound, tmp_path):
    out = np.memmap(tmp_path / "jacobian", float, "w+", shape=(2, 2))
    assert bound(np.square).jacobian(A, out=out, chunk=1) is out
    out.flush()
    assert_close(np.fromfile(tmp_path / "jacobian"), [2, 0, 0, 4])


@pytest.mark.parametrize(
    ("f", "out", "error", "message"),
    [
        (np.sin, np.empty(4), ValueError, r"has shape \(2, 2\)"),
        (lambda x: [x, x], np.empty((2, 2)), ValueError, "tree"),
        (np.sin, np.empty((2, 2), int), TypeError, "writable NumPy array of floats"),
        (np.sin, np.broadcast_to(0.0, (2, 2)), TypeError, "writable"),
        (np.sin, [[0, 0], [0, 0]], TypeError, "NumPy array"),
    ],
)
def test_bad_out(bound, f, out, error, message):
    with pytest.raises(error, match=message):
        bound(f).jacobian(A, out=out)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_thread_count_changes_nothing(bound, threads):
    w = np.random.default_rng(0).normal(size=(100, 100))
    assert_close(bound(lambda x: w @ np.sin(x)).jacobian(w[0], threads=threads), w * np.cos(w[0]))
