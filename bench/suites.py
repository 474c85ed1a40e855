"""The suites. Each takes a set of workloads, and yields its tables with their goals."""

from dataclasses import replace
from functools import partial

import numpy as np

from bench import contenders, first_jacobian, jobs, workloads
from bench.tables import Cell, Ratio, Row, Table, over_fastest, ratio

CONTENDERS = {
    "direct": contenders.direct,
    "compiled": contenders.compiled,
    "JAX": contenders.jax,
    "torch": contenders.torch,
    "SciPy": contenders.scipy,
    "NumPy": contenders.numpy,
    "autograd": contenders.autograd,
    "CasADi": contenders.casadi,
    "asdex": contenders.asdex,
    "floor": contenders.floor,
}
TOLERANCES = {"SciPy": 1e-5, "floor": None}


def row(operator, workload, labels, name=None):
    """A row that times `operator` in each of `labels`, held against the last of them in float64."""
    is_double = workload.x.dtype == np.float64
    tolerance = 1e-9 if is_double else 1e-3
    cells = {
        label: Cell(partial(CONTENDERS[label], operator, workload), TOLERANCES.get(label, tolerance))
        for label in labels
    }
    reference = partial(
        CONTENDERS[labels[-1]], operator, workload if is_double else workload.astype(np.float64)
    )
    return Row(name or workload.name, cells, reference, dict.fromkeys(workload.tags, True))


def rows(operator, cases, *labels):
    return [row(operator, workload, labels) for workload in cases]


def in_float32(cases):
    return [workload.astype(np.float32) for workload in cases]


def direct(cases):
    goals = {"at_least": lambda t: 0.25 if "scalar" in t else 0.5, "mean_at_least": 3}
    yield Table(
        "direct",
        "`cd.jacobian` beside SciPy's 2-point differences and `torch.func.jacfwd`.",
        rows("jacobian", cases, "direct", "SciPy", "torch"),
        [over_fastest(["SciPy", "torch"], "direct", **goals)],
    )
    single = rows("jacobian", in_float32(cases), "direct", "torch")
    yield Table("direct-float32", "`cd.jacobian` in float32.", single, [ratio("torch", "direct")])


def compiled(cases):
    def goal(t):
        return t["JAX"] / (1.2 * t["floor"]) if t["floor"] > t["JAX"] / 2 else 2

    yield Table(
        "compiled",
        "`fast.jacobian` beside `jax.jit(jax.jacfwd(f))`. The floor is the time of the unavoidable products,"
        " or of writing the result; where it is over half of JAX's time, the goal is 1.2 times the floor.",
        rows("jacobian", cases, "compiled", "floor", "JAX"),
        [ratio("JAX", "compiled", at_least=goal, mean_at_least=4), ratio("compiled", "floor")],
    )
    single = rows("jacobian", in_float32(cases), "compiled", "JAX")
    yield Table("compiled-float32", "`fast.jacobian` in float32.", single, [ratio("JAX", "compiled")])
    symbolic = rows("jacobian", [w for w in cases if "casadi" in w.tags], "compiled", "CasADi")
    caption = "`fast.jacobian` beside CasADi's Python call, with a dense result."
    yield Table("compiled-casadi", caption, symbolic, [ratio("CasADi", "compiled")])


def calls(cases):
    for name, operator, peer, caption in [
        ("jvp", "jvp", "JAX", "`fast.jvp` beside `jax.jvp`, jitted."),
        ("value", "call", "JAX", "`fast(x)` beside `jax.jit(f)`, with captured weights."),
        ("numpy", "call with weights", "NumPy", "`fast(x, *weights)` beside plain NumPy."),
    ]:
        table_rows = rows(operator, cases, "compiled", peer)
        yield Table(f"calls-{name}", caption, table_rows, [ratio(peer, "compiled", at_least=1)])


def first_call_cell(label, operator, workload, **options):
    return Cell(partial(jobs.first_call, CONTENDERS[label], operator, workload), **options)


