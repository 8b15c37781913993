"""One rank: `python -m tools.bench.ranks.process COLUMN FOLDER RANKS [RANK]`.

It connects to the socket in the folder, and answers calls as a worker does. Between calls it
waits on that socket, and so takes no time from the other library or from a rank that trains alone.
"""

import dataclasses
import sys
from collections.abc import Callable
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

from .. import libraries
from ..agreement import Results
from ..definition import Random
from ..models import tasks
from ..models.steps import Training
from ..worker import SEED, evaluate, serve, time_case

SOCKET = "calls"


class Rank:
    """Holds the model twice: as it is, and inside the library's wrapper for data parallelism."""

    def __init__(self, library: libraries.Library, ranks: int, wrap: Callable[[Any], Any]) -> None:
        self._library = library
        task = tasks.language_model(Random(SEED))
        share = dataclasses.replace(task, batches=task.batches[self.rank() :: ranks])
        self._cases = {
            "alone": Training(library, Random(SEED), task).case(),
            "together": Training(library, Random(SEED), share, wrap).case(),
        }

    def rank(self) -> int:
        return int(self._library.module.distributed.get_rank())

    def version(self) -> str:
        return self._library.version

    def results(self, name: str) -> Results:
        case = self._cases[name]
        return case.results(lambda: evaluate(case))

    def time(self, name: str, calls: int) -> float:
        # The step that warms up also brings the ranks together before their clocks start.
        return time_case(self._cases[name], calls)


def main(column: str, folder: str, ranks: str, rank: str | None = None) -> None:
    """Without `rank`, mpiexec has started it."""
    library = libraries.load(libraries.Column(column), threads=1)
    lib = library.module
    if rank is None:
        lib.distributed.init_parallel_env()
        wrap = lib.DataParallel
    else:
        store = lib.distributed.FileStore(str(Path(folder, "store")), int(ranks))
        lib.distributed.init_process_group(
            "gloo", store=store, rank=int(rank), world_size=int(ranks)
        )

        def wrap(model: Any) -> Any:
            # The option spares a copy of the gradients, as PyTorch's tuning advice has it.
            return lib.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)

    serve(Rank(library, int(ranks), wrap), Client(str(Path(folder, SOCKET))))


if __name__ == "__main__":
    main(*sys.argv[1:])
