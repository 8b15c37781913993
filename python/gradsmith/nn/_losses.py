"""The losses and distances as layers."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._op_layers import OpLayer


class _Loss(OpLayer):
    _inputs = 2

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return self._op(input, label, *self._settings)


class BCELoss(_Loss, op=_C.binary_cross_entropy): ...


class CrossEntropyLoss(_Loss, op=_C.cross_entropy): ...


class HingeEmbeddingLoss(_Loss, op=_C.hinge_embedding_loss): ...


class KLDivLoss(_Loss, op=_C.kl_div): ...


class L1Loss(_Loss, op=_C.l1_loss): ...


class MSELoss(_Loss, op=_C.mse_loss): ...


class NLLLoss(_Loss, op=_C.nll_loss): ...


class PoissonNLLLoss(_Loss, op=_C.poisson_nll_loss): ...


class SmoothL1Loss(_Loss, op=_C.smooth_l1_loss): ...


class SoftMarginLoss(_Loss, op=_C.soft_margin_loss): ...


class BCEWithLogitsLoss(OpLayer, op=_C.binary_cross_entropy_with_logits):
    _inputs = 2

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return self._op(logit, label, *self._settings)


class CosineEmbeddingLoss(OpLayer, op=_C.cosine_embedding_loss):
    _inputs = 3

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return self._op(input1, input2, label, *self._settings)


class GaussianNLLLoss(OpLayer, op=_C.gaussian_nll_loss):
    _inputs = 3

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return self._op(input, label, variance, *self._settings)


class MarginRankingLoss(OpLayer, op=_C.margin_ranking_loss):
    _inputs = 3

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return self._op(input, other, label, *self._settings)


class TripletMarginLoss(OpLayer, op=_C.triplet_margin_loss):
    _inputs = 3

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return self._op(input, positive, negative, *self._settings)


class CosineSimilarity(OpLayer, op=_C.cosine_similarity):
    _inputs = 2

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self._op(x1, x2, *self._settings)


class PairwiseDistance(OpLayer, op=_C.pairwise_distance):
    _inputs = 2

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op(x, y, *self._settings)
