"""Functions whose gradient the user writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

from .. import _C
from .._C import Tensor
from .._nesting import leaves_of, map_leaves, map_tensors, tensors_in

_SAVED = object()  # Stands for a tensor that the graph holds.


class PyLayerContext:
    """Carries what `backward` needs from `forward`. It takes any further attribute."""

    # The user's attributes are alone in `__dict__`.
    __slots__ = (
        *("__constants", "__saved", "__versions", "__zero_fills"),
        *("__dict__", "__weakref__", "needs_input_grad"),
    )

    def __init__(self, needs_input_grad: tuple[bool, ...] = ()) -> None:
        self.needs_input_grad = needs_input_grad
        self.__saved: tuple[Any, ...] = ()
        self.__versions: list[int] = []
        self.__constants: list[Tensor] = []
        self.__zero_fills = True

    def save_for_backward(self, *tensors: Any) -> None:
        """Keeps tensors, lists of them, and None. Backward raises if one is overwritten."""
        self.__saved = tensors
        self.__versions = [each.inplace_version for each in tensors_in(tensors)]

    def saved_tensor(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given."""
        if any(leaf is _SAVED for leaf in leaves_of(self.__saved)):
            raise RuntimeError("saved_tensor: it can only be read in forward and in backward")
        return self.__saved

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        return self.saved_tensor()

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declares that these outputs, or saved tensors, have no gradient."""
        for each in tensors:
            if not isinstance(each, Tensor):
                raise TypeError(
                    f"mark_non_differentiable: takes tensors, got {type(each).__name__}"
                )
        self.__constants += tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, the gradient of an output that nothing used is None instead of zeros."""
        self.__zero_fills = bool(value)

    def mark_not_inplace(self, *tensors: Tensor) -> None:
        """Has no effect: an input counts as overwritten only if it was."""

    def _hand_over(self, outputs: list[Tensor]) -> _Forward:
        """Tensors among the attributes count as saved too, so that they are checked."""
        attributes = tensors_in(vars(self))
        saved = tensors_in(self.__saved) + attributes
        versions = self.__versions + [each.inplace_version for each in attributes]
        self.__saved = map_tensors(self.__saved, lambda _: _SAVED)
        constants, self.__constants = self.__constants, []
        return _Forward(outputs, saved, versions, constants, self.__zero_fills)

    def _lend(self, saved: list[Tensor]) -> Callable[[], None]:
        """Puts the saved tensors back, and returns the function that takes them away again."""
        pattern = self.__saved
        supply = iter(saved)
        self.__saved = map_leaves(pattern, lambda leaf: next(supply) if leaf is _SAVED else leaf)

        def take_back() -> None:
            self.__saved = pattern

        return take_back


class _Forward(NamedTuple):
    """What the core reads after a forward function has run."""

    outputs: list[Tensor]
    saved: list[Tensor]
    versions: list[int]
    constants: list[Tensor]
    zero_fills: bool


class _Call:
    """One use of a layer. The graph holds it, so it lets go of what only `apply` needs."""

    def __init__(
        self, layer: type[PyLayer], args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self._layer = layer
        self._arguments = args, keywords
        self._context = PyLayerContext(tuple(map(_needs_gradient, args)))
        self._result: Any = None
        self._attributes: list[Tensor] = []

    def run(self) -> Any:
        outputs = iter(_C._apply_layer(self._layer.__name__, self, tensors_in(self._arguments)))
        result, self._result = self._result, None
        return map_tensors(result, lambda _: next(outputs))

    def forward(self) -> _Forward:
        (args, keywords), self._arguments = self._arguments, ((), {})
        self._result = self._layer.forward(self._context, *args, **keywords)
        self._attributes = tensors_in(vars(self._context))
        return self._context._hand_over(tensors_in(self._result))

    def backward(self, gradients: list[Tensor | None], saved: list[Tensor]) -> list[object]:
        context, attributes = self._context, vars(self._context)
        take_back = context._lend(saved)
        # At higher orders an attribute needs the history that forward could not give it.
        restored = zip(self._attributes, saved[len(saved) - len(self._attributes) :], strict=True)
        pairs = [(old, new) for old, new in restored if old.stop_gradient and not new.stop_gradient]
        pairs = pairs if _C._is_grad_enabled() else []
        _swap_tensors(attributes, pairs)
        try:
            results = list(leaves_of(self._layer.backward(context, *gradients)))
        finally:
            take_back()
            _swap_tensors(attributes, [(new, old) for old, new in pairs])
        for each in results:
            if each is not None and not isinstance(each, Tensor):
                raise TypeError(
                    f"{self._layer.__name__}.backward must return tensors or None, got "
                    f"{type(each).__name__}"
                )
        return results


def _needs_gradient(argument: object) -> bool:
    return _C._is_grad_enabled() and any(not each.stop_gradient for each in tensors_in(argument))


def _swap_tensors(attributes: dict[str, Any], pairs: list[tuple[Tensor, Tensor]]) -> None:
    if by_id := {id(old): new for old, new in pairs}:
        attributes.update(map_tensors(attributes, lambda each: by_id.get(id(each), each)))


class PyLayer:
    """Subclass it with the static methods `forward(ctx, *args)` and `backward(ctx, *grads)`.

    `backward` gets a gradient for each tensor that `forward` returned, and returns a gradient or
    None for each tensor that it took. Call the layer with `apply`.
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]

    @classmethod
    def apply(cls, *args: Any, **keywords: Any) -> Any:
        """Runs `forward` without recording, and records the call as one op."""
        for method in ("forward", "backward"):
            if not hasattr(cls, method):
                raise NotImplementedError(f"{cls.__name__} must define a static {method}(ctx, ...)")
        return _Call(cls, args, keywords).run()
