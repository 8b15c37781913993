"""Errors that say what to write in place of PyTorch's name for a function or a keyword."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import NoReturn, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def explain_attributes(module: str, /, **advice: str) -> None:
    """Adds advice to the AttributeError for these names, which the module does not have.

    A type checker does not see a `__getattr__` that is added this way, so it still flags them.
    """

    def refuse(name: str) -> NoReturn:
        remedy = f"; {advice[name]}" if name in advice else ""
        raise AttributeError(f"module {module!r} has no attribute {name!r}{remedy}")

    vars(sys.modules[module])["__getattr__"] = refuse


def explain_keywords(
    **advice: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Returns a decorator that adds advice to the TypeError for these unknown keywords."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        caller = function.__qualname__.removesuffix(".__init__")

        @functools.wraps(function)
        def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            for name in keywords:
                if name in advice:
                    raise TypeError(f"{caller}: there is no argument '{name}'; {advice[name]}")
            return function(*args, **keywords)

        return checked

    return decorate
