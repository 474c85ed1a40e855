"""Forward mode against numeric differences. `python -m bench.study` fills in docs/study.md and its images."""

import math
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import mpmath
import numpy as np
from scipy.optimize import approx_fprime

import chunkdiff as cd
from bench import models, report, workloads
from chunkdiff.checking import plots
from chunkdiff.checking.display import duration
from chunkdiff.checking.race import COMPILED, DIRECT, FORWARD
from chunkdiff.checking.timing import best_time

DOCS = Path(__file__).parent.parent / "docs"
SECONDS = 0.1  # for each timing
MPMATH = SimpleNamespace(
    exp=np.frompyfunc(mpmath.exp, 1, 1), tanh=np.frompyfunc(mpmath.tanh, 1, 1), stack=np.array
)

LORENZ = workloads.Workload("Lorenz stepper", models.lorenz_stepper, np.array([1, 2, 20, 10, 28, 8 / 3]))
# A rate of 1/500 acts over times in the thousands, so a step that suits x near 1 is far too long.
SLOW_DECAY = workloads.Workload(
    "badly scaled decay fit",
    models.decay_residuals,
    np.array([3.0, 2e-3, 0.5]),
    (np.linspace(0, 3000, 500), workloads.normal(500)),
)
CASES = [workloads.gelu_mlp(16), LORENZ, SLOW_DECAY]


def true_jacobian(workload):
    """By mpmath at 60 digits, where a central difference is good to about 40."""
    f, step = workload.function(MPMATH), mpmath.mpf(10) ** -22
    with mpmath.workdps(60):
        x = np.array([mpmath.mpf(entry) for entry in workload.x])
        columns = [(f(x + unit * step) - f(x - unit * step)) / (2 * step) for unit in np.eye(x.size)]
    return np.array(columns, float).T


def write_table(name, headings, rows):
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)], *rows]
    text = "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
    report.write_section(DOCS / "study.md", name, text)
    print(f"\n{text}", flush=True)


def panels(count, **shared):
    return plots.new_figure(12, 4.2).subplots(1, count, **shared)


def save(axes, name):
    axes[0].figure.savefig(DOCS / f"images/study-{name}.png", dpi=100)


def save_errors(axes, name):
    """Panels of errors share one legend, below them."""
    for each in axes:
        each.legend().remove()
    axes[0].set_ylabel("relative error against mpmath")
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
    save(axes, name)


def timed(call):
    call()
    return best_time(call, SECONDS)


def error_against_step(races):
    rows, all_axes = [], panels(len(races), sharey=True)
    for axes, (name, race) in zip(all_axes, races.items()):
        steps, errors = race.errors_by_step()
        levels = {method: race.rows[method].error for method in (DIRECT, COMPILED)}
        plots.curves(axes, steps, errors, levels, plots.ERROR_FLOOR)
        axes.set(title=name, xlabel="step size", ylim=(plots.ERROR_FLOOR / 2, 10))
        best = [f"{errors[m].min():.1e} at {steps[errors[m].argmin()]:.0e}" for m in list(errors)[:2]]
        rows.append([name, *best, *[f"{error:.1e}" for error in levels.values()]])
    save_errors(all_axes, "steps")
    write_table("steps", ["function", "forward, best step", "central, best step", DIRECT, COMPILED], rows)


def error_against_time(races):
    all_axes = panels(len(races), sharex=True, sharey=True)
    for axes, (name, race) in zip(all_axes, races.items()):
        for (method, row), marker in zip(race.rows.items(), "oDv^sP"):
            point = (row.seconds, np.clip(row.error, plots.ERROR_FLOOR, 1))
            axes.scatter(*point, s=70, marker=marker, color=plots.colour(method), label=method)
        plots.curves(axes, [], {}, {})
        axes.set(title=name, xlabel="seconds for one Jacobian")
        axes.margins(0.12)
        axes.tick_params(which="minor", labelbottom=False)
    save_errors(all_axes, "error-time")
    rows = [
        [m, *[f"{duration(race.rows[m].seconds)}, {race.rows[m].error:.1e}" for race in races.values()]]
        for m in race.rows
    ]
    write_table("error-time", ["method: time, error", *races], rows)


