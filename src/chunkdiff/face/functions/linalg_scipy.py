"""The twins in `scipy.linalg`. They do not dispatch, so only rewritten calls reach these handlers."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg as sl

from chunkdiff.face.array import plain, unwrap_array, wrap
from chunkdiff.face.functions import linalg_factors as factors
from chunkdiff.face.functions import linalg_lstsq as fits
from chunkdiff.face.functions import linalg_spectra as spectra
from chunkdiff.face.functions.linalg_det import det
from chunkdiff.face.functions.linalg_norms import norm
from chunkdiff.face.functions.linalg_powers import expm, sqrtm
from chunkdiff.face.functions.linalg_solve import inv, inverse_or_nan, solve
from chunkdiff.face.functions.linalg_tools import (
    column_dots,
    constant,
    everywhere,
    eye,
    factorisation,
    flip,
    floats,
    matrices,
    mirrored,
    restated,
    triangle,
)
from chunkdiff.face.registry import implements
from chunkdiff.primitives import concatenate, gather, reshape

Function = Callable[..., Any]
_signature = functools.cache(inspect.signature)
# These permit or tune a way of working, and do not change the result.
_HINTS = ("overwrite_a", "overwrite_b", "overwrite_ab", "lwork")


def _twin(function: Function) -> Callable[[Function], Function]:
    """Register a handler that takes SciPy's arguments by name, less the hints and `check_finite`."""

    def register(handler: Function) -> Function:
        def on_duals(*args: Any, **keywords: Any) -> Any:
            given = _signature(function).bind(*args, **keywords).arguments
            given = {name: value for name, value in given.items() if name not in _HINTS}
            if given.pop("check_finite", "check_finite" in _signature(function).parameters):
                arrays = [x[0] if type(x) is tuple and x else x for x in given.values()]
                for x in arrays:
                    if isinstance(x, np.ndarray) and x.ndim and not everywhere(np.isfinite(constant(x))):
                        raise ValueError(f"scipy.linalg.{function.__name__} got an infinity or a NaN")
            return handler(**given)

        implements(function)(on_duals)
        return handler

    return register


def _refuse(name: str, **options: Any) -> None:
    for option, is_set in options.items():
        if is_set:
            raise TypeError(f"scipy.linalg.{name} does not take this `{option}=` with a dual; leave it out")


def _as_assumed(a: Any, assume_a: str | None, lower: bool) -> Any:
    """The matrix that SciPy sees, which reads only the entries that the assumed structure has."""
    a = matrices(a, square=True)
    if assume_a in (None, "gen", "general", "banded"):
        return a
    if assume_a in ("sym", "symmetric", "her", "hermitian", "pos", "positive definite"):
        a = mirrored(a, lower)
        if assume_a.startswith("pos"):
            factors.cholesky(constant(a))  # raises unless it is
        return a
    if assume_a in ("lower triangular", "upper triangular"):
        return triangle(a, assume_a.startswith("lower"))
    if assume_a not in ("diagonal", "tridiagonal"):
        raise ValueError(f"{assume_a!r} is not a structure that `assume_a` knows")
    steps = np.arange(a.shape[-1])
    return np.where(abs(steps[:, None] - steps) <= (assume_a == "tridiagonal"), a, 0)


_twin(sl.det)(lambda a: det(matrices(a).astype(np.float64)))  # SciPy widens float32
_twin(sl.norm)(lambda a, **options: _norm(a, **options))
_twin(sl.expm)(expm)
_twin(sl.svdvals)(lambda a: spectra.svdvals(a))
_twin(sl.inv)(lambda a, assume_a=None, lower=False: inv(_as_assumed(a, assume_a, lower)))


def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    (a,) = floats(a)
    if a.ndim == 1 and a.size and ord in (None, 2) and axis is None and not keepdims:
        with np.errstate(over="ignore"):  # here SciPy calls BLAS, whose value does not overflow
            return restated(_blas_norm(constant(a)), norm(a))
    return norm(a, ord, axis, keepdims)


def _blas_norm(a: Any) -> Any:
    size = np.max(abs(a))
    size = np.where((size > 0) & (size < np.inf), size, 1)
    return size * np.sqrt(np.sum(np.square(a / size)))


@_twin(sl.solve)
def _solve(a: Any, b: Any, lower: bool = False, assume_a: str | None = None, transposed: bool = False) -> Any:
    a = _as_assumed(a, assume_a, lower)
    return solve(flip(a) if transposed else a, b)


