"""The pools as layers."""

from __future__ import annotations

from .. import _C
from ._op_layers import UnaryOpLayer


class AdaptiveAvgPool1D(UnaryOpLayer, op=_C.adaptive_avg_pool1d): ...


class AdaptiveAvgPool2D(UnaryOpLayer, op=_C.adaptive_avg_pool2d): ...


class AdaptiveAvgPool3D(UnaryOpLayer, op=_C.adaptive_avg_pool3d): ...


class AdaptiveMaxPool1D(UnaryOpLayer, op=_C.adaptive_max_pool1d): ...


class AdaptiveMaxPool2D(UnaryOpLayer, op=_C.adaptive_max_pool2d): ...


class AdaptiveMaxPool3D(UnaryOpLayer, op=_C.adaptive_max_pool3d): ...


class AvgPool1D(UnaryOpLayer, op=_C.avg_pool1d): ...


class AvgPool2D(UnaryOpLayer, op=_C.avg_pool2d): ...


class AvgPool3D(UnaryOpLayer, op=_C.avg_pool3d): ...


class MaxPool1D(UnaryOpLayer, op=_C.max_pool1d): ...


class MaxPool2D(UnaryOpLayer, op=_C.max_pool2d): ...


class MaxPool3D(UnaryOpLayer, op=_C.max_pool3d): ...
