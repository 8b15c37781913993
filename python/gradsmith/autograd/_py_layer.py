"""Functions whose gradient the user writes."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple

from .. import _C
from .._C import Tensor
from .._dtype import dtype
from .._nesting import leaves_of, map_tensors, tensors_in
from ._context import ContextState, PyLayerContext
from ._hidden_tensors import HiddenTensors
from ._mode import no_grad


class _ForwardResult(NamedTuple):
    """What the core reads after a forward function has run."""

    outputs: list[Tensor]
    saved: list[Tensor]
    attributes: list[Tensor]
    versions: list[int]  # Those of `saved`, followed by those of `attributes`.
    constants: list[Tensor]
    keeps_objects: bool
    zero_fills: bool


class _Call:
    """One call of a `PyLayer`. The graph keeps it, so it releases the arguments after `forward`."""

    def __init__(
        self, layer: type[PyLayer], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        keywords = _in_parameter_order(layer.forward, keywords)
        groups = [tensors_in(each) for each in (*args, *keywords.values())]
        recording = _C._is_grad_enabled()
        needs = tuple(recording and not all(t.stop_gradient for t in each) for each in groups)
        self._layer = layer
        self._arguments = args, keywords
        self._counts = list(map(len, groups))
        self._context_state = ContextState()
        self._context = PyLayerContext(self._context_state, needs)
        self._result: Any = None
        self._attributes: list[Tensor] = []
        self._parameters: dict[int, Tensor] = {}  # By position among the saved tensors.
        self._output_references: list[weakref.ref[Tensor]] = []
        self._hidden: HiddenTensors | None = None

    def run(self) -> Any:
        outputs = iter(_C._apply_layer(self._layer.__name__, self, tensors_in(self._arguments)))
        result, self._result = self._result, None
        return map_tensors(lambda _: next(outputs), result)

    def run_forward_only(self) -> Any:
        """Runs `forward` while a program is recorded. The program refuses gradients through it."""
        name, (args, keywords) = self._layer.__name__, self._arguments
        inputs = tensors_in(self._arguments)
        versions = [each.inplace_version for each in inputs]

        def forward() -> None:
            with no_grad():
                self._result = self._layer.forward(self._context, *args, **keywords)

        given = set(map(id, inputs))
        captured = [each for each in _C._operands_with_history(forward) if id(each) not in given]
        if versions != [each.inplace_version for each in inputs]:
            _C._give_up(f"the write of the PyLayer {name} to its input")
        sources = inputs + captured
        return map_tensors(lambda each: _C._without_gradient(each, sources, name), self._result)

    def forward(self) -> _ForwardResult:
        (args, keywords), self._arguments = self._arguments, ((), {})
        self._result = self._layer.forward(self._context, *args, **keywords)
        state, attributes = self._context_state, vars(self._context)
        saved = state.take_saved()
        self._parameters = {i: each for i, each in enumerate(saved) if _is_parameter(each)}
        # Tensors among the attributes count as saved too, so that they are checked.
        self._attributes = tensors_in(attributes)
        versions = state.versions + [
            state.assigned.get(id(each), each.inplace_version) for each in self._attributes
        ]
        constants, state.constants = state.constants, []
        given = set(map(id, leaves_of((args, keywords))))
        objects = [
            leaf
            for leaf in (*leaves_of(attributes), *state.other_saved())
            if not isinstance(leaf, Tensor | int | str | dtype | None)
        ]
        keeps_objects = any(id(each) not in given for each in objects)
        if holders := [each for each in objects if not isinstance(each, float)]:
            self._hidden = HiddenTensors(holders, given)
        outputs = tensors_in(self._result)
        if keeps_objects:
            known = given | set(map(id, self._attributes + constants))
            self._output_references = [
                weakref.ref(each) for each in outputs if id(each) not in known
            ]
        return _ForwardResult(
            outputs, saved, self._attributes, versions, constants, keeps_objects, state.zero_fills
        )

    def hides_output(self) -> bool:
        """Whether some object of the context keeps an output of `forward` alive.

        The caller received new tensors, so an original that is still alive must be held elsewhere.
        """
        return any(reference() is not None for reference in self._output_references)

    def overwritten(self) -> list[Tensor]:
        """The tensors inside the context's objects that `backward` must not read."""
        return self._hidden.overwritten() if self._hidden else []

    def backward(self, gradients: list[Tensor | None], saved: list[Tensor]) -> list[object]:
        for position, parameter in self._parameters.items():
            # The versions differ if the parameter has been given new memory since.
            if parameter.inplace_version == saved[position].inplace_version:
                saved[position] = parameter
        # An attribute may have new memory too, and for higher orders it needs its history.
        recording = _C._is_grad_enabled()
        restored = zip(self._attributes, saved[len(saved) - len(self._attributes) :], strict=True)
        pairs = [
            (old, new)
            for old, new in restored
            if old.inplace_version != new.inplace_version
            or (recording and old.stop_gradient and not new.stop_gradient)
        ]
        _swap_tensors(vars(self._context), pairs)
        try:
            noting = self._hidden.tracking_writes() if self._hidden else nullcontext()
            with self._context_state.exposing_saved(saved), noting:
                results = _per_tensor(self._layer.backward(self._context, *gradients), self._counts)
        finally:
            _swap_tensors(vars(self._context), [(new, old) for old, new in pairs])
        for each in results:
            if each is not None and not isinstance(each, Tensor):
                raise TypeError(
                    f"{self._layer.__name__}.backward must return tensors or None, got "
                    f"{type(each).__name__}"
                )
        return results


