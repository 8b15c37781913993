"""Runs one target under Atheris, on a corpus or a single input, with libFuzzer's options."""

from __future__ import annotations

import sys
from pathlib import Path
from random import Random

import atheris

from .target import load_target

# Modules are imported on first use, which must come while imports are instrumented.
_WARMING_SEEDS = 20


def main(name: str, scratch: str, inputs: str, *options: str) -> None:
    folder = Path(scratch)
    with atheris.instrument_imports(include=["codegen", "gradsmith"]):
        target = load_target(name)
        for number, seed in enumerate(target.seeds(folder)):
            if Path(inputs).is_dir():
                Path(inputs, f"seed-{number}").write_bytes(seed)
            if number < _WARMING_SEEDS:
                target.check(seed, folder)

    def mutate(data: bytes, max_size: int, seed: int) -> bytes:
        random = Random(seed)
        if random.random() < 0.15:
            return bytes(atheris.Mutate(data, max_size))
        return target.mutated(data, random)[:max_size]

    def check(data: bytes) -> None:
        target.check(data, folder)

    atheris.Setup([sys.argv[0], inputs, *options], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
