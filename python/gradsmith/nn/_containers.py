"""Layers that hold other layers, or parameters, in order or by name."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, ClassVar, Generic, Self, TypeVar, overload

from ._layer import Layer
from ._parameter import Parameter

Member = TypeVar("Member", bound=Layer | Parameter)


def _fingerprint(container: Layer) -> tuple[int, int]:
    """Returns a value that changes when the attributes change behind the index's back.

    That includes a recording, during which `vars(container)` is a thread-local copy.
    """
    return id(vars(container)), len(vars(container))


class _Index:
    """The names of a container's items in order, so that no look-up reads all its attributes."""

    def __init__(self, names: Iterable[str], stamp: tuple[int, int]) -> None:
        self.names: list[str] = []
        # Whether each name that is a number is known to be that of its position.
        self.is_numbered = True
        self.stamp = stamp
        for name in names:
            self.append(name)

    def append(self, name: str) -> None:
        self.is_numbered &= not name.isdecimal() or name == str(len(self.names))
        self.names.append(name)

    def remove(self, name: str) -> None:
        if name == self.names[-1]:
            self.names.pop()
        else:
            self.names.remove(name)
            self.is_numbered = False
        self.is_numbered |= not self.names


class _Container(Layer, Generic[Member]):
    """The base of the containers, whose items are the attributes that are instances of `_kind`."""

    # A slot, because the index is no state of the layer: a copy makes its own.
    __slots__ = ("__index",)
    __index: _Index | None
    _kind: ClassVar[type[Any]] = Layer

    def _indexed(self) -> _Index:
        index: _Index | None = getattr(self, "_Container__index", None)
        if index is None or index.stamp != _fingerprint(self):
            self._keep_index(index := _Index(self._entries(), _fingerprint(self)))
        return index

    def _keep_index(self, index: _Index | None) -> None:
        super(Layer, self).__setattr__("_Container__index", index)

    def __setattr__(self, name: str, value: object) -> None:
        index, is_new, was_item = self._indexed(), name not in vars(self), self._has(name)
        super().__setattr__(name, value)
        index.stamp = _fingerprint(self)
        if self._has(name) == was_item:
            return
        if is_new:
            index.append(name)
        else:
            self._keep_index(None)

    def __delattr__(self, name: str) -> None:
        index, was_item = self._indexed(), self._has(name)
        super().__delattr__(name)
        index.stamp = _fingerprint(self)
        if was_item:
            index.remove(name)

    def __getstate__(self) -> object:
        state = super().__getstate__()
        if not isinstance(state, tuple):
            return state
        attributes, slots = state
        slots.pop("_Container__index", None)
        return state if slots else attributes

    def _has(self, name: object) -> bool:
        return isinstance(name, str) and isinstance(vars(self).get(name), self._kind)

    def _item(self, name: str) -> Member:
        if not self._has(name):
            raise KeyError(name)
        member: Member = vars(self)[name]
        return member

    def _entries(self) -> dict[str, Member]:
        return {name: each for name, each in vars(self).items() if isinstance(each, self._kind)}

    def __len__(self) -> int:
        return len(self._indexed().names)

    def _check_members(self, members: Iterable[object]) -> None:
        for member in members:
            if not isinstance(member, self._kind):
                raise TypeError(
                    f"{type(self).__name__}: an item must be a {self._kind.__name__}, "
                    f"got {member!r}"
                )


