"""Writing a layer's methods as programs, beside its parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import _C
from .._C import Tensor
from .._nesting import tensors_in
from ..autograd import enable_grad
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ..static._spec import ANY_SIZE, InputSpec
from ._arguments import Call, checked_specs, defaults_of, matched, names_of
from ._attributes import attributes_of
from ._forms import filled, form_of, same_constant, to_json
from ._function import StaticFunction
from ._loaded import TranslatedLayer
from ._recording import Recording

# The size for each None, and the value for integers. A model may refuse the first ones.
_SAMPLES = ((2, 0), (2, 1), (24, 0), (64, 0), (224, 0))


class _Tensors:
    """All that the programs use or the layer holds, by key."""

    def __init__(self, layer: Layer | None) -> None:
        self.by_key: dict[str, Tensor] = {}
        self._persistent: set[str] = set()
        if layer is not None:
            self.by_key |= layer.state_dict()
            self._persistent = set(self.by_key)
        self._buffers = (
            {id(x): key for key, x in layer.named_buffers()} if layer is not None else {}
        )
        self._first_keys = {id(each): key for key, each in reversed(self.by_key.items())}

    def key_of(self, tensor: Tensor) -> str:
        if id(tensor) not in self._first_keys:
            key = self._buffers.get(id(tensor), f"_captured_{len(self.by_key)}")
            while key in self.by_key:
                key += "_"
            self.by_key[key], self._first_keys[id(tensor)] = tensor, key
        return self._first_keys[id(tensor)]

    def described(self) -> list[dict[str, Any]]:
        found: dict[int, dict[str, Any]] = {}
        for key, tensor in self.by_key.items():
            trains = tensor.is_leaf and not tensor.stop_gradient
            role = "buffer" if key in self._persistent else "hidden"
            facts: dict[str, Any] = {
                "keys": [],
                "name": vars(tensor).get("name"),
                "role": "parameter" if isinstance(tensor, Parameter) else role,
                "stop_gradient": not trains,
                "attributes": attributes_of(tensor),
            }
            found.setdefault(id(tensor), facts)["keys"].append(key)
        return list(found.values())


def _is_spec(value: object) -> bool:
    return isinstance(value, InputSpec)


def _rehearsed(run: Callable[..., Any], named: Callable[..., Any], call: Call) -> Recording:
    specs = list(matched(named, call, call[0]))
    first_error: Exception | None = None
    is_open = any(spec.example is None and ANY_SIZE in spec.shape for spec, _, _ in specs)
    for size, value in _SAMPLES if is_open else _SAMPLES[:2]:
        inputs = [(spec._sample(size, value), name, list(spec.shape)) for spec, name, _ in specs]
        samples = filled(form_of(call, [], _is_spec), (tensor for tensor, _, _ in inputs))
        try:
            with enable_grad():
                return Recording(run, samples, inputs, rehearses=True)
        except (IndexError, ValueError, ZeroDivisionError) as error:
            first_error = first_error or error
    assert first_error is not None
    first_error.add_note("jit.save made the inputs up; InputSpec(..., example=) gives real ones.")
    raise first_error


def _reads_again(rehearse: Callable[[], Recording], known: list[Tensor]) -> bool:
    """Whether a second call uses a new tensor, which the first must have left behind."""
    second = rehearse()
    second.surroundings.put_back(second.changed)
    return not set(map(id, known)).issuperset(map(id, second.state))


def _variant(rehearse: Callable[[], Recording], tensors: _Tensors) -> dict[str, Any]:
    import json

    recording = rehearse()
    around = recording.surroundings
    changes = [(member, member.get(), around.before(member)) for member in recording.changed]
    try:
        kept = tensors_in([new for _, new, _ in changes if not isinstance(new, Parameter)])
        remembers = bool(kept) and _reads_again(
            rehearse, [*recording.state, *tensors.by_key.values()]
        )
    finally:
        around.put_back(recording.changed)
    for member, new, _ in changes:
        if isinstance(new, Parameter | Layer):
            raise RuntimeError(f"jit.save: the method makes {member}; call it once before saving")
    if recording.flaw:
        raise RuntimeError(f"jit.save: a program cannot repeat {recording.flaw}")
    if remembers or recording.has_replaced_state or recording.changes_arguments:
        raise RuntimeError(
            "jit.save: the method keeps tensors from call to call, which a program can do only in "
            "buffers that exist beforehand; hold them so, or return them"
        )
    # One that is only written, as a tensor that is kept for a look, is of no concern.
    if counts := [member for member, _, old in changes if isinstance(old, int | float)]:
        message = f"jit.save: the method changes {counts[0]}, whose present value the program keeps"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    result = to_json(recording.result_form)
    program = recording.program([tensors.key_of(each) for each in recording.state])
    return {
        "program": json.loads(_C._program_to_json(program)),
        "result": result,
        "rebound": [tensors.key_of(around.before(each)) for each in around.rebindings],
    }


@contextmanager
def _in_other_mode(layer: Layer) -> Iterator[None]:
    before = [(each, each.training) for each in layer.sublayers(include_self=True)]
    try:
        layer.eval() if layer.training else layer.train()
        yield
    finally:
        for each, training in before:
            each.training = training


def _method(
    layer: Layer | None, name: str, function: Any, specs: list[Any] | None, tensors: _Tensors
) -> dict[str, Any]:
    call: Call | None = None
    if isinstance(function, StaticFunction):
        specs = function._specs if specs is None else specs
        call, function = function._last_call, function.dygraph_function
    if specs is not None:
        call = tuple(specs), {}
    if call is None:
        if not names_of(function, 1)[0].startswith("argument_"):
            raise ValueError(f"jit.save: '{name}' needs an input_spec, or a call through to_static")
        call = (), {}
    # Calling the layer takes its hooks in.
    run = layer if layer is not None and name == "forward" else function

    def variant() -> dict[str, Any]:
        return _variant(lambda: _rehearsed(run, function, call), tensors)

    mode, other = ("train", "eval") if layer is not None and layer.training else ("eval", "train")
    variants = {mode: variant()}
    if layer is not None:
        with _in_other_mode(layer):
            try:
                variants[other] = variant()
            except Exception as error:
                variants[other] = {"error": f"'{name}' could not be saved for {other}(): {error}"}
        if variants[other] == variants[mode]:
            del variants[other]
    arguments = [*zip(names_of(function, len(call[0])), call[0], strict=True), *call[1].items()]
    forms = [[key, to_json(form_of(value, [], _is_spec))] for key, value in arguments]
    # Leaving out a constant of the last call must not look like asking for the default.
    defaults = defaults_of(function)
    required = [k for k, v in arguments if k in defaults and not same_constant(v, defaults[k])]
    return {"arguments": forms, "required": required if specs is None else [], "variants": variants}


def _methods_of(layer: Layer, has_specs: bool) -> dict[str, Any]:
    members = {
        k: v for owner in (*reversed(type(layer).__mro__), layer) for k, v in vars(owner).items()
    }
    names = [name for name, value in members.items() if isinstance(value, StaticFunction)]
    has_forward = "forward" in vars(layer) or type(layer).forward is not Layer.forward
    if "forward" not in names and (not names or (has_specs and has_forward)):
        names.append("forward")
    if has_specs and "forward" not in names and len(names) > 1:
        raise ValueError(
            "jit.save: 'input_spec' is for forward; give the others theirs in to_static"
        )
    return {name: getattr(layer, name) for name in names}


def _save(layer: Any, prefix: str, specs: list[Any] | None, skips_forward: bool) -> None:
    from .._files.bundle import write_bundle

    if isinstance(layer, TranslatedLayer):
        write_bundle(prefix, *layer._stored())
        return
    owner = layer
    if not isinstance(layer, Layer):
        owner = getattr(getattr(layer, "dygraph_function", layer), "__self__", None)
    owner = owner if isinstance(owner, Layer) else None
    tensors = _Tensors(owner)
    methods = {}
    functions = _methods_of(layer, specs is not None) if isinstance(layer, Layer) else {"": layer}
    if skips_forward:
        functions.pop("forward", None)
    for name, function in functions.items():
        own = specs if name == "forward" or len(functions) == 1 else None
        methods[name or "forward"] = _method(owner, name or "function", function, own, tensors)
    training = owner is not None and owner.training
    content = {"training": training, "tensors": tensors.described(), "methods": methods}
    write_bundle(prefix, content, tensors.by_key)


def save(
    layer: Layer | Callable[..., Any],
    path: Any,
    input_spec: Sequence[Any] | None = None,
    *,
    skip_forward: bool = False,
    combine_params: bool = False,
    clip_extra: bool = True,
) -> None:
    """Writes PATH.json and PATH.safetensors, which `jit.load` and C++ run without the source.

    It saves a function, or each method of a layer that `to_static` decorates, for training and for
    evaluation. `input_spec` is for `forward`, which then needs no decorator. The layer is left as
    it was. All methods share one file of parameters, so the last two arguments have no effect.
    """
    from .._files.bundle import checked_prefix

    if isinstance(layer, type) or not callable(layer):
        raise TypeError(f"jit.save: takes a layer or a function, got {layer!r}")
    prefix, specs = checked_prefix("jit.save", path), checked_specs("jit.save", input_spec)
    _C._unrecorded(lambda: _save(layer, prefix, specs, skip_forward))
