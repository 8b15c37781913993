"""Runs the chosen checks, and prints a line for each finding."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterable

from . import growth, large, leaks, threads
from .gauges import Finding

CHECKS: dict[str, Callable[[], Iterable[Finding]]] = {
    "leaks": leaks.check,
    "threads": threads.check,
    "growth": growth.check,
    "large": large.check,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev stress")
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(CHECKS)}; by default all")
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := [name for name in names if name not in CHECKS]:
        parser.error(f"there is no check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    failed = 0
    for name in names:
        for finding in CHECKS[name]():
            verdict = "ok" if finding.holds else "FAILED"
            print(f"{verdict:8}{finding.subject:58}{finding.figures}", flush=True)
            failed += not finding.holds
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
