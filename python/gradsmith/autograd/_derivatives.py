"""Jacobians, Hessians and products with a Jacobian, all made of backward passes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .. import _C
from .._C import Tensor
from ._mode import enable_grad, is_grad_enabled
from ._passes import grad

Tensors: TypeAlias = Tensor | Sequence[Tensor]
Function: TypeAlias = Callable[..., Tensors]

_MAX_RANK = 16
# About the square root of each dtype's precision. Those that are not listed have hardly any.
_NOISE = {"float64": 1e-8, "float32": 3e-4, "float16": 0.03, "bfloat16": 0.09}
_LEAST_NORMAL = {"float64": 3e-308, "float16": 7e-5, "float8_e5m2": 7e-5, "float8_e4m3fn": 0.016}


def jacobian(ys: Tensors | Function, xs: Tensors, batch_axis: int | None = None) -> Any:
    """Computes the Jacobian: the derivative of each element of `ys` by each element of `xs`.

    It runs one backward pass for each element of `ys`, and changes no `grad`. Unlike with PyTorch's
    `autograd.functional.jacobian`, the result is differentiable unless recording is off.

    Args:
        ys: A float tensor that was computed from `xs`, or a sequence of them. It may instead be a
            function that returns them, which is called once on copies of `xs`.
        xs: A float tensor, or a sequence of them. They must need a gradient unless `ys` is a
            function.
        batch_axis: None, or 0 for one Jacobian for each sample along the first axis. Samples that
            affect each other raise ValueError.

    Returns:
        A tensor of shape `y.shape + x.shape`, or with `batch_axis=0` of shape
        `y.shape + x.shape[1:]`. A sequence on either side gives a tuple. With sequences on both
        sides, `result[i][j]` is for `ys[i]` and `xs[j]`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([2.0, 3.0])
        >>> gs.autograd.jacobian(lambda x: x * x[0], x).tolist()
        [[4.0, 0.0], [3.0, 2.0]]
    """
    record = is_grad_enabled()
    with enable_grad():
        ys, outputs, inputs = _graph("jacobian", ys, xs, record)
        batch = _batch_shape("jacobian", batch_axis, outputs + inputs)
        _check_rows_independent("jacobian", outputs, inputs, batch)
        rows = [_blocks("jacobian", y, inputs, batch, record) for y in outputs]
    return _nested_like(ys, [_nested_like(xs, row) for row in rows])


def hessian(ys: Tensor | Function, xs: Tensors, batch_axis: int | None = None) -> Any:
    """Computes the Hessian: the second derivatives of a scalar by each pair of input elements.

    It changes no `grad`. Unlike with PyTorch's `autograd.functional.hessian`, the result is
    differentiable unless recording is off.

    Args:
        ys: A tensor with one element that was computed from `xs`. It may instead be a function that
            returns one, which is called once on copies of `xs`.
        xs: A float tensor, or a sequence of them. They must need a gradient unless `ys` is a
            function.
        batch_axis: None, or 0 for one Hessian for each sample along the first axis. `ys` then has
            one element for each sample. Samples that affect each other raise ValueError.

    Returns:
        A tensor of shape `x.shape + x.shape`, or with `batch_axis=0` of shape
        `x.shape + x.shape[1:]`. For a sequence, `result[i][j]` is for `xs[i]` and `xs[j]`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0])
        >>> gs.autograd.hessian(lambda x: x[0] * x[1] * x[1], x).tolist()
        [[0.0, 4.0], [4.0, 2.0]]
    """
    record = is_grad_enabled()
    with enable_grad():
        y, _, inputs = _graph("hessian", ys, xs, record)
        if not isinstance(y, Tensor):
            raise TypeError(f"hessian: the output must be one tensor, got {type(y).__name__}")
        batch = _batch_shape("hessian", batch_axis, [y, *inputs])
        if any(size != 1 for size in y.shape[len(batch) :]):
            each = " for each row of the batch" if batch else ""
            raise ValueError(f"hessian: the output must be one number{each}, got shape {y.shape}")
        vjps = pull_back([y], inputs, [_C.ones_like(y)], record=True)
        _check_rows_independent("hessian", [y], inputs, batch)
        rows = [_blocks("hessian", product, inputs, batch, record) for product in vjps]
    return _nested_like(xs, [_nested_like(xs, row) for row in rows])


def vjp(func: Function, xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Computes a function's result and the vector-Jacobian product `v @ J`, in one backward pass.

    It changes no `grad`. Unlike with PyTorch's `autograd.functional.vjp`, the results are
    differentiable unless recording is off.

    Args:
        func: A function that returns a float tensor or a sequence of them. It is called once, on
            copies of `xs`.
        xs: The argument of `func`, a float tensor, or a sequence of its arguments.
        v: A tensor for each output, with that output's shape. The default is ones.

    Returns:
        The result of `func`, and the product. That has the shape of `xs`, and is a tuple if `xs` is
        a sequence.

    Examples:
        >>> import gradsmith as gs
        >>> x, v = gs.to_tensor([2.0, 3.0]), gs.to_tensor([0.0, 1.0])
        >>> y, product = gs.autograd.vjp(lambda x: x * x[0], x, v)
        >>> y.tolist(), product.tolist()  # The second row of the Jacobian.
        ([4.0, 6.0], [3.0, 2.0])
    """
    record = is_grad_enabled()
    with enable_grad():
        ys, outputs, inputs = _call("vjp", func, xs, record)
        products = pull_back(outputs, inputs, _vectors("vjp", v, outputs, "output"), record)
    return ys if record else _detached(ys), _nested_like(xs, products)


