"""See python/native/export/binding.cpp."""

from collections.abc import Sequence
from typing import Any

def infer(
    target: tuple[Any, ...],
    values: Sequence[Any],
    batch_rank: int,
    default_dtype: Any,
    wanted: int,
    has_stand_ins: bool,
    /,
) -> tuple[list[tuple[tuple[int, ...], Any]], int, int]: ...
def run(
    target: tuple[Any, ...],
    values: Sequence[Any],
    batch_rank: int,
    default_dtype: Any,
    steps: Sequence[int],
    outputs: Sequence[Any],
    threads: int,
    parallel_for: int,
    stream: int,
    /,
) -> None: ...
def try_forward(shortcut: tuple[Any, ...], values: list[Any], /) -> tuple[Any, ...] | None: ...
def try_in_place(shortcut: tuple[Any, ...], values: list[Any], /) -> bool | None: ...
def try_backward(
    plan: tuple[Any, ...], saved: tuple[Any, ...], grads: tuple[Any, ...], /
) -> tuple[Any, ...] | None: ...
