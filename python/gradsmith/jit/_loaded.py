"""The layer that `jit.load` makes of saved programs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import _C
from .._C import Tensor
from ..nn import _watch
from ..nn._layer import Layer
from ..nn._parameter import Parameter
from ..static._program import Program
from ._arguments import as_tensor
from ._attributes import attributes_of, set_attributes
from ._forms import LEAF, Form, filled, from_json, same_constant


def _count_leaves(form: Form) -> int:
    return int(form is LEAF) if isinstance(form[0], str) else sum(map(_count_leaves, form[2]))


class _Variant:
    """A method, as it ran in one mode."""

    def __init__(self, stored: Mapping[str, Any], keys: set[str]) -> None:
        import json

        self.program = _C._program_from_json(json.dumps(stored["program"]))
        self.form = from_json(stored["result"])
        self.rebound: list[str] = stored["rebound"]
        self.keys = [name for name, *_ in _C._describe_program(self.program)[1]]
        if missing := {*self.keys, *self.rebound} - keys:
            raise ValueError(f"the tensors {sorted(missing)} are missing")
        if len(stored["program"]["outputs"]) != _count_leaves(self.form) + len(self.rebound):
            raise ValueError("a method's outputs do not fit its result")
        # The layer's tensors, for as long as no layer changes.
        self.found: tuple[object, list[Tensor]] = None, []


def _take(form: Form, value: Any, name: str, tensors: list[Any]) -> None:
    if form is LEAF:
        if not isinstance(value := as_tensor(value), Tensor):
            raise TypeError(f"'{name}' must be a tensor, got {type(value).__name__}")
        tensors.append(value)
    elif isinstance(form[0], str):
        if not same_constant(form[1].held, value):
            raise ValueError(f"'{name}' was saved as {form[1].held!r}, got {value!r}")
    else:
        keys = range(len(form[2])) if form[1] is None else form[1]
        kind = list | tuple if form[1] is None else dict
        if not isinstance(value, kind) or len(value) != len(keys):
            wanted = f"a list of {len(keys)}" if form[1] is None else f"a dict of {list(keys)}"
            raise TypeError(f"'{name}' must be {wanted}, got {value!r:.60}")
        for key, each in zip(keys, form[2], strict=True):
            if form[1] is not None and key not in value:
                raise TypeError(f"'{name}' lacks the key {key!r}")
            _take(each, value[key], f"{name}[{key!r}]", tensors)


class _Method:
    def __init__(self, layer: TranslatedLayer, name: str, stored: Mapping[str, Any]) -> None:
        self._layer, self.__name__ = layer, name
        self._forms = {key: from_json(form) for key, form in stored["arguments"]}
        self._required = set(stored.get("required", ()))
        self._is_flat = all(form is LEAF for form in self._forms.values())
        variants = {
            mode: str(each["error"]) if "error" in each else _Variant(each, set(layer._keys))
            for mode, each in stored["variants"].items()
        }
        only = next(iter(variants.values()))
        self._variants = variants.get("eval", only), variants.get("train", only)

    def variant(self) -> _Variant:
        if isinstance(variant := self._variants[self._layer.training], str):
            raise RuntimeError(variant)
        return variant

    def _inputs(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        given = dict(zip(self._forms, args, strict=False))
        if len(args) > len(given) or any(
            key in given or key not in self._forms for key in keywords
        ):
            raise TypeError(f"{self.__name__}: takes the arguments {list(self._forms)}, each once")
        given |= keywords
        tensors: list[Any] = []
        for name, form in self._forms.items():
            if name in given:
                _take(form, given[name], name, tensors)
            elif _count_leaves(form) or name in self._required:
                raise TypeError(f"{self.__name__}: needs the argument '{name}'")
        return tensors

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        layer, variant = self._layer, self.variant()
        if _watch.watchers:
            for watch in tuple(_watch.watchers):
                watch(layer)
        is_plain = self._is_flat and not keywords and len(args) == len(self._forms)
        for each in args:
            is_plain = is_plain and type(each) is Tensor
        inputs = args if is_plain else self._inputs(args, keywords)
        epoch, state = variant.found
        if epoch is not _watch.epoch:
            state = [getattr(*layer._home_of(key)) for key in variant.keys]
            variant.found = _watch.epoch, state
        first = state or inputs
        outputs = _C._run_program(variant.program, inputs, state, first[0] if first else None)
        if variant.rebound:
            for key, value in zip(variant.rebound, outputs[-len(variant.rebound) :], strict=True):
                setattr(*layer._home_of(key), value)
        return outputs[0] if variant.form is LEAF else filled(variant.form, iter(outputs))


class TranslatedLayer(Layer):
    """A layer whose methods replay saved programs, with the original's keys for its tensors."""

    def __init__(self, content: Mapping[str, Any], tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self._content = content
        self._keys = [key for facts in content["tensors"] for key in facts["keys"]]
        for facts in content["tensors"]:
            # One at a time, since a parameter is made as a copy.
            self._place_tensor(facts, tensors.pop(facts["keys"][0]))
        self._add_methods()
        self.train(content["training"])

    def _add_methods(self) -> None:
        for name, stored in self._content["methods"].items():
            if name != "forward" and hasattr(Layer, name):
                raise ValueError(f"a method cannot be called '{name}'")
            vars(self)[name] = _Method(self, name, stored)

    def _place_tensor(self, facts: Mapping[str, Any], tensor: Tensor) -> None:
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
                owner = vars(owner).get(part) or owner.add_sublayer(part, Layer())
            if isinstance(tensor, Parameter):
                owner.add_parameter(name, tensor)
            else:
                owner.register_buffer(name, tensor, facts["role"] == "buffer")

    def _home_of(self, key: str) -> tuple[Layer, str]:
        *path, name = key.split(".")
        owner = self
        for part in path:
            owner = getattr(owner, part)
        return owner, name

    def _stored(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        tensors = {key: getattr(*self._home_of(key)) for key in self._keys}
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
        vars(self).update(state)
        self._add_methods()

    def program(self, method_name: str = "forward") -> Program:
        """That of a method, for the present mode."""
        if method_name not in self._content["methods"]:
            saved = list(self._content["methods"])
            raise ValueError(f"program: there is no method {method_name!r} among {saved}")
        method = vars(self)[method_name]
        return Program._around(getattr(method, "dygraph_function", method).variant().program)


def load(path: Any) -> TranslatedLayer:
    """Reads what `jit.save` wrote, onto the place of `set_device`. It runs no code from the files.

    The layer has the saved methods, is in the mode that the original was in, and can be trained.
    """
    from .._files.bundle import checked_prefix, read_bundle, reading

    prefix = checked_prefix("jit.load", path)
    content, tensors = read_bundle("jit.load", prefix, _C._get_device())
    with reading("jit.load", f"{prefix}.json"):
        if "methods" not in content:
            raise ValueError("it was written by static.save, and static.load reads it")
        return _C._unrecorded(lambda: TranslatedLayer(content, tensors))
