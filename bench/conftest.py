"""Makes each cell of the chosen tables a test, and logs what it measures."""

import json
import os
from pathlib import Path

import pytest

from bench import plan

CHOICE = plan.Choice(**json.loads(os.environ.get(plan.CHOICE_VARIABLE, "{}")))


def pytest_generate_tests(metafunc):
    done = plan.read_log(CHOICE.log)
    cells = [case for case in plan.cells(CHOICE) if plan.key(*case) not in done]
    metafunc.parametrize(("table", "row", "label"), cells, ids=[plan.key(*case) for case in cells])


@pytest.fixture
def seconds():
    return CHOICE.seconds


@pytest.fixture
def log(table, row, label):
    def write(**outcome):
        if CHOICE.log:
            with Path(CHOICE.log).open("a") as file:
                print(json.dumps([plan.key(table, row, label), outcome]), file=file)

    return write
