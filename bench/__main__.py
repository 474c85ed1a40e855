"""Time chunkdiff beside its peers, and print the tables with each goal in brackets."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from bench import plan, report, suites, workloads

ROOT = Path(__file__).parent.parent
PAGE, CHART = ROOT / "docs/performance.md", ROOT / "docs/images/headline.png"
PYTEST = [sys.executable, "-m", "pytest", "bench", "-q", "--tb=short", "--benchmark-quiet"]
# A cell that hangs ends its process, as a crash does.
PYTEST += ["-p", "no:cacheprovider", "-o", "faulthandler_timeout=240", "-o", "faulthandler_exit_on_timeout=1"]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", help=f"{', '.join(suites.SUITES)} (default: all but wide)")
    add("-k", dest="rows", default="", help="only the rows whose TABLE/ROW matches this regular expression")
    add("-c", dest="columns", default="", help="only the contenders that match this regular expression")
    add("--set", default="core", choices=workloads.SETS, help="the set of workloads")
    add("--seconds", type=float, default=plan.Choice.seconds, help="timing per contender and case")
    add("-v", dest="verbose", action="store_true", help="show pytest's output, with tracebacks")
    add("--write", action="store_true", help="update docs/performance.md and the headline chart")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites.SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}; choose from {', '.join(suites.SUITES)}")
    if arguments.write and (arguments.rows or arguments.columns):
        parser.error("--write replaces whole tables, so it cannot follow -k or -c")
    return arguments


def measure(choice, verbose):
    """Run pytest on the chosen cells, and again on the rest whenever a cell ends its process."""
    environment = os.environ | {plan.CHOICE_VARIABLE: json.dumps(asdict(choice))}
    keys = {plan.key(*cell) for cell in plan.cells(choice)}
    outcomes = {}
    while keys - outcomes.keys():
        run = subprocess.run(PYTEST, cwd=ROOT, env=environment, capture_output=not verbose, text=True)
        before, outcomes = outcomes, plan.read_log(choice.log)
        if outcomes == before:
            sys.exit(f"pytest measured nothing\n{run.stdout or ''}{run.stderr or ''}")
    return outcomes


def main():
    arguments = parse_arguments()
    suffix = "" if arguments.set == "core" else f"-{arguments.set}"
    tables, outcomes = {}, {}
    print(machine := report.machine())
    for suite in arguments.suites or [name for name in suites.SUITES if name != "wide"]:
        start = time.perf_counter()
        with tempfile.NamedTemporaryFile() as log:
            filters = (arguments.rows, arguments.columns)
            choice = plan.Choice((suite,), arguments.set, *filters, arguments.seconds, log.name)
            outcomes |= measure(choice, arguments.verbose)
        for table in plan.tables(choice):
            tables[table.name + suffix] = table
            text = report.markdown(table, outcomes)
            print(f"\n## {table.name}\n\n{text}", flush=True)
            if arguments.write:
                report.write_section(PAGE, table.name + suffix, text)
        print(f"\n[{suite}: {time.perf_counter() - start:.0f} s]", file=sys.stderr)
    if not tables:
        sys.exit("nothing matches -k and -c")
    if arguments.write:
        from bench import chart

        report.write_section(PAGE, "machine", machine)
        if chart.PANELS.keys() <= tables.keys():
            chart.draw(tables, outcomes, CHART)
    return any("failure" in outcome for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
