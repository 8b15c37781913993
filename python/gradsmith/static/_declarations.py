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
    """An input of the main program, which `Executor.run` takes under this name.

    A size of None or -1 stands for any. While the program is built, its ops run on `example`, or
    else on ones (zeros for integers) with 2 for each such size.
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
    """A parameter of the main program, initialised as by `Layer.create_parameter`."""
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
    """A variable that the startup program fills with `value`, and that outlives each run."""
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
    """`grad`, with results that can be differentiated in turn, and None for an unused input."""
    return grad(
        targets,
        inputs,
        target_gradients,
        create_graph=True,
        allow_unused=True,
        no_grad_vars=no_grad_set,
    )
