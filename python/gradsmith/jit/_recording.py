"""Calls a function once, with a recorder looking."""

from __future__ import annotations

import gc
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from .. import _C
from .._C import Tensor
from .._scope import Intercepting
from .._size import Size
from ..nn._layer import Layer
from ._arguments import Call
from ._forms import LEAF, form_of, objects_in
from ._surroundings import Member, Surroundings


def _swapped(value: Any, by_id: Mapping[int, Tensor]) -> Any:
    """Replaces tensors in lists and dicts in place, and in tuples in a copy."""
    kind = type(value)
    if kind in (list, dict, OrderedDict):
        for key in range(len(value)) if kind is list else list(value):
            value[key] = _swapped(value[key], by_id)
        return value
    if kind is tuple or (isinstance(value, tuple) and hasattr(value, "_make")):
        items = [_swapped(each, by_id) for each in value]
        is_same = all(new is old for new, old in zip(items, value, strict=True))
        return value if is_same else getattr(kind, "_make", kind)(items)
    return by_id.get(id(value), value)


def _layout_of(value: object) -> tuple[object, list[int]]:
    leaves: list[Tensor] = []
    return form_of(value, leaves), [id(each) for each in leaves]


class Recording:
    """`inputs` has each tensor of the call, with a name and a shape. A rehearsal has no effects.

    Afterwards `outputs` has the leaves of the result, and then the value for each rebinding, whose
    attribute has its old tensor again. `flaw` says why the program cannot stand for the function.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        call: Call,
        inputs: Sequence[tuple[Tensor, str, list[int]]],
        *,
        rehearses: bool,
    ) -> None:
        self.surroundings = Surroundings(function, objects_in(form_of(call, [])))
        self.result_form = LEAF
        self.changed: list[Member] = []  # Apart from the rebindings.
        self._recorder = recorder = _C._make_recorder("rehearse" if rehearses else "trace")
        try:
            slots, plain = self._call(function, call, inputs, rehearses)
            tensors = _C._recorded_tensors(recorder, False)
            state = tensors[1] | self._held_state
            self.state = list(state.values())
            self.has_replaced_state = len(self._held_state) < len(state)
            known = tensors[0] | state | tensors[2]
            self.outputs = [plain[i] if i in plain else known[x] for i, x in enumerate(slots)]
            self._slots = slots
        except BaseException:
            if rehearses:
                around = self.surroundings
                around.put_back(around.settle() + around.rebindings)
            raise
        finally:
            self.flaw = _C._finish_recorder(recorder)

    def program(self, state_names: Sequence[str]) -> _C._Program:
        return _C._recorded_program(self._recorder, self._slots, state_names)

    def _call(
        self,
        function: Callable[..., Any],
        call: Call,
        inputs: Sequence[tuple[Tensor, str, list[int]]],
        rehearses: bool,
    ) -> tuple[list[int], dict[int, Any]]:
        """Gives the slots of the outputs, and by position the values of those that are numbers."""
        import weakref

        recorder = self._recorder
        with ExitStack() as stack:
            twins: dict[int, Tensor] = {}
            for tensor, name, shape in inputs:
                if id(tensor) not in twins:
                    twins[id(tensor)] = _C._lend(tensor)
                    stack.callback(_C._take_back, tensor, twins[id(tensor)])
                _C._add_input(recorder, twins[id(tensor)], name, shape)
            watched = [weakref.ref(each) for each in twins.values()]
            owners = {id(twins[id(tensor)]): tensor for tensor, _, _ in inputs}
            # In the caller's own lists and dicts, since the function may change them.
            args, keywords = _swapped(call, twins)
            stack.callback(_swapped, call, owners)
            before = _layout_of((args, keywords))
            with self.surroundings.watching(), Intercepting(recorder):
                result = function(*args, **keywords)
            self.changes_arguments = _layout_of((args, keywords)) != before
            slots, plain = self._take_outputs(result)
            for member in self.changed:
                if id(new := member.get()) in owners and isinstance(member.owner, Layer):
                    setattr(member.owner, member.name, owners[id(new)])
            new = None
            del result, args, keywords, twins
            # While the caller's objects still stand for what the recorder saw through them.
            self._held_state = _C._recorded_tensors(recorder, True)[1]

        def keeps_any() -> bool:
            return bool(_C._recorded_tensors(recorder, True)[2]) or any(
                each() is not None for each in watched
            )

        if not rehearses and keeps_any():
            gc.collect()
        self.keeps_results = keeps_any()
        return slots, plain

    def _take_outputs(self, result: object) -> tuple[list[int], dict[int, Any]]:
        leaves: list[Any] = []
        self.result_form = form_of(result, leaves)
        self.changed = self.surroundings.settle()
        rebindings = self.surroundings.rebindings
        leaves += [getattr(owner, name) for owner, name in rebindings]
        self.surroundings.put_back(rebindings)
        slots = [_C._slot_of(self._recorder, each, True) for each in leaves]
        if None in slots:
            raise RuntimeError("the function returned a Size of another program")
        plain = {i: each._value for i, each in enumerate(leaves) if isinstance(each, Size)}
        return [slot for slot in slots if slot is not None], plain
