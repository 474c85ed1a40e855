"""An affine function's change over a finite step is exactly its derivative."""

import numpy as np
import pytest
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import squareform

import chunkdiff as cd
from support import MODES, assert_close, jacobian_in

X = np.cos(np.arange(21.0))
KERNEL = np.array([[1.0, 2.0], [0.5, -1.0]])
BANDS = sparse.diags_array([1.0, 4.0, 2.0], offsets=[-1, 0, 1], shape=(21, 21)).tocsc()
CASES = {
    "convolve": lambda x: signal.convolve(x, KERNEL[0], "same"),
    "fftconvolve": lambda x: signal.fftconvolve(KERNEL[0], in2=x),
    "convolve2d": lambda x: signal.convolve2d(x.reshape(3, 7), KERNEL, fillvalue=3),
    "lfilter": lambda x: signal.lfilter([1, 0.5], [1, -0.3], x),
    "filtfilt": lambda x: signal.filtfilt(*signal.butter(2, 0.3), x),
    "savgol_filter": lambda x: signal.savgol_filter(x, 5, 2),
    "detrend": lambda x: signal.detrend(x),
    "gaussian_filter": lambda x: ndimage.gaussian_filter(x.reshape(3, 7), 1.0),
    "weights": lambda x: ndimage.correlate1d(X, x[:3]),
    "laplace": lambda x: ndimage.laplace(x, mode="constant", cval=2.0),
    "zoom": lambda x: ndimage.zoom(x, 1.5),
    "spsolve": lambda x: spsolve(BANDS, x),
    "squareform": lambda x: squareform(x),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(mode, name):
    f = CASES[name]
    assert_close(cd.jvp(f, X, X)[0], f(X))
    assert_close(jacobian_in(mode, f, X), np.stack([f(X + e) - f(X) for e in np.eye(len(X))], -1))


def test_a_nan_spreads_no_further_than_in_scipy():
    x = np.array([np.nan, 1, 2, 3])
    assert_close(cd.jvp(CASES["laplace"], x, np.ones(4))[0], CASES["laplace"](x))


@pytest.mark.parametrize(
    "f", [lambda x: signal.convolve2d([x], [x]), lambda x: signal.lfilter([1], x[:2], X)]
)
def test_a_call_that_is_not_linear_raises(f):
    with pytest.raises(TypeError, match="derivative"):
        cd.jacobian(f, X)