class _SequenceContainer(_Container[Member]):
    def __iter__(self) -> Iterator[Member]:
        return iter(self._entries().values())

    def __contains__(self, member: object) -> bool:
        return any(each is member for each in self)

    @overload
    def __getitem__(self, key: int | str) -> Member: ...
    @overload
    def __getitem__(self, key: slice) -> _SequenceContainer[Member]: ...
    def __getitem__(self, key: int | str | slice) -> Member | _SequenceContainer[Member]:
        if isinstance(key, slice):
            return self._part(self._items_in(key))
        return self._item(self._name_at(key))

    def _items_in(self, positions: slice) -> list[tuple[str, Member]]:
        return [(name, self._item(name)) for name in self._indexed().names[positions]]

    def _name_at(self, key: int | str) -> str:
        if isinstance(key, str):
            return key
        names = self._indexed().names
        if not -len(names) <= key < len(names):
            raise IndexError(
                f"{type(self).__name__}: index {key} is out of range for {len(names)} items"
            )
        return names[key]

    def _part(self, members: list[tuple[str, Member]]) -> _SequenceContainer[Member]:
        """Makes a slice as a plain container, since a subclass may need other arguments."""
        raise NotImplementedError

    def __setitem__(self, key: int | str, member: Member) -> None:
        self._check_members([member])
        self._add(self._name_at(key), member)

    def __delitem__(self, key: int | str | slice) -> None:
        names = self._indexed().names
        if isinstance(key, slice):
            positions = range(len(names))[key]
        else:
            self._item(self._name_at(key))
            first = names.index(key) if isinstance(key, str) else range(len(names))[key]
            positions = range(first, first + 1)
        start = min(positions, default=len(names))
        following = enumerate(self._items_in(slice(start, None)), start)
        self._arrange(start, [item for position, item in following if position not in positions])

    def _arrange(self, start: int, members: list[tuple[str, Member]]) -> None:
        """Replaces the items from `start` on, and renumbers those whose names are numbers."""
        if not self._indexed().is_numbered:
            start, members = 0, self._items_in(slice(start)) + members
        for name in reversed(self._indexed().names[start:]):
            delattr(self, name)
        for position, (name, member) in enumerate(members, start):
            setattr(self, str(position) if name.isdecimal() else name, member)

    def append(self, sublayer: Member) -> Self:
        """Adds an item at the end.

        Args:
            sublayer: The layer to add.

        Returns:
            This container.

        Examples:
            >>> from gradsmith import nn
            >>> len(nn.Sequential(nn.ReLU()).append(nn.Tanh()))
            2
        """
        return self.extend([sublayer])

    def extend(self, sublayers: Iterable[Member]) -> Self:
        """Adds several items at the end.

        Args:
            sublayers: The layers to add, or for a `ParameterList` the parameters.

        Returns:
            This container.

        Examples:
            >>> from gradsmith import nn
            >>> list(nn.LayerList().extend([nn.ReLU(), nn.Tanh()]))
            [ReLU(), Tanh()]
        """
        self._check_members(members := list(sublayers))
        number = len(self)
        for member in members:
            while str(number) in vars(self):
                number += 1
            self._add(str(number), member)
        return self

    def __iadd__(self, sublayers: Iterable[Member]) -> Self:
        return self.extend(sublayers)

    def __add__(self, sublayers: Iterable[Member]) -> _SequenceContainer[Member]:
        return self[:].extend(sublayers)

    def insert(self, index: int, sublayer: Member) -> Self:
        """Inserts an item, and renumbers those after it, which changes their `state_dict` keys.

        Args:
            index: The position of the item before which to insert, or the length to append.
            sublayer: The layer to insert, or for a `ParameterList` the parameter.

        Returns:
            This container.

        Examples:
            >>> from gradsmith import nn
            >>> list(nn.Sequential(nn.ReLU()).insert(0, nn.Tanh()))
            [Tanh(), ReLU()]
        """
        self._check_members([sublayer])
        if index != len(self):
            self._name_at(index)
            index = range(len(self))[index]
        self._arrange(index, [("0", sublayer), *self._items_in(slice(index, None))])
        return self

    def pop(self, key: int | str = -1) -> Member:
        """Removes an item, and renumbers those after it, which changes their `state_dict` keys.

        Args:
            key: The item's position or name.

        Returns:
            The item.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Sequential(nn.ReLU(), nn.Tanh()).pop()
            Tanh()
        """
        member = self[key]
        del self[key]
        return member


class LayerList(_SequenceContainer[Layer]):
    """A list of layers that registers them as sublayers, which a plain list does not.

    It supports indexing, slicing, iteration, `len`, `del` and `+`, and has no `forward`. It is also
    available under PyTorch's name, `nn.ModuleList`.

    Args:
        sublayers: The initial layers. None means an empty list.

    Examples:
        >>> from gradsmith import nn
        >>> layers = nn.LayerList(nn.Linear(2, 2) for _ in range(2))
        >>> list(layers.state_dict())
        ['0.weight', '0.bias', '1.weight', '1.bias']
    """

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def _part(self, members: list[tuple[str, Layer]]) -> LayerList:
        return LayerList(layer for _, layer in members)


