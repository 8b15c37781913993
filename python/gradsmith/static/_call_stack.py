"""Reads the call stack to tell the ops that set a model up from those that belong to a program.

In static mode, `nn.Linear(2, 3)` has to initialize its weight immediately, while a call of that
layer has to be recorded. Both run the same kinds of op, so only their callers tell them apart.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType

from ..nn._layer import Layer
from ..nn.utils import remove_weight_norm, weight_norm

# The parts of the library that set things up or move data, and so never belong to a program.
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_SETUP_CODE = tuple(
    os.path.join(_PACKAGE, *path.split("/"))
    for path in (
        *("_files/", "_pickling.py", "amp/_decorate.py", "io/", "nn/_conversion.py"),
        *("nn/_param_attr.py", "nn/_parameter.py", "nn/_state_dict/", "nn/_summary.py"),
        *("nn/initializer.py", "optimizer/_state.py"),
    )
)
_REPARAMETRIZATIONS = (weight_norm.__code__, remove_weight_norm.__code__)


def call_as_outermost(function: Callable[[], None]) -> None:
    """Calls `function`, and hides the frames outside this call from the checks of this module."""
    function()


def _callers() -> Iterator[FrameType]:
    """Yields the frames of the call stack, from the innermost up to any `call_as_outermost`."""
    frame = sys._getframe().f_back
    while frame is not None and frame.f_code is not call_as_outermost.__code__:
        yield frame
        frame = frame.f_back


def _builds_layer(frame: FrameType) -> bool:
    code = frame.f_code
    if code.co_name == "__init__" and code.co_argcount:
        return isinstance(frame.f_locals.get(code.co_varnames[0]), Layer)
    return code in _REPARAMETRIZATIONS


def is_building_layer() -> bool:
    """Whether a layer's constructor, or a function that replaces its parameters, is running."""
    return any(map(_builds_layer, _callers()))


def is_in_setup_code() -> bool:
    """Whether a caller is building a layer, loading values or preparing data."""
    return any(x.f_code.co_filename.startswith(_SETUP_CODE) or _builds_layer(x) for x in _callers())
