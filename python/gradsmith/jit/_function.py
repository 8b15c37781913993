"""Marking a function for `jit.save`."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from .. import _C
from .._C import Tensor
from ..nn._layer import Layer
from ..static._program import Program
from ..static._spec import InputSpec
from ._arguments import Call, ConvertedCall, checked_specs, matched, names_of
from ._tree_spec import TreeSpec, flatten_tree, map_objects, unflatten_tree

# The attribute in which an object keeps what its methods know of their calls.
_BOUND = "_static_functions"

_enabled = True


def enable_to_static(enable_to_static_bool: bool) -> None:
    """Turns the wrappers that `to_static` makes on or off, for the whole process.

    While they are off, a call goes straight to the undecorated function. Its arguments are not
    converted, checked against the specs or remembered for `jit.save`.

    Args:
        enable_to_static_bool: False turns them off, and True turns them on again.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.static import InputSpec
        >>> double = gs.jit.to_static(lambda x: 2 * x, [InputSpec([4])])
        >>> gs.jit.enable_to_static(False)
        >>> double(gs.ones([2])).tolist()  # The shape is not checked.
        [2.0, 2.0]
        >>> gs.jit.enable_to_static(True)
    """
    global _enabled
    if not isinstance(enable_to_static_bool, bool):
        raise TypeError(f"enable_to_static: takes a bool, got {enable_to_static_bool!r}")
    _enabled = enable_to_static_bool


def not_to_static(func: Any = None) -> Any:
    """Returns a function unchanged, so that code with Paddle's decorator of this name runs.

    In Paddle it keeps a function's source from being translated. gradsmith translates no source,
    and a trace records the ops of such a function like any others.

    Args:
        func: The function, or None when it is used as `@not_to_static()`.

    Returns:
        The function itself, or for None this decorator.

    Examples:
        >>> import gradsmith as gs
        >>> @gs.jit.not_to_static
        ... def double(x):
        ...     return 2 * x
        >>> double(gs.ones([2])).tolist()
        [2.0, 2.0]
    """
    return not_to_static if func is None else func


class _Bound(dict[int, "_Calls"]):
    """The last calls of an object's static methods, by function. A copy of the object has none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Bound, ()


class _Calls:
    def __init__(self) -> None:
        self.names: list[str] = []  # Of the positional arguments.
        # The last call's tree, and for each tensor an InputSpec, or else its shape and dtype.
        self.last: tuple[TreeSpec, list[Any]] | None = None


def _weak_reference(value: object) -> object:
    """Returns a weak reference to an argument, or else the name of its type.

    A strong reference would keep the object's tensors alive.
    """
    with suppress(TypeError):
        return weakref.ref(value)
    return type(value).__name__


def _is_tensor(value: object) -> bool:
    return isinstance(value, Tensor)


@functools.cache
def _flat_tree(count: int) -> TreeSpec:
    """Returns the tree of the usual call, with `count` positional tensors and no keywords."""
    return flatten_tree(((None,) * count, {}), [], lambda each: each is None)


