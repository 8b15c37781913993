"""What a function's bytecode says about the state that it can reach."""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import CodeType, FrameType
from typing import NamedTuple

_CHANGES = ("STORE_ATTR", "STORE_DEREF", "STORE_GLOBAL", "DELETE_ATTR", "DELETE_GLOBAL")
_CHANGES_OF_ITEMS = ("STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR")
_LOADS_OF_VARIABLES = ("LOAD_GLOBAL", "LOAD_DEREF")


class Names(NamedTuple):
    used: frozenset[str]
    assigned: frozenset[str]
    assigns_items: bool


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Returns the attributes, globals and enclosing variables that the code uses or assigns.

    A variable that it only appends to is a log. Like a `print`, that has no part in the result.
    """
    used, assigned, assigns_items = set(), set(), False
    for each, following in itertools.pairwise(dis.get_instructions(code)):
        if each.opname in _LOADS_OF_VARIABLES and following.argval == "append":
            continue
        if each.opcode in dis.hasname or each.opname.endswith("_DEREF"):
            used.add(each.argval)
        if each.opname in _CHANGES:
            assigned.add(each.argval)
        assigns_items |= each.opname in _CHANGES_OF_ITEMS
    texts = {each for each in code.co_consts if isinstance(each, str)}
    if used & {"setattr", "__dict__", "vars", "globals"}:
        assigned |= texts
    return Names(frozenset(used | texts), frozenset(assigned), assigns_items)


def passes_arguments(frame: FrameType) -> bool:
    """Whether the call that the frame is executing has any arguments."""
    begun = [each for each in dis.get_instructions(frame.f_code) if each.offset <= frame.f_lasti]
    return bool(begun[-1].arg)


def is_user_module(module: object) -> bool:
    """Whether the named module is outside the standard library, NumPy and gradsmith."""
    package = str(module).partition(".")[0]
    return package not in sys.stdlib_module_names and package not in ("gradsmith", "numpy")
