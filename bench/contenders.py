"""Each library's best fair form of an operator, with NumPy arrays in and out.

`contender(operator, workload)` does the set-up and returns the call to time. Operators have
chunkdiff's names, and "batched NAME" maps NAME over the rows of `x`. Libraries are imported on
first use, so a process pays only for those that it times.
"""

import os
import timeit
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import numpy as np

from bench import models
from bench.workloads import normal


def operands(operator, workload):
    x = workload.x
    if operator == "call with weights":
        return (x, *workload.weights)
    if operator in ("jvp", "hvp"):
        shape = x.shape
    elif operator == "pushforward":
        shape = (*x.shape, 4)
    elif operator == "vjp":
        shape = numpy("call", workload)().shape
    else:
        return (x,)
    return x, normal(*shape, seed=99).astype(x.dtype)


def function(operator, workload, xp, convert=np.asarray):
    if operator == "call with weights":
        return workload.function_of_weights(xp)
    return workload.function(xp, convert)


def numpy_function(operator, workload):
    if "special" in workload.tags:
        import scipy.special

        return function(operator, workload, scipy.special)
    return function(operator, workload, np)


def numpy(operator, workload):
    return partial(numpy_function(operator, workload), *operands(operator, workload))


def bound(namespace, operator, *args):
    name = operator.removeprefix("batched ")
    return partial(getattr(namespace, name), *args, **({} if name == operator else {"batched": True}))


def direct(operator, workload):
    import chunkdiff

    return bound(chunkdiff, operator, numpy_function(operator, workload), *operands(operator, workload))


def compiled(operator, workload):
    import chunkdiff

    fast, args = chunkdiff.compile(numpy_function(operator, workload)), operands(operator, workload)
    return partial(fast, *args) if operator.startswith("call") else bound(fast, operator, *args)


def transform(ad, operator, f):
    """`operator` applied to `f`, by the transforms that `jax` and `torch.func` share."""
    if operator.startswith("batched "):
        return ad.vmap(transform(ad, operator.removeprefix("batched "), f))

    def jvp(x, v):
        return ad.jvp(f, (x,), (v,))

    def vjp(x, w):
        y, pull_back = ad.vjp(f, x)
        return y, pull_back(w)[0]

    def with_value(differentiate):
        return lambda x: differentiate(lambda x: (f(x),) * 2, has_aux=True)(x)[::-1]

    return {
        "call": f,
        "call with weights": f,
        "jacobian": ad.jacfwd(f),
        "derivative": ad.jacfwd(f),
        "value_and_jacobian": with_value(ad.jacfwd),
        "jvp": jvp,
        "pushforward": ad.vmap(jvp, (None, -1), (None, -1)),
        "vjp": vjp,
        "gradient": ad.grad(f),
        "value_and_gradient": with_value(ad.grad),
        "hvp": lambda x, v: ad.jvp(ad.grad(f), (x,), (v,))[1],
        "hessian": ad.hessian(f),
    }[operator]


@cache
def load_jax():
    import jax

    jax.config.update("jax_enable_x64", True)
    # Every result is read at once, so a hand-over to another thread would only add time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def rolled_lorenz_stepper(xp, p):
    """Unrolled, this loop takes XLA over ten seconds to compile, and runs far slower."""
    step = lambda _, state: models.lorenz_step(*state, *p[3:])  # noqa: E731
    return xp.stack(load_jax().lax.fori_loop(0, models.LORENZ_STEPS, step, tuple(p[:3])))


