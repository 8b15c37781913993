"""Losses, samplers and norms refuse values outside their domain, and shapes that do not pair up."""

from math import inf, nan

import pytest

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn
from gradsmith import to_tensor as T


def half(x):
    return gs.full_like(x, 0.5)


# A call of a vector, a value within its domain, some outside it, and a word of the error.
CHECKS = {
    "bernoulli": (gs.bernoulli, 1, [-3, 1.001, inf], "probabilities"),
    "bce": (lambda x: F.binary_cross_entropy(x, half(x)), 1, [2.5, -1e-3], "probabilities"),
    "bce label": (lambda y: nn.BCELoss()(half(y), y), 1, [2, -1], "labels"),
    "logit label": (lambda y: nn.BCEWithLogitsLoss()(half(y), y), 0, [255, -1], "labels"),
    "focal label": (lambda y: F.sigmoid_focal_loss(half(y), y), 0, [2, -1], "labels"),
    "log_loss": (lambda x: F.log_loss(x, half(x)), 0, [2, -1], "probabilities"),
    "soft label": (lambda y: F.cross_entropy(half(y), y, soft_label=True), 0, [-1], "soft"),
    "no softmax": (
        lambda x: F.cross_entropy(x, T(1), use_softmax=False),
        1,
        [2, -1],
        "probabilities",
    ),
    "kl_div": (lambda y: F.kl_div(half(y), y), 0, [-0.5], "log_target"),
    "variance": (lambda v: F.gaussian_nll_loss(half(v), half(v), v), 0, [-1, -inf], "variance"),
    "rate": (lambda x: F.poisson_nll_loss(x, half(x), False), 0, [-1], "rates"),
    "count": (lambda y: F.poisson_nll_loss(half(y), y), 0, [-1], "counts"),
    "soft margin": (lambda y: F.soft_margin_loss(half(y), y), -1, [2, -100], "-1 to 1"),
}


@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_value_outside_the_domain_is_refused(name, dtype):
    call, good, bad, text = CHECKS[name]
    assert call(T([good, good], dtype)).isfinite().all()
    for value in bad:
        with pytest.raises(ValueError, match=text):
            call(T([good, value], dtype)).numpy()


@pytest.mark.parametrize("name", CHECKS)
def test_nan_flows_to_the_result(name):
    call, good, _, _ = CHECKS[name]
    assert call(T([good, nan])).isnan().any()


def test_the_error_names_the_op_and_the_value():
    with pytest.raises(ValueError, match=r"got -3\b") as caught:
        gs.bernoulli(T([0.5, -3])).numpy()
    assert "bernoulli" in str(caught.value)


def test_a_scaler_skips_a_step_whose_probabilities_are_nan():
    model = nn.Linear(2, 1)
    before = model.weight.tolist()
    optimizer, scaler = gs.optimizer.SGD(1.0, model.parameters()), gs.amp.GradScaler()
    with gs.amp.auto_cast(dtype="float16"):
        logits = model(T([[1e6, -1e6]])) * 0
        loss = F.binary_cross_entropy(logits.sigmoid(), T([[1.0]]))
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    assert loss.isnan() and model.weight.tolist() == before


def test_a_label_may_be_rounded_past_one_or_be_anything_under_a_weight_of_zero():
    loss = F.binary_cross_entropy_with_logits(
        gs.zeros([2]), T([1.0000002, -100]), T([1.0, 0.0]), "sum"
    )
    assert loss.item() == pytest.approx(0.693147)


# A loss of an input and labels.
MASKABLE = {
    "bce": lambda x, y, **given: F.binary_cross_entropy(x.sigmoid(), y, **given),
    "logits": F.binary_cross_entropy_with_logits,
    "focal": F.sigmoid_focal_loss,
    "soft": lambda x, y, **given: F.cross_entropy(x, y, soft_label=True, **given),
    "kl_div": F.kl_div,
    "poisson": F.poisson_nll_loss,
    "soft margin": F.soft_margin_loss,
}


@pytest.mark.parametrize("name", MASKABLE)
@pytest.mark.parametrize("padding", [-1, -100])
def test_the_loss_of_a_padded_label_can_be_masked(name, padding, leaf):
    x, labels = leaf([[0.5, -1], [2, 3]], "float32"), T([[1.0, 0], [padding] * 2])
    losses = MASKABLE[name](x, labels, reduction="none").reshape([2, -1])
    masked, alone = (
        (losses * T([[1.0], [0]])).sum(),
        MASKABLE[name](x[:1], labels[:1], reduction="sum"),
    )
    assert masked.item() == pytest.approx(alone.item())
    assert gs.allclose(gs.grad(masked, x)[0], gs.grad(alone, x)[0])


