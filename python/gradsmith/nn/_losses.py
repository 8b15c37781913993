"""The losses and distances as layers."""

from __future__ import annotations

from .. import _C
from .._C import Tensor
from ._op_layers import OpLayer


class _Loss(OpLayer):
    _inputs = 2

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return self._op(input, label, *self._settings)


class BCELoss(_Loss, op=_C.binary_cross_entropy):
    """The binary cross-entropy of probabilities.

    `layer(input, label)` takes two tensors of one shape, with values from 0 to 1. The loss of an
    element is `-label * log(input) - (1 - label) * log(1 - input)`, where each logarithm is at
    least -100. For logits, `BCEWithLogitsLoss` is more accurate.

    Args:
        weight: A tensor of factors for the losses, which broadcasts to the input's shape.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> loss = nn.BCELoss()(gs.to_tensor([0.9, 0.2]), gs.to_tensor([1.0, 0.0]))
        >>> round(loss.item(), 3)
        0.164
    """


class CrossEntropyLoss(_Loss, op=_C.cross_entropy):
    """The cross-entropy of logits, which is the usual loss for classification.

    `layer(input, label)` takes logits, usually of shape [N, C], and integer class indices, usually
    of shape [N] or [N, 1]. The loss of a sample is `-log(softmax(input)[label])`.

    The classes are on the last axis by default, whereas PyTorch has them on axis 1. For logits of
    shape [N, C, H, W], pass `axis=1`. If every label is ignored, the mean is 0 and not NaN.
    With smoothed or soft labels, `weight` scales a sample's whole loss by `sum(label * weight)`,
    whereas PyTorch scales each class's term.

    Args:
        weight: The weight of each class, with shape [C]. The mean then divides by the sum of the
            labels' weights.
        ignore_index: A label whose samples have no loss and no gradient, and do not count in the
            mean.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        soft_label: Whether the labels are distributions with the input's shape. The loss is then
            `-sum(label * log(softmax(input)))`. With `label_smoothing`, the dtype of the labels
            decides instead.
        axis: The axis of the classes.
        use_softmax: If False, the input holds probabilities instead of logits.
        label_smoothing: The share of the uniform distribution that is mixed into the labels, from 0
            to 1.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> logits = gs.to_tensor([[2.0, 0.0, 0.0], [0.0, 1.0, 3.0]])
        >>> round(nn.CrossEntropyLoss()(logits, gs.to_tensor([0, 2])).item(), 3)
        0.205
    """

    axis: int

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        try:
            return self._op(input, label, *self._settings)
        except ValueError:
            fits_axis_1 = input.ndim > 2 and label.shape == [input.shape[0], *input.shape[2:]]
            if fits_axis_1 and self.axis == -1 and label.shape != input.shape[:-1]:
                raise ValueError(
                    f"CrossEntropyLoss: labels of shape {label.shape} do not fit an input of shape "
                    f"{input.shape} with the classes last; for classes on axis 1, as in PyTorch, "
                    "pass axis=1"
                ) from None
            raise


class HingeEmbeddingLoss(_Loss, op=_C.hinge_embedding_loss):
    """A loss that pulls similar pairs together and pushes dissimilar ones apart.

    `layer(input, label)` takes distances and labels of one shape. The loss of an element is `input`
    for a label of 1, `max(margin - input, 0)` for -1, and 0 for any other number.

    Args:
        margin: The distance beyond which a dissimilar pair has no loss.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.HingeEmbeddingLoss(reduction="none")
        >>> layer(gs.to_tensor([0.25, 0.25]), gs.to_tensor([1.0, -1.0])).tolist()
        [0.25, 0.75]
    """


class KLDivLoss(_Loss, op=_C.kl_div):
    """The Kullback-Leibler divergence of a predicted distribution from a target.

    `layer(input, label)` takes log-probabilities and target probabilities of one shape. The loss of
    an element is `label * (log(label) - input)`, and 0 where the label is 0.

    Args:
        reduction: `"batchmean"` divides the sum by the size of the first axis, which gives the mean
            divergence of the samples. `"mean"` divides it by the number of elements, `"sum"` does
            not divide it, and `"none"` gives the separate losses.
        log_target: Whether the labels are log-probabilities too.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> predicted, target = gs.to_tensor([[0.5, 0.5]]), gs.to_tensor([[1.0, 0.0]])
        >>> round(nn.KLDivLoss("batchmean")(predicted.log(), target).item(), 3)
        0.693
    """


