"""Builds the CUDA back end, and tests, trains and benchmarks on the GPU. It needs no network."""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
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

from .kit import KIT, ROOT, missing_from

BUILD = ROOT / "build-gpu"
_LAYERS = ("convolution", "attention", "norms", "linear", "cumsum")
# The stages that run the benchmark, each with its arguments.
BENCHMARKS = {
    "bench": ("bandwidth", "matmul", "small-steps"),
    "bench-layers": (*_LAYERS, "optimizer"),
    "bench-models": ("models",),
    "bench-gallery": ("gallery",),
    "compiled-gallery": ("--compiled", "gallery"),
    "compiled-models": ("--compiled", "models"),
    "compiled-layers": ("--compiled", *_LAYERS),
}
# In their order, the most informative first, each with the seconds that it may take.
STAGES = {
    "build": 570.0,
    "train": 120.0,
    "bench": 240.0,
    "bench-layers": 420.0,
    "bench-models": 540.0,
    "bench-gallery": 540.0,
    "tests": 570.0,
    "sanitizer": 570.0,
    "compiled-gallery": 540.0,
    "compiled-models": 540.0,
    "compiled-layers": 540.0,
}
SECONDS_BETWEEN_READS = 0.2
# The modules that each stage imports, beside those of Python and of this repository.
_RUNNING = ("numpy", "ml_dtypes", "yaml", "jinja2")
_TESTING = (*_RUNNING, "pytest", "hypothesis")
MODULES = {
    "build": ("yaml", "jinja2"),
    "train": _RUNNING,
    # Triton is not among them: without it, the rows of torch.compile say that they were skipped.
    **dict.fromkeys(BENCHMARKS, (*_RUNNING, "torch")),
    "tests": (*_TESTING, "safetensors"),
    "sanitizer": _TESTING,
}


@dataclass(frozen=True)
class Job:
    suite: Suite
    # Tests must pass and be more than none. A report's output is printed as it comes.
    kind: Literal["tests", "report", "command"] = "tests"


def build_steps(emulate: bool) -> list[list[Job]]:
    site = BUILD / "site"
    options = ["-Dtests=true", f"-Dcuda={'disabled' if emulate else 'enabled'}"]
    options += [f"-Dpython.platlibdir={site}", f"-Dpython.purelibdir={site}"]
    options += [f"-Dkit={KIT}"]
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


def test_steps(emulate: bool) -> list[list[Job]]:
    """Finite differences are left out: they wait too often, and the CPU has passed them."""
    together = op_suites(BUILD, 0, "[gpu],*every layout*,*in place equals*")
    together += [
        cast_suite(0),
        api_suite(0, "kernels"),
        api_suite(0, "tensor", "files"),
        api_suite(0, "amp", "nn", "optimizer"),
    ]
    if not emulate:  # These are slow to build, and the CUDA suite has a loaded op.
        together.append(api_suite(0, "custom", "gallery"))
    # These run alone, because they fill the GPU's memory.
    return [[Job(Suite("CUDA", [*PYTEST, CUDA_TESTS], {}))], [Job(each) for each in together]]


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

    def kernels(chosen: str, subjects: Sequence[str] = ("kernels", "faults")) -> Suite:
        files = [f"{CUDA_TESTS}/test_{each}.py" for each in subjects]
        command = [*PYTEST, *files, "-k", chosen]
        return Suite(", ".join(subjects), command, {"GRADSMITH_CUDA_CACHE": "0"})

    cpp, python = op_suites(BUILD, 0, "[gpu]")
    with_shared_memory = kernels("(reductions and float32) or softmax or rowwise or fault_has")
    layers = ("attention", "norms", "scans", "multi_tensor")
    everything = (
        cpp,
        python,
        kernels("not 2_to_the"),
        kernels("not resnet_50", (*layers, "convolution")),
    )
    jobs = [under("memcheck", each) for each in everything]
    for suite in (with_shared_memory, kernels("long_ or neither_overflow or each_element", layers)):
        jobs += [under(tool, suite) for tool in ("racecheck", "synccheck")]
    return [[*jobs, under("initcheck", cpp)]]


def steps(stage: str, emulate: bool) -> list[list[Job]]:
    """The jobs of one step run side by side."""
    if stage == "build":
        return build_steps(emulate)
    if stage == "tests":
        return test_steps(emulate)
    if stage == "sanitizer":
        return sanitizer_steps()
    program = (
        ["tools.gpu.bench", *BENCHMARKS[stage]] if stage in BENCHMARKS else ["tools.gpu.train"]
    )
    command = [sys.executable, "-m", *program]
    return [[Job(Suite(stage, command, {}), "report")]]


@dataclass(frozen=True)
class Outcome:
    job: Job
    problem: str  # Empty if the job passed.
    output: str = ""  # Empty for a report, whose output has been shown already.
    seconds: float = 0.0

    @property
    def verdict(self) -> str:
        passed, failed = counts(self.output)
        facts = [f"{passed} passed, {failed} failed"] if passed or failed else []
        facts += filter(None, [f"{self.seconds:.0f} s", self.problem])
        return f"{'FAILED' if self.problem else 'ok'} {self.job.suite.name}: {'; '.join(facts)}"

    @property
    def excerpt(self) -> list[str]:
        return self.output.splitlines()[-25:] if self.problem else []


