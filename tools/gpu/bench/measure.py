"""Measures one row: builds it in both libraries, compares their results, and times them."""

import gc
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tools.bench.agreement import Results
from tools.bench.libraries import Column

from .agreement import disagreement
from .definition import Outcome, Row
from .parts import ROWS
from .side import Side, load_sides
from .timing import Turn, medians
from .worker import Announce

COPIED_BYTES = 1 << 30


class Bench:
    """It lives in the worker's process, and announces each library before it runs that one."""

    def __init__(self, rival: Column, announce: Announce) -> None:
        self._ours, self._theirs = load_sides(rival)
        self._announce = announce
        name = self._ours.module.device.cuda.get_device_name(0)
        print(f"on {name}, beside PyTorch {self._theirs.version}", flush=True)

    def measure(self, name: str) -> Outcome:
        """A row whose results disagree is timed all the same, since time on a GPU is scarce."""
        row, rehearses = ROWS[name], self._ours.rehearses
        # A model takes minutes to compile, and torch.compile prefers channels-last anyway.
        their_layouts = row.layouts[-1:] if self._theirs.column.is_compiled else row.layouts
        # PyTorch comes first, so that a row which it cannot run costs little.
        theirs = [self._prepared(row, self._theirs, layout) for layout in their_layouts]
        reference = self._reference(row) if row.is_bfloat16 else None
        ours = [self._prepared(row, self._ours, layout) for layout in row.layouts]
        titles = row.layouts if len(ours) > 1 else [row.title]
        problems = [
            disagreement(title, results, theirs[0][1], reference)
            for title, (_, results) in zip(titles, ours, strict=True)
        ]
        timers = [timer for timer, _ in (*ours, *theirs)]
        timers += [self._copy()] if row.bytes_moved else []
        seconds = [timer(1) for timer in timers] if rehearses else medians(timers, row.calls)
        return Outcome(
            ours=dict(zip(row.layouts, seconds, strict=False)),
            theirs=dict(zip(their_layouts, seconds[len(ours) :], strict=False)),
            copy_bandwidth=2 * COPIED_BYTES / seconds[-1] if row.bytes_moved else None,
            problem="\n".join(filter(None, problems)),
            rehearsed=rehearses,
        )

    def clean_up(self) -> None:
        """Frees the last row's memory. It raises an error if that row has broken the GPU."""
        if self._theirs.column.is_compiled:
            self._theirs.module.compiler.reset()
        self._free_memory()

    def _free_memory(self) -> None:
        gc.collect()
        for side in (self._ours, self._theirs):
            side.wait()
            side.empty_cache()

    def _prepared(
        self, row: Row, side: Side, layout: str
    ) -> tuple[Callable[[int], float], Results]:
        """The row's timer on that side, and its results."""
        self._announce(side.column)
        side = replace(side, data_format=layout)
        with side.creating():
            case = row.build(side)
        call = eval(f"lambda: {case.expression}", dict(case.names))
        results = case.results(call)
        side.wait()
        return partial(self._time, side, Turn(call, side.wait, case.reset)), results

    def _reference(self, row: Row) -> Results:
        side = replace(self._theirs, column=Column.TORCH, is_reference=True)
        cudnn = side.module.backends.cudnn
        cudnn.benchmark = False  # The search takes seconds, and the reference is not timed.
        try:
            results = self._prepared(row, side, row.layouts[0])[1]
        finally:
            cudnn.benchmark = True
        self._free_memory()
        return results

    def _copy(self) -> Callable[[int], float]:
        """The timer of PyTorch's copy."""
        side = self._theirs
        self._announce(side.column)
        with side.creating():
            source = side.normal(0, [64 if side.rehearses else COPIED_BYTES // 4], "float32")
        copy = partial(side.module.empty_like(source).copy_, source)
        return partial(self._time, side, Turn(copy, side.wait))

    def _time(self, side: Side, turn: Turn, calls: int) -> float:
        self._announce(side.column)
        return turn.seconds(calls)
