"""A profiler that times ops and backward passes, for a summary table or a Chrome trace."""

from .. import _hints
from ._profiler import Profiler, ProfilerTarget, export_chrome_tracing
from ._recording import RecordEvent
from ._schedule import ProfilerState, make_scheduler
from ._summary import SortedKeys, SummaryView

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "SummaryView",
    "export_chrome_tracing",
    "make_scheduler",
]

_hints.explain_module(__name__)
