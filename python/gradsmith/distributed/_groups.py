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
    """Some of the job's ranks, among which collectives run. It is PyTorch's `ProcessGroup`.

    Get one from `new_group`, `get_group` or `init_parallel_env`, and do not construct it yourself.
    Its attribute `rank` is this process's position in the group, or -1 if it is not a member.
    `world_size` and `nranks` are both the number of members.

    Args:
        id: The number by which `get_group` finds the group, and the attribute of that name.
        ranks: The members, as ranks of the whole job.
        channel: The members' MPI communicator, or None on a rank that is not a member.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> first = dist.new_group([0])
        >>> first.ranks, first.world_size
        ([0], 1)
        >>> first.is_member() == (dist.get_rank() == 0)
        True
        >>> dist.destroy_process_group(first)
    """

    def __init__(self, id: int, ranks: tuple[int, ...], channel: Channel | None) -> None:
        self.id = id
        self.rank = -1 if channel is None else channel.rank
        self.nranks = self.world_size = len(ranks)
        self._ranks, self._channel, self._is_destroyed = ranks, channel, False

    @property
    def ranks(self) -> list[int]:
        """The members, as ranks of the whole job, in the group's order."""
        return list(self._ranks)

    @property
    def name(self) -> str:
        """The text "group_" followed by the group's `id`."""
        return f"group_{self.id}"

    @property
    def backend(self) -> str:
        """The library that moves the data, which is always "MPI"."""
        return "MPI"

    def is_member(self) -> bool:
        """Returns whether this process is in the group."""
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        """Converts a rank of the whole job to a position in the group.

        Args:
            rank: A rank of the job.

        Returns:
            Its position, or -1 if it is not a member.
        """
        return self._ranks.index(rank) if rank in self._ranks else -1

    def get_global_rank(self, rank: int) -> int:
        """Converts a position in the group to a rank of the whole job.

        Args:
            rank: A position in the group.

        Returns:
            The rank of that member, or -1 if there is no such position.
        """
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
    """Joins the job, and waits until every rank has joined.

    It does the work of PyTorch's `init_process_group`, but takes no arguments, because the ranks
    find each other through `mpiexec`. The first call that communicates joins the job too, and a
    second call does nothing.

    Returns:
        The group of all ranks.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> world = dist.init_parallel_env()
        >>> world.ranks == list(range(dist.get_world_size()))  # [0, 1] under `mpiexec -n 2`.
        True
    """
    return _whole("init_parallel_env")


def is_initialized() -> bool:
    """Tests whether the group of all ranks exists.

    Returns:
        True after `init_parallel_env` or any other call that uses that group, such as a collective
        with no `group`, until `destroy_process_group` destroys it.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> world = dist.init_parallel_env()
        >>> dist.is_initialized()
        True
    """
    return 0 in _by_id


def get_rank(group: Group | None = None) -> int:
    """Returns the rank of this process.

    Unlike in PyTorch, you may call it before joining the job, and in a process that runs alone.

    Args:
        group: The group in which to count. By default it is the whole job.

    Returns:
        A number from 0 to the number of ranks minus 1, or -1 if this process is not in the group.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> shard = range(dist.get_rank(), 8, dist.get_world_size())  # This rank's samples of 8.
        >>> shard[0] == dist.get_rank()  # Two ranks get 0, 2, 4, 6 and 1, 3, 5, 7.
        True
    """
    return rank_and_size("get_rank")[0] if group is None else _checked_group("get_rank", group).rank


def get_world_size(group: Group | None = None) -> int:
    """Returns the number of ranks.

    Unlike in PyTorch, you may call it before joining the job, and in a process that runs alone.

    Args:
        group: The group whose members to count. By default it is the whole job.

    Returns:
        The number, which is N under `mpiexec -n N`, and 1 without a launcher.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> count = gs.to_tensor([1])
        >>> task = dist.all_reduce(count)
        >>> count.item() == dist.get_world_size()
        True
    """
    if group is None:
        return rank_and_size("get_world_size")[1]
    return _checked_group("get_world_size", group).nranks


