"""Times the first load of a user's SwiGLU, each time in a new process and with nothing cached."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..agreement import Result, check_agreement
from ..definition import Target
from ..libraries import Column
from ..remote import run_once
from ..report import Row

NAME = "first_load"
ROUNDS = 3
_COLUMNS = (Column.GRADSMITH, Column.TORCH)


def load_once(column: Column) -> tuple[str, float, Result]:
    """The library's version, the seconds, and the op's values and gradients."""
    # PyTorch looks for Ninja on the PATH, and ours is beside our interpreter.
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    with tempfile.TemporaryDirectory() as cache:
        caches = dict.fromkeys(("GRADSMITH_CACHE_DIR", "TORCH_EXTENSIONS_DIR"), cache)
        version, seconds, values = run_once(
            column, f"{__name__}.process", column.value, PATH=path, CCACHE_DISABLE="1", **caches
        )
    return version, seconds, Result(np.array(values))


def measure(rounds: int, cores: int) -> tuple[dict[Column, str], Row]:
    versions, samples = {}, {column: list[float]() for column in _COLUMNS}
    for _ in range(rounds):
        results = {}
        for column in _COLUMNS:
            print(f"Building the op with {column}", file=sys.stderr)
            versions[column], seconds, result = load_once(column)
            samples[column].append(seconds)
            results[column] = {"values and gradients": result}
        check_agreement(NAME, results)
    return versions, Row(NAME, "First load of one op", cores, Target(Column.TORCH, 5), samples)
