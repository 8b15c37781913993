"""How a `Layer` finds its parameters and sublayers."""

import pytest

import gradsmith as gs
from gradsmith import nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gain = self.create_parameter([1], default_initializer=nn.initializer.Constant(2))
        self.body = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
        self.head = nn.Linear(2, 2, bias_attr=False)
        self.table = gs.ones([2])

    def forward(self, x, shift=0):
        return self.gain * x + shift


def names(pairs):
    return [name for name, _ in pairs]


def test_calling_a_layer_runs_forward():
    assert Net()(gs.to_tensor([3.0]), shift=1).item() == 7
    with pytest.raises(NotImplementedError, match="forward"):
        nn.Layer()()


def test_members_are_listed_in_order_with_dotted_names():
    net = Net()
    assert names(net.named_parameters()) == ["gain", "body.0.weight", "body.0.bias", "head.weight"]
    assert names(net.named_parameters("net", include_sublayers=False)) == ["net.gain"]
    assert names(net.named_sublayers()) == ["body", "body.0", "body.1", "head"]
    assert list(net.children()) == [net.body, net.head]
    assert net.sublayers(include_self=True)[0] is net


def test_a_tied_parameter_or_shared_layer_is_listed_once():
    net = Net()
    net.head.weight = net.body[0].weight
    net.again = net.body
    assert len(net.parameters()) == 3 and len(net.sublayers()) == 4


def test_apply_reaches_each_layer_once_and_children_first():
    net, visited = Net(), []
    net.again = net.body[0]
    net.head.owner = net
    assert net.apply(visited.append) is net
    assert visited == [*net.body, net.body, net.head, net]


def test_a_parameter_is_replaced_only_by_a_parameter_or_none():
    net = Net()
    with pytest.raises(TypeError, match="set_value"):
        net.gain = net.gain * 2
    with gs.no_grad():
        net.gain *= 2
    assert net.parameters()[0].item() == 4
    net.gain = None
    del net.head
    assert names(net.named_parameters()) == ["body.0.weight", "body.0.bias"]


@pytest.mark.parametrize("name", ["", "parameters", "forward"])
def test_a_member_needs_a_usable_name(name):
    with pytest.raises(ValueError, match="name"):
        nn.Layer().add_sublayer(name, nn.ReLU())


def test_members_can_be_added_by_name():
    layer = nn.Layer()
    assert layer.add_parameter("w", nn.Parameter([1.0])) is layer.w
    with pytest.raises(TypeError, match="Parameter"):
        layer.add_parameter("v", gs.ones([1]))
    with pytest.raises(TypeError, match="Layer"):
        layer.add_sublayer("act", nn.ReLU)


def test_none_stands_for_an_absent_member():
    layer = nn.Layer()
    assert layer.add_parameter("bias", None) is layer.add_sublayer("act", None) is None
    assert layer.bias is layer.act is None and not layer.state_dict()


def test_a_name_may_have_dots_until_two_keys_are_equal():
    layer = nn.Layer()
    layer.add_sublayer("block.0", nn.PReLU())
    assert list(layer.state_dict()) == names(layer.named_parameters()) == ["block.0._weight"]
    layer.block = nn.Sequential(nn.PReLU())
    with pytest.raises(ValueError, match=r"block\.0\._weight"):
        layer.state_dict()


def test_paddles_dicts_of_members_can_be_read_and_not_written():
    net = Net()
    net.register_buffer("shift", gs.ones([1]))
    assert list(net._sub_layers) == ["body", "head"] and net._sub_layers["head"] is net.head
    assert list(net._parameters) == ["gain"] and list(net._buffers) == ["shift"]
    with pytest.raises(TypeError):
        net._sub_layers["head"] = nn.ReLU()


def test_state_goes_into_a_given_dict_and_loads_by_the_tensors_own_names():
    layer, state = nn.Linear(1, 1), {"other": 1}
    assert layer.state_dict(state) is state and list(state) == ["other", "weight", "bias"]
    values = {layer.weight.name: gs.full([1, 1], 2.0), layer.bias.name: gs.full([1], 3.0)}
    assert layer.set_state_dict(values, use_structured_name=False) == ([], [])
    assert layer(gs.ones([1])).item() == 5
    layer.bias.name = layer.weight.name
    with pytest.raises(ValueError, match="two tensors"):
        layer.set_state_dict(values, use_structured_name=False)


def test_the_short_forms_of_to():
    layer = nn.Linear(1, 1)
    assert layer.double().cpu().weight.dtype == gs.float64
    assert layer.float().weight.dtype == gs.float32


def test_train_and_eval_reach_every_sublayer():
    net = Net()
    assert not any(layer.training for layer in net.eval().sublayers(True))
    assert nn.ReLU().training and not net(1).stop_gradient
    assert all(layer.training for layer in net.train().sublayers(True))
    assert not any(layer.training for layer in net.train(False).sublayers(True))


def test_clear_gradients_reaches_every_parameter():
    net = Net()
    net.head(gs.ones([2])).backward()
    net.clear_gradients()
    assert (net.head.weight.grad == 0).all()


def test_a_parameter_is_a_trainable_leaf_even_if_made_under_no_grad():
    with gs.no_grad():
        parameter = nn.Layer(dtype="float64").create_parameter([2], is_bias=True)
    assert parameter.is_leaf and parameter.trainable and parameter.dtype == "float64"
    assert type(parameter * 2) is gs.Tensor and "Parameter" in repr(parameter)
    parameter.trainable = False
    assert (parameter * 2).stop_gradient


def test_repr_shows_the_tree():
    assert repr(nn.Sequential(nn.Sequential(nn.Linear(2, 3)), nn.ELU(alpha=2))) == (
        "Sequential(\n"
        "  (0): Sequential(\n"
        "    (0): Linear(in_features=2, out_features=3, dtype=float32)\n"
        "  )\n"
        "  (1): ELU(alpha=2)\n"
        ")"
    )


def test_repr_ends_at_a_layer_that_refers_to_its_owner():
    net = Net()
    net.head.owner = net
    assert "(owner): ..." in repr(net)
