"""Calls of NumPy, one a line, and the operands that they share. Statements end in their result."""

# ruff: noqa: E501

import ast
import functools

import numpy as np

POINTS = (
    np.array([0.61, -1.37, 0.23, 1.93, -0.44, 1.12, 2.57, -0.86, 0.97, 1.54, -2.18, 0.38]),
    np.array([1.71, 0.33, -0.63, 0.87, 2.24, -1.42, 0.17, 1.36, -0.27, 0.72, 1.08, -1.89]),
)
OPERANDS = {
    "a": lambda x: x.reshape(3, 4),
    "b": lambda x: np.sin(x[::-1]).reshape(3, 4),
    "t": lambda x: x.reshape(2, 3, 2),
    "m": lambda x: x[:9].reshape(3, 3),
    "v": lambda x: x[:4],
    "w": lambda x: x[4:8],
    "u": lambda x: x[8:11],
    "s": lambda x: x[0],
    "r": lambda x: x[3],
    "p": lambda x: np.exp(x[4:8]),
    "gaps": lambda x: (
        x.reshape(3, 4) * np.array([[1, np.nan, 1, 1], [1, 1, 1, 1], [np.nan, 1, 1, np.nan]], "f")
    ),
    "knots": lambda x: np.cumsum(np.exp(0.3 * x[4:8])) - 2,
}
CONSTANTS = {
    "np": np,
    "C": np.cos(np.arange(12.0)).reshape(3, 4),
    "M": np.array([[1, 0, 1, 1], [0, 1, 1, 0], [1, 1, 1, 0]], bool),
    "windows": np.lib.stride_tricks.sliding_window_view,
}


@functools.cache
def function_of(case):
    *statements, last = ast.parse(case).body
    names = {node.id for node in ast.walk(ast.parse(case)) if isinstance(node, ast.Name)}
    setup = [f"{name} = OPERANDS[{name!r}](x)" for name in OPERANDS if name in names]
    body = [*setup, *map(ast.unparse, statements), f"return {ast.unparse(last)}"]
    namespace = CONSTANTS | {"OPERANDS": OPERANDS}
    exec("def f(x):\n    " + "\n    ".join(body), namespace)
    return namespace["f"]


def results(case, x):
    """What `case` gives, as a list of arrays. With no source to rewrite, only NumPy's protocols are at work."""
    return listed(function_of(case)(x))


def listed(result):
    return list(result) if isinstance(result, (tuple, list)) else [result]


def _lines(text):
    return text.strip().splitlines()


