"""What tests share: one Jacobian in every mode, and an independent oracle."""

import numpy as np

import chunkdiff as cd

MODES = ["direct", "chunked", "reverse", "compiled"]


def jacobian_in(mode, f, x, *args):
    """The Jacobian by `x`. A compiled one must not have fallen back to direct mode."""
    if mode == "reverse":
        y = np.asarray(cd.jvp(f, x, np.zeros(np.shape(x)), *args)[0])
        rows = [cd.vjp(f, x, w.reshape(y.shape), *args)[1] for w in np.eye(y.size)]
        return np.reshape(rows, y.shape + np.shape(x))
    if mode == "compiled":
        fast = cd.compile(f)
        result = fast.jacobian(x, *args)
        assert not fast.fallbacks, str(fast.explain(x, *args))
        return result
    return cd.jacobian(f, x, *args, chunk=2 if mode == "chunked" else None)


def complex_step(f, x):
    """The Jacobian of an analytic `f`, exact but for rounding."""
    x = np.asarray(x, float)
    columns = [np.imag(f(x + 1e-100j * e.reshape(x.shape))) / 1e-100 for e in np.eye(x.size)]
    return np.stack(columns, -1).reshape(np.shape(columns[0]) + x.shape)


def assert_close(actual, expected, tolerance=1e-12):
    """Equal in shape, in NaNs and infinities, and to `tolerance` of the largest finite entry."""
    expected = np.asarray(expected)
    assert np.shape(actual) == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def assert_native(fast):
    """Records served every call so far."""
    assert (fast.fallbacks, fast.redone) == (0, 0)
