"""Saving and loading a gibibyte of float32, in the temporary folder."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..agreement import Result, Results
from ..definition import Case, Random, Target, workload
from ..libraries import Column, Library

COLUMNS = (Column.GRADSMITH, Column.TORCH)
TARGET = Target(Column.TORCH, 1)
TENSORS = 64
SHAPE = (2048, 2048)


class StoredState:
    def __init__(self, library: Library, random: Random) -> None:
        self._library = library
        self._folder = tempfile.TemporaryDirectory(prefix="gradsmith-bench-")
        self._path = os.path.join(self._folder.name, "state")
        values = random.randn(*SHAPE).astype(np.float32)
        self._state = {f"{i}.weight": library.tensor(values + i) for i in range(TENSORS)}

    def save(self) -> None:
        """PyTorch is given the same work: a new file, synced, renamed, and its folder synced."""
        if not self._library.column.is_torch:
            self._library.module.save(self._state, self._path)
            return
        # Given a path, and no file object, it writes from C++.
        self._library.module.save(self._state, temporary := self._path + ".tmp")
        _sync(temporary)
        os.replace(temporary, self._path)
        _sync(self._folder.name)

    def load(self) -> Any:
        return self._library.module.load(self._path)

    def sample(self, loaded: Mapping[str, Any]) -> Results:
        """A thinned copy of each tensor, since results travel between processes."""
        return {
            key: Result(self._library.array(value[::89, ::97]), tolerance=0)
            for key, value in loaded.items()
        }


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@workload("save", "save 1 GiB, synced", columns=COLUMNS, target=TARGET, calls=1)
def save(library: Library, random: Random) -> Case:
    stored = StoredState(library, random)

    def results(evaluate: Any) -> Results:
        evaluate()
        return stored.sample(stored.load())

    return Case("stored.save()", {"stored": stored}, results)


@workload("load", "load 1 GiB, cached", columns=COLUMNS, target=TARGET, calls=1)
def load(library: Library, random: Random) -> Case:
    stored = StoredState(library, random)
    stored.save()
    return Case("stored.load()", {"stored": stored}, lambda evaluate: stored.sample(evaluate()))
