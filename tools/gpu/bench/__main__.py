"""Times the GPU beside PyTorch, after checking that the two agree. A missed target is no failure.

On the emulation it only rehearses: on small tensors, against PyTorch's CPU, and with no figures.
"""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from functools import partial

from tools.bench.errors import BenchError
from tools.bench.libraries import Column

from .measure import Bench
from .parts import MEANS, PARTS, select
from .report import Report
from .worker import outcomes_of


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.gpu.bench", description=__doc__)
    parser.add_argument(
        "patterns",
        nargs="*",
        default=["*"],
        metavar="PATTERN",
        help=f"a part ({', '.join(PARTS)}), or a shell pattern for the names of rows",
    )
    parser.add_argument(
        "--compiled", action="store_true", help="compare with torch.compile, and not with eager"
    )
    parser.add_argument("--list", action="store_true", help="only list the rows and their sizes")
    options = parser.parse_args(arguments)
    rival = Column.TORCH_COMPILE if options.compiled else Column.TORCH
    try:
        rows = select(options.patterns, rival)
    except BenchError as error:
        parser.error(str(error))
    if options.list:
        print(*(f"{row.name:44} {row.title}" for row in rows), sep="\n")
        return 0
    if importlib.util.find_spec("torch") is None:
        sys.exit(f"the benchmark needs PyTorch, which {sys.executable} cannot import")
    report = Report(rival, MEANS)
    limits = {row.name: row.seconds for row in rows}
    try:
        for row, outcome in zip(rows, outcomes_of(partial(Bench, rival), limits), strict=True):
            print(report.add(row, outcome), flush=True)
    except BenchError as error:
        sys.exit(str(error))
    print(*report.summary(), sep="\n")
    return int(report.failed)


if __name__ == "__main__":
    sys.exit(main())
