"""Layers that hold other layers, or parameters, in order or by name."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from ._layer import Layer
from ._parameter import Parameter

Member = TypeVar("Member", bound=Layer | Parameter)


class _Container(Layer, Generic[Member]):
    _kind: ClassVar[type[Any]] = Layer

    def _entries(self) -> dict[str, Member]:
        return {name: each for name, each in vars(self).items() if isinstance(each, self._kind)}

    def __len__(self) -> int:
        return len(self._entries())

    def _check_members(self, members: Iterable[object]) -> None:
        for member in members:
            if not isinstance(member, self._kind):
                raise TypeError(
                    f"{type(self).__name__}: an item must be a {self._kind.__name__}, "
                    f"got {member!r}"
                )


class _Ordered(_Container[Member]):
    def __iter__(self) -> Iterator[Member]:
        return iter(self._entries().values())

    def __contains__(self, member: object) -> bool:
        return any(each is member for each in self)

    @overload
    def __getitem__(self, key: int | str) -> Member: ...
    @overload
    def __getitem__(self, key: slice) -> _Ordered[Member]: ...
    def __getitem__(self, key: int | str | slice) -> Member | _Ordered[Member]:
        if isinstance(key, slice):
            return self._part(list(self._entries().items())[key])
        return self._entries()[self._name_at(key)]

    def _name_at(self, key: int | str) -> str:
        if isinstance(key, str):
            return key
        names = list(self._entries())
        if not -len(names) <= key < len(names):
            raise IndexError(
                f"{type(self).__name__}: index {key} is out of range for {len(names)} items"
            )
        return names[key]

    def _part(self, members: list[tuple[str, Member]]) -> _Ordered[Member]:
        """A slice is a plain container, since a subclass's constructor may need arguments."""
        raise NotImplementedError

    def __setitem__(self, key: int | str, member: Member) -> None:
        self._check_members([member])
        self._add(self._name_at(key), member)

    def __delitem__(self, key: int | str | slice) -> None:
        entries = self._entries()
        for name in list(entries)[key] if isinstance(key, slice) else [self._name_at(key)]:
            del entries[name]
        self._arrange(list(entries.items()))

    def _arrange(self, members: list[tuple[str, Member]]) -> None:
        """A member that has a number for a name gets that of its position."""
        for name in self._entries():
            delattr(self, name)
        for position, (name, member) in enumerate(members):
            setattr(self, str(position) if name.isdecimal() else name, member)

    def append(self, sublayer: Member) -> Self:
        return self.extend([sublayer])

    def extend(self, sublayers: Iterable[Member]) -> Self:
        self._check_members(members := list(sublayers))
        number = len(self)
        for member in members:
            while str(number) in vars(self):
                number += 1
            self._add(str(number), member)
        return self

    def __iadd__(self, sublayers: Iterable[Member]) -> Self:
        return self.extend(sublayers)

    def __add__(self, sublayers: Iterable[Member]) -> _Ordered[Member]:
        return self[:].extend(sublayers)

    def insert(self, index: int, sublayer: Member) -> Self:
        """Puts it before the item at `index`, and renumbers those that follow."""
        self._check_members([sublayer])
        members = list(self._entries().items())
        if index != len(members):
            self._name_at(index)
        members.insert(index, ("0", sublayer))
        self._arrange(members)
        return self

    def pop(self, key: int | str = -1) -> Member:
        """Removes and returns an item, and renumbers those that follow."""
        member = self[key]
        del self[key]
        return member


class LayerList(_Ordered[Layer]):
    """A list whose layers count as sublayers, which those in a plain list do not."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def _part(self, members: list[tuple[str, Layer]]) -> LayerList:
        return LayerList(layer for _, layer in members)


class ParameterList(_Ordered[Parameter]):
    """A list whose parameters count as the layer's, which those in a plain list do not."""

    _kind = Parameter

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    def _part(self, members: list[tuple[str, Parameter]]) -> ParameterList:
        return ParameterList(parameter for _, parameter in members)

    def append(self, parameter: Parameter) -> Self:
        return self.extend([parameter])


class Sequential(_Ordered[Layer]):
    """Calls each layer on the result of the one before. Takes layers or (name, layer) pairs."""

    def __init__(self, *layers: Layer | tuple[str, Layer] | Mapping[str, Layer]) -> None:
        super().__init__()
        for item in layers:
            if isinstance(item, list) and item and isinstance(item[0], str):
                item = tuple(item)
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


class _Named(_Container[Member]):
    def __getitem__(self, key: str) -> Member:
        return self._entries()[key]

    def __setitem__(self, key: str, member: Member) -> None:
        self.update({key: member})

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __contains__(self, key: object) -> bool:
        return key in self._entries()

    def keys(self) -> KeysView[str]:
        return self._entries().keys()

    def values(self) -> ValuesView[Member]:
        return self._entries().values()

    def items(self) -> ItemsView[str, Member]:
        return self._entries().items()

    def pop(self, key: str) -> Member:
        member = self[key]
        delattr(self, key)
        return member

    def clear(self) -> None:
        for key in self:
            delattr(self, key)

    def update(self, members: Mapping[str, Member] | Iterable[tuple[str, Member]]) -> None:
        """Adds or replaces the items of a dict, or of (name, item) pairs: all or none."""
        try:
            entries = dict(members)
        except (TypeError, ValueError):
            raise TypeError(
                f"{type(self).__name__}: takes a dict or (name, item) pairs, got {members!r}"
            ) from None
        self._check_members(entries.values())
        for name in entries:
            self._check_name(name)
        for name, member in entries.items():
            setattr(self, name, member)


class LayerDict(_Named[Layer]):
    """A dict whose layers count as sublayers, in the order in which they were added."""

    def __init__(
        self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)


class ParameterDict(_Named[Parameter]):
    """A dict whose parameters count as the layer's, in the order in which they were added."""

    _kind = Parameter

    def __init__(
        self, parameters: Mapping[str, Parameter] | Iterable[tuple[str, Parameter]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
