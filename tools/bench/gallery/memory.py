"""Prints the peak memory of one op, forward and backward: `... memory COLUMN OP`.

The peak is above the inputs and the seed gradients. It covers the results, the gradients, what is
saved for them, and every temporary.
"""

import dataclasses
import json
import sys

from .. import libraries
from ..definition import Random
from ..fresh.memory import peak_above_rest
from ..worker import SEED, evaluate
from .inputs import OPS
from .rows import case_of


def main(column: str, name: str) -> None:
    library, op = libraries.load(libraries.Column(column), threads=1), OPS[name]
    # A first call imports modules. This one is too small to leave blocks that the next could reuse.
    tiny = dataclasses.replace(op, sizes=(*[2] * (len(op.sizes) - 1), op.sizes[-1]))
    evaluate(case_of(tiny, library, Random(SEED)))
    case = case_of(op, library, Random(SEED))
    print(json.dumps([library.version, peak_above_rest(lambda: evaluate(case))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
