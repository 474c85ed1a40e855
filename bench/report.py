"""Measurements as Markdown."""

import platform
import re
from importlib import metadata
from statistics import geometric_mean

import cpuinfo
import psutil
import threadpoolctl

from bench import plan


def machine():
    blas = {
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')} kernel)"
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    installed = {distribution.name: distribution.version for distribution in metadata.distributions()}
    packages = ("numpy", "scipy", "numba", "jax", "torch", "autograd", "casadi", "asdex")
    versions = ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)
    cpu = cpuinfo.get_cpu_info()
    return (
        f"{cpu.get('brand_raw')} (family {cpu.get('family')}), {psutil.cpu_count()} cores;"
        f" {', '.join(sorted(blas))}; Python {platform.python_version()}, {versions}."
    )


def figures(table, row, outcomes):
    """The row's facts, and each value and error that was measured."""
    found = dict(row.facts)
    for label in row.cells:
        outcome = outcomes.get(plan.key(table, row, label), {})
        if "value" in outcome:
            found |= {label: outcome["value"], f"{label} error": outcome["error"]}
    return found


def evaluate(formula, known):
    """A number, or a function of the figures; None where one of them is missing."""
    try:
        return formula(known) if callable(formula) else formula
    except KeyError:
        return None


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def quantity(value, memory):
    units = [("MB", 1e6)] if memory else [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]
    unit, size = next((unit for unit in units if value >= unit[1]), units[-1])
    return f"{number(value / size)} {unit}"


def judged(value, at_least=None, at_most=None):
    if value is None:
        return ""
    if at_least is not None:
        return f"{number(value)} (≥ {number(at_least)} {'✓' if value >= at_least else '**✗**'})"
    if at_most is not None:
        return f"{number(value)} (≤ {number(at_most)} {'✓' if value <= at_most else '**✗**'})"
    return number(value)


def measured(table, row, label, outcomes):
    if label not in row.cells:
        return ""
    outcome = outcomes.get(plan.key(table, row, label), {"failure": "not run"})
    if "value" in outcome:
        return quantity(outcome["value"], row.cells[label].memory)
    return "**failed**: " + outcome["failure"].splitlines()[0][:70].replace("|", "/")


def mean(ratio, known_by_row):
    values = [value for known in known_by_row if (value := evaluate(ratio.compute, known))]
    if not values:
        return ""
    partial = f" of {len(values)} rows" if len(values) < len(known_by_row) else ""
    return judged(geometric_mean(values), ratio.mean_at_least) + partial


def markdown(table, outcomes):
    labels = list(table.rows[0].cells)
    known_by_row = [figures(table, row, outcomes) for row in table.rows]
    lines = [["case", *labels, *(ratio.heading for ratio in table.ratios)]]
    for row, known in zip(table.rows, known_by_row):
        ratios = [
            judged(*(evaluate(f, known) for f in (r.compute, r.at_least, r.at_most))) for r in table.ratios
        ]
        lines.append([row.name, *(measured(table, row, label, outcomes) for label in labels), *ratios])
    if len(table.rows) > 1:
        lines.append(
            ["**geometric mean**", *[""] * len(labels), *(mean(r, known_by_row) for r in table.ratios)]
        )
    first, *widths = (max(map(len, column)) for column in zip(*lines))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    padded = ([name.ljust(first), *map(str.rjust, rest, widths)] for name, *rest in lines)
    return f"{table.caption}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in padded)


def write_section(page, name, text):
    """Replace what stands between the markers of `name`, or add them at the end of the page."""
    opening, closing = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    section = f"{opening}\n{text}\n{closing}"
    old = page.read_text(encoding="utf-8") if page.exists() else "# Performance\n"
    new, found = re.subn(f"{opening}.*?{closing}", lambda _: section, old, flags=re.S)
    page.parent.mkdir(exist_ok=True)
    page.write_text(new if found else f"{old}\n## {name}\n\n{section}\n", encoding="utf-8")
