"""Runs the targets one after another, each in a process of its own."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

from .native import BUILD, instrumented_readers
from .target import NAMES

# A block past this size is refused, as on a small machine, so that a program cannot fill memory.
_SANITIZER = "detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=32"
# Python has no frame pointers, so each longer stack is new, and keeping them takes all the time.
_SANITIZER += ":malloc_context_size=2"
_LIMITS = ("-timeout=60", "-rss_limit_mb=3072", "-malloc_limit_mb=3072", "-max_len=32768")


def _environment(name: str) -> dict[str, str]:
    if name == "registry":  # It has no C++.
        return dict(os.environ)
    # A preloaded libFuzzer looks for a custom mutator at once, before Atheris would load it.
    (mutator,) = Path(atheris.__file__).parent.glob("custom_mutator*.so")
    preloaded = f"{Path(atheris.path(), 'asan_with_fuzzer.so')} {mutator} {instrumented_readers()}"
    return {**os.environ, "LD_PRELOAD": preloaded, "ASAN_OPTIONS": _SANITIZER}


def _passes(name: str, seconds: int, replayed: Path | None) -> bool:
    (corpus := BUILD / "fuzz" / name).mkdir(parents=True, exist_ok=True)
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-print_final_stats=1"]
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", f"{__package__}.engine", name, folder]
        command += [str(replayed or corpus), *_LIMITS, *options]
        return subprocess.run(command, env=_environment(name)).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev fuzz")
    parser.add_argument("targets", nargs="*", help=f"of {', '.join(NAMES)}; by default all")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--replay", type=Path, help="check this one input of one target")
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in NAMES]:
        parser.error(f"there is no target {unknown[0]!r}; choose from {', '.join(NAMES)}")
    if options.seconds < 1:
        parser.error(f"--seconds must be at least 1, got {options.seconds}")
    if options.replay and (len(options.targets) != 1 or not options.replay.is_file()):
        parser.error("--replay takes a file, and needs exactly one target")
    names = options.targets or NAMES
    results = {name: _passes(name, options.seconds, options.replay) for name in names}
    for name, passed in results.items():
        print(f"{name}: {'nothing found' if passed else 'FAILED'}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
