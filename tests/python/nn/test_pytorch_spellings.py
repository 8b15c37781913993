"""PyTorch's spellings either mean what they mean there, or say what to write."""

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


def test_to_takes_a_dtype_alone():
    assert nn.Linear(1, 1).to(gs.float64).weight.dtype == "float64"


def test_a_member_may_have_the_name_of_one_of_pytorchs_methods():
    layers = nn.LayerDict({"modules": nn.Linear(1, 1), "half": nn.ReLU()})
    assert list(layers.state_dict()) == ["modules.weight", "modules.bias"]


@pytest.mark.parametrize(
    ("owner", "name", "hint"),
    [
        (nn, "BatchNorm2d", "nn.BatchNorm2D; its `momentum` is 1 minus"),
        (nn, "MaxPool1d", "nn.MaxPool1D"),
        (nn, "ConvTranspose2d", "nn.Conv2DTranspose"),
        (nn, "Dropout2d", "write Dropout2D"),
        (nn, "init", "nn.initializer"),
        (nn, "Nothing", "has no attribute 'Nothing'$"),
        (nn.initializer, "xavier_uniform_", "call it on the parameter"),
        (nn.utils, "rnn", "sequence_length"),
        (nn.BatchNorm1D(1), "running_var", "write _variance"),
    ],
)
def test_a_missing_name_says_what_to_write(owner, name, hint):
    with pytest.raises(AttributeError, match=hint):
        getattr(owner, name)


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: nn.Softmax(dim=1), "^Softmax: .*`axis`"),
        (lambda: nn.LayerNorm(2, eps=0.1), "`epsilon`"),
        (lambda: nn.LSTM(2, 2, batch_first=True, bidirectional=True), "time_major.*direction="),
        (lambda: nn.RNN(2, 2), "SimpleRNN"),
        (lambda: nn.RNN(input_size=2, hidden_size=2), "SimpleRNN"),
        (lambda: nn.SELU(True), "position of 'scale'"),
        (lambda: nn.MaxPool2D(2, 2, 0, 1), "position of 'return_mask'"),
        (lambda: nn.TransformerEncoderLayer(2, 1), "^TransformerEncoderLayer.*dim_feedforward"),
        (lambda: nn.Layer().register_buffer("a", None, persistent=False), "`persistable`"),
        (lambda: nn.MultiHeadAttention(2, 1)(None, key_padding_mask=None), "opposite"),
    ],
)
def test_an_argument_of_pytorchs_says_what_to_write(call, hint):
    with pytest.raises(TypeError, match=hint):
        call()


def test_a_users_forward_gets_no_hint_about_its_keywords():
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'mask' \(in Net\)$"):
        Net()(None, mask=None)


def test_classes_on_axis_1_get_a_hint():
    with pytest.raises(ValueError, match="pass axis=1"):
        nn.CrossEntropyLoss()(gs.ones([2, 5, 3]), gs.ones([2, 3], "int64"))
