"""What a fuzz target is, and a run of one that needs no fuzzing engine."""

from __future__ import annotations

import importlib
import resource
from pathlib import Path
from random import Random
from typing import Protocol

ROOT = Path(__file__).parents[2]
NAMES = ("registry", "safetensors", "programs", "paddle")
# A damaged program may rightly ask for any amount.
_MAY_RESERVE = 128 << 20


class Target(Protocol):
    """Each is a module of this package. `folder` is for its temporary files."""

    def seeds(self, folder: Path) -> list[bytes]:
        """Sound inputs."""

    def mutated(self, data: bytes, random: Random) -> bytes:
        """Keeps to the format, as far as the input does, so as to get past the first checks."""

    def check(self, data: bytes, folder: Path) -> bool:
        """Whether the input was accepted. It raises unless any refusal is the documented one."""


def load_target(name: str) -> Target:
    target: Target = importlib.import_module(f"{__package__}.{name}")
    return target


def count_accepted(name: str, runs: int, seed: int, folder: Path) -> int:
    """Checks that many damaged seeds, and leaves this process with a limit on its memory.

    The same arguments give the same mutations.
    """
    target = load_target(name)
    random, seeds, accepted = Random(seed), target.seeds(folder), 0
    target.check(seeds[0], folder)  # What is loaded on first use comes before the limit.
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + _MAY_RESERVE,) * 2)
    for _ in range(runs):
        data = random.choice(seeds)
        for _ in range(random.randint(1, 3)):
            data = target.mutated(data, random)
        try:
            accepted += target.check(data, folder)
        except Exception as error:
            error.add_note(f"The input: {data!r:.4000}")
            raise
    return accepted
