"""The layer that `jit.load` makes of saved programs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NoReturn

from .. import _C
from .._C import Tensor
from .._hints import explain_arguments
from ..autograd import is_grad_enabled
from ..nn._layer import Layer, is_taken
from ..nn._parameter import Parameter
from ..static._program import Program
from ._arguments import as_tensor
from ._parameter_attributes import attributes_of, set_attributes
from ._tree_spec import LEAF, TreeSpec, from_json, same_constant, unflatten_tree


def _count_leaves(tree: TreeSpec) -> int:
    return int(tree is LEAF) if isinstance(tree[0], str) else sum(map(_count_leaves, tree[2]))


def _getter(keys: list[str]) -> Callable[[Layer], Sequence[Tensor]]:
    """Like `attrgetter`, which is fast, but returns a sequence for any number of keys."""
    if len(keys) > 1:
        return attrgetter(*keys)
    return lambda layer: [attrgetter(key)(layer) for key in keys]


@_C._provide
def compute_the_same(stored: str, loaded: str) -> bool:
    """Whether a loaded op's entry can stand in for the entry that a stored program has."""
    from . import _entries  # It imports PyYAML, which is slow.

    return _entries.compute_the_same(stored, loaded)


class _Variant:
    """The program of a method for one mode, such as training, and one case of autograd's flags."""

    def __init__(self, stored: Mapping[str, Any], keys: set[str]) -> None:
        import json

        self.program = _C._program_from_json(json.dumps(stored["program"]))
        self.tree = from_json(stored["result"])
        self.rebound: list[str] = stored["rebound"]
        self.keys = [name for name, *_ in _C._describe_program(self.program)[1]]
        if missing := {*self.keys, *self.rebound} - keys:
            raise ValueError(f"the tensors {sorted(missing)} are missing")
        if len(stored["program"]["outputs"]) != _count_leaves(self.tree) + len(self.rebound):
            raise ValueError("a method's outputs do not fit its result")
        self.state_of = _getter(self.keys)


def _cases_of(stored: Mapping[str, Any], keys: set[str]) -> list[_Variant | str]:
    """Reads a method's one case, or the four that `_saving._variant` describes.

    A case that has no program is a string with the reason.
    """
    cases: list[_Variant | str] = []
    for each in (stored, *stored.get("cases", ())):
        if isinstance(each, int):
            cases.append(cases[each])
        else:
            cases.append(str(each["error"]) if "error" in each else _Variant(each, keys))
    if len(cases) not in (1, 4):
        raise ValueError("a method has neither one case nor four")
    return cases


def _take(tree: TreeSpec, value: Any, name: str, tensors: list[Any]) -> None:
    if tree is LEAF:
        if not isinstance(value := as_tensor(value), Tensor):
            raise TypeError(f"'{name}' must be a tensor, got {type(value).__name__}")
        tensors.append(value)
    elif isinstance(tree[0], str):
        if not same_constant(tree[1].held, value):
            raise ValueError(f"'{name}' was saved as {tree[1].held!r}, got {value!r}")
    else:
        keys = range(len(tree[2])) if tree[1] is None else tree[1]
        kind = list | tuple if tree[1] is None else dict
        if not isinstance(value, kind) or len(value) != len(keys):
            wanted = f"a list of {len(keys)}" if tree[1] is None else f"a dict of {list(keys)}"
            raise TypeError(f"'{name}' must be {wanted}, got {value!r:.60}")
        for key, each in zip(keys, tree[2], strict=True):
            if tree[1] is not None and key not in value:
                raise TypeError(f"'{name}' lacks the key {key!r}")
            _take(each, value[key], f"{name}[{key!r}]", tensors)


