"""Writing a layer's methods as programs, beside its parameters."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor
from .._nesting import copy_containers, flatten_with_paths, replace_at
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ._arguments import Call, checked_specs, defaults_of, names_of
from ._function import StaticFunction
from ._loaded import TranslatedLayer
from ._parameter_attributes import attributes_of
from ._tree_spec import flatten_tree, same_constant, to_json

if TYPE_CHECKING:
    from ._recording import Recording, Request

# Matches the folders before a "file:line", which may stand alone or in a message.
_FOLDERS = re.compile(r"(?:^|(?<= at )|(?<=[(']))[.\w-]*/(?:[^/:\n]*/)*(?=[^/:\n]*:\d)")


class _Tensors:
    """The tensors to save, by key: those of the layer, and any others that the programs use."""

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


def _without_folders(stored: Any) -> Any:
    """Strips the folders from source locations, so that a published file shows no private paths."""
    stripped = copy_containers(stored)
    for path, value in flatten_with_paths(stored).items():
        if path[-1] in ("line", "error") and isinstance(value, str):
            replace_at(stripped, path, _FOLDERS.sub("", value))
    return stripped


def _stored(recording: Recording, tensors: _Tensors) -> dict[str, Any]:
    result = to_json(recording.result_tree)
    return {
        "program": recording.as_json([tensors.key_of(each) for each in recording.state]),
        "result": result,
        "rebound": [tensors.key_of(each) for each in recording.rebound],
    }


def _failure(name: str, mode: str, reason: object) -> dict[str, Any]:
    text = f"'{name}' could not be saved for {mode}: {reason}"
    return {"error": _FOLDERS.sub("", text)}


def _reads_autograd_flags(stored: dict[str, Any]) -> bool:
    return any(
        each.get("builtin") == "expect_flag" and each["args"]["name"] != "is_contiguous"
        for each in stored.get("program", {}).get("instructions", ())
    )


def _variant(name: str, request: Request, first: Recording, tensors: _Tensors) -> dict[str, Any]:
    """Returns the stored program of one mode, with more cases if autograd's flags affect it.

    Code that reads the grad mode, `stop_gradient` or `is_leaf` gets three more cases.

    They are for inputs that need a gradient, for `no_grad`, and for both. A number stands for an
    earlier case, whose guards raise where it does not hold.
    """
    from ._recording import record

    if first.cuts_history and first.is_training:
        reason = (
            "it uses a tensor whose history is from before the call, and a program would pass no "
            "gradient through that; compute it in the method, or detach it"
        )
        return _failure(name, "train()", reason)
    cases: list[Any] = [_stored(first, tensors)]
    if not first.asked_grad_mode and not _reads_autograd_flags(cases[0]):
        return dict(cases[0])
    for needs_grad, grad_enabled in ((True, True), (False, False), (True, False)):
        other = request._replace(inputs_need_grad=needs_grad, grad_enabled=grad_enabled)
        before = cases[-1]
        if needs_grad and not (isinstance(before, dict) and _reads_autograd_flags(before)):
            cases.append(len(cases) - 1)
        else:
            try:
                cases.append(_stored(record(other), tensors))
            except Exception as error:
                if needs_grad or not first.asked_grad_mode:
                    cases.append(len(cases) - 1 if needs_grad else 0)
                else:
                    cases.append(_failure(name, "no_grad", error))
    return {**cases[0], "cases": cases[1:]}


def _evaluate(layers: list[Layer]) -> None:
    for each in layers:
        each.eval()


def _variants(name: str, request: Request, tensors: _Tensors) -> dict[str, Any]:
    """Records a method for training and for evaluation, and returns the programs by mode.

    A plain function has the mode of the layers that it uses.
    """
    from ._recording import record

    try:
        first = record(request)
    except RuntimeError as error:
        error.add_note(f"jit.save was recording '{name}', and has written nothing.")
        raise
    switch: Callable[[], object] | None
    if (layer := request.layer) is not None:
        trains, switch = layer.training, layer.eval if layer.training else layer.train
    else:
        trains = bool(first.training_layers)
        switch = partial(_evaluate, first.training_layers) if trains else None
    mode, other = ("train", "eval") if trains else ("eval", "train")
    variants = {mode: _variant(name, request, first, tensors)}
    if switch is not None:
        request = request._replace(switch=switch)
        try:
            variants[other] = _variant(name, request, record(request), tensors)
        except Exception as error:
            variants[other] = _failure(name, f"{other}()", error)
        if variants[other] == variants[mode]:
            del variants[other]
    return variants


def _method(
    layer: Layer | None, name: str, function: Any, specs: list[Any] | None, tensors: _Tensors
) -> dict[str, Any]:
    from ._recording import Request, is_spec

    call: Call | None = None
    if isinstance(function, StaticFunction):
        specs = function._specs if specs is None else specs
        call = function._last_call() if specs is None else None
        function = function.dygraph_function
    if specs is not None:
        call = tuple(specs), {}
    if call is None:
        if not names_of(function, 1)[0].startswith("argument_"):
            raise ValueError(f"jit.save: '{name}' needs an input_spec, or a call through to_static")
        call = (), {}
    # Calling the layer itself, and not its `forward`, records its hooks too.
    run = layer if layer is not None and name == "forward" else function
    arguments = [*zip(names_of(function, len(call[0])), call[0], strict=True), *call[1].items()]
    trees = [[key, to_json(flatten_tree(value, [], is_spec))] for key, value in arguments]
    variants = _variants(name, Request(run, function, call, layer), tensors)
    # Leaving out a constant of the last call must not look like asking for the default.
    defaults = defaults_of(function)
    required = [k for k, v in arguments if k in defaults and not same_constant(v, defaults[k])]
    return {"arguments": trees, "required": required if specs is None else [], "variants": variants}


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
        if layer._forward_hooks:
            raise RuntimeError(
                "jit.save: a loaded layer is saved with the programs that it has, which lack its "
                "hooks; save nn.Sequential(layer), or remove them"
            )
        stored, held = layer._stored()
        added = _Tensors(layer)  # Such as a new head, which is kept though no program uses it.
        added.by_key = {key: each for key, each in added.by_key.items() if key not in held}
        stored["tensors"] += added.described()
        write_bundle(prefix, _without_folders(stored), held | added.by_key)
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
    """Traces a layer or a function, and writes it to files that run without its source.

    It does the job of PyTorch's `jit.trace` and `jit.save` together. It runs the code on sample
    inputs and records the ops, in both training and evaluation mode. The layer is left as it was.
    `jit.load` reads the files, and so does the C++ API.

    A trace has no branches or loops. If a later input would have sent the code down another path,
    the loaded program raises an error, and does not return a wrong result. Code that one trace
    cannot represent raises `RuntimeError` here: for example, code that draws from `random` or
    NumPy, or whose Python state changes from call to call.

    Args:
        layer: A `Layer` or a function. Of a layer, each method that `to_static` decorates is
            saved. With `input_spec`, `forward` needs no decorator.
        path: The prefix of the two files: `PATH.json` gets the programs, and `PATH.safetensors` the
            tensors. Missing folders are created, and older files are replaced atomically.
        input_spec: One item for each argument of `forward` or of the function. An item is an
            `InputSpec`, a tensor that stands for its shape and dtype, a constant, or a list or dict
            of these. Without it, the specs given to `to_static` apply, or else the shapes of the
            last call through its wrapper.
        skip_forward: Whether to leave `forward` out, and save only the other decorated methods.
        combine_params: Has no effect, because all methods always share one file of tensors.
        clip_extra: Has no effect. It is accepted as in Paddle.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> from gradsmith.static import InputSpec
        >>> model = gs.nn.Sequential(gs.nn.Linear(4, 8), gs.nn.ReLU(), gs.nn.Linear(8, 3))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gs.jit.save(model, f"{folder}/model", [InputSpec([None, 4])])  # Any batch size.
        ...     loaded = gs.jit.load(f"{folder}/model")
        >>> x = gs.randn([7, 4])
        >>> loaded(x).tolist() == model(x).tolist()
        True
    """
    from .._files.bundle import checked_prefix

    if isinstance(layer, type) or not callable(layer):
        raise TypeError(f"jit.save: takes a layer or a function, got {layer!r}")
    prefix, specs = checked_prefix("jit.save", path), checked_specs("jit.save", input_spec)
    _C._unrecorded(lambda: _save(layer, prefix, specs, skip_forward))
