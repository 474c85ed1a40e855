"""The pictures of `check`, `compare` and the study. Only this module loads matplotlib."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

try:
    from matplotlib import colors, pyplot, ticker
except ImportError as error:
    raise ImportError("plots need matplotlib: install `chunkdiff[plot]`") from error

ERROR_FLOOR = 1e-17  # where an error of zero is drawn
# A method keeps its colour in every picture.
_COLOURS = {
    "chunkdiff, direct": "#1b7837",
    "chunkdiff, compiled": "#2166ac",
    "forward differences": "#e08214",
    "central differences": "#b2182b",
    "complex step": "#762a83",
    "scipy.differentiate": "#666666",
}


def colour(name: str) -> str | None:
    return _COLOURS.get(name)


def new_figure(width: float, height: float) -> Any:
    return pyplot.figure(figsize=(width, height), layout="constrained")


def curves(
    axes: Any, xs: Any, lines: Mapping[str, Any], levels: Mapping[str, float], floor: float = 0.0
) -> None:
    """Lines over `xs` on logarithmic axes, and dashed `levels` for what does not depend on x."""
    for name, ys in lines.items():
        axes.plot(xs, np.maximum(ys, floor), marker=".", label=name, color=colour(name))
    for name, level in levels.items():
        axes.axhline(max(level, floor), linestyle="--", label=name, color=colour(name))
    axes.set(xscale="log", yscale="log")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if lines or levels:
        axes.legend(fontsize="small")


def count_axis(axes: Any) -> None:
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,g}")


def heat_maps(matrices: Sequence[np.ndarray], names: Sequence[str], tolerance: float) -> Any:
    """Two matrices on one scale, and their errors, which are coloured only beyond `tolerance`."""
    *values, errors = matrices
    figure = new_figure(12, 3.8)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    size = np.abs(values[0][np.isfinite(values[0])]).max(initial=0) or 1.0
    style = {"aspect": "auto", "interpolation": "nearest"}
    for axes, matrix, name in zip(panels, values, names):
        palette = pyplot.get_cmap("RdBu_r").with_extremes(bad="black")
        image = axes.imshow(matrix, cmap=palette, vmin=-size, vmax=size, **style)
        axes.set_title(name)
    figure.colorbar(image, ax=panels[1])
    low = tolerance or ERROR_FLOOR
    high = max(errors[np.isfinite(errors)].max(initial=0), 10 * low)
    palette = pyplot.get_cmap("plasma_r").with_extremes(under="white", over="black")
    image = panels[2].imshow(
        np.clip(errors, low / 2, 2 * high), cmap=palette, norm=colors.LogNorm(low, high * 1.01), **style
    )
    panels[2].set_title("error (white is within tolerance)")
    figure.colorbar(image, ax=panels[2], extend="min")
    panels[0].set_ylabel("row")
    for axes in panels:
        axes.set_xlabel("column")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    return figure