def jvp(func: Function, xs: Tensors, v: Tensors | None = None) -> tuple[Any, Any]:
    """Computes a function's result and the Jacobian-vector product `J @ v`.

    The product is the directional derivative along `v`. It comes from differentiating the backward
    pass, so `func` must have second derivatives. No `grad` changes. Unlike with PyTorch's
    `autograd.functional.jvp`, the results are differentiable unless recording is off.

    Args:
        func: A function that returns a float tensor or a sequence of them. It is called once, on
            copies of `xs`.
        xs: The argument of `func`, a float tensor, or a sequence of its arguments.
        v: A tensor for each of `xs`, with its shape. The default is ones.

    Returns:
        The result of `func`, and the product. That has the shape of the result, and is a tuple if
        the result is a sequence.

    Examples:
        >>> import gradsmith as gs
        >>> x, v = gs.to_tensor([2.0, 3.0]), gs.to_tensor([0.0, 1.0])
        >>> y, product = gs.autograd.jvp(lambda x: x * x[0], x, v)
        >>> y.tolist(), product.tolist()  # The second column of the Jacobian.
        ([4.0, 6.0], [0.0, 2.0])
    """
    record = is_grad_enabled()
    with enable_grad():
        ys, outputs, inputs = _call("jvp", func, xs, record)
        tangents = _vectors("jvp", v, inputs, "input")
        # A backward pass is linear in its seed, so its derivative by the seed is the Jacobian.
        seeds = generic_seeds(outputs)
        vjps = pull_back(outputs, inputs, seeds, record=True)
        found = _gradients(vjps, seeds, tangents, record)
        if _lost_history(outputs, inputs, seeds, vjps, tangents, found):
            raise RuntimeError(
                "jvp: the backward pass of func is not differentiable, so the product would be "
                "wrong; compute custom gradients and hooks with recorded ops, linear in the "
                "incoming gradient, or use vjp or jacobian"
            )
    products = _or_zeros(found, seeds)
    return ys if record else _detached(ys), _nested_like(ys, products)


def pull_back(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], seeds: Sequence[Tensor], record: bool
) -> list[Tensor]:
    """Computes a vector-Jacobian product, with zeros for unused inputs, and keeps the graph."""
    return _or_zeros(_gradients(outputs, inputs, seeds, record), inputs)


def _gradients(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], seeds: Sequence[Tensor], record: bool
) -> list[Tensor | None]:
    live = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if not y.stop_gradient]
    if not live:
        return [None] * len(inputs)
    outputs, seeds = zip(*live, strict=True)
    return grad(outputs, inputs, seeds, retain_graph=True, create_graph=record, allow_unused=True)


def _or_zeros(gradients: Sequence[Tensor | None], inputs: Sequence[Tensor]) -> list[Tensor]:
    return [_C.zeros_like(x) if g is None else g for x, g in zip(inputs, gradients, strict=True)]


def _blocks(
    caller: str, y: Tensor, inputs: Sequence[Tensor], batch: list[int], record: bool
) -> list[Tensor]:
    """Returns the Jacobians of `y` by each input.

    One backward pass gives one row of each Jacobian, for the whole batch.
    """
    axis = len(batch)
    shapes = [y.shape + x.shape[axis:] for x in inputs]
    if (rank := max(map(len, shapes))) > _MAX_RANK:
        raise ValueError(f"{caller}: the result would have {rank} axes; the most is {_MAX_RANK}")
    rows = []
    for index in itertools.product(*map(range, y.shape[axis:])):
        seed = _C.zeros_like(y)
        seed[(..., *index)] = 1
        rows.append(pull_back([y], inputs, [seed], record))
    blocks = []
    for position, (x, shape) in enumerate(zip(inputs, shapes, strict=True)):
        # To `reshape`, a 0 would mean the size that the axis already has.
        if 0 in shape:
            blocks.append(_C.zeros(shape, x.dtype).to(x.place))
        elif y.ndim == axis:
            blocks.append(rows[0][position])
        else:
            blocks.append(_C.stack([row[position] for row in rows], axis).reshape(shape))
    return blocks