def jax_convolution(xp, image, kernel, bias):
    convolve = partial(load_jax().lax.conv_general_dilated, dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return xp.tanh(convolve(image[None], kernel, (1, 1), "VALID")[0] + bias)


def torch_convolution(xp, image, kernel, bias):
    return xp.tanh(xp.conv2d(image.permute(2, 0, 1), kernel.permute(3, 2, 0, 1), bias).permute(1, 2, 0))


def in_own_idiom(workload, forms):
    """Where a peer's users would write a model another way, and faster, the peer runs that."""
    return replace(workload, model=forms.get(workload.model, workload.model))


def jax_function(operator, workload):
    xp = load_jax().numpy
    forms = {models.lorenz_stepper: rolled_lorenz_stepper, models.convolution: jax_convolution}
    workload = in_own_idiom(workload, forms)
    if "special" in workload.tags:
        from jax.scipy import special

        return function(operator, workload, special, xp.asarray)
    return function(operator, workload, xp, xp.asarray)


def jax(operator, workload):
    ad, args = load_jax(), operands(operator, workload)
    jitted = ad.jit(transform(ad, operator, jax_function(operator, workload)))

    def call():
        result = jitted(*args)
        return tuple(map(np.asarray, result)) if type(result) is tuple else np.asarray(result)

    return call


def torch(operator, workload):
    import torch

    workload = in_own_idiom(workload, {models.convolution: torch_convolution})
    differing = {"max": torch.amax, "var": partial(torch.var, correction=0), "split": torch.tensor_split}
    f = function(operator, workload, SimpleNamespace(**vars(torch) | differing), torch.from_numpy)
    # PyTorch's forward mode has the larger overhead, so second derivatives run in reverse twice.
    if operator == "hvp":
        transformed = lambda x, v: torch.func.vjp(torch.func.grad(f), x)[1](v)[0]  # noqa: E731
    elif operator == "hessian":
        transformed = torch.func.jacrev(torch.func.grad(f))
    else:
        transformed = transform(torch.func, operator, f)
    args = operands(operator, workload)

    def call():
        result = transformed(*map(torch.from_numpy, args))
        return tuple(part.numpy() for part in result) if type(result) is tuple else result.numpy()

    def time_with(threads):
        torch.set_num_threads(threads)
        return min(timeit.repeat(call, number=1, repeat=3))

    # On small arrays or a busy machine, its threads can cost many times the work.
    torch.set_num_threads(min((os.cpu_count(), 1), key=time_with))
    return call


def autograd(operator, workload):
    import autograd.numpy

    differentiate = {
        "gradient": autograd.grad,
        "hvp": autograd.hessian_vector_product,
        "hessian": autograd.hessian,
    }[operator]
    return partial(differentiate(workload.function(autograd.numpy)), *operands(operator, workload))


def scipy(operator, workload):
    """The 2-point differences that SciPy's solvers use by default."""
    from scipy.optimize._numdiff import approx_derivative

    f, x = numpy_function(operator, workload), workload.x
    shape = f(x).shape + x.shape
    flat = f if len(shape) == 2 else lambda z: f(z.reshape(x.shape)).ravel()
    return lambda: approx_derivative(flat, x.ravel(), method="2-point").reshape(shape)


def casadi(operator, workload):
    import casadi

    def join(parts):
        return casadi.vertcat(*parts)

    x = workload.x
    xp = SimpleNamespace(exp=casadi.exp, ravel=casadi.vec, stack=join, concatenate=join)
    # SX evaluates a little faster, but takes ten seconds to build at a million inputs.
    symbol = (casadi.SX if x.size <= 10_000 else casadi.MX).sym("x", x.size)
    jacobian = casadi.Function("jacobian", [symbol], [casadi.jacobian(workload.function(xp)(symbol), symbol)])
    return {"jacobian": lambda: jacobian(x).full(), "sparse_jacobian": lambda: jacobian(x).sparse()}[operator]


def asdex(operator, workload):
    """Jitted, with the CSR structure made once: asdex's own SciPy output cannot be jitted."""
    import asdex
    from scipy.sparse import csr_array

    x = workload.x
    differentiate = getattr(asdex, operator.removeprefix("sparse_"))
    jitted = load_jax().jit(differentiate(jax_function(operator, workload), x))
    first = jitted(x)
    layout = csr_array((np.arange(first.nse), tuple(np.asarray(first.indices).T)), shape=first.shape)
    order = slice(None) if (np.diff(layout.data) == 1).all() else layout.data
    values = load_jax().jit(lambda x: jitted(x).data[order])
    return lambda: csr_array((np.asarray(values(x)), layout.indices, layout.indptr), shape=layout.shape)


def floor(operator, workload):
    """The unavoidable products of a Jacobian, or else the writing of a new result."""
    dtype = workload.x.dtype
    if operator.endswith("jacobian") and not operator.startswith("batched") and workload.products:
        shapes = [((m, k), (k, n), (m, n)) for m, k, n in workload.products]
        products = [[np.ones(shape, dtype) for shape in three] for three in shapes]
        return lambda: [a.dot(b, out) for a, b, out in products]
    result = jax(operator, workload)()
    size = sum(part.size for part in result) if type(result) is tuple else result.size
    return lambda: np.empty(size, dtype).fill(1)
