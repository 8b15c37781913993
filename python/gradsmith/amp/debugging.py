"""Seeing in which dtypes ops run."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _C
from .._dtype import BY_NAME
from .._modes.context import InterceptorMode

__all__ = ["collect_operator_stats"]


def _table(counts: dict[str, dict[str, int]]) -> str:
    dtypes = [name for name in BY_NAME if any(name in row for row in counts.values())]
    rows = [["op", *dtypes]]
    rows += [[op, *(str(counts[op].get(name, "-")) for name in dtypes)] for op in sorted(counts)]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([op.ljust(first), *map(str.rjust, cells, others)]) for op, *cells in rows
    )


@contextmanager
def collect_operator_stats() -> Iterator[dict[str, dict[str, int]]]:
    """Counts this thread's op calls as `{op: {dtype: count}}`, and prints them at the end.

    The dtype is that of the op's inputs, after `auto_cast` and promotion. The casts that
    `auto_cast` adds are counted; the ops inside another op or a backward pass are not.
    """
    counts: dict[str, dict[str, int]] = {}
    with InterceptorMode(_C._make_op_counter(counts)):
        yield counts
    print(_table(counts) if counts else "No op was called.")
