"""Times gradsmith beside PyTorch, Paddle and NumPy, having checked that their results agree.

A missed target is marked in the report. The exit status is non-zero only if results disagree
or something cannot run. The "best peer" of a row is the better of PyTorch and Paddle in it,
and "torch at its best" is the fastest of PyTorch's eager columns.
"""

import argparse
import importlib.util
import platform
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from .. import frameworks
from . import chart, first_load, machine, peers, saved, selection
from .definition import Mean, Workload
from .errors import BenchError
from .fresh import probes
from .gallery import exported
from .gallery import rows as gallery_rows
from .gallery import run as gallery
from .libraries import Column
from .measure import FULL, QUICK, Effort, in_groups, measure
from .ranks import scaling
from .remote import PEER_ENVIRONMENT, start_worker
from .report import Report, Row
from .sweep import rows as sweep_rows
from .sweep import run as sweep
from .tables import as_markdown, as_table
from .workloads import MEANS, WORKLOADS


def set_up() -> None:
    if importlib.util.find_spec("gradsmith") is None:
        raise BenchError(f"{sys.executable} cannot import gradsmith; run `tools/dev build` first")
    peers.set_up(PEER_ENVIRONMENT)


def report_of(
    versions: dict[Column, str], rounds: int, rows: list[Row], means: Sequence[Mean] = MEANS
) -> Report:
    cpu, cores = machine.cpu_model(), machine.usable_cores()
    return Report(cpu, cores, platform.python_version(), versions, rounds, rows, means)


def run_in_workers(
    groups: Sequence[Sequence[Workload]], threads: int, effort: Effort
) -> tuple[dict[Column, str], list[Row]]:
    needed = {column for group in groups for each in group for column in each.checked_columns}
    rows: list[Row] = []
    with ExitStack() as stack:
        workers = {c: stack.enter_context(start_worker(c, threads)) for c in Column if c in needed}
        # This also waits until every worker has finished importing.
        versions = {column: worker.version() for column, worker in workers.items()}
        for group in groups:
            names = " and ".join(each.name for each in group)
            print(f"Timing {names}, threads={threads}", file=sys.stderr)
            rows += measure(group, workers, threads, effort)
    return versions, rows


def run_rows(
    names: Sequence[str], thread_counts: Sequence[int], effort: Effort, *, eager: bool = False
) -> Report:
    groups = in_groups(selection.without_compilers() if eager else WORKLOADS, names)
    versions: dict[Column, str] = {}
    rows: list[Row] = []
    for threads in thread_counts:
        found, timed = run_in_workers(groups, threads, effort)
        versions |= found
        rows += timed
        for name in filter(probes.PROBES.__contains__, names):
            print(f"Measuring {name}, threads={threads}", file=sys.stderr)
            found, row = probes.measure(probes.PROBES[name], threads, effort)
            versions |= found
            rows.append(row)
    return report_of(versions, effort.rounds, rows)


def run(arguments: argparse.Namespace) -> Report:
    effort = QUICK if arguments.quick else FULL
    if arguments.gallery is not None:
        names = gallery.select(arguments.gallery or ["*"])
        set_up()
        versions, rows = gallery.run(names, effort)
        return report_of(versions, effort.rounds, rows, gallery_rows.MEANS)
    if arguments.frameworks is not None:
        names = gallery.select_exported(arguments.frameworks or ["*"])
        frameworks.set_up()
        versions, rows = gallery.run_exported(names, effort)
        return report_of(versions, effort.rounds, rows, exported.MEANS)
    if arguments.sweep is not None:
        calls = sweep_rows.select(arguments.sweep or ["*"])
        set_up()
        rounds = QUICK.rounds if arguments.quick else sweep.ROUNDS
        versions, rows = {}, []
        for threads in sorted(set(arguments.threads)):
            versions, timed = sweep.run(calls, threads, rounds)
            rows += timed
        return report_of(versions, rounds, rows, sweep.means(rows))
    names = selection.select(arguments.only)
    set_up()
    if arguments.first_load:
        rounds = 1 if arguments.quick else first_load.ROUNDS
        versions, row = first_load.measure(rounds, machine.usable_cores())
        return report_of(versions, rounds, [row])
    if arguments.ranks:
        rounds = QUICK.rounds if arguments.quick else scaling.ROUNDS
        versions, rows = scaling.run(rounds)
        return report_of(versions, rounds, rows)
    return run_rows(names, sorted(set(arguments.threads)), effort, eager=arguments.eager)


def parse_thread_count(text: str) -> int:
    if text == "all":
        return machine.usable_cores()
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer or 'all', got {text!r}")
    return int(text)


def parse_arguments(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/dev bench", description=__doc__)
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument(
        "--only",
        nargs="+",
        default=["*"],
        metavar="NAME",
        help=f"rows, patterns such as '*-4m', or the groups {', '.join(selection.GROUPS)}",
    )
    subject.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    subject.add_argument(
        "--first-load",
        action="store_true",
        help="in place of the rows, time the first build of a user's op (some minutes)",
    )
    subject.add_argument(
        "--ranks",
        action="store_true",
        help="in place of the rows, time data-parallel training on two ranks against one",
    )
    subject.add_argument(
        "--gallery",
        nargs="*",
        metavar="NAME",
        help="in place of the rows, measure the ops of examples/gallery, or those of these names",
    )
    subject.add_argument(
        "--frameworks",
        nargs="*",
        metavar="NAME",
        help="in place of the rows, time the gallery's ops inside PyTorch and JAX, or these rows",
    )
    subject.add_argument(
        "--sweep",
        nargs="*",
        metavar="NAME",
        help="in place of the rows, time every op that PyTorch has, or these ops or patterns",
    )
    subject.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="JSON",
        help="run nothing, and take the report that --json printed to this file",
    )
    parser.add_argument(
        "--threads",
        nargs="+",
        type=parse_thread_count,
        default=[1, machine.usable_cores()],
        metavar="N",
        help="thread counts, each a number or 'all' (default: 1 all)",
    )
    parser.add_argument("--quick", action="store_true", help="a few short rounds, for a rough look")
    parser.add_argument(
        "--eager",
        action="store_true",
        help="leave torch.compile, JAX and ONNX Runtime out of the group 'models'",
    )
    formats = parser.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON, with every sample")
    formats.add_argument("--markdown", action="store_true", help="print the tables in Markdown")
    parser.add_argument(
        "--chart", type=Path, metavar="FILE", help="also draw a chart, as .svg or .png"
    )
    return parser.parse_args(words)


def main(words: Sequence[str] | None = None) -> None:
    arguments = parse_arguments(words)
    if arguments.list:
        print(selection.listing())
        return
    formatter = saved.as_json if arguments.json else as_markdown if arguments.markdown else as_table
    try:
        if arguments.chart:
            chart.check_destination(arguments.chart)
        report = saved.read(arguments.source) if arguments.source else run(arguments)
        print(formatter(report), flush=True)
        if arguments.chart:
            chart.draw(report, arguments.chart)
    except BenchError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
