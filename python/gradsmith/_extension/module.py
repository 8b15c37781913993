"""The module that `load_ops` gives, and how it and its functions are pickled."""

from __future__ import annotations

import copyreg
from dataclasses import dataclass
from types import BuiltinFunctionType, ModuleType
from typing import Any

from .project import Project

# By the identity of a function, since those of two modules with the same code compare equal.
_owners: dict[int, OpsModule] = {}


@dataclass(frozen=True)
class Origin:
    """Enough for another process to find the same ops in the cache, or to build them again."""

    project: Project  # With absolute paths.
    digest: str  # Of its files, as they were.
    label: str
    gpu: bool


class OpsModule(ModuleType):
    """The module that `load_ops` returns. As with any module, copying it gives the same object."""

    __origin__: Origin

    def __copy__(self) -> OpsModule:
        return self

    def __deepcopy__(self, memo: object) -> OpsModule:
        return self


def owner_of(function: object) -> OpsModule | None:
    return _owners.get(id(function))


def _reduce_function(function: BuiltinFunctionType) -> str | tuple[Any, ...]:
    if module := owner_of(function):
        return getattr, (module, function.__name__)
    return function.__reduce__()


def make_picklable(module: OpsModule, origin: Origin) -> None:
    """Makes the module's functions pickle as attributes of the module.

    By default Python pickles a built-in function as a name to import, and this module cannot be
    imported.
    """
    module.__origin__ = origin
    functions = [each for each in vars(module).values() if isinstance(each, BuiltinFunctionType)]
    _owners.update(dict.fromkeys(map(id, functions), module))
    copyreg.pickle(BuiltinFunctionType, _reduce_function)
