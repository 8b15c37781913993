"""Builds the CUDA back end, and tests, trains and benchmarks on the GPU. It needs no network."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from tools.suites import (
    CUDA_TESTS,
    EMULATION,
    PYTEST,
    Suite,
    api_suite,
    cast_suite,
    counts,
    op_suites,
)

from .kit import KIT

BUILD = Path("build-gpu").resolve()
STAGES = ("build", "tests", "train", "bench", "sanitizer")


@dataclass(frozen=True)
class Job:
    suite: Suite
    # Tests must pass and be more than none. A report's output is printed.
    kind: Literal["tests", "report", "command"] = "tests"


def build_steps(emulate: bool) -> list[list[Job]]:
    site = BUILD / "site"
    options = ["-Dtests=true", f"-Dcuda={'disabled' if emulate else 'enabled'}"]
    options += [f"-Dpython.platlibdir={site}", f"-Dpython.purelibdir={site}"]
    options += [f"-Dkit={KIT.resolve()}"] if KIT.exists() else []
    # Meson would otherwise build for the Python that runs it, which may be another.
    BUILD.mkdir(exist_ok=True)
    (BUILD / "python.ini").write_text(f"[binaries]\npython = '{sys.executable}'\n")
    targets = ["all", "tests/cpp/library_tests", *([EMULATION] if emulate else [])]
    commands = {
        "configure": [
            "meson",
            "setup",
            "--reconfigure",
            f"--native-file={BUILD}/python.ini",
            str(BUILD),
            *options,
        ],
        "compile": ["ninja", "-C", str(BUILD), *targets],
        "install": ["meson", "install", "-C", str(BUILD), "--no-rebuild", "--quiet"],
    }
    return [[Job(Suite(name, command, {}), "command")] for name, command in commands.items()]


def test_steps() -> list[list[Job]]:
    """Finite differences are left out: they wait too often, and the CPU has passed them."""
    together = op_suites(BUILD, 0, "[gpu],*every layout*,*in place equals*")
    together += [
        cast_suite(0),
        api_suite(0, "kernels"),
        api_suite(0, "tensor", "files"),
        api_suite(0, "amp", "nn", "optimizer"),
        api_suite(0, "custom"),
    ]
    # These fill the GPU's memory.
    return [[Job(each) for each in together], [Job(Suite("CUDA", [*PYTEST, CUDA_TESTS], {}))]]


def sanitizer_steps() -> list[list[Job]]:
    def under(tool: str, suite: Suite) -> Job:
        # Every call's status is checked anyway, and some are meant to fail.
        prefix = [
            "compute-sanitizer",
            f"--tool={tool}",
            "--error-exitcode=1",
            "--report-api-errors=no",
        ]
        return Job(
            replace(suite, name=f"{suite.name} under {tool}", command=[*prefix, *suite.command])
        )

    def kernels(chosen: str) -> Suite:
        files = [f"{CUDA_TESTS}/test_kernels.py", f"{CUDA_TESTS}/test_faults.py"]
        return Suite("kernels", [*PYTEST, *files, "-k", chosen], {"GRADSMITH_CUDA_CACHE": "0"})

    cpp, python = op_suites(BUILD, 0, "[gpu]")
    with_shared_memory = kernels("(reductions and float32) or softmax or rowwise or fault_has")
    jobs = [under("memcheck", each) for each in (cpp, python, kernels("not 2_to_the"))]
    jobs += [under(tool, with_shared_memory) for tool in ("racecheck", "synccheck")]
    return [[*jobs, under("initcheck", cpp)]]


def steps(stage: str, emulate: bool) -> list[list[Job]]:
    """The jobs of one step run side by side."""
    if stage == "build":
        return build_steps(emulate)
    if stage == "tests":
        return test_steps()
    if stage == "sanitizer":
        return sanitizer_steps()
    command = [sys.executable, "-m", f"tools.gpu.{stage}"]
    return [[Job(Suite(stage, command, {}), "report")]]


def run(job: Job, deadline: float) -> bool:
    suite, began = job.suite, time.monotonic()
    log = BUILD / "logs" / f"{suite.name.replace(',', '').replace(' ', '-')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    if shutil.which(suite.command[0]) is None:
        print(f"FAILED {suite.name}: there is no {suite.command[0]}", flush=True)
        return False
    with (
        log.open("w") as file,
        subprocess.Popen(
            suite.command,
            env={**os.environ, **suite.environment},
            stdout=file,
            stderr=file,
            start_new_session=True,
        ) as process,
    ):
        try:
            problem = "" if process.wait(max(deadline - began, 0)) == 0 else "it reported an error"
        except subprocess.TimeoutExpired:
            problem = "the time ran out"
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    output = log.read_text(errors="replace")
    passed, failed = counts(output)
    if job.kind == "tests" and not passed:
        problem = problem or "no test passed"
    facts = [f"{passed} passed, {failed} failed"] if passed or failed else []
    facts += [f"{time.monotonic() - began:.0f} s", *([problem, str(log)] if problem else [])]
    shown = (
        output.splitlines()
        if job.kind == "report"
        else output.splitlines()[-25:]
        if problem
        else []
    )
    print(
        "\n".join([f"{'FAILED' if problem else 'ok'} {suite.name}: {'; '.join(facts)}", *shown]),
        flush=True,
    )
    return not problem


def check(stages: Sequence[str], emulate: bool, seconds: float) -> bool:
    deadline, good = time.monotonic() + seconds, True
    for stage in stages:
        for jobs in steps(stage, emulate):
            with ThreadPoolExecutor(len(jobs)) as pool:
                good &= all(list(pool.map(lambda job: run(job, deadline), jobs)))
            if stage == "build" and not good:
                return False
    return good


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-check", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="these stages")
    parser.add_argument(
        "--seconds", type=float, default=570, help="stop after this long (default: %(default)s)"
    )
    parser.add_argument(
        "--emulate",
        action="store_true",
        help="rehearse on the host emulation: no sanitizer and no timings",
    )
    options = parser.parse_args()
    left_out = ["sanitizer"] if options.emulate else []
    stages = [stage for stage in STAGES if stage in options.only and stage not in left_out]
    if not stages:
        parser.error("compute-sanitizer needs a GPU")
    if "build" not in stages and not (BUILD / "site").exists():
        parser.error("nothing has been built yet; add the stage 'build'")
    paths = filter(None, [str(BUILD / "site"), os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ["PYTHONUNBUFFERED"] = "1"
    os.environ["GRADSMITH_CUDA_LIBRARY"] = str(BUILD / EMULATION) if options.emulate else ""
    good = check(stages, options.emulate, options.seconds)
    where = " on the emulation, and not on a GPU" if options.emulate else ""
    print(f"gpu-check {'passed' if good else 'FAILED'}{where}: {', '.join(stages)}")
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
