"""The tensors that a layer keeps and does not train."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn


class Counting(nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", gs.zeros([2]))
        self.register_buffer("mask", gs.ones([2]), persistable=False)
        self.register_buffer("calls", gs.zeros([], "int64"))
        self.register_buffer("later", None)
        self.weight = self.create_parameter([2])


def test_buffers_are_listed_once_and_the_persistable_follow_the_parameters_in_the_state():
    layer = Counting()
    net = nn.Sequential(layer, layer)
    assert [name for name, _ in net.named_buffers("n")] == ["n.0.total", "n.0.mask", "n.0.calls"]
    assert net.buffers()[0] is layer.total and net.buffers(include_sublayers=False) == []
    assert list(layer.state_dict()) == ["weight", "total", "calls"]
    assert net.state_dict()["1.total"] is layer.total and len(net.parameters()) == 1


def test_the_state_can_have_a_prefix_and_leave_out_sublayers():
    layer = Counting()
    layer.inner = nn.Linear(1, 1)
    state = layer.state_dict(include_sublayers=False, structured_name_prefix="m.")
    assert list(state) == ["m.weight", "m.total", "m.calls"]


def test_buffers_load_in_place():
    layer = Counting()
    total = layer.total
    layer.set_state_dict({**layer.state_dict(), "total": gs.ones([2]), "calls": np.array(7)})
    assert layer.total is total and (total.tolist(), layer.calls.item()) == ([1, 1], 7)


def test_a_buffer_that_cannot_be_written_loads_nothing():
    layer = Counting()
    layer.later, weight = gs.ones([1]).expand([2]), layer.weight.tolist()
    state = {key: gs.ones_like(value) for key, value in layer.state_dict().items()}
    with pytest.raises((RuntimeError, ValueError), match=r"^set_state_dict: 'later'"):
        layer.set_state_dict(state)
    assert (layer.weight.tolist(), layer.total.tolist()) == (weight, [0, 0])


def test_to_converts_the_float_buffers():
    layer = Counting().to(dtype="float64")
    assert [each.dtype for each in layer.buffers()] == ["float64", "float64", "int64"]
    assert {str(each.place) for each in layer.to("cpu").buffers()} == {"Place(cpu)"}


def test_to_converts_a_buffer_that_has_a_history():
    layer = Counting()
    layer.total = layer.weight * 2
    expected = layer.total.tolist()
    layer.to(dtype="float64")
    assert (layer.total.dtype, layer.total.tolist()) == ("float64", expected)


def test_a_buffer_stays_one_until_it_is_deleted_or_becomes_a_parameter():
    layer = Counting()
    layer.later, layer.total = gs.ones([1]), None
    assert list(layer.state_dict()) == ["weight", "calls", "later"]
    del layer.calls
    layer.calls, layer.later = 3, nn.Parameter([1.0])
    assert [name for name, _ in layer.named_buffers()] == ["mask"]
    with pytest.raises(TypeError, match=r"'mask' is a buffer.*got list"):
        layer.mask = [1.0]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("weight", None, KeyError),
        ("", None, ValueError),
        ("buffers", None, ValueError),
        (3, None, TypeError),
        ("new", np.ones(1), TypeError),
        ("new", nn.Parameter([1.0]), TypeError),
    ],
)
def test_a_refused_buffer_changes_nothing(name, value, error):
    layer = Counting()
    with pytest.raises(error):
        layer.register_buffer(name, value)
    assert list(layer.state_dict()) == ["weight", "total", "calls"]
