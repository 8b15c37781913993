"""Records a function twice, and gives its program if the two calls agree."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from .. import _C
from .._C import Tensor
from .._modes.context import InterceptorMode
from ..autograd import enable_grad, no_grad
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ..static._spec import ANY_SIZE, InputSpec
from ._arguments import Call, matched, names_of
from ._call_monitor import CallMonitor, changing_state_error, iterator_error, python_random_error
from ._constant_slots import constant_slots
from ._python_state import PythonState
from ._thread_local_layers import thread_local_layers
from ._tree_spec import flatten_tree, objects_in, unflatten_tree

# Pairs of a size for the dynamic axes and a value for integer inputs, tried until one works.
_SAMPLES = ((2, 0), (2, 1), (24, 0), (64, 0), (224, 0))
_BAD_SAMPLE_ERRORS = (IndexError, ValueError, ZeroDivisionError)
# What `train()` and `eval()` may do to tensors, since no result depends on it.
_MODE_SWITCH_OPS = frozenset(["set_stop_gradient", "expect_flag", "clear_grad"])


class Request(NamedTuple):
    """What to record, and how."""

    run: Callable[..., Any]
    function: Callable[..., Any]  # It names the arguments.
    call: Call  # With an InputSpec for each tensor.
    layer: Layer | None = None
    switch: Callable[[], object] | None = None  # Puts layers in another mode first.
    inputs_need_grad: bool = False
    grad_enabled: bool = True


def is_spec(value: object) -> bool:
    return isinstance(value, InputSpec)


def _structure_of(value: object) -> tuple[object, list[int]]:
    leaves: list[Tensor] = []
    return flatten_tree(value, leaves), [id(each) for each in leaves]


@contextmanager
def _trial_recorder() -> Iterator[_C._Mode]:
    recorder = _C._make_recorder("rehearse")
    try:
        yield recorder
    finally:
        flaw = _C._finish_recorder(recorder)
    if flaw:
        raise RuntimeError(f"a program cannot repeat {flaw}")


class Recording:
    """The trace of one call on sample inputs.

    Its outputs are the leaves of the result, followed by the new value of each attribute that the
    call rebinds.
    """

    def __init__(
        self, request: Request, sample: tuple[int, int], state: PythonState, monitor: CallMonitor
    ) -> None:
        with _trial_recorder() as recorder:
            self._recorder = recorder
            call = self._samples(request, sample)
            before = _structure_of(call)
            with InterceptorMode(recorder):
                result = monitor.call(partial(request.run, *call[0], **call[1]))
            if _structure_of(call) != before:
                raise RuntimeError(
                    "the code changes a list or a dict among its arguments, which a program "
                    "cannot do; return the new values"
                )
            leaves: list[Any] = []
            self.result_tree = flatten_tree(result, leaves)
            rebindings = state.rebindings()
            state.restore_members(rebindings)
            self.rebound: list[Tensor] = [each.old for each in rebindings]
            leaves += [each.new for each in rebindings]
            slots = [_C._slot_of(recorder, each, True) for each in leaves]
            if None in slots:
                raise RuntimeError("the function returned a Size of another program")
            self._slots = [slot for slot in slots if slot is not None]
            self.state = list(_C._recorded_tensors(recorder, False)[1].values())
            self._kept = _C._recorded_tensors(recorder, True)[2]
        # What is carried from call to call starts afresh in a loaded layer.
        carried = {id(x) for x in self.state if "persistable" in vars(x)} | {*map(id, self.rebound)}
        self.cuts_history = any(not x.is_leaf and id(x) not in carried for x in self.state)
        self.is_training = request.layer is not None and request.layer.training
        self.asked_grad_mode = monitor.asked_grad_mode
        self.training_layers = [each for each in state.layers if each.training]

    def _samples(self, request: Request, sample: tuple[int, int]) -> Call:
        tensors = []
        for spec, name in _specs_of(request):
            tensors.append(tensor := spec._sample(*sample))
            tensor.stop_gradient = not (request.inputs_need_grad and tensor.is_floating_point())
            _C._add_input(self._recorder, tensor, name, list(spec.shape))
        call: Call = unflatten_tree(flatten_tree(request.call, [], is_spec), iter(tensors))
        return call

    def program(self, state_names: Sequence[str]) -> _C._Program:
        return _C._recorded_program(self._recorder, self._slots, state_names)

    def as_json(self, state_names: Sequence[str]) -> dict[str, Any]:
        stored: dict[str, Any] = json.loads(_C._program_to_json(self.program(state_names)))
        return stored

    def has_only_cached(self, tensors: list[Tensor]) -> bool:
        """Whether `tensors` are all constants, which any call would have made alike."""
        constant = constant_slots(self.as_json([""] * len(self.state)))
        made = {id(tensor): slot for slot, tensor in self._kept.items()}
        return all(made.get(id(each)) in constant for each in tensors)


def _new_state(first: Recording, second: Recording) -> list[Tensor]:
    known = set(map(id, first.state))
    return [each for each in second.state if id(each) not in known]


def _specs_of(request: Request) -> list[tuple[InputSpec, str]]:
    args = request.call[0]
    names = names_of(request.function, len(args))
    return [(spec, name) for spec, name, _ in matched(names, request.call, args)]


def _check_agreement(first: Recording, second: Recording) -> None:
    if _new_state(first, second):
        raise RuntimeError(
            "the code keeps tensors from call to call, which a program can do only in buffers that "
            "exist beforehand; hold them so, or return them, or fill a cache by one call first"
        )
    ones, twos = (x.as_json([str(id(t)) for t in x.state]) for x in (first, second))
    for one, two in zip(ones.pop("instructions"), twos["instructions"], strict=False):
        if one | {"line": ""} != two | {"line": ""}:
            raise changing_state_error(f"what it does at {one.get('line', 'an unknown line')}")
    lengths = {_C._recorded_length(each._recorder) for each in (first, second)}
    rebound = {tuple(map(id, each.rebound)) for each in (first, second)}
    if len(lengths) > 1 or len(rebound) > 1 or any(ones[key] != twos[key] for key in ones):
        raise changing_state_error("its ops")
    if first.result_tree != second.result_tree and not objects_in(first.result_tree):
        raise changing_state_error("a Python value in its result")


def _switch_modes(switch: Callable[[], object], monitor: CallMonitor) -> None:
    with _trial_recorder() as recorder, InterceptorMode(recorder):
        monitor.call(switch)
        count = len(_C._recorded_tensors(recorder, False)[1])
        done = _C._describe_program(_C._recorded_program(recorder, [], [""] * count))[2]
    if not _MODE_SWITCH_OPS.issuperset(done):
        raise RuntimeError("the change of mode computes with tensors; save the layer in that mode")


def _checked(
    request: Request, sample: tuple[int, int], state: PythonState, monitor: CallMonitor
) -> Recording:
    def once() -> Recording:
        recording = Recording(request, sample, state, monitor)
        if source := state.advanced_generator():
            raise python_random_error(source)
        if name := state.advanced_iterator():
            raise iterator_error(name)
        return recording

    if request.switch is not None:
        _switch_modes(request.switch, monitor)
    first = once()
    for each in state.changes():
        if isinstance(each.new, Parameter | Layer):
            raise RuntimeError(f"the code makes '{each.label}'; call it once first")
    snapshot = state.snapshot()
    try:
        second = once()
    except _BAD_SAMPLE_ERRORS as error:
        if not first.rebound:
            raise
        # Its tensor is back in its place, while the rest of what the first call changed is not.
        raise RuntimeError(
            "the code replaces a tensor on its first call only, as a cache that grows does; fill "
            "it by one call first, with the largest input"
        ) from error
    if change := state.change_since(snapshot):
        raise changing_state_error(f"'{change.label}'")
    # A cache outside the layers stays filled, so the second call is the one that will come again.
    cached = _new_state(first, second)
    if cached and first.has_only_cached(cached) and not state.has_changed_a_layer():
        first, second = second, once()
    _check_agreement(first, second)
    return first


def _recorded_on(request: Request, sample: tuple[int, int]) -> Recording:
    state = PythonState([request.function, *objects_in(flatten_tree(request.call, [], is_spec))])
    known = [] if request.layer is None else request.layer.sublayers(include_self=True)
    succeeded = False
    with thread_local_layers(known, state.add_layer):
        try:
            with enable_grad() if request.grad_enabled else no_grad():
                recording = _checked(request, sample, state, CallMonitor(state))
            succeeded = True
            return recording
        finally:
            # Outside the layers, what a call does stays, as a `print` does.
            state.restore(only_of_layers=succeeded)


def record(request: Request) -> Recording:
    """Traces a call without changing any layer. Raises RuntimeError if no program can repeat it."""
    specs = [spec for spec, _ in _specs_of(request)]
    is_open = any(spec.example is None and ANY_SIZE in spec.shape for spec in specs)
    first_error: Exception | None = None
    for sample in _SAMPLES if is_open else _SAMPLES[:2]:
        try:
            return _C._unrecorded(partial(_recorded_on, request, sample))
        except _BAD_SAMPLE_ERRORS as error:
            first_error = first_error or error
    assert first_error is not None
    first_error.add_note("The inputs were made up; InputSpec(..., example=) gives real ones.")
    raise first_error
