"""What a row of the GPU benchmark is, and what measuring one gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tools.bench.definition import Case
from tools.bench.libraries import Column

from .side import Side

# For each rival that a row can be timed beside, the least ratio that meets the target, if any.
Targets = Mapping[Column, float | None]
NO_TARGETS: Targets = {Column.TORCH: None, Column.TORCH_COMPILE: None}


@dataclass(frozen=True)
class Row:
    name: str
    """It has the form `part/row`."""
    title: str
    build: Callable[[Side], Case]
    targets: Targets
    layouts: tuple[str, ...] = ("NCHW",)
    """Each library is timed in each of these layouts of images, and its best time counts."""
    is_bfloat16: bool = False
    """Whether the check allows for rounding as `agreement.py` describes."""
    calls: int | None = None
    """The calls in each round. By default there are as many as fill it."""
    bytes_moved: int | None = None
    """With it, the ratio compares the row's bandwidth with that of a copy."""
    flops: int | None = None
    seconds: float = 120.0
    """The row is given up after this long, which includes any compiling."""


@dataclass(frozen=True)
class Outcome:
    ours: Mapping[str, float] = field(default_factory=dict)
    """The seconds that a call takes in each layout. It is empty if the row was not timed."""
    theirs: Mapping[str, float] = field(default_factory=dict)
    copy_bandwidth: float | None = None
    """The bytes that a copy reads and writes in a second."""
    problem: str = ""
    culprit: Column = Column.GRADSMITH
    """Whose problem it is. A disagreement counts as gradsmith's."""
    rehearsed: bool = False
