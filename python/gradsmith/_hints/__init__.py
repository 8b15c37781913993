"""Errors that say what to write in place of a spelling of PyTorch's.

A PyTorch spelling works if Paddle has it or if it means exactly the same here. The others get a
hint, which follows the usual complaint after a semicolon:

    module 'gradsmith.io' has no attribute 'SequentialSampler'; write SequenceSampler
    Adam: has no argument 'eps'; write epsilon=

The files beside this one hold the tables, by subject. `ATTRIBUTES` and `KEYWORDS` have a table for
each owner, which is a module, a class or a function. A key of a module's table, or of a table of
keywords, is a regular expression, and its hint may refer to its groups.
"""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from . import layers, system, tensors, training

if TYPE_CHECKING:
    from inspect import Signature

Class = TypeVar("Class", bound=type[Any])
Function = TypeVar("Function", bound=Callable[..., Any])

ATTRIBUTES = tensors.ATTRIBUTES | layers.ATTRIBUTES | training.ATTRIBUTES | system.ATTRIBUTES
KEYWORDS = layers.KEYWORDS | training.KEYWORDS | system.KEYWORDS


def look_up(table: Mapping[str, str], text: str) -> str:
    """Returns the hint of the first pattern that matches all of `text`, or "" if none does."""
    for pattern, hint in table.items():
        if match := re.fullmatch(pattern, text):
            return match.expand(hint)
    return ""


def _refuse_attribute(owner: str, name: str, hint: str) -> NoReturn:
    complaint = f"{owner} has no attribute {name!r}"
    # With an empty name, Python adds no "Did you mean" of its own to the hint.
    raise AttributeError(f"{complaint}; {hint}", name="") if hint else AttributeError(complaint)


def explain_module(module: str) -> None:
    """Gives a module a `__getattr__` that raises with a hint.

    Python looks up all names of such a module more slowly, so the modules that hold the ops have
    none. A type checker does not see the function, and still reports a misspelled name.
    """
    table, members = ATTRIBUTES[module], vars(sys.modules[module])

    def folded(name: str) -> str:
        return name.replace("_", "").lower()

    def refuse(name: str) -> NoReturn:
        similar = (f"write {each}" for each in members["__all__"] if folded(each) == folded(name))
        # Imports ask for names such as `__path__`, and should not pay for compiling the patterns.
        hint = "" if name.startswith("_") else look_up(table, name) or next(similar, "")
        _refuse_attribute(f"module {module!r}", name, hint)

    members["__getattr__"] = refuse


class MissingAttribute:
    """A class attribute that raises with a hint when it is read. An instance may assign over it.

    A `__getattr__` on the class could do the same, but would slow down all its other attributes.
    """

    def __init__(self, name: str, hint: str) -> None:
        self._name, self._hint = name, hint

    def __get__(self, instance: object, owner: type) -> NoReturn:
        _refuse_attribute(f"{owner.__name__!r} object", self._name, self._hint)


def explain_attributes(cls: Class) -> Class:
    """Makes a class answer PyTorch's attributes with hints."""
    for name, hint in ATTRIBUTES[cls.__name__].items():
        setattr(cls, name, MissingAttribute(name, hint))
    return cls


def keyword_hints(
    caller: str, callee: Callable[..., Any] | Signature, keywords: Iterable[str], *owners: str
) -> list[str]:
    """Returns a line of an error for each keyword that `callee` lacks and an owner's table has."""
    import inspect

    taken = (inspect.signature(callee) if callable(callee) else callee).parameters
    if any(each.kind is each.VAR_KEYWORD for each in taken.values()):
        return []
    table = {key: hint for owner in owners for key, hint in KEYWORDS.get(owner, {}).items()}
    return [
        f"{caller}: has no argument '{name}'; {hint}"
        for name in keywords
        if name not in taken and (hint := look_up(table, name))
    ]


def _caller(function: Callable[..., Any], args: tuple[Any, ...]) -> str:
    """The name that the user wrote: a function's own, or for a constructor that of our class."""
    if function.__name__ != "__init__":
        return function.__name__
    classes = type(args[0]).__mro__
    return next(each.__name__ for each in classes if each.__module__.startswith("gradsmith."))


def explain_arguments(*owners: str) -> Callable[[Function], Function]:
    """Returns a decorator that answers PyTorch's arguments with the hints of these owners.

    The wrapper adds one frame, which the `stacklevel` of the function's warnings has to count.
    """
    orders = [training.POSITIONALS[each] for each in owners if each in training.POSITIONALS]

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def explained(*args: Any, **keywords: Any) -> Any:
            for is_pytorchs, hint in orders:
                if args[1:] and is_pytorchs(*args[1:]):
                    caller = _caller(function, args)
                    others = keyword_hints(caller, function, keywords, *owners)
                    raise TypeError("\n".join([f"{caller}: {hint.format(caller)}", *others]))
            try:
                return function(*args, **keywords)
            except TypeError as error:
                # Only Python's own complaint about this call starts so. It names the class that
                # defines a method, which may be a private base.
                start = f"{function.__qualname__}()"
                if not str(error).startswith(start):
                    raise
                caller = _caller(function, args)
                hints = keyword_hints(caller, function, keywords, *owners)
                error.args = ("\n".join(hints) or f"{caller}(){str(error).removeprefix(start)}",)
                raise

        return cast(Function, explained)

    return decorate


def explain_constructor(cls: Class) -> Class:
    """Makes a class answer PyTorch's arguments with its own hints and those of its bases."""
    cls.__init__ = explain_arguments(*(base.__name__ for base in cls.__mro__[::-1]))(cls.__init__)
    return cls


class _MissingModules:
    """The last finder of the import system, which therefore sees only imports that would fail."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in system.MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}; {system.MODULES[name]}")


sys.meta_path.append(_MissingModules)