def _check_rows_independent(
    caller: str, outputs: list[Tensor], inputs: list[Tensor], batch: list[int]
) -> None:
    """Raises if one row of the batch affects the outputs of another.

    If the rows are independent, scaling a row of the seeds scales just that row of the gradients.

    The factors are powers of two, which add no rounding.
    """
    # A program has no values to look at.
    if not batch or batch[0] < 2 or _C._recording_style():
        return
    import numpy

    choices = numpy.array([1, -1, 0.5, -0.5, 0.25, -0.25])
    # Neighbours always differ, and so do most other pairs.
    steps = numpy.random.default_rng(0).integers(1, len(choices), batch)
    factors = choices[steps.cumsum() % len(choices)]

    def scaled(tensor: Tensor) -> Tensor:
        column = factors.reshape(-1, *[1] * (tensor.ndim - 1))
        return (_wide(tensor) * Tensor(column, place=tensor.place)).astype(tensor.dtype)

    seeds = [each.detach() for each in generic_seeds(outputs)]
    plain = pull_back(outputs, inputs, seeds, record=False)
    found = pull_back(outputs, inputs, [scaled(each) for each in seeds], record=False)
    noise = max(_NOISE.get(each.dtype.name, 1.0) for each in outputs + inputs)
    for position, (before, after) in enumerate(zip(plain, found, strict=True)):
        expected, actual = _wide(scaled(before)).numpy(), _wide(after).numpy()
        finite = numpy.isfinite(expected) & numpy.isfinite(actual)
        expected, actual = expected[finite], actual[finite]
        # Below the least normal number, halving rounds too.
        least = _LEAST_NORMAL.get(before.dtype.name, 1e-38)
        if (abs(actual - expected) > noise * abs(expected).max(initial=0) + least).any():
            raise ValueError(
                f"{caller}: with batch_axis=0 each row of the output may depend only on the same "
                f"row of the inputs, but it depends on other rows of input {position}, as after a "
                "batch norm in training; leave batch_axis out"
            )


