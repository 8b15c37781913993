"""Times gradsmith beside PyTorch, Paddle and NumPy, having checked that their results agree.

A missed target is marked in the report. The exit status is non-zero only if results disagree
or something cannot run.
"""

import argparse
import importlib.util
import platform
import sys
from collections.abc import Sequence
from contextlib import ExitStack

from . import first_load, machine, peers
from .definition import Workload
from .errors import BenchError
from .libraries import Column
from .measure import FULL, QUICK, Effort, in_groups, measure
from .remote import PEER_ENVIRONMENT, start_worker
from .report import Report, Row, as_json, as_table
from .workloads import MEANS, WORKLOADS


def set_up() -> None:
    if importlib.util.find_spec("gradsmith") is None:
        raise BenchError(f"{sys.executable} cannot import gradsmith; run `tools/dev build` first")
    peers.set_up(PEER_ENVIRONMENT)


def report_of(versions: dict[Column, str], rounds: int, rows: list[Row]) -> Report:
    cpu, cores = machine.cpu_model(), machine.usable_cores()
    return Report(cpu, cores, platform.python_version(), versions, rounds, rows, MEANS)


def run_first_load(rounds: int) -> Report:
    versions, row = first_load.measure(rounds, machine.usable_cores())
    return report_of(versions, rounds, [row])


def run(
    groups: Sequence[Sequence[Workload]], thread_counts: Sequence[int], effort: Effort
) -> Report:
    needed = {column for group in groups for each in group for column in each.checked_columns}
    columns = [column for column in Column if column in needed]
    versions: dict[Column, str] = {}
    rows: list[Row] = []
    for threads in thread_counts:
        with ExitStack() as stack:
            workers = {
                column: stack.enter_context(start_worker(column, threads)) for column in columns
            }
            # This also waits until every worker has finished importing.
            versions = {column: worker.version() for column, worker in workers.items()}
            for group in groups:
                names = " and ".join(each.name for each in group)
                print(f"Timing {names}, threads={threads}", file=sys.stderr)
                rows += measure(group, workers, threads, effort)
    return report_of(versions, effort.rounds, rows)


def parse_thread_count(text: str) -> int:
    if text == "all":
        return machine.usable_cores()
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer or 'all', got {text!r}")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--quick", action="store_true", help="a few short rounds, for a rough look")
    parser.add_argument(
        "--first-load",
        action="store_true",
        help="in place of the workloads, time the first build of a user's op (some minutes)",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(WORKLOADS),
        default=list(WORKLOADS),
        metavar="NAME",
        help="the workloads to run, out of: %(choices)s",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=parse_thread_count,
        default=[1, machine.usable_cores()],
        metavar="N",
        help="thread counts, each a number or 'all' (default: 1 all)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    groups = in_groups(WORKLOADS, arguments.only)
    try:
        set_up()
        if arguments.first_load:
            report = run_first_load(1 if arguments.quick else first_load.ROUNDS)
        else:
            report = run(groups, sorted(set(arguments.threads)), QUICK if arguments.quick else FULL)
    except BenchError as error:
        sys.exit(f"error: {error}")
    print(as_json(report) if arguments.json else as_table(report))


if __name__ == "__main__":
    main()
