"""Which processes hold a distributed tensor, and which part each holds."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, Final

from ._channel import digest_of
from ._groups import Group, group_of


class ProcessMesh:
    """The ranks that hold a distributed tensor, in the order of its shards.

    It corresponds to PyTorch's `DeviceMesh`, but always has one dimension. Two meshes are equal if
    they have the same ranks in the same order.

    Args:
        mesh: Distinct ranks of the job, as a list, a range or a one-dimensional array.
        dim_names: A list with one name for the mesh's dimension. By default it is `["d0"]`.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh([0, 1], dim_names=["tp"])
        >>> mesh.process_ids, mesh.shape, mesh.dim_names
        ([0, 1], [2], ['tp'])
    """

    def __init__(self, mesh: Sequence[int], dim_names: Sequence[str] | None = None) -> None:
        ranks: Any = mesh.tolist() if hasattr(mesh, "tolist") else mesh
        if not isinstance(ranks, list | tuple | range):
            raise TypeError(f"ProcessMesh: takes a list of ranks, got {mesh!r}")
        if any(isinstance(each, list | tuple) for each in ranks):
            raise ValueError(f"ProcessMesh: a mesh has one dimension, got {mesh!r}")
        if not all(hasattr(each, "__index__") and not isinstance(each, bool) for each in ranks):
            raise TypeError(f"ProcessMesh: takes a list of ranks, got {mesh!r}")
        self._ranks = tuple(map(operator.index, ranks))
        if not self._ranks or min(self._ranks) < 0 or len(set(self._ranks)) < len(self._ranks):
            raise ValueError(f"ProcessMesh: needs ranks, each once and none negative, got {mesh!r}")
        names = ["d0"] if dim_names is None else dim_names
        if isinstance(names, str) or len(names) != 1 or not isinstance(names[0], str):
            raise ValueError(f"ProcessMesh: 'dim_names' must list one name, got {dim_names!r}")
        self._name = names[0]

    @property
    def process_ids(self) -> list[int]:
        """The ranks, in the order of their shards."""
        return list(self._ranks)

    @property
    def shape(self) -> list[int]:
        """A list whose one item is the number of ranks."""
        return [len(self._ranks)]

    @property
    def ndim(self) -> int:
        """The number of the mesh's dimensions, which is always 1."""
        return 1

    @property
    def dim_names(self) -> list[str]:
        """A list whose one item is the name of the mesh's dimension."""
        return [self._name]

    def get_group(self, dim_name: str | None = None) -> Group:
        """Returns a group for collectives among the mesh's ranks.

        The first call may wait for those ranks, so all of them must make it at the same point.

        Args:
            dim_name: The name of the mesh's dimension, or None.

        Returns:
            A `Group` of the ranks, in the mesh's order.
        """
        if dim_name not in (None, self._name):
            raise ValueError(f"get_group: the mesh has no dimension {dim_name!r}")
        return group_of(self._ranks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ProcessMesh) and other._ranks == self._ranks

    def __hash__(self) -> int:
        return hash(self._ranks)

    def __repr__(self) -> str:
        return f"ProcessMesh({self.process_ids}, dim_names={self.dim_names})"


class Placement:
    """How a distributed tensor is divided among its ranks: the base of `Shard` and `Replicate`.

    Examples:
        >>> import gradsmith.distributed as dist
        >>> [(each.is_shard(), each.is_replicated()) for each in (dist.Shard(0), dist.Replicate())]
        [(True, False), (False, True)]
    """

    _axis: int | None = None

    def is_shard(self, dim: int | None = None) -> bool:
        """Tests whether this is a `Shard`.

        Args:
            dim: The axis that it must split. By default any axis will do.

        Returns:
            True for a `Shard` of that axis.
        """
        return self._axis is not None and dim in (None, self._axis)

    def is_replicated(self) -> bool:
        """Returns whether every rank holds all of the values."""
        return self._axis is None

    def is_partial(self) -> bool:
        """Returns False: no tensor holds partial sums, because a product adds them up at once."""
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Placement) and other._axis == self._axis

    def __hash__(self) -> int:
        return hash((Placement, self._axis))


