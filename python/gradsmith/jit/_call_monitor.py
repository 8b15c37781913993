"""Inspects each function that this thread calls during a recording, before it runs."""

from __future__ import annotations

import inspect
import io
import os
import random
import sys
import threading
from collections.abc import Callable
from types import CodeType, FrameType, GeneratorType
from typing import Any, NoReturn

from ..autograd import is_grad_enabled
from ..nn._layer import Layer
from ._bytecode import is_user_module, names_in, passes_arguments
from ._python_state import PythonState

# What these do, such as choosing a name for a file, has no part in a result.
_IGNORED_MODULES = ("importlib", "tempfile", "logging", "gradsmith._files")
_READS_OF_FILES = ("read", "readline", "readinto")
_BYPASSED = (
    "the code calls object.__setattr__ for a layer, which a recording could not take back; use "
    "super().__setattr__"
)


def python_random_error(source: str) -> RuntimeError:
    return RuntimeError(
        f"the code draws random numbers from Python or NumPy ({source}), and a program would keep "
        "one draw for good; use gradsmith's own, as in gs.rand() and gs.where()"
    )


def changing_state_error(what: str) -> RuntimeError:
    return RuntimeError(
        f"the code changes {what} from call to call, which one program cannot stand for; keep such "
        "state in a buffer, or pass it as an argument"
    )


def _bypasses_layer(frame: FrameType) -> bool:
    code = frame.f_code
    if not code.co_argcount or not {"object", "__setattr__"}.issubset(code.co_names):
        return False
    return isinstance(frame.f_locals.get(code.co_varnames[0]), Layer)


def iterator_error(name: str) -> RuntimeError:
    return changing_state_error(f"the iterator '{name}'")


def _is_discarded(frame: FrameType) -> bool:
    """Whether this is the system seed that `np.random.RandomState(seed)` draws and discards."""
    caller = frame.f_back
    return (
        frame.f_code is random.SystemRandom.getrandbits.__code__
        and caller is not None
        and "RandomState" in caller.f_code.co_names
        and passes_arguments(caller)
    )


class CallMonitor:
    """A profile hook that reports the called code to `PythonState`, and refuses Python randomness.

    It raises before a draw from `random` takes place, so no generator has to be restored.
    """

    def __init__(self, state: PythonState) -> None:
        self.asked_grad_mode = False
        self._state = state
        self._seen: set[tuple[CodeType, int]] = set()
        self._seeded: list[object] = []  # Generators that start afresh in each call.
        self._error: RuntimeError | None = None
        self._outermost: FrameType | None = None

    def call(self, function: Callable[[], Any]) -> Any:
        before: Any = sys.getprofile()
        self._outermost, self._seeded = sys._getframe(), []
        sys.setprofile(self._on_event)
        try:
            result = function()
        finally:
            # cProfile's object is no function.
            sys.setprofile(before) if before is None or callable(before) else before.enable()
            self._outermost = None
        if self._error is not None:  # The code has caught it.
            raise self._error
        return result

    def _is_ignored(self, frame: FrameType | None) -> bool:
        while frame is not None and frame is not self._outermost:
            if str(frame.f_globals.get("__name__")).startswith(_IGNORED_MODULES):
                return True
            frame = frame.f_back
        return False

    def _refuse(self, error: RuntimeError) -> NoReturn:
        self._error = error
        raise error

    def _on_event(self, frame: FrameType, event: str, builtin: Any) -> None:
        if event == "call":
            self._on_function_call(frame)
        elif event == "c_call":
            self._on_builtin_call(frame, builtin)

    def _on_function_call(self, frame: FrameType) -> None:
        code = frame.f_code
        if code is is_grad_enabled.__code__:
            self.asked_grad_mode = True
        if code is threading.Thread.start.__code__:
            self._state.add_thread()
        if code is random.Random.__init__.__code__ and frame.f_locals["x"] is not None:
            self._seeded.append(frame.f_locals["self"])
        if code.co_flags & inspect.CO_GENERATOR:
            for name, each in self._state.iterators.items():
                if type(each) is GeneratorType and each.gi_frame is frame:
                    self._error = iterator_error(name)  # To raise in it would end it.
        if (key := (code, id(frame.f_globals))) not in self._seen and not self._is_ignored(frame):
            self._seen.add(key)
            if _bypasses_layer(frame):
                self._refuse(RuntimeError(_BYPASSED))
            if frame.f_globals.get("__package__") != __package__:
                self._state.add_code(code, frame.f_globals)

    def _on_builtin_call(self, frame: FrameType, builtin: Any) -> None:
        owner = getattr(builtin, "__self__", None)
        if builtin is os.urandom or issubclass(type(owner), random.Random):
            is_own = any(each is owner for each in self._seeded) or _is_discarded(frame)
            if not is_own and builtin.__name__ != "getstate" and not self._is_ignored(frame):
                self._refuse(python_random_error(builtin.__name__))
        elif builtin is next and is_user_module(frame.f_globals.get("__name__")):
            for name in names_in(frame.f_code).used & self._state.iterators.keys():
                if not isinstance(self._state.iterators[name], io.IOBase):  # It may be a log.
                    self._refuse(iterator_error(name))
        elif type(owner) is GeneratorType or (
            issubclass(type(owner), io.IOBase) and builtin.__name__ in _READS_OF_FILES
        ):
            for name in (name for name, each in self._state.iterators.items() if each is owner):
                self._refuse(iterator_error(name))
        elif frame.f_globals.get("__package__") != __package__:
            self._state.add_method_call(owner, builtin.__name__)
