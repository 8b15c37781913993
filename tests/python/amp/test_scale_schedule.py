"""How a `GradScaler`'s scale rises and falls, its settings and its state."""

import json
import math

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.amp import GradScaler
from gradsmith.optimizer import SGD

DEFAULTS = {
    "init_loss_scaling": 65536,
    "incr_ratio": 2,
    "decr_ratio": 0.5,
    "incr_every_n_steps": 2000,
    "decr_every_n_nan_or_inf": 1,
}


def scales(scaler, pattern):
    """The scale after each iteration: "." is a finite one, and "x" overflows."""
    weight, found = nn.Parameter([0.0]), []
    optimizer = SGD(parameters=[weight])
    for mark in pattern:
        scaler.scale(weight * (math.inf if mark == "x" else 1)).backward()
        scaler.minimize(optimizer)
        optimizer.clear_grad()
        found.append(scaler.state_dict()["scale"])
    return found


def test_the_defaults_are_paddles():
    scaler = GradScaler()
    assert {name: getattr(scaler, f"get_{name}")() for name in DEFAULTS} == DEFAULTS
    assert scaler.is_enable() and scaler.is_use_dynamic_loss_scaling()


def test_the_scale_changes_only_after_enough_iterations_in_a_row():
    scaler = GradScaler(True, 8, 3, 0.25, 3, 2)
    assert scales(scaler, "..x...x.xxxx") == [8, 8, 8, 8, 8, 24, 24, 24, 24, 6, 6, 1.5]
    assert scaler.get_init_loss_scaling() == 8


def test_a_fixed_scale_stays_and_warns_when_no_step_gets_through():
    scaler = GradScaler(init_loss_scaling=8, incr_every_n_steps=1, use_dynamic_loss_scaling=False)
    assert scales(scaler, "x.." + "x" * 19) == [8] * 22
    with pytest.warns(RuntimeWarning, match="^GradScaler: .*8, is fixed"):
        scales(scaler, "x")


def test_the_scale_stops_above_zero_with_a_warning():
    scaler = GradScaler(init_loss_scaling=2**-20, decr_ratio=0.125)
    assert scales(scaler, "xx") == [2**-23, 2**-24]
    with pytest.warns(RuntimeWarning, match="can fall no further") as caught:
        assert scales(scaler, "x") == [2**-24]
    assert caught[0].filename == __file__


def test_the_scale_stops_below_infinity():
    scaler = GradScaler(init_loss_scaling=2.0**126, incr_every_n_steps=1)
    assert scales(scaler, "...") == [2.0**127] * 3


def test_the_setters_change_the_schedule():
    scaler = GradScaler()
    settings = dict(zip(DEFAULTS, [16, 4, 0.125, 1, 2], strict=True))
    for name, value in settings.items():
        getattr(scaler, f"set_{name}")(value)
    assert {name: getattr(scaler, f"get_{name}")() for name in settings} == settings
    assert scales(scaler, ".xx") == [64, 64, 8]


def test_a_scale_set_during_an_iteration_waits_for_the_next():
    weight, scaler = nn.Parameter([0.0]), GradScaler(init_loss_scaling=8)
    scaler.scale(weight).backward()
    scaler.set_init_loss_scaling(2)
    scaler.scale(weight).backward()
    scaler.minimize(SGD(1.0, [weight]))
    assert weight.item() == -2 and scaler.scale(gs.ones([])).item() == 2


@pytest.mark.parametrize(("before", "after", "scale"), [("..", ".", 24), ("x", "x", 2)])
def test_a_restored_scaler_goes_on_where_the_first_stopped(before, after, scale):
    first, second = GradScaler(True, 8, 3, 0.25, 3, 2), GradScaler()
    scales(first, before)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert scales(second, after) == [scale]


def test_a_state_in_paddles_form_loads():
    state = {
        "scale": np.array([512], "float32"),
        "incr_ratio": 2.0,
        "decr_ratio": 0.5,
        "incr_every_n_steps": 1000,
        "decr_every_n_nan_or_inf": 2,
        "incr_count": 7,
        "decr_count": 0,
        "use_dynamic_loss_scaling": True,
    }
    scaler = GradScaler()
    scaler.load_state_dict(state)
    assert scaler.state_dict() == state | {"scale": 512}


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({}, "empty"),
        ({"scale": 2.0}, "missing keys .*incr_ratio"),
        (GradScaler(init_loss_scaling=2).state_dict() | {"decr_count": -1}, "'decr_count'"),
        (GradScaler().state_dict() | {"scale": 0.0}, "'scale'"),
    ],
)
def test_a_bad_state_loads_nothing(state, message):
    scaler = GradScaler()
    with pytest.raises(ValueError, match=f"^load_state_dict: .*{message}"):
        scaler.load_state_dict(state)
    assert scaler.state_dict() == GradScaler().state_dict()


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("init_loss_scaling", 0, ValueError),
        ("init_loss_scaling", 1e39, ValueError),
        ("init_loss_scaling", math.nan, ValueError),
        ("init_loss_scaling", "8", TypeError),
        ("incr_ratio", 1, ValueError),
        ("incr_ratio", math.inf, ValueError),
        ("decr_ratio", 0, ValueError),
        ("decr_ratio", 1, ValueError),
        ("incr_every_n_steps", 0, ValueError),
        ("incr_every_n_steps", 1.5, TypeError),
        ("decr_every_n_nan_or_inf", True, TypeError),
    ],
)
def test_a_bad_setting_is_refused_by_name(name, value, error):
    with pytest.raises(error, match=f"^GradScaler: '{name}' must be"):
        GradScaler(**{name: value})
    scaler = GradScaler()
    with pytest.raises(error, match=f"^set_{name}: '{name}' must be"):
        getattr(scaler, f"set_{name}")(value)
    assert getattr(scaler, f"get_{name}")() == DEFAULTS[name]


@pytest.mark.parametrize("name", ["enable", "use_dynamic_loss_scaling"])
def test_a_flag_must_be_a_bool(name):
    with pytest.raises(TypeError, match=f"^GradScaler: '{name}' must be a bool"):
        GradScaler(**{name: 1024.0})
