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
    """Sends a tensor's values to `dst`. It may wait until that rank receives them."""
    checked_flag("send", "sync_op", sync_op)
    task = _send("send", member_channel("send", group), tensor, dst, sync_op)
    if sync_op:
        task.wait()
    return task


def recv(tensor: Tensor, src: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Writes the next message from `src` to a tensor of its shape and dtype."""
    checked_flag("recv", "sync_op", sync_op)
    task = _receive("recv", member_channel("recv", group), tensor, src, sync_op)
    if sync_op:
        task.wait()
    return task


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """`send` without waiting. It sends the values that the tensor has at the call."""
    return _send("isend", member_channel("isend", group), tensor, dst, False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """`recv` without waiting. `src` may be left out only where there is no choice."""
    channel = member_channel("irecv", group)
    if src is None:
        if channel.size > 2:
            raise ValueError("irecv: 'src' must be given in a group of more than two ranks")
        src = channel.ranks[-1 - channel.rank]
    return _receive("irecv", channel, tensor, src, False)