def new_group(
    ranks: Iterable[int] | None = None,
    backend: str | None = None,
    timeout: timedelta | float | None = None,
) -> Group:
    """Creates a group of some of the job's ranks, and waits until its members have made the call.

    All ranks of the job should make the same calls in the same order, so that a group has the same
    `id` on each. On a rank that is not a member, a collective on the group warns and does nothing.

    Args:
        ranks: The members, as ranks of the whole job. They are sorted. By default they are all.
        backend: Has no effect, because every group uses MPI.
        timeout: How long a call on this group may wait for the other members before it raises
            `RuntimeError`, as a `datetime.timedelta` or in seconds. `math.inf` means no limit. By
            default it is `GRADSMITH_TIMEOUT` seconds, which also limits this call's own wait.

    Returns:
        The group, also on a rank that is not a member.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> even = dist.new_group(range(0, dist.get_world_size(), 2), timeout=60)
        >>> if even.is_member():  # Of four ranks, 0 and 2 are members.
        ...     count = gs.to_tensor([1])
        ...     task = dist.all_reduce(count, group=even)
        ...     assert count.item() == even.world_size
        >>> dist.destroy_process_group(even)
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
    """Finds a group by its `id`, and raises `ValueError` if there is none.

    Args:
        id: The `id` of a group from `new_group`, or 0 for the group of all ranks.

    Returns:
        The group. For 0, the call joins the job if this process has not yet done so.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> dist.get_group(0).world_size == dist.get_world_size()
        True
    """
    if checked_int("get_group", "id", id, least=0) == 0:
        return _whole("get_group")
    if id not in _by_id:
        raise ValueError(f"get_group: there is no group with 'id' {id}")
    return _by_id[id]


def destroy_process_group(group: Group | None = None) -> None:
    """Frees a group, after which a call on it raises `RuntimeError`.

    A script need not call it before it ends. MPI itself is shut down when the process exits.

    Args:
        group: The group to destroy. None, or the group of all ranks, destroys that group and all
            groups from `new_group`.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> group = dist.new_group()
        >>> dist.barrier(group)
        >>> dist.destroy_process_group(group)
    """
    given = None if group is None else _checked_group("destroy_process_group", group)
    for each in list(_by_id.values()):
        if given is None or given is each or given is _by_id.get(0):
            each._is_destroyed = True
            if each._channel is not None:
                each._channel.close()
    for each in [each for each in _by_id.values() if each._is_destroyed]:
        del _by_id[each.id]


class ParallelEnv:
    """The rank of this process, the number of ranks, and a GPU for this process to use.

    `nranks` is another name for `world_size`, and `dev_id` for `device_id`. As in Paddle,
    `local_rank` is another name for `rank`. It is not the rank within a machine, as PyTorch's
    `LOCAL_RANK` is, so choose a GPU with `device_id`.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> env = dist.ParallelEnv()
        >>> env.rank == dist.get_rank(), env.world_size == dist.get_world_size()
        (True, True)
        >>> place = f"gpu:{env.device_id}" if gs.device.cuda.device_count() else "cpu"
        >>> model = gs.nn.Linear(4, 2).to(place)
    """

    @property
    def rank(self) -> int:
        """The rank of this process in the whole job."""
        return get_rank()

    @property
    def world_size(self) -> int:
        """The number of ranks in the job."""
        return get_world_size()

    local_rank = rank  # As in Paddle.
    nranks = world_size

    @property
    def device_id(self) -> int:
        """The index of a GPU for this rank, or 0 if there is no GPU.

        It is the rank within this machine, modulo the machine's number of GPUs. Reading it starts
        MPI, which waits for every rank.
        """
        local_rank = (started() or world("ParallelEnv")).local_rank
        return local_rank % max(1, _C._count_gpus())

    dev_id = device_id
