"""Gradient clipping, alone and with mixed precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn._clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from gradsmith.optimizer import SGD

GRADIENTS = [[3.0, -4.0], [12.0], [0.0]]  # Their norms are 5, 12 and 0, and together 13.


def zeros_with(gradients, dtypes=("float32",) * 3):
    parameters = []
    for gradient, dtype in zip(gradients, dtypes, strict=False):
        parameters.append(nn.Parameter(gs.zeros([len(gradient)], dtype)))
        parameters[-1].backward(gs.to_tensor(gradient, dtype))
    return parameters


def flat(tensors):
    return np.concatenate([each.numpy().astype(float) for each in tensors])


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (ClipGradByValue(3.5), [3, -3.5, 3.5, 0]),
        (ClipGradByValue(5, 1), [3, 1, 5, 1]),
        (ClipGradByNorm(6), [3, -4, 6, 0]),
        (ClipGradByGlobalNorm(6.5), [1.5, -2, 6, 0]),
        (ClipGradByGlobalNorm(float("inf")), [3, -4, 12, 0]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("dtypes", [["float32"] * 3, ["float16", "float64", "bfloat16"]])
def test_a_step_uses_the_clipped_gradients(clip, expected, dtypes):
    parameters = zeros_with(GRADIENTS, dtypes)
    SGD(1, parameters, grad_clip=clip).step()
    assert_allclose(-flat(parameters), expected, 1e-6)
    # As in Paddle, only the global norm shows in `grad`.
    shown = expected if isinstance(clip, ClipGradByGlobalNorm) else [3, -4, 12, 0]
    assert_allclose(flat(each.grad for each in parameters), shown, 1e-6)
    pairs = clip([(each, each.grad) for each in zeros_with(GRADIENTS, dtypes)] + [(None, None)])
    assert_allclose(flat(gradient for _, gradient in pairs), expected, 1e-6)
    assert [gradient.dtype for _, gradient in pairs] == dtypes


def test_exempt_and_frozen_parameters_do_not_count_in_the_norm():
    parameters = zeros_with([[3.0, -4.0], [12.0], [7.0]])
    parameters[1].need_clip, parameters[2].trainable = False, False
    SGD(1, parameters, grad_clip=ClipGradByGlobalNorm(1)).step()
    assert_allclose(-flat(parameters), [0.6, -0.8, 12, 0], 1e-6)


def test_decay_joins_after_clipping():
    weight = nn.Parameter([8.0])
    (weight * 100).backward()
    SGD(1, [weight], 0.5, ClipGradByValue(1)).step()
    assert weight.item() == 3


@pytest.mark.parametrize("kind", [ClipGradByNorm, ClipGradByGlobalNorm])
@pytest.mark.parametrize(("dtype", "size"), [("float16", 15000.0), ("float32", 1e30)])
def test_a_norm_does_not_overflow(kind, dtype, size):
    parameters = zeros_with([[3 * size, 4 * size], []], [dtype] * 2)
    SGD(1, parameters, grad_clip=kind(5)).step()
    assert_allclose(-flat(parameters), [3, 4], 1e-3)


def test_auto_cast_does_not_round_the_clipping():
    parameters = zeros_with([[1.0, 2.0**-30]])
    with gs.amp.auto_cast(level="O2", use_promote=False):
        SGD(1, parameters, grad_clip=ClipGradByNorm(1 / 3)).step()
    assert_allclose(-flat(parameters), [1 / 3, 2.0**-30 / 3], 1e-6)


@pytest.mark.parametrize("kind", [ClipGradByNorm, ClipGradByGlobalNorm])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_scaler_clips_the_unscaled_gradient_in_float32(kind, dtype):
    weight, tiny = nn.Parameter(gs.zeros([2], dtype)), 2.0**-30  # It is 0 in float16.
    optimizer = SGD(1 / tiny, [weight], grad_clip=kind(2.5 * tiny), multi_precision=True)
    scaler = gs.amp.GradScaler(init_loss_scaling=2.0**20)
    scaler.scale((weight.astype("float32") * gs.to_tensor([3 * tiny, 4 * tiny])).sum()).backward()
    scaler.minimize(optimizer)
    assert weight.tolist() == pytest.approx([-1.5, -2])


def test_clipping_does_not_hide_an_overflow_from_the_scaler():
    weight, scaler = nn.Parameter(gs.ones([1], "float16")), gs.amp.GradScaler()
    scaler.scale(weight * 100).backward()
    scaler.minimize(SGD(1, [weight], grad_clip=ClipGradByValue(1)))
    assert weight.item() == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda: ClipGradByValue(-1),
        lambda: ClipGradByValue(1, 2),
        lambda: ClipGradByNorm(0),
        lambda: ClipGradByGlobalNorm(float("nan")),
    ],
)
def test_bad_limits_are_refused(make):
    with pytest.raises(ValueError, match=r"^ClipGradBy"):
        make()
