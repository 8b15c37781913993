"""Differentiable changes of layout. In this module, ops see only the local part of a tensor.

The gradient of a shard is that shard of the whole gradient, and the gradient of a replicated tensor
is all of it, on every rank.
So the gradient of each change is another such change, which gives derivatives of every order.
"""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Tensor
from ..autograd import PyLayer, no_grad
from ._collectives import all_reduce, gather_rows
from ._mesh import Aliasing, DistributedLayout, along
from ._operands import agree_on


class Gather(PyLayer):
    @staticmethod
    def forward(ctx: Any, part: Tensor, axis: int, layout: DistributedLayout) -> Tensor:
        ctx.layout = layout
        counts = [len(each) for each in layout.parts()]
        rows = gather_rows(part.detach().moveaxis(axis, 0), counts, layout.group, layout.describe())
        return rows.moveaxis(0, axis).clone() if axis else rows

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return split(gradient, ctx.layout)


class Split(PyLayer):
    @staticmethod
    def forward(ctx: Any, whole: Tensor, axis: int, layout: DistributedLayout) -> Tensor:
        ctx.layout = layout
        return whole[along(axis, layout.own_part())].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gather(gradient, ctx.layout)


class AllReduce(PyLayer):
    """Sums the ranks' terms into a replicated tensor."""

    @staticmethod
    def forward(ctx: Any, term: Tensor, layout: DistributedLayout) -> Tensor:
        ctx.layout = layout
        total = term.detach().clone()
        all_reduce(total, group=layout.group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return sum_gradient_over_ranks(gradient, ctx.layout)


class AllReduceGradient(PyLayer):
    """The identity, whose backward sums the gradient over the ranks.

    It wraps a replicated tensor from which each rank computes its own part of a result.
    """

    @staticmethod
    def forward(ctx: Any, whole: Tensor, layout: DistributedLayout) -> Tensor:
        ctx.layout = layout
        return whole.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return sum_over_ranks(gradient, ctx.layout)


def gather(part: Tensor, layout: DistributedLayout) -> Tensor:
    made: Tensor = Gather.apply(part, layout.axis, layout)
    return made


def split(whole: Tensor, layout: DistributedLayout) -> Tensor:
    made: Tensor = Split.apply(whole, layout.axis, layout)
    return made


def sum_over_ranks(term: Tensor, layout: DistributedLayout) -> Tensor:
    made: Tensor = AllReduce.apply(term, layout)
    return made


def sum_gradient_over_ranks(whole: Tensor, layout: DistributedLayout) -> Tensor:
    if whole.stop_gradient or not _C._is_grad_enabled():
        return whole
    made: Tensor = AllReduceGradient.apply(whole, layout)
    return made


def redistribute(tensor: Tensor, layout: DistributedLayout | None) -> Tensor:
    """Returns the local part in another layout, where None means replicated.

    The result may be the tensor itself.
    """
    own = _C._get_layout(tensor)
    if own == layout:
        return tensor
    if own is not None and own.axis is not None:
        tensor = gather(tensor, own)
    return tensor if layout is None or layout.axis is None else split(tensor, layout)


def plain_part(tensor: Tensor, layout: DistributedLayout | None) -> Tensor:
    """Like `redistribute`, but the result is always a plain tensor."""
    part = redistribute(tensor, layout)
    return part if _C._get_layout(part) is None else part[...]


@_C._provide
def as_plain(tensor: Tensor) -> Tensor:
    """Returns all of the values as a plain tensor. The compiled core calls this."""
    whole, layout = plain_part(tensor, None), _C._get_layout(tensor)
    if layout is not None and not whole.stop_gradient:
        # Each rank keeps only its own part of the gradient.
        whole.register_hook(lambda gradient: agree_on("backward", layout, {"gradient": gradient}))
    return whole


@_C._provide
def part_for(value: Tensor, like: Tensor) -> Tensor:
    """Returns this rank's part of a new value or gradient for `like`.

    The compiled core calls this.
    """
    layout, own = _C._get_layout(like), _C._get_layout(value)
    assert layout is not None
    if value is not like:  # As from a hook that only looks, which one rank alone may have.
        caller = "the setting of a distributed tensor's value or gradient"
        agree_on(caller, layout, {"tensor": like, "value": value})
    if (shape := tuple(value.shape) if own is None else own.shape) != layout.shape:
        raise ValueError(f"the tensor has shape {list(layout.shape)}, got {list(shape)}")
    return plain_part(value, layout)


def refuse_gathered(caller: str, target: Tensor) -> None:
    """Raises with an explanation if the target is a read-only view of gathered shards."""
    if (layout := _C._get_layout(target)) is None or layout.aliasing is not Aliasing.GATHERED:
        return
    try:
        with no_grad():
            _C._check_write(caller, target)
    except ValueError:
        raise ValueError(
            f"{caller}: the target is a view of a sharded tensor, which is a read-only copy of the "
            "shards; assign to the tensor itself, as in x[0] = x[0] + 1 for x[0] += 1, or "
            "x[0, 1] = 2 for x[0][1] = 2"
        ) from None


def attach_layout(part: Tensor, layout: DistributedLayout) -> Tensor:
    """Makes the tensor itself a distributed one."""
    _C._attach_layout(part, layout, layout.shape)
    return part


def write_back(target: Tensor, whole: Tensor) -> None:
    """Gives a sharded tensor its part of a gathered copy that has been written to."""
    target.copy_(redistribute(whole, _C._get_layout(target)))
