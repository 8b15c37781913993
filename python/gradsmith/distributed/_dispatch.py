"""One op call that has a distributed tensor among its arguments.

The interceptor makes a `Call`, runs the op on its `arguments`, and has it `finish` the results.
Throughout, a tensor is only its local part.
"""

from __future__ import annotations

from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import map_tensors, tensors_in
from ._mesh import Layout
from ._objects import all_gather_object
from ._reductions import ReduceOp, working_dtype
from ._resharding import add_up, gather, marked, moved, share, write_back
from ._rules import RULES, Label, Labels, sizes_of


def _is_narrow(tensor: Tensor) -> bool:
    return working_dtype(tensor, ReduceOp.SUM) != tensor.dtype.name


class Call:
    """Bit k of `targets` is set if the op overwrites its k-th argument."""

    def __init__(self, rule: str, names: list[str], targets: int, arguments: list[Any]) -> None:
        self._given = tensors_in(arguments)
        self._layouts = [_C._get_layout(each) for each in self._given]
        first, *others = (each for each in self._layouts if each is not None)
        if other := next((each for each in others if each.mesh != first.mesh), None):
            raise ValueError(f"tensors on two meshes meet: {first.mesh} and {other.mesh}")
        self._first = first
        self._targets = [each for k, each in enumerate(arguments) if targets >> k & 1]
        self._result: Layout | None = None  # If the op stays sharded.
        self._is_partial = False
        self._addend: Tensor | None = None
        self._narrow: str | None = None  # The dtype to which a sum over the ranks is rounded.
        # The sharded arguments that the op gets whole, each with its copy and that one's version.
        self._copies: list[tuple[Tensor, Tensor, int]] = []
        parts = self._sharded(rule, dict(zip(names, arguments, strict=True))) if rule else None
        rest = iter(parts or self._replicated())
        self.arguments = map_tensors(arguments, lambda _: next(rest))
        self._random = _C._get_random_position()

    def _label(self, labels: Labels, sizes: dict[Label, int]) -> Label | None:
        """The one along which the op stays sharded."""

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
        if label not in labels.result and any(map(_is_narrow, self._given)):
            if len({each.dtype for each in self._given}) > 1:
                return None  # Only the op knows what these promote to.
            self._narrow = self._given[0].dtype.name
        mesh, self._is_partial = self._first.mesh, label not in labels.result
        axis = None if self._is_partial else labels.result.index(label)
        self._result = Layout(mesh, axis, tuple(sizes[each] for each in labels.result))
        parts: list[Tensor | None] = []
        for position, tensor in enumerate(self._given):
            own, shape = labels.inputs[position], shapes[position]
            if self._is_partial and position == labels.addend:
                self._addend = moved(tensor, None)
                parts.append(None)
            elif label in own and shape[own.index(label)] == sizes[label]:
                parts.append(moved(tensor, Layout(mesh, own.index(label), shape)))
            else:
                parts.append(share(moved(tensor, None), self._result))
        if self._narrow is None:
            return parts
        # A rank's term may overflow where the sum does not.
        return [None if each is None else each.astype("float32") for each in parts]

    def _replicated(self) -> list[Tensor | None]:
        wholes: dict[int, Tensor] = {}
        for tensor, layout in zip(self._given, self._layouts, strict=True):
            if layout is not None and layout.axis is not None and id(tensor) not in wholes:
                copy = wholes[id(tensor)] = gather(tensor, layout)
                self._copies.append((tensor, copy, copy.inplace_version))
        return [wholes.get(id(each), each) for each in self._given]

    def _check_random(self) -> None:
        starts: list[Any] = []
        all_gather_object(starts, self._random, self._first.group)
        if any(each != self._random for each in starts):
            raise RuntimeError(
                "an op drew other random numbers for each replica of a distributed tensor; call "
                "seed() with one value on all ranks of the mesh"
            )

    def finish(self, results: list[Any]) -> list[Any]:
        if _C._get_random_position() != self._random:
            self._check_random()
        originals = {}
        for tensor, copy, version in self._copies:
            if copy.inplace_version != version or any(tensor is each for each in self._targets):
                write_back(tensor, copy)
                originals[id(copy)] = tensor
        finished: list[Any] = map_tensors(
            results, lambda each: originals[id(each)] if id(each) in originals else self._of(each)
        )
        return finished

    def _of(self, result: Tensor) -> Tensor:
        if any(result is each for each in self._targets):
            return result
        if self._is_partial:
            assert self._result is not None
            result = add_up(result, self._result)
            if self._addend is not None:
                result = result + (self._addend.astype("float32") if self._narrow else self._addend)
            if self._narrow:
                result = result.astype(self._narrow)
        elif any(result is each for each in tensors_in(self.arguments)):
            result = result[...]
        # A write to a view of a gathered copy would never reach the shards.
        _C._protect_if_shared(result, [copy for _, copy, _ in self._copies])
        return marked(result, self._result or Layout(self._first.mesh, None, tuple(result.shape)))
