"""The numbered names, such as `linear_0`, by which static mode knows its variables."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _unique_names

__all__ = ["generate", "guard"]


def generate(key: str) -> str:
    """Makes a name from a prefix and that prefix's next number.

    Each prefix counts from 0 throughout the process. Layers get names such as `linear_0` this way.

    Args:
        key: The prefix.

    Returns:
        The prefix, an underscore and the number.

    Examples:
        >>> from gradsmith.utils import unique_name
        >>> with unique_name.guard():
        ...     [unique_name.generate(key) for key in ("head", "head", "tail")]
        ['head_0', 'head_1', 'tail_0']
    """
    return _unique_names.numbered(key)


@contextmanager
def guard() -> Iterator[None]:
    """Restarts the numbering of automatic names within a `with` block.

    A model that you build in the block gets the same names each time, however many layers were made
    before. That matters in static mode, which saves and loads variables by name. The earlier counts
    return after the block. They are shared by all threads.

    Returns:
        A context manager.

    Examples:
        >>> import gradsmith as gs
        >>> with gs.utils.unique_name.guard():
        ...     layer = gs.nn.Linear(2, 3)
        >>> layer.weight.name
        'linear_0.w_0'
    """
    before, _unique_names._numbers = _unique_names._numbers, {}
    try:
        yield
    finally:
        _unique_names._numbers = before
