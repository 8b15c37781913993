"""Random numbers for loading data, which follow `gs.seed`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _C

if TYPE_CHECKING:
    from numpy.random import Generator


def draw_seed() -> int:
    return int(_C.randint(0, 2**62, [1], "int64").item())


def draw_generator() -> Generator:
    """Returns a NumPy generator that is seeded by one draw from gradsmith's generator.

    How far a loader reads ahead then has no effect on gradsmith's later random numbers.
    """
    import numpy

    return numpy.random.default_rng(draw_seed())


def seed_process(seed: int) -> None:
    """Seeds gradsmith, NumPy and Python."""
    import random

    import numpy

    # The last two have the same algorithm, so one seed would give them the same numbers.
    ours, numpys, pythons = numpy.random.SeedSequence(seed).generate_state(12).reshape(3, 4)
    _C._seed(int.from_bytes(ours[:2].tobytes()))
    numpy.random.seed(numpys)
    random.seed(pythons.tobytes())
