"""The pools as layers."""

from __future__ import annotations

from typing import ClassVar

from .. import _C
from .._C import Tensor
from ._arguments import check_rank
from ._op_layers import UnaryOpLayer


class _Pool(UnaryOpLayer):
    _axes: ClassVar[int]

    def forward(self, x: Tensor) -> Tensor:
        try:
            return self._op(x, *self._settings)
        except ValueError:
            check_rank(self, x, [self._axes + 2])
            raise


class AdaptiveAvgPool1D(_Pool, op=_C.adaptive_avg_pool1d):
    _axes = 1


class AdaptiveAvgPool2D(_Pool, op=_C.adaptive_avg_pool2d):
    _axes = 2


class AdaptiveAvgPool3D(_Pool, op=_C.adaptive_avg_pool3d):
    _axes = 3


class AdaptiveMaxPool1D(_Pool, op=_C.adaptive_max_pool1d):
    _axes = 1


class AdaptiveMaxPool2D(_Pool, op=_C.adaptive_max_pool2d):
    _axes = 2


class AdaptiveMaxPool3D(_Pool, op=_C.adaptive_max_pool3d):
    _axes = 3


class AvgPool1D(_Pool, op=_C.avg_pool1d):
    _axes = 1


class AvgPool2D(_Pool, op=_C.avg_pool2d):
    _axes = 2


class AvgPool3D(_Pool, op=_C.avg_pool3d):
    _axes = 3


class MaxPool1D(_Pool, op=_C.max_pool1d):
    _axes = 1


class MaxPool2D(_Pool, op=_C.max_pool2d):
    _axes = 2


class MaxPool3D(_Pool, op=_C.max_pool3d):
    _axes = 3