class _Method:
    def __init__(self, layer: TranslatedLayer, name: str, stored: Mapping[str, Any]) -> None:
        self._layer, self.__name__ = layer, name
        self._trees = {key: from_json(tree) for key, tree in stored["arguments"]}
        self._required = set(stored.get("required", ()))
        self._is_flat = all(tree is LEAF for tree in self._trees.values())
        keys = set(layer._keys)
        variants = {mode: _cases_of(each, keys) for mode, each in stored["variants"].items()}
        only = next(iter(variants.values()))
        self._variants = variants.get("eval", only), variants.get("train", only)
        self._only = [
            cases[0] if len(cases) == 1 and isinstance(cases[0], _Variant) else None
            for cases in self._variants
        ]

    def variant(self, inputs: Sequence[Tensor] = ()) -> _Variant:
        cases, index = self._variants[self._layer.training], 0
        if len(cases) > 1:
            index = any(not each.stop_gradient for each in inputs) + 2 * (not is_grad_enabled())
        if isinstance(variant := cases[index], str):
            raise RuntimeError(variant)
        return variant

    def _inputs(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        given = dict(zip(self._trees, args, strict=False))
        if len(args) > len(given) or any(
            key in given or key not in self._trees for key in keywords
        ):
            raise TypeError(f"{self.__name__}: takes the arguments {list(self._trees)}, each once")
        given |= keywords
        tensors: list[Any] = []
        for name, tree in self._trees.items():
            if name in given:
                _take(tree, given[name], name, tensors)
            elif _count_leaves(tree) or name in self._required:
                raise TypeError(f"{self.__name__}: needs the argument '{name}'")
        return tensors

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        layer = self._layer
        if not layer._is_mode_checked[0]:
            layer._check_mode()
        is_plain = self._is_flat and not keywords and len(args) == len(self._trees)
        for each in args:
            is_plain = is_plain and type(each) is Tensor
        inputs = args if is_plain else self._inputs(args, keywords)
        variant = self._only[layer.training] or self.variant(inputs)
        state = variant.state_of(layer)
        first = state or inputs
        outputs = _C._run_program(variant.program, inputs, state, first[0] if first else None)
        if variant.rebound:
            for key, value in zip(variant.rebound, outputs[-len(variant.rebound) :], strict=True):
                setattr(*layer._owner_of(key), value)
        return outputs[0] if variant.tree is LEAF else unflatten_tree(variant.tree, iter(outputs))


class _LoadedLayer(Layer):
    """A loaded layer or a sublayer of one. They all share the list `_is_mode_checked`."""

    _is_mode_checked: list[bool]

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name == "training":
            self._is_mode_checked[0] = False


class _Part(_LoadedLayer):
    """A sublayer of a loaded layer. It only holds tensors, because the programs contain its ops."""

    def __init__(self, is_mode_checked: list[bool]) -> None:
        super().__init__("layer")
        self._is_mode_checked = is_mode_checked

    def _refuse_hook(self, *args: Any, **keywords: Any) -> NoReturn:
        raise RuntimeError(
            "a sublayer of a loaded layer is never called, so its hook would not run; hook the "
            "loaded layer, or the original before saving"
        )

    register_forward_pre_hook = register_forward_post_hook = register_forward_hook = _refuse_hook


class TranslatedLayer(_LoadedLayer):
    """The layer that `jit.load` returns, whose methods replay traced programs.

    It corresponds to PyTorch's `ScriptModule`. `forward` and the other saved methods take and
    return what the original's did, and its parameters and buffers have the original's keys. You can
    train it, copy it and save it again. `train()` and `eval()` work on the layer as a whole, and
    not on single sublayers. Get one from `jit.load`, and do not construct it yourself.

    Args:
        content: The parsed content of the saved JSON file.
        tensors: The saved tensors by key. The layer takes them out of this dict.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gs.jit.save(gs.nn.Linear(2, 1), f"{folder}/model", [gs.ones([1, 2])])
        ...     loaded = gs.jit.load(f"{folder}/model")
        >>> isinstance(loaded, gs.jit.TranslatedLayer), list(loaded.state_dict())
        (True, ['weight', 'bias'])
        >>> loaded.train()(gs.to_tensor([[3.0, 4.0]])).sum().backward()
        >>> loaded.weight.grad.tolist()
        [[3.0], [4.0]]
    """

    def __init__(self, content: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self._content, self._is_mode_checked = content, [False]
        self._keys = [key for facts in content["tensors"] for key in facts["keys"]]
        for facts in content["tensors"]:
            # One at a time, since a parameter is made as a copy.
            self._attach_tensor(facts, tensors.pop(facts["keys"][0]))
        self._add_methods()
        self.eval()

    def _add_methods(self) -> None:
        for name, stored in self._content["methods"].items():
            if name != "forward" and is_taken(Layer, name):
                raise ValueError(f"a method cannot be called '{name}'")
            vars(self)[name] = _Method(self, name, stored)

    def _attach_tensor(self, facts: Mapping[str, Any], tensor: Tensor) -> None:
        if facts["role"] == "parameter":
            tensor = Parameter(tensor, False)
            set_attributes(tensor, facts.get("attributes", {}))
        tensor.stop_gradient = facts["stop_gradient"]
        if facts["name"] is not None:
            tensor.name = facts["name"]
        for key in facts["keys"]:
            owner: Layer = self
            *path, name = key.split(".")
            for part in path:
                owner = vars(owner).get(part) or owner.add_sublayer(
                    part, _Part(self._is_mode_checked)
                )
            if isinstance(tensor, Parameter):
                owner.add_parameter(name, tensor)
            else:
                owner.register_buffer(name, tensor, facts["role"] == "buffer")

    def _check_mode(self) -> None:
        for name, each in self.named_sublayers():
            if isinstance(each, _Part) and each.training != self.training:
                raise RuntimeError(
                    f"a loaded layer trains or evaluates as a whole, and '{name}' is in the other "
                    "mode; set the modes of the original's sublayers before saving"
                )
        self._is_mode_checked[0] = True

    def _owner_of(self, key: str) -> tuple[Layer, str]:
        *path, name = key.split(".")
        owner = self
        for part in path:
            owner = getattr(owner, part)
        return owner, name

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        tensors = {key: getattr(*self._owner_of(key)) for key in self._keys}
        described = []
        for facts in self._content["tensors"]:
            tensor = tensors[facts["keys"][0]]
            stops = tensor.stop_gradient or not tensor.is_leaf
            described.append(facts | {"stop_gradient": stops, "attributes": attributes_of(tensor)})
        methods = self._content["methods"]
        return {"training": self.training, "tensors": described, "methods": methods}, tensors

    def __getstate__(self) -> object:
        return {key: value for key, value in vars(self).items() if not isinstance(value, _Method)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_is_mode_checked": [False]} | state)
        self._add_methods()

    def program(self, method_name: str = "forward") -> Program:
        """Returns the program of a saved method, for the mode that the layer is in.

        Args:
            method_name: The name of the method. A saved function is called "forward".

        Returns:
            A `static.Program`, whose ops `print` shows.
        """
        if method_name not in self._content["methods"]:
            saved = list(self._content["methods"])
            raise ValueError(f"program: there is no method {method_name!r} among {saved}")
        method = vars(self)[method_name]
        return Program._from_core(getattr(method, "dygraph_function", method).variant().program)


@explain_arguments("jit.load")
def load(path: Any) -> TranslatedLayer:
    """Reads a model that `jit.save` has traced. It needs none of the model's source.

    It never runs code from the files. If the model uses custom ops, call `load_ops` first. It
    cannot read TorchScript files, or Paddle's programs.

    Args:
        path: The prefix that `jit.save` was given, without `.json` or `.safetensors`.

    Returns:
        A `TranslatedLayer` with the saved methods. It is in evaluation mode, on the device from
        `set_device`, and can be trained.

    Examples:
        >>> import tempfile
        >>> import gradsmith as gs
        >>> from gradsmith.static import InputSpec
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gs.jit.save(lambda x: x / x.shape[0], f"{folder}/share", [InputSpec([None])])
        ...     share = gs.jit.load(f"{folder}/share")
        >>> share(gs.ones([4])).tolist()
        [0.25, 0.25, 0.25, 0.25]
    """
    from .._files.bundle import checked_prefix, explain_invalid_content, read_bundle

    prefix = checked_prefix("jit.load", path)
    content, tensors = read_bundle("jit.load", prefix, _C._get_device())
    with explain_invalid_content("jit.load", f"{prefix}.json"):
        if "methods" not in content:
            raise ValueError("it was written by static.save, and static.load reads it")
        return _C._unrecorded(lambda: TranslatedLayer(content, tensors))
