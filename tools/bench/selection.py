"""Turns the words after `--only` into names of rows."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from .definition import Workload, is_headline
from .errors import BenchError
from .fresh.probes import MEMORY, PROBES, Probe
from .workloads import FAMILIES, WORKLOADS

ROWS: dict[str, Workload | Probe] = {**WORKLOADS, **PROBES}
GROUPS = {
    **{name: [each.name for each in family] for name, family in FAMILIES.items()},
    "memory": [each.name for each in MEMORY],
    "headline": [name for name, each in ROWS.items() if is_headline(each.target)],
}


def select(words: Sequence[str]) -> list[str]:
    """In the report's order. A word is a row, a group, or a shell pattern for rows."""
    chosen: set[str] = set()
    for word in words:
        if not (found := GROUPS.get(word) or [name for name in ROWS if fnmatchcase(name, word)]):
            raise BenchError(f"no row or group matches {word!r}; --list shows them")
        chosen.update(found)
    return [name for name in ROWS if name in chosen]


def without_compilers() -> dict[str, Workload]:
    """Every workload, but those of the group `models` without the columns that compile them."""
    return WORKLOADS | {
        each.name: replace(each, columns=tuple(c for c in each.columns if not c.is_compiled))
        for each in FAMILIES["models"]
    }


def listing() -> str:
    width = max(map(len, ROWS))
    lines = []
    for name, row in ROWS.items():
        groups = ", ".join(group for group, names in GROUPS.items() if name in names)
        lines.append(f"{name:{width}}  {row.title} ({groups})")
    return "\n".join(lines)
