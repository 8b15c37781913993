"""The other ways in which Python may write a call of an op, most of which are PyTorch's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from .source_text import SourceText


@dataclass(frozen=True)
class Spellings:
    """What a wrapper accepts beyond the op's signature. None of it changes a call that fits."""

    # Each other keyword, such as `dim`, with the argument that it stands for.
    keywords: Mapping[str, str] = field(default_factory=dict)
    # The `int[]` argument whose items may be given one by one, as in `zeros(2, 3)`.
    unpacked: str | None = None
    # Whether the op creates a tensor, and so takes `device` and `requires_grad`.
    is_factory: bool = False
    # The op that takes a call which does not fit this op's signature.
    overload: SourceText | None = None
    # What to tell a caller who expects PyTorch's op of this name, if that has another meaning.
    unlike_pytorch: str = ""
