"""Functions that are recorded once, and then replayed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor
from .._nesting import map_leaves, tensors_in
from ..nn._layer import Layer
from ..static._spec import InputSpec
from ._arguments import Call, as_tensor, checked_specs, is_array, matched
from ._forms import LEAF, filled, form_of, objects_in
from ._recording import Recording
from ._surroundings import BOUND

if TYPE_CHECKING:
    from ..static._program import Program


# How many programs a function keeps, and how many it may record before replays pay for more.
_MOST_PROGRAMS = 16
_CREDIT_OF_A_REPLAY = 1 / 64
# A program whose guards fail so often in a row is dropped, since each try costs a part of a run.
_MOST_FAILURES = 4

_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """With False, every function of `to_static` runs as plain Python."""
    global _enabled
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: takes a bool, got {enable_to_static_bool!r}")
    _enabled = enable_to_static_bool


def not_to_static(func: Any = None) -> Any:
    """Returns the function. Paddle does not translate such a one; here no source is translated."""
    return not_to_static if func is None else func


def _firsts(tensors: Sequence[Tensor]) -> list[int]:
    """Tells which of the arguments are one tensor."""
    seen: dict[int, int] = {}
    return [seen.setdefault(id(each), len(seen)) for each in tensors]


class _Trace:
    """A program, and what it takes to use it in the place of a call."""

    def __init__(self, recording: Recording, key: object, tensors: Sequence[Tensor]) -> None:
        self.key, self.state, self.form = key, recording.state, recording.result_form
        self.surroundings = around = recording.surroundings
        self.rebindings = around.rebindings
        positions = {id(each): i for i, each in enumerate(self.state)}
        olds = [(positions.get(id(around.before(each))), each) for each in self.rebindings]
        self.rebound_state = [(i, *each) for i, each in olds if i is not None]
        self.program = recording.program([vars(each).get("name", "") for each in self.state])
        self.firsts = _firsts(tensors) if len(tensors) > 1 else None
        self.device = _C._get_device()
        self.failures = 0
        around.follow_rebindings()

    def attempt(self, tensors: Sequence[Tensor]) -> list[Any] | None:
        if not self.surroundings.are_unchanged() or self.device != _C._get_device():
            return None
        if self.firsts and self.firsts != _firsts(tensors):
            return None
        for position, owner, name in self.rebound_state:
            self.state[position] = getattr(owner, name)
        outputs = _C._try_program(self.program, tensors, self.state)
        if outputs is False:
            self.failures += 1
            return None
        return outputs

    def deliver(self, outputs: list[Any]) -> Any:
        if self.rebindings:
            values = outputs[-len(self.rebindings) :]
            for (owner, name), value in zip(self.rebindings, values, strict=True):
                setattr(owner, name, value)
        return outputs[0] if self.form is LEAF else filled(self.form, iter(outputs))


def _flaw_of(recording: Recording, trace: _Trace) -> str:
    if recording.flaw:
        return f"a program cannot repeat {recording.flaw}"
    if objects := objects_in(recording.result_form):
        return f"it returns a {type(objects[0]).__name__}, which a program cannot make"
    if recording.changes_arguments:
        return "it changes a list or a dict among its arguments"
    if recording.keeps_results or recording.has_replaced_state:
        return "it keeps a tensor somewhere other than in an attribute that held one"
    if not _C._can_back_out(trace.program):
        return "it reads a size or a value after a backward pass, or after a write with a gradient"
    return ""


class _Bound(dict[int, "StaticFunction"]):
    """An object's own functions. A copy of the object records anew."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Bound, ()