def _is_transposed(trans: Any) -> bool:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"`trans` must be 0, 1, 2, 'N', 'T' or 'C', not {trans!r}")
    return trans not in (0, "N")


@_twin(sl.solve_triangular)
def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    a, b = floats(matrices(a, square=True), b)
    a = triangle(a, lower, strict=True, rest=eye(a)) if unit_diagonal else triangle(a, lower)
    if _is_transposed(trans):
        a, lower = flip(a), not lower
    if not lower:
        return solve(a, b)  # nothing to pivot, so this is back substitution
    backwards = (..., slice(None, None, -1), *[slice(None)] * (b.ndim > 1))
    return solve(a[..., ::-1, ::-1], b[backwards])[backwards]


@_twin(sl.solve_banded)
def _solve_banded(l_and_u: tuple[int, int], ab: Any, b: Any) -> Any:
    (below, above), (ab,) = l_and_u, floats(ab)
    if ab.shape[-2] != below + above + 1:
        raise ValueError(f"bands {l_and_u} need {below + above + 1} rows, not {ab.shape[-2]}")
    steps = np.arange(ab.shape[-1])
    band = above + steps[:, None] - steps
    inside = (band >= 0) & (band <= below + above)
    return solve(np.where(inside, ab[..., band * inside, steps], 0), b)


@_twin(sl.cholesky)
def _cholesky(a: Any, lower: bool = False) -> Any:
    return factors.cholesky(a, upper=not lower)


@_twin(sl.cho_factor)
def _cho_factor(a: Any, lower: bool = False) -> Any:
    return triangle(_cholesky(a, lower), lower, rest=matrices(a)), lower


@_twin(sl.cho_solve)
def _cho_solve(c_and_lower: tuple[Any, bool], b: Any) -> Any:
    factor, lower = c_and_lower[0], bool(np.all(c_and_lower[1]))
    b = floats(b)[0]
    halfway = _solve_triangular(factor, b[:, None] if b.ndim == 1 else b, int(not lower), lower)
    x = _solve_triangular(factor, halfway, int(lower), lower)
    return x[..., 0] if b.ndim == 1 else x


@factorisation
def _row_swaps(pivots: np.ndarray) -> np.ndarray:
    """The permutation matrix that LAPACK's pivots stand for."""
    n = pivots.shape[-1]
    order = np.tile(np.arange(n), (*pivots.shape[:-1], 1))
    for *stack, i in np.ndindex(pivots.shape):
        rows, other = order[tuple(stack)], pivots[(*stack, i)]
        rows[i], rows[other] = rows[other], rows[i]
    return np.eye(n, dtype=np.float32)[order]  # the narrowest float, so that it promotes nothing


def _unpacked(lu: Any) -> tuple[Any, Any]:
    return triangle(lu, lower=True, strict=True, rest=eye(lu)), triangle(lu, lower=False)


def _lu_changes(a: Any, lu: Any, pivots: Any, da: Any) -> tuple[Any, None]:
    low, up = _unpacked(lu)
    inner = inverse_or_nan(low) @ _row_swaps(pivots) @ da @ inverse_or_nan(up)
    return low @ triangle(inner, lower=True, strict=True) + triangle(inner, lower=False) @ up, None


_packed_lu = factorisation(functools.partial(sl.lu_factor, check_finite=False), _lu_changes)
_twin(sl.lu_factor)(lambda a: _packed_lu(matrices(a, square=True)))


@_twin(sl.lu)
def _lu(a: Any, permute_l: bool = False, p_indices: bool = False) -> Any:
    _refuse("lu", p_indices=p_indices)
    packed, pivots = _packed_lu(matrices(a, square=True))
    (low, up), swaps = _unpacked(packed), flip(floats(_row_swaps(pivots), packed)[0])
    return (swaps @ low, up) if permute_l else (swaps, low, up)


@_twin(sl.lu_solve)
def _lu_solve(lu_and_piv: tuple[Any, Any], b: Any, trans: Any = 0) -> Any:
    (lu, b), swaps = floats(lu_and_piv[0], b), _row_swaps(lu_and_piv[1])
    x = b[:, None] if b.ndim == 1 else b
    if _is_transposed(trans):
        x = flip(swaps) @ _solve_triangular(lu, _solve_triangular(lu, x, 1), 1, True, True)
    else:
        x = _solve_triangular(lu, _solve_triangular(lu, swaps @ x, 0, True, True))
    return x[..., 0] if b.ndim == 1 else x


