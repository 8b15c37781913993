"""The sections into which the chart and the manual's tables group the rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from .report import Row
from .selection import GROUPS


@dataclass(frozen=True)
class Section:
    key: str
    """The name of its table in docs/performance.md."""
    title: str
    rows: tuple[str, ...]


def _rows_of(*groups: str) -> tuple[str, ...]:
    return tuple(name for group in groups for name in GROUPS[group])


SECTIONS = (
    Section("formulas", "Your own fused ops", _rows_of("formulas")),
    Section("models", "Models", _rows_of("training", "recurrent", "inference")),
    Section("large-models", "Large models", _rows_of("models")),
    Section("calls", "The cost of a call", _rows_of("small", "indexing")),
    Section("kernels", "Kernels", _rows_of("kernels")),
    Section("products", "Matrix products", _rows_of("matmul")),
    Section("process", "Memory and start-up", (*_rows_of("memory"), "import")),
    Section("files", "Saving and loading", _rows_of("files")),
)
OTHER = Section("other", "Other rows", ())


def in_sections(rows: Iterable[Row]) -> dict[Section, list[Row]]:
    """Groups the rows in the order of `SECTIONS`, and leaves out the sections that have none."""
    found: dict[Section, list[Row]] = {section: [] for section in (*SECTIONS, OTHER)}
    for row in rows:
        found[next((each for each in SECTIONS if row.name in each.rows), OTHER)].append(row)
    return {section: rows for section, rows in found.items() if rows}
