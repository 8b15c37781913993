"""The benchmark's rows. Each belongs to the part with which its name starts."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from tools.bench.errors import BenchError
from tools.bench.libraries import Column

from ..definition import Row
from . import gallery, layers, throughput, training

ROWS = {row.name: row for row in (*throughput.ROWS, *layers.ROWS, *training.ROWS, *gallery.ROWS)}
PARTS = list(dict.fromkeys(name.partition("/")[0] for name in ROWS))
MEANS = gallery.MEANS


def select(patterns: Sequence[str], rival: Column) -> list[Row]:
    """The rows that a part's name or a shell pattern matches, in the order of the patterns."""
    chosen: dict[str, Row] = {}
    for pattern in patterns:
        whole = f"{pattern}/*" if pattern in PARTS else pattern
        matches = {name: row for name, row in ROWS.items() if fnmatchcase(name, whole)}
        if not matches:
            raise BenchError(
                f"no row matches {pattern!r}; the parts are {', '.join(PARTS)}, and --list "
                "shows their rows"
            )
        if not any(rival in row.targets for row in matches.values()):
            raise BenchError(f"the rows of {pattern!r} are timed only beside PyTorch eager")
        chosen |= matches
    return [row for row in chosen.values() if rival in row.targets]
