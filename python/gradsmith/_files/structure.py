"""The nesting of a saved object and its values that are not tensors, as JSON.

None, bools, strings, finite floats and ints of up to 53 bits stand for themselves. Anything else
is a list that starts with a tag.
"""

from __future__ import annotations

import base64
import json
import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

from .. import _dtype
from .._C import Tensor
from .._element_count import ElementCount
from ..nn._parameter import Parameter
from .outline import MAX_DEPTH, UNSIGNED, LazyObject, LazyTensor
from .text_readers import TEXT_READERS
from .visitor import SaveVisitor, is_array, is_numpy_scalar

_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, Any] = {"dict": dict, "ordered_dict": OrderedDict}


def _is_valid_name(name: str) -> bool:
    return name != "__metadata__" and name.encode(errors="replace").decode() == name


class Encoder(SaveVisitor):
    def __init__(self, obj: object) -> None:
        super().__init__()
        # By the name in the file: the tensor, and the dtype of the value that it stands for.
        self.tensors: dict[str, tuple[Tensor, str]] = {}
        # The name in the file, by each later key of a state dict that holds the same tensor.
        self.tied: dict[str, str] = {}
        self._attributes: dict[str, dict[str, object]] = {}
        # It keeps the values alive too, so that no other object can reuse their ids.
        self._names: dict[int, tuple[str, object]] = {}
        self._top_keys = set(obj) if isinstance(obj, Mapping) else set()
        structure = {"value": self._encode(obj), "tensors": self._attributes}
        self.text = json.dumps(structure, separators=(",", ":"), allow_nan=False)

    def _fresh_name(self) -> str:
        """Returns an unused name for the current tensor, which is its dotted path if possible.

        If two paths have the same spelling, a key of the outermost dict keeps the name.
        """
        path = ".".join(map(str, self.path)) if self.path else "tensor"
        is_top_key = self.path == [path]
        name, number = path, len(self.tensors)
        while (
            name in self.tensors
            or not _is_valid_name(name)
            or (name in self._top_keys and not (is_top_key and name == path))
        ):
            number += 1
            name = f"{path.encode(errors='replace').decode()}#{number}"
        return name

    def _encode_elements(self, value: Any) -> list[object]:
        if id(value) not in self._names:
            name = self._fresh_name()
            self._names[id(value)] = name, value
            self.tensors[name] = self.as_tensor(value), self.dtype_of(value)
            attributes: dict[str, object] = {}
            if not isinstance(value, Tensor):
                attributes["array"] = True
            else:
                if isinstance(own_name := vars(value).get("name"), str):
                    attributes["name"] = own_name
                if not value.stop_gradient:
                    attributes["stop_gradient"] = False
                if isinstance(value, Parameter):
                    attributes["parameter"] = True
            if attributes:
                self._attributes[name] = attributes
        elif len(self.path) == 1 and isinstance(key := self.path[0], str) and _is_valid_name(key):
            self.tied[key] = self._names[id(value)][0]
        return ["tensor", self._names[id(value)][0]]

    def _encode_mapping(self, value: Mapping[object, object]) -> list[object]:
        node: list[object] = ["ordered_dict" if isinstance(value, OrderedDict) else "dict"]
        with self.inside(len(value)):
            for key, item in value.items():
                self.path[-1] = key
                self.check_key(key)
                node += self._encode(key), self._encode(item)
        return node

    def _encode_sequence(self, tag: str, value: Any) -> list[object]:
        node: list[object] = [tag]
        if isinstance(value, set | frozenset):
            self.check_key(frozenset(value))
        with self.inside(len(value)):
            for self.path[-1], item in enumerate(value):
                node.append(self._encode(item))
        return node

    def _encode(self, value: Any) -> object:
        kind = type(value)
        if value is None or kind is bool or kind is str:
            return value
        if kind is int or kind is ElementCount:
            return value if abs(value) <= 2**53 else ["int", hex(value)]
        if kind is float:
            return value if math.isfinite(value) else ["float", repr(value)]
        if isinstance(value, Tensor) or is_array(value):
            return self._encode_elements(value)
        if callable(getattr(kind, "_stored_text", None)):
            return ["text", *value._stored_text()]
        if isinstance(value, Mapping):
            return self._encode_mapping(value)
        for tag, container in _SEQUENCES.items():
            if isinstance(value, container):
                return self._encode_sequence(tag, value)
        if kind is bytes:
            return ["bytes", base64.b64encode(value).decode()]
        if kind is complex:
            return ["complex", repr(value.real), repr(value.imag)]
        if kind is _dtype.dtype:
            return ["dtype", value.name]
        if is_numpy_scalar(value):
            if isinstance(value, str):
                return str(value)
            return ["scalar", self.dtype_of(value), value.tobytes().hex()]
        raise self.unsupported_type_error(value)


