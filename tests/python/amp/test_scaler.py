"""The steps that `GradScaler` takes, and those that it skips."""

import contextlib
import math

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.amp import GradScaler, auto_cast
from gradsmith.optimizer import SGD, Adam

TINY = 2.0**-30  # Zero in float16.


def parameter(*values, dtype="float32"):
    return nn.Parameter(gs.to_tensor(values, dtype))


def backward(scaler, weight, slope=1.0):
    with auto_cast(enable=False):
        loss = (weight.astype("float32") * gs.to_tensor(slope)).sum()
    scaler.scale(loss).backward()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64"])
def test_scale_multiplies_in_a_wide_dtype(dtype):
    scaled = GradScaler().scale(gs.to_tensor(3.0, dtype))
    assert scaled.item() == 3 * 65536
    assert scaled.dtype == ("float64" if dtype == "float64" else "float32")


@pytest.mark.parametrize("dynamic", [True, False])
def test_a_float16_loss_overflows_in_neither_direction(dynamic):
    weight = parameter(100.0, dtype="float16")
    optimizer = SGD(1.0, [weight])
    scaler = GradScaler(incr_every_n_steps=1, use_dynamic_loss_scaling=dynamic)
    for step in range(3):
        scaled = scaler.scale(weight * 0.5)
        assert scaled.item() == weight.item() * 0.5 * 32768
        scaled.backward()
        scaler.minimize(optimizer, scaled)
        optimizer.clear_grad()
        assert weight.item() == 99.5 - step / 2


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("multi_precision", [False, True])
def test_the_step_uses_the_true_gradient(dtype, multi_precision):
    weight, unused = parameter(1.0, 2.0, dtype=dtype), parameter(1.0)
    scaler = GradScaler(init_loss_scaling=48)
    backward(scaler, weight, [1.0, -2.0])
    scaler.step(SGD(0.25, [weight, unused], multi_precision=multi_precision))
    assert weight.grad.tolist() == [1, -2] and weight.tolist() == [0.75, 2.5]
    assert unused.grad is None and unused.item() == 1


def test_gradients_accumulate_over_several_losses():
    weight, scaler = parameter(0.0), GradScaler()
    backward(scaler, weight, 1.0)
    backward(scaler, weight, 2.0)
    scaler.step(SGD(1.0, [weight]))
    assert weight.item() == -3


