"""Comparing the keys of a state dict with those that a layer or an optimizer expects."""

from __future__ import annotations

import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NoReturn

# The attribute under which a `DataParallel` holds the layer that it wraps.
_WRAPPED = "_layers"
# A position in a container, as in `blocks.2.bias`, or the count in a name such as `linear_2.b_0`.
_COUNT = re.compile(r"((?<![^.])\d+(?=\.|$)|(?<=_)\d+(?=\.[wb]_\d))")
_MAX_KEYS_SHOWN = 3


def _by_unwrapped_key(keys: Iterable[object]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for key in sorted((key for key in keys if isinstance(key, str)), key=len):
        *path, name = key.split(".")
        unwrapped = ".".join([*(part for part in path if part != _WRAPPED), name])
        groups.setdefault(unwrapped, []).append(key)
    return groups


def matching_keys(own: Collection[str], state: Mapping[str, object]) -> dict[str, str]:
    """Maps each key of `own` to its key in the state, ignoring a `DataParallel` on either side.

    A model may have an attribute `_layers` of its own, so several keys can be alike without it.
    Those pair up from the shortest to the longest, or else only if they are equal.
    """
    stored = _by_unwrapped_key(state)
    found: dict[str, str] = {}
    for unwrapped, keys in _by_unwrapped_key(own).items():
        others = stored.get(unwrapped, [])
        if len({len(key) for key in keys}) == len(keys) == len(others):
            found |= dict(zip(keys, others, strict=True))
        else:
            found |= {key: key for key in keys if key in state}
    return {key: found[key] for key in own if key in found}


def _in_counted_order(keys: Iterable[object]) -> list[tuple[list[str], list[int], str]]:
    split = [(_COUNT.split(key), key) for key in keys if isinstance(key, str)]
    return sorted((parts[::2], [int(each) for each in parts[1::2]], key) for parts, key in split)


def check_numbering(own: Collection[str], stored: Collection[object]) -> None:
    """Refuses a state that has the same layers under other numbers, some of which are in use.

    Saved from layers 0, 1 and 2, it would give layer 2 of a model with 0, 2 and 3 the values that
    belong to layer 3.
    """
    ours, theirs = _in_counted_order(own), _in_counted_order(stored)
    if [text for text, _, _ in ours] != [text for text, _, _ in theirs]:
        return
    renumbered: dict[tuple[object, ...], list[int]] = {}
    for (text, counts, _), (_, saved, _) in zip(ours, theirs, strict=True):
        if renumbered.setdefault((*text[:-1], *saved), counts) != counts:
            return
    for (_, _, key), (_, _, saved_key) in zip(ours, theirs, strict=True):
        if key != saved_key and saved_key in own:
            raise ValueError(
                f"set_state_dict: the state numbers its layers differently, so its {saved_key!r} "
                f"seems to belong to {key!r}; rename its keys, or remove the unexpected ones to "
                "load the others as they are"
            )


def _first_few(keys: Sequence[object]) -> str:
    more = len(keys) - _MAX_KEYS_SHOWN
    return f"{list(keys[:_MAX_KEYS_SHOWN])}" + (f" and {more} more" if more > 0 else "")


def refuse_unmatched(missing: Sequence[object], unexpected: Sequence[object]) -> NoReturn:
    raise ValueError(
        f"set_state_dict: no key matches: it expects {_first_few(missing)}, and the state has "
        f"{_first_few(unexpected)}; pass the right part of the checkpoint, or rename its keys"
    )


def warn_of_keys(
    missing: Sequence[object], unexpected: Sequence[object], stacklevel: int = 4
) -> None:
    """Warns of missing and unexpected keys. Call it before any write, as the warning may raise."""
    kinds = {"missing": missing, "unexpected": unexpected}
    if listed := "; ".join(f"{kind} keys {keys}" for kind, keys in kinds.items() if keys):
        warnings.warn(f"set_state_dict: {listed}", stacklevel=stacklevel)