def _scalar(dtype: str, digits: str) -> object:
    import numpy

    element = dtype if dtype in UNSIGNED else _dtype.dtype(dtype)._numpy()
    (value,) = numpy.frombuffer(bytes.fromhex(digits), element)
    return value


_LEAVES: dict[str, Callable[..., object]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "complex": lambda real, imaginary: complex(float(real), float(imaginary)),
    "bytes": lambda text: base64.b64decode(text, validate=True),
    "dtype": _dtype.dtype,
    "scalar": _scalar,
}


def _parse_text(kind: str, text: str, file_name: str) -> object:
    if kind not in TEXT_READERS:
        raise ValueError(f"load: {file_name} holds a {kind!r}, which this gradsmith cannot read")
    try:
        return TEXT_READERS[kind](text)
    except ValueError as error:
        raise ValueError(f"load: {file_name}: {error}") from None


def _hashable(items: list[object]) -> list[object]:
    """Checks that keys or set members hold no lazy value, since only values are materialized."""
    for item in items:
        if isinstance(item, LazyTensor | LazyObject):
            raise TypeError(item)
        if isinstance(item, tuple):
            _hashable(list(item))
    return items


def _apply_attributes(lazy: LazyTensor, attributes: dict[str, Any]) -> None:
    lazy.is_array = attributes.get("array", False)
    lazy.name = attributes.get("name")
    lazy.stop_gradient = attributes.get("stop_gradient", True)
    lazy.is_parameter = attributes.get("parameter", False)
    flags = lazy.is_array, lazy.stop_gradient, lazy.is_parameter
    if not (isinstance(lazy.name, str | None) and all(isinstance(x, bool) for x in flags)):
        raise TypeError(attributes)
    if not (lazy.stop_gradient or "float" in lazy.dtype):
        raise ValueError(attributes)


def decode(text: str, tensors: Mapping[str, LazyTensor], file_name: str) -> object:
    """Parses a structure into an outline, and sets the stored attributes on `tensors`."""

    def value_of(node: Any, depth: int) -> object:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case ["tensor", name]:
                return tensors[name]
            case ["text", str(kind), str(stored)]:
                return LazyObject(lambda: _parse_text(kind, stored, file_name))
            case [tag, *parts] if tag in _LEAVES:
                return _LEAVES[tag](*parts)
            case [tag, *parts] if depth < MAX_DEPTH:
                items = [value_of(part, depth + 1) for part in parts]
                if tag in _MAPPINGS:
                    return _MAPPINGS[tag](zip(_hashable(items[::2]), items[1::2], strict=True))
                return _SEQUENCES[tag](items if tag in ("list", "tuple") else _hashable(items))
        raise ValueError(node)

    try:
        structure = json.loads(text)
        for name, attributes in structure["tensors"].items():
            _apply_attributes(tensors[name], attributes)
        return value_of(structure["value"], 0)
    except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
        raise ValueError(
            f"load: {file_name} is damaged: its structure is invalid, "
            f"or nested more than {MAX_DEPTH} deep"
        ) from None
