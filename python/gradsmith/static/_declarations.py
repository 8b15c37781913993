"""Declaring the inputs, the persistent variables and the gradients of a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor
from .._unique_names import numbered
from ..autograd import grad
from ..nn import _param_attr
from ..nn._parameter import Parameter
from ..nn.initializer import Initializer
from ._building import default_main_program, in_dynamic_mode
from ._spec import InputSpec

if TYPE_CHECKING:
    from numpy.typing import NDArray

# With 1, an axis would broadcast.
_SAMPLE_SIZE = 2


def current_recorder(caller: str) -> _C._Mode:
    recorder = default_main_program()._recorder
    if in_dynamic_mode() or recorder is None:
        raise RuntimeError(f"{caller}: needs static mode; call enable_static() first")
    return recorder


def data(
    name: str,
    shape: Sequence[int | None],
    dtype: _C._DTypeLike | None = None,
    lod_level: int = 0,
    *,
    example: Tensor | NDArray[Any] | None = None,
) -> Tensor:
    """Declares an input of the main program. It works only in static mode.

    Each op runs once on a sample of the input as you add it, so that a mistake raises an error at
    its own line.

    Args:
        name: The key under which `Executor.run` takes the input's values in `feed`.
        shape: The size of each axis. None or -1 makes an axis dynamic: it accepts any size.
        dtype: The dtype of the input. By default it is the default float dtype.
        lod_level: Must be 0. It is accepted as in Paddle.
        example: The sample, for a model that needs realistic values. By default the sample holds
            ones, or zeros for integers, with size 2 on each dynamic axis.

    Returns:
        A variable that stands for the input.

    Examples:
        >>> from gradsmith import static
        >>> with static.program_guard(main := static.Program()):
        ...     total = static.data("x", [None, 2]).sum(axis=0)
        >>> static.Executor().run(main, {"x": [[1, 2], [3, 4]]}, [total])[0].tolist()
        [4.0, 6.0]
    """
    recorder = current_recorder("data")
    if not isinstance(name, str) or not name:
        raise TypeError(f"data: 'name' must be a str that is not empty, got {name!r}")
    if lod_level != 0:
        raise ValueError("data: 'lod_level' must be 0")
    if any(
        vars(each)["name"] == name for each in _C._recorded_tensors(recorder, False)[0].values()
    ):
        raise ValueError(f"data: the program already has an input {name!r}")
    spec = InputSpec(shape, dtype, name, example=example)
    sample = spec._sample(_SAMPLE_SIZE, 0)
    _C._add_input(recorder, sample, name, spec.shape)
    sample.name = name
    default_main_program()._named_variables.append(sample)
    return sample


def create_parameter(
    shape: Sequence[int],
    dtype: _C._DTypeLike,
    name: str | None = None,
    attr: _param_attr.GivenAttr = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Creates a parameter outside any layer. In static mode, it joins the main program.

    Args:
        shape: The size of each axis.
        dtype: The dtype of the parameter.
        name: Its name, unless `attr` has one. By default it gets an automatic name.
        attr: A `ParamAttr` with its settings, such as an initializer or a regularizer.
        is_bias: Whether it is a bias. If no initializer is given, a bias starts as zeros, and any
            other parameter is drawn by `XavierUniform`.
        default_initializer: The initializer to use if `attr` has none.

    Returns:
        The parameter, which the startup program initializes.

    Examples:
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     weight = static.create_parameter([3, 2], "float32", name="weight")
        >>> [(each.name, each.shape) for each in main.all_parameters()]
        [('weight', [3, 2])]
    """
    made = _param_attr.create_parameter(shape, dtype, name, attr, is_bias, default_initializer)
    if not in_dynamic_mode():
        _C._slot_of(current_recorder("create_parameter"), made, True)
    return made


def create_global_var(
    shape: Sequence[int],
    value: float,
    dtype: _C._DTypeLike,
    persistable: bool = False,
    force_cpu: bool = False,
    name: str | None = None,
) -> Tensor:
    """Creates a variable that keeps its values from run to run, and is not trained.

    It works only in static mode. To update the variable, write to it in place.

    Args:
        shape: The size of each axis.
        value: The number with which the startup program fills it.
        dtype: The dtype of the variable.
        persistable: The value of its attribute `persistable`. The variable is kept between runs,
            and is saved, in either case.
        force_cpu: Has no effect. It is accepted as in Paddle.
        name: Its name. By default it gets an automatic one.

    Returns:
        The variable.

    Examples:
        >>> from gradsmith import static
        >>> main, startup = static.Program(), static.Program()
        >>> with static.program_guard(main, startup):
        ...     runs = static.create_global_var([], 0, "int64")
        ...     runs += 1
        >>> executor, scope = static.Executor(), static.Scope()
        >>> _ = executor.run(startup, scope=scope)
        >>> [executor.run(main, fetch_list=[runs], scope=scope)[0].item() for _ in range(3)]
        [1, 2, 3]
    """
    recorder = current_recorder("create_global_var")
    made = _C._unrecorded(lambda: _C.full(shape, value, dtype))
    made.name, made.persistable = name or numbered("global_var"), persistable
    _C._slot_of(recorder, made, True)
    return made


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Sequence[Tensor] | None = None,
) -> list[Tensor | None]:
    """Adds the computation of gradients to the main program.

    It is `grad` with `create_graph=True` and `allow_unused=True`, so the results can be
    differentiated again.

    Args:
        targets: The variable or variables to differentiate.
        inputs: The variable or variables to differentiate with respect to. Each must have
            `stop_gradient=False`.
        target_gradients: The gradient of each target, with its shape. None stands for ones.
        no_grad_set: Variables through which no gradient flows.

    Returns:
        A list with the gradient of each input, or None for one that the targets do not depend on.

    Examples:
        >>> from gradsmith import static
        >>> with static.program_guard(main := static.Program()):
        ...     x = static.data("x", [None])
        ...     x.stop_gradient = False
        ...     (slope,) = static.gradients(x * x, x)
        >>> static.Executor().run(main, {"x": [1, 3]}, [slope])[0].tolist()
        [2.0, 6.0]
    """
    return grad(
        targets,
        inputs,
        target_gradients,
        create_graph=True,
        allow_unused=True,
        no_grad_vars=no_grad_set,
    )
