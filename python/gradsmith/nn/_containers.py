"""Layers that hold other layers in order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self, overload

from ._layer import Layer


class _Ordered(Layer):
    def __len__(self) -> int:
        return len(self._members())

    def __iter__(self) -> Iterator[Layer]:
        return (layer for _, layer in self._members())

    @overload
    def __getitem__(self, key: int | str) -> Layer: ...
    @overload
    def __getitem__(self, key: slice) -> _Ordered: ...
    def __getitem__(self, key: int | str | slice) -> Layer:
        if isinstance(key, str):
            return dict(self._members())[key]
        if isinstance(key, slice):
            return self._part(self._members()[key])
        return list(self)[key]

    def _part(self, members: list[tuple[str, Layer]]) -> _Ordered:
        """A slice is a plain container, since a subclass's constructor may need arguments."""
        return LayerList(layer for _, layer in members)

    def __setitem__(self, index: int, layer: Layer) -> None:
        self.add_sublayer(self._members()[index][0], layer)

    def append(self, sublayer: Layer) -> Self:
        number = len(self)
        while str(number) in vars(self):
            number += 1
        self.add_sublayer(str(number), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> Self:
        for layer in list(sublayers):
            self.append(layer)
        return self


class LayerList(_Ordered):
    """A list whose layers count as sublayers, which those in a plain list do not."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(sublayers or ())


class Sequential(_Ordered):
    """Calls each layer on the result of the one before. Takes layers or (name, layer) pairs."""

    def __init__(self, *layers: Layer | tuple[str, Layer] | Mapping[str, Layer]) -> None:
        super().__init__()
        for item in layers:
            if not isinstance(item, tuple | Mapping):
                self.append(item)
                continue
            if isinstance(item, tuple) and (len(item) != 2 or not isinstance(item[0], str)):
                raise TypeError(f"Sequential: a tuple must be a name and a Layer, got {item!r}")
            for name, layer in [item] if isinstance(item, tuple) else item.items():
                if name in vars(self):
                    raise ValueError(f"Sequential: the name {name!r} is used twice")
                self.add_sublayer(name, layer)

    def _part(self, members: list[tuple[str, Layer]]) -> Sequential:
        return Sequential(*members)

    def forward(self, input: Any) -> Any:
        for layer in self.__dict__.values():
            if isinstance(layer, Layer):
                input = layer(input)
        return input
