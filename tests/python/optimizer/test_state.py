"""Saving an optimizer's state, and resuming from it."""

import copy

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.optimizer import LBFGS, SGD, Adagrad, Adam, AdamW, Momentum, RMSProp, lr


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


def spelled(names):
    """A digit stands for the automatic name with that count."""
    return [f"linear_{each}.w_0" if each.isdigit() else each for each in names]


@pytest.mark.parametrize(
    ("saved", "own", "sources"),
    [
        ("ab", "ba", "ba"),
        ("ab", "bc", "ba"),
        ("ab", "bb", "ba"),
        ("ab", "xy", "ab"),
        ("abc", "xby", "abc"),
        ("abc", "cxb", "cab"),
        ("01", "10", "10"),
        ("012", "123", "012"),
        ("102", "325", "102"),
        ("01", "21", "01"),
        ("01", "x3", "01"),
        ("ab01", "ba12", "ba01"),
    ],
)
def test_each_parameter_gets_its_own_state(saved, own, sources):
    optimizer = trained(*spelled(own), steps=0)
    assert optimizer.set_state_dict(trained(*spelled(saved), steps=1).state_dict()) == ([], [])
    state = optimizer.state_dict()
    moments = [state[f"{name}_moment1_0"][0].item() for name in state["parameter_names"]]
    assert moments == pytest.approx([0.1 * (saved.index(each) + 1) for each in sources])


@pytest.mark.parametrize(
    ("saved", "own"), [("abc", "cxy"), ("01", "1x"), ("01", "32"), ("012", "132"), ("012", "5x3")]
)
def test_other_names_in_another_order_are_refused(saved, own):
    optimizer = trained(*spelled(own), steps=0)
    with pytest.raises(ValueError, match="another order"):
        optimizer.set_state_dict(trained(*spelled(saved)).state_dict())


def test_a_rebuilt_or_copied_model_matches_unless_its_parameters_are_reordered():
    def build():
        encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(2, 1, 2), 2)
        return nn.Sequential(encoder, copy.deepcopy(encoder), nn.BatchNorm1D(2))

    state = Momentum(parameters=(first := build()).parameters()).state_dict()
    for net in build(), copy.deepcopy(first):
        assert Momentum(parameters=net.parameters()).set_state_dict(state) == ([], [])
        with pytest.raises(ValueError, match="another order"):
            Momentum(parameters=net.parameters()[::-1]).set_state_dict(state)


def test_a_state_without_the_list_of_names_is_matched_by_name_if_the_counts_agree():
    state = trained(*spelled("01")).state_dict()
    del state["parameter_names"]
    with pytest.warns(UserWarning, match="missing keys .'linear_2"):
        trained(*spelled("02")).set_state_dict(state)
    with pytest.raises(ValueError, match="numbers its layers differently"):
        trained(*spelled("12")).set_state_dict(state)


@pytest.mark.parametrize(
    "state",
    [
        lambda: {},
        lambda: {"adam": trained("w").state_dict()},
        lambda: SGD(parameters=named("w")).state_dict(),
        lambda: Momentum(lr.StepDecay(1, 1, last_epoch=3), parameters=named("w")).state_dict(),
        lambda: {"v_moment1_0": gs.ones([2]), "LR_Scheduler": {"last_epoch": 4, "last_lr": 1}},
    ],
)
def test_a_state_in_which_no_moment_matches_is_refused(state):
    optimizer = trained("w", schedule=(schedule := lr.StepDecay(1, 1)))
    with pytest.raises(ValueError, match="no key matches"):
        optimizer.set_state_dict(state())
    assert schedule.last_epoch == 0


