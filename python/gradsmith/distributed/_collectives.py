"""Calls on tensors that every rank of a group makes. `src` and `dst` are ranks of the world."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _C
from .._argument_checks import checked_flag
from .._C import Tensor
from .._foreign_names import explain_keywords
from ._agreement import Agreement, dtype_and_shape
from ._buffers import WriteTarget, allocate, checked_parts, checked_tensor, send_buffer
from ._groups import Group, channel_of, group_rank_of, member_channel
from ._reductions import ReduceOp, Reduction, checked_op, working_dtype
from ._transfers import Task

_explain_async_op = explain_keywords(async_op="for async_op=True, write sync_op=False")


def _launched(task: Task, sync_op: bool) -> Task:
    if sync_op:
        task.wait()
    return task


def _reduced(caller: str, reductions: list[Reduction], own: Reduction, target: WriteTarget) -> Task:
    def finish() -> None:
        own.finish()
        target.finish()

    return Task(caller, [each for one in reductions for each in one.transfers], finish)


@_explain_async_op
def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Combines the ranks' tensors, in place on every rank."""
    caller = "all_reduce"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        op = checked_op(caller, op, checked_tensor(caller, "tensor", tensor))
        target = WriteTarget(caller, tensor, [tensor], working_dtype(tensor))
        call.signature = f"{dtype_and_shape(tensor)}, {op.name}"
    reduction = Reduction(channel, target.begin(tensor), op, None)
    return _launched(_reduced(caller, [reduction], reduction, target), sync_op)


