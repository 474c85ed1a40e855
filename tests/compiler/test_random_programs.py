"""Compiled equals direct, on seeded random programs. `SEEDS=50` runs fifty times as many."""

import os

import numpy as np
import optree
import pytest
import scipy.sparse

import chunkdiff as cd
from random_programs import Program

TIMES = int(os.environ.get("SEEDS", "1"))
KINDS = ["ordinary", "ordinary", "ties", "hostile", "hostile", "ordinary"]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def programs(**counts):
    cases = [(scale, seed) for scale, count in counts.items() for seed in range(count * TIMES)]
    return pytest.mark.parametrize(("scale", "seed"), cases)


def assert_same(actual, expected, program):
    """Terms of size 1 may cancel, so the tolerance has a floor."""
    tolerance = 1e-10 if program.precision == "double" else 2e-3
    for one, other in zip(optree.tree_leaves(actual), optree.tree_leaves(expected), strict=True):
        assert type(one) is type(other)
        if scipy.sparse.issparse(other):  # direct mode may leave out the zeros that p or a constant gives
            assert one.shape == other.shape
            entries = (abs(one) + abs(other)).nonzero()
            one, other = (each[entries] if entries[0].size else each.data[:0] for each in (one, other))
        one, other = np.asarray(one), np.asarray(other)
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        if not np.abs(one - other).max(initial=0) <= tolerance:
            scale = np.abs(other[np.isfinite(other)]).max(initial=1)
            np.testing.assert_allclose(one, other, rtol=0, atol=tolerance * scale)


def check(program, f, operator, lanes=None, chunks=(None,), kinds=KINDS):
    """The first call records. `lanes` are the trailing axes of the operator's vector, if it takes one."""
    print(program, operator)
    fast = cd.compile(f)
    for kind in kinds:
        x, *rest = program.point(kind)
        args = (x, *rest) if lanes is None else (x, program.like(x.shape + lanes), *rest)
        for chunk in chunks:
            print(kind, "chunk", chunk)
            keywords, redone = {"chunk": chunk} if chunk else {}, fast.redone
            if operator == "__call__":
                expected = f(x.copy(), rest[0].copy(), rest[1])
            elif chunk is None or (operator, kind) == ("hessian", "hostile"):
                # Which entries of a NaN's Hessian are NaN may depend on the chunk size.
                expected = getattr(cd, operator)(f, *args, **keywords)
            actual = getattr(fast, operator)(*args, **keywords)
            assert_same(actual, expected, program)
            assert not fast.fallbacks
            assert fast.redone == redone or kind != "ordinary" or program.may_be_redone


def kinds_for_reverse(program):
    """What reverse mode leaves non-finite is redone with a direction for each entry of x."""
    return KINDS if program.first[0].size < 100 else [kind for kind in KINDS if kind != "hostile"]


def chunks_for(program):
    size = program.first[0].size
    return None, 1 if size < 20 else 7, int(program.rng.integers(2, max(size, 3)))


@programs(tiny=30, small=24, wide=8, tall=8)
def test_jacobian(scale, seed):
    program = Program(seed, scale)
    check(
        program, program.f, "value_and_jacobian" if seed % 3 == 0 else "jacobian", chunks=chunks_for(program)
    )


@programs(tiny=20, small=15, wide=5, tall=5, long=8, local=5)
def test_value_and_directions(scale, seed):
    program = Program(100_000 + seed, scale)
    check(program, program.f, "__call__")
    check(program, program.f, "jvp", ())
    check(program, program.f, "pushforward", ([2, 3, 8, 17][seed % 4],))


@programs(tiny=20, small=15, wide=5, tall=5, long=6, local=4)
def test_gradient_and_hvp(scale, seed):
    program = Program(200_000 + seed, scale)
    check(program, program.loss, "value_and_gradient", kinds=kinds_for_reverse(program))
    check(program, program.loss, "hvp", (), kinds=kinds_for_reverse(program))


@programs(tiny=16, small=10, wide=3, tall=3)
def test_hessian(scale, seed):
    program = Program(300_000 + seed, scale)
    check(program, program.loss, "hessian", chunks=chunks_for(program)[::2], kinds=kinds_for_reverse(program))


def test_passes_of_a_hessian_agree_beside_a_nan():
    test_hessian("tall", 18)


@programs(tiny=8, small=10, wide=3, local=6)
def test_sparse(scale, seed):
    program = Program(400_000 + seed, scale)
    check(program, program.f, "sparse_jacobian")
    check(program, program.loss, "sparse_hessian", kinds=kinds_for_reverse(program)[:4])


@programs(tiny=24, small=16, wide=2, tall=2)
def test_batches(scale, seed):
    program = Program(500_000 + seed, scale)
    operator = ["jacobian", "gradient", "value_and_jacobian", "jvp", "jacobian", "hessian"][seed % 6]
    f = program.loss if operator in ("gradient", "hessian") else program.f
    fast, (_, p, t) = cd.compile(f), program.point()
    print(program, operator)
    kinds = ["ordinary"] * 9 + ["ties", "hostile"]
    samples = [np.stack([program.point(kind)[0] for kind in kinds])]
    samples += [program.like(samples[0].shape)] * (operator == "jvp")
    expected = getattr(cd, operator)(f, *samples, p, t, batched=True)
    sizes = (1, 7, 8, 37, 300) if scale in ("tiny", "small") else (1, 7, 19)
    for size, distinct in [*[(size, 9) for size in sizes], (37, 11)]:
        print("samples", size)
        rows = program.rng.integers(distinct, size=size)
        actual = getattr(fast, operator)(*[each[rows] for each in samples], p, t, batched=True)
        assert_same(actual, optree.tree_map(lambda leaf, rows=rows: leaf[rows], expected), program)
        assert not fast.fallbacks
        assert fast.redone <= np.count_nonzero(rows >= 9) or program.may_be_redone
