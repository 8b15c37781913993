"""What a layer is told about a parameter, and making the parameter from it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from .. import _C
from .._unique_names import numbered
from ._parameter import Parameter
from .initializer import Constant, Initializer, XavierUniform, _global_initializer


def _check(caller: str, argument: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{caller}: '{argument}' must be {wanted}, got {value!r}")


class ParamAttr:
    """The options of one parameter, for a layer's `weight_attr` or `bias_attr`.

    If you need only an initializer or a name, you can pass that in its place.

    Args:
        name: The parameter's `name`. None gives one such as `linear_0.w_0`. Giving two parameters
            the same name does not tie them.
        initializer: An initializer from `nn.initializer`. None means the global one, or else the
            layer's default.
        learning_rate: A factor on the optimizer's learning rate.
        regularizer: A penalty from `gs.regularizer`, which replaces the optimizer's `weight_decay`.
        trainable: Whether the parameter gets a gradient.
        do_model_average: Has no effect, because gradsmith has no model averaging.
        need_clip: Whether the optimizer's `grad_clip` applies to the parameter.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> options = gs.ParamAttr(initializer=nn.initializer.Constant(0.5), trainable=False)
        >>> weight = nn.Linear(1, 2, weight_attr=options).weight
        >>> weight.tolist(), weight.trainable
        ([[0.5, 0.5]], False)
    """

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
    ) -> None:
        from numbers import Real

        _check("ParamAttr", "name", name, str | None, "a str or None")
        _check("ParamAttr", "initializer", initializer, Initializer | None, "an initializer")
        _check("ParamAttr", "learning_rate", learning_rate, Real, "a number")
        _check("ParamAttr", "trainable", trainable, bool, "a bool")
        _check("ParamAttr", "need_clip", need_clip, bool, "a bool")
        if not 0 <= learning_rate < math.inf:
            raise ValueError(
                f"ParamAttr: 'learning_rate' must be finite and not negative, got {learning_rate}"
            )
        if name == "":
            raise ValueError("ParamAttr: 'name' must not be empty")
        self.name, self.initializer, self.learning_rate = name, initializer, learning_rate
        self.regularizer, self.trainable, self.need_clip = regularizer, trainable, need_clip
        self.do_model_average = do_model_average


# `Attr` adds True, the defaults, and False, no parameter.
GivenAttr: TypeAlias = ParamAttr | Initializer | str | None
Attr: TypeAlias = GivenAttr | bool


def as_param_attr(caller: str, attr: Attr) -> ParamAttr:
    if isinstance(attr, ParamAttr):
        return attr
    if isinstance(attr, Initializer):
        return ParamAttr(initializer=attr)
    if isinstance(attr, str):
        return ParamAttr(name=attr)
    if attr is None or attr is True:
        return ParamAttr()
    raise TypeError(
        f"{caller}: a parameter's attr must be a ParamAttr, an initializer, a name or None, "
        f"got {attr!r}"
    )


def make_parameter(
    caller: str,
    shape: Sequence[int],
    dtype: _C._DTypeLike | None,
    attr: ParamAttr,
    is_bias: bool,
    default: Initializer | None,
) -> Parameter:
    """Makes and initializes a parameter. The caller sets its name."""
    _check(caller, "default_initializer", default, Initializer | None, "an initializer")
    zeros = _C.zeros(shape, dtype)
    parameter = Parameter(zeros, attr.trainable and "float" in zeros.dtype.name)
    initializer = attr.initializer or _global_initializer(is_bias) or default
    (initializer or (Constant() if is_bias else XavierUniform()))(parameter)
    parameter.optimize_attr["learning_rate"] = float(attr.learning_rate)
    parameter.regularizer, parameter.need_clip = attr.regularizer, attr.need_clip
    return parameter


def create_parameter(
    shape: Sequence[int],
    dtype: _C._DTypeLike,
    name: str | None = None,
    attr: GivenAttr = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Makes a parameter outside any layer.

    The first of these that exists initializes it: the initializer of `attr`, the global one,
    `default_initializer`, and then zeros for a bias or `XavierUniform` for a weight.

    Args:
        shape: The parameter's shape.
        dtype: Its dtype. A parameter that is not a float is frozen.
        name: Its `name`, unless `attr` has one. None gives a numbered one.
        attr: A `ParamAttr`, or only its initializer or name.
        is_bias: Whether it is a bias, which decides its default initializer and its name.
        default_initializer: The initializer to use if no other is set.

    Returns:
        The `nn.Parameter`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.create_parameter([3], "float32", is_bias=True).tolist()
        [0.0, 0.0, 0.0]
    """
    _check("create_parameter", "name", name, str | None, "a str or None")
    settings = as_param_attr("create_parameter", attr)
    made = make_parameter("create_parameter", shape, dtype, settings, is_bias, default_initializer)
    made.name = (
        settings.name or name or f"{numbered('create_parameter')}.{'b' if is_bias else 'w'}_0"
    )
    return made
