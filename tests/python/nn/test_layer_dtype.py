"""`Layer.to` and `Layer.astype`."""

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn


@pytest.mark.parametrize("dtype", ["float16", gs.bfloat16, np.float64, "float8_e5m2"])
@pytest.mark.parametrize("method", ["to", "astype"])
def test_values_and_gradients_are_converted_in_the_same_parameters(method, dtype):
    net = nn.Sequential(nn.Linear(2, 2))
    weight, before = net[0].weight, net[0].weight.numpy()
    (weight * 3).backward()
    assert getattr(net, method)(dtype=dtype) is net
    assert net[0].weight is weight and weight.is_leaf and weight.trainable
    assert weight.dtype == weight.grad.dtype == net[0].bias.dtype == dtype
    np.testing.assert_array_equal(weight.numpy(), before.astype(weight.numpy().dtype))
    assert weight.grad.tolist() == [[3, 3], [3, 3]] and net[0].bias.grad is None


def test_a_tied_parameter_stays_one_and_an_older_optimizer_updates_it_once():
    net = nn.Sequential(
        *(nn.Linear(1, 1, nn.initializer.Constant(3), bias_attr=False) for _ in range(2))
    )
    net[1].weight = net[0].weight
    optimizer = gs.optimizer.SGD(0.25, net.parameters())
    net.astype("float64")
    net(gs.ones([1, 1], "float64")).backward()
    optimizer.step()
    assert net[0].weight is net[1].weight and net[0].weight.item() == 3 - 0.25 * 6


def test_integers_and_plain_tensors_keep_their_dtype_and_the_frozen_stay_frozen():
    layer = nn.Linear(1, 1)
    layer.counts, layer.table = nn.Parameter([1], requires_grad=False), gs.ones([1])
    layer.bias.trainable = False
    layer.astype("float16")
    assert (layer.counts.dtype, layer.table.dtype) == ("int64", "float32")
    assert layer.bias.dtype == "float16" and not layer.bias.trainable


def test_later_parameters_take_the_new_dtype():
    net = nn.Sequential(nn.Identity()).astype("float64")
    assert net.create_parameter([1]).dtype == net[0].create_parameter([1]).dtype == "float64"


def test_an_older_view_keeps_the_old_memory():
    layer = nn.Linear(1, 1)
    view = layer.bias.detach()
    layer.astype("float64").bias.set_value(np.ones(1))
    assert (view.dtype, view.item()) == ("float32", 0)


@pytest.mark.parametrize("args", [(), ("cpu",), (gs.CPUPlace(), "float32", True)])
def test_a_move_to_where_it_already_is_writes_nothing(args):
    layer = nn.Linear(1, 1).to("cpu")
    version = layer.weight.inplace_version
    assert layer.to(*args) is layer and layer.weight.inplace_version == version


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (("xpu", "float16"), ValueError, "no place 'xpu'"),
        ((gs.float16, "float16"), TypeError, "'device'"),
        ((None, "int32"), TypeError, "'dtype' must be a float"),
        ((None, "float17"), TypeError, "'dtype' must be a float"),
        ((None, "float16", "yes"), TypeError, "'blocking'"),
    ],
)
def test_a_refused_move_changes_nothing(args, error, message):
    layer = nn.Linear(1, 1)
    with pytest.raises(error, match=f"^to: .*{message}"):
        layer.to(*args)
    assert layer.weight.dtype == "float32"


def test_astype_needs_a_dtype():
    with pytest.raises(TypeError, match=r"^astype: 'dtype' must be a float dtype, got None"):
        nn.Linear(1, 1).astype(None)


@pytest.mark.parametrize(
    "convert",
    [
        lambda net: net.to(dtype="float64"),
        lambda net: net.to(dtype="float16").float(),
        lambda net: gs.amp.decorate(net, level="O2", dtype="bfloat16"),
    ],
)
def test_a_conversion_between_forward_and_backward_keeps_the_gradient(convert):
    net, x = nn.Linear(2, 1), gs.to_tensor([[1.0, 2]])
    net(x).backward()
    y = net(x * 2)
    convert(net)
    y.backward()
    assert net.weight.grad.dtype == net.weight.dtype
    assert net.weight.grad.tolist() == [[3], [6]] and net.bias.grad.tolist() == [2]