def first_call(cases):
    def first_calls(workload):
        cells = {c: first_call_cell(c, "jacobian", workload, first_calls=2) for c in ("compiled", "JAX")}
        return Row(workload.name, cells, partial(contenders.direct, "jacobian", workload))

    def recording(operations):
        chain = jobs.long_chain(operations)
        cells = {"compiled": first_call_cell("compiled", "jacobian", chain, first_calls=2)}
        return Row(chain.name, cells, partial(contenders.direct, "jacobian", chain), {"n": operations})

    yield Table(
        "first-call",
        "The first Jacobian of a new closure, with recording or compilation, after another function has run.",
        [first_calls(workload) for workload in cases],
        [ratio("JAX", "compiled", mean_at_least=20)],
    )
    yield Table(
        "recording",
        "The first call against the number of operations. The goal is a level time per operation.",
        [recording(operations) for operations in (100, 1_000, 10_000, 100_000)],
        [Ratio("µs per operation", lambda t: 1e6 * t["compiled"] / t["n"])],
    )


def startup(_):
    def process(mode):
        cells = {
            "warm cache": Cell(partial(jobs.new_process, mode), first_calls=3),
            "empty cache": Cell(partial(jobs.new_process, mode, empty_cache=True), first_calls=1),
            "JAX": Cell(partial(jobs.new_process, "jax"), first_calls=3),
        }
        return [Row(mode, cells, partial(contenders.jax, "jacobian", first_jacobian.WORKLOAD))]

    def peak(label, n=10_000):
        x = workloads.normal(n)
        cells = {"peak": Cell(partial(jobs.elementwise_jacobian, CONTENDERS[label], n), memory=True)}
        return Row(label, cells, lambda: lambda: np.tanh(x) + x / np.cosh(x) ** 2, {"result": 8 * n * n})

    yield Table(
        "startup",
        "A new process imports the library and returns an MLP's Jacobian.",
        process("direct"),
        [ratio("warm cache", "JAX", at_most=1), ratio("empty cache", "JAX", at_most=10)],
    )
    yield Table(
        "startup-compiled",
        "The same through `cd.compile`. An empty cache adds the executor's one-time compilation.",
        process("compiled"),
        [Ratio("compilation, s", lambda t: t["empty cache"] - t["warm cache"], at_most=30)],
    )
    yield Table(
        "memory",
        "Peak allocation (tracemalloc) of an elementwise Jacobian with n = 10,000.",
        [peak("direct"), peak("compiled")],
        [ratio("peak", "result", at_most=1.25)],
    )


def second_order(_):
    def operators(*labels):
        return [
            row(operator, loss, labels, f"{operator}: {loss.name}")
            for operator in ("gradient", "hvp", "hessian")
            for loss in workloads.LOSSES.values()
        ]

    def beside_f(loss):
        hvp = row("hvp", loss, ["direct", "compiled", "JAX"])
        return replace(hvp, cells=hvp.cells | {"f": Cell(partial(contenders.numpy, "call", loss), None)})

    yield Table(
        "second-order-compiled",
        "Compiled operators beside JAX's jitted ones.",
        operators("compiled", "JAX"),
        [ratio("JAX", "compiled", at_least=1, mean_at_least=3)],
    )
    yield Table(
        "second-order-direct",
        "Direct operators beside `torch.func` and HIPS autograd.",
        operators("direct", "autograd", "torch"),
        [over_fastest(["autograd", "torch"], "direct", at_least=2)],
    )
    yield Table(
        "hvp-cost",
        "`hvp` beside one NumPy call of `f`. The goal is a small constant ratio.",
        [beside_f(workloads.rosenbrock(10**power)) for power in range(3, 7)],
        [ratio("direct", "f"), ratio("compiled", "f")],
    )


