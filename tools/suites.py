"""The test suites that run on a GPU or on its emulation, and how to read any suite's result."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PYTEST = (sys.executable, "-m", "pytest", "-q")
CUDA_TESTS = "tests/python/cuda"
CAST_TESTS = "tests/python/kernels/test_casts.py"
EMULATION = "tests/cpp/emulation/libgradsmith_cuda_emulated.so"


@dataclass(frozen=True)
class Suite:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str]


def exact_blocks_on(gpu: int) -> dict[str, str]:
    """Runs tests on this GPU. Each tensor has a block of its own size, to show overruns."""
    return {"GRADSMITH_TEST_GPU": str(gpu), "GRADSMITH_CUDA_CACHE": "0"}


def op_suites(build: Path, gpu: int, cpp_filter: str) -> list[Suite]:
    """Every op's generated tests."""
    environment = exact_blocks_on(gpu)
    return [
        Suite("ops in C++", [str(build / "tests/cpp/library_tests"), cpp_filter], environment),
        Suite("ops in Python", [*PYTEST, str(build / "generated/test_ops.py")], environment),
    ]


def cast_suite(gpu: int) -> Suite:
    """It has too many launches to wait for each."""
    return Suite("casts", [*PYTEST, CAST_TESTS], {"GRADSMITH_TEST_GPU": str(gpu)})


def api_suite(gpu: int, *folders: str) -> Suite:
    """Tests written for the CPU. They expect an error from the call that meets it."""
    environment = {"GRADSMITH_TEST_GPU": str(gpu), "CUDA_LAUNCH_BLOCKING": "1"}
    return Suite(
        ", ".join(folders),
        [*PYTEST, f"--ignore={CAST_TESTS}", *(f"tests/python/{each}" for each in folders)],
        environment,
    )


def counts(output: str) -> tuple[int, int]:
    """The passed and failed tests in a summary of Catch2's or pytest's."""
    if every := re.search(r"^All tests passed \(.* in (\d+) test cases?\)", output, re.MULTILINE):
        return int(every[1]), 0
    lines = re.findall(r"^test cases:.*|^\d+ \w+.* in [\d.]+s.*", output, re.MULTILINE)
    found = re.findall(r"(\d+) (passed|failed|error)", lines[-1] if lines else "")
    passed = sum(int(number) for number, word in found if word == "passed")
    return passed, sum(int(number) for number, _ in found) - passed
