"""Runs the C++ and Python suites of a finished build, and adds up their results."""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import gradsmith as gs

BUILD = Path("build")
PYTEST = [sys.executable, "-m", "pytest", "-q"]


def suites(quick: bool) -> Iterator[tuple[str, list[str]]]:
    """Each command with its instruction set; "" leaves the choice to the library."""
    for isa in gs.get_available_cpu_isas():
        yield isa, [str(BUILD / "tests/cpp/library_tests")]
        yield isa, [*PYTEST, str(BUILD / "generated/test_ops.py"), "tests/python/kernels"]
    yield "", [str(BUILD / "tests/cpp/scratch/strained/strained_tests")]
    yield "", [*PYTEST, "--ignore=tests/python/kernels", *(["-m", "not slow"] if quick else [])]


def counts(output: str) -> tuple[int, int]:
    """The passed and failed tests in a summary of Catch2's or pytest's."""
    if every := re.search(r"^All tests passed \(.* in (\d+) test cases?\)", output, re.MULTILINE):
        return int(every[1]), 0
    lines = re.findall(r"^test cases:.*|^\d+ \w+.* in [\d.]+s.*", output, re.MULTILINE)
    found = re.findall(r"(\d+) (passed|failed|error)", lines[-1] if lines else "")
    passed = sum(int(number) for number, word in found if word == "passed")
    return passed, sum(int(number) for number, _ in found) - passed


def run(isa: str, command: list[str]) -> tuple[int, int]:
    print(f"\n== GRADSMITH_ISA={isa} {' '.join(command)}", flush=True)
    lines = []
    environment = {**os.environ, "GRADSMITH_ISA": isa}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    passed, failed = counts("".join(lines))
    # A crash, or a suite that ran nothing, is a failure too.
    return passed, max(failed, process.returncode != 0 or passed == 0)


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev test")
    parser.add_argument("--quick", action="store_true", help="skip the tests that build a package")
    results = [run(*suite) for suite in suites(parser.parse_args().quick)]
    passed, failed = map(sum, zip(*results, strict=True))
    print(f"\n{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