def edges(cases):
    def extreme_row(name, mode, other, model, *data):
        ordinary, extreme = (workloads.Workload(name, model, np.ones(1), (t,)) for t in data)
        cells = {
            "extreme": Cell(partial(CONTENDERS[mode], "jacobian", extreme)),
            "ordinary": Cell(partial(CONTENDERS[mode], "jacobian", ordinary), None),
        }
        return Row(f"{mode}: {name}", cells, partial(CONTENDERS[other], "jacobian", extreme))

    def changing_row(change):
        cells = {mode: Cell(partial(jobs.ever_changing, mode, change)) for mode in ("compiled", "direct")}
        return Row(f"new {change} at every call", cells, cells["direct"].prepare)

    def guards_row(workload):
        cells = {
            "guarded": Cell(partial(contenders.compiled, "jacobian", workload)),
            "unguarded": Cell(partial(jobs.unguarded, workload)),
        }
        return Row(workload.name, cells, partial(contenders.direct, "jacobian", workload))

    yield Table(
        "guards",
        "`fast.jacobian`, and the same with its tests of range and finiteness taken out.",
        [guards_row(workload) for workload in cases],
        [ratio("guarded", "unguarded", at_most=1.1)],
    )
    modes = (("direct", "compiled"), ("compiled", "direct"))
    yield Table(
        "extremes",
        "A Jacobian over 20,000 points, on data that underflows or overflows, and on ordinary data.",
        [extreme_row(name, *pair, *case) for pair in modes for name, case in workloads.EXTREMES.items()],
        [ratio("extreme", "ordinary")],
    )
    yield Table(
        "fallback",
        "Twenty Jacobians of a function that no record fits twice.",
        [changing_row("path"), changing_row("captures")],
        [ratio("compiled", "direct", at_most=1.5)],
    )


def families(_):
    def buffer_row(stacked, model):
        stack = Cell(partial(contenders.compiled, "jacobian", stacked))
        buffer = Cell(partial(contenders.compiled, "jacobian", replace(stacked, model=model)))
        return Row(stacked.name, {"buffer": buffer, "stack": stack}, stack.prepare)

    yield Table(
        "families",
        "Jacobians through scans, sorting, `numpy.linalg` and `scipy.special`.",
        rows("jacobian", workloads.FAMILIES.values(), "direct", "compiled", "JAX"),
        [ratio("JAX", "compiled")],
    )
    yield Table(
        "buffers",
        "Compiled Jacobians of a loop that fills a buffer, and of the same model with `np.stack`.",
        [buffer_row(*pair) for pair in workloads.BUFFERED.items()],
        [ratio("buffer", "stack", at_most=1.5)],
    )


def batched(_):
    cases = [workloads.batch(workload, size) for size in (256, 10_000) for workload in workloads.SMALL]
    yield Table(
        "batched",
        "`fast.jacobian(X, batched=True)` beside `jax.jit(jax.vmap(jax.jacfwd(f)))`.",
        rows("batched jacobian", cases, "compiled", "floor", "JAX"),
        [ratio("JAX", "compiled", at_least=1, mean_at_least=2)],
    )


def sparse(_):
    def set_up(stencil):
        cell = partial(first_call_cell, "compiled", "sparse_jacobian", stencil)
        cells = {"set-up": cell(first_calls=1), "peak": cell(memory=True)}
        reference = partial(contenders.casadi, "sparse_jacobian", stencil)
        return Row(stencil.name, cells, reference, {"n": stencil.x.size})

    stencils = [workloads.stencil_1d(10**power) for power in range(3, 7)]
    stencils += [workloads.stencil_2d(side) for side in (32, 100, 316)]
    stencil = workloads.stencil_1d(2_000)
    dense = row("jacobian", stencil, ["JAX"])
    yield Table(
        "sparse-dense",
        "`fast.sparse_jacobian` beside JAX's dense Jacobian.",
        [replace(dense, cells=row("sparse_jacobian", stencil, ["compiled"]).cells | dense.cells)],
        [ratio("JAX", "compiled", at_least=100)],
    )
    yield Table(
        "sparse",
        "`fast.sparse_jacobian` beside jitted asdex and CasADi's Python call, all as SciPy matrices.",
        rows("sparse_jacobian", stencils, "compiled", "asdex", "CasADi"),
        [ratio("asdex", "compiled", at_least=2), ratio("CasADi", "compiled", at_least=2)],
    )
    yield Table(
        "sparse-set-up",
        "The first `fast.sparse_jacobian`, with detection and colouring. The goal is a level cost per input.",
        [set_up(stencil) for stencil in (*stencils, workloads.stencil_2d(1_000))],
        [
            Ratio("µs per input", lambda t: 1e6 * t["set-up"] / t["n"]),
            Ratio("bytes per input", lambda t: t["peak"] / t["n"]),
        ],
    )


