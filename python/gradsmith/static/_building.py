"""Which program the ops of a thread go to, in static mode. The compiled core asks here too."""

from __future__ import annotations

import atexit
from _thread import _local
from collections.abc import Iterator
from contextlib import contextmanager

from .. import _C
from .._C import Tensor
from .._members import variable_name_hooks
from ..device import set_device
from ..nn._parameter import Parameter
from ._call_stack import is_in_setup_code
from ._program import Program, being_initialized
from ._scope import IN_SCOPE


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
    """Returns the main program, to which this thread's ops are added in static mode.

    Returns:
        The main program of the innermost `program_guard`, or else a global one.

    Examples:
        >>> from gradsmith import static
        >>> main = static.Program()
        >>> with static.program_guard(main):
        ...     static.default_main_program() is main
        True
    """
    return _thread.guards[-1][0] if _thread.guards else _default(0)


def default_startup_program() -> Program:
    """Returns the startup program, which gives parameters and other variables their initial values.

    Run it once with an `Executor`, before you run the main program.

    Returns:
        The startup program of the innermost `program_guard` that has one, or else a global one.

    Examples:
        >>> from gradsmith import static
        >>> startup = static.Program()
        >>> with static.program_guard(static.Program(), startup):
        ...     static.default_startup_program() is startup
        True
    """
    given = [startup for _, startup in _thread.guards if startup is not None]
    return given[-1] if given else _default(1)


def _switch() -> None:
    if _thread.recorder is not None:
        _C._leave_mode(_thread.recorder)
    _thread.recorder = default_main_program()._recorder if _thread.is_static else None
    if _thread.recorder is not None:
        _C._enter_mode(_thread.recorder)


def enable_static() -> None:
    """Turns static mode on for this thread.

    Ops are then added to `static.default_main_program()`, which a `static.Executor` runs later.
    Their results are variables, whose values you cannot read. `static.program_guard` turns the
    mode on for one block only.

    Examples:
        >>> import gradsmith as gs
        >>> gs.enable_static()
        >>> gs.in_dynamic_mode()
        False
        >>> gs.disable_static()
    """
    # A thread's recorder must not outlive Python.
    atexit.unregister(disable_static)
    atexit.register(disable_static)
    _thread.is_static = True
    _switch()


def disable_static(place: object = None) -> None:
    """Turns static mode off for this thread, so that ops run eagerly, as they do by default.

    Args:
        place: A device to pass to `set_device`. None leaves the default device as it is.

    Examples:
        >>> import gradsmith as gs
        >>> gs.enable_static()
        >>> gs.disable_static()
        >>> (gs.ones([2]) + 1).tolist()
        [2.0, 2.0]
    """
    if place is not None:
        set_device(place)  # type: ignore[arg-type]
    if _thread.is_static:
        default_main_program()._drop_sample_gradients()
    _thread.is_static = False
    _switch()


def in_dynamic_mode() -> bool:
    """Tests whether this thread is in eager mode, which Paddle calls dynamic mode.

    Returns:
        False after `enable_static` and within `static.program_guard`, and otherwise True.

    Examples:
        >>> import gradsmith as gs
        >>> gs.in_dynamic_mode()
        True
        >>> with gs.static.program_guard(gs.static.Program()):
        ...     gs.in_dynamic_mode()
        False
    """
    return not _thread.is_static


@contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Turns static mode on within a `with` block, and adds the block's ops to a program.

    Args:
        main_program: The program that gets the ops. It cannot be one that was loaded from a file.
        startup_program: The program that gets the initial values of parameters and other persistent
            variables. None keeps the present `default_startup_program()`.

    Returns:
        A context manager.

    Examples:
        >>> from gradsmith import static
        >>> main = static.Program()
        >>> with static.program_guard(main):
        ...     y = static.data("x", [None]).exp().sum()
        >>> main.op_names()
        ['exp', 'sum']
    """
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


@_C._provide
def holds_state(tensor: Tensor) -> bool:
    """Whether a tensor keeps its values between runs, as parameters and all buffers do."""
    return isinstance(tensor, Parameter) or "persistable" in vars(tensor)


@_C._provide
def takes_as_state(tensor: Tensor) -> bool:
    """Whether a tensor that the program meets for the first time is state.

    If so, the startup program gets an initializer for it. The compiled core calls this.
    """
    if holds_state(tensor) and id(tensor) not in being_initialized:
        default_main_program()._named_variables.append(tensor)
        default_startup_program()._add_initializer(tensor)
    return holds_state(tensor)


@_C._provide
def awaits_values(tensor: Tensor) -> bool:
    """Whether it is a persistent variable, and not the tensor that a scope has for one."""
    return holds_state(tensor) and IN_SCOPE not in vars(tensor)


def keep_named(variable: Tensor) -> None:
    """Keeps a named variable alive, so that it can still be fetched by its name."""
    if _thread.is_static:
        default_main_program()._named_variables.append(variable)


@_C._provide
def runs_at_once() -> bool:
    """Whether the current op runs immediately, instead of being added to the program."""
    return is_in_setup_code()


variable_name_hooks.append(keep_named)
