"""The base class of models and their parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from reprlib import recursive_repr
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar, overload

from .. import _C
from .._C import Tensor
from .._place import Place, device_of, from_device
from .._unique_names import numbered, snake_case
from ..autograd._hidden_tensors import PARTS_BY_TYPE
from ._conversion import Convertible, convert
from ._errors import name_layer
from ._hooks import ForwardHook, call_with_hooks
from ._param_attr import Attr, GivenAttr, as_param_attr, make_parameter
from ._parameter import Parameter
from ._pytorch.hints import with_keyword_hints
from ._pytorch.methods import PyTorchMethods
from ._state_dict.loading import by_own_name, load_state, mark_buffer
from .initializer import Initializer

AnyLayer = TypeVar("AnyLayer", bound="Layer")
OptionalLayer = TypeVar("OptionalLayer", bound="Layer | None")
OptionalParameter = TypeVar("OptionalParameter", bound=Parameter | None)
AnyTensor = TypeVar("AnyTensor", bound=Tensor)

if TYPE_CHECKING:
    Arguments = ParamSpec("Arguments")
    Result = TypeVar("Result", covariant=True)

    class _HasForward(Protocol[Arguments, Result]):
        """As the type of `self`, it gives `__call__` the signature of the subclass's `forward`."""

        def forward(self, *inputs: Arguments.args, **keywords: Arguments.kwargs) -> Result: ...


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def is_taken(layer_class: type, name: str) -> bool:
    """Whether a member with this name would hide an attribute that the class needs."""
    is_optional = not name.startswith("_") and name in vars(PyTorchMethods)
    return hasattr(layer_class, name) and not is_optional


class AttributeAccess:
    """An empty base class, on which `jit.save` installs thread-local attribute access."""