class Shard(Placement):
    """The placement that splits one axis of a tensor among the ranks, for tensor parallelism.

    Each shard has `ceil(size / ranks)` positions of the axis, so the last shards may be short or
    empty.

    Args:
        dim: The axis to split. A negative one counts from the end.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> size = dist.get_world_size()
        >>> mesh = dist.ProcessMesh(range(size))
        >>> x = dist.shard_tensor(gs.ones([3, 2 * size]), mesh, [dist.Shard(1)])
        >>> x.local_value().shape  # Each rank holds two columns.
        [3, 2]
    """

    _axis: int

    def __init__(self, dim: int) -> None:
        if isinstance(dim, bool) or not hasattr(dim, "__index__"):
            raise TypeError(f"Shard: 'dim' must be an int, got {dim!r}")
        self._axis = operator.index(dim)

    def get_dim(self) -> int:
        """Returns the axis that is split."""
        return self._axis

    def __repr__(self) -> str:
        return f"Shard(dim={self._axis})"


class Replicate(Placement):
    """The placement that gives every rank all of a tensor's values.

    Examples:
        >>> import gradsmith as gs
        >>> import gradsmith.distributed as dist
        >>> mesh = dist.ProcessMesh(range(dist.get_world_size()))
        >>> x = dist.shard_tensor(gs.to_tensor([1, 2, 3]), mesh, [dist.Replicate()])
        >>> x.local_value().tolist()  # It is the same on every rank.
        [1, 2, 3]
    """

    def __repr__(self) -> str:
        return "Replicate()"


class Aliasing(Enum):
    """Which other tensors share the memory of a distributed tensor, and so see a write to it."""

    OWN = auto()  # None: it is the replicated result of an op, in new memory.
    SHARED = auto()  # Other ranks' shards, or a base, a parameter or a `grad` that outlives it.
    GATHERED = auto()  # It is a view of a copy of the shards, which no write would reach.


class DistributedLayout:
    """The mesh, the sharded axis and the global shape of a distributed tensor.

    `origin` tells the ranks whether they hold parts of one tensor. It is a digest of the call that
    made or last wrote the values, of its operands' origins, and of the mesh's count of collectives.
    So `x.exp()` has one origin on all ranks, also if one of them has computed `x.sin()` alone
    before, which would put a count of tensors out of step. And a replicated `x * rank` has another
    on each rank, which the next collective that it takes part in finds.
    """

    __slots__ = ("aliasing", "axis", "mesh", "origin", "shape")

    def __init__(
        self,
        mesh: ProcessMesh,
        axis: int | None,
        shape: tuple[int, ...],
        origin: str = "",
        aliasing: Aliasing = Aliasing.SHARED,
    ) -> None:
        self.mesh: Final = mesh
        self.axis: Final = axis  # The one that is sharded, not negative.
        self.shape: Final = shape
        self.origin: Final = origin
        self.aliasing: Final = aliasing

    def __eq__(self, other: object) -> bool:
        """Compares how the values are distributed, whatever their origin."""
        if not isinstance(other, DistributedLayout):
            return NotImplemented
        return (self.mesh, self.axis, self.shape) == (other.mesh, other.axis, other.shape)

    def __hash__(self) -> int:
        return hash((self.mesh, self.axis, self.shape))

    def with_origin(
        self, caller: str, signature: str = "", aliasing: Aliasing = Aliasing.SHARED
    ) -> DistributedLayout:
        """Returns this layout with the origin that a call with this signature gives."""
        channel = self.group._channel
        assert channel is not None
        origin = f"{caller} ({digest_of(f'{caller} {channel.collective_count} {signature}').hex()})"
        return DistributedLayout(self.mesh, self.axis, self.shape, origin, aliasing)

    def derived(self, caller: str) -> DistributedLayout:
        """Returns the layout for related values, such as the gradient.

        The compiled core calls this.
        """
        return self.with_origin(caller, self.origin)

    def describe(self) -> str:
        return f"{list(self.shape)} in {self.placements} from {self.origin}"

    @property
    def group(self) -> Group:
        return group_of(self.mesh._ranks)

    @property
    def placements(self) -> list[Placement]:
        return [Replicate() if self.axis is None else Shard(self.axis)]

    def parts(self) -> list[range]:
        """For each rank of the mesh, its positions along the sharded axis."""
        assert self.axis is not None
        size, count = self.shape[self.axis], len(self.mesh._ranks)
        length = -(-size // count)
        return [range(size)[i * length : (i + 1) * length] for i in range(count)]

    def own_part(self) -> range:
        return self.parts()[self.group.rank]


def along(axis: int, positions: range) -> tuple[slice, ...]:
    """The index of some positions of one axis."""
    return (*[slice(None)] * axis, slice(positions.start, positions.stop))
