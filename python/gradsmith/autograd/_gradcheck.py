"""Checks autograd's derivatives against central differences."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from .. import _C
from .._C import Tensor
from .._nesting import tensors_in
from ._derivatives import Tensors, generic_seeds, pull_back
from ._mode import enable_grad

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Tensors under the names that a message gives them.
_Named = dict[str, Tensor]
_Function = Callable[[_Named], _Named]

# Not 1, which would hide a backward that ignores its `grad`, or the sign of it.
_SEED = -2.0


def gradcheck(
    func: Callable[..., Tensors],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    order: int = 1,
    raise_exception: bool = True,
) -> bool:
    """Checks a function's derivatives from autograd against central finite differences.

    It checks each element of each float output by each element of each input that needs a gradient.
    The difference is `d = (f(x + eps) - f(x - eps)) / (2 * eps)`, and a derivative passes if it is
    finite and within `atol + rtol * abs(d)` of `d`.

    Args:
        func: A function that returns a tensor or a sequence of them, in which the floats are
            float64. It receives copies of the tensors, and must give the same result at every call.
        inputs: A tensor, or the sequence of arguments for `func`. The tensors with
            `stop_gradient=False` are varied, and must be float64.
        eps: The step of the finite differences, above 0.
        atol: The absolute tolerance.
        rtol: The relative tolerance.
        order: The highest order of derivatives to check. 2 includes PyTorch's `gradgradcheck`.
        raise_exception: Whether a mismatch raises a RuntimeError that names the element.

    Returns:
        True if all derivatives pass. Otherwise False, unless it raises.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([0.5, 2.0], "float64", stop_gradient=False)
        >>> gs.autograd.gradcheck(lambda x: x * x.sin(), x, order=2)
        True
        >>> gs.autograd.gradcheck(lambda x: x * x.detach(), x, raise_exception=False)
        False
    """
    _check_settings(func, eps, atol, rtol, order)
    arguments = _arguments(inputs)
    leaves = _leaves(arguments)
    function = _on_leaves(func, arguments)
    with enable_grad():
        for current in range(1, order + 1):
            if current > 1:
                function, leaves = _gradient_function(function, leaves)
            if mismatch := _first_mismatch(function, leaves, eps, atol, rtol):
                if not raise_exception:
                    return False
                stage = f"at order {current}, " if current > 1 else ""
                raise RuntimeError(f"gradcheck: {stage}{mismatch}")
    return True


def _check_settings(func: object, eps: Any, atol: Any, rtol: Any, order: Any) -> None:
    if not callable(func):
        raise TypeError(f"gradcheck: func must be callable, got {type(func).__name__}")
    for name, value in (("eps", eps), ("atol", atol), ("rtol", rtol)):
        if not isinstance(value, Real):
            raise TypeError(f"gradcheck: {name} must be a number, got {value!r}")
        if not 0 <= float(value) < math.inf or (name == "eps" and value == 0):
            least = "above 0" if name == "eps" else "at least 0"
            raise ValueError(f"gradcheck: {name} must be finite and {least}, got {value!r}")
    if isinstance(order, bool) or not isinstance(order, Integral):
        raise TypeError(f"gradcheck: order must be an int, got {order!r}")
    if order < 1:
        raise ValueError(f"gradcheck: order must be at least 1, got {order!r}")


def _arguments(inputs: object) -> dict[str, object]:
    if isinstance(inputs, str) or not isinstance(inputs, Tensor | Sequence):
        raise TypeError(
            "gradcheck: inputs must be a tensor or a sequence of arguments, "
            f"got {type(inputs).__name__}"
        )
    listed = [inputs] if isinstance(inputs, Tensor) else inputs
    return {f"input {position}": each for position, each in enumerate(listed)}


def _leaves(arguments: dict[str, object]) -> _Named:
    """Returns a new leaf for each argument that needs a gradient."""
    leaves = {}
    for name, each in arguments.items():
        if all(tensor.stop_gradient for tensor in tensors_in(each)):
            continue
        if not isinstance(each, Tensor):
            raise TypeError(
                f"gradcheck: {name} is a {type(each).__name__} that holds a tensor with "
                "stop_gradient=False; pass that tensor as an input of its own"
            )
        if each.dtype != "float64":
            raise TypeError(f"gradcheck: {name} must be float64, got {each.dtype.name}")
        leaves[name] = Tensor(each.detach(), stop_gradient=False)
    if not any(leaf.size for leaf in leaves.values()):
        raise ValueError(
            "gradcheck: there is nothing to check; at least one input must be a float64 tensor "
            "that has stop_gradient=False and is not empty"
        )
    return leaves


def _on_leaves(func: Callable[..., Tensors], arguments: dict[str, object]) -> _Function:
    def function(leaves: _Named) -> _Named:
        copies = [
            _copy_in_layout(leaves.get(name, each), each) if isinstance(each, Tensor) else each
            for name, each in arguments.items()
        ]
        return _float_outputs(func(*copies))

    return function


def _copy_in_layout(values: Tensor, like: Tensor) -> Tensor:
    """Copies `values` into memory with the axis order and stride signs of `like`.

    If `like` is not contiguous, neither is the copy.

    A gradient may be wrong only for a strided input, which a plain copy would never show.
    """
    if like.is_contiguous():
        return values.clone()
    order = sorted(range(like.ndim), key=lambda axis: -abs(like.strides[axis]))
    inverse = [order.index(axis) for axis in range(like.ndim)]
    directions = tuple(slice(None, None, -1 if stride < 0 else 1) for stride in like.strides)
    stored = values[directions].transpose(order)
    copy = stored.clone().transpose(inverse)[directions]
    return _C.stack([copy, copy], -1)[..., 0] if copy.is_contiguous() else copy


def _float_outputs(result: object) -> _Named:
    outputs = {}
    for position, each in enumerate(result if isinstance(result, list | tuple) else [result]):
        name = f"output {position}"
        if not isinstance(each, Tensor):
            raise TypeError(f"gradcheck: {name} must be a tensor, got {type(each).__name__}")
        if each.is_floating_point():
            if each.dtype != "float64":
                raise TypeError(f"gradcheck: {name} must be float64, got {each.dtype.name}")
            outputs[name] = each
    if not any(y.size for y in outputs.values()):
        raise ValueError("gradcheck: there is nothing to check; func returned no float values")
    return outputs


def _gradient_function(function: _Function, leaves: _Named) -> tuple[_Function, _Named]:
    """The backward pass of `function`, as a function of its inputs and its seeds."""
    outputs = function(leaves)
    # Each order has seeds of its own, and those of the orders below among its inputs.
    prefix = "the seed of "
    while any(prefix + name in leaves for name in outputs):
        prefix = "the next " + prefix.removeprefix("the ")
    names = [prefix + name for name in outputs]

    def gradients(given: _Named) -> _Named:
        ys = list(function(given).values())
        xs, seeds = [given[name] for name in leaves], [given[name] for name in names]
        found = pull_back(ys, xs, seeds, record=True)
        return {f"the gradient of {name}": g for name, g in zip(leaves, found, strict=True)}

    return gradients, leaves | dict(zip(names, generic_seeds(list(outputs.values())), strict=True))


def _first_mismatch(
    function: _Function, leaves: _Named, eps: float, atol: float, rtol: float
) -> str | None:
    import numpy

    outputs = function(leaves)
    by_autograd = _by_autograd(outputs, leaves)
    by_differences = _by_differences(function, leaves, outputs, eps)
    for (output, leaf), actual in by_autograd.items():
        expected = by_differences[output, leaf]
        wrong = ~(numpy.isfinite(expected) & numpy.isclose(actual, expected, rtol, atol))
        if wrong.any():
            row, column = numpy.argwhere(wrong)[0]
            return (
                f"the derivative of {_element(output, outputs[output], row)} "
                f"by {_element(leaf, leaves[leaf], column)} is {actual[row, column]:.10g} "
                f"from autograd, but {expected[row, column]:.10g} from central differences "
                f"({wrong.sum()} of {wrong.size} derivatives of this pair fail)"
            )
    return None


def _by_autograd(outputs: _Named, leaves: _Named) -> dict[tuple[str, str], NDArray[Any]]:
    import numpy

    matrices = _matrices(outputs, leaves)
    for output, y in outputs.items():
        for row, index in enumerate(numpy.ndindex(*y.shape)):
            seed = _C.zeros_like(y)
            seed[index] = _SEED
            found = pull_back([y], list(leaves.values()), [seed], record=False)
            for leaf, gradient in zip(leaves, found, strict=True):
                # Adding 0 turns -0 into 0, for the message.
                matrices[output, leaf][row] = gradient.numpy().ravel() / _SEED + 0.0
    return matrices


def _by_differences(
    function: _Function, leaves: _Named, outputs: _Named, eps: float
) -> dict[tuple[str, str], NDArray[Any]]:
    import numpy

    def values_at(leaf: str, column: int, value: float) -> dict[str, NDArray[Any]]:
        point = leaves[leaf].numpy()
        point.flat[column] = value
        # Recording stays on, since the function may take gradients itself.
        moved = function(leaves | {leaf: Tensor(point, None, False, place=leaves[leaf].place)})
        if _shapes(moved) != _shapes(outputs):
            raise ValueError(
                f"gradcheck: the outputs' shapes change from {_shapes(outputs)} to "
                f"{_shapes(moved)} when {_element(leaf, leaves[leaf], column)} moves by eps"
            )
        return {output: y.numpy().ravel() for output, y in moved.items()}

    matrices = _matrices(outputs, leaves)
    for leaf, x in leaves.items():
        for column, value in enumerate(x.numpy().ravel().tolist()):
            low, high = value - eps, value + eps
            below, above = values_at(leaf, column, low), values_at(leaf, column, high)
            # A difference that is not finite is reported as a mismatch.
            with numpy.errstate(all="ignore"):
                for name in outputs:
                    matrices[name, leaf][:, column] = (above[name] - below[name]) / (high - low)
    return matrices


def _matrices(outputs: _Named, leaves: _Named) -> dict[tuple[str, str], NDArray[Any]]:
    """Allocates a Jacobian for each pair of a flattened output and a flattened input."""
    import numpy

    return {
        (output, leaf): numpy.zeros((y.size, x.size))
        for output, y in outputs.items()
        for leaf, x in leaves.items()
    }


def _shapes(tensors: _Named) -> list[list[int]]:
    return [each.shape for each in tensors.values()]


def _element(name: str, tensor: Tensor, flat_index: int) -> str:
    import numpy

    index = [int(each) for each in numpy.unravel_index(flat_index, tensor.shape)]
    return f"{name} at {index}" if index else name