class StaticFunction:
    """What `to_static` gives. It records a call, and replays it for calls that are like it."""

    def __init__(self, function: Callable[..., Any], input_spec: list[Any] | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._specs = function, input_spec
        self._traces: list[_Trace] = []
        self._credit = float(_MOST_PROGRAMS)
        self._unrecordable: set[object] = set()
        self._has_warned = False
        # The last call that was recorded, with an InputSpec for each tensor.
        self._last_call: Call | None = None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        try:
            return vars(instance)[BOUND][id(self)]
        except KeyError:
            bound = StaticFunction(self.dygraph_function.__get__(instance, owner), self._specs)
            vars(instance).setdefault(BOUND, _Bound())[id(self)] = bound
            return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return StaticFunction, (self.dygraph_function, self._specs)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        # Inside another recording, its ops simply join that.
        if not _enabled or _C._recording_style():
            return self.dygraph_function(*args, **keywords)
        key: object = len(args)
        tensors: Sequence[Any] = args
        for each in args:
            if type(each) is not Tensor:
                key = None
        if keywords or key is None:
            tensors = []
            key = form_of((args, keywords), tensors, _is_input)
            tensors = [as_tensor(each) for each in tensors]
        for trace in self._traces:
            if trace.key == key and (outputs := trace.attempt(tensors)) is not None:
                trace.failures = 0
                self._credit += _CREDIT_OF_A_REPLAY
                return trace.deliver(outputs)
        return self._record(key, map_leaves((args, keywords), as_tensor))

    def _record(self, key: object, call: Call) -> Any:
        function = self.dygraph_function
        self._traces = [each for each in self._traces if each.failures < _MOST_FAILURES]
        if any(each.is_dist() for each in tensors_in(call)):
            self._warn("a program takes no distributed tensor")
            return function(*call[0], **call[1])
        inputs, specs = [], []
        for tensor, name, spec in matched(function, call, self._specs):
            if spec is not None:
                spec.check(tensor, f"{self._label()}: '{name}'")
            specs.append(spec or InputSpec(tensor.shape, tensor.dtype))
            inputs.append((tensor, name, list(specs[-1].shape)))
        self._last_call = filled(form_of(call, [], _is_input), iter(specs))
        self._credit = min(self._credit, _MOST_PROGRAMS)
        if self._credit < 1:
            self._warn(
                "its shapes, constants or the values that it reads keep changing; an InputSpec "
                "with None lets one program take any size"
            )
        if self._credit < 1 or key in self._unrecordable:
            return function(*call[0], **call[1])
        recording = Recording(function, call, inputs, rehearses=False)
        self._credit -= 1
        trace = _Trace(recording, key, [tensor for tensor, _, _ in inputs])
        result = trace.deliver(recording.outputs)
        # A call that changed its surroundings in another way is not one that will come again.
        if recording.changed or not recording.surroundings.are_variables_unchanged():
            return result
        if flaw := _flaw_of(recording, trace):
            self._unrecordable.add(key)
            self._warn(flaw)
        else:
            self._traces = [trace, *self._traces[: _MOST_PROGRAMS - 1]]
        return result

    def _label(self) -> str:
        return getattr(self, "__qualname__", type(self.dygraph_function).__name__)

    def _warn(self, reason: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = f"to_static: {self._label()} runs as plain Python, because {reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)

    @property
    def program_count(self) -> int:
        """How many programs it has."""
        return len(self._traces)

    @property
    def main_program(self) -> Program:
        """The program that it recorded last."""
        from ..static._program import Program

        if not self._traces:
            raise RuntimeError(f"{self._label()} has no program yet; call it first")
        return Program._around(self._traces[0].program)


def _is_input(value: object) -> bool:
    return isinstance(value, Tensor) or is_array(value)


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: object = None,
    backend: object = None,
    full_graph: bool | None = None,
) -> Any:
    """Makes a function, a method or a layer's `forward` replay a program where it can.

    `input_spec` has an `InputSpec` for each argument. The results and effects on tensors are those
    of the function: a call that the programs so far do not fit is recorded again. The last three
    arguments have no effect.
    """
    specs = checked_specs("to_static", input_spec)
    if function is None:
        return lambda later: to_static(later, input_spec)
    if isinstance(function, Layer):
        function.forward = to_static(function.forward, input_spec)  # type: ignore[method-assign]
        return function
    if isinstance(function, StaticFunction):
        return StaticFunction(function.dygraph_function, specs or function._specs)
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"to_static: takes a function or a layer, got {function!r}")
    return StaticFunction(function, specs)
