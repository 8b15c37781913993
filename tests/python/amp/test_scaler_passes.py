"""A scaler never lets a step use a gradient that is still scaled, or one that has saturated."""

import pytest

from gradsmith.amp import GradScaler
from gradsmith.optimizer import SGD


def test_losses_scaled_at_once_may_run_backward_one_after_the_other(leaf):
    w, scaler = leaf([1], "float32"), GradScaler()
    losses = [scaler.scale(w.sum()), scaler.scale(2 * w.sum())]
    for loss in losses:
        optimizer = SGD(1.0, [w])
        loss.backward()
        scaler.step(optimizer)
        optimizer.clear_grad()
    assert w.item() == 1 - 1 - 2


def test_a_pass_onto_an_unscaled_gradient_is_refused_at_the_step(leaf):
    w, scaler = leaf([1], "float32"), GradScaler()
    optimizer = SGD(1.0, [w])
    first, second = scaler.scale(w.sum()), scaler.scale(w.sum())
    first.backward()
    scaler.unscale_(optimizer)
    second.backward()
    with pytest.raises(RuntimeError, match="after its gradient was unscaled"):
        scaler.step(optimizer)
    assert w.item() == 1


def test_a_float8_parameter_is_refused(leaf):
    w, scaler = leaf([1], "float8_e5m2"), GradScaler()
    scaler.scale(w.astype("float32").sum()).backward()
    with pytest.raises(TypeError, match="saturates"):
        scaler.step(SGD(1.0, [w], multi_precision=True))
    assert w.item() == 1