ANALYTIC = _lines("""
np.sum(a), np.sum(a, 0), np.sum(t, (0, -1), keepdims=True), np.sum(s), np.sum(s, axis=0), a[:0].sum(0)
np.sum(a, 1, None, None, True, 2.0, M), np.sum(a, initial=s), a.sum(axis=-1, where=M[0])
y = np.zeros_like(v); np.sum(a, 0, None, y); y
np.prod(a), np.prod(a, 0), np.prod(t, (0, 2), keepdims=True), np.prod(v[:0]), np.prod(x[:7]), s.prod()
np.prod(a, 1, None, None, False, 2.0, M), np.prod(v * [1, 0, 1, 1]), np.prod(v - [v[0], 0, 0, 0])
np.cumsum(a), np.cumsum(a, 1, None), a.cumsum(axis=-2), np.cumsum(s)
np.cumprod(v), np.cumprod(a, 0, None), x[:7].cumprod(), np.cumprod(v * [1, 0, 1, 1]), np.cumprod(v[:1])
np.cumulative_sum(v), np.cumulative_sum(a, axis=1, dtype=None, include_initial=True)
np.cumulative_prod(v, include_initial=True), np.cumulative_prod(a, axis=-1, dtype=None)
np.mean(a), np.mean(a, 0, None, None, True), a.mean(1, where=M), np.mean(t, (1, 2)), np.mean(s)
np.average(a), np.average(a, 1, p), np.average(a, weights=b * b), np.average(C, 1, p, keepdims=True)
np.average(a, 0, [1, 2, 3], True)
np.average(t, (2, 1), np.arange(6).reshape(2, 3)), *np.average(a, 1, returned=True), *np.average(v, returned=True)
np.transpose(t), np.transpose(t, (1, 0, 2)), a.T, t.mT, t.transpose(2, 0, 1), np.permute_dims(a), s.T
np.swapaxes(t, 0, -1), np.moveaxis(t, [0, 1], [-1, 0]), np.rollaxis(t, 2, 1), np.matrix_transpose(t)
np.reshape(a, (2, -1)), a.reshape(6, 2, order="F"), a.T.reshape(-1), np.reshape(a, 12, copy=True), s.reshape(1)
np.ravel(a), a.T.ravel(), a.T.ravel("K"), np.ravel(a, "F"), a.flatten(), a.T.flatten("A"), x[::2].ravel()
np.squeeze(a[None, :, :1]), a[None, :1].squeeze(1), np.squeeze(v[:1]), np.expand_dims(a.T, (0, -1))
np.atleast_1d(s), np.atleast_2d(v), np.atleast_3d(v), np.atleast_3d(a), *np.atleast_2d(s, C, [s, r])
np.broadcast_to(v, (2, 4)), *np.broadcast_arrays(u[:, None], v, 2.0), np.broadcast_to(s, 2)
np.copy(a.T), np.copy(a, "F"), a.T.copy(), a.view(), a.astype(a.dtype, copy=False), a.astype(a.dtype)
np.flip(a), np.flip(t, (0, 2)), np.fliplr(a), np.flipud(a), np.flip(s)
np.rot90(a), np.rot90(a, 2), np.rot90(t, -1, (2, 1)), np.rot90(a, 4)
np.diagonal(a, 1), t.diagonal(0, 2, 1), np.diag(a, -1), np.diag(u), np.diag(u, 1), np.diagflat(t[0, :2], -1)
np.tril(a), np.tril(t, -1), np.triu(a, 1), np.triu(u), np.trace(a), t.trace(0, 1, 2, None), np.trace(a, 1)
windows(v, 2), windows(a, (2, 3)), windows(a, 2, 0, writeable=True)
np.concatenate([a, C]), np.concat((a, b), -1), np.concatenate([a, s], None), np.concatenate(a)
y = np.zeros_like(x[:8]); np.concatenate([v, [s, 1, 2, r]], 0, y); y
np.stack([v, w]), np.stack([a, C], -1), np.stack([s, r, 2.0]), np.stack([[s, r], v[:2]], 1)
np.hstack([v, s, 1]), np.hstack([a, m]), np.vstack([a, v]), np.vstack([s, r]), np.column_stack([u, a])
np.dstack([v, w]), np.dstack([a, b]), np.dstack([s, r]), np.column_stack([s, r])
np.append(a, s), np.append(a, [v], 0), np.append([1.0], v)
np.block([[a, m], [v, u]]), np.block([s, v, 1]), np.block([[s], [r]]), np.block([t, t]), np.block(a)
np.split(x, 3)
np.split(a, [1, 3], axis=-1)
*np.array_split(x, 5), *np.array_split(a, [-1], 1), *np.unstack(a, axis=1)
*np.hsplit(a, 2), *np.hsplit(v, 2), *np.vsplit(a, [1]), *np.dsplit(t, 2)
np.take(a, [5, -1, 5]), a.take([[0, 2]], 1), np.take(a, 1, 0), np.take(v, 2), np.take(a, [1, 2], axis=1)
np.take(v, [7, -6], mode="wrap"), np.take(v, [7, -6], None, None, "clip"), np.take(v, []), np.take(v, [2, 1, 0])
np.take_along_axis(a, np.array([[0, -1], [2, 2], [1, 0]]), 1), np.take_along_axis(a, np.array([7]), None)
np.compress([1, 0, 1], a, 0), a.compress([0, 1, 1]), np.extract(M, a)
np.repeat(v, 2), a.repeat([1, 0, 2], 0), np.repeat(s, 3), np.repeat(v, 1)
np.tile(u, 2), np.tile(u, (2, 1)), np.tile(t[0], 2), np.tile(s, (1, 2)), np.tile(v, 1), np.resize(u, (2, 4))
np.delete(v, 0), np.delete(a, [0, 2], 1), np.delete(a, slice(1, None, 3)), np.delete(v, M[0])
np.insert(v, 1, s), np.insert(a, 1, u, 1), np.insert(v, [0, 4], [s, 2.0]), np.insert(a, [1], 5, axis=0)
np.roll(v, 1), np.roll(a, -5), np.roll(a, (1, 2), (0, 1)), np.roll(a, 1, (0, -1)), np.roll(v, 0), np.roll(v[:0], 1)
np.fft.fftshift(a), np.fft.ifftshift(a, 0)
np.pad(v, 1), np.pad(m, ((1, 0), (0, 2)), constant_values=((s, 1), (2, r))), np.pad(v, (1, 2), constant_values=3)
np.pad(m, 1, "edge"), np.pad(u, (4, 2), "wrap"), np.pad(u, 5, "reflect"), np.pad(m, (0, 2), "symmetric"), np.pad(v, 0)
np.pad(u, (4, 1), "reflect", reflect_type="odd"), np.pad(m, 1, "symmetric", reflect_type="odd")
np.pad(m, 1, "mean"), np.pad(v, 2, "mean", stat_length=(2, 3)), np.pad(m, (2, 1), "linear_ramp", end_values=(1, 2))
np.where(M, a, b), np.where(M[0], s, 0), np.select([M[0], M[1]], [v, 2.0], s), np.select([M], [v])
np.choose([0, 2, 1, 0], [v, w, 1.0]), np.choose([[3], [-1]], a, mode="wrap")
np.piecewise(v, [M[0] & M[1], ~M[0]], [np.sin, 2.0, lambda z: z * z]), np.piecewise(v, M[0], [np.multiply], 3)
y = a * 1; np.put(y, [0, 13, 5], u[:2], "wrap"); y.put(1, s); y
y = a * 1; np.put_along_axis(y, np.array([[0], [3], [0]]), u[:, None], 1); y
y, z = a * 1, b * 1; np.putmask(y, M, u); np.place(z, M, u); y, z
y, z = a * 1, a.T * 1; np.fill_diagonal(y, u * u); np.fill_diagonal(z[:, :2], s, True); y, z
y, z = a * 1, a * 1; np.copyto(y, v, "same_kind", M); np.copyto(z[1], 2); z[0].fill(s); y, z
y = a.T * 1; y.flat[::5] = u; y.flat[1] = s; y, y.flat[2], y.flat[1:4], sum(y.flat)
y = x * 1; z = y[:]; z.shape = (2, 6); z[1] = s; y, z
np.zeros_like(a) + a, np.ones_like(a.T), np.full_like(a, s), np.full_like(a, v), np.zeros_like(s)
y = np.empty_like(a, None, "F", True, (2, 4)); y[:] = v; y, np.ones_like(v, None, "C", shape=2)
np.zeros_like(a, None, "F", shape=(2, 2)), np.full_like(v, 2, None, "C", shape=(2, 1))
y = np.zeros(3, x.dtype, like=x); y[0] = s; y += u; y, np.ones((2, 2), like=x), np.eye(2, k=1, like=x)
y = np.empty(2, x.dtype, like=x); y[:] = s; y, np.identity(2, like=x), np.tri(2, like=x), np.arange(3.0, like=x)
np.array([[s, 1], [r, s]], like=x), np.array(v, ndmin=2, like=x), np.asarray(v, like=x), np.asanyarray(a, order="F", like=x)
np.full((2, 4), v, None, "F", like=x), np.ascontiguousarray(a.T, like=x), np.asfortranarray(a.T, like=x)
np.fromiter((z * z for z in v), x.dtype, 3, like=x), np.array(a.T, copy=None, order="C", like=x), np.astype(v, v.dtype, copy=False)
np.require(a.T, a.dtype, ["C", "O"], like=x), np.require(v, like=x)
np.linspace(s, r, 4), np.linspace(0, v, 3, False, axis=1), *np.linspace(s, 2, 3, retstep=True), np.linspace(s, r, 1)
np.logspace(s, r, 3), np.logspace(0, 1, 3, False, p[0]), np.logspace(v, 1, 2, axis=-1)
*np.meshgrid(u, v), *np.meshgrid(u, [1, 2], s, indexing="ij", sparse=True), *np.meshgrid(v, u, copy=False)
a @ v, u @ a, a @ b.T, t @ t.mT, C @ v, np.matmul(v, w), a @ C.T
np.dot(a, v), np.dot(v, w), np.dot(t, t[0].T), np.dot(u, t), np.dot(s, v), np.dot(v, 2.0), a.dot(C.T), np.dot(t.mT, t)
y = np.zeros_like(u); np.dot(a, v, y); y
np.tensordot(a, b), np.tensordot(t, a, (1, 0)), np.tensordot(t, t, ([0, 1], [2, 1])), np.tensordot(u, v, 0)
np.inner(a, b), np.inner(s, v), np.outer(u, v), np.outer(t[0], [1, 2]), np.kron(t[0], u), np.kron(s, v)
np.cross(u, v[:3]), np.cross(m, [1, 2, 3]), np.cross(a, b, axis=0), np.cross(a, u, 0, -1, 0)
np.cross(np.tile(m, (12, 1)), u), np.cross(u[:, None], np.tile(a, 9), axis=0), np.cross(np.tile(m, (12, 1, 1)), m[::-1])
np.convolve(x[:6], u), np.convolve(u, x[:6], "same"), np.convolve(x[:7], w, "same"), np.convolve([1, 2], v, "valid")
np.einsum("ij,kj->ik", a, b), np.einsum("ij,j", a, v), np.einsum("i,j", u, v), np.einsum("i,i", v, w), np.einsum("ij,ij->j", a, C)
np.einsum("ii", m), np.einsum("ii->i", m), np.einsum("ba", a), np.einsum("ij->", a), np.einsum("iji->j", t), np.einsum("ij->i", a)
np.einsum("...j,j->...", t, v[:2]), np.einsum("i...,i...", t, t[:, :1]), np.einsum("...ij,...kj", t, t), np.einsum("...,...", s, v)
np.einsum("i,ij,j", u, a, v, optimize=True), np.einsum("ij,jk,kl,l->i", m, a, b.T, u), np.einsum("ij,ij,ij->i", a, b, C)
np.einsum(a, [0, 1], v, [1]), np.einsum(t, [..., 30, 1], [1, ..., 30]), np.einsum("ij,ij->ij", a, v[None]), np.einsum("ij,j", a, v[:1])
np.diff(a), np.diff(a, 2, 0), np.diff(v, prepend=s, append=w), np.diff(v, 0), np.ediff1d(a, s, u), np.ediff1d(v)
*np.gradient(a), np.gradient(v, r, edge_order=2), *np.gradient(a, 2.0, [0, 1, 3, 4.5]), np.gradient(a, 0.5, axis=0)
np.trapezoid(v), np.trapezoid(a, w), np.trapezoid(a, u, axis=0), np.trapezoid(a, b), np.trapezoid(C, dx=s)
np.polyval(v, u), np.polyval([1, 2, 3], a), np.polyval(v, 2), np.polyval(np.poly1d([1, 2]), s)
np.polyadd(v, u), np.polysub([1, 2], v), np.polymul(v, u), np.polymul([0, 1, 2], u), np.polyder(v, 2), np.polyint(u, 2, [s, 1])
*np.polydiv(x[:6], np.append(2, u)), *np.polydiv(u, v), np.polyint(u), np.vander(u), np.vander(v, 2, True)
np.apply_along_axis(np.sum, 0, a), np.apply_along_axis(np.outer, 1, t, [1, 2]), np.apply_over_axes(np.sum, t, [0, -1])
np.add.reduce(a), np.multiply.reduce(a, 1, keepdims=True), np.subtract.reduce(a, 1, initial=2), np.divide.reduce(v)
np.add.accumulate(a, 1), np.multiply.accumulate(v), np.subtract.accumulate(a, -1), np.add.reduceat(a, [0, 3, 1], 1)
np.subtract.outer(u, v), np.multiply.outer(s, v), np.multiply.outer([1, 2], t[0]), np.add(a, b, order="F")
y = a * 1; np.multiply(a, b, out=y, where=M); np.exp(y[0], y[1]); y
y = v * 1; np.multiply.at(y, [0, 1, 0], u); np.subtract.at(y, [3, 3], s); np.sin.at(y, [2, 2]); y
np.sinc(v), np.float_power(p, v), a.item(5), v.tolist()[1], t.tolist()[1][2][0]
""")