class L1Loss(_Loss, op=_C.l1_loss):
    """The mean absolute error.

    In `layer(input, label)`, the loss of an element is `abs(input - label)`. One argument may
    broadcast to the shape of the other. Shapes such as [N, 1] and [N], which would both have to
    grow, raise an error where PyTorch only warns.

    Args:
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.L1Loss()(gs.to_tensor([1.0, 2.0]), gs.to_tensor([2.0, 5.0])).item()
        2.0
    """


class MSELoss(_Loss, op=_C.mse_loss):
    """The mean squared error.

    In `layer(input, label)`, the loss of an element is `(input - label)**2`. One argument may
    broadcast to the shape of the other. Shapes such as [N, 1] and [N], which would both have to
    grow, raise an error where PyTorch only warns.

    Args:
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.MSELoss()(gs.to_tensor([1.0, 2.0]), gs.to_tensor([2.0, 5.0])).item()
        5.0
    """


class NLLLoss(_Loss, op=_C.nll_loss):
    """The negative log-likelihood of class labels.

    `layer(input, label)` takes log-probabilities of shape [N, C, ...], such as those of
    `LogSoftmax`, and integer class indices of shape [N, ...]. The loss of a sample is
    `-input[label]`.

    Args:
        weight: The weight of each class, with shape [C]. The mean then divides by the sum of the
            labels' weights.
        ignore_index: A label whose samples have no loss and no gradient, and do not count in the
            mean.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> log_p = gs.to_tensor([[0.5, 0.5], [0.1, 0.9]]).log()
        >>> round(nn.NLLLoss()(log_p, gs.to_tensor([0, 1])).item(), 3)
        0.399
    """


class PoissonNLLLoss(_Loss, op=_C.poisson_nll_loss):
    """The negative log-likelihood of counts under Poisson distributions.

    `layer(input, label)` takes predictions and counts of one shape. The loss of an element is
    `exp(input) - label * input`.

    Args:
        log_input: Whether the input is the logarithm of the rate. If False, it is the rate, and the
            loss is `input - label * log(input + epsilon)`.
        full: Whether to add Stirling's approximation of `log(label!)`.
        epsilon: A small number that keeps the logarithm finite. PyTorch calls it `eps`.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> round(nn.PoissonNLLLoss()(gs.to_tensor([1.0]), gs.to_tensor([2.0])).item(), 3)
        0.718
    """


class SmoothL1Loss(_Loss, op=_C.smooth_l1_loss):
    """The Huber loss, which is quadratic for small errors and linear for large ones.

    `layer(input, label)` takes two tensors of one shape. With `d = abs(input - label)`, the loss of
    an element is `0.5 * d**2` if `d < delta`, and otherwise `delta * (d - 0.5 * delta)`.

    Args:
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        delta: The error at which the loss becomes linear. It must be positive.
        is_huber: True gives PyTorch's `HuberLoss`. False divides the loss by `delta`, which gives
            PyTorch's `SmoothL1Loss` with `beta=delta`.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.SmoothL1Loss("none")(gs.to_tensor([0.5, 3.0]), gs.zeros([2])).tolist()
        [0.125, 2.5]
    """


class SoftMarginLoss(_Loss, op=_C.soft_margin_loss):
    """The logistic loss for two classes with the labels 1 and -1.

    `layer(input, label)` takes scores and labels of one shape. The loss of an element is
    `log(1 + exp(-label * input))`.

    Args:
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> loss = nn.SoftMarginLoss()(gs.to_tensor([2.0, -1.0]), gs.to_tensor([1.0, -1.0]))
        >>> round(loss.item(), 3)
        0.22
    """


class BCEWithLogitsLoss(OpLayer, op=_C.binary_cross_entropy_with_logits):
    """The binary cross-entropy of logits, computed without overflow.

    `layer(logit, label)` takes two tensors of one shape, with labels from 0 to 1. With
    `p = sigmoid(logit)`, the loss of an element is `-pos_weight * label * log(p) - (1 - label) *
    log(1 - p)`.

    Args:
        weight: A tensor of factors for the losses, which broadcasts to the input's shape.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        pos_weight: A tensor of factors for the positive term, usually one for each class.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> loss = nn.BCEWithLogitsLoss()(gs.to_tensor([2.0, -1.0]), gs.to_tensor([1.0, 0.0]))
        >>> round(loss.item(), 3)
        0.22
    """

    _inputs = 2

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        return self._op(logit, label, *self._settings)


