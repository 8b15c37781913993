"""Times calls that only queue their work, together with the wait for that work."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

ROUNDS, SECONDS_PER_TURN = 7, 0.05
# A row whose rounds have taken this long gets no more of them.
SECONDS_PER_ROW = 8.0


@dataclass(frozen=True)
class Turn:
    call: Callable[[], object]
    wait: Callable[[], None]
    reset: Callable[[], None] | None = None

    def seconds(self, calls: int) -> float:
        """The time of one call, from `calls` of them after one that warms up."""
        if self.reset:
            self.reset()
        self.call()
        self.wait()
        began = time.perf_counter()
        for _ in range(calls):
            self.call()
        self.wait()
        return (time.perf_counter() - began) / calls


def medians(timers: Sequence[Callable[[int], float]], calls: int | None = None) -> list[float]:
    """Each timer is like `Turn.seconds`. They alternate, so that a slow spell hits all alike."""
    counts = [calls or _calls_per_turn(timer(1)) for timer in timers]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + SECONDS_PER_ROW
    while len(rounds) < ROUNDS and (not rounds or time.perf_counter() < deadline):
        rounds.append([timer(count) for timer, count in zip(timers, counts, strict=True)])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def _calls_per_turn(seconds: float) -> int:
    # With several calls, the host queues one while the GPU runs another, as it does in training.
    return max(math.ceil(SECONDS_PER_TURN / seconds), 4 if seconds < 0.25 else 1)
