"""Tools that show in which dtypes ops run under mixed precision."""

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
    """Counts this thread's op calls by dtype in a `with` block, and prints a table at its end.

    The dtype is that of the op's inputs, after `auto_cast` and type promotion. The casts that
    `auto_cast` adds are counted. The ops inside another op or in a backward pass are not.

    Returns:
        A context manager. Its `as` target is a dict of the form `{op: {dtype: count}}`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.ones([2, 2])
        >>> with gs.amp.debugging.collect_operator_stats() as counts, gs.amp.auto_cast():
        ...     y = (x @ x).sum()
        op      float16  float32
        cast          1        2
        matmul        1        -
        sum           -        1
        >>> counts["matmul"]
        {'float16': 1}
    """
    counts: dict[str, dict[str, int]] = {}
    with InterceptorMode(_C._make_op_counter(counts)):
        yield counts
    print(_table(counts) if counts else "No op was called.")
