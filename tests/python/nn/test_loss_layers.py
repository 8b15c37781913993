"""The layers for losses and distances, against their formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gradsmith import nn
from gradsmith import to_tensor as T

A, B, C = np.random.default_rng(0).normal(size=(3, 4, 3))
P, Q = 1 / (1 + np.exp(-A)), 1 / (1 + np.exp(-B))
SIGNS = np.sign(C)
COSINES = (A * B).sum(1) / np.linalg.norm(A, axis=1) / np.linalg.norm(B, axis=1)
ROW_SIGNS = np.array([1, -1, -1, 1])


def distance(x, y, order=2):
    return np.linalg.norm(x - y, order, axis=1)


@pytest.mark.parametrize(
    ("layer", "inputs", "expected"),
    [
        (nn.BCELoss(None, "none"), (P, Q), -Q * np.log(P) - (1 - Q) * np.log(1 - P)),
        (
            nn.BCEWithLogitsLoss(reduction="sum"),
            (A, Q),
            np.sum(-Q * np.log(P) - (1 - Q) * np.log(1 - P)),
        ),
        (
            nn.SmoothL1Loss("none", 0.5),
            (A, B),
            np.where(abs(A - B) < 0.5, (A - B) ** 2 / 2, (abs(A - B) - 0.25) / 2),
        ),
        (nn.KLDivLoss("batchmean"), (A, Q), np.sum(Q * (np.log(Q) - A)) / 4),
        (nn.MarginRankingLoss(0.5), (A, B, SIGNS), np.maximum(0.5 - SIGNS * (A - B), 0).mean()),
        (nn.HingeEmbeddingLoss(0.5), (A, SIGNS), np.where(C > 0, A, np.maximum(0.5 - A, 0)).mean()),
        (
            nn.CosineEmbeddingLoss(-0.5, "none"),
            (A, B, ROW_SIGNS),
            np.where(ROW_SIGNS > 0, 1 - COSINES, np.maximum(COSINES + 0.5, 0)),
        ),
        (
            nn.TripletMarginLoss(2.0, 1.0, 0.0),
            (A, B, C),
            np.maximum(distance(A, B, 1) - distance(A, C, 1) + 2, 0).mean(),
        ),
        (nn.SoftMarginLoss(), (A, SIGNS), np.logaddexp(0, -SIGNS * A).mean()),
        (nn.PoissonNLLLoss(), (A, Q), np.mean(np.exp(A) - Q * A)),
        (nn.GaussianNLLLoss(), (A, B, Q), np.mean(np.log(Q) + (A - B) ** 2 / Q) / 2),
        (nn.CosineSimilarity(), (A, B), COSINES),
        (nn.PairwiseDistance(epsilon=0.0, keepdim=True), (A, B), distance(A, B)[:, None]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_layer_follows_its_formula(layer, inputs, expected):
    assert_allclose(layer(*map(T, inputs)).numpy(), expected, strict=True)


def test_a_weight_moves_with_its_loss_and_stays_out_of_the_state():
    loss = nn.NLLLoss(T([1.0, 3.0]), reduction="sum").astype("float64")
    assert loss.weight.dtype == "float64" and loss.state_dict() == {}
    loss.weight = loss.weight * 2
    assert loss(T([[0.0, -1.0]], "float64"), T([1])).item() == 6
