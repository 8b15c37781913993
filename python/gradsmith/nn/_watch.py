"""How a recording learns which layers it depends on, and that one may have changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# Each is told of every layer that is called.
watchers: list[Callable[[Any], None]] = []

# Another object after each change to the attributes or the hooks of any layer.
epoch = object()


def note_change() -> None:
    global epoch
    epoch = object()