@pytest.mark.parametrize("bad", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_step_with_one_bad_element_leaves_no_trace(bad, dtype):
    good, other = parameter(1.0, dtype=dtype), parameter(1.0, 1.0, dtype=dtype)
    optimizer = Adam(0.25, parameters=[good, other], weight_decay=0.1, multi_precision=True)
    scaler = GradScaler(init_loss_scaling=4)
    backward(scaler, good, -100.0)
    backward(scaler, other, [1.0, bad])
    scaler.minimize(optimizer)
    assert good.inplace_version == other.inplace_version == 0
    optimizer.clear_grad()
    backward(scaler, good)
    scaler.minimize(optimizer)
    assert good.item() == pytest.approx(0.75)  # Adam's first step is the learning rate.


def test_a_gradient_that_overflows_when_unscaled_is_skipped():
    weight, scaler = parameter(1.0), GradScaler(init_loss_scaling=0.25)
    backward(scaler, weight)
    weight.grad.fill_(2.0**127)
    scaler.step(SGD(1.0, [weight]))
    assert weight.item() == 1


def test_a_frozen_parameters_gradient_does_not_stop_the_step():
    weight, frozen, scaler = parameter(1.0), parameter(1.0), GradScaler()
    backward(scaler, weight)
    backward(scaler, frozen, math.inf)
    frozen.trainable = False
    scaler.step(SGD(1.0, [weight, frozen]))
    assert (weight.item(), frozen.item()) == (0, 1)


@pytest.mark.parametrize("unscale_first", [False, True])
@pytest.mark.parametrize("multi_precision", [False, True])
@pytest.mark.parametrize(("kind", "settings"), [(SGD, {}), (Adam, {"epsilon": 1.0})])
def test_a_gradient_too_small_for_float16_reaches_the_weight(
    kind, settings, multi_precision, unscale_first
):
    weight, scaler = parameter(0.0, dtype="float16"), GradScaler()
    optimizer = kind(2**20, parameters=[weight], multi_precision=multi_precision, **settings)
    backward(scaler, weight, TINY)
    if unscale_first:
        scaler.unscale_(optimizer)
        assert weight.grad.item() == 0
    scaler.step(optimizer)
    assert weight.item() == -(2**-10)


EDITS = {
    "in place": (lambda weight: weight.grad.clip_(max=1), -1),
    "through a view": (lambda weight: weight.grad[:1].fill_(1), -1),
    "replaced": (lambda weight: setattr(weight, "grad", weight.grad / 4), -1),
    "zeroed": (lambda weight: weight.clear_grad(), 0),
    "removed": (lambda weight: weight.clear_grad(False), 0),
    "made NaN": (lambda weight: weight.grad.fill_(math.nan), 0),
}


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_change_after_unscale_is_what_the_step_sees(edit, dtype):
    weight, scaler = parameter(0.0, dtype=dtype), GradScaler(init_loss_scaling=8)
    optimizer = SGD(1.0, [weight], multi_precision=True)
    backward(scaler, weight, 4.0)
    scaler.unscale_(optimizer)
    assert weight.grad.item() == 4
    change, expected = EDITS[edit]
    change(weight)
    scaler.step(optimizer)
    assert weight.item() == expected


def test_clipping_does_not_hide_an_overflow():
    weight, scaler = parameter(0.0), GradScaler()
    optimizer = SGD(1.0, [weight])
    backward(scaler, weight, math.inf)
    scaler.unscale_(optimizer)
    weight.grad.clip_(-1, 1)
    scaler.minimize(optimizer)
    assert weight.item() == 0 and scaler.state_dict()["scale"] == 32768


def test_each_optimizer_skips_only_for_its_own_gradients():
    good, bad, scaler = parameter(1.0), parameter(1.0), GradScaler()
    backward(scaler, good)
    backward(scaler, bad, math.inf)
    scaler.step(SGD(1.0, [bad]))
    scaler.step(SGD(1.0, [good]))
    scaler.update()
    assert (good.item(), bad.item(), scaler.state_dict()["scale"]) == (0, 1, 32768)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_parameter_of_two_optimizers_is_unscaled_once(dtype):
    weight, scaler = parameter(0.0, dtype=dtype), GradScaler(init_loss_scaling=8)
    backward(scaler, weight)
    for rate in (1.0, 2.0):
        scaler.step(SGD(rate, [weight], multi_precision=True))
    assert weight.item() == -3


@pytest.mark.parametrize("set_to_zero", [False, True])
def test_a_shared_parameters_fresh_gradient_is_unscaled_again(set_to_zero):
    weight, scaler = parameter(0.0), GradScaler()
    for slope in (1.0, 2.0, 4.0):
        backward(scaler, weight, slope)
        scaler.step(SGD(1.0, [weight]))
        weight.clear_grad(set_to_zero)
    assert weight.item() == -7


def test_a_second_loss_may_pass_through_a_model_that_has_had_its_step():
    critic, maker, scaler = parameter(3.0), parameter(0.0), GradScaler()
    optimizers = [SGD(1.0, [critic]), SGD(1.0, [maker])]
    for _ in range(2):
        critic.clear_grad()
        backward(scaler, critic)
        scaler.step(optimizers[0])
        maker.clear_grad()
        scaler.scale(critic * maker).backward()
        scaler.step(optimizers[1])
        scaler.update()
    assert (critic.item(), maker.item()) == (1, -3)


def test_adding_a_scaled_gradient_to_an_unscaled_one_is_refused():
    weight, scaler = parameter(0.0), GradScaler()
    optimizer = SGD(1.0, [weight])
    backward(scaler, weight)
    scaler.unscale_(optimizer)
    backward(scaler, weight)
    with pytest.raises(RuntimeError, match=r"^step: a scaled gradient was added to parameter 0"):
        scaler.step(optimizer)
    assert weight.item() == 0


@pytest.mark.parametrize(
    ("calls", "message"),
    [
        ("step", "no loss was scaled"),
        ("unscale_", "no loss was scaled"),
        ("update", r"call step\(\) first"),
        ("scale update", r"call step\(\) first"),
        ("scale unscale_ unscale_", "already called"),
        ("scale step unscale_", "has had its step"),
        ("scale step step", "has had its step"),
        ("scale step scale step", "has had its step"),
        ("scale step update step", "no loss was scaled"),
        ("scale minimize minimize", "no loss was scaled"),
        ("scale minimize update", "includes the update"),
    ],
)
def test_a_call_out_of_order_is_refused_and_changes_nothing(calls, message):
    weight, scaler = parameter(0.0), GradScaler()
    optimizer = SGD(1.0, [weight])
    weight.backward()

    def call(name):
        if name == "scale":
            backward(scaler, weight)
        else:
            getattr(scaler, name)(*([] if name == "update" else [optimizer]))

    *earlier, last = calls.split()
    for name in earlier:
        call(name)
    before = (weight.item(), weight.grad.item(), scaler.state_dict())
    with pytest.raises(RuntimeError, match=f"^{last}: .*{message}"):
        call(last)
    assert (weight.item(), weight.grad.item(), scaler.state_dict()) == before


@pytest.mark.parametrize("enable", [False, True])
@pytest.mark.parametrize("name", ["scale", "unscale_", "step", "minimize", "load_state_dict"])
@pytest.mark.parametrize("value", [1.0, gs.to_tensor(1)])
def test_an_argument_of_the_wrong_type_is_refused(name, value, enable):
    with pytest.raises(TypeError, match=f"^{name}: takes"):
        getattr(GradScaler(enable), name)(value)


def test_a_scaler_that_is_off_only_takes_the_step():
    weight, scaler = parameter(0.0), GradScaler(enable=False)
    optimizer, loss = SGD(1.0, [weight]), weight * 2
    assert scaler.scale(loss) is loss
    loss.backward()
    scaler.unscale_(optimizer)
    scaler.step(optimizer)
    scaler.update()
    scaler.load_state_dict(GradScaler().state_dict())
    assert weight.item() == -2 and scaler.state_dict() == {} and not scaler.is_enable()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_auto_cast_does_not_reach_the_scaler(dtype):
    wide, narrow, scaler = parameter(0.0), parameter(0.0, dtype="float16"), GradScaler()
    optimizers = [SGD(1.0, [wide]), SGD(2**20, [narrow], multi_precision=True)]
    with auto_cast(level="O2", dtype=dtype, use_promote=False):
        backward(scaler, wide, 3 + 2**-12)
        backward(scaler, narrow, TINY)
        for optimizer in optimizers:
            scaler.step(optimizer)
        scaler.update()
    assert (wide.item(), narrow.item()) == (-3 - 2**-12, -(2**-10))


@pytest.mark.parametrize("bad", [math.inf, math.nan])
def test_detect_nan_does_not_blame_the_scaler_for_a_gradient(bad):
    weight, scaler = parameter(1.0, dtype="float16"), GradScaler()
    backward(scaler, weight, bad)
    with gs.autograd.detect_nan():
        scaler.minimize(SGD(1.0, [weight]))
    assert weight.item() == 1 and scaler.state_dict()["scale"] == 32768


@pytest.mark.parametrize("watched", [False, True])
def test_a_float16_model_fits_a_line_whose_gradients_would_vanish(watched):
    x = gs.linspace(-1, 1, 32).reshape([32, 1])
    y = 2 * x - 1
    model, scaler = nn.Linear(1, 1), GradScaler()
    optimizer = SGD(0.3 / TINY, model.parameters())
    gs.amp.decorate(model, optimizer, "O2")
    with gs.autograd.detect_nan() if watched else contextlib.nullcontext():
        for _ in range(60):
            with auto_cast(level="O2"):
                loss = nn.functional.mse_loss(model(x), y) * TINY
            scaler.scale(loss).backward()
            scaler.minimize(optimizer)
            optimizer.clear_grad()
    np.testing.assert_allclose([model.weight.item(), model.bias.item()], [2, -1], atol=0.02)
