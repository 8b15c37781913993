"""How the ranks' values are combined."""

from __future__ import annotations

from enum import IntEnum

from .._C import Tensor
from ..autograd import no_grad
from ._channel import Channel
from ._transfers import Transfer


class ReduceOp(IntEnum):
    """The ways in which a collective combines the ranks' values, element by element.

    `SUM`, `MAX`, `MIN` and `PROD`, which is PyTorch's `PRODUCT`, take every dtype. On bool tensors,
    the first two are a logical or, and the other two a logical and. `AVG` is the mean, and takes
    only floats. Floats narrower than float32 are combined in float32, and rounded once.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> x = gs.to_tensor([5 + dist.get_rank()])
        >>> task = dist.all_reduce(x, dist.ReduceOp.MIN)
        >>> x.item()  # Every rank gets the value of rank 0, which is the smallest.
        5
    """

    SUM = 0
    MAX = 1
    MIN = 2
    PROD = 3
    AVG = 4


def is_narrow_float(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.itemsize < 4


def working_dtype(tensor: Tensor) -> str:
    # Open MPI's vector sums of 8 and 16 bits saturate where ours wrap, and MPICH 4.0 compares
    # unsigned numbers as if they had a sign.
    if tensor.dtype.name in ("int8", "uint8", "int16"):
        return "int32"
    return "float32" if is_narrow_float(tensor) else tensor.dtype.name


def checked_op(caller: str, op: object, tensor: Tensor) -> ReduceOp:
    if not isinstance(op, int) or isinstance(op, bool):
        raise TypeError(f"{caller}: 'op' must be a ReduceOp, got {op!r}")
    if op not in list(ReduceOp):
        raise ValueError(f"{caller}: 'op' must be a ReduceOp, got {op!r}")
    if op == ReduceOp.AVG and not tensor.is_floating_point():
        raise TypeError(f"{caller}: AVG needs a float tensor, got {tensor.dtype.name}")
    return ReduceOp(op)


class Reduction:
    """Starts an in-place reduction to `root`, or to all ranks.

    `values` is a CPU tensor in its working dtype.
    """

    def __init__(self, channel: Channel, values: Tensor, op: ReduceOp, root: int | None) -> None:
        self._values, self._divisor = values, channel.size if op == ReduceOp.AVG else 1
        self._nans: Tensor | None = None
        self.transfers: list[Transfer] = []
        name = "SUM" if op == ReduceOp.AVG else op.name
        if values.dtype.name == "bool":
            name = "BOR" if name in ("SUM", "MAX") else "BAND"
        elif name in ("MAX", "MIN") and values.is_floating_point():
            # What MPI's comparisons make of a NaN depends on the order of the ranks.
            self._nans = values.isnan()
            self.transfers.append(channel.reduce(self._nans, "BOR", root))
        self.transfers.append(channel.reduce(values, name, root))

    def finish(self) -> None:
        """Completes the result, on a rank that receives it, after the transfers have ended."""
        with no_grad():
            if self._nans is not None and self._nans.any():
                self._values.masked_fill_(self._nans, float("nan"))
            if self._divisor > 1:
                self._values /= self._divisor
