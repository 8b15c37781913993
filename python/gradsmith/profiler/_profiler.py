"""The profiler: when it records, and what it makes of a recording."""

from __future__ import annotations

import enum
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar, Self

from .._hints import explain_attributes, explain_constructor
from . import _summary
from ._recording import Event, Recording
from ._schedule import ProfilerState, Scheduler, check_count, scheduler_from
from ._summary import SortedKeys, SummaryView

_RECORDING = (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)


class ProfilerTarget(enum.Enum):
    """What a `Profiler` times, like PyTorch's `ProfilerActivity`.

    Attributes:
        CPU: The host, which is always timed.
        GPU: Records nothing more, and gives a warning that says so.

    Examples:
        >>> from gradsmith import profiler
        >>> with profiler.Profiler(targets=[profiler.ProfilerTarget.CPU]) as run:
        ...     print(run.current_state.name)
        RECORD
    """

    CPU = 0
    GPU = 1


@explain_attributes
@explain_constructor
class Profiler:
    """Records how long the ops of all threads take, in a `with` block or from `start` to `stop`.

    It is the counterpart of PyTorch's `profile`. Afterwards, `summary` prints tables and `export`
    writes a Chrome trace. All times are wall-clock times on the host, so an op on a GPU shows the
    time to queue its kernels. Only one profiler can run at a time.

    Args:
        targets: A list of `ProfilerTarget`, or None. The host is timed in any case.
        scheduler: Which of the steps that `step` counts are recorded. None records all of them, and
            `(start, end)` those from `start` up to but not including `end`. A function, such as one
            from `make_scheduler`, takes the number of a step and returns a `ProfilerState`.
        on_trace_ready: A function that is called with the profiler whenever a recording ends, such
            as one from `export_chrome_tracing`, or None.
        record_shapes: Must be False, because it is not supported.
        profile_memory: Must be False, because it is not supported.
        timer_only: Whether to record no events, and only time the steps for `step_info`.
        emit_nvtx: Must be False, because it is not supported.
        custom_device_types: Must be empty, because it is not supported.
        with_flops: Must be False, because it is not supported.

    Examples:
        >>> import contextlib, io
        >>> import gradsmith as gs
        >>> x = gs.ones([8])
        >>> with gs.profiler.Profiler(scheduler=(2, 5)) as run:  # It records steps 2, 3 and 4.
        ...     for _ in range(6):
        ...         y = x.tanh()
        ...         run.step()
        >>> with contextlib.redirect_stdout(io.StringIO()) as table:
        ...     run.summary(views=gs.profiler.SummaryView.OperatorView)
        >>> for row in table.getvalue().splitlines()[3:]:
        ...     print(*row.split()[:3])  # The op, the phase and the calls. The times vary.
        tanh wrapper 3
        tanh forward 3
    """

    # The one that has started, for each process: a forked child is free to start its own.
    _running: ClassVar[dict[int, Profiler]] = {}

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Scheduler | tuple[int, int] | None = None,
        on_trace_ready: Callable[[Profiler], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: Sequence[str] = (),
        with_flops: bool = False,
    ) -> None:
        unsupported = {
            "record_shapes": record_shapes,
            "profile_memory": profile_memory,
            "emit_nvtx": emit_nvtx,
            "custom_device_types": custom_device_types,
            "with_flops": with_flops,
        }
        for argument, value in unsupported.items():
            if value:
                raise ValueError(f"Profiler: '{argument}' is not supported, got {value!r}")
        if on_trace_ready is not None and not callable(on_trace_ready):
            raise TypeError(f"Profiler: 'on_trace_ready' must be callable, got {on_trace_ready!r}")
        self._scheduler = scheduler_from(scheduler)
        _check_targets(targets)
        self._on_trace_ready = on_trace_ready
        self._timer_only = timer_only
        self.step_num = 0
        self.current_state = ProfilerState.CLOSED
        self._recording: Recording | None = None
        self._events: list[Event] | None = None
        self._step_begin = 0
        self._timed_steps = self._timed_nanoseconds = self._timed_samples = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begins step 0, and discards earlier results. It raises if a profiler is running."""
        if Profiler._running.setdefault(os.getpid(), self) is not self or self._step_begin:
            raise RuntimeError("Profiler.start: a profiler is running already; stop it first")
        try:
            state = self._state_of(0)
        except BaseException:
            del Profiler._running[os.getpid()]
            raise
        self.step_num, self._events = 0, None
        self._timed_steps = self._timed_nanoseconds = self._timed_samples = 0
        self._begin_step(state)

    def step(self, num_samples: int | None = None) -> None:
        """Ends the current step and begins the next. Call it once in each training iteration.

        Args:
            num_samples: The number of samples that the step processed, for `step_info`.
        """
        if not self._is_running():
            raise RuntimeError("Profiler.step: the profiler is not running; start it first")
        if num_samples is not None:
            check_count("Profiler.step", "num_samples", num_samples, 0)
        state = self._state_of(self.step_num + 1)
        self._timed_steps += 1
        self._timed_nanoseconds += time.monotonic_ns() - self._step_begin
        self._timed_samples += num_samples or 0
        if self._recording is not None:
            self._recording.add("ProfileStep", "step", self._step_begin)
        self.step_num += 1
        try:
            if self.current_state is not ProfilerState.RECORD or state not in _RECORDING:
                self._end_recording()
        finally:
            if self._is_running():  # `on_trace_ready` may have stopped it.
                self._begin_step(state)

    def stop(self) -> None:
        """Stops the profiler and ends its recording. It does nothing if it is not running."""
        if self._is_running():
            del Profiler._running[os.getpid()]
            self.current_state, self._step_begin = ProfilerState.CLOSED, 0
            self._end_recording()

    def step_info(self, unit: str | None = None) -> str:
        """Reports the mean time and the throughput of the steps since you last called it.

        Args:
            unit: The word for the samples that you passed to `step`, by default "samples". If you
                passed none, the throughput is in steps.

        Returns:
            A line such as "batch_cost: 0.01250 s ips: 5120.000 samples/s", or "" if no step has
            ended.
        """
        steps, samples = self._timed_steps, self._timed_samples
        seconds = max(self._timed_nanoseconds, 1) / 1e9
        self._timed_steps = self._timed_nanoseconds = self._timed_samples = 0
        if steps == 0:
            return ""
        rate = f"{(samples or steps) / seconds:.3f} {(unit or 'samples') if samples else 'steps'}/s"
        return f"batch_cost: {seconds / steps:.5f} s ips: {rate}"

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | Sequence[SummaryView] | None = None,
    ) -> None:
        """Prints tables of the calls and the times in the most recent finished recording.

        Args:
            sorted_by: The column that orders the rows, one of the CPU members of `SortedKeys`.
            op_detail: Whether to list the ops that run inside another op or its gradient. If not,
                they count as that op's own time.
            thread_sep: Whether to print separate tables for each thread.
            time_unit: "s", "ms", "us" or "ns".
            views: The `SummaryView` to print, or a list of them. None prints all.
        """
        chosen = _summary.check_options(sorted_by, time_unit, views)
        events = self._last_recording("summary")
        if not op_detail:
            events = _summary.outermost(events)
        groups: dict[str, list[Event]] = {}
        for event in events:
            groups.setdefault(f", thread {event[2]}" if thread_sep else "", []).append(event)
        tables = [
            table
            for suffix, group in groups.items()
            for table in _summary.tables(group, sorted_by, time_unit, chosen, suffix)
        ]
        print("\n\n".join(tables) or "No events were recorded.")

    def export(self, path: str | os.PathLike[str] = "", format: str = "json") -> None:
        """Writes the most recent finished recording as a trace for `chrome://tracing` or Perfetto.

        Args:
            path: The file to write. It is required.
            format: Must be "json".

        Examples:
            >>> import json, pathlib, tempfile
            >>> import gradsmith as gs
            >>> x = gs.ones([8])
            >>> with gs.profiler.Profiler() as run:
            ...     y = x.tanh()
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     path = pathlib.Path(folder, "trace.json")
            ...     run.export(path)
            ...     trace = json.loads(path.read_text())
            >>> [event["name"] for event in trace["traceEvents"]]
            ['tanh wrapper', 'tanh forward']
        """
        import json

        if format != "json":
            raise ValueError(f"export: the only 'format' is 'json', got {format!r}")
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"export: 'path' must be a path, got {path!r}")
        if not os.fspath(path):
            raise ValueError("export: 'path' must name a file")
        # By their starts, and the outer of two first, as viewers need.
        events = sorted(reversed(self._last_recording("export")), key=lambda event: event[3])
        origin, process = events[0][3] if events else 0, os.getpid()
        with open(path, "w", encoding="ascii") as file:
            file.write('{"displayTimeUnit": "ns", "traceEvents": [')
            for index, (name, phase, thread, begin, end) in enumerate(events):
                entry = {
                    "name": name if phase in ("user", "step") else f"{name} {phase}",
                    "cat": phase,
                    "ph": "X",
                    "pid": process,
                    "tid": thread,
                    "ts": (begin - origin) / 1000,
                    "dur": (end - begin) / 1000,
                }
                file.write(("\n" if index == 0 else ",\n") + json.dumps(entry))
            file.write("\n]}\n")

    def _is_running(self) -> bool:
        return Profiler._running.get(os.getpid()) is self

    def _state_of(self, step: int) -> ProfilerState:
        state = ProfilerState.CLOSED if self._timer_only else self._scheduler(step)
        if not isinstance(state, ProfilerState):
            raise TypeError(f"Profiler: 'scheduler' must return a ProfilerState, got {state!r}")
        return state

    def _begin_step(self, state: ProfilerState) -> None:
        self.current_state = state
        if state in _RECORDING and self._recording is None:
            self._recording = Recording()
        self._step_begin = time.monotonic_ns()

    def _end_recording(self) -> None:
        recording, self._recording = self._recording, None
        if recording is not None:
            self._events = recording.finish()
            if self._on_trace_ready is not None:
                self._on_trace_ready(self)

    def _last_recording(self, caller: str) -> list[Event]:
        if self._events is None:
            why = "stop it first" if self._recording is not None else "it has recorded no step"
            raise RuntimeError(f"{caller}: the profiler has no finished recording; {why}")
        return self._events


def _check_targets(targets: object) -> None:
    if targets is None:
        return
    chosen = list(targets) if isinstance(targets, Iterable) else [None]
    if not all(isinstance(each, ProfilerTarget) for each in chosen):
        raise TypeError(f"Profiler: 'targets' must be a list of ProfilerTarget, got {targets!r}")
    if ProfilerTarget.GPU in chosen:
        warnings.warn(
            "Profiler: only the host is timed, so an op on a GPU shows the time to queue its "
            "kernels; with CUDA_LAUNCH_BLOCKING=1 that includes their run",
            RuntimeWarning,
            stacklevel=4,
        )


def export_chrome_tracing(
    dir_name: str | os.PathLike[str], worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """Makes an `on_trace_ready` function that writes each recording to a new Chrome trace file.

    Args:
        dir_name: The folder for the files. It is created right away if it does not exist.
        worker_name: The start of each file's name, by default the host name and the process id. The
            time and ".trace.json" follow it.

    Returns:
        A function that takes a `Profiler`, and exports its most recent recording.

    Examples:
        >>> import os, tempfile
        >>> import gradsmith as gs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     export = gs.profiler.export_chrome_tracing(folder, worker_name="trainer")
        ...     with gs.profiler.Profiler(on_trace_ready=export):
        ...         y = gs.ones([8]).tanh()
        ...     (name,) = os.listdir(folder)
        >>> name.startswith("trainer_"), name.endswith(".trace.json")
        (True, True)
    """
    if not isinstance(worker_name, str | None):
        raise TypeError(f"export_chrome_tracing: 'worker_name' must be a str, got {worker_name!r}")
    os.makedirs(dir_name, exist_ok=True)

    def export(profiler: Profiler) -> None:
        import datetime

        worker = worker_name or f"host_{os.uname().nodename}_pid_{os.getpid()}"
        now = datetime.datetime.now()
        name = f"{worker}_time_{now:%Y_%m_%d_%H_%M_%S_%f}.trace.json"
        profiler.export(os.path.join(dir_name, name))

    return export
