"""Saving an optimizer's state, and resuming from it."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.optimizer import SGD, Adagrad, Adam, AdamW, Momentum, RMSProp, lr


def stored(value):
    """As a file would give it back."""
    if isinstance(value, dict):
        return {key: stored(each) for key, each in value.items()}
    return value.numpy() if gs.is_tensor(value) else value


def named(*names):
    parameters = [nn.Parameter([1.0, 2.0]) for _ in names]
    for parameter, name in zip(parameters, names, strict=True):
        parameter.name = name
    return parameters


def trained(*names, steps=3, schedule=None):
    parameters = named(*names)
    optimizer = Adam(schedule or 0.1, parameters=parameters)
    for _ in range(steps):
        for slope, parameter in enumerate(parameters, 1):
            (parameter * slope).sum().backward()
        optimizer.step()
        optimizer.clear_grad()
    return optimizer


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (SGD, {}),
        (Momentum, {}),
        (Adam, {"amsgrad": True, "beta2": 0.5}),
        (AdamW, {}),
        (RMSProp, {"centered": True, "momentum": 0.5}),
        (Adagrad, {"initial_accumulator_value": 0.1}),
    ],
)
@pytest.mark.parametrize(("level", "optimizer_first"), [("O0", True), ("O2", True), ("O2", False)])
def test_training_resumes_exactly_in_a_new_model(kind, settings, level, optimizer_first, rng):
    inputs = gs.to_tensor(rng.normal(size=(8, 5, 3)), "float32")

    def build():
        net, schedule = nn.Linear(3, 2), lr.LinearWarmup(lr.StepDecay(0.01, 2), 2, 0, 0.01)
        optimizer = kind(schedule, parameters=net.parameters(), **settings)
        return *gs.amp.decorate(net, optimizer, level), schedule

    def train(net, optimizer, schedule, batches):
        for batch in batches:
            net(batch.astype(net.weight.dtype)).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
            schedule.step()
        state = stored(optimizer.state_dict())
        masters = list(state.pop("master_weights", {}).values())
        del state["parameter_names"]
        return [stored(net.state_dict()), masters, list(state.values())]

    old, new = build(), build()
    train(*old, inputs[:4])
    loads = [(new[i], stored(old[i].state_dict())) for i in range(2)]
    for owner, state in reversed(loads) if optimizer_first else loads:
        assert owner.set_state_dict(state) == ([], [])
    np.testing.assert_equal(train(*new, inputs[4:]), train(*old, inputs[4:]))


def test_the_state_has_paddles_keys_and_is_live():
    (weight,) = named("w")
    optimizer = Adam(beta1=0.5, beta2=0.75, parameters=[weight])
    state = optimizer.state_dict()
    (4 * weight).sum().backward()
    optimizer.step()
    optimizer.step()
    assert state.pop("parameter_names") == ["w"]
    assert {key: value.tolist() for key, value in state.items()} == {
        "w_moment1_0": [3, 3],
        "w_moment2_0": [7, 7],
        "w_beta1_pow_acc_0": [0.5**3],
        "w_beta2_pow_acc_0": [0.75**3],
        "w_step_0": [2],
    }


@pytest.mark.parametrize("steps", [0, 7, 20_000])
def test_paddles_powers_give_the_count_of_steps(steps):
    state = {f"w_moment{i}_0": np.ones(2, "float32") for i in (1, 2)}
    for i, beta in (1, 0.9), (2, 0.999):
        state[f"w_beta{i}_pow_acc_0"] = np.full(steps + 1, beta, "float32").cumprod()[-1:]
    optimizer = trained("w")
    assert optimizer.set_state_dict(state) == ([], [])
    assert optimizer.state_dict()["w_step_0"].item() == steps


@pytest.mark.parametrize(
    ("names", "slope_of_b"), [(("b", "a"), 2), (("b", "c"), 1), (("b", "b"), 1)]
)
def test_the_same_names_match_by_name_and_others_by_position(names, slope_of_b):
    optimizer = trained(*names, steps=0)
    assert optimizer.set_state_dict(trained("a", "b", steps=1).state_dict()) == ([], [])
    assert optimizer.state_dict()["b_moment1_0"].tolist() == pytest.approx([0.1 * slope_of_b] * 2)


def test_loading_copies_and_can_go_back_to_the_start():
    fresh, optimizer = trained("w", steps=0), trained("w")
    optimizer.set_state_dict(fresh.state_dict())
    np.testing.assert_equal(stored(optimizer.state_dict()), stored(fresh.state_dict()))
    optimizer.state_dict()["w_moment1_0"].fill_(1)
    assert fresh.state_dict()["w_moment1_0"].tolist() == [0, 0]


def test_plain_tensors_have_state_and_frozen_ones_none():
    tensors = [gs.ones([2]), gs.to_tensor([1.0], stop_gradient=False)]
    optimizer = Momentum(parameters=tensors)
    assert list(state := optimizer.state_dict()) == ["param_1_velocity_0", "parameter_names"]
    assert optimizer.set_state_dict(state) == ([], [])


def test_missing_and_unexpected_keys_are_returned_with_a_warning():
    state = trained("w").state_dict()
    state["other"] = state.pop("w_moment2_0")
    with pytest.warns(UserWarning, match="w_moment2_0.*other"):
        result = trained("w", schedule=lr.StepDecay(1, 1)).set_state_dict(state)
    assert result == (["w_moment2_0", "LR_Scheduler"], ["other"])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"b_moment2_0": np.ones(3, "float32")}, ValueError, r"'b_moment2_0'.*\[2\].*\[3\]"),
        ({"b_moment2_0": np.ones(2)}, TypeError, "float32, got float64"),
        ({"b_moment2_0": [1.0, 1.0]}, TypeError, "list"),
        ({"b_step_0": np.array([-1])}, ValueError, "step"),
        ({"LR_Scheduler": {"last_epoch": 1}}, ValueError, "last_lr"),
        ({"parameter_names": ["a"]}, ValueError, "2 parameters"),
        ({"surplus": 1}, UserWarning, "surplus"),
    ],
)
def test_a_refused_state_changes_nothing(change, error, message):
    optimizer = trained("a", "b", steps=1, schedule=lr.StepDecay(1, 1))
    before = stored(optimizer.state_dict())
    other = trained("a", "b", schedule=lr.StepDecay(1, 1, last_epoch=3))
    with pytest.raises(error, match=message):
        optimizer.set_state_dict(other.state_dict() | change)
    np.testing.assert_equal(stored(optimizer.state_dict()), before)