@_explain_async_op
def reduce(
    tensor: Tensor,
    dst: int,
    op: ReduceOp = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Combines the ranks' tensors into that of `dst`. The others stay as they are."""
    caller = "reduce"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        op = checked_op(caller, op, checked_tensor(caller, "tensor", tensor))
        root, dtype = group_rank_of(caller, channel, "dst", dst), working_dtype(tensor)
        target = WriteTarget(caller, tensor, [tensor], dtype) if root == channel.rank else None
        values = (
            send_buffer(caller, tensor, dtype, waits=sync_op) if target is None else target.memory
        )
        call.signature = f"{dtype_and_shape(tensor)}, dst={dst}, {op.name}"
    if target is None:
        return _launched(Task(caller, Reduction(channel, values, op, root).transfers), sync_op)
    reduction = Reduction(channel, target.begin(tensor), op, root)
    return _launched(_reduced(caller, [reduction], reduction, target), sync_op)


def _split_rows(caller: str, whole: Tensor, count: int, like: Tensor) -> list[Tensor]:
    shape = like.shape
    joined = [count * shape[0], *shape[1:]] if shape else None
    if whole.shape not in ([count, *shape], joined):
        raise ValueError(
            f"{caller}: as one tensor, 'tensor_list' must be {count} of shape {shape} along its "
            f"first axis, got shape {whole.shape}"
        )
    return list(whole.reshape([count, *shape]))


@_explain_async_op
def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """The `tensor` of the group's i-th rank becomes the ranks' `tensor_list[i]`, combined.

    `tensor_list` may be one tensor too, with the parts along its first axis.
    """
    caller = "reduce_scatter"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        op = checked_op(caller, op, checked_tensor(caller, "tensor", tensor))
        if isinstance(tensor_list, Tensor):
            whole = checked_tensor(caller, "tensor_list", tensor_list)
            tensor_list = _split_rows(caller, whole, channel.size, tensor)
        parts = checked_parts(caller, "tensor_list", tensor_list, channel.size, tensor)
        dtype = working_dtype(tensor)
        target = WriteTarget(caller, tensor, parts, dtype)
        values = [
            target.memory
            if rank == channel.rank
            else send_buffer(caller, part, dtype, [tensor], sync_op)
            for rank, part in enumerate(parts)
        ]
        call.signature = f"{dtype_and_shape(tensor)}, {op.name}"
    target.begin(parts[channel.rank])
    reductions = [Reduction(channel, each, op, root) for root, each in enumerate(values)]
    return _launched(_reduced(caller, reductions, reductions[channel.rank], target), sync_op)


@_explain_async_op
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Gives every rank's `tensor` the values of that of `src`."""
    caller = "broadcast"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        checked_tensor(caller, "tensor", tensor)
        root = group_rank_of(caller, channel, "src", src)
        target = None if root == channel.rank else WriteTarget(caller, tensor, [tensor])
        values = send_buffer(caller, tensor, waits=sync_op) if target is None else target.memory
        call.signature = f"{dtype_and_shape(tensor)}, src={src}"
    if target is None:
        return _launched(Task(caller, [channel.broadcast(values, root)]), sync_op)
    transfer = channel.broadcast(target.begin(), root)
    return _launched(Task(caller, [transfer], target.finish), sync_op)


def _gathering(
    caller: str, name: str, results: object, count: int, tensor: Tensor
) -> tuple[list[Tensor], list[WriteTarget]]:
    """Returns the tensors that receive a gather, from `results` or new, and their write targets."""
    if not isinstance(results, list):
        raise TypeError(f"{caller}: '{name}' must be a list, got {type(results).__name__}")
    if not results:
        results = [allocate(tensor.shape, tensor.dtype.name, tensor.place) for _ in range(count)]
    parts = checked_parts(caller, name, results, count, tensor)
    for index, part in enumerate(parts):
        if any(_C._may_overlap(part, earlier) for earlier in parts[:index]):
            raise ValueError(f"{caller}: '{name}[{index}]' overlaps an earlier tensor of the list")
    return parts, [WriteTarget(caller, part, [tensor]) for part in parts]


def _finish_all(targets: list[WriteTarget]) -> None:
    for target in targets:
        target.finish()


@_explain_async_op
def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Puts the ranks' tensors in `tensor_list`: into its tensors, or as new ones if it is empty."""
    caller = "all_gather"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        call.signature = dtype_and_shape(checked_tensor(caller, "tensor", tensor))
        parts, targets = _gathering(caller, "tensor_list", tensor_list, channel.size, tensor)
    tensor_list[:] = parts
    targets[channel.rank].begin(tensor)
    transfers = [channel.broadcast(each.begin(), root) for root, each in enumerate(targets)]
    return _launched(Task(caller, transfers, lambda: _finish_all(targets)), sync_op)


@_explain_async_op
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """As `all_gather`, for `dst` alone. The other ranks need no `gather_list`."""
    caller = "gather"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        call.signature = f"{dtype_and_shape(checked_tensor(caller, 'tensor', tensor))}, dst={dst}"
        if (root := group_rank_of(caller, channel, "dst", dst)) == channel.rank:
            parts, targets = _gathering(caller, "gather_list", gather_list, channel.size, tensor)
        else:
            values = send_buffer(caller, tensor, waits=sync_op)
    if root != channel.rank:
        return _launched(Task(caller, [channel.exchange({root: values}, {})]), sync_op)
    if gather_list is not None:
        gather_list[:] = parts
    targets[root].begin(tensor)
    received = {rank: each.begin() for rank, each in enumerate(targets) if rank != root}
    transfer = channel.exchange({}, received)
    return _launched(Task(caller, [transfer], lambda: _finish_all(targets)), sync_op)


@_explain_async_op
def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """The `tensor` of the group's i-th rank gets `tensor_list[i]` of `src`."""
    caller = "scatter"
    if (channel := channel_of(caller, group)) is None:
        return Task(caller)
    with Agreement(caller, channel) as call:
        checked_flag(caller, "sync_op", sync_op)
        call.signature = f"{dtype_and_shape(checked_tensor(caller, 'tensor', tensor))}, src={src}"
        parts: list[Tensor] = []
        if (root := group_rank_of(caller, channel, "src", src)) == channel.rank:
            parts = checked_parts(caller, "tensor_list", tensor_list, channel.size, tensor)
        target = WriteTarget(caller, tensor, parts)
        sent = {
            rank: send_buffer(caller, part, apart_from=[tensor], waits=sync_op)
            for rank, part in enumerate(parts)
            if rank != root
        }
    memory = target.begin(parts[root] if parts else None)
    transfer = channel.exchange(sent, {} if parts else {root: memory})
    return _launched(Task(caller, [transfer], target.finish), sync_op)


@explain_keywords(async_op="a barrier always waits", device_ids="leave it out")
def barrier(group: Group | None = None) -> None:
    """Waits until every rank of the group has called it."""
    if (channel := channel_of("barrier", group)) is not None:
        with Agreement("barrier", channel):
            pass


def gather_rows(
    tensor: Tensor, counts: Sequence[int], group: Group | None, identity: str = ""
) -> Tensor:
    """Concatenates the ranks' tensors along axis 0. The group's i-th rank has `counts[i]` rows.

    The result is a new tensor with no history, on the device of `tensor`. `identity` describes the
    whole tensor, and must be the same on all ranks.
    """
    caller = "the gathering of a sharded tensor"
    channel = member_channel(caller, group)
    advice = "every rank of the mesh must ask for a sharded tensor's values, or use local_value()"
    with Agreement(caller, channel, advice) as call:
        shape, counts = checked_tensor(caller, "tensor", tensor).shape, [int(n) for n in counts]
        if len(counts) != channel.size or min(counts) < 0 or shape[:1] != [counts[channel.rank]]:
            raise ValueError(f"{caller}: the counts {counts} do not fit the group or shape {shape}")
        joined = allocate([sum(counts), *shape[1:]], tensor.dtype.name)
        call.signature = f"\n{identity}\n{dtype_and_shape(joined)}, {counts}\n"
    start = sum(counts[: channel.rank])
    _C._store_values(caller, joined[start : start + shape[0]], tensor)
    row = math.prod(shape[1:]) * tensor.itemsize
    channel.all_gather_in_place(joined, [count * row for count in counts], may_sleep=False).wait(
        caller
    )
    return joined if tensor.place.is_cpu_place() else joined.to(tensor.place)