def solvers(_):
    def solves(name, job, *labels):
        cells = {label: Cell(partial(job, label), 1e-4) for label in ("chunkdiff", "SciPy", *labels)}
        return Row(name, cells, partial(job, "reference"))

    fits = [
        solves(f"{job.__name__}, {fit}", partial(job, fit), "solver alone")
        for fit in jobs.FITS
        for job in (jobs.least_squares, jobs.curve_fit)
    ]
    stiff = [
        solves(f"solve_ivp, n = 500, {operator}", partial(jobs.stiff_system, operator))
        for operator in ("jacobian", "sparse_jacobian")
    ]
    yield Table(
        "solvers",
        "Whole solves, recording included, beside the same solver with its default differences. Fits have 20"
        " parameters; the solver alone is given stored results. Errors are relative to a tight solve.",
        fits + stiff,
        [
            ratio("SciPy", "chunkdiff", at_least=3),
            # Both runs stop at the solver's tolerance, so errors within a tenth count as equal.
            Ratio("error", lambda t: t["chunkdiff error"], at_most=lambda t: 1.1 * t["SciPy error"]),
            Ratio("SciPy's error", lambda t: t["SciPy error"]),
        ],
    )


def shim(_):
    def loops(name, step):
        ours, minimal = (Cell(partial(jobs.scalar_loop, step, minimal)) for minimal in (False, True))
        return Row(name, {"Dual": ours, "minimal": minimal}, minimal.prepare)

    yield Table(
        "shim",
        "100 steps on the scalar `Dual`, beside a minimal pure-Python dual class.",
        [loops(*item) for item in jobs.SCALAR_STEPS.items()],
        [ratio("Dual", "minimal", at_most=3)],
    )


def wide(cases):
    def operators(workload):
        loss = workloads.squared_norm(workload)
        names = ("jacobian", "value_and_jacobian", "jvp", "pushforward", "vjp")
        yield from ((name, workload) for name in names)
        yield "derivative", workloads.along_ray(workload)
        yield from ((name, loss) for name in ("gradient", "value_and_gradient", "hvp", "hessian"))
        yield "batched jacobian", workloads.batch(workload, 16)
        yield from ((f"batched {name}", workloads.batch(loss, 16)) for name in ("gradient", "hessian"))

    # The other suites cover the core set, so its smallest and largest MLP stand for it here.
    if cases == list(workloads.CORE.values()):
        cases = [workloads.tanh_mlp(8), workloads.gelu_mlp(256)]
    labels = ["direct", "compiled", "floor", "torch", "JAX"]
    for name, typed in (("wide", cases), ("wide-float32", in_float32(cases))):
        yield Table(
            name,
            "Every dense operator: direct beside `torch.func`, and compiled beside JAX.",
            [row(op, case, labels, f"{op}: {case.name}") for w in typed for op, case in operators(w)],
            [ratio("torch", "direct"), ratio("JAX", "compiled")],
        )


SUITES = {
    suite.__name__.replace("_", "-"): suite
    for suite in (
        *(direct, compiled, calls, first_call, startup, second_order),
        *(edges, families, batched, sparse, solvers, shim, wide),
    )
}


def tables(suite, workload_set):
    return list(SUITES[suite](list(workloads.SETS[workload_set].values())))
