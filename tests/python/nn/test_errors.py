"""An error inside a layer names the layer, and speaks of the layer's own arguments."""

import pickle

import pytest

import gradsmith as gs
from gradsmith import nn


class Runs(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def raising(error):
    def fail(x):
        raise error

    return nn.Sequential(("block", nn.Sequential(Runs(fail))))


def test_the_message_has_the_class_and_the_whole_path_once():
    model = nn.Transformer(8, 2, 2, 1, 16)
    model.encoder.layers[1].linear1 = nn.Linear(5, 16)
    with pytest.raises(ValueError) as caught:
        model(gs.ones([1, 3, 8]), gs.ones([1, 3, 8]))
    assert str(caught.value) == (
        "Linear: the last axis of the input must have the size in_features=5, got shape [1, 3, 8] "
        "(in layer 'encoder.layers.1.linear1' of Transformer)"
    )
    assert not hasattr(caught.value, "__notes__")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("hooked", [False, True])
def test_an_op_in_a_users_layer_keeps_its_name(hooked):
    model = nn.Sequential(nn.ReLU(), Runs(lambda x: x @ x))
    if hooked:
        model[1].register_forward_pre_hook(lambda layer, inputs: None)
    with pytest.raises(ValueError, match=r"^matmul: .* \(in Runs '1' of Sequential\)$"):
        model(gs.ones([2, 3]))


def test_a_layer_outside_the_model_has_no_path():
    stray = [Runs(lambda x: x @ x)]
    with pytest.raises(ValueError, match=r"\(in Runs\)$"):
        nn.Sequential(Runs(lambda x: stray[0](x)))(gs.ones([2, 3]))


class Coded(ValueError):
    def __init__(self, *, code):
        super().__init__(f"code {code}")


@pytest.mark.parametrize(
    "error", [KeyError("k"), StopIteration("v"), Coded(code=3), OSError(2, "gone"), ValueError(1)]
)
def test_an_exception_that_holds_data_only_gets_a_note(error):
    arguments, text = error.args, str(error)
    for _ in range(2):
        with pytest.raises(type(error)) as caught:
            raising(error)(None)
        assert caught.value is error
        assert (error.args, str(error)) == (arguments, text)
        assert error.__notes__ == ["Raised in Runs 'block.0' of Sequential"]


def test_a_subclass_is_judged_by_what_it_passes_on():
    class Halving(nn.Linear):
        def forward(self, x):
            return super().forward(x[:, :2])

    with pytest.raises(ValueError, match=r"in_features=4, got shape \[1, 2\]"):
        Halving(4, 1)(gs.ones([1, 4]))


@pytest.mark.parametrize(
    ("layer", "shape", "text"),
    [
        (nn.Linear(3, 4), [], "in_features=3"),
        (nn.Conv2D(3, 4, 3), [2, 5, 8, 8], "axis 1 of the input must have the size in_channels=3"),
        (nn.Conv1D(3, 4, 3, data_format="NLC"), [2, 3, 8], "the last axis"),
        (nn.Conv2D(3, 4, 3), [3, 8, 8], "must have 4 axes"),
        (nn.Conv2D(3, 4, 3), [1, 3, 2, 2], "kernel_size=[3, 3]"),
        (nn.Conv2DTranspose(3, 4, 3), [2, 5, 8, 8], "in_channels=3"),
        (nn.BatchNorm2D(3), [2, 5, 8, 8], "num_features=3"),
        (nn.InstanceNorm1D(3), [2, 5, 8], "num_features=3"),
        (nn.GroupNorm(1, 3), [2, 5, 8], "num_channels=3"),
        (nn.LayerNorm(3), [2, 5], "normalized_shape=[3]"),
        (nn.RMSNorm(3), [2, 5], "normalized_shape=[3]"),
        (nn.PReLU(3), [2, 5], "num_parameters=3"),
        (nn.MaxPool2D(2), [2, 5], "must have 4 axes"),
        (nn.PixelShuffle(2), [1, 2, 5, 5], "upscale_factor=2"),
    ],
)
def test_a_built_in_layer_speaks_of_its_own_arguments(layer, shape, text):
    with pytest.raises(ValueError, match=f"^{type(layer).__name__}: ") as caught:
        layer(gs.ones(shape))
    assert text in str(caught.value)
    assert str(shape) in str(caught.value)
    assert "=float32" not in str(caught.value)