# The complex step does not see through these: they compare, conjugate or refuse complex numbers.
REAL_ONLY = _lines("""
np.max(a), np.amax(a, 0), a.max(1, keepdims=True), np.max(t, (0, 2)), np.max(a, 1, None, False, 0.7, M), np.max(s)
np.min(a), np.amin(a, 0, None, True), np.min(a, 1, initial=0.3, where=M), np.min(a[:0], 0, initial=1), np.ptp(a, 0, None, True)
np.var(a), np.var(a, 0, None, None, 1, True), np.var(a, 1, where=M, correction=1), np.var(a, 1, mean=u[:, None])
np.std(a), np.std(t, (0, 1), None, None, 1, True), np.std(a, 1, where=M, correction=0.5), np.std(a, 1, mean=u[:, None])
np.nansum(gaps), np.nansum(gaps, 0, None, None, True, 1.0, M), np.nanprod(gaps, 1, None, None, True, 2.0, M)
np.nancumsum(gaps, 1, None), np.nancumprod(gaps, 0, None), np.nanmean(gaps), np.nanmean(gaps, 1, None, None, True, where=M)
np.nanmax(gaps), np.nanmax(gaps, 1, None, True, 0.7, M), np.nanmin(gaps, 0), np.nanmin(gaps, 1, None, True, 0.3, M)
np.nanvar(gaps), np.nanvar(gaps, 1, None, None, 1, True), np.nanvar(gaps, where=M, mean=s, correction=1)
np.nanstd(gaps, 0), np.nanstd(gaps, 1, None, None, 1, True), np.nanstd(gaps, where=M, mean=s, correction=1)
np.median(a), np.median(a, 0), np.median(t, (0, 2), None, False, True), np.nanmedian(gaps, 1, None, False, True), np.median(s)
np.quantile(a, 0.3), np.quantile(a, [0, 0.8, 1], 1, None, False, "linear", True), np.quantile(x, 0.4, method="hazen")
np.percentile(a, 30), np.percentile(a, [[25, 90]], 0, None, False, "lower", True), np.percentile(x, 40, method="midpoint")
np.nanquantile(gaps, [0.3], 1, None, False, "weibull", True), np.nanpercentile(gaps, 70, 0, None, False, "linear", True)
np.cov(a), np.cov(v, w), np.cov(v), np.cov(a, rowvar=False, bias=True), np.cov(a, b[:1], ddof=2), np.cov(u, m, False)
np.cov(a, fweights=[1, 2, 1, 3]), np.cov(a, aweights=p), np.cov(a, fweights=[1, 2, 1, 3], aweights=p)
np.corrcoef(a), np.corrcoef(v, w), np.corrcoef(a, rowvar=False), np.bincount([2, 0, 2, 1], v, 5)
np.sort(a), np.sort(a, 0, "heapsort"), np.sort(a, None, stable=True), np.partition(x, 4, 0, "introselect")[4]
y = a * 1; y.sort(0); y[0].partition([0, 1, 2]); y
np.argsort(a), a.argsort(0, "stable"), np.argsort(a, None, stable=True), np.argpartition(a, 1, 0, "introselect")[1], np.lexsort((v, w > 0), 0)
np.argmax(a), a.argmin(0, keepdims=True), np.argmax(a, 1, keepdims=True), x[x.argmax()], a[np.argsort(u)], a[u.argmin()]
np.nanargmax(gaps, 1, keepdims=True), np.nanargmin(gaps, 0, keepdims=False), np.take_along_axis(b, a.argsort(1), 1), x.take(v.argsort())
np.searchsorted(knots, v), np.searchsorted([0, 1], s, "right"), w.searchsorted(v, sorter=w.argsort()), np.digitize(v, knots, True)
np.unique(np.append(v, v)), *np.unique(a, True, True, True), np.unique(a, axis=1, equal_nan=False), np.union1d(v, u)
*np.unique_all(v), *np.unique_counts(v), *np.unique_inverse(v), np.sort(np.unique_values(v)), np.isin(x, v, True, True, kind="sort")
np.any(a > 2), np.all(a > -1, 0, None, True), (a > 0).any(1, keepdims=True, where=M), np.all(a > 0, where=M), np.count_nonzero(a > 0, 1, keepdims=True)
np.any(v), np.all(v * (v > 0), 0, None, True, where=M[0]), np.any(a, 1, keepdims=True, where=M), np.count_nonzero(a * M, 1, keepdims=True)
np.argwhere(a * M), *np.nonzero(a * M), np.fft.fftshift(a, 1), np.trapezoid(v, dx=s), np.arange(1, 3, dtype=float, like=x)
np.asarray(v, float, copy=True, like=x), np.ascontiguousarray(v, float, like=x), np.asfortranarray(a, float, like=x)
np.sum(a > 0), np.mean(a > 0, 0), np.cumsum(v > 0), (v > 0).astype(float) * v, np.max(np.argsort(v)), np.diff(v > 0), np.prod(v > 0)
*np.nonzero(a > 0), np.argwhere(a > 0), np.flatnonzero(a), *np.where(v > 0), a[a > 0], np.extract(a > 0, b), np.trim_zeros(np.pad(v, 1), "f")
np.isclose(v, w, 0.5, 0.4), np.isclose(gaps, a, equal_nan=True), np.allclose(v, w, 0.1, 9, True), np.array_equal(gaps, gaps, True), np.array_equiv(v, a)
np.isposinf(v), np.isneginf(v), np.iscomplex(v), np.isreal(v), np.iscomplexobj(v), np.isrealobj(v), np.isfinite(gaps)
*np.shape(a), np.ndim(a), np.size(a, 1), a.nbytes, *a.T.strides, a.T.flags.f_contiguous, np.can_cast(v, "f", "safe")
np.zeros(1, np.result_type(v, 1.0)), np.common_type(v)(1), np.shares_memory(v, w), np.may_share_memory(v, a), len(np.einsum_path("i,i", v, w)[0])
m[np.diag_indices_from(m)], a[np.tril_indices_from(a, 1)], a[np.triu_indices_from(a, 1)], np.array2string(v) == np.array_str(v), len(np.array_repr(v))
np.clip(a, -1, 1), np.clip(a, None, s), a.clip(min=0), np.clip(a, min=-p, max=p), np.clip(C, s, None), C.clip(-p, p), np.clip(v.argsort(), 1, 2)
np.where(a > 0, a, b), np.where(v > 0, 1, 0), np.select([v > 1, v > 0], [v, w]), np.choose((v > 0) * 1, [v, w]), np.piecewise(s, [s > 1], [np.sin, np.cos])
np.nan_to_num(gaps), np.nan_to_num(np.append(v, [np.inf, -np.inf, np.nan]), False, 1, 2, 3), np.pad(v, 1, "maximum"), np.pad(m, 1, "median")
np.round(v), np.around(v, 1), (30 * v).round(-1), np.fix(v), round(s, 1), *np.modf(v), *np.frexp(v), *divmod(v, 0.5), *np.divmod(2, v)
np.real(v), v.real, np.imag(v), v.imag, v.conj(), np.conj(v), np.angle(v), np.angle(v, True), np.real_if_close(v, 10), np.i0(v)
*np.histogram(x, 3), np.histogram(x, 2, (-1, 2), weights=x)[0], np.histogram(x, knots, density=True)[0], np.sort(np.roots(np.poly(u)))
np.linalg.outer(u, v), np.linalg.cross(a, b, axis=0), np.linalg.trace(t, offset=1, dtype=float), np.linalg.diagonal(t, offset=-1)
np.linalg.matrix_transpose(t), np.linalg.vecdot(a, b, axis=0), np.linalg.tensordot(a, v, axes=1), np.sum(a.flat), np.exp(a.T.flat)
*[f(p) for f in (np.emath.sqrt, np.emath.log, np.emath.log2, np.emath.log10)], *[f(v / 3) for f in (np.emath.arcsin, np.emath.arccos, np.emath.arctanh)]
np.vdot(a, b), np.vecdot(a, v), np.vecdot(a, b, axis=0, keepdims=True), np.poly(u)
np.correlate(x[:6], u), np.correlate(u, x[:6], "full"), np.correlate(w, x[:7], "same"), np.correlate(x[:7], w, "same")
np.interp(a, knots, v), np.interp(s, [0, 1, 2], [1, 3, 2]), np.interp(x, knots, v, s, 2), np.interp(u, w, v, period=2.6), np.interp(v, [0], [r])
np.gradient(v, knots), np.gradient(a, knots, axis=1, edge_order=2), np.unwrap(3 * x), np.unwrap(a, 2.0, 0, period=2)
np.geomspace(p[0], p[1], 4), np.geomspace(-p, -1, 3, False, axis=1), np.arange(s, 4, p[0] / 9, like=x)[:2]
np.polyfit(x, np.sin(x), 2), np.polyfit(v, b.T, 1, 1e-6, w=p), *np.polyfit(x, x * x, 1, cov=True), *np.polyfit(v, w, 1, full=True)[:2]
np.maximum.reduce(a), np.logaddexp.reduce(t, (0, 2), keepdims=True), np.maximum.accumulate(x), np.hypot.reduce(a, None), np.minimum.reduceat(x, [0, 5])
y = np.zeros_like(v); np.divide(w, v * (v > 0), out=y, where=v > 0); np.maximum.at(y, [1, 1], u[:2]); y
np.sum(a, dtype=float), np.prod(v, dtype=float), np.cumsum(v, dtype=float), np.mean(a, dtype=float), np.add(v, 1, dtype=float)
np.concatenate([v, w], dtype=float, casting="safe"), np.stack([v, w], dtype=float, casting="safe"), np.einsum("i,i", v, w, dtype=float, casting="safe")
np.hstack([v, s], dtype=float, casting="safe"), np.vstack([v, w], dtype=float, casting="safe"), (3 * v).astype(int), np.zeros_like(v, bool)
np.cov(a, dtype=float), np.corrcoef(a, dtype=float), np.linspace(s, 9, 4, dtype=int), np.logspace(s, r, 2, dtype=float), np.geomspace(1, p, 2, dtype=float)
""")
if hasattr(np, "matvec"):
    REAL_ONLY.append("np.matvec(t, v[:2]), np.vecmat(u, t), np.matvec(C, b)")
if np.lib.NumpyVersion(np.__version__) >= "2.3.0":
    REAL_ONLY.append("np.sort(np.unique(v, sorted=False))")
if np.lib.NumpyVersion(np.__version__) < "2.5.0":
    REAL_ONLY.append("np.cross(v[:2], w[:2]), np.cross(a[:, :2], u)")
if "trapz" in vars(np):
    REAL_ONLY.append("np.trapz(a, w, 1.0, -1)")
CASES = ANALYTIC + REAL_ONLY
