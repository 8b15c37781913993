"""Which program the ops of a thread go to, in static mode. The compiled core asks here too."""

from __future__ import annotations

import atexit
import os
import sys
from _thread import _local
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from .. import _C
from .._C import Tensor
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ..nn.utils import remove_weight_norm, weight_norm
from ._program import Program, starting
from ._scope import IN_SCOPE

# The parts of the library that set things up or move data, and so never belong to a program.
_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_AT_ONCE = tuple(
    os.path.join(_PACKAGE, *path.split("/"))
    for path in (
        *("_files/", "_pickling.py", "amp/_decorate.py", "io/", "nn/_conversion.py"),
        *("nn/_param_attr.py", "nn/_parameter.py", "nn/_state_dict/", "nn/_summary.py"),
        *("nn/initializer.py", "optimizer/_state.py"),
    )
)
_REWIRING = (weight_norm.__code__, remove_weight_norm.__code__)


class _Thread(_local):
    is_static = False
    guards: tuple[tuple[Program, Program | None], ...] = ()
    recorder: _C._Mode | None = None


_thread = _Thread()
_defaults: list[Program] = []


def _default(index: int) -> Program:
    if not _defaults:
        _defaults.extend([Program(), Program()])
    return _defaults[index]


def default_main_program() -> Program:
    """The program that ops go to: that of the innermost `program_guard`, or else a global one."""
    return _thread.guards[-1][0] if _thread.guards else _default(0)


def default_startup_program() -> Program:
    """The program that gives the main one's persistent variables their first values."""
    given = [startup for _, startup in _thread.guards if startup is not None]
    return given[-1] if given else _default(1)


def _switch() -> None:
    if _thread.recorder is not None:
        _C._leave_mode(_thread.recorder)
    _thread.recorder = default_main_program()._recorder if _thread.is_static else None
    if _thread.recorder is not None:
        _C._enter_mode(_thread.recorder)


def enable_static() -> None:
    """From now on this thread's ops build `static.default_main_program()`."""
    # A thread's recorder must not outlive Python.
    atexit.unregister(disable_static)
    atexit.register(disable_static)
    _thread.is_static = True
    _switch()


def disable_static(place: object = None) -> None:
    """Makes this thread's ops run as they are called, as they do at first."""
    if place is not None:
        from ..device import set_device

        set_device(place)  # type: ignore[arg-type]
    if _thread.is_static:
        default_main_program()._drop_sample_gradients()
    _thread.is_static = False
    _switch()


def in_dynamic_mode() -> bool:
    """False between `enable_static` and `disable_static`."""
    return not _thread.is_static


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Makes these the default programs, and turns static mode on, within a `with` block."""
    for name, program in (("main", main_program), ("startup", startup_program or main_program)):
        if not isinstance(program, Program):
            raise TypeError(f"program_guard: '{name}_program' must be a Program, got {program!r}")
        if program._recorder is None:
            raise ValueError("program_guard: a program that was loaded can be run, not extended")
    before = _thread.guards, _thread.is_static
    _thread.guards, _thread.is_static = (*before[0], (main_program, startup_program)), True
    try:
        _switch()
        yield
    finally:
        _thread.guards, _thread.is_static = before
        main_program._drop_sample_gradients()
        _switch()


def holds_state(tensor: Tensor) -> bool:
    """A buffer that is not persistable still keeps its values from run to run."""
    return isinstance(tensor, Parameter) or "persistable" in vars(tensor)


def takes_as_state(tensor: Tensor) -> bool:
    """For a tensor that a program meets for the first time. Tells the startup program of it."""
    if holds_state(tensor) and id(tensor) not in starting:
        default_main_program()._held.append(tensor)
        default_startup_program()._start_with(tensor)
    return holds_state(tensor)


def awaits_values(tensor: Tensor) -> bool:
    """Whether it is a persistent variable, and not the tensor that a scope has for one."""
    return holds_state(tensor) and IN_SCOPE not in vars(tensor)


def keep_named(variable: Tensor) -> None:
    """It may be fetched by its name, when nothing else refers to it any more."""
    if _thread.is_static:
        default_main_program()._held.append(variable)


def _callers() -> Iterator[FrameType]:
    """From the innermost, and only as far as a startup program that is recording itself."""
    frame = sys._getframe().f_back
    while frame is not None and frame.f_code is not Program._add_starts.__code__:
        yield frame
        frame = frame.f_back


def _makes_layer(frame: FrameType) -> bool:
    code = frame.f_code
    if code.co_name == "__init__" and code.co_argcount:
        return isinstance(frame.f_locals.get(code.co_varnames[0]), Layer)
    return code in _REWIRING


def makes_layer() -> bool:
    return any(map(_makes_layer, _callers()))


def runs_at_once() -> bool:
    """Whether the present op is part of making a layer, or of the like."""
    return any(x.f_code.co_filename.startswith(_AT_ONCE) or _makes_layer(x) for x in _callers())