class ParameterList(_SequenceContainer[Parameter]):
    """A list of parameters that registers them with the layer, which a plain list does not.

    It supports indexing, slicing, iteration, `len`, `del` and `+`.

    Args:
        parameters: The initial `Parameter`s. None means an empty list.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> gains = nn.ParameterList(nn.Parameter(gs.ones([n])) for n in (2, 3))
        >>> [p.shape for p in gains.parameters()]
        [[2], [3]]
    """

    _kind = Parameter

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    def _part(self, members: list[tuple[str, Parameter]]) -> ParameterList:
        return ParameterList(parameter for _, parameter in members)

    def append(self, parameter: Parameter) -> Self:
        """Adds a parameter at the end.

        Args:
            parameter: The `Parameter` to add.

        Returns:
            This list.
        """
        return self.extend([parameter])


class Sequential(_SequenceContainer[Layer]):
    """A chain of layers, each of which is called on the result of the one before.

    It supports what a `LayerList` does, and indexing by name.

    Args:
        *layers: The layers in order. Each argument is a layer, which is named by its position, a
            `(name, layer)` pair, or a dict of layers by name.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), ("head", nn.Linear(8, 2)))
        >>> model(gs.ones([5, 4])).shape, model["head"] is model[-1]
        ([5, 2], True)
    """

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
        """Calls the layers in order.

        Args:
            input: The one argument of the first layer.

        Returns:
            The result of the last layer, or `input` if there are no layers.
        """
        for layer in self.__dict__.values():
            if isinstance(layer, Layer):
                input = layer(input)
        return input


class _MappingContainer(_Container[Member]):
    def __getitem__(self, key: str) -> Member:
        return self._item(key)

    def __setitem__(self, key: str, member: Member) -> None:
        self.update({key: member})

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __contains__(self, key: object) -> bool:
        return self._has(key)

    def keys(self) -> KeysView[str]:
        """Returns a view of the names, in the order of insertion."""
        return KeysView(self)

    def values(self) -> ValuesView[Member]:
        """Returns the items, in the order of insertion."""
        return self._entries().values()

    def items(self) -> ItemsView[str, Member]:
        """Returns the `(name, item)` pairs, in the order of insertion."""
        return self._entries().items()

    def pop(self, key: str) -> Member:
        """Removes an item, and raises `KeyError` if there is none.

        Args:
            key: The item's name.

        Returns:
            The item.
        """
        member = self[key]
        delattr(self, key)
        return member

    def clear(self) -> None:
        """Removes all items."""
        for key in self:
            delattr(self, key)

    def update(self, members: Mapping[str, Member] | Iterable[tuple[str, Member]]) -> None:
        """Adds or replaces items. If one of them is refused, nothing changes.

        Args:
            members: A dict of items by name, or `(name, item)` pairs.
        """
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


class LayerDict(_MappingContainer[Layer]):
    """A dict of layers that registers them as sublayers, which a plain dict does not.

    It keeps the order of insertion, and has no `forward`. A key is a string, and cannot be the name
    of a method such as `keys`. It is also available under PyTorch's name, `nn.ModuleDict`.

    Args:
        sublayers: The initial layers, as a dict or as `(name, layer)` pairs.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> heads = nn.LayerDict({"color": nn.Linear(4, 3), "size": nn.Linear(4, 1)})
        >>> {name: head(gs.ones([4])).shape for name, head in heads.items()}
        {'color': [3], 'size': [1]}
    """

    def __init__(
        self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)


class ParameterDict(_MappingContainer[Parameter]):
    """A dict of parameters that registers them with the layer, which a plain dict does not.

    It keeps the order of insertion. A key is a string, and cannot be the name of a method such as
    `keys`.

    Args:
        parameters: The initial `Parameter`s, as a dict or as `(name, parameter)` pairs.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> list(nn.ParameterDict({"gain": nn.Parameter(gs.ones([2]))}).state_dict())
        ['gain']
    """

    _kind = Parameter

    def __init__(
        self, parameters: Mapping[str, Parameter] | Iterable[tuple[str, Parameter]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)
