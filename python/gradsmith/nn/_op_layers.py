"""The base of the layers that call one op with fixed settings."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from .._C import Tensor
from .._hints import keyword_hints
from ._layer import Layer
from ._parameter import Parameter

if TYPE_CHECKING:
    from inspect import Signature


@cache
def _signature(
    op: Callable[..., Any], inputs: int, takes: tuple[str, ...] | None
) -> tuple[Signature, Signature]:
    """Returns the op's signature without its inputs, and that of the layer's constructor."""
    import inspect

    whole = inspect.signature(op)
    rest = dict(list(whole.parameters.items())[inputs:])
    taken = rest.values() if takes is None else [rest[name] for name in (*takes, "name")]
    return whole.replace(parameters=list(rest.values())), whole.replace(parameters=list(taken))


class _LazySignature:
    """The constructor's signature for `help`.

    It is made on demand, as `inspect` is slow to import.
    """

    def __get__(self, layer: object, owner: type[OpLayer]) -> Signature | None:
        if layer is None and hasattr(owner, "_op") and owner.__init__ is OpLayer.__init__:
            return _signature(owner._op, owner._inputs, owner._takes)[1]
        return None


class OpLayer(Layer):
    """A layer that calls one op. Its constructor takes the op's other arguments and defaults.

    `takes` lists them where Paddle's layer has fewer or another order, and `fixed` sets others.
    Each is an attribute, which may be assigned to later.
    """

    _op: ClassVar[Callable[..., Tensor]]
    _inputs: ClassVar[int]
    _takes: ClassVar[tuple[str, ...] | None]
    _fixed: ClassVar[Mapping[str, object]]
    _positions: Mapping[str, int] = {}
    __signature__ = _LazySignature()

    def __init_subclass__(
        cls,
        op: Callable[..., Any] | None = None,
        takes: Sequence[str] | None = None,
        fixed: Mapping[str, object] | None = None,
    ) -> None:
        super().__init_subclass__()
        if op is not None:
            cls._op, cls._takes, cls._fixed = (
                op,
                None if takes is None else tuple(takes),
                fixed or {},
            )

    def __init__(self, *settings: object, **named: object) -> None:
        super().__init__()
        of_op, of_layer = _signature(self._op, self._inputs, self._takes)
        try:
            given = of_layer.bind(*settings, **named).arguments
        except TypeError as error:
            kind = type(self).__name__
            hints = "\n".join(keyword_hints(kind, of_layer, named, "Layer"))
            raise TypeError(hints or f"{kind}: {error}; it takes {of_layer}") from None
        for value, parameter in zip(settings, of_layer.parameters.values(), strict=False):
            # Such as PyTorch's `SELU(True)`, where the argument in that position is `inplace`.
            kinds = {type(value), type(parameter.default)}
            if kinds in ({bool, int}, {bool, float}):
                raise TypeError(
                    f"{type(self).__name__}: got {value!r} in the position of '{parameter.name}', "
                    f"which is of type {type(parameter.default).__name__}; it takes {of_layer}"
                )
        if not isinstance(name := given.pop("name", None), str | None):
            raise TypeError(f"{type(self).__name__}: 'name' must be a str, got {name!r}")
        bound = of_op.bind(**given, **self._fixed)
        bound.apply_defaults()
        self._shown, self._settings = list(given), bound.args
        for position, (key, value) in enumerate(zip(bound.arguments, bound.args, strict=False)):
            if key in of_layer.parameters:
                if isinstance(value, Tensor) and not isinstance(value, Parameter):
                    self.register_buffer(key, value, persistable=False)
                setattr(self, key, value)
                self._positions = {**self._positions, key: position}

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if (at := self._positions.get(name)) is not None:
            self._settings = (*self._settings[:at], value, *self._settings[at + 1 :])
            self._shown = list(dict.fromkeys([*self._shown, name]))

    def extra_repr(self) -> str:
        return ", ".join(f"{key}={getattr(self, key)!r}" for key in self._shown)


class UnaryOpLayer(OpLayer):
    _inputs = 1

    def forward(self, x: Tensor) -> Tensor:
        return self._op(x, *self._settings)
