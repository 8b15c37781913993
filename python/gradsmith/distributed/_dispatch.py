"""One op call that has a distributed tensor among its arguments.

The interceptor makes a `Call`, runs the op on its `arguments`, and has it `finish` the results.
Throughout, a tensor is only its local part.
"""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import map_tensors, tensors_in
from ._mesh import Aliasing, DistributedLayout
from ._objects import gather_objects
from ._operands import agree_on, signature_of
from ._reductions import is_narrow_float
from ._resharding import (
    as_plain,
    attach_layout,
    gather,
    redistribute,
    refuse_gathered,
    sum_gradient_over_ranks,
    sum_over_ranks,
    write_back,
)
from ._sharding_rules import RULES, Label, Labels, sizes_of


@_C._provide
class Call:
    """Prepares the local arguments of an op on distributed tensors, and labels its results.

    Bit k of `targets` is set if the op overwrites its k-th argument.
    """

    def __init__(
        self, op: str, rule: str, names: list[str], targets: int, arguments: list[Any]
    ) -> None:
        self._given = tensors_in(arguments)
        self._layouts = [_C._get_layout(each) for each in self._given]
        first, *others = (each for each in self._layouts if each is not None)
        if other := next((each for each in others if each.mesh != first.mesh), None):
            raise ValueError(f"tensors on two meshes meet: {first.mesh} and {other.mesh}")
        self._op, self._first = op, first
        self._targets = [each for k, each in enumerate(arguments) if targets >> k & 1]
        self._written = [
            (each, layout)
            for each in tensors_in(self._targets)
            if (layout := _C._get_layout(each)) is not None
        ]
        self._signature = ""  # Describes the operands, for the results' origins.
        self._count = 0  # The number of results and targets that have been given an origin.
        self._result: DistributedLayout | None = (
            None  # If the result is sharded, or a sum over the ranks.
        )
        self._is_partial = False
        self._is_sharded_afterwards = (
            False  # The op runs on whole tensors, though its result is sharded.
        )
        self._addend: Tensor | None = None
        self._narrow: str | None = None  # The dtype to which a result in float32 is rounded.
        # The sharded arguments that the op gets whole, each with its copy and that one's version.
        self._copies: list[tuple[Tensor, Tensor, int]] = []
        operands = dict(zip(names, arguments, strict=True))
        parts: list[Tensor | None] | None
        if op.endswith("_") and self._targets and not self._written:
            # Only plain tensors change, and each rank has its own.
            parts = [as_plain(each) for each in self._given]
        else:
            self._compare(operands)
            parts = self._sharded(rule, operands) if rule else None
        rest = iter(parts or self._replicated())
        self.arguments = map_tensors(lambda _: next(rest), arguments)
        self._random = _C._get_random_position()

    def _compare(self, operands: dict[str, Any]) -> None:
        """Compares the operands between the ranks, or defers that by hashing them into the origins.

        The latter lets one rank alone compute with a replicated loss, to report it.
        """
        for target, _ in self._written:
            refuse_gathered(self._op, target)
        is_sharded = any(each is not None and each.axis is not None for each in self._layouts)
        if (
            any(each is None for each in self._layouts)
            or any(layout.aliasing is not Aliasing.OWN for _, layout in self._written)
            or (is_sharded and len(operands) > 1)
        ):
            agree_on(self._op, self._first, operands)
        else:
            self._signature = signature_of(self._op, operands)

    def _label(self, labels: Labels, sizes: dict[Label, int]) -> Label | None:
        """Returns the label of the axis along which the op can stay sharded, if there is one."""

        def sharded_label(position: int) -> Label | None:
            layout = self._layouts[position]
            if layout is None or layout.axis is None:
                return None
            label = labels.inputs[position][layout.axis]
            return label if layout.shape[layout.axis] == sizes[label] else None

        if not self._targets:
            return next((x for x in map(sharded_label, labels.priority) if x is not None), None)
        # A target keeps its layout, and must have the result's axes.
        written = [i for i, x in enumerate(self._given) if any(x is t for t in self._targets)]
        shape = tuple(sizes[label] for label in labels.result)
        if any(labels.inputs[i] != labels.result or self._shape(i) != shape for i in written):
            return None
        chosen = set(map(sharded_label, written))
        return chosen.pop() if len(chosen) == 1 else None

    def _shape(self, position: int) -> tuple[int, ...]:
        layout = self._layouts[position]
        return tuple(self._given[position].shape) if layout is None else layout.shape

    def _sharded(self, rule: str, flags: dict[str, Any]) -> list[Tensor | None] | None:
        shapes = [self._shape(i) for i in range(len(self._given))]
        if (labels := RULES[rule](shapes, flags)) is None:
            return None
        if (sizes := sizes_of(labels, shapes)) is None:
            return None
        if (label := self._label(labels, sizes)) is None:
            return None
        mesh, is_partial = self._first.mesh, label not in labels.result
        axis = None if is_partial else labels.result.index(label)
        result = DistributedLayout(mesh, axis, tuple(sizes[each] for each in labels.result))
        shardings = [
            DistributedLayout(mesh, own.index(label), shape)
            if label in own and shape[own.index(label)] == sizes[label]
            else None
            for own, shape in zip(labels.inputs, shapes, strict=True)
        ]
        if narrow := self._summed_narrow(is_partial, shardings):
            if self._targets or any(x.dtype.name not in (narrow, "bool") for x in self._given):
                # Only the op knows what these promote to.
                if not (is_partial or self._targets):
                    self._result, self._is_sharded_afterwards = result, True
                return None
            self._narrow = narrow
        self._result, self._is_partial = result, is_partial
        parts: list[Tensor | None] = []
        for position, (tensor, sharding) in enumerate(zip(self._given, shardings, strict=True)):
            part = redistribute(tensor, sharding)
            if narrow and is_narrow_float(part):
                part = part.astype("float32")
            if is_partial and position == labels.addend:
                self._addend = part
                parts.append(None)
            else:
                parts.append(sum_gradient_over_ranks(part, result) if sharding is None else part)
        return parts

    def _summed_narrow(
        self, is_partial: bool, shardings: list[DistributedLayout | None]
    ) -> str | None:
        """Returns the dtype below 32 bits of a result or gradient that is summed over the ranks.

        The op then runs in float32, as a rank's term may overflow or round where the sum does not.
        """
        for tensor, sharding in zip(self._given, shardings, strict=True):
            is_summed = sharding is None and not tensor.stop_gradient and _C._is_grad_enabled()
            if (is_partial or is_summed) and is_narrow_float(tensor):
                return tensor.dtype.name
        return None

    def _replicated(self) -> list[Tensor | None]:
        wholes: dict[int, Tensor] = {}
        for tensor, layout in zip(self._given, self._layouts, strict=True):
            if layout is not None and layout.axis is not None and id(tensor) not in wholes:
                copy = wholes[id(tensor)] = gather(tensor, layout)
                self._copies.append((tensor, copy, copy.inplace_version))
        return [wholes.get(id(each), each) for each in self._given]

    def _check_random(self) -> None:
        starts: list[Any] = []
        gather_objects(self._op, starts, self._random, self._first.group)
        if any(each != self._random for each in starts):
            raise RuntimeError(
                "an op drew other random numbers for each replica of a distributed tensor; call "
                "seed() with one value on all ranks of the mesh"
            )

    def _mark(self, tensor: Tensor, layout: DistributedLayout, aliasing: Aliasing) -> Tensor:
        self._count += 1
        return attach_layout(
            tensor, layout.with_origin(self._op, f"{self._count} {self._signature}", aliasing)
        )

    def finish(self, results: list[Any]) -> list[Any]:
        if _C._get_random_position() != self._random:
            self._check_random()
        originals = {}
        for tensor, copy, version in self._copies:
            if copy.inplace_version != version or any(tensor is each for each in self._targets):
                write_back(tensor, copy)
                originals[id(copy)] = tensor
        for target, layout in self._written:
            self._mark(target, layout, layout.aliasing)
        finished: list[Any] = map_tensors(
            lambda each: originals[id(each)] if id(each) in originals else self._of(each), results
        )
        return finished

    def _of(self, result: Tensor) -> Tensor:
        if any(result is each for each in self._targets):
            return result
        if self._is_partial:
            assert self._result is not None
            result = sum_over_ranks(result, self._result)
            if self._addend is not None:
                result = result + self._addend
        elif self._is_sharded_afterwards:
            result = redistribute(result, self._result)
        elif any(result is each for each in tensors_in(self.arguments)):
            result = result[...]
        if self._narrow and result.is_floating_point():
            result = result.astype(self._narrow)
        # A write to a view of a gathered copy would never reach the shards.
        _C._protect_if_shared(result, [copy for _, copy, _ in self._copies])
        layout = self._result or DistributedLayout(self._first.mesh, None, tuple(result.shape))
        return self._mark(result, layout, self._aliasing_of(result, layout))

    def _aliasing_of(self, result: Tensor, layout: DistributedLayout) -> Aliasing:
        if layout.axis is not None:
            return Aliasing.SHARED
        if any(_C._may_overlap(result, copy) for _, copy, _ in self._copies):
            return Aliasing.GATHERED
        for tensor, own in zip(self._given, self._layouts, strict=True):
            if _C._may_overlap(result, tensor):
                is_gathered = own is not None and own.aliasing is Aliasing.GATHERED
                return Aliasing.GATHERED if is_gathered else Aliasing.SHARED
        return Aliasing.OWN
