"""Which cells a run measures, and the log through which its pytest process answers."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from bench import suites

CHOICE_VARIABLE = "CHUNKDIFF_BENCH_CHOICE"


@dataclass(frozen=True)
class Choice:
    suites: tuple = tuple(suites.SUITES)
    workload_set: str = "core"
    rows: str = ""
    columns: str = ""
    seconds: float = 0.4
    log: str | None = None


def tables(choice):
    """The chosen tables, cut down to the chosen rows and columns."""

    def cut(row):
        return replace(row, cells={k: v for k, v in row.cells.items() if re.search(choice.columns, k, re.I)})

    for suite in choice.suites:
        for table in suites.tables(suite, choice.workload_set):
            rows = [
                cut(row) for row in table.rows if re.search(choice.rows, f"{table.name}/{row.name}", re.I)
            ]
            if any(row.cells for row in rows):
                yield replace(table, rows=rows)


def cells(choice):
    return [(table, row, label) for table in tables(choice) for row in table.rows for label in row.cells]


def key(table, row, label):
    return f"{table.name}/{row.name}/{label}"


def read_log(path):
    """The last outcome of each cell, by key."""
    return dict(map(json.loads, Path(path).read_text().splitlines())) if path else {}
