"""`ParamAttr`, `create_parameter`, and the names of layers and parameters."""

import re

import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn.initializer import Constant


def settings(parameter):
    return parameter.optimize_attr, parameter.regularizer, parameter.need_clip, parameter.trainable


def test_a_parameter_takes_the_settings_of_its_attr():
    decay = object()
    attr = gs.ParamAttr("w", Constant(2), 0.1, decay, trainable=False, need_clip=False)
    weight = nn.Linear(1, 2, attr).weight
    assert (weight.name, weight.tolist()) == ("w", [[2, 2]])
    assert settings(weight) == ({"learning_rate": 0.1}, decay, False, False)


def test_without_an_attr_each_parameter_has_defaults_of_its_own():
    made = [nn.Parameter([1.0]), nn.Parameter([1.0]), *nn.Linear(1, 1).parameters()]
    made.pop(0).optimize_attr["learning_rate"] = 5
    assert [settings(each) for each in made] == [({"learning_rate": 1.0}, None, True, True)] * 3
    assert len({each.name for each in made}) == 3


def test_one_attr_serves_many_parameters():
    attr = gs.ParamAttr(learning_rate=2)
    first = nn.Layer().create_parameter([1], attr, default_initializer=Constant(3))
    second = nn.Layer().create_parameter([1], attr, is_bias=True)
    assert (first.item(), second.item()) == (3, 0) and first.name != second.name


def test_an_attr_may_be_a_name_or_false():
    layer = nn.Linear(1, 1, "projection", False)
    assert (layer.weight.name, layer.bias) == ("projection", None)
    with pytest.raises(ValueError, match=r"^Linear: .*'weight_attr' is False"):
        nn.Linear(1, 1, False)


def test_names_count_layers_by_class_and_parameters_by_kind():
    class MLPBlock2DHead(nn.Layer):
        def __init__(self):
            super().__init__()
            self.a = self.create_parameter([1])
            self.b = self.create_parameter([1], is_bias=True)
            self.c = self.create_parameter([1])

    first, second = MLPBlock2DHead(), MLPBlock2DHead()
    assert [first.full_name(), second.full_name()] == ["mlp_block2d_head_0", "mlp_block2d_head_1"]
    assert [each.name for each in second.parameters()] == [
        f"mlp_block2d_head_1.{end}" for end in ("w_0", "b_0", "w_1")
    ]


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.Linear(1, 1), "linear"),
        (nn.LayerNorm(1), "layer_norm"),
        (nn.BatchNorm2D(1), "batch_norm2d"),
        (nn.Conv2DTranspose(1, 1, 1), "conv2d_transpose"),
        (nn.LeakyReLU(), "leaky_re_lu"),
        (nn.Layer("MyScope"), "MyScope"),
    ],
)
def test_layers_are_named_as_in_paddle(layer, name):
    assert re.fullmatch(rf"{name}_\d+", layer.full_name())


def test_a_subclass_that_skips_init_still_works():
    class Careless(nn.Layer):
        def __init__(self):
            self.weight = self.create_parameter([1])
            self.register_buffer("count", gs.zeros([]))

    assert [Careless().weight.name for _ in range(2)] == ["careless_0.w_0", "careless_1.w_0"]
    assert list(Careless().state_dict()) == ["weight", "count"] and nn.Layer().buffers() == []


def test_a_parameter_can_be_made_outside_a_layer():
    bias = gs.create_parameter([2], "float64", is_bias=True)
    assert (bias.tolist(), bias.dtype, bias.trainable) == ([0, 0], "float64", True)
    assert re.fullmatch(r"create_parameter_\d+\.b_0", bias.name)
    steps = gs.create_parameter([], "int64", "steps", default_initializer=Constant(4))
    assert (steps.name, steps.item(), steps.trainable) == ("steps", 4, False)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"name": Constant()}, TypeError),
        ({"name": ""}, ValueError),
        ({"initializer": Constant}, TypeError),
        ({"learning_rate": "1"}, TypeError),
        ({"learning_rate": -1}, ValueError),
        ({"trainable": None}, TypeError),
        ({"need_clip": 0}, TypeError),
    ],
)
def test_bad_settings_are_refused(arguments, error):
    with pytest.raises(error, match=f"^ParamAttr: '{next(iter(arguments))}'"):
        gs.ParamAttr(**arguments)
