"""Which parameter of a saved state each of an optimizer's parameters stands for.

A name that the user gave identifies a parameter. An automatic name counts the layers that the
process made earlier, so the `linear_1.w_0` of one run may be the `linear_0.w_0` of another:

    saved               own                 own parameters get the state of
    a, b                b, c                b, a          by name, and the one that is left
    linear_0, linear_1  linear_1, linear_2  the 1st, 2nd  the same layers, counted from further on
    linear_0, linear_1  linear_3, linear_2  neither       made or listed in another order: an error
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ._slot import Slot

NAMES = "parameter_names"

_AUTOMATIC = re.compile(
    r"(?P<prefix>param|parameter|generated_tensor|.+(?=_\d+\.[wb]_))_(?P<count>\d+)"
    r"(?P<role>\.[wb]_\d+)?(?:_deepcopy_(?P<copy>\d+))*(?:_\d+)*"
)


class _Automatic(NamedTuple):
    """A parsed automatic name: `linear_3.w_0` has the kind `linear.w_0` and the count 3."""

    kind: str
    counts: tuple[int, int]


def _parsed(name: str) -> _Automatic | None:
    if (match := _AUTOMATIC.fullmatch(name)) is None:
        return None
    counts = int(match["count"]), int(match["copy"] or -1)
    return _Automatic(match["prefix"] + (match["role"] or ""), counts)


def own_names(slots: Sequence[Slot]) -> list[str]:
    """Returns a unique name for each parameter.

    A plain tensor may have no name, and a copied layer may repeat some.
    """
    names: dict[str, None] = {}
    for slot in slots:
        name = vars(slot.parameter).get("name") or f"param_{slot.index}"
        while name in names:
            name += f"_{slot.index}"
        names[name] = None
    return list(names)


def _pair_up_in_order(stored: list[str], own: list[str], may_be_renamed: bool) -> bool:
    """Whether the lists differ only by counts that keep their order, and by any renaming."""
    pairs = list(zip(stored, own, strict=True))
    changed = [(old, new) for old, new in pairs if old != new]
    if not {old for old, _ in changed}.isdisjoint(new for _, new in changed):
        # One name stands for two parameters, which only a shift of all the counts explains.
        changed, may_be_renamed = pairs, False
    parsed = [(_parsed(old), _parsed(new)) for old, new in changed]
    kinds = {old.kind for old, _ in parsed if old} & {new.kind for _, new in parsed if new}
    recounted = []
    for old, new in parsed:
        if old and new and old.kind == new.kind:
            recounted.append((old, new))
        elif not may_be_renamed or (old and new and {old.kind, new.kind} <= kinds):
            return False
    return all(
        first_old == second_old or first_new <= second_new
        for (first_old, first_new), (second_old, second_new) in pairwise(sorted(recounted))
    )


def stored_names(slots: Sequence[Slot], state: Mapping[str, Any]) -> list[str]:
    """The name under which to look for each slot."""
    own = own_names(slots)
    stored = state.get(NAMES, own)
    if not isinstance(stored, list | tuple) or not all(isinstance(each, str) for each in stored):
        raise TypeError(f"set_state_dict: {NAMES!r} must be a list of names, got {stored!r}")
    if len(stored) != len(own):
        raise ValueError(
            f"set_state_dict: the optimizer has {len(own)} parameters, and {NAMES!r} lists "
            f"{len(stored)}; remove that key to match them by name"
        )
    if len(set(stored)) != len(stored):
        raise ValueError(f"set_state_dict: {NAMES!r} lists a name twice")
    if set(stored) == set(own):
        return own
    given = {name for name in set(own).intersection(stored) if _parsed(name) is None}
    moved = any(new in given and new != old for old, new in zip(stored, own, strict=True))
    rest, own_rest = ([name for name in names if name not in given] for names in (stored, own))
    if len(rest) > 1 and not _pair_up_in_order(rest, own_rest, may_be_renamed=not moved):
        old, new = next(pair for pair in zip(rest, own_rest, strict=True) if pair[0] != pair[1])
        raise ValueError(
            "set_state_dict: the parameters have other names than the saved ones, and another "
            f"order too, so the state of {old!r} may not be that of {new!r}; make and list them "
            f"in the saved order, or give each its name from {NAMES!r}"
        )
    others = dict(zip(own_rest, rest, strict=True))
    return [others.get(name, name) for name in own]
