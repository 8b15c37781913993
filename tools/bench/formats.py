"""How the reports write numbers."""

import math

from .definition import Unit

Grid = list[list[str]]


def format_seconds(seconds: float) -> str:
    """Three significant digits, in the largest unit that keeps the number at 1 or more."""
    rounded = float(f"{seconds:.3g}")
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    size, unit = next((entry for entry in units if rounded >= entry[0]), units[-1])
    return f"{rounded / size:#.3g}".rstrip(".") + f" {unit}"


def format_ratio(ratio: float) -> str:
    """Rounded down, so that a near miss never reads as the target itself."""
    return f"{math.floor(round(ratio * 100, 6)) / 100:.2f}x"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def format_cost(cost: float, unit: Unit) -> str:
    if unit is Unit.BYTES:
        return f"{cost / 2**20:.1f} MiB"
    if unit is Unit.SECONDS_PER_TOKEN:
        return f"{1 / cost:.1f}/s"
    return format_seconds(cost)