def wait_for(process: subprocess.Popen[bytes], deadline: float, read: Callable[[], None]) -> str:
    """Calls `read` now and then, and returns the process's problem, if it has one."""
    while (left := deadline - time.monotonic()) > 0:
        try:
            return "it reported an error" if process.wait(min(left, SECONDS_BETWEEN_READS)) else ""
        except subprocess.TimeoutExpired:
            read()
    return "the time ran out"


def run(job: Job, deadline: float, show: Callable[[str], None]) -> Outcome:
    """`show` gets a report's output piece by piece, while the job runs."""
    suite, began = job.suite, time.monotonic()
    if shutil.which(suite.command[0]) is None:
        return Outcome(job, f"there is no {suite.command[0]}")
    with (
        tempfile.NamedTemporaryFile() as file,
        open(file.name, errors="replace") as reader,
        subprocess.Popen(
            suite.command,
            env={**os.environ, **suite.environment},
            stdout=file,
            stderr=file,
            start_new_session=True,
        ) as process,
    ):

        def read() -> None:
            if job.kind == "report":
                show(reader.read())

        try:
            problem = wait_for(process, deadline, read)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        read()
        output = reader.read()
    if job.kind == "tests" and not counts(output)[0]:
        problem = problem or "no test passed"
    return Outcome(job, problem, output, time.monotonic() - began)


def run_stage(stage: str, emulate: bool, seconds: float, logs: Path) -> bool:
    """The stage's log gets each job's output as soon as the job ends, and a report's at once."""
    deadline, good = time.monotonic() + seconds, True
    with (logs / f"{stage}.log").open("w") as log:

        def show(text: str) -> None:
            for file in (log, sys.stdout):
                print(text, end="", file=file, flush=True)

        for jobs in steps(stage, emulate):
            with ThreadPoolExecutor(len(jobs)) as pool:
                for ended in as_completed([pool.submit(run, job, deadline, show) for job in jobs]):
                    outcome = ended.result()
                    print(f"== {outcome.verdict}", outcome.output, sep="\n", file=log, flush=True)
                    print(outcome.verdict, *outcome.excerpt, sep="\n", flush=True)
                    good &= not outcome.problem
            if stage == "build" and not good:
                break
    return good


def check(seconds: Mapping[str, float], emulate: bool, logs: Path) -> bool:
    """Runs the stages that `seconds` names. Only a failed build stops the later ones."""
    good = True
    for stage, limit in seconds.items():
        good &= run_stage(stage, emulate, limit, logs)
        if stage == "build" and not good:
            break
    return good


def obstacles(stages: Sequence[str], emulate: bool) -> list[str]:
    """All that would stop these stages, so that one run finds it before any time is spent."""
    found = []
    if "build" in stages:
        if missing := missing_from(KIT):
            state = f"lacks {', '.join(missing)}" if KIT.exists() else "is missing"
            found.append(
                f"the kit {KIT} {state}; run tools/dev gpu-kit on a machine with a network, and "
                "copy that folder here (git ignores it)"
            )
        programs = ["meson", "ninja", *([] if emulate else ["nvcc"])]
        found += [f"there is no {each} on the PATH" for each in programs if not shutil.which(each)]
        if not (header := Path(sysconfig.get_path("include"), "Python.h")).exists():
            found.append(f"{sys.executable} lacks its headers: there is no {header}")
    elif not (BUILD / "site").exists():
        found.append("nothing has been built yet; add the stage 'build'")
    for module in sorted({module for stage in stages for module in MODULES[stage]}):
        if importlib.util.find_spec(module) is None:
            users = ", ".join(stage for stage in stages if module in MODULES[stage])
            found.append(f"{sys.executable} cannot import {module}, which is needed for: {users}")
    return found


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tools/dev gpu-check", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=STAGES, default=STAGES, metavar="STAGE", help="these stages"
    )
    defaults = ", ".join(f"{stage} {seconds:g}" for stage, seconds in STAGES.items())
    parser.add_argument(
        "--seconds", type=float, help=f"the time that each stage may take (default: {defaults})"
    )
    parser.add_argument(
        "--logs",
        type=Path,
        default=BUILD / "logs",
        metavar="FOLDER",
        help="where each stage writes STAGE.log (default: build-gpu/logs)",
    )
    parser.add_argument(
        "--emulate",
        action="store_true",
        help="rehearse on the host emulation: no sanitizer and no timings",
    )
    options = parser.parse_args(arguments)
    left_out = ["sanitizer"] if options.emulate else []
    stages = [stage for stage in STAGES if stage in options.only and stage not in left_out]
    if not stages:
        parser.error("compute-sanitizer needs a GPU")
    if found := obstacles(stages, options.emulate):
        print(*(f"gpu-check: {each}" for each in found), sep="\n", file=sys.stderr)
        return 2
    logs = options.logs.resolve()
    try:
        logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder for the logs: {error}")
    os.chdir(ROOT)
    paths = filter(None, [str(BUILD / "site"), os.environ.get("PYTHONPATH")])
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.environ["PYTHONUNBUFFERED"] = "1"
    os.environ["GRADSMITH_CUDA_LIBRARY"] = str(BUILD / EMULATION) if options.emulate else ""
    seconds = {
        each: STAGES[each] if options.seconds is None else options.seconds for each in stages
    }
    good = check(seconds, options.emulate, logs)
    where = " on the emulation, and not on a GPU" if options.emulate else ""
    verdict = "passed" if good else "FAILED"
    print(f"gpu-check {verdict}{where}: {', '.join(stages)}. The logs are in {logs}.")
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
