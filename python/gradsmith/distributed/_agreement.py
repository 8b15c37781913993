"""Before any data moves, the ranks check that they are all making the same call."""

from __future__ import annotations

from types import TracebackType

from .._C import Tensor
from ._channel import Channel, digest_of

_REFUSED = "refused: "


def dtype_and_shape(tensor: Tensor) -> str:
    return f"{tensor.dtype.name} {[int(size) for size in tensor.shape]}"


class Agreement:
    """A `with` block at whose end the ranks check that they are making the same call.

    The block checks the call's arguments, and sets `signature` to what the ranks must have in
    common. If it raises on one rank, or the signatures differ, every rank raises.
    """

    def __init__(self, caller: str, channel: Channel, advice: str = "") -> None:
        self._caller, self._channel, self._advice = caller, channel, advice
        self.signature = ""

    def __enter__(self) -> Agreement:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._channel.size == 1 or not isinstance(error, Exception | None):
            return
        text = f"{self._caller}({self.signature})" if error is None else f"{_REFUSED}{error}"
        own = digest_of(text)
        transfer, digests = self._channel.all_gather_small(own)
        transfer.wait(self._caller)
        if digests != own * self._channel.size:
            mismatch = mismatch_error(self._caller, self._channel, text, self._advice)
            if error is None:
                raise mismatch


def mismatch_error(caller: str, channel: Channel, text: str, advice: str = "") -> Exception:
    """Gathers the ranks' signatures, which all know to differ, and describes the difference."""
    gathered = channel.gather_bytes(caller, text.encode(errors="replace"))
    texts = dict(zip(channel.ranks, (each.decode() for each in gathered), strict=True))
    for rank, each in texts.items():
        if each.startswith(_REFUSED):
            return RuntimeError(f"{caller}: rank {rank} {each}")
    first = channel.ranks[0]
    other = next(rank for rank in texts if texts[rank] != texts[first])
    # Of a long list, only the line that differs is shown.
    lines = zip(*([*texts[rank].splitlines(), "no more"] for rank in (first, other)), strict=False)
    ours, theirs = next(pair for pair in lines if pair[0] != pair[1])
    if ours.endswith("(") or theirs.endswith("("):
        ours, theirs = (f"a call of {each.partition('(')[0]}" for each in (ours, theirs))
    return ValueError(
        f"{caller}: the ranks disagree: rank {first} has {ours}, and rank {other} has {theirs}"
        + (f"; {advice}" if advice else "")
    )
