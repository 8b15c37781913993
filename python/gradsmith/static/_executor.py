"""Running a program on the tensors of a scope."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from .._place import CPUPlace, CUDAPlace, Place, device_of, from_device
from ..autograd import no_grad
from ..nn._parameter import Parameter
from ._building import default_main_program
from ._program import Contents, Program, VariableInfo
from ._scope import ROOT, Scope, checked_scope

# The attribute of a tensor whose values the program reads as numbers, such as a count of steps.
STAYS_ON_CPU = "_stays_on_host"


def new_tensor(variable: VariableInfo, contents: Contents, scope: Scope, place: Place) -> Tensor:
    """Returns the tensor that will hold a variable's values in `scope`."""
    own = contents.own.get(variable.name)
    if own is not None and STAYS_ON_CPU in vars(own):
        place = CPUPlace()
    if own is not None and scope is ROOT:
        if own.place != place:
            _C._replace_data(own, Tensor(own, place=place))
        return own
    repeated = Tensor(0, variable.dtype, place=place).expand(variable.shape)
    made = Parameter(repeated, False) if variable.name in contents.parameters else Tensor(repeated)
    made.name, made.persistable = variable.name, True
    made.stop_gradient = variable.stop_gradient if own is None else own.stop_gradient
    return made


class Executor:
    """Runs the programs of static mode on one device.

    Args:
        place: The device, as a place or its name. By default it is the one from `set_device`.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn, static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     x, y = static.data("x", [None, 1]), static.data("y", [None, 1])
        ...     loss = nn.functional.mse_loss(nn.Linear(1, 1)(x), y)
        ...     _ = gs.optimizer.SGD(0.25).minimize(loss)
        >>> executor = static.Executor("cpu")
        >>> with static.scope_guard(static.Scope()):
        ...     _ = executor.run(startup)  # This initializes the weights.
        ...     for step in range(3):
        ...         (error,) = executor.run(main, {"x": [[1.0]], "y": [[3.0]]}, [loss])
        >>> round(error.item(), 6)
        0.0
    """

    def __init__(self, place: Place | str | None = None) -> None:
        self._device = _C._get_device() if place is None else device_of("Executor", place, "place")

    def get_place(self) -> CPUPlace | CUDAPlace:
        """Returns the device on which it runs programs and creates their variables."""
        return from_device(self._device)

    place = property(get_place)

    def close(self) -> None:
        """Does nothing, because an executor holds no resources. It exists as in Paddle."""

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, Any] | None = None,
        fetch_list: Sequence[Tensor | str] | Tensor | str | None = None,
        *,
        scope: Scope | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
        use_prune: bool = False,
    ) -> list[Any]:
        """Runs a program once.

        Args:
            program: The program. By default it is `default_main_program()`.
            feed: The value of each input by name, as a list, an array or a tensor. An array or a
                tensor must have the input's dtype. You may leave out an input on which no fetched
                variable and no side effect depends.
            fetch_list: The variables whose values to return, or their names.
            scope: The scope that holds the persistent variables. By default it is `global_scope()`.
            return_numpy: Whether to return NumPy arrays. With False it returns tensors.
            use_program_cache: Has no effect. It is accepted as in Paddle.
            use_prune: Has no effect. It is accepted as in Paddle.

        Returns:
            A list with a copy of the value that each fetched variable has at the end of the run.

        Examples:
            >>> from gradsmith import static
            >>> with static.program_guard(main := static.Program()):
            ...     y = static.data("x", [None]) * 2
            >>> static.Executor().run(main, feed={"x": [1, 2, 3]}, fetch_list=[y])
            [array([2., 4., 6.], dtype=float32)]
        """
        program = default_main_program() if program is None else program
        if not isinstance(program, Program):
            raise TypeError(f"run: 'program' must be a Program, got {type(program).__name__}")
        if not isinstance(feed, Mapping | None):
            raise TypeError(f"run: 'feed' must be a dict by name, got {type(feed).__name__}")
        if not isinstance(fetch_list, list | tuple | None):
            fetch_list = [fetch_list]  # type: ignore[list-item]
        chosen, given = checked_scope("run", scope), feed or {}
        slots = tuple(program._slot_of(each) for each in fetch_list or ())
        if unknown := given.keys() - {each.name for each in program._contents().inputs}:
            if computed := sorted(unknown & program._named_slots().keys()):
                raise ValueError(
                    f"run: {computed} are variables of the program, but no inputs, so they cannot "
                    "be fed; declare an input with data(), or use set_value()"
                )
            warnings.warn(
                f"run: the program has no input {sorted(map(str, unknown))}", stacklevel=2
            )
        outputs = _C._unrecorded(lambda: self._run(program, given, slots, chosen))
        return [each.numpy() for each in outputs] if return_numpy else outputs

    def _input_tensor(self, variable: VariableInfo, value: Any) -> Tensor:
        """Copies a fed value, as the program may write to it.

        An array or tensor keeps its dtype.
        """
        try:
            dtype = None if hasattr(value, "dtype") else variable.dtype
            return Tensor(value, dtype, place=self.get_place())
        except (TypeError, ValueError) as error:
            raise type(error)(f"run: the input {variable.name!r}: {error}") from None

    def _run(
        self, program: Program, feed: Mapping[str, Any], slots: tuple[int, ...], scope: Scope
    ) -> list[Tensor]:
        contents = program._contents()
        fed = [each for each in contents.inputs if each.name in feed]
        names = tuple(each.name for each in fed)
        if (core := contents.runs.get((names, slots))) is None:
            core = contents.runs[names, slots] = _C._program_for_run(contents.core, names, slots)
        inputs = [self._input_tensor(each, feed[each.name]) for each in fed]
        made = {
            each.name: new_tensor(each, contents, scope, self.get_place())
            for each in contents.state
            if each.name in program._initialized_names
        }
        state = [
            made[each.name] if each.name in made else scope._tensor("run", each.name)
            for each in contents.state
        ]
        if contents.differentiates:
            _check_hooks(contents, state)
        for name, optimizer in program._optimizers_by_rate.items():
            scope._tensor("run", name).fill_(optimizer.get_lr())
        trained = state if "backward" in contents.op_names else []
        try:
            _clear_gradients(trained)
            with no_grad():
                outputs = _C._run_program(core, inputs, state, self._device)
            scope._take(made)
            return [Tensor(each) for each in outputs]
        finally:
            _clear_gradients(trained)


def _check_hooks(contents: Contents, state: list[Tensor]) -> None:
    for variable, tensor in zip(contents.state, state, strict=True):
        own = contents.own.get(variable.name, tensor)
        if own is not tensor and _C._has_gradient_hooks(own):
            raise RuntimeError(
                f"run: {variable.name!r} has a gradient hook, which this scope's copy of it would "
                "skip; run in the first global scope, or move the hook to get_value(scope)"
            )


def _clear_gradients(tensors: list[Tensor]) -> None:
    for tensor in tensors:
        tensor.clear_grad(False)
