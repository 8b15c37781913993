"""Calls on tensors that every rank of a group makes. `src` and `dst` are ranks of the world."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _C
from .._argument_checks import checked_flag
from .._C import Tensor
from .._hints import explain_arguments
from ._agreement import Agreement, dtype_and_shape
from ._buffers import WriteTarget, allocate, checked_parts, checked_tensor, send_buffer
from ._groups import Group, channel_of, group_rank_of, member_channel
from ._reductions import ReduceOp, Reduction, checked_op, working_dtype
from ._transfers import Task


def _launched(task: Task, sync_op: bool) -> Task:
    if sync_op:
        task.wait()
    return task


def _reduced(caller: str, reductions: list[Reduction], own: Reduction, target: WriteTarget) -> Task:
    def finish() -> None:
        own.finish()
        target.finish()

    return Task(caller, [each for one in reductions for each in one.transfers], finish)


@explain_arguments("collective")
def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Combines the ranks' tensors element by element, and writes the result to all of them.

    Like every collective, it must be called by all ranks of the group, in the same order. If their
    shapes, dtypes or arguments differ, all of them raise an error. The write has no gradient.

    Args:
        tensor: This rank's values, which the result overwrites.
        op: The `ReduceOp` that combines the values.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> loss = gs.to_tensor([1.0, 2.0])
        >>> task = dist.all_reduce(loss)  # Three ranks get [3.0, 6.0].
        >>> (loss / dist.get_world_size()).tolist()
        [1.0, 2.0]
    """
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


@explain_arguments("collective")
def reduce(
    tensor: Tensor,
    dst: int,
    op: ReduceOp = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Combines the ranks' tensors element by element, and writes the result to one of them.

    Args:
        tensor: This rank's values, with the same shape and dtype on all ranks. The result
            overwrites it on `dst`, and the other ranks keep their values.
        dst: The rank that gets the result, counted in the whole job and not in the group.
        op: The `ReduceOp` that combines the values.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> correct = gs.to_tensor([7])
        >>> task = dist.reduce(correct, dst=0)  # Of three ranks, the first gets 21.
        >>> correct.item() == (7 * dist.get_world_size() if dist.get_rank() == 0 else 7)
        True
    """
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


@explain_arguments("collective")
def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Combines the ranks' lists of tensors, and gives each rank one tensor of the result.

    On the group's i-th rank, `tensor` becomes the combination of all ranks' `tensor_list[i]`.

    Args:
        tensor: The tensor that receives this rank's result.
        tensor_list: One part for each rank of the group, with the shape and dtype of `tensor`. It
            may also be one tensor that has the parts stacked or concatenated along its first axis,
            as in PyTorch's `reduce_scatter_tensor`.
        op: The `ReduceOp` that combines the values.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> size = dist.get_world_size()
        >>> parts, own = [gs.full([2], i + 1.0) for i in range(size)], gs.zeros([2])
        >>> task = dist.reduce_scatter(own, parts)  # Two ranks get [2.0, 2.0] and [4.0, 4.0].
        >>> own.tolist() == [size * (dist.get_rank() + 1.0)] * 2
        True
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


@explain_arguments("collective")
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Copies one rank's tensor to all other ranks.

    Args:
        tensor: The values to send on `src`, and the tensor to overwrite on the other ranks. It has
            the same shape and dtype on all.
        src: The rank that sends, counted in the whole job and not in the group.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> x = gs.to_tensor([10 + dist.get_rank()])
        >>> task = dist.broadcast(x, src=0)
        >>> x.tolist()  # It is the same on every rank.
        [10]
    """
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


@explain_arguments("collective")
def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Gives every rank a copy of each rank's tensor.

    Args:
        tensor_list: The list that receives the tensors, in the order of the group's ranks. An empty
            list is filled with new tensors. Otherwise it must hold one tensor for each rank, and
            those are overwritten.
        tensor: This rank's values, with the same shape and dtype on all ranks.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> parts = []
        >>> task = dist.all_gather(parts, gs.to_tensor([dist.get_rank()]))
        >>> gs.concat(parts).tolist() == list(range(dist.get_world_size()))  # [0, 1] on two ranks.
        True
    """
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


@explain_arguments("collective")
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Gives one rank a copy of each rank's tensor.

    Args:
        tensor: This rank's values, with the same shape and dtype on all ranks.
        gather_list: On `dst`, the list that receives the tensors, in the order of the group's
            ranks. An empty list is filled with new tensors. Otherwise it must hold one tensor for
            each rank, and those are overwritten. The other ranks ignore it.
        dst: The rank that receives, counted in the whole job and not in the group.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> parts = []
        >>> task = dist.gather(gs.to_tensor([dist.get_rank()]), parts, dst=0)
        >>> if dist.get_rank() == 0:  # On the other ranks, the list stays empty.
        ...     assert gs.concat(parts).tolist() == list(range(dist.get_world_size()))
    """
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


@explain_arguments("collective")
def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Sends each rank one tensor from a list that one rank holds.

    Args:
        tensor: The tensor that receives this rank's part. The group's i-th rank gets part i.
        tensor_list: On `src`, one part for each rank of the group, with the shape and dtype of
            `tensor`. The other ranks ignore it.
        src: The rank that sends, counted in the whole job and not in the group.
        group: The ranks that take part. By default they are all ranks of the job.
        sync_op: Whether to wait for the result. False is PyTorch's `async_op=True`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> parts = [gs.to_tensor([10.0 + i]) for i in range(dist.get_world_size())]
        >>> own = gs.zeros([1])
        >>> task = dist.scatter(own, parts, src=0)  # Two ranks get [10.0] and [11.0].
        >>> own.item() - dist.get_rank()
        10.0
    """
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


@explain_arguments("barrier")
def barrier(group: Group | None = None) -> None:
    """Waits until every rank of the group has called it.

    Args:
        group: The ranks that take part. By default they are all ranks of the job.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> dist.barrier()  # With one rank, it returns at once.
    """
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