def stepper(kind, rate, names=("a", "b")):
    """Only the first of its steps reaches the last parameter."""
    parameters = named(*names)
    settings = {"max_iter": 2} if kind is LBFGS else {"weight_decay": 0.1}
    optimizer = kind(rate, parameters=parameters, **settings)

    def step(first=False, set_to_zero=True):
        def closure():
            optimizer.clear_grad(set_to_zero)
            (loss := sum(each.cosh().sum() for each in parameters[: 1 + first])).backward()
            return loss

        closure()
        optimizer.step(*[closure] * (kind is LBFGS))
        optimizer.clear_grad(set_to_zero)
        return [each.tolist() for each in parameters]

    return parameters, optimizer, step


def resume(new, old, path):
    gs.save([[each.detach() for each in old[0]], old[1].state_dict()], path)
    values, state = gs.load(path)
    for parameter, value in zip(new[0], values, strict=True):
        parameter.set_value(value)
    assert new[1].set_state_dict(state) == ([], [])


every_optimizer = pytest.mark.parametrize(
    "kind", [SGD, Momentum, Adam, AdamW, RMSProp, Adagrad, LBFGS]
)


@every_optimizer
@pytest.mark.parametrize("file", ["state", "state.pdopt"])
def test_a_rate_from_set_lr_is_resumed_and_the_constructors_is_not(kind, file, tmp_path):
    old, new = stepper(kind, 0.1), stepper(kind, 0.2)
    old[2]()
    resume(new, old, tmp_path / file)
    assert new[1].get_lr() == 0.2
    old[1].set_lr(0.001)
    resume(new, old, tmp_path / file)
    resume(third := stepper(kind, 0.1), new, tmp_path / file)
    assert third[1].get_lr() == 0.001 and third[2]() == old[2]()


@every_optimizer
@pytest.mark.parametrize("set_to_zero", [True, False])
def test_a_parameter_that_no_pass_reaches_resumes_as_in_the_unbroken_run(
    kind, set_to_zero, tmp_path
):
    old, new = stepper(kind, 0.1), stepper(kind, 0.1, "xy")
    old[2](True, set_to_zero)
    resume(new, old, tmp_path / "state")
    assert new[2](False, set_to_zero) == old[2](False, set_to_zero)


@every_optimizer
def test_every_optimizer_resumes_its_schedule(kind, tmp_path):
    old, new = (stepper(kind, lr.ExponentialDecay(0.1, 0.5, epoch)) for epoch in (2, -1))
    resume(new, old, tmp_path / "state")
    assert new[1].get_lr() == 0.1 / 8


@pytest.mark.parametrize("saved_rate", [None, 0.001])
def test_a_sharded_checkpoint_fills_in_the_keys_that_a_new_optimizer_lacks(saved_rate, tmp_path):
    old, new = trained("w"), trained("w", steps=0)
    (old if saved_rate else new).set_lr(0.001)
    gs.distributed.save_state_dict({"adam": old.state_dict()}, tmp_path)
    gs.distributed.load_state_dict(state := {"adam": new.state_dict()}, tmp_path)
    assert new.set_state_dict(state["adam"]) == ([], [])
    assert new.get_lr() == 0.001 and new.state_dict()["parameters_with_gradient"] == [0]


def test_lbfgs_refuses_a_history_that_is_foreign_or_in_another_order():
    _, optimizer, step = stepper(LBFGS, 0.1)
    step(True)
    state = optimizer.state_dict()
    with pytest.raises(ValueError, match="another order"):
        stepper(LBFGS, 0.1, "ba")[1].set_state_dict(state)
    with pytest.raises(ValueError, match="no key matches"):
        optimizer.set_state_dict({"state": {0: state["state"]}})
    bare = {key: value for key, value in state["state"].items() if key != "trained_parameters"}
    assert optimizer.set_state_dict({"state": bare}) == ([], [])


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
        ({"LR_Scheduler": lr.ReduceOnPlateau(1).state_dict()}, ValueError, "another kind"),
        ({"parameters_with_gradient": [2]}, ValueError, "positions"),
        ({"parameter_names": ["a", "a"]}, ValueError, "twice"),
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
