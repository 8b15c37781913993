"""Making distributed tensors, and changing how they are laid out."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._place import Place
from ..nn._parameter import Parameter
from ._agreement import dtype_and_shape
from ._collectives import broadcast
from ._groups import get_rank, get_world_size
from ._mesh import DistributedLayout, Placement, ProcessMesh
from ._operands import agree_on
from ._resharding import (
    as_plain,
    attach_layout,
    plain_part,
    redistribute,
    refuse_gathered,
    write_back,
)


def _checked_layout(
    caller: str, mesh: object, placements: object, shape: list[int]
) -> DistributedLayout:
    if not isinstance(mesh, ProcessMesh):
        raise TypeError(f"{caller}: 'mesh' must be a ProcessMesh, got {type(mesh).__name__}")
    if not isinstance(placements, list | tuple) or not all(
        isinstance(each, Placement) for each in placements
    ):
        raise TypeError(
            f"{caller}: 'placements' must list a Shard or Replicate, got {placements!r}"
        )
    if len(placements) != 1:
        raise ValueError(f"{caller}: a mesh has one dimension, got the placements {placements!r}")
    if max(mesh.process_ids) >= get_world_size() or get_rank() not in mesh.process_ids:
        raise ValueError(
            f"{caller}: this is rank {get_rank()} of {get_world_size()}, and cannot be in {mesh}"
        )
    if (axis := placements[0]._axis) is None:
        return DistributedLayout(mesh, None, tuple(shape))
    if not -len(shape) <= axis < len(shape):
        raise IndexError(f"{caller}: {placements[0]} is out of range for shape {shape}")
    return DistributedLayout(mesh, axis % len(shape), tuple(shape))


def _agreed(
    caller: str, layout: DistributedLayout, operands: dict[str, object]
) -> DistributedLayout:
    """Compares the placements and operands between the ranks, and gives the layout its origin."""
    agree_on(caller, layout, {"placements": str(layout.placements), **operands})
    return layout.with_origin(caller)


def layout_of(caller: str, tensor: object) -> DistributedLayout:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{caller}: takes a distributed tensor, got {type(tensor).__name__}")
    if (layout := _C._get_layout(tensor)) is None:
        raise TypeError(f"{caller}: the tensor is not distributed; shard_tensor makes one that is")
    return layout


def _like(original: object, values: Tensor, stop_gradient: bool) -> Tensor:
    """Makes `values` a leaf.

    If `original` is a parameter, so is the leaf, with the same settings.
    """
    if not isinstance(original, Parameter):
        values.stop_gradient = stop_gradient
        return values
    made = Parameter(values, not stop_gradient)
    vars(made).update({key: copy.copy(each) for key, each in vars(original).items()})
    return made


def _copy_with_history(original: Tensor, values: Tensor) -> Tensor:
    """Makes a differentiable copy of `values`, which is a parameter if `original` is one.

    Such a parameter passes its gradient on until it is assigned to a layer.
    """
    if not isinstance(original, Parameter):
        return values.clone()
    if values.stop_gradient or not _C._is_grad_enabled():
        return _like(original, values, original.stop_gradient)
    made = _like(original, values, stop_gradient=True).copy_(values)
    made.retain_grads()
    return made


def shard_tensor(
    data: object,
    mesh: ProcessMesh,
    placements: Sequence[Placement],
    dtype: _C._DTypeLike | None = None,
    place: Place | str | None = None,
    stop_gradient: bool | None = None,
) -> Tensor:
    """Makes a distributed tensor, of which each rank holds only its shard.

    This is the start of tensor parallel training, and corresponds to PyTorch's `distribute_tensor`.
    The result is a `Tensor` with the shape of the whole, on which ops, autograd and optimizers work
    as usual. All ranks of the mesh must make this call, and the same later calls on the result.

    Args:
        data: The whole tensor, or anything that `to_tensor` takes, with the same shape and dtype on
            all ranks. The values of the mesh's first rank are used. But a tensor that has an
            autograd history keeps it, and must then have the same values on all ranks.
        mesh: The ranks that hold the result. This process must be one of them.
        placements: A list with one `Shard` or `Replicate`.
        dtype: The dtype of the result. By default it is that of `data`.
        place: The device of this rank's shard, as in `to_tensor`.
        stop_gradient: Whether the result needs no gradient. By default it is as for `data`.

    Returns:
        A distributed copy. A parameter gives a new parameter with the same name and settings, which
        you assign to the layer before you create the optimizer.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh(range(dist.get_world_size()))
        >>> layer = gs.nn.Linear(4, 6, bias_attr=False)
        >>> layer.weight = dist.shard_tensor(layer.weight, mesh, [dist.Shard(1)])
        >>> y = layer(gs.ones([2, 4]))  # With two ranks, each computes three columns.
        >>> y.shape, y.placements
        ([2, 6], [Shard(dim=1)])
    """
    if isinstance(data, Tensor) and data.is_dist():
        raise TypeError(
            "shard_tensor: the tensor is distributed already; reshard changes its layout"
        )
    _C._give_up("a distributed tensor")
    if isinstance(data, Tensor) and not data.is_leaf and not stop_gradient:
        layout = _checked_layout("shard_tensor", mesh, placements, data.shape)
        source = data.to(place, dtype)
        layout = _agreed("shard_tensor", layout, {"data": source})
        return _C._call_locally(
            lambda: attach_layout(_copy_with_history(data, redistribute(source, layout)), layout)
        )
    whole = Tensor(data, dtype, place=place)
    layout = _checked_layout("shard_tensor", mesh, placements, whole.shape)
    if stop_gradient is None:
        stop_gradient = getattr(data, "stop_gradient", True) or not whole.is_floating_point()
    layout = _agreed("shard_tensor", layout, {"data": dtype_and_shape(whole)})
    broadcast(whole, mesh.process_ids[0], layout.group)
    return _C._call_locally(
        lambda: attach_layout(_like(data, redistribute(whole, layout), stop_gradient), layout)
    )


def reshard(dist_tensor: Tensor, mesh: ProcessMesh, placements: Sequence[Placement]) -> Tensor:
    """Copies a distributed tensor to another placement, like PyTorch's `DTensor.redistribute`.

    All ranks of the mesh must call it.

    Args:
        dist_tensor: A distributed tensor.
        mesh: A mesh with the same ranks as the tensor's, in any order.
        placements: A list with one `Shard` or `Replicate`.

    Returns:
        A differentiable copy with the same shape and values.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh(range(dist.get_world_size()))
        >>> rows = dist.shard_tensor(gs.to_tensor([[1, 2], [3, 4]]), mesh, [dist.Shard(0)])
        >>> columns = dist.reshard(rows, mesh, [dist.Shard(1)])  # Two ranks hold one column each.
        >>> columns.placements, columns.tolist()
        ([Shard(dim=1)], [[1, 2], [3, 4]])
    """
    own = layout_of("reshard", dist_tensor)
    layout = _checked_layout("reshard", mesh, placements, dist_tensor.shape)
    if set(mesh.process_ids) != set(own.mesh.process_ids):
        raise ValueError(f"reshard: {mesh} has other ranks than the tensor's {own.mesh}")
    signature = {
        "dist_tensor": dist_tensor,
        "mesh": mesh.process_ids,
        "placements": str(layout.placements),
    }
    agree_on("reshard", own, signature)
    layout = layout.with_origin("reshard", own.derived("reshard").origin)

    def run() -> Tensor:
        part = redistribute(dist_tensor, layout)
        return attach_layout(part.clone() if part is dist_tensor else part, layout)

    return _C._call_locally(run)


def unshard_dtensor(dist_tensor: Tensor) -> Tensor:
    """Gathers a distributed tensor into a plain one, like PyTorch's `DTensor.full_tensor`.

    All ranks of the mesh must call it.

    Args:
        dist_tensor: A distributed tensor.

    Returns:
        A differentiable copy with all of the values, on every rank. A parameter gives a parameter
        with the same name and settings, which becomes a leaf when you assign it to a layer.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh(range(dist.get_world_size()))
        >>> x = dist.shard_tensor(gs.to_tensor([1, 2, 3, 4]), mesh, [dist.Shard(0)])
        >>> whole = dist.unshard_dtensor(x)
        >>> whole.is_dist(), whole.tolist()  # It is the same on every rank.
        (False, [1, 2, 3, 4])
    """
    layout = layout_of("unshard_dtensor", dist_tensor)

    def run() -> Tensor:
        whole = as_plain(dist_tensor)
        is_new = layout.axis is not None and not isinstance(dist_tensor, Parameter)
        return whole if is_new else _copy_with_history(dist_tensor, whole)

    return _C._call_locally(run)


@_C._provide
def assign(tensor: Tensor, index: Any, value: Any) -> None:
    """Implements `tensor[index] = value` for a distributed tensor. The compiled core calls this."""
    layout = layout_of("setitem", tensor)
    refuse_gathered("setitem", tensor)
    agree_on("setitem", layout, {"tensor": tensor, "index": index, "value": value})
    whole = _C._call_locally(lambda: plain_part(tensor, None))
    whole[index] = value
    if layout.axis is not None:
        _C._call_locally(lambda: write_back(tensor, whole))
    attach_layout(tensor, layout.with_origin("setitem"))
