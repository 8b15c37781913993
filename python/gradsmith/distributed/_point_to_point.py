"""Messages from one rank to another. They arrive in the order in which they were sent."""

from __future__ import annotations

from .._argument_checks import checked_flag
from .._C import Tensor
from ._agreement import dtype_and_shape
from ._buffers import WriteTarget, checked_tensor, copy_of, send_buffer
from ._channel import DATA, HEADER, Channel, size_of
from ._groups import Group, group_rank_of, member_channel
from ._transfers import ChainedTransfer, Task, Transfer

# A message is a header, with its size and then the dtype and shape as text, and then its data.
_HEADER_BYTES = 384  # Room for 16 axes of any size.


def _header_of(tensor: Tensor) -> bytes:
    size = size_of(tensor).to_bytes(8, "little")
    return (size + dtype_and_shape(tensor).encode()).ljust(_HEADER_BYTES)


def _check_fit(caller: str, src: int, header: bytes | bytearray, expected: bytes) -> None:
    if header != expected:
        sent, own = (each[8:].decode().strip() for each in (header, expected))
        raise ValueError(
            f"{caller}: 'tensor' is {own}, but rank {src} sent {sent}; the message is dropped"
        )


def _send(caller: str, channel: Channel, tensor: Tensor, dst: int, waits: bool) -> Task:
    checked_tensor(caller, "tensor", tensor)
    if (peer := group_rank_of(caller, channel, "dst", dst)) == channel.rank:
        channel.sent_to_self.append(copy_of(caller, tensor))
        return Task(caller)
    values = send_buffer(caller, tensor, waits=waits)
    header = channel.send(_header_of(tensor), peer, HEADER)
    return Task(caller, [header, channel.send(values, peer, DATA)])


def _receive(caller: str, channel: Channel, tensor: Tensor, src: int, waits: bool) -> Task:
    expected = _header_of(checked_tensor(caller, "tensor", tensor))
    peer = group_rank_of(caller, channel, "src", src)
    # Unless the call waits, the data may come at any time, and the tensor must not change then.
    target = WriteTarget(caller, tensor, staged=not waits and peer != channel.rank)
    if peer == channel.rank:
        return Task(caller, (), lambda: _take_own(caller, channel, target, expected))
    header = bytearray(_HEADER_BYTES)

    def receive_data() -> Transfer:
        if channel.is_closed:
            raise RuntimeError(f"{caller}: the group was destroyed before the message came")
        if header == expected:
            return channel.receive(target.begin(), peer, DATA)
        return channel.receive(bytearray(int.from_bytes(header[:8], "little")), peer, DATA)

    def finish() -> None:
        _check_fit(caller, src, header, expected)
        target.finish()

    data = ChainedTransfer((channel, peer), channel.receive(header, peer, HEADER), receive_data)
    return Task(caller, [data], finish)


def _take_own(caller: str, channel: Channel, target: WriteTarget, expected: bytes) -> None:
    if not channel.sent_to_self:
        raise RuntimeError(f"{caller}: 'src' is this rank, which has sent itself nothing")
    values = channel.sent_to_self.popleft()
    _check_fit(caller, channel.world.rank, _header_of(values), expected)
    target.begin(values)
    target.finish()


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Sends a tensor's values to one rank, which takes them with `recv` or `irecv`.

    The call may wait until that rank receives them. There are no tags: the messages between two
    ranks of a group arrive in the order in which they were sent. A rank may send to itself.

    Args:
        tensor: The values to send.
        dst: The rank that receives, counted in the whole job and not in the group.
        group: A group that holds both ranks. By default it is the whole job.
        sync_op: Whether to wait. With False, the call is the same as `isend`.

    Returns:
        A task, whose `wait()` returns once the values have been sent.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> rank, size = dist.get_rank(), dist.get_world_size()
        >>> inbox = gs.zeros([1], "int64")
        >>> receiving = dist.irecv(inbox, src=(rank - 1) % size)
        >>> task = dist.send(gs.to_tensor([rank]), dst=(rank + 1) % size)  # To the next in a ring.
        >>> receiving.wait(), inbox.item() == (rank - 1) % size
        (True, True)
    """
    checked_flag("send", "sync_op", sync_op)
    task = _send("send", member_channel("send", group), tensor, dst, sync_op)
    if sync_op:
        task.wait()
    return task


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Receives the next message from one rank into a tensor.

    Args:
        tensor: The tensor to overwrite. If the message has another shape or dtype, it is dropped,
            and the call raises `ValueError`.
        src: The rank that sends, counted in the whole job and not in the group. Unlike in PyTorch,
            the default is rank 0, and there is no way to receive from any rank.
        group: A group that holds both ranks. By default it is the whole job.
        sync_op: Whether to wait. With False, the call is the same as `irecv`.

    Returns:
        A task. With `sync_op=False`, the result is in place once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> rank, size = dist.get_rank(), dist.get_world_size()
        >>> sending = dist.isend(gs.to_tensor([rank]), dst=(rank + 1) % size)
        >>> inbox = gs.zeros([1], "int64")
        >>> task = dist.recv(inbox, src=(rank - 1) % size)  # From the previous rank in a ring.
        >>> sending.wait(), inbox.item() == (rank - 1) % size
        (True, True)
    """
    checked_flag("recv", "sync_op", sync_op)
    task = _receive("recv", member_channel("recv", group), tensor, src, sync_op)
    if sync_op:
        task.wait()
    return task


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """Starts to send a tensor's values to one rank, and returns without waiting.

    Args:
        tensor: The values to send. They are copied, so unlike in PyTorch you may write to the
            tensor at once.
        dst: The rank that receives, counted in the whole job and not in the group.
        group: A group that holds both ranks. By default it is the whole job.

    Returns:
        A task, whose `wait()` returns once the values have been sent.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> rank, size = dist.get_rank(), dist.get_world_size()
        >>> x = gs.ones([2])
        >>> sending = dist.isend(x, dst=(rank + 1) % size)  # To the next rank in a ring.
        >>> x += 1
        >>> task = dist.recv(x, src=(rank - 1) % size)
        >>> sending.wait(), x.tolist()
        (True, [1.0, 1.0])
    """
    return _send("isend", member_channel("isend", group), tensor, dst, False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """Starts to receive the next message from one rank, and returns without waiting.

    Args:
        tensor: The tensor to overwrite, with the shape and dtype of the message.
        src: The rank that sends, counted in the whole job and not in the group. In a group of one
            or two ranks you may leave it out, and it is then this rank or the other one.
        group: A group that holds both ranks. By default it is the whole job.

    Returns:
        A task. The tensor has the values once its `wait()` returns.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> rank, size = dist.get_rank(), dist.get_world_size()
        >>> inbox = gs.zeros([2])
        >>> receiving = dist.irecv(inbox, src=(rank - 1) % size)  # From the previous in a ring.
        >>> task = dist.send(gs.ones([2]), dst=(rank + 1) % size)
        >>> receiving.wait(), inbox.tolist()
        (True, [1.0, 1.0])
    """
    channel = member_channel("irecv", group)
    if src is None:
        if channel.size > 2:
            raise ValueError("irecv: 'src' must be given in a group of more than two ranks")
        src = channel.ranks[-1 - channel.rank]
    return _receive("irecv", channel, tensor, src, False)
