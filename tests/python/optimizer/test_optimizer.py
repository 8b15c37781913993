"""What all optimizers share, and that a network learns with them."""

import math

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.optimizer import SGD, Adam

pytestmark = pytest.mark.parametrize("kind", [SGD, Adam])


def test_frozen_and_unused_parameters_stay(kind):
    used, frozen, unused = (nn.Parameter([1.0]) for _ in range(3))
    optimizer = kind(0.5, parameters=[used, frozen, unused], weight_decay=0.5)
    optimizer.clear_grad()
    (used * frozen).backward()
    frozen.trainable = False
    optimizer.step()
    assert used.item() < 1 and frozen.item() == unused.item() == 1
    assert gs.is_grad_enabled()


def test_a_tied_parameter_is_updated_once(kind):
    parameter = nn.Parameter([1.0])
    parameter.backward()
    kind(0.25, parameters=iter([parameter, parameter])).step()
    assert parameter.item() == pytest.approx(0.75)


def test_a_cleared_gradient_is_zeros_or_skipped(kind):
    parameter = nn.Parameter([1.0])
    optimizer = kind(parameters=[parameter])
    parameter.backward()
    optimizer.clear_grad()
    optimizer.step()
    optimizer.clear_grad(set_to_zero=False)
    optimizer.step()
    assert parameter.item() == 1 and parameter.inplace_version == 1


def test_the_learning_rate_can_change(kind):
    parameter = nn.Parameter([1.0])
    optimizer = kind(parameters=[parameter])
    optimizer.set_lr(np.float32(0.5))
    parameter.backward()
    optimizer.step()
    assert optimizer.get_lr() == 0.5 and parameter.item() == pytest.approx(0.5)


def test_a_step_makes_a_retained_graph_stale(kind):
    parameter = nn.Parameter([1.0])
    loss = parameter * parameter
    loss.backward(retain_graph=True)
    kind(parameters=[parameter]).step()
    with pytest.raises(RuntimeError, match=r"test_optimizer\.py:\d+ has since overwritten"):
        loss.backward()


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"parameters": None}, ValueError),
        ({"parameters": []}, ValueError),
        ({"parameters": nn.Parameter([1.0])}, TypeError),
        ({"parameters": nn.Linear(1, 1)}, TypeError),
        ({"parameters": [1.0]}, TypeError),
        ({"parameters": [nn.Parameter([1.0]) * 2]}, ValueError),
        ({"learning_rate": -1}, ValueError),
        ({"learning_rate": math.nan}, ValueError),
        ({"learning_rate": [nn.Parameter([1.0])]}, TypeError),
        ({"weight_decay": "0.1"}, TypeError),
    ],
)
def test_bad_settings_are_refused_by_name(kind, settings, error):
    with pytest.raises(error, match=f"^{kind.__name__}: .*{next(iter(settings))[:9]}"):
        kind(**{"parameters": [nn.Parameter([1.0])], **settings})


def test_a_small_network_learns_exclusive_or(kind):
    points = gs.uniform([512, 2], min=-1, max=1)
    labels = (points.prod(1) > 0).astype("int64")
    net = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 2))
    optimizer = kind(0.3 if kind is SGD else 0.02, parameters=net.parameters())
    loss = nn.CrossEntropyLoss()
    for _ in range(500):
        loss(net(points[:384]), labels[:384]).backward()
        optimizer.step()
        optimizer.clear_grad()
    assert (net(points[384:]).argmax(1) == labels[384:]).mean() > 0.9