class Layer(Convertible, PyTorchMethods, AttributeAccess):
    """A callable with parameters. Subclasses define `forward`.

    Its parameters and sublayers are those of its attributes that are a `Parameter` or a `Layer`,
    in the order in which they were first assigned.
    """

    # Defaults on the class, which are replaced and never changed, serve a subclass that skips
    # `__init__`.
    training = True
    _full_name = ""
    _parameter_counts: Mapping[str, int] = {}
    _buffer_persists: Mapping[str, bool] = {}
    _forward_hooks: Iterable[ForwardHook] = ()
    # The names of the tensors that a pre-hook computes anew for each call.
    _recomputed: frozenset[str] = frozenset()
    # The names of the parameters that `forward` updates itself, and that are never trained.
    _running_statistics: tuple[str, ...] = ()

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith(f"{__package__}.") and "__init__" in vars(cls):
            cls.__init__ = with_keyword_hints(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, name_scope: str | None = None, dtype: _C._DTypeLike | None = None) -> None:
        self._dtype = dtype
        self._full_name = numbered(name_scope or snake_case(type(self).__name__))

    def full_name(self) -> str:
        """Such as `linear_0`: the class, or `name_scope`, and the number of those made before."""
        if not self._full_name:
            self._full_name = numbered(snake_case(type(self).__name__))
        return self._full_name

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward()")

    if TYPE_CHECKING:

        def __call__(
            self: _HasForward[Arguments, Result],
            *inputs: Arguments.args,
            **keywords: Arguments.kwargs,
        ) -> Result: ...

    else:

        def __call__(self, *inputs: Any, **keywords: Any) -> Any:
            try:
                if self._forward_hooks:
                    return call_with_hooks(self, inputs, keywords)
                # Not copying an empty dict pays for the test above.
                return self.forward(*inputs, **keywords) if keywords else self.forward(*inputs)
            except Exception as error:
                name_layer(error, self, inputs, keywords)
                raise

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> ForwardHook:
        """Runs `hook(layer, inputs)` before `forward`. A result replaces the inputs."""
        return ForwardHook(hook, True, bool(with_kwargs), False)._join(self, prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> ForwardHook:
        """Runs `hook(layer, inputs, output)` after `forward`. A result replaces the output."""
        return ForwardHook(hook, False, bool(with_kwargs), always_call)._join(self, prepend)

    register_forward_hook = register_forward_post_hook

    def __setattr__(self, name: str, value: object) -> None:
        if isinstance(value, Parameter):
            if not value.is_leaf:  # As from `unshard_dtensor`. The layer trains it from here on.
                value.detach_().stop_gradient = False
            self._forget_buffer(name)
        elif value is not None and isinstance(vars(self).get(name), Parameter):
            raise TypeError(
                f"'{name}' is a parameter, and {type(value).__name__} would not be trained in its "
                "place; use set_value(), or assign a Parameter or None"
            )
        elif name in self._buffer_persists and not isinstance(value, Tensor | None):
            raise TypeError(
                f"'{name}' is a buffer, and takes a tensor or None, got {type(value).__name__}"
            )
        elif name in self._buffer_persists and isinstance(value, Tensor):
            mark_buffer(self, name, value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._forget_buffer(name)

    def __getstate__(self) -> object:
        # A tensor with a history cannot be copied, and the copy's next call gives these their own.
        values = {name: getattr(self, name).detach() for name in self._recomputed}
        if "_buffer_persists" in vars(self):  # Or a shallow copy would share it.
            values["_buffer_persists"] = dict(self._buffer_persists)
        return vars(self) | values if values else super().__getstate__()

    def _forget_buffer(self, name: str) -> None:
        if name in self._buffer_persists:
            del vars(self)["_buffer_persists"][name]

    @overload
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: GivenAttr = None,
        dtype: _C._DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Place | str | None = None,
    ) -> Parameter: ...
    @overload
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Attr,
        dtype: _C._DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Place | str | None = None,
    ) -> Parameter | None: ...
    def create_parameter(
        self,
        shape: Sequence[int],
        attr: Attr = None,
        dtype: _C._DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        device: Place | str | None = None,
    ) -> Parameter | None:
        """`attr` is a `ParamAttr`, or just its initializer or name. False gives None.

        The initializer is `attr`'s, else the global one, else `default_initializer`, else zeros for
        a bias and `XavierUniform` for a weight.
        """
        if attr is False:
            return None
        caller = type(self).__name__
        settings = as_param_attr(caller, attr)
        place = None if device is None else from_device(device_of(caller, device))
        dtype = self._dtype if dtype is None else dtype
        parameter = make_parameter(caller, shape, dtype, settings, is_bias, default_initializer)
        convert([parameter], None, place)
        parameter.name = settings.name or self._next_name("b" if is_bias else "w")
        return parameter

    def _next_name(self, kind: str) -> str:
        number = self._parameter_counts.get(kind, 0)
        self._parameter_counts = {**self._parameter_counts, kind: number + 1}
        return f"{self.full_name()}.{kind}_{number}"

    def _create_weight(
        self,
        shape: Sequence[int],
        attr: Attr,
        default_initializer: Initializer | None = None,
        device: Place | str | None = None,
    ) -> Parameter:
        """Like `create_parameter`, for a weight that is required, so `attr=False` is an error."""
        weight = self.create_parameter(shape, attr, None, False, default_initializer, device)
        if weight is None:
            raise ValueError(
                f"{type(self).__name__}: needs its weight, but 'weight_attr' is False; to leave "
                "out the bias, write bias_attr=False"
            )
        return weight

    @with_keyword_hints
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Adds an attribute that `to` moves and no optimizer trains.

        A persistable one is in `state_dict`. It stays a buffer when another tensor is assigned.
        """
        if not isinstance(tensor, Tensor | None) or isinstance(tensor, Parameter):
            raise TypeError(
                "register_buffer: 'tensor' must be None or a tensor that is no Parameter, "
                f"got {type(tensor).__name__}"
            )
        self._check_name(name)
        if name in vars(self) and name not in self._buffer_persists:
            raise KeyError(f"register_buffer: {name!r} is already an attribute, and no buffer")
        vars(self).setdefault("_buffer_persists", {})[name] = bool(persistable)
        setattr(self, name, tensor)

    def add_parameter(self, name: str, parameter: OptionalParameter) -> OptionalParameter:
        if not isinstance(parameter, Parameter | None):
            raise TypeError(f"'{name}' must be a Parameter, got {type(parameter).__name__}")
        self._add(name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: OptionalLayer) -> OptionalLayer:
        if not isinstance(sublayer, Layer | None):
            raise TypeError(f"'{name}' must be a Layer, got {sublayer!r}")
        self._add(name, sublayer)
        return sublayer

    def _add(self, name: str, member: Parameter | Layer | None) -> None:
        self._check_name(name)
        setattr(self, name, member)

    def _check_name(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a str, got {name!r}")
        if not name or is_taken(type(self), name):
            raise ValueError(f"{name!r} cannot name a member: it is empty, or is taken")

    def _own_parameters(self) -> list[tuple[str, Parameter]]:
        return [(name, each) for name, each in vars(self).items() if isinstance(each, Parameter)]

    def _own_buffers(self) -> list[tuple[str, Tensor]]:
        buffers = ((name, vars(self).get(name)) for name in self._buffer_persists)
        return [(name, each) for name, each in buffers if each is not None]

    def _own_sublayers(self) -> list[tuple[str, Layer]]:
        """The direct sublayers, with a shared one under each of its names."""
        return [(name, value) for name, value in vars(self).items() if isinstance(value, Layer)]

    # Paddle's scripts read these three. A write would be lost, so they refuse it.
    @property
    def _sub_layers(self) -> Mapping[str, Layer]:
        return MappingProxyType(dict(self._own_sublayers()))

    @property
    def _parameters(self) -> Mapping[str, Parameter]:
        return MappingProxyType(dict(self._own_parameters()))

    @property
    def _buffers(self) -> Mapping[str, Tensor]:
        return MappingProxyType(dict(self._own_buffers()))

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Each direct sublayer once."""
        seen: set[int] = set()
        for name, layer in self._own_sublayers():
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Layer]:
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, Layer]]:
        """Each sublayer at any depth once, with its dotted name."""
        seen: set[int] = set()
        pending: list[tuple[str, Layer]] = [(prefix, self)]
        while pending:
            path, layer = pending.pop()
            if id(layer) in seen:
                continue
            seen.add(id(layer))
            if include_self or layer is not self:
                yield path, layer
            pending += [
                (_joined(path, name), each) for name, each in reversed(layer._own_sublayers())
            ]

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named_tensors(
        self,
        own: Callable[[Layer], list[tuple[str, AnyTensor]]],
        prefix: str,
        include_sublayers: bool,
    ) -> Iterator[tuple[str, AnyTensor]]:
        seen: set[int] = set()
        layers = self.named_sublayers(prefix, True) if include_sublayers else [(prefix, self)]
        for path, layer in layers:
            for name, value in own(layer):
                if id(value) not in seen:
                    seen.add(id(value))
                    yield _joined(path, name), value

    @with_keyword_hints
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once, with its dotted name."""
        return self._named_tensors(Layer._own_parameters, prefix, include_sublayers)

    @with_keyword_hints
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, persistable or not, with its dotted name."""
        return self._named_tensors(Layer._own_buffers, prefix, include_sublayers)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        return [buffer for _, buffer in self.named_buffers("", include_sublayers)]

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> dict[str, Tensor]:
        """The parameters and persistable buffers themselves, by dotted name.

        A tied one is there under each of its names. They are added to `destination`, if given.
        """
        if not isinstance(destination, dict | None):
            raise TypeError(f"state_dict: 'destination' must be a dict, got {destination!r}")
        state: dict[str, Tensor] = {}
        pending: list[tuple[str, Layer, frozenset[int]]] = [("", self, frozenset())]
        while pending:
            path, layer, above = pending.pop()
            if id(layer) in above:
                continue
            buffers = [pair for pair in layer._own_buffers() if layer._buffer_persists[pair[0]]]
            for name, value in [*layer._own_parameters(), *buffers]:
                key = structured_name_prefix + _joined(path, name)
                if state.setdefault(key, value) is not value:
                    raise ValueError(f"state_dict: a name with a dot gives two tensors key {key!r}")
            above |= {id(layer)}
            members = layer._own_sublayers() if include_sublayers else []
            pending += [(_joined(path, name), each, above) for name, each in members[::-1]]
        if destination is None:
            return state
        destination.update(state)
        return destination

    def set_state_dict(
        self, state_dict: Mapping[str, object], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copies in tensors or arrays, each of its target's shape and dtype: all or none.

        Without `use_structured_name`, a key is a tensor's own `name`. Returns the missing keys and
        the unexpected ones, and warns if there are any. It raises if no key matches.
        """
        targets = self.state_dict()
        return load_state(targets if use_structured_name else by_own_name(targets), state_dict)

    set_dict = load_dict = set_state_dict

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Calls `fn` once on each sublayer, children first, and then on this layer."""
        seen: set[int] = set()

        def visit(layer: Layer) -> None:
            if id(layer) not in seen:
                seen.add(id(layer))
                for child in layer.children():
                    visit(child)
                fn(layer)

        visit(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Sets `training` to `mode` here and in each sublayer."""
        if not isinstance(mode, bool):
            raise TypeError(f"train: 'mode' must be a bool, got {mode!r}")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Clears `training` here and in each sublayer. It does not stop gradients."""
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        for parameter in self.parameters():
            parameter.clear_grad(set_to_zero)

    def extra_repr(self) -> str:
        """The settings that `repr` shows."""
        return ""

    @recursive_repr()
    def __repr__(self) -> str:
        lines = [
            f"\n({name}): {layer!r}".replace("\n", "\n  ") for name, layer in self._own_sublayers()
        ]
        return (
            f"{type(self).__name__}({self.extra_repr()}{''.join(lines)}" + "\n" * bool(lines) + ")"
        )


# A `PyLayer` that keeps a layer checks its parameters for writes. Buffers change with each call.
PARTS_BY_TYPE[Layer] = lambda layer: layer.parameters()
