"""The kernel that pushes all directions through a rule, on the layouts and widths that it must walk."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

from chunkdiff import DualArray
from support import assert_close

SHAPES = [((), ()), ((700,), (700,)), ((3, 1, 5), (4, 1)), ((2, 300), ()), ((1,), (2, 1, 3))]


@pytest.mark.parametrize("real", [np.float64, np.float32])
@pytest.mark.parametrize("lanes", [1, 2, 3, 4, 7, 8, 13, 33])
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_product_and_quotient_rules(shapes, real, lanes):
    rng = np.random.default_rng(lanes)
    x, y = (rng.uniform(1, 2, (*shape, 1)).astype(real) for shape in shapes)
    dx, dy = (rng.normal(size=(*shape, lanes)).astype(real) for shape in shapes)
    a, b = DualArray(x[..., 0], dx), DualArray(y[..., 0], dy)
    for result, expected in [(a * b, dx * y + x * dy), (a / b, (dx * y - x * dy) / y**2)]:
        assert result.tangent.dtype == real
        assert_close(result.tangent, expected, 64 * np.finfo(real).eps)


@pytest.mark.parametrize("view", [lambda a: a[::-1], lambda a: a[1::2, ::-2], lambda a: a.swapaxes(0, 1)])
def test_strided_operands(view):
    rng = np.random.default_rng(0)
    x, dx = rng.normal(size=(4, 5)), rng.normal(size=(4, 5, 3))
    dual = DualArray(x, dx)
    assert_close(np.sin(view(dual)).tangent, view(np.cos(x)[..., None] * dx))


def test_each_lane_keeps_its_own_zeros_under_an_infinite_slope():
    tangent = np.tile([0.0, 1.0, -1.0], (2, 7))
    result = np.cbrt(DualArray([0.0, 1.0], tangent)).tangent
    assert_close(result, np.array([[0, np.inf, -np.inf] * 7, tangent[1] / 3]))


def test_kernel_holds_vector_instructions(tmp_path):
    # numba shows no code for a kernel that it loaded from disk, so compile one afresh.
    script = """
import numpy as np
from chunkdiff import DualArray
from chunkdiff_kernels.direct.push import push_kernel
DualArray.constant([1.0], 8) * DualArray.constant([2.0], 8)
print(*push_kernel(np.dtype(float)).inspect_llvm().values())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    code = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, check=True)
    assert re.search(rb"fmul [a-z ]*<(vscale x )?\d+ x double>", code.stdout)