def generic_seeds(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Returns a seed for each output, as a leaf with values that neither vanish nor cancel.

    A gradient formula may have a special case for a `grad` of 0, and ones turn into zeros behind
    a softmax. The values are the same at every call, and spare the library's random stream.
    """
    import numpy

    random = numpy.random.default_rng(0)
    return [Tensor(random.uniform(0.5, 1, y.shape), y.dtype, False, place=y.place) for y in outputs]


def _lost_history(
    outputs: list[Tensor],
    inputs: list[Tensor],
    seeds: list[Tensor],
    vjps: list[Tensor],
    tangents: list[Tensor],
    products: list[Tensor | None],
) -> bool:
    """Whether some step of the backward pass was not differentiable.

    It tests the identity (u J) v = u (J v), which fails in that case.
    """
    if all(each is None for each in products):
        return any((_wide(product) != 0).any().item() for product in vjps)
    gap, size = _dot_product_gap(vjps, tangents, seeds, _or_zeros(products, seeds))
    # Where terms of order 1 cancel, as in a saturated softmax, all of `size` may be rounding.
    noise = max(_NOISE.get(each.dtype.name, 1.0) for each in outputs + inputs)
    length = sum(_wide(each).square().sum().item() for each in tangents) ** 0.5
    # A NaN shows in the product or does not reach it, so it is no sign of a loss.
    if not abs(gap) > 0.02 * size + noise * length:
        return False
    # Larger terms may cancel too. Unlike their rounding, a missing term scales with u and v.
    for factor in (0.61, 0.83, 1.13, 1.39):
        u, v = ([each.detach() * factor for each in group] for group in (seeds, tangents))
        vjps_again = pull_back(outputs, inputs, u, record=False)
        again, _ = _dot_product_gap(vjps_again, v, u, pull_back(vjps, seeds, v, record=False))
        if not abs(again / factor**2 - gap) < 0.03 * abs(gap):
            return False
    return True


def _dot_product_gap(
    vjps: list[Tensor], tangents: list[Tensor], seeds: list[Tensor], products: list[Tensor]
) -> tuple[float, float]:
    """Returns `dot(vjps, tangents) - dot(seeds, products)`, and the norm of that sum's terms."""
    gap = squares = 0.0
    for sign, lefts, rights in ((1, vjps, tangents), (-1, seeds, products)):
        for left, right in zip(lefts, rights, strict=True):
            terms = _wide(left) * _wide(right)
            gap += sign * terms.sum().item()
            squares += terms.square().sum().item()
    return gap, squares**0.5


def _wide(tensor: Tensor) -> Tensor:
    return tensor.detach().astype("float64")


def _graph(
    caller: str, ys: Tensors | Function, xs: Tensors, record: bool
) -> tuple[Tensors, list[Tensor], list[Tensor]]:
    """Returns the result, its tensors and the inputs, whether `ys` is tensors or a function."""
    if callable(ys):
        return _call(caller, ys, xs, record)
    outputs, inputs = _floats(caller, "ys", ys), _floats(caller, "xs", xs)
    for position, x in enumerate(inputs):
        if x.stop_gradient:
            raise RuntimeError(
                f"{caller}: {_label('xs', xs, position)} has stop_gradient=True; set it to False "
                "before computing ys, or pass a function in place of ys"
            )
    # With recording on, an output without history is a constant. With it off, it may be anything.
    if not record and all(y.stop_gradient for y in outputs):
        raise RuntimeError(
            f"{caller}: ys has no history, and recording is off; compute ys outside no_grad, or "
            "pass a function in its place"
        )
    return ys, outputs, inputs


def _call(
    caller: str, func: Function, xs: Tensors, record: bool
) -> tuple[Tensors, list[Tensor], list[Tensor]]:
    """Calls `func` on copies of `xs`. Returns its result, the result's tensors and the copies."""
    if not callable(func):
        raise TypeError(f"{caller}: func must be callable, got {type(func).__name__}")
    # A copy for each position keeps its uses apart from other uses of the same tensor.
    inputs = [x.clone() if record else Tensor(x.detach()) for x in _floats(caller, "xs", xs)]
    for each in inputs:
        each.stop_gradient = False  # A copy that has no history becomes a leaf.
    # `func` may write to its arguments, after which `grad` would be by their new values.
    ys = func(*(x.clone() for x in inputs))
    return ys, _floats(caller, "the function's result", ys), inputs


def _vectors(caller: str, v: Tensors | None, like: list[Tensor], kind: str) -> list[Tensor]:
    if v is None:
        return [_C.ones_like(each) for each in like]
    vectors = _floats(caller, "v", v)
    if len(vectors) != len(like):
        raise ValueError(
            f"{caller}: v must have one tensor for each {kind}, so {len(like)}, got {len(vectors)}"
        )
    for position, (vector, each) in enumerate(zip(vectors, like, strict=True)):
        if vector.shape != each.shape:
            raise ValueError(
                f"{caller}: {_label('v', v, position)} must have the shape of its {kind}, "
                f"{each.shape}, got {vector.shape}"
            )
    return [vector.astype(each.dtype) for vector, each in zip(vectors, like, strict=True)]


def _batch_shape(caller: str, batch_axis: object, tensors: list[Tensor]) -> list[int]:
    if batch_axis is None:
        return []
    if isinstance(batch_axis, bool) or not hasattr(batch_axis, "__index__"):
        raise TypeError(f"{caller}: batch_axis must be None or 0, got {batch_axis!r}")
    if batch_axis != 0:
        raise ValueError(f"{caller}: batch_axis must be None or 0, got {batch_axis!r}")
    batch = tensors[0].shape[:1]
    if not batch or any(each.shape[:1] != batch for each in tensors):
        raise ValueError(
            f"{caller}: with batch_axis=0 the outputs and inputs need first axes of one size, "
            f"got shapes {', '.join(str(each.shape) for each in tensors)}"
        )
    return batch


def _floats(caller: str, name: str, given: object) -> list[Tensor]:
    if isinstance(given, str) or not isinstance(given, Tensor | Sequence):
        raise TypeError(
            f"{caller}: {name} must be a tensor or a sequence of them, got {type(given).__name__}"
        )
    tensors = [given] if isinstance(given, Tensor) else list(given)
    if not tensors:
        raise ValueError(f"{caller}: {name} must hold at least one tensor")
    for position, each in enumerate(tensors):
        if not isinstance(each, Tensor) or not each.is_floating_point():
            found = each.dtype.name if isinstance(each, Tensor) else type(each).__name__
            raise TypeError(
                f"{caller}: {_label(name, given, position)} must be a float tensor, got {found}"
            )
    return tensors


def _label(name: str, given: object, position: int) -> str:
    return name if isinstance(given, Tensor) else f"{name}[{position}]"


def _nested_like(given: object, items: Sequence[Any]) -> Any:
    return items[0] if isinstance(given, Tensor) else tuple(items)


def _detached(ys: Tensors) -> Tensors:
    if isinstance(ys, Tensor):
        return ys.detach()
    detached = [y.detach() for y in ys]
    return detached if isinstance(ys, list) else tuple(detached)
