"""The process that holds one library: `python -m tools.bench.worker COLUMN THREADS DESCRIPTOR`.

It answers each (method, arguments) that arrives on the descriptor by calling `Runner`.
"""

import gc
import sys
import timeit
from multiprocessing.connection import Connection

from . import libraries
from .agreement import Results
from .definition import Case, Random
from .workloads import WORKLOADS

SEED = 0


def time_case(case: Case, calls: int) -> float:
    """Returns the seconds per evaluation, after a reset and a tenth as many calls to warm up."""
    # timeit turns the collector off, but programs run with it on.
    setup = ["gc.enable()", *(f"{name} = _names[{name!r}]" for name in case.names)]
    timer = timeit.Timer(
        case.expression, "\n".join(setup), globals={"gc": gc, "_names": case.names}
    )
    if case.reset:
        case.reset()
    timer.timeit(calls // 10)
    return timer.timeit(calls) / calls


class Runner:
    """Runs one workload at a time in a library."""

    _case: Case

    def __init__(self, library: libraries.Library) -> None:
        self._library = library

    def version(self) -> str:
        return self._library.version

    def prepare(self, workload: str) -> Results:
        """Builds the workload that `time` will run, and returns its results."""
        case = self._case = WORKLOADS[workload].build(self._library, Random(SEED))
        if case.reset:
            case.reset()
        return case.results(lambda: eval(case.expression, dict(case.names)))

    def time(self, calls: int) -> float:
        return time_case(self._case, calls)


def main(column: str, threads: str, descriptor: str) -> None:
    runner = Runner(libraries.load(libraries.Column(column), int(threads)))
    with Connection(int(descriptor)) as connection:
        while True:
            try:
                method, arguments = connection.recv()
            except EOFError:
                return
            connection.send(getattr(runner, method)(*arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
