"""Collectives on Python objects. They travel pickled, so the ranks must trust each other."""

from __future__ import annotations

from typing import Any

from .._hints import explain_arguments
from ._agreement import Agreement
from ._groups import Group, channel_of, group_rank_of


def _check_list(caller: str, name: str, value: object) -> None:
    if not isinstance(value, list):
        raise TypeError(f"{caller}: '{name}' must be a list, got {type(value).__name__}")


def all_gather_object(object_list: list[Any], obj: object, group: Group | None = None) -> None:
    """Gives every rank a copy of each rank's Python object.

    The objects are sent with pickle, which can run code, so the ranks must trust each other.

    Args:
        object_list: A list whose contents are replaced by the objects, in the order of the group's
            ranks. Unlike in PyTorch, it may have any length beforehand.
        obj: This rank's object, which must be picklable.
        group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> reports = []
        >>> dist.all_gather_object(reports, {"rank": dist.get_rank()})
        >>> reports[0], len(reports) == dist.get_world_size()
        ({'rank': 0}, True)
    """
    gather_objects("all_gather_object", object_list, obj, group)


def gather_objects(caller: str, object_list: list[Any], obj: object, group: Group | None) -> None:
    import pickle

    if (channel := channel_of(caller, group)) is None:
        return
    with Agreement(caller, channel):
        _check_list(caller, "object_list", object_list)
        own = pickle.dumps(obj, pickle.HIGHEST_PROTOCOL)
    object_list[:] = [pickle.loads(each) for each in channel.gather_bytes(caller, own)]


@explain_arguments("broadcast_object_list")
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Copies one rank's list of Python objects to all other ranks.

    The objects are sent with pickle, which can run code, so the ranks must trust each other.

    Args:
        object_list: The objects to send on `src`. On the other ranks, a list whose contents are
            replaced. Unlike in PyTorch, it may have any length there.
        src: The rank that sends, counted in the whole job and not in the group.
        group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> settings = [{"epochs": 3}] if dist.get_rank() == 0 else []
        >>> dist.broadcast_object_list(settings, src=0)
        >>> settings  # It is the same on every rank.
        [{'epochs': 3}]
    """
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
