"""The headline chart: each workload's speed-up, compiled and direct."""

from statistics import geometric_mean

from matplotlib.figure import Figure

from bench import report

PANELS = {
    "compiled": ("cd.compile against jax.jit(jax.jacfwd)", "#2166ac"),
    "direct": ("cd.jacobian against the faster of PyTorch and SciPy", "#1b7837"),
}


def draw(tables, outcomes, path):
    """`tables` maps the names in `PANELS` to tables with the same rows."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    for axes, (name, (title, colour)) in zip(figure.subplots(1, 2, sharey=True), PANELS.items()):
        table = tables[name]
        known = [report.figures(table, row, outcomes) for row in table.rows]
        ratios = [report.evaluate(table.ratios[0].compute, figures) for figures in known]
        values = [value for value in ratios if value]
        # Bars start at parity, so that a loss points left.
        bars = axes.barh(
            [row.name for row in table.rows],
            [(value or 1) - 1 for value in ratios],
            left=1,
            color=[colour if (value or 0) >= 1 else "#b2182b" for value in ratios],
        )
        axes.bar_label(bars, [f"{value:.1f}×" if value else "failed" for value in ratios], padding=3)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", xlabel="times faster", ylim=(len(ratios) - 0.4, -0.6))
        axes.set_xlim(min([1, *values]) / 1.6, max([1, *values]) * 1.8)
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.tick_params(which="minor", labelbottom=False)
        axes.set_title(title + (f"\ngeometric mean {geometric_mean(values):.1f}×" if values else ""))
        axes.spines[["top", "right"]].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