def _in_parameter_order(forward: Callable[..., Any], keywords: dict[str, Any]) -> dict[str, Any]:
    if len(keywords) < 2:
        return keywords
    import inspect

    named = [name for name in inspect.signature(forward).parameters if name in keywords]
    return {name: keywords[name] for name in named} | keywords


def _is_parameter(tensor: Tensor) -> bool:
    """Whether a saved tensor is a parameter, which `backward` receives as the same object.

    A parameter stays alive anyway, and `backward` may want its `grad` or its attributes.
    """
    return tensor.is_leaf and (not tensor.stop_gradient or type(tensor) is not Tensor)


def _per_tensor(result: object, counts: list[int]) -> list[object]:
    """Flattens the result of `backward` into one gradient for each input tensor.

    The result may have an item for each tensor, or for each argument. `counts` gives the number of
    tensors in each argument.
    """
    items = list(result) if isinstance(result, list | tuple) else [result]
    for sizes in (counts, [count for count in counts if count]):
        if len(sizes) == len(items):
            pairs = zip(items, sizes, strict=True)
            groups = [[None] * size if item is None else [*leaves_of(item)] for item, size in pairs]
            if list(map(len, groups)) == sizes:
                return [each for group in groups for each in group]
    return list(leaves_of(items))


def _swap_tensors(attributes: dict[str, Any], pairs: list[tuple[Tensor, Tensor]]) -> None:
    if by_id := {id(old): new for old, new in pairs}:
        attributes.update(map_tensors(lambda each: by_id.get(id(each), each), attributes))


class PyLayer:
    """The base class for a function with a custom backward pass, like PyTorch's `Function`.

    `gs.autograd.Function` is another name for it. A subclass defines two static methods, and you
    call it with `apply`. Both methods receive the same `PyLayerContext` as `ctx`; PyTorch's
    separate `setup_context` is not supported.

    - `forward(ctx, *args)` computes the result, with recording turned off. Its arguments and
      results may be nested in lists, tuples and dicts.
    - `backward(ctx, *gradients)` receives a gradient for each tensor that `forward` returned. It
      returns one gradient for each tensor among the arguments, or one for each argument. None
      stands for zeros.

    Examples:
        >>> import gradsmith as gs
        >>> class Cube(gs.autograd.PyLayer):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.save_for_backward(x)
        ...         return x * x * x
        ...
        ...     @staticmethod
        ...     def backward(ctx, gradient):
        ...         (x,) = ctx.saved_tensors
        ...         return 3 * x * x * gradient
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> Cube.apply(x).sum().backward()
        >>> x.grad.tolist()
        [3.0, 12.0]
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        # In PyTorch, this method means that `forward` takes no context.
        if "setup_context" in vars(cls):
            raise TypeError(
                f"{cls.__name__}: PyTorch's setup_context is not supported; take ctx as the first "
                "argument of forward, and save tensors there"
            )

    @classmethod
    def apply(cls, *args: Any, **keywords: Any) -> Any:
        """Runs `forward`, and records the call as one op whose gradient comes from `backward`.

        Args:
            *args: The positional arguments of `forward`, after `ctx`.
            **keywords: The keyword arguments of `forward`.

        Returns:
            The result of `forward`, with its tensors connected to the autograd graph.
        """
        for method in ("forward", "backward"):
            if not hasattr(cls, method):
                raise NotImplementedError(f"{cls.__name__} must define a static {method}(ctx, ...)")
        if _C._recording_style():
            # The program holds no backward, so it must not depend on which inputs need a gradient.
            return _C._unrecorded(lambda: _Call(cls, args, keywords)).run_forward_only()
        return _Call(cls, args, keywords).run()
