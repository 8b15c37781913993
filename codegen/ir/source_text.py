"""Text from a registry that can say where each of its characters was written."""

from __future__ import annotations

from typing import Protocol

from ..diagnostics import Location


class SourceText(Protocol):
    """A formula or a name as its author wrote it. The front end implements this for YAML."""

    @property
    def value(self) -> str:
        """The text, without the file format's quotes and escapes."""

    @property
    def is_folded(self) -> bool:
        """Whether the file format has joined several written lines into one line of `value`."""

    def at(self, offset: int = 0) -> Location:
        """The position in the file of the character `value[offset]`."""
