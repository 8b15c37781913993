"""What a `PyLayer` carries from its forward function to its backward one."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._C import Tensor
from .._nesting import copy_containers, leaves_of, map_leaves, map_tensors, tensors_in

_IN_GRAPH = object()  # Stands for a tensor that the graph holds.


class ContextState:
    """The private state of a `PyLayerContext`, such as the tensors saved for backward."""

    def __init__(self) -> None:
        self.saved: tuple[Any, ...] | None = ()  # None once the graph has them.
        self.versions: list[int] = []
        self.assigned: dict[int, int] = {}  # Versions of attributes, by id.
        self.constants: list[Tensor] = []
        self.zero_fills = True
        self.pattern: tuple[Any, ...] = ()
        self.exposed: dict[int, list[tuple[Any, ...]]] = {}  # By thread.

    def take_saved(self) -> list[Tensor]:
        saved, self.saved = self.saved, None
        self.pattern = map_tensors(lambda _: _IN_GRAPH, saved)
        return tensors_in(saved)

    def other_saved(self) -> list[object]:
        return [leaf for leaf in leaves_of(self.pattern) if leaf is not _IN_GRAPH]

    @contextmanager
    def exposing_saved(self, tensors: list[Tensor]) -> Iterator[None]:
        supply = iter(tensors)
        stack = self.exposed.setdefault(get_ident(), [])
        stack.append(
            map_leaves(lambda leaf: next(supply) if leaf is _IN_GRAPH else leaf, self.pattern)
        )
        try:
            yield
        finally:
            stack.pop()


class PyLayerContext:
    """The `ctx` argument of a `PyLayer`, which carries values from `forward` to `backward`.

    `PyLayer.apply` creates it, so you never call the constructor. You can set any attribute on it.
    Tensors in such attributes count as saved, so the backward pass raises an error if one of them
    has been modified in place.

    Args:
        state: The private state, which `apply` supplies.
        needs_input_grad: A bool for each argument of `forward`, which says whether that argument
            needs a gradient. You can read it as the attribute of the same name.

    Examples:
        >>> import gradsmith as gs
        >>> class Scale(gs.autograd.PyLayer):
        ...     @staticmethod
        ...     def forward(ctx, x, factor):
        ...         print(ctx.needs_input_grad)
        ...         ctx.factor = factor
        ...         return x * factor
        ...
        ...     @staticmethod
        ...     def backward(ctx, gradient):
        ...         return gradient * ctx.factor, None
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> Scale.apply(x, 3).sum().backward()
        (True, False)
        >>> x.grad.tolist()
        [3.0, 3.0]
    """

    # The user's attributes are alone in `__dict__`.
    __slots__ = ("__dict__", "__state", "__weakref__", "needs_input_grad")

    def __init__(self, state: ContextState, needs_input_grad: tuple[bool, ...]) -> None:
        self.__state = state
        self.needs_input_grad = needs_input_grad

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        for each in tensors_in(value):
            self.__state.assigned[id(each)] = each.inplace_version

    def save_for_backward(self, *tensors: Any) -> None:
        """Saves tensors for `backward`. Call it in `forward`; a second call replaces the first.

        The backward pass raises an error if a saved tensor has been modified in place since.

        Args:
            *tensors: Tensors, lists of tensors, or None.
        """
        if self.__state.saved is None:
            raise RuntimeError("save_for_backward: it can only be called in forward")
        self.__state.saved = copy_containers(tensors)
        self.__state.versions = [each.inplace_version for each in tensors_in(tensors)]

    def saved_tensor(self) -> tuple[Any, ...]:
        """Returns what was saved for `backward`. It works only inside `forward` and `backward`.

        Returns:
            A tuple of the arguments of `save_for_backward`.
        """
        if stack := self.__state.exposed.get(get_ident()):
            return stack[-1]
        if self.__state.saved is None:
            raise RuntimeError("saved_tensor: it can only be read in forward and in backward")
        return self.__state.saved

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The result of `saved_tensor()`, as a property under PyTorch's name."""
        return self.saved_tensor()

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declares that some tensors have no gradient. Call it in `forward`.

        Args:
            *tensors: Results of `forward`, or tensors that it saves.
        """
        for each in tensors:
            if not isinstance(each, Tensor):
                raise TypeError(
                    f"mark_non_differentiable: takes tensors, got {type(each).__name__}"
                )
        self.__state.constants += tensors

    def set_materialize_grads(self, value: bool) -> None:
        """Chooses what `backward` receives for an unused result. Call it in `forward`.

        Args:
            value: True for a gradient of zeros, which is the default, or False for None.
        """
        self.__state.zero_fills = bool(value)

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Does nothing, because gradsmith detects which arguments `forward` modifies in place.

        Args:
            *tensors: The tensors that PyTorch or Paddle would have to be told about.
        """

    mark_not_inplace = mark_dirty
