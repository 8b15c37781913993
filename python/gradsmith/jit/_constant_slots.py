"""Finds the constants of a program, to tell a cached table from state that calls carry on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .._nesting import leaves_of


def _slots_in(argument: object) -> Iterator[int]:
    leaves = leaves_of(argument, lambda each: isinstance(each, list))
    return (each["slot"] for each in leaves if isinstance(each, dict) and "slot" in each)


def constant_slots(program: Mapping[str, Any]) -> set[int]:
    """Returns the slots of a program that depend on no input, no state and no unguarded size."""
    instructions = program["instructions"]
    guarded = {
        slot
        for each in instructions
        if each.get("builtin") == "expect" and each["args"]["relation"] == "is"
        for slot in _slots_in(each["args"]["left"])
    }
    constant = set(guarded)
    for each in instructions:
        used = list(_slots_in(list(each["args"].values())))
        if constant.issuperset(used):
            constant.update(each["results"])
        elif each.get("writes") and used[0] in constant:
            return set()  # Any of them may be a view of the target.
    return constant
