"""Which steps a profiler records."""

from __future__ import annotations

import enum
from collections.abc import Callable


class ProfilerState(enum.Enum):
    """What a profiler does in one step. `READY` records nothing, like `CLOSED`.

    `RECORD_AND_RETURN` is the last step of a recording.
    """

    CLOSED = 0
    READY = 1
    RECORD = 2
    RECORD_AND_RETURN = 3


Scheduler = Callable[[int], ProfilerState]


def check_count(caller: str, argument: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError(f"{caller}: '{argument}' must be an int, got {value!r}")
    if value < least:
        raise ValueError(f"{caller}: '{argument}' must be at least {least}, got {value}")


def make_scheduler(
    *, closed: int, ready: int, record: int, repeat: int = 0, skip_first: int = 0
) -> Scheduler:
    """After `skip_first` steps, cycles of `closed` and `ready` idle steps and `record` recorded
    ones: `repeat` cycles, or with 0 no end of them."""
    counts = {"closed": closed, "ready": ready, "repeat": repeat, "skip_first": skip_first}
    for argument, value in counts.items():
        check_count("make_scheduler", argument, value, 0)
    check_count("make_scheduler", "record", record, 1)
    length = closed + ready + record

    def state_of(step: int) -> ProfilerState:
        cycle, position = divmod(step - skip_first, length)
        if cycle < 0 or 0 < repeat <= cycle or position < closed:
            return ProfilerState.CLOSED
        if position < closed + ready:
            return ProfilerState.READY
        return ProfilerState.RECORD if position < length - 1 else ProfilerState.RECORD_AND_RETURN

    return state_of


def scheduler_from(given: object) -> Scheduler:
    """Converts the `scheduler` argument of `Profiler` to a function of the step."""
    if given is None:
        return lambda step: ProfilerState.RECORD
    if callable(given):
        return given
    match given:
        case (int(start), int(end)):
            if not 0 <= start < end:
                raise ValueError(f"Profiler: 'scheduler' needs 0 <= start < end, got {given!r}")
            ready = min(start, 1)
            return make_scheduler(closed=start - ready, ready=ready, record=end - start, repeat=1)
    raise TypeError(
        f"Profiler: 'scheduler' must be a function, a pair (start, end) or None, got {given!r}"
    )
