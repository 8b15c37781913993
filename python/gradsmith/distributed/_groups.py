"""The ranks of the job, and groups of them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

from .. import _C
from .._argument_checks import checked_int, checked_positive
from ._channel import Channel
from ._world import rank_and_size, started, world

if TYPE_CHECKING:
    from datetime import timedelta


class Group:
    """Some of the ranks, in an order. `rank` is this process's place among them, or -1."""

    def __init__(self, id: int, ranks: tuple[int, ...], channel: Channel | None) -> None:
        self.id = id
        self.rank = -1 if channel is None else channel.rank
        self.nranks = self.world_size = len(ranks)
        self._ranks, self._channel, self._is_destroyed = ranks, channel, False

    @property
    def ranks(self) -> list[int]:
        """The members' ranks in the world."""
        return list(self._ranks)

    @property
    def name(self) -> str:
        return f"group_{self.id}"

    @property
    def backend(self) -> str:
        return "MPI"

    def is_member(self) -> bool:
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """The place in the group of a rank of the world, or -1."""
        return self._ranks.index(rank) if rank in self._ranks else -1

    def get_global_rank(self, rank: int) -> int:
        """The rank in the world of a place in the group, or -1."""
        return self._ranks[rank] if 0 <= rank < self.nranks else -1

    def __repr__(self) -> str:
        return f"Group(id={self.id}, rank={self.rank}, ranks={self.ranks})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a Group belongs to its job, and cannot be pickled")


_by_id: dict[int, Group] = {}
_by_ranks: dict[tuple[int, ...], Group] = {}
_last_id = 0


def _make(
    caller: str, id: int, ranks: tuple[int, ...], purpose: str, timeout: float | None = None
) -> Group:
    everyone = world(caller)
    is_member = everyone.rank in ranks
    return Group(
        id, ranks, Channel(caller, everyone, ranks, purpose, timeout) if is_member else None
    )


def _whole(caller: str) -> Group:
    if 0 not in _by_id:
        _by_id[0] = _make(caller, 0, tuple(range(world(caller).size)), "the whole job")
    return _by_id[0]


def _checked_ranks(caller: str, ranks: Iterable[int]) -> tuple[int, ...]:
    if not isinstance(ranks, Iterable):
        raise TypeError(f"{caller}: 'ranks' must be a list of ints, got {ranks!r}")
    found = tuple(checked_int(caller, "ranks", rank, least=0) for rank in ranks)
    size = world(caller).size
    if not found or max(found) >= size or len(set(found)) < len(found):
        raise ValueError(
            f"{caller}: 'ranks' must be one or more different ranks below {size}, got {list(found)}"
        )
    return found


def _checked_group(caller: str, group: object) -> Group:
    if not isinstance(group, Group):
        raise TypeError(f"{caller}: 'group' must be a Group or None, got {type(group).__name__}")
    return group


def group_of(ranks: tuple[int, ...], caller: str = "a group") -> Group:
    """Returns the library's internal group of these ranks, in this order.

    The first call waits for the members, and for every rank if MPI has not started. A rank that is
    no member gets a group whose `rank` is -1.
    """
    if ranks not in _by_ranks:
        _by_ranks[ranks] = _make(
            caller, -1, _checked_ranks(caller, ranks), "a mesh or a checkpoint"
        )
    return _by_ranks[ranks]


def _channel_in(caller: str, group: Group | None) -> Channel | None:
    """Checks that a group can communicate, and returns its channel, or None for a non-member."""
    if _C._recording_style():
        _C._give_up("a collective")
    group = _whole(caller) if group is None else _checked_group(caller, group)
    world(caller)
    if group._is_destroyed:
        raise RuntimeError(f"{caller}: {group} has been destroyed")
    return group._channel


def channel_of(caller: str, group: Group | None) -> Channel | None:
    """Returns the group's channel. A rank that is no member gets a warning and None."""
    if (channel := _channel_in(caller, group)) is None:
        text = f"{caller}: this rank is not in {group}, so the call does nothing"
        # Each public function calls this one through a decorator or a helper, which adds a frame.
        warnings.warn(text, RuntimeWarning, stacklevel=4)
    return channel


def member_channel(caller: str, group: Group | None) -> Channel:
    """Returns the group's channel, and raises on a rank that is no member."""
    if (channel := _channel_in(caller, group)) is None:
        raise ValueError(
            f"{caller}: this rank is not in {group}; make the call only where group.is_member()"
        )
    return channel


def group_rank_of(caller: str, channel: Channel, name: str, rank: object) -> int:
    """Converts an argument that is a rank of the world to a rank within the channel."""
    if (number := checked_int(caller, name, rank, least=0)) not in channel.ranks:
        raise ValueError(f"{caller}: '{name}' must be one of {list(channel.ranks)}, got {number}")
    return channel.ranks.index(number)


def init_parallel_env() -> Group:
    """Waits for every rank, and returns the group of them all. A second call does nothing."""
    return _whole("init_parallel_env")


def is_initialized() -> bool:
    """Whether the group of all ranks exists."""
    return 0 in _by_id


def get_rank(group: Group | None = None) -> int:
    """This process's rank in the world, or its place in a group, which is -1 for an outsider."""
    return rank_and_size("get_rank")[0] if group is None else _checked_group("get_rank", group).rank


def get_world_size(group: Group | None = None) -> int:
    """The number of ranks in the world, or in a group."""
    if group is None:
        return rank_and_size("get_world_size")[1]
    return _checked_group("get_world_size", group).nranks


def new_group(
    ranks: Iterable[int] | None = None,
    backend: str | None = None,
    timeout: timedelta | float | None = None,
) -> Group:
    """A group of these ranks, in rising order; by default of all. It waits for the members.

    MPI serves whatever `backend` says, and `timeout` has no effect.
    """
    from datetime import timedelta

    global _last_id
    if isinstance(timeout, timedelta):
        timeout = timeout.total_seconds()
    seconds = None if timeout is None else checked_positive("new_group", "timeout", timeout)
    whole = _whole("new_group")
    members = sorted(_checked_ranks("new_group", whole.ranks if ranks is None else ranks))
    group = _make("new_group", _last_id + 1, tuple(members), "new_group", seconds)
    _by_id[group.id], _last_id = group, group.id
    return group


def get_group(id: int = 0) -> Group:
    """The group with this `id`. That of all ranks has 0."""
    if checked_int("get_group", "id", id, least=0) == 0:
        return _whole("get_group")
    if id not in _by_id:
        raise ValueError(f"get_group: there is no group with 'id' {id}")
    return _by_id[id]


def destroy_process_group(group: Group | None = None) -> None:
    """Frees a group, or by default all of them. MPI itself ends when the process does."""
    given = None if group is None else _checked_group("destroy_process_group", group)
    for each in list(_by_id.values()):
        if given is None or given is each or given is _by_id.get(0):
            each._is_destroyed = True
            if each._channel is not None:
                each._channel.close()
    for each in [each for each in _by_id.values() if each._is_destroyed]:
        del _by_id[each.id]


class ParallelEnv:
    """Where this process stands in the job."""

    @property
    def rank(self) -> int:
        return get_rank()

    @property
    def world_size(self) -> int:
        return get_world_size()

    local_rank = rank  # As in Paddle.
    nranks = world_size

    @property
    def device_id(self) -> int:
        """A GPU for this rank: those of a machine take its GPUs in turn. It starts MPI."""
        local_rank = (started() or world("ParallelEnv")).local_rank
        return local_rank % max(1, _C._count_gpus())

    dev_id = device_id
