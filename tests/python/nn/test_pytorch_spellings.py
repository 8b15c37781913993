"""PyTorch's spellings for layers mean what they mean there."""

import pytest

import gradsmith as gs
from gradsmith import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.ModuleList([nn.Conv2d(1, 2, 3, bias=False), nn.BatchNorm2D(2)])
        self.add_module("head", nn.Linear(2, 3, bias=False, device="cpu", dtype="float32"))
        self.head.to(self.body[0].weight.place)

    def forward(self, x):
        return self.head(self.body[1](self.body[0](x)).mean([2, 3]))


def test_zero_grad_removes_gradients_or_zeroes_them():
    net = Net()
    for set_to_none in True, False:
        net(gs.randn([2, 1, 4, 4])).sum().backward()
        net.zero_grad(set_to_none)
        grad = net.head.weight.grad
        assert grad is None if set_to_none else grad.tolist() == [[0] * 3] * 2


def test_requires_grad_never_unfreezes_running_statistics():
    net = Net().requires_grad_(False)
    assert not any(each.trainable for each in net.parameters())
    frozen = [name for name, each in net.requires_grad_().named_parameters() if not each.trainable]
    assert frozen == ["body.1._mean", "body.1._variance"]


def test_modules_start_with_the_model():
    net = Net()
    assert [name for name, _ in net.named_modules()] == ["", "body", "body.0", "body.1", "head"]
    assert list(net.modules()) == [net.get_submodule(name) for name, _ in net.named_modules()]
    with pytest.raises(AttributeError, match="no sublayer '2'"):
        net.get_submodule("body.2")


def test_load_state_dict_is_strict_and_then_loads_nothing():
    layer, state = nn.Linear(1, 1), {"bias": gs.ones([1]), "other": gs.ones([1])}
    with pytest.raises(RuntimeError, match=r"missing keys \['weight'\].*strict=False"):
        layer.load_state_dict(state)
    assert layer.bias.item() == 0
    result = layer.load_state_dict(state, strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["weight"], ["other"])
    assert layer.bias.item() == 1


def test_an_error_of_load_state_dict_has_that_name():
    with pytest.raises(ValueError, match=r"^load_state_dict: 'weight' has shape \[2, 3\]"):
        nn.Linear(2, 3, bias=False).load_state_dict({"weight": gs.ones([3, 2])})


def test_to_takes_a_dtype_alone():
    assert nn.Linear(1, 1).to(gs.float64).weight.dtype == "float64"


def test_a_member_may_have_the_name_of_one_of_pytorchs_methods():
    layers = nn.LayerDict({"modules": nn.Linear(1, 1), "half": nn.ReLU()})
    assert list(layers.state_dict()) == ["modules.weight", "modules.bias"]


def test_a_users_forward_gets_no_hint_about_its_keywords():
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'mask' \(in Net\)$"):
        Net()(None, mask=None)


def test_classes_on_axis_1_get_a_hint():
    with pytest.raises(ValueError, match="pass axis=1"):
        nn.CrossEntropyLoss()(gs.ones([2, 5, 3]), gs.ones([2, 3], "int64"))
