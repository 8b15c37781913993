"""Collectives on Python objects. They travel pickled, so the ranks must trust each other."""

from __future__ import annotations

from typing import Any

from .._foreign_names import explain_keywords
from ._agreement import Agreement
from ._groups import Group, channel_of, group_rank_of


def _check_list(caller: str, name: str, value: object) -> None:
    if not isinstance(value, list):
        raise TypeError(f"{caller}: '{name}' must be a list, got {type(value).__name__}")


def all_gather_object(object_list: list[Any], obj: object, group: Group | None = None) -> None:
    """Makes `object_list` a copy of each rank's `obj`, in the group's order."""
    gather_objects("all_gather_object", object_list, obj, group)


def gather_objects(caller: str, object_list: list[Any], obj: object, group: Group | None) -> None:
    import pickle

    if (channel := channel_of(caller, group)) is None:
        return
    with Agreement(caller, channel):
        _check_list(caller, "object_list", object_list)
        own = pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)
    object_list[:] = [pickle.loads(each) for each in channel.gather_bytes(caller, own)]


@explain_keywords(device="leave it out")
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Makes every rank's `object_list` a copy of that of `src`, whatever its length was."""
    import pickle

    caller = "broadcast_object_list"
    if (channel := channel_of(caller, group)) is None:
        return
    with Agreement(caller, channel) as call:
        _check_list(caller, "object_list", object_list)
        root = group_rank_of(caller, channel, "src", src)
        own = pickle.dumps(object_list, pickle.HIGHEST_PROTOCOL) if root == channel.rank else b""
        call.signature = f"src={src}"
    gathered = channel.gather_bytes(caller, own)
    if root != channel.rank:
        object_list[:] = pickle.loads(gathered[root])
