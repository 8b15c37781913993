"""What optimizers read of a parameter, as JSON."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._C import Tensor
from ..nn._parameter import Parameter
from ..regularizer import L1Decay, L2Decay


def attributes_of(tensor: Tensor) -> dict[str, Any]:
    if not isinstance(tensor, Parameter):
        return {}
    rate = float((tensor.optimize_attr or {}).get("learning_rate", 1.0))
    found: dict[str, Any] = {"learning_rate": rate, "need_clip": bool(tensor.need_clip)}
    if (decay := tensor.regularizer) is not None:
        found["l1" if isinstance(decay, L1Decay) else "l2"] = float(getattr(decay, "_coeff", decay))
    return found


def set_attributes(parameter: Parameter, stored: Mapping[str, Any]) -> None:
    parameter.optimize_attr["learning_rate"] = float(stored.get("learning_rate", 1.0))
    parameter.need_clip = bool(stored.get("need_clip", True))
    for key, kind in (("l1", L1Decay), ("l2", L2Decay)):
        if key in stored:
            parameter.regularizer = kind(stored[key])
