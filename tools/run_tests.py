"""Runs the C++ and Python suites of a finished build, several at once, and adds up the results."""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradsmith as gs

from . import sanitize
from .suites import CUDA_TESTS, EMULATION, PYTEST, Suite, api_suite, cast_suite, counts, op_suites

BUILD = Path("build")
STRAINED = BUILD / "tests/cpp/scratch/strained"


def cpu_suites(quick: bool) -> Iterator[Suite]:
    """The longest comes first, so that the others run beside it."""
    elsewhere = ["--ignore=tests/python/kernels", f"--ignore={CUDA_TESTS}"]
    yield Suite("most of pytest", [*PYTEST, *elsewhere, *(["-m", "not slow"] if quick else [])], {})
    for isa in gs.get_available_cpu_isas():
        chosen = {"GRADSMITH_ISA": isa}
        yield Suite("C++", [str(BUILD / "tests/cpp/library_tests")], chosen)
        ops = [str(BUILD / "generated/test_ops.py"), "tests/python/kernels"]
        if isa != gs.get_cpu_isa():  # A replay runs the same kernels as the op.
            ops += ["-k", "not test_replay_of"]
        yield Suite("ops and kernels", [*PYTEST, *ops], chosen)
    yield Suite("odd entries", [str(STRAINED / "strained_tests")], {})


def emulated_suites(quick: bool) -> Iterator[Suite]:
    """On the second device where they can, since a slip is likely to land on the first."""
    suites = [*op_suites(BUILD, 1, "[generated],[gpu]"), Suite("CUDA", [*PYTEST, CUDA_TESTS], {})]
    if not quick:
        suites.append(cast_suite(1))
        suites.append(api_suite(1, "files/test_round_trip.py", "programs"))
        suites.append(
            api_suite(1, "kernels", "ops", "tensor", "autograd", "amp", "nn", "optimizer")
        )
    # Its hand-written kernel is for the CPU only.
    odd = [str(STRAINED / "strained_tests"), "[generated]~running_sum*"]
    own = {"GRADSMITH_CUDA_LIBRARY": str((STRAINED / "libstrained_emulated.so").resolve())}
    suites.append(Suite("odd entries", odd, {**suites[0].environment, **own}))
    library = {"GRADSMITH_CUDA_LIBRARY": str((BUILD / EMULATION).resolve())}
    for suite in suites:
        yield Suite(
            f"{suite.name}, on emulated CUDA", suite.command, {**library, **suite.environment}
        )


def run(suite: Suite) -> tuple[int, int]:
    settings = [f"{name}={value}" for name, value in suite.environment.items()]
    process = subprocess.run(
        suite.command,
        env={**os.environ, **suite.environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    command = shlex.join([*settings, *suite.command])
    print(f"\n== {suite.name}: {command}\n{process.stdout}", end="", flush=True)
    passed, failed = counts(process.stdout)
    # A crash, or a suite that ran nothing, is a failure too.
    return passed, max(failed, process.returncode != 0 or passed == 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev test")
    parser.add_argument("--quick", action="store_true", help="skip the slowest suites")
    parser.add_argument(
        "--sanitize",
        nargs="*",
        choices=list(sanitize.SUITES),
        help="build again with AddressSanitizer and UBSan, with ThreadSanitizer, or by default "
        "with each, and run the suites on those builds",
    )
    options = parser.parse_args()
    if options.sanitize is None:
        suites = [*cpu_suites(options.quick), *emulated_suites(options.quick)]
    else:
        kinds = options.sanitize or sanitize.SUITES
        suites = [suite for kind in kinds for suite in sanitize.SUITES[kind]()]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        results = list(pool.map(run, suites))
    passed, failed = map(sum, zip(*results, strict=True))
    print(f"\n{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