@pytest.mark.parametrize("name", MASKABLE)
@pytest.mark.parametrize(("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7)])
def test_half_precision_may_round_a_label_out_of_range(name, dtype, step):
    x, labels = T([[0.5, -1]], dtype), T([[1 + step, -step]], dtype)
    with gs.amp.auto_cast(dtype=dtype):
        assert MASKABLE[name](x, labels).isfinite()


def test_a_probability_may_be_rounded_out_of_range_where_the_result_is_right():
    p = T([1.0000002, -1e-7])
    assert gs.bernoulli(p).tolist() == [1, 0]
    assert F.log_loss(p, T([1.0, 0])).tolist() == pytest.approx([-1e-4] * 2, abs=1e-6)


def test_soft_labels_may_be_counts():
    loss = F.cross_entropy(gs.zeros([1, 2]), T([[3.0, 1]]), soft_label=True)
    assert loss.item() == pytest.approx(4 * 0.693147)


def test_a_label_of_zero_is_a_tie_or_leaves_a_pair_out():
    x, labels = T([0.5, 4]), T([1, 0])
    assert F.margin_ranking_loss(x, 0 * x, labels, 1.0, "none").tolist() == [0.5, 1]
    assert F.hinge_embedding_loss(x, labels).item() == 0.25
    assert F.cosine_embedding_loss(gs.eye(2), 1 - gs.eye(2), labels).item() == 0.5
    assert F.soft_margin_loss(0 * x, labels).item() == pytest.approx(0.693147)


def test_a_label_that_is_nan_leaves_no_pair_out():
    labels = T([1, nan])
    assert F.hinge_embedding_loss(gs.ones([2]), labels).isnan()
    assert F.cosine_embedding_loss(gs.eye(2), gs.eye(2), labels).isnan()


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda x: F.sigmoid_focal_loss(x, x, alpha=2), "alpha"),
        (lambda x: F.sigmoid_focal_loss(x, x, gamma=-1), "gamma"),
        (lambda x: F.triplet_margin_loss(x, x, x, -1), "margin"),
        (lambda x: F.gaussian_nll_loss(x, x, x, epsilon=-1), "epsilon"),
        (lambda x: F.poisson_nll_loss(x, x, epsilon=-1), "epsilon"),
        (lambda x: F.log_loss(x, x, -1), "epsilon"),
        (lambda x: F.layer_norm(x, [2], epsilon=-1), "epsilon"),
        (lambda x: F.rms_norm(x, [2], eps=-1), "eps"),
        (lambda x: F.group_norm(x, 1, -1), "epsilon"),
        (lambda x: F.instance_norm(x, eps=-1), "epsilon"),
        (lambda x: F.normalize(x, epsilon=-1), "epsilon"),
        (lambda x: F.cosine_similarity(x, x, eps=-1), "eps"),
        (lambda x: nn.BatchNorm1D(2, epsilon=-1).eval()(x), "epsilon"),
        (lambda x: nn.BatchNorm1D(2, momentum=9)(x), "momentum"),
        (lambda x: nn.initializer.Normal(0, -1)(x), "std"),
        (lambda x: x.normal_(0, inf), "std"),
        (lambda x: gs.normal(nan, 1, [2]), "mean"),
        (lambda x: gs.randint_like(x.astype("bfloat16"), 0, 1000), "cannot hold"),
    ],
)
def test_a_setting_outside_its_domain_is_refused(call, text):
    with pytest.raises(ValueError, match=text):
        call(gs.ones([2, 2, 2]))


PAIRING = [
    F.mse_loss,
    F.l1_loss,
    F.square_error_cost,
    nn.MSELoss(),
    nn.L1Loss(),
    lambda x, y: F.margin_ranking_loss(x, y, y),
    lambda x, y: nn.MarginRankingLoss()(x, x, y),
]


@pytest.mark.parametrize("loss", PAIRING)
@pytest.mark.parametrize("shapes", [([3, 1], [3]), ([1, 3], [2, 1]), ([2, 1, 4], [3, 4])])
def test_a_loss_that_would_outgrow_both_arguments_is_refused(loss, shapes):
    for x, y in (shapes, shapes[::-1]):
        with pytest.raises(ValueError, match="one shape"):
            loss(gs.ones(x), gs.ones(y))


@pytest.mark.parametrize("loss", PAIRING)
@pytest.mark.parametrize("shapes", [([2, 3], [3]), ([2, 3], []), ([1, 1], [3]), ([2, 3], [2, 1])])
def test_one_argument_of_a_loss_may_broadcast_to_the_other(loss, shapes):
    for x, y in (shapes, shapes[::-1]):
        assert not loss(gs.ones(x), gs.ones(y)).any()


def test_a_ranking_loss_takes_a_label_for_each_pair():
    scores = T([1.0, 3.0])
    loss = F.margin_ranking_loss(scores[:, None], scores, T([[1, 1], [1, 1]]), reduction="none")
    assert loss.tolist() == [[0, 2], [0, 0]]


@pytest.mark.parametrize("position", [0, 255, 256, 700, 999])
def test_one_bad_value_is_found_among_many(position):
    x = gs.full([1000], 0.5)
    x[position] = 2
    with pytest.raises(ValueError, match="got 2"):
        gs.bernoulli(x).numpy()
