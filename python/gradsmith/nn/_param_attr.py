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
    """The settings of one parameter, for a layer's `weight_attr` or `bias_attr`.

    `learning_rate` multiplies the optimizer's, `regularizer` replaces its `weight_decay`, and
    `need_clip=False` keeps the gradient from its `grad_clip`.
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
    """A parameter outside any layer, initialised as by `Layer.create_parameter`."""
    _check("create_parameter", "name", name, str | None, "a str or None")
    settings = as_param_attr("create_parameter", attr)
    made = make_parameter("create_parameter", shape, dtype, settings, is_bias, default_initializer)
    made.name = (
        settings.name or name or f"{numbered('create_parameter')}.{'b' if is_bias else 'w'}_0"
    )
    return made
