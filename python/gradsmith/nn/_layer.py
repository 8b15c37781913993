"""The base class of models and their parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from reprlib import recursive_repr
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, Self, TypeVar, overload

from .. import _C
from .._C import Tensor
from .._hints import explain_arguments, explain_constructor
from .._place import Place, device_of, from_device
from .._unique_names import numbered, snake_case
from ..autograd._hidden_tensors import PARTS_BY_TYPE
from ._conversion import Convertible, convert
from ._derived_attribute import DerivedAttribute
from ._errors import name_layer
from ._hooks import ForwardHook, call_with_hooks
from ._param_attr import Attr, GivenAttr, as_param_attr, make_parameter
from ._parameter import Parameter
from ._pytorch_methods import PyTorchMethods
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
    is_optional |= isinstance(getattr(layer_class, name, None), DerivedAttribute)
    return hasattr(layer_class, name) and not is_optional


class AttributeAccess:
    """An empty base class, on which `jit.save` installs thread-local attribute access."""


class Layer(Convertible, PyTorchMethods, AttributeAccess):
    """The base class of models and their parts, which PyTorch calls `nn.Module`.

    A subclass creates its parameters and sublayers in `__init__`, and defines `forward`. Calling
    the layer runs `forward` and its hooks. An exception from the call names the layer's class and
    its path in the model. The class is also available as `nn.Module`.

    Each attribute that is a `Parameter` or a `Layer` belongs to the layer, in the order of first
    assignment. Those in a plain list or dict do not, so use a container such as `LayerList`. The
    attribute `training` is True until you call `eval`.

    Args:
        name_scope: The start of `full_name()`. None means the class's name in snake case.
        dtype: The dtype of the parameters that `create_parameter` makes. None means the default
            dtype.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> class Residual(nn.Layer):
        ...     def __init__(self, width):
        ...         super().__init__()
        ...         self.inner = nn.Linear(width, width)
        ...     def forward(self, x):
        ...         return x + self.inner(x).relu()
        >>> model = Residual(4)
        >>> model(gs.ones([2, 4])).shape, list(model.state_dict())
        ([2, 4], ['inner.weight', 'inner.bias'])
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
            explain_constructor(cls)

    def __init__(self, name_scope: str | None = None, dtype: _C._DTypeLike | None = None) -> None:
        self._dtype = dtype
        self._full_name = numbered(name_scope or snake_case(type(self).__name__))

    def full_name(self) -> str:
        """Returns the name that starts the `name` of each of the layer's parameters.

        Returns:
            A name such as `linear_0`. It consists of `name_scope` or the class's name, and the
            number of such layers that were made before.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Layer(name_scope="stem").full_name().startswith("stem_")
            True
        """
        if not self._full_name:
            self._full_name = numbered(snake_case(type(self).__name__))
        return self._full_name

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        """Computes the layer's result. A subclass defines it, with any signature.

        Call the layer itself instead of this method, so that the hooks run.

        Args:
            *inputs: The positional arguments of the call.
            **keywords: The keyword arguments of the call.

        Returns:
            Whatever the subclass computes.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> class Double(nn.Layer):
            ...     def forward(self, x):
            ...         return 2 * x
            >>> Double()(gs.ones([2])).tolist()
            [2.0, 2.0]
        """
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
        """Registers a function that runs before each call of `forward`.

        Args:
            hook: A function `hook(layer, inputs)`, where `inputs` is the tuple of positional
                arguments. A result other than None replaces them.
            prepend: Whether to run the hook before those that are already registered.
            with_kwargs: Whether to call `hook(layer, inputs, kwargs)`. It then returns None or the
                pair `(inputs, kwargs)`.

        Returns:
            A handle whose `remove()` method removes the hook.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.ReLU()
            >>> handle = layer.register_forward_pre_hook(lambda layer, inputs: -inputs[0])
            >>> layer(gs.to_tensor([-1.0, 2.0])).tolist()
            [1.0, 0.0]
        """
        return ForwardHook(hook, True, bool(with_kwargs), False)._join(self, prepend)

    def register_forward_post_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> ForwardHook:
        """Registers a function that runs after each call of `forward`.

        It is also available under PyTorch's name, `register_forward_hook`.

        Args:
            hook: A function `hook(layer, inputs, output)`. A result other than None replaces the
                output.
            prepend: Whether to run the hook before those that are already registered.
            with_kwargs: Whether to call `hook(layer, inputs, kwargs, output)`.
            always_call: Whether to run the hook even if `forward` raises an exception.

        Returns:
            A handle whose `remove()` method removes the hook.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.ReLU()
            >>> handle = layer.register_forward_post_hook(lambda _, inputs, output: output + 1)
            >>> layer(gs.to_tensor([-1.0, 2.0])).tolist()
            [1.0, 3.0]
        """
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
        """Makes a parameter, which belongs to the layer once you assign it to an attribute.

        The first of these that exists initializes it: the initializer of `attr`, the global one,
        `default_initializer`, and then zeros for a bias or `XavierUniform` for a weight.

        Args:
            shape: The parameter's shape.
            attr: A `gs.ParamAttr`, or only its initializer or name. False makes no parameter.
            dtype: The parameter's dtype. None means the layer's.
            is_bias: Whether it is a bias, which decides its default initializer and its name.
            default_initializer: The initializer to use if no other is set.
            device: The parameter's device, such as `"gpu:0"`. None means the current one.

        Returns:
            The `Parameter`, or None if `attr` is False.

        Examples:
            >>> from gradsmith import nn
            >>> layer = nn.Layer()
            >>> layer.gain = layer.create_parameter([2], nn.initializer.Constant(0.5))
            >>> layer.state_dict()["gain"].tolist()
            [0.5, 0.5]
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

    @explain_arguments("Layer")
    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Adds a buffer, which is a tensor attribute that `to` moves and no optimizer trains.

        The attribute remains a buffer if you later assign another tensor or None to it.

        Args:
            name: The attribute's name.
            tensor: A tensor that is not a `Parameter`, or None.
            persistable: Whether `state_dict` includes it. PyTorch calls this `persistent`.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Layer()
            >>> layer.register_buffer("steps", gs.zeros([1]))
            >>> list(layer.state_dict()), layer.parameters()
            (['steps'], [])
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
        """Adds a parameter under a name, as assigning it to an attribute does.

        Args:
            name: The attribute's name, which may contain dots but must not be that of a method.
            parameter: A `Parameter`, or None to only set the attribute.

        Returns:
            `parameter`.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Layer()
            >>> gain = layer.add_parameter("gain", nn.Parameter(gs.ones([2])))
            >>> list(layer.state_dict())
            ['gain']
        """
        if not isinstance(parameter, Parameter | None):
            raise TypeError(f"'{name}' must be a Parameter, got {type(parameter).__name__}")
        self._add(name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: OptionalLayer) -> OptionalLayer:
        """Adds a sublayer under a name, as assigning it to an attribute does.

        Args:
            name: The attribute's name, which may contain dots but must not be that of a method.
            sublayer: A `Layer`, or None to only set the attribute.

        Returns:
            `sublayer`.

        Examples:
            >>> from gradsmith import nn
            >>> model = nn.Layer()
            >>> head = model.add_sublayer("head", nn.Linear(2, 1))
            >>> list(model.state_dict())
            ['head.weight', 'head.bias']
        """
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
        """Iterates over the direct sublayers and their names. A shared one appears once.

        Returns:
            An iterator of `(name, layer)` pairs.

        Examples:
            >>> from gradsmith import nn
            >>> dict(nn.Sequential(nn.ReLU(), nn.Tanh()).named_children())
            {'0': ReLU(), '1': Tanh()}
        """
        seen: set[int] = set()
        for name, layer in self._own_sublayers():
            if id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Layer]:
        """Iterates over the direct sublayers. A shared one appears once.

        Returns:
            An iterator of layers.

        Examples:
            >>> from gradsmith import nn
            >>> list(nn.Sequential(nn.ReLU(), nn.Tanh()).children())
            [ReLU(), Tanh()]
        """
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self, prefix: str = "", include_self: bool = False
    ) -> Iterator[tuple[str, Layer]]:
        """Iterates over the sublayers at any depth and their paths. A shared one appears once.

        Args:
            prefix: A name to put before each path, with a dot between them.
            include_self: Whether to start with this layer itself.

        Returns:
            An iterator of `(path, layer)` pairs, in which a layer comes before its own sublayers.

        Examples:
            >>> from gradsmith import nn
            >>> model = nn.Sequential(nn.Sequential(nn.ReLU()), nn.Tanh())
            >>> [path for path, _ in model.named_sublayers()]
            ['0', '0.0', '1']
        """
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
        """Lists the sublayers at any depth. A shared one appears once.

        Args:
            include_self: Whether to start with this layer itself.

        Returns:
            A list in which a layer comes before its own sublayers.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Sequential(nn.ReLU(), nn.Tanh()).sublayers()
            [ReLU(), Tanh()]
        """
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

    @explain_arguments("Layer")
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Iterates over the parameters and their paths. A shared one appears once.

        Args:
            prefix: A name to put before each path, with a dot between them.
            include_sublayers: Whether to include those of the sublayers, at any depth.

        Returns:
            An iterator of `(path, parameter)` pairs.

        Examples:
            >>> from gradsmith import nn
            >>> {path: p.shape for path, p in nn.Sequential(nn.Linear(3, 2)).named_parameters()}
            {'0.weight': [3, 2], '0.bias': [2]}
        """
        return self._named_tensors(Layer._own_parameters, prefix, include_sublayers)

    @explain_arguments("Layer")
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Lists the parameters, including frozen ones. A shared one appears once.

        Args:
            include_sublayers: Whether to include those of the sublayers, at any depth.

        Returns:
            A list, where PyTorch returns an iterator. For the first one, write `parameters()[0]`.

        Examples:
            >>> from gradsmith import nn
            >>> [p.shape for p in nn.Linear(3, 2).parameters()]
            [[3, 2], [2]]
        """
        return [parameter for _, parameter in self.named_parameters("", include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Iterates over the buffers, persistable or not, and their paths.

        Args:
            prefix: A name to put before each path, with a dot between them.
            include_sublayers: Whether to include those of the sublayers, at any depth.

        Returns:
            An iterator of `(path, tensor)` pairs, in which a shared buffer appears once.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> model = nn.Sequential(nn.ReLU())
            >>> model[0].register_buffer("steps", gs.zeros([1]))
            >>> [path for path, _ in model.named_buffers()]
            ['0.steps']
        """
        return self._named_tensors(Layer._own_buffers, prefix, include_sublayers)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Lists the buffers, persistable or not.

        Args:
            include_sublayers: Whether to include those of the sublayers, at any depth.

        Returns:
            A list of tensors, in which a shared buffer appears once.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Layer()
            >>> layer.register_buffer("mask", gs.ones([2]), persistable=False)
            >>> [each.tolist() for each in layer.buffers()]
            [[1.0, 1.0]]
        """
        return [buffer for _, buffer in self.named_buffers("", include_sublayers)]

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
    ) -> dict[str, Tensor]:
        """Returns the parameters and the persistable buffers by path, for `gs.save`.

        Args:
            destination: A dict to which to add them. None means a new one.
            include_sublayers: Whether to include those of the sublayers, at any depth.
            structured_name_prefix: Text to put before each key. No dot is added.

        Returns:
            A dict of the layer's own tensors, not copies. A shared tensor appears under each of its
            paths.

        Examples:
            >>> from gradsmith import nn
            >>> list(nn.Sequential(nn.Linear(3, 2), nn.ReLU()).state_dict())
            ['0.weight', '0.bias']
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
        """Copies values into the parameters and buffers.

        It checks all shapes and dtypes before it copies anything. It warns of missing and
        unexpected keys, and raises `ValueError` if no key matches. It is also available as
        `set_dict` and `load_dict`.

        Args:
            state_dict: Tensors or arrays by key, each with the shape and dtype of its target.
            use_structured_name: Whether a key is a path, as in `state_dict()`. If False, it is a
                tensor's own `name`, such as `linear_0.w_0`.

        Returns:
            The list of missing keys and the list of unexpected keys.

        Examples:
            >>> from gradsmith import nn
            >>> trained, fresh = nn.Linear(3, 2), nn.Linear(3, 2)
            >>> fresh.set_state_dict(trained.state_dict())
            ([], [])
            >>> fresh.weight.tolist() == trained.weight.tolist()
            True
        """
        targets = self.state_dict()
        return load_state(targets if use_structured_name else by_own_name(targets), state_dict)

    set_dict = load_dict = set_state_dict

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Calls a function once on each sublayer, children first, and then on this layer.

        Args:
            fn: A function that takes a layer. Its result is ignored.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> def reset(layer):
            ...     if isinstance(layer, nn.Linear):
            ...         nn.initializer.Constant(0.5)(layer.weight)
            >>> nn.Sequential(nn.Linear(1, 2), nn.ReLU()).apply(reset)[0].weight.tolist()
            [[0.5, 0.5]]
        """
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
        """Sets `training` on this layer and all its sublayers.

        The mode affects layers such as dropout and batch norm. It does not turn gradients on or
        off.

        Args:
            mode: True for training mode, and False for `eval` mode.

        Returns:
            This layer.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Sequential(nn.Dropout()).eval().train()[0].training
            True
        """
        if not isinstance(mode, bool):
            raise TypeError(f"train: 'mode' must be a bool, got {mode!r}")
        for layer in self.sublayers(include_self=True):
            layer.training = mode
        return self

    def eval(self) -> Self:
        """Sets `training` to False on this layer and all its sublayers.

        It does not turn gradients off. Use `gs.no_grad` for that.

        Returns:
            This layer.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> nn.Sequential(nn.Dropout()).eval()(gs.ones([3])).tolist()
            [1.0, 1.0, 1.0]
        """
        for layer in self.sublayers(include_self=True):
            layer.training = False
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Clears the gradients of all parameters, which otherwise add up over backward passes.

        Args:
            set_to_zero: Whether an existing gradient becomes zeros instead of None.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> layer = nn.Linear(1, 2)
            >>> layer(gs.ones([1])).sum().backward()
            >>> layer.clear_gradients()
            >>> layer.bias.grad.tolist()
            [0.0, 0.0]
        """
        for parameter in self.parameters():
            parameter.clear_grad(set_to_zero)

    def extra_repr(self) -> str:
        """Describes the layer's settings for its `repr`. A subclass may override it.

        Returns:
            The text that follows the class's name in parentheses.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Dropout(0.25).extra_repr()
            'p=0.25'
        """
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
