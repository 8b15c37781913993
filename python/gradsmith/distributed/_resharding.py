"""Differentiable moves between layouts. All of it runs where a tensor is only its local part.

The gradient of a shard is that shard of the whole gradient, and the gradient of a replicated tensor
is all of it, on every rank. So each move has another for its gradient, which gives every order.
"""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Tensor
from ..autograd import PyLayer
from ._collectives import all_reduce, gather_rows
from ._mesh import Layout, along


class Gather(PyLayer):
    @staticmethod
    def forward(ctx: Any, part: Tensor, axis: int, layout: Layout) -> Tensor:
        ctx.layout = layout
        counts = [len(each) for each in layout.parts()]
        rows = gather_rows(part.detach().moveaxis(axis, 0), counts, layout.group)
        return rows.moveaxis(0, axis).clone() if axis else rows

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return split(gradient, ctx.layout)


class Split(PyLayer):
    @staticmethod
    def forward(ctx: Any, whole: Tensor, axis: int, layout: Layout) -> Tensor:
        ctx.layout = layout
        return whole[along(axis, layout.own_part())].clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gather(gradient, ctx.layout)


class AddUp(PyLayer):
    """From each rank's term to their sum, which is replicated."""

    @staticmethod
    def forward(ctx: Any, term: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        total = term.detach().clone()
        all_reduce(total, group=layout.group)
        return total

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return share(gradient, ctx.layout)


class Share(PyLayer):
    """For a replicated tensor that each rank uses for its own part of a result."""

    @staticmethod
    def forward(ctx: Any, whole: Tensor, layout: Layout) -> Tensor:
        ctx.layout = layout
        return whole.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return add_up(gradient, ctx.layout)


def gather(part: Tensor, layout: Layout) -> Tensor:
    made: Tensor = Gather.apply(part, layout.axis, layout)
    return made


def split(whole: Tensor, layout: Layout) -> Tensor:
    made: Tensor = Split.apply(whole, layout.axis, layout)
    return made


def add_up(term: Tensor, layout: Layout) -> Tensor:
    made: Tensor = AddUp.apply(term, layout)
    return made


def share(whole: Tensor, layout: Layout) -> Tensor:
    if whole.stop_gradient or not _C._is_grad_enabled():
        return whole
    made: Tensor = Share.apply(whole, layout)
    return made


def moved(tensor: Tensor, layout: Layout | None) -> Tensor:
    """The local part in another layout, where None is a replica. It may be the tensor itself."""
    own = _C._get_layout(tensor)
    if own == layout:
        return tensor
    if own is not None and own.axis is not None:
        tensor = gather(tensor, own)
    return tensor if layout is None or layout.axis is None else split(tensor, layout)


def part_for(tensor: Tensor, layout: Layout | None) -> Tensor:
    """The same as a plain tensor. The compiled core calls this."""
    own = _C._get_layout(tensor)
    shape = tuple(tensor.shape) if own is None else own.shape
    if layout is not None and shape != layout.shape:
        raise ValueError(f"the tensor has shape {list(layout.shape)}, got {list(shape)}")
    part = moved(tensor, layout)
    return part if _C._get_layout(part) is None else part[...]


def marked(part: Tensor, layout: Layout) -> Tensor:
    """Makes the tensor itself a distributed one."""
    _C._attach_layout(part, layout, layout.shape)
    return part


def write_back(target: Tensor, whole: Tensor) -> None:
    """Gives a sharded tensor its part of a gathered copy that has been written to."""
    target.copy_(moved(whole, _C._get_layout(target)))
