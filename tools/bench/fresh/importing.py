"""Prints the seconds that importing a library takes: `... importing COLUMN THREADS`."""

import sys
import time


def main(column: str, threads: str) -> None:
    start = time.perf_counter()
    __import__(column)
    seconds = time.perf_counter() - start

    # Any earlier, these would have loaded modules that the library must pay for itself.
    import json

    import numpy as np

    from .. import libraries

    library = libraries.load(libraries.Column(column), int(threads))
    values = library.module.tanh(library.tensor(np.linspace(-2, 2, 8, dtype=np.float32)))
    print(json.dumps([library.version, seconds, library.array(values).tolist()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