class StaticFunction:
    """The wrapper that `to_static` returns, which knows the inputs on which to trace a function.

    A call runs the function eagerly and returns its result. The attribute `dygraph_function` is the
    undecorated function. Create one with `to_static`, which also checks the specs.

    Args:
        function: The function or method to wrap.
        input_spec: An `InputSpec` for each argument, or None to trace with the shapes of the last
            call.

    Examples:
        >>> import gradsmith as gs
        >>> double = gs.jit.to_static(lambda x: x + x)
        >>> isinstance(double, gs.jit.StaticFunction), double(gs.ones([2])).tolist()
        (True, [2.0, 2.0])
        >>> double.main_program.op_names()
        ['add']
    """

    def __init__(self, function: Callable[..., Any], input_spec: list[Any] | None = None) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self._specs = function, input_spec
        self._own_calls = _Calls()
        self._method_of: tuple[object, int] | None = None

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        bound = object.__new__(StaticFunction)
        function = self.dygraph_function.__get__(instance, owner)
        vars(bound).update(vars(self), dygraph_function=function, __wrapped__=function)
        if not isinstance(instance, type):  # As under `classmethod`.
            bound._method_of = instance, id(self)
        return bound

    def __reduce__(self) -> tuple[Any, ...]:
        return StaticFunction, (self.dygraph_function, self._specs)

    def _calls(self, *, adds: bool) -> _Calls:
        if self._method_of is None:
            return self._own_calls
        attributes, key = getattr(self._method_of[0], "__dict__", {}), self._method_of[1]
        if adds and key not in attributes.setdefault(_BOUND, _Bound()):
            attributes[_BOUND][key] = _Calls()
        return attributes.get(_BOUND, {}).get(key) or _Calls()

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if not _enabled:
            return self.dygraph_function(*args, **keywords)
        if not keywords and set(map(type, args)) == {Tensor}:
            return self._call(args, keywords, is_flat=True)
        converted = ConvertedCall((args, keywords))
        try:
            return self._call(*converted.call, is_flat=False)
        finally:
            converted.pass_on_changes()

    def _call(self, args: tuple[Any, ...], keywords: dict[str, Any], is_flat: bool) -> Any:
        # Inside a recording, its ops simply join that.
        if _C._recording_style():
            return self.dygraph_function(*args, **keywords)
        calls = self._calls(adds=True)
        if is_flat and self._specs is None:
            described = _flat_tree(len(args)), [(each.shape, each.dtype) for each in args]
        else:
            described = self._described((args, keywords), calls, is_flat)
        result = self.dygraph_function(*args, **keywords)
        calls.last = described
        return result

    def _described(self, call: Call, calls: _Calls, is_flat: bool) -> tuple[TreeSpec, list[Any]]:
        """Returns a call's tree and the specs of its tensors.

        Raises if one does not fit its spec.
        """
        tensors: list[Tensor] = []
        if is_flat:
            tree = _flat_tree(len(call[0]))
        else:
            tree = map_objects(flatten_tree(call, tensors, _is_tensor), _weak_reference)
        if self._specs is None:
            return tree, [(each.shape, each.dtype) for each in tensors]
        if len(calls.names) < (count := max(len(call[0]), len(self._specs))):
            calls.names = names_of(self.dygraph_function, count)
        found: list[Any] = []
        for tensor, name, spec in matched(calls.names, call, self._specs):
            if spec is not None:
                spec.check(tensor, f"{self._label()}: '{name}'")
            found.append(spec or (tensor.shape, tensor.dtype))
        return tree, found

    def _last_call(self) -> Call | None:
        """Returns the arguments of the last call, with an InputSpec in place of each tensor."""
        if (last := self._calls(adds=False).last) is None:
            return None

        def revived(held: Any) -> object:
            if isinstance(held, str) or (value := held()) is None:
                kind = f"a {held}" if isinstance(held, str) else "an object"
                raise TypeError(
                    f"the last call of {self._label()} took {kind}, and a program takes tensors, "
                    "numbers, strings and None, in lists, tuples and dicts"
                )
            return value

        specs = (each if isinstance(each, InputSpec) else InputSpec(*each) for each in last[1])
        call: Call = unflatten_tree(map_objects(last[0], revived), specs)
        return call

    def _label(self) -> str:
        return getattr(self, "__qualname__", type(self.dygraph_function).__name__)

    @property
    def main_program(self) -> Program:
        """The function's `Program`, for the arguments of its last call or else for `input_spec`.

        Each read traces the function again, and raises an error where `jit.save` would.
        """
        from ._recording import Request, record

        call = self._last_call() or (None if self._specs is None else (tuple(self._specs), {}))
        if call is None:
            raise RuntimeError(f"{self._label()} needs an input_spec, or a call, to be recorded")
        function, owner = self.dygraph_function, getattr(self.dygraph_function, "__self__", None)
        recording = record(
            Request(function, function, call, owner if isinstance(owner, Layer) else None)
        )
        names = [vars(each).get("name", "") for each in recording.state]
        return Program._from_core(recording.program(names))


def to_static(
    function: Any = None,
    input_spec: Sequence[Any] | None = None,
    build_strategy: object = None,
    backend: object = None,
    full_graph: bool | None = None,
) -> Any:
    """Marks a function, a method or a layer's `forward` to be traced by `jit.save`.

    Unlike `torch.compile`, it compiles nothing: every call runs the function's own Python, at the
    speed of eager code. The wrapper converts NumPy arrays among the arguments to tensors, checks
    them against `input_spec`, and remembers the shapes of the last call.

    Args:
        function: A function, a method or a `Layer`. Leave it out to get a decorator.
        input_spec: An `InputSpec` for each argument, nested in lists and dicts as the argument is.
            A call that does not fit raises an error. Without it, `jit.save` traces with the shapes
            of the last call.
        build_strategy: Has no effect. It is accepted as in Paddle.
        backend: Has no effect. It is accepted as in Paddle.
        full_graph: Has no effect. It is accepted as in Paddle.

    Returns:
        A `StaticFunction`. For a layer it returns the same layer, with its `forward` wrapped.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith.static import InputSpec
        >>> @gs.jit.to_static(input_spec=[InputSpec([None, 2])])
        ... def lengths(x):
        ...     return (x * x).sum(axis=1).sqrt()
        >>> lengths(gs.to_tensor([[3.0, 4.0]])).tolist()
        [5.0]
        >>> lengths.main_program.op_names()
        ['multiply', 'sum', 'sqrt']
    """
    specs = checked_specs("to_static", input_spec)
    if function is None:
        return lambda later: to_static(later, input_spec)
    if isinstance(function, Layer):
        function.forward = to_static(function.forward, input_spec)  # type: ignore[method-assign]
        return function
    if isinstance(function, StaticFunction):
        return StaticFunction(function.dygraph_function, specs or function._specs)
    if isinstance(function, type) or not callable(function):
        raise TypeError(f"to_static: takes a function or a layer, got {function!r}")
    return StaticFunction(function, specs)
