"""Flat memory in which the gradients of several parameters travel together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from .. import _C
from .._C import Tensor
from ..autograd import enable_grad, no_grad
from ._buffers import allocate
from ._reductions import working_dtype

CALLER = "DataParallel"


class Bucket:
    """One flat CPU tensor that holds the gradients of several parameters in one dtype."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self.parameters = parameters
        starts = [0, *accumulate(int(each.size) for each in parameters)]
        self.memory = allocate([starts[-1]], working_dtype(parameters[0]))
        self._slots = [
            self.memory[start : start + int(each.size)].reshape(each.shape)
            for start, each in zip(starts, parameters, strict=False)
        ]
        self._packed: list[tuple[Tensor | None, int]] = []

    def _gradients(self) -> list[tuple[Tensor | None, int]]:
        gradients = (each.grad for each in self.parameters)
        return [(each, 0 if each is None else each.inplace_version) for each in gradients]

    def pack(self) -> Tensor:
        """Copies the gradients in, with zeros for those that are absent."""
        self._packed = self._gradients()
        for slot, (gradient, _) in zip(self._slots, self._packed, strict=True):
            if gradient is None:
                slot.zero_()
            else:
                _C._store_values(CALLER, slot, gradient)
        return self.memory

    def is_stale(self) -> bool:
        """Whether a gradient has changed since `pack`, as an inner backward or a hook can do."""
        packed, self._packed = self._packed, []
        pairs = zip(packed, self._gradients(), strict=True)
        return any(old[0] is not new[0] or old[1] != new[1] for old, new in pairs)

    def unpack(self, divisor: int, wanted: Sequence[bool]) -> None:
        """Divides the summed gradients by `divisor`, and stores the `wanted` ones in `grad`."""
        self._packed = []
        with no_grad():
            self.memory /= divisor
        for parameter, slot, is_wanted in zip(self.parameters, self._slots, wanted, strict=True):
            gradient = parameter.grad
            if not is_wanted:
                continue
            if gradient is None:
                gradient = allocate(parameter.shape, parameter.dtype.name, parameter.place)
                _C._store_values(CALLER, gradient, slot)
                parameter.grad = gradient
                continue
            _C._store_values(CALLER, gradient, slot)
            if not gradient.stop_gradient:
                # The history from create_graph is that of this rank's share alone.
                with enable_grad():
                    _C._record_write(CALLER, gradient, [gradient])


def buckets_for(parameters: Sequence[Tensor], limit: float, last_limit: float) -> list[Bucket]:
    """Groups parameters into buckets, in the order in which backward is likely to fill them.

    The limits are in bytes.

    Nothing overlaps the transfer of the last bucket, so that one has a limit of its own.
    """
    groups: list[list[Tensor]] = []
    open_groups: dict[str, tuple[list[Tensor], int]] = {}
    for parameter in parameters:
        dtype = working_dtype(parameter)
        size = int(parameter.size) * max(4, parameter.itemsize)
        group, filled = open_groups.get(dtype, ([], 0))
        if not group or filled + size > (last_limit if group is groups[0] else limit):
            group, filled = [], 0
            groups.append(group)
        group.append(parameter)
        open_groups[dtype] = group, filled + size
    return [Bucket(group) for group in reversed(groups)]
