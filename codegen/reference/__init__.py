"""NumPy helpers for the `reference` of an entry, with one module for each subject.

A reference names a helper by its module, as in `pooling.max_pool(...)`. The helpers follow the
mathematical definitions and share no code with the ops, so they are an independent check. They
import only NumPy and the standard library. This file imports neither them nor NumPy until
`namespace` is called, so the generator can check the names in a reference cheaply.

A reference holds for every call that its op accepts. It has three ways to state an exception:
`del NAME` for an argument that has no effect on the result, `assert` for a condition without which
the op refuses the call, and a result of None for a call that has no defined value, such as a random
one.
"""

from __future__ import annotations

import importlib
import math
from typing import Any

_SUBJECTS = (
    "attention",
    "casts",
    "convolution",
    "formats",
    "frames",
    "indexing",
    "loss",
    "norms",
    "pads",
    "pooling",
    "resizing",
    "rowwise",
    "scans",
    "shapes",
    "windows",
)

# What a reference may name, besides its arguments and Python's builtins.
NAMES = ("np", "math", "inf", "nan", *_SUBJECTS)


def namespace() -> dict[str, Any]:
    """A new dict of the globals in which a reference is evaluated."""
    helpers = {name: importlib.import_module(f".{name}", __name__) for name in _SUBJECTS}
    numpy = importlib.import_module("numpy")
    names = {"np": numpy, "math": math, "inf": math.inf, "nan": math.nan, **helpers}
    # The generator writes calls of these, under names that no argument of an entry can hide.
    return {
        **names,
        "_by_rows": helpers["rowwise"].by_rows,
        "_frames": helpers["frames"],
        "_np": numpy,
    }
