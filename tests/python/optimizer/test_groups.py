"""Settings that differ between parameters: groups, attributes and AdamW's functions."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn._clip import ClipGradByGlobalNorm
from gradsmith.optimizer import SGD, Adam, AdamW, Momentum, lr
from gradsmith.regularizer import L1Decay, L2Decay


def weights(*values, slope=1.0):
    parameters = [nn.Parameter(np.array([each], float)) for each in values]
    for parameter in parameters:
        (parameter * slope).backward()
    return parameters


def stepped(optimizer, parameters):
    optimizer.step()
    return pytest.approx([each.item() for each in parameters])


def test_a_groups_rate_scales_the_optimizers_and_its_decay_replaces_it():
    a, b, c = weights(2, 2, 2)
    groups = [
        {"params": a, "name": "head"},
        {"params": iter([b]), "learning_rate": 0.1},
        {"params": [c], "weight_decay": None},
        {"params": []},
    ]
    assert stepped(SGD(0.5, groups, weight_decay=1), [a, b, c]) == [0.5, 1.85, 1.5]
    assert list(groups[0]) == ["params", "name"]


def test_a_group_has_its_own_rule_settings():
    a, b = weights(0, 0)
    optimizer = Momentum(1, 0.5, [{"params": [a], "momentum": 0.25}, {"params": [b]}])
    optimizer.step()
    assert stepped(optimizer, [a, b]) == [-2.25, -2.5]


def test_a_global_norm_spans_the_groups_that_share_its_clip():
    a, b, c, d, e = parameters = weights(0, 0, 0, 0, 0, slope=5)
    clip = ClipGradByGlobalNorm(3**0.5)
    groups = [
        {"params": [a]},
        {"params": [b], "grad_clip": None},
        {"params": [c], "grad_clip": clip},
        {"params": [d], "grad_clip": ClipGradByGlobalNorm(2)},
        {"params": [e]},
    ]
    assert stepped(SGD(1, groups, grad_clip=clip), parameters) == [-1, -5, -1, -2, -1]


def test_l1_decay_adds_the_sign_and_leaves_grad():
    parameters = weights(3, -3, 0)
    optimizer = SGD(1, parameters, L1Decay(0.5))
    optimizer.step()
    assert stepped(optimizer, parameters) == [0, -4, -1.5]
    assert [each.grad.item() for each in parameters] == [1, 1, 1]


def test_a_parameters_own_settings_win_and_may_change():
    a, b = weights(4, 4)
    a.regularizer, b.optimize_attr = L1Decay(1), {"learning_rate": 0.5}
    optimizer = SGD(0.5, [a, b], L2Decay(0.25))
    assert stepped(optimizer, [a, b]) == [3, 3.5]
    a.regularizer, b.optimize_attr["learning_rate"] = None, 0
    assert stepped(optimizer, [a, b]) == [3 - 0.5 * 1.75, 3.5]


@pytest.mark.parametrize("name", ["_grad_clip", "_momentum", "_weight_decay", "regularization"])
def test_a_setting_is_not_changed_through_paddles_attribute(name):
    optimizer = Momentum(parameters=(parameters := weights(1)))
    with pytest.raises(AttributeError, match="no effect"):
        setattr(optimizer, name, 0.5)
    assert optimizer._parameter_list[0] is parameters[0]


def test_a_bad_attribute_stops_the_whole_step():
    a, b = weights(1, 1)
    optimizer = SGD(1, [a, b])
    b.regularizer = "l2"
    with pytest.raises(TypeError, match="regularizer"):
        optimizer.step()
    assert a.item() == 1


def test_a_group_replaces_only_the_settings_that_it_has():
    a, b, c, d = parameters = weights(2, 2, 2, 2)
    for each in parameters:
        each.optimize_attr, each.regularizer = {"learning_rate": 0.5}, L2Decay(1)
    groups = [
        {"params": [a]},
        {"params": [b], "learning_rate": 1},
        {"params": [c], "weight_decay": 0.5},
        {"params": [d], "learning_rate": 2, "weight_decay": None},
    ]
    with pytest.warns(UserWarning, match="replace") as seen:
        optimizer = SGD(1, groups, weight_decay=7)
    assert stepped(optimizer, parameters) == [0.5, -1, 1, 0] and len(seen) == 3
    assert b.optimize_attr == {"learning_rate": 0.5}


@pytest.mark.parametrize("kind", [SGD, Momentum, Adam, AdamW])
@pytest.mark.parametrize("settings", [{}, {"learning_rate": 0.5}, {"weight_decay": 0.1}])
def test_a_rate_of_zero_holds_a_parameter_still_in_any_group(kind, settings):
    layer = nn.Linear(1, 1, gs.ParamAttr(learning_rate=0))
    before = layer.weight.item()
    layer(gs.ones([1])).backward()
    kind(0.1, parameters=[{"params": layer.parameters(), **settings}]).step()
    assert layer.weight.item() == before and layer.bias.item() < 0


def test_adamw_asks_for_each_parameters_decay_and_learning_rate():
    a, b, c = weights(2, 2, 2)
    a.name, b.name, c.name = "weight", "bias", "slow"
    optimizer = AdamW(
        0.5,
        parameters=[a, b, c],
        weight_decay=0.5,
        lr_ratio=lambda each: 0.5 if each is c else 1,
        apply_decay_param_fun=lambda name: name != "bias",
    )
    assert stepped(optimizer, [a, b, c]) == [2 * 0.75 - 0.5, 1.5, 2 * 0.875 - 0.25]


def test_adamw_adds_a_parameters_own_penalty_to_its_decay():
    (a,) = weights(2, slope=-1)
    a.regularizer = L2Decay(1)
    optimizer = AdamW(0.5, parameters=[{"params": [a], "weight_decay": 1}])
    assert stepped(optimizer, [a]) == [0.5]


def test_the_optimizer_reads_a_schedule_and_does_not_step_it():
    (a,) = weights(0)
    optimizer, schedule = SGD(7, [a]), lr.ExponentialDecay(1, 0.5)
    optimizer.set_lr_scheduler(schedule)
    optimizer.step()
    schedule.step()
    assert stepped(optimizer, [a]) == [-1.5] and optimizer.get_lr() == 0.5
    with pytest.raises(RuntimeError, match="ExponentialDecay"):
        optimizer.set_lr(1)


def test_minimize_steps_with_the_gradients_that_are_there():
    a, b = weights(0, 0)
    optimizer, loss = SGD(1, [a, b]), a * 100
    optimizer.minimize(loss)
    _, [(parameter, gradient)] = optimizer.minimize(loss, parameters=[b])
    assert (a.item(), b.item()) == (-1, -2) and parameter is b and gradient.item() == 1
    with pytest.raises(ValueError, match="not this optimizer's"):
        optimizer.minimize(loss, parameters=[gs.ones([1])])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda p: SGD(1, [{"params": p, "lr": 1}]), ValueError, "'lr'"),
        (lambda p: SGD(1, [{"params": p}, {"params": p}]), ValueError, "earlier group"),
        (lambda p: SGD(1, [{"weight_decay": 1}]), ValueError, "'params'"),
        (lambda p: SGD(1, [{"params": p}, *p]), TypeError, "mixes"),
        (lambda p: SGD(1, {"params": p}), TypeError, "dict"),
        (lambda p: SGD(1, [{"params": set(p)}]), TypeError, "set"),
        (lambda p: SGD(1, p, grad_clip=1.0), TypeError, "grad_clip"),
        (lambda p: Adam(parameters=[{"params": p, "beta1": 1}]), ValueError, "beta1"),
        (lambda p: AdamW(parameters=p, weight_decay=L2Decay(1)), TypeError, "weight_decay"),
        (lambda p: AdamW(parameters=p, use_lowprecision_moment=True), ValueError, "lowprecision"),
        (lambda p: L1Decay(-1), ValueError, "coeff"),
    ],
)
def test_bad_settings_are_refused(make, error, message):
    with pytest.raises(error, match=message):
        make(weights(1))