def time_against_size():
    sizes = [2**power for power in range(1, 10)]
    mlps = map(workloads.gelu_mlp, sizes)
    races = {mlp.x.size: cd.compare(mlp.function(), mlp.x, seconds=SECONDS) for mlp in mlps}
    times = {method: [race.rows[method].seconds for race in races.values()] for method in races[2].rows}
    chunks, by_chunk = races[256].times_by_chunk()
    left, right = all_axes = panels(2)
    plots.curves(left, sizes, times, {})
    left.set(title="GELU MLP n-2n-n", xlabel="n", ylabel="seconds for one Jacobian")
    plots.curves(right, chunks, by_chunk, {FORWARD: races[256].rows[FORWARD].seconds})
    right.set(title="GELU MLP 256-512-256", xlabel="chunk size K")
    for axes in all_axes:
        plots.count_axis(axes)
    save(all_axes, "sizes")
    shown = sizes[::2]
    rows = [[method, *map(duration, seconds[::2])] for method, seconds in times.items()]
    write_table("sizes", ["method", *[f"n = {n}" for n in shown]], rows)
    rows = [
        [
            method,
            duration(seconds[0]),
            f"{duration(min(seconds))} at K = {chunks[np.argmin(seconds)]}",
            duration(races[256].rows[method].seconds),
        ]
        for method, seconds in by_chunk.items()
    ]
    write_table("chunks", ["n = 256", "K = 1", "best K", "default K"], rows)


def where_differences_win():
    rows = []
    for workload in (workloads.dense(2), SLOW_DECAY, LORENZ, workloads.gelu_mlp(16), workloads.gelu_mlp(256)):
        f, x = workload.function(), workload.x
        differences, direct = timed(partial(approx_fprime, x, f)), timed(partial(cd.jacobian, f, x))
        first = timed(lambda w=workload: cd.compile(w.function()).jacobian(w.x))
        later = timed(partial(cd.compile(f).jacobian, x))
        pays = max(1, math.ceil((first - later) / (differences - later))) if later < differences else "never"
        rows.append([workload.name, *map(duration, (differences, direct, first, later)), pays])
    headings = [FORWARD, "direct", "compiled, first call", "compiled, later", "calls to break even"]
    write_table("few-calls", ["function", *headings], rows)


def where_reverse_mode_wins():
    losses = [workloads.mlp_loss(d, 32) for d in (1, 2, 4, 8, 16, 24)]
    times = {}
    for loss in losses:
        f = loss.function()
        fast = cd.compile(f)
        calls = {
            FORWARD: partial(approx_fprime, f=f),
            "jacobian, direct": partial(cd.jacobian, f),
            "jacobian, compiled": fast.jacobian,
            "gradient, direct": partial(cd.gradient, f),
            "gradient, compiled": fast.gradient,
        }
        for name, call in calls.items():
            times.setdefault(name, []).append(timed(partial(call, loss.x)))
    sizes = [loss.x.size for loss in losses]
    axes = plots.new_figure(7.5, 4.2).subplots()
    plots.curves(axes, sizes, times, {})
    for line, name in zip(axes.lines[1:], (DIRECT, COMPILED) * 2):
        line.set(color=plots.colour(name), linestyle="--" if "gradient" in line.get_label() else "-")
    axes.legend(fontsize="small")
    plots.count_axis(axes)
    axes.set(title="The gradient of an MLP's loss", xlabel="weights", ylabel="seconds")
    save([axes], "reverse")
    rows = [[name, *map(duration, seconds)] for name, seconds in times.items()]
    write_table("reverse", ["weights", *[f"{n:,}" for n in sizes]], rows)


def main():
    plots.pyplot.switch_backend("agg")
    (DOCS / "images").mkdir(exist_ok=True)
    races = {w.name: cd.compare(w.function(), w.x, exact=true_jacobian(w), seconds=SECONDS) for w in CASES}
    error_against_step(races)
    error_against_time(races)
    time_against_size()
    where_differences_win()
    where_reverse_mode_wins()
    report.write_section(DOCS / "study.md", "machine", report.machine())


if __name__ == "__main__":
    main()