class CosineEmbeddingLoss(OpLayer, op=_C.cosine_embedding_loss):
    """A loss on the cosine similarity of pairs of vectors.

    `layer(input1, input2, label)` takes two tensors of shape [N, D] and labels of shape [N], or two
    vectors and one label. The loss of a pair is `1 - cosine` for a label of 1,
    `max(cosine - margin, 0)` for -1, and 0 for any other number.

    Args:
        margin: The cosine below which a dissimilar pair has no loss.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> a, b = gs.to_tensor([[1.0, 0.0]]), gs.to_tensor([[3.0, 4.0]])
        >>> round(nn.CosineEmbeddingLoss()(a, b, gs.to_tensor([1])).item(), 3)
        0.4
    """

    _inputs = 3

    def forward(self, input1: Tensor, input2: Tensor, label: Tensor) -> Tensor:
        return self._op(input1, input2, label, *self._settings)


class GaussianNLLLoss(OpLayer, op=_C.gaussian_nll_loss):
    """The negative log-likelihood of labels under predicted normal distributions.

    `layer(input, label, variance)` takes means, labels of the same shape, and variances, which may
    lack the last axis. The loss of an element is `0.5 * (log(variance) + (input - label)**2 /
    variance)`.

    Args:
        full: Whether to add the constant `0.5 * log(2 * pi)`.
        epsilon: Smaller variances count as this one. PyTorch calls it `eps`.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> nn.GaussianNLLLoss()(gs.to_tensor([1.0]), gs.to_tensor([3.0]), gs.ones([1])).item()
        2.0
    """

    _inputs = 3

    def forward(self, input: Tensor, label: Tensor, variance: Tensor) -> Tensor:
        return self._op(input, label, variance, *self._settings)


class MarginRankingLoss(OpLayer, op=_C.margin_ranking_loss):
    """A loss on which of two scores should be the higher.

    In `layer(input, other, label)`, a label of 1 says that `input` should be higher, and -1 that
    `other` should. The loss of an element is `max(margin - label * (input - other), 0)`. The three
    tensors broadcast to the shape of the largest.

    Args:
        margin: The lead beyond which a pair has no loss.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> first, second = gs.to_tensor([3.0, 1.0]), gs.to_tensor([1.0, 2.0])
        >>> nn.MarginRankingLoss(0.5, "none")(first, second, gs.ones([2])).tolist()
        [0.0, 1.5]
    """

    _inputs = 3

    def forward(self, input: Tensor, other: Tensor, label: Tensor) -> Tensor:
        return self._op(input, other, label, *self._settings)


class TripletMarginLoss(OpLayer, op=_C.triplet_margin_loss):
    """A loss that keeps an anchor nearer to a positive example than to a negative one.

    `layer(input, positive, negative)` takes three tensors of shape [N, D]. With the
    `PairwiseDistance` `d`, the loss of a sample is `max(d(input, positive) - d(input, negative) +
    margin, 0)`.

    Args:
        margin: How much further away the negative example must be.
        p: The order of the norm.
        epsilon: A small number that is added to each difference. PyTorch calls it `eps`.
        swap: Whether to use `d(positive, negative)` in place of `d(input, negative)` where it is
            smaller.
        reduction: `"mean"` or `"sum"` gives a 0-d tensor, and `"none"` gives the separate losses.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> positive, negative = gs.to_tensor([[3.0, 4.0]]), gs.to_tensor([[0.0, 2.0]])
        >>> round(nn.TripletMarginLoss()(gs.zeros([1, 2]), positive, negative).item(), 3)
        4.0
    """

    _inputs = 3

    def forward(self, input: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return self._op(input, positive, negative, *self._settings)


class CosineSimilarity(OpLayer, op=_C.cosine_similarity):
    """The cosine of the angle between the vectors along an axis.

    `layer(x1, x2)` returns `sum(x1 * x2) / max(norm(x1) * norm(x2), eps)`, without that axis.

    Args:
        axis: The axis of the vectors. PyTorch calls it `dim`.
        eps: The smallest divisor, which prevents a division by zero.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> a, b = gs.to_tensor([[1.0, 0.0]]), gs.to_tensor([[3.0, 4.0]])
        >>> round(nn.CosineSimilarity()(a, b).item(), 3)
        0.6
    """

    _inputs = 2

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        return self._op(x1, x2, *self._settings)


class PairwiseDistance(OpLayer, op=_C.pairwise_distance):
    """The distance between corresponding vectors of two tensors.

    `layer(x, y)` returns the `p`-norm of `x - y + epsilon` along the last axis, so inputs of shape
    [N, D] give shape [N].

    Args:
        p: The order of the norm.
        epsilon: A small number that is added to each difference. PyTorch calls it `eps`.
        keepdim: Whether to keep the last axis, with size 1.
        name: Has no effect. It is accepted because Paddle has it.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> round(nn.PairwiseDistance()(gs.to_tensor([[3.0, 4.0]]), gs.zeros([1, 2])).item(), 3)
        5.0
    """

    _inputs = 2

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return self._op(x, y, *self._settings)
