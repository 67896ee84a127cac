"""Time modelavg beside its peers, compare their answers, and print a Markdown table.

The exit status is 1 if a job fails, an answer is wrong or a target is missed.
"""

import argparse
import sys
import traceback

from benchmarks import machine
from benchmarks.jobs import JOBS
from benchmarks.rows import Row
from benchmarks.table import Failure, markdown


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(JOBS)}")
    parser.add_argument(
        "--quick", action="store_true", help="small sizes: checks answers, but not targets"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in JOBS]:
        parser.error(f"no job is named {', '.join(unknown)}; choose from {', '.join(JOBS)}")

    print(machine.describe(), end="\n\n", flush=True)
    rows: list[Row | Failure] = []
    for name in arguments.names or JOBS:
        print(f"Running {name}", file=sys.stderr)
        try:
            for row in JOBS[name](arguments.quick):
                rows.append(row.without_target() if arguments.quick else row)
        except Exception as error:  # one broken job should not lose the others' results
            traceback.print_exc()
            rows.append(Failure(name, error))
    print(markdown(rows))
    return int(any(isinstance(row, Failure) or row.wrong or row.missed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
