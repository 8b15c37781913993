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
from .gallery import exported
from .gallery import rows as gallery
from .sweep.call import Call, case_of
from .workloads import WORKLOADS

SEED = 0


def time_case(case: Case, calls: int) -> float:
    """Returns the seconds per evaluation, after a reset and a tenth as many calls to warm up."""
    # timeit turns the collector off, but programs run with it on.
    setup = ["gc.enable()", *(f"{name} = _names[{name!r}]" for name in case.names)]
    timer = timeit.Timer(
        case.expression, "\n".join(setup), globals={"gc": gc, "_names": case.names}
    )
    warm_up = calls // 10
    if case.reset:
        case.reset()
        # The first step of a new optimizer makes its state, which no later step does.
        warm_up = max(warm_up, 1)
    timer.timeit(warm_up)
    return timer.timeit(calls) / calls


def evaluate(case: Case) -> object:
    """Runs the case once. A statement gives None."""
    try:
        code = compile(case.expression, "<case>", "eval")
    except SyntaxError:
        code = compile(case.expression, "<case>", "exec")
    return eval(code, dict(case.names))


class Runner:
    """Runs workloads in a library."""

    def __init__(self, library: libraries.Library) -> None:
        self._library = library
        self._cases: dict[str, Case] = {}

    def version(self) -> str:
        return self._library.version

    def prepare(self, workload: str) -> Results:
        """Builds a workload for `time` to run, and returns its results."""
        build = (WORKLOADS | gallery.WORKLOADS | exported.WORKLOADS)[workload].build
        case = self._cases[workload] = build(self._library, Random(SEED))
        if case.reset:
            case.reset()
        return case.results(lambda: evaluate(case))

    def prepare_call(self, call: Call) -> Results | str:
        """Builds a row of the sweep as the workload "call". It returns the text of any error."""
        try:
            case = self._cases["call"] = case_of(self._library, call)
            return case.results(lambda: evaluate(case))
        except Exception as error:
            return repr(error)

    def time(self, workload: str, calls: int) -> float:
        return time_case(self._cases[workload], calls)

    def release(self, workload: str) -> None:
        del self._cases[workload]


def serve(runner: object, connection: Connection) -> None:
    """Answers calls of the runner's methods until the other end closes."""
    with connection:
        while True:
            try:
                method, arguments = connection.recv()
            except EOFError:
                return
            connection.send(getattr(runner, method)(*arguments))


def main(column: str, threads: str, descriptor: str) -> None:
    runner = Runner(libraries.load(libraries.Column(column), int(threads)))
    serve(runner, Connection(int(descriptor)))


if __name__ == "__main__":
    main(*sys.argv[1:])
