"""Loads the op, and prints how long that took once the library had been imported."""

import importlib
import json
import sys
import time
from pathlib import Path

import numpy as np

from .. import libraries, machine

HERE = Path(__file__).parent


def main(column: libraries.Column) -> None:
    library = libraries.load(column, machine.usable_cores())
    extensions = importlib.import_module("torch.utils.cpp_extension") if column.is_torch else None
    start = time.perf_counter()
    if extensions:
        ops = extensions.load("swiglu", [str(HERE / "swiglu_for_torch.cpp")])
    else:
        ops = library.module.load_ops(HERE / "swiglu.yaml")
    seconds = time.perf_counter() - start

    arrays = np.linspace(-3, 3, 16, dtype=np.float32).reshape(2, 8)
    gate, up = (library.tensor(array, grad=True) for array in arrays)
    out = ops.swiglu(gate, up)
    out.sum().backward()
    values = [library.array(each).tolist() for each in (out, gate.grad, up.grad)]
    print(json.dumps([library.version, seconds, values]))


if __name__ == "__main__":
    main(libraries.Column(sys.argv[1]))
