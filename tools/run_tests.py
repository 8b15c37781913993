"""Runs the C++ and Python suites of a finished build, several at once, and adds up the results."""

import argparse
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gradsmith as gs

from . import frameworks, sanitize
from .suites import (
    CUDA_TESTS,
    EMULATION,
    PYTEST,
    Suite,
    api_suite,
    cast_suite,
    counts,
    exact_blocks_on,
    op_suites,
)

BUILD = Path("build")
STRAINED = BUILD / "tests/cpp/scratch/strained"
STRAINED_TESTS = str(STRAINED / "strained_tests")
KERNEL_TESTS = "tests/python/kernels"
# Each of these gets a process of its own, so that they can run beside the rest.
LONG_FOLDERS = (
    "tests/python/packaging",
    "tests/python/custom",
    "tests/tools",
    "tests/python/distributed",
)
GPU = 1  # The second emulated device, since code that forgets the device lands on the first.


def op_suites_for(isa: str, *, replays: bool) -> Iterator[Suite]:
    chosen = {"GRADSMITH_ISA": isa}
    yield Suite("C++", [str(BUILD / "tests/cpp/library_tests")], chosen)
    ops = [str(BUILD / "generated/test_ops.py"), KERNEL_TESTS]
    options = [] if replays else ["-k", "not test_replay_of"]
    yield Suite("ops and kernels", [*PYTEST, *ops, *options], chosen)


def emulated(suite: Suite, library: Path = BUILD / EMULATION) -> Suite:
    environment = {**suite.environment, "GRADSMITH_CUDA_LIBRARY": str(library.resolve())}
    return Suite(f"{suite.name}, on emulated CUDA", suite.command, environment)


def default_suites() -> Iterator[Suite]:
    """Every op and every feature once. The longest come first, so that no core ends up idle."""
    elsewhere = [f"--ignore={folder}" for folder in (*LONG_FOLDERS, KERNEL_TESTS, CUDA_TESTS)]
    yield Suite("most of pytest", [*PYTEST, *elsewhere], {})
    if frameworks.are_installed():
        yield Suite("PyTorch and JAX", [frameworks.PYTHON, *PYTEST[1:], frameworks.TESTS], {})
    for folder in LONG_FOLDERS:
        yield Suite(Path(folder).name, [*PYTEST, folder], {})
    yield from op_suites_for(gs.get_cpu_isa(), replays=True)
    yield from map(emulated, op_suites(BUILD, GPU, "[generated],[gpu]"))
    yield emulated(Suite("CUDA", [*PYTEST, CUDA_TESTS], {}))
    yield Suite("odd entries", [STRAINED_TESTS], {})


def further_suites() -> Iterator[Suite]:
    """What `--full` adds: the same tests on the other instruction sets, and on the emulation."""
    yield emulated(api_suite(GPU, "kernels", "ops", "tensor", "autograd", "amp", "nn", "optimizer"))
    yield emulated(api_suite(GPU, "files/test_round_trip.py", "programs"))
    yield emulated(api_suite(GPU, "gallery"))
    yield emulated(cast_suite(GPU))
    # The hand-written kernel of `running_sum` is for the CPU only.
    odd = Suite("odd entries", [STRAINED_TESTS, "[generated]~running_sum*"], exact_blocks_on(GPU))
    yield emulated(odd, STRAINED / "libstrained_emulated.so")
    formulas = [*PYTEST, "tests/python/custom/test_random_formulas.py"]
    yield Suite("more random formulas", formulas, {"GRADSMITH_FORMULAS": "24:0"})
    for isa in gs.get_available_cpu_isas():
        if isa != gs.get_cpu_isa():
            yield from op_suites_for(isa, replays=False)  # A replay runs the op's own kernels.


def run(suite: Suite) -> tuple[int, int]:
    settings = [f"{name}={value}" for name, value in suite.environment.items()]
    start = time.monotonic()
    process = subprocess.run(
        suite.command,
        env={**os.environ, **suite.environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    command = shlex.join([*settings, *suite.command])
    seconds = time.monotonic() - start
    print(f"\n== {suite.name} ({seconds:.0f} s): {command}\n{process.stdout}", end="", flush=True)
    passed, failed = counts(process.stdout)
    # A crash, or a suite that ran nothing, is a failure too.
    return passed, max(failed, process.returncode != 0 or passed == 0)


def build(*targets: str) -> None:
    if subprocess.run(["ninja", "-C", BUILD, *targets], stdout=sys.stderr).returncode != 0:
        sys.exit("error: the test programs did not build")


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev test")
    parser.add_argument(
        "--full",
        action="store_true",
        help="add the other instruction sets, and the long suites on emulated CUDA",
    )
    parser.add_argument(
        "--sanitize",
        nargs="*",
        choices=list(sanitize.SUITES),
        help="build again with AddressSanitizer and UBSan, with ThreadSanitizer, or by default "
        "with each, and run the suites on those builds",
    )
    options = parser.parse_args()
    if options.sanitize is None:
        build("cpp_tests", *["full_cpp_tests"] * options.full)
        suites = [*(further_suites() if options.full else ()), *default_suites()]
    else:
        kinds = options.sanitize or sanitize.SUITES
        suites = [suite for kind in kinds for suite in sanitize.SUITES[kind]()]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        results = list(pool.map(run, suites))
    passed, failed = map(sum, zip(*results, strict=True))
    if options.sanitize is None and not frameworks.are_installed():
        print(
            f"\nSkipped {frameworks.TESTS}: `tools/dev frameworks` installs PyTorch and JAX for it."
        )
    print(f"\n{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
