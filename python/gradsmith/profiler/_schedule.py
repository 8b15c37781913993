"""Which steps a profiler records."""

from __future__ import annotations

import enum
from collections.abc import Callable


class ProfilerState(enum.Enum):
    """What a `Profiler` does during one step. A scheduler function returns it.

    Attributes:
        CLOSED: The step is not recorded.
        READY: The step is not recorded either. It stands for a warmup before a recording.
        RECORD: The step is recorded.
        RECORD_AND_RETURN: The step is recorded, and the recording ends with it.

    Examples:
        >>> from gradsmith.profiler import Profiler, ProfilerState
        >>> def odd_steps(step):
        ...     return ProfilerState.RECORD_AND_RETURN if step % 2 else ProfilerState.CLOSED
        >>> with Profiler(scheduler=odd_steps) as run:
        ...     for _ in range(2):
        ...         print(run.current_state.name)
        ...         run.step()
        CLOSED
        RECORD_AND_RETURN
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
    """Makes a `scheduler` for a `Profiler` that records steps in cycles.

    Each cycle has `closed + ready` steps that are not recorded, followed by `record` steps that
    are. PyTorch's `schedule` calls these three `wait`, `warmup` and `active`.

    Args:
        closed: The number of steps at the start of a cycle that are not recorded.
        ready: The number of warmup steps after those, which are not recorded either.
        record: The number of recorded steps in a cycle, at least 1.
        repeat: The number of cycles. With 0, they never end.
        skip_first: The number of steps before the first cycle.

    Returns:
        A function that takes the number of a step, from 0, and returns its `ProfilerState`.

    Examples:
        >>> from gradsmith import profiler
        >>> scheduler = profiler.make_scheduler(closed=1, ready=1, record=2, repeat=1)
        >>> [scheduler(step).name for step in range(5)]
        ['CLOSED', 'READY', 'RECORD', 'RECORD_AND_RETURN', 'CLOSED']
    """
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