@_twin(sl.lstsq)
def _lstsq(a: Any, b: Any, cond: Any = None, lapack_driver: str | None = None) -> Any:
    _refuse("lstsq", lapack_driver=lapack_driver not in (None, "gelsd", "gelss"))
    a, b = floats(a, b)
    x, residuals, rank, s = fits.lstsq(a, b, np.finfo(a.dtype).eps if cond is None else cond)
    return x, residuals[0] if b.ndim == 1 and residuals.size else residuals, int(rank), s


@_twin(sl.pinv)
def _pinv(a: Any, atol: Any = None, rtol: Any = None, return_rank: bool = False) -> Any:
    a = matrices(a)
    cutoff = fits.rounding_level(a) if rtol is None else rtol
    if atol is not None:
        cutoff = cutoff + atol / spectra.svdvals(constant(a))[..., 0]
    inverse = fits.pinv(a, cutoff)
    return (inverse, fits.matrix_rank(a, rtol=cutoff)) if return_rank else inverse


@_twin(sl.qr)
def _qr(a: Any, mode: str = "full", pivoting: bool = False) -> Any:
    _refuse("qr", pivoting=pivoting, mode=mode not in ("full", "economic", "r"))
    q, r = factors.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


@_twin(sl.svd)
def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, lapack_driver: str = "gesdd") -> Any:
    _refuse("svd", lapack_driver=lapack_driver != "gesdd")
    result = spectra.svd(a, full_matrices, compute_uv)
    return tuple(result) if compute_uv else result


@functools.cache
def _eigensolver(lower: bool, driver: str | None, general: bool) -> Function:
    """SciPy's own call, since its drivers choose other signs for the vectors than NumPy's does."""
    function = functools.partial(sl.eigh, lower=lower, driver=driver, check_finite=False)
    if general:
        return factorisation(function, lambda a, b, w, v, da, db: spectra.eigen_changes(lower, w, v, da, db))
    return factorisation(function, lambda a, w, v, da: spectra.eigen_changes(lower, w, v, da))


@_twin(sl.eigh)
def _eigh(
    a: Any,
    b: Any = None,
    lower: bool = True,
    eigvals_only: bool = False,
    type: int = 1,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: str | None = None,
) -> Any:
    _refuse("eigh", type=type != 1, subset_by_value=subset_by_value is not None)
    operands = floats(*[matrices(x, square=True) for x in (a, b) if x is not None])
    subset = None if subset_by_index is None else [int(i) for i in plain(subset_by_index)]
    if subset and not 0 <= subset[0] <= subset[1] < operands[0].shape[-1]:
        raise ValueError(f"subset_by_index={subset} is not a range of the eigenvalues")
    wanted = slice(subset[0], subset[1] + 1) if subset else slice(None)
    if eigvals_only and b is None and driver is None:
        return spectra.eigvalsh(a, "L" if lower else "U")[..., wanted]
    w, v = _eigensolver(bool(lower), driver, b is not None)(*operands)
    w, v = w[..., wanted], v[..., wanted]
    if subset and not eigvals_only:  # asked for a few vectors, LAPACK may turn them round
        partial = functools.partial(sl.eigh, lower=lower, driver=driver, subset_by_index=subset)
        theirs = factorisation(partial)(*map(constant, operands))[1]
        v = np.where(column_dots(theirs, constant(v))[..., None, :] < 0, -v, v)
    return w if eigvals_only else (w, v)


_twin(sl.sqrtm)(sqrtm)
_twin(sl.eigvalsh)(functools.partial(_eigh, eigvals_only=True))


def _rearranging(function: Function) -> None:
    """Register a function that only places its operands' entries, and zeros, in a matrix."""

    def on_duals(*args: Any, **keywords: Any) -> Any:
        values: list[Any] = [np.zeros(1, bool)]

        def numbered(x: Any) -> Any:
            if x is None:
                return None
            value, start = unwrap_array(x), sum(each.shape[0] for each in values)
            values.append(reshape(value, (int(np.prod(value.shape)),)))
            return start + np.arange(values[-1].shape[0]).reshape(value.shape)

        where = function(*map(numbered, args), **{name: numbered(x) for name, x in keywords.items()})
        return wrap(gather(concatenate(values), where.astype(np.intp)))

    implements(function)(on_duals)


for _function in (sl.block_diag, sl.toeplitz, sl.hankel, sl.circulant):
    _rearranging(_function)
