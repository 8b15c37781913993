"""Where the persistent variables of programs keep their values, by name."""

from __future__ import annotations

from _thread import _local
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor
from ._call_stack import is_building_layer

if TYPE_CHECKING:
    from numpy.typing import NDArray


# The attribute of a tensor that a scope holds.
IN_SCOPE = "_is_in_scope"


class ScopeVariable:
    """A tensor in a scope, with the methods that Paddle's scripts call on one."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def get_tensor(self) -> ScopeVariable:
        """Returns this object itself, which `numpy.array` converts to the variable's values."""
        return self

    def set(self, value: Tensor | NDArray[Any], place: object = None) -> None:
        """Overwrites the variable's values.

        Args:
            value: A tensor or an array with the variable's shape and dtype.
            place: Has no effect. The variable stays on its device.
        """
        _C._unrecorded(lambda: self.tensor.set_value(value))

    def shape(self) -> list[int]:
        """Returns the variable's shape, as a list."""
        return _C._unrecorded(lambda: self.tensor.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.tensor.__array__(dtype)


class Scope:
    """One set of values for the persistent variables of programs, such as parameters, by name.

    A new scope is empty, and running a startup program in it fills it. With several scopes, one
    program can train several sets of weights. They hold copies: only the scope that the process
    starts with holds the layers' own tensors.

    Examples:
        >>> import numpy as np
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     scale = static.create_global_var([2], 1.5, "float32", name="scale")
        >>> scope = static.Scope()
        >>> _ = static.Executor().run(startup, scope=scope)
        >>> np.array(scope.find_var("scale").get_tensor()).tolist()
        [1.5, 1.5]
    """

    def __init__(self) -> None:
        self._tensors: dict[str, Tensor] = {}

    def find_var(self, name: str) -> ScopeVariable | None:
        """Looks a variable up by its name.

        Args:
            name: The name of the variable.

        Returns:
            None if the scope does not have it. Otherwise an object that `numpy.array` converts to
            the variable's values, and whose method `set(value)` overwrites them.
        """
        return ScopeVariable(self._tensors[name]) if name in self._tensors else None

    def local_var_names(self) -> list[str]:
        """Returns a list of the names of the scope's variables."""
        return list(self._tensors)

    def _take(self, tensors: dict[str, Tensor]) -> None:
        self._tensors |= tensors
        for each in tensors.values():
            setattr(each, IN_SCOPE, True)

    def _tensor(self, caller: str, name: str) -> Tensor:
        if name not in self._tensors:
            raise ValueError(f"{caller}: the scope has no {name!r}; run the startup program first")
        return self._tensors[name]


# Its tensors are the layers' own, so `layer.state_dict()` shows what a program has trained.
ROOT = Scope()


class _Thread(_local):
    scope = ROOT


_thread = _Thread()


def global_scope() -> Scope:
    """Returns the scope in which this thread runs, saves and loads programs by default.

    Returns:
        The scope of the innermost `scope_guard`, or else the one that the process starts with.

    Examples:
        >>> from gradsmith import static
        >>> scope = static.Scope()
        >>> with static.scope_guard(scope):
        ...     static.global_scope() is scope
        True
    """
    return _thread.scope


def checked_scope(caller: str, scope: object) -> Scope:
    if not isinstance(scope, Scope | None):
        raise TypeError(f"{caller}: 'scope' must be a Scope or None, got {type(scope).__name__}")
    return global_scope() if scope is None else scope


@contextmanager
def scope_guard(scope: Scope) -> Iterator[None]:
    """Replaces this thread's `global_scope()` within a `with` block.

    Args:
        scope: The scope in which the block runs, saves and loads programs.

    Returns:
        A context manager.

    Examples:
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     steps = static.create_global_var([], 0, "int64", name="steps")
        >>> with static.scope_guard(scope := static.Scope()):
        ...     _ = static.Executor().run(startup)
        >>> scope.local_var_names()
        ['steps']
    """
    before, _thread.scope = _thread.scope, checked_scope("scope_guard", scope)
    try:
        yield
    finally:
        _thread.scope = before


def tensor_in_scope(caller: str, variable: Tensor, scope: object) -> Tensor:
    """The tensor that has the variable's values."""
    chosen = checked_scope(caller, scope)
    name = vars(variable).get("name", "")
    if scope is None and not (variable.persistable or "persistable" in vars(variable)):
        return variable
    if chosen is ROOT and not _C._is_variable(variable) and name not in chosen._tensors:
        return variable  # The startup program will bring it there.
    return chosen._tensor(caller, name)


@_C._provide
def set_value(variable: Tensor, value: Any, scope: object) -> bool:
    """Implements `Tensor.set_value` for static mode and scopes.

    It returns False if the ordinary method still has to run.
    """
    if scope is None:
        if (isinstance(value, Tensor) and _C._is_variable(value)) or is_building_layer():
            return False
        if vars(variable).get("name") not in global_scope()._tensors and not _C._is_variable(
            variable
        ):
            return False
    if (stored := tensor_in_scope("set_value", variable, scope)) is variable:
        return False
    ScopeVariable(stored).set(value)
    # One that no scope holds has the values that the startup program is still to take.
    return IN_SCOPE in vars(variable) or _C._is_variable(variable) or scope is not None


def get_value(self: Tensor, scope: Scope | None = None) -> Tensor:
    """Returns the tensor that holds a persistent variable's values in a scope of static mode.

    Args:
        scope: The scope. By default it is `static.global_scope()`.

    Returns:
        The scope's own tensor of this name, and not a copy. Without `scope`, an ordinary eager
        tensor gives itself.

    Examples:
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     scale = static.create_global_var([2], 1.5, "float32")
        >>> _ = static.Executor().run(startup, scope=(scope := static.Scope()))
        >>> scale.get_value(scope).tolist()
        [1.5, 1.5]
    """
    return tensor_in_scope("get_value", self, scope)


_C._add_member("get_value", get_value)
