"""What a new process does in the start-up suite: import one library, and print one Jacobian."""

import sys

from bench import contenders
from bench.workloads import CORE

WORKLOAD = CORE["GELU MLP 16-32-16"]

if __name__ == "__main__":
    print(getattr(contenders, sys.argv[1])("jacobian", WORKLOAD)().tolist())
