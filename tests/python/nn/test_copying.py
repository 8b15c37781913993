"""Pickles and deep copies of layers."""

import copy
import pickle

import pytest

import gradsmith as gs
from gradsmith import nn


@pytest.fixture(params=["deepcopy", "pickle"])
def copied(request):
    return copy.deepcopy if request.param == "deepcopy" else lambda x: pickle.loads(pickle.dumps(x))


class Watched(nn.Layer):
    def __init__(self):
        super().__init__()
        self.seen = []
        self.inner = nn.Identity()
        self.handle = self.inner.register_forward_post_hook(self.note)

    def note(self, layer, inputs, output):
        self.seen.append((layer, output))


def test_a_copy_computes_the_same_with_a_state_of_its_own(copied):
    net = nn.Sequential(nn.Conv2D(1, 2, 1), nn.BatchNorm2D(2), nn.MaxPool2D(2), nn.LeakyReLU(0.5))
    net.register_buffer("kept", gs.ones([1]))
    net.register_buffer("scratch", gs.ones([1]), persistable=False)
    other, x = copied(net), gs.randn([2, 1, 2, 2])
    output = other(x)
    assert net[1]._mean.tolist() == [0, 0] != other[1]._mean.tolist()
    assert output.tolist() == net(x).tolist()
    assert list(other.state_dict()) == list(net.state_dict()) and len(other.buffers()) == 2


def test_tied_weights_and_shared_layers_stay_one(copied):
    first, second = (nn.Linear(1, 1, nn.initializer.Constant(2), False) for _ in range(2))
    second.weight = first.weight
    other = copied(nn.Sequential(first, second, first))
    other(gs.ones([1])).backward()
    assert other[0] is other[2] and other[0].weight is other[1].weight
    assert other[0].weight.grad.item() == 3 * 2**2 and first.weight.grad is None


def test_a_parameter_keeps_its_settings(copied):
    attr = gs.ParamAttr("w", learning_rate=0.5, trainable=False, need_clip=False)
    weight = copied(nn.Linear(1, 1, attr)).weight
    assert type(weight) is nn.Parameter and weight.optimize_attr == {"learning_rate": 0.5}
    assert not weight.trainable and not weight.need_clip


def test_deep_copies_get_names_of_their_own_and_pickles_keep_theirs():
    layer = nn.Linear(1, 1, "w")
    names = {copy.deepcopy(layer).weight.name for _ in range(2)}
    assert len(names) == 2 and all(name.startswith("w_deepcopy_") for name in names)
    assert pickle.loads(pickle.dumps(layer)).weight.name == "w"


def test_hooks_and_their_handles_belong_to_the_copy(copied):
    net = Watched()
    other = copied(net)
    other.inner("a")
    assert other.handle.remove()
    other.inner("b")
    net.inner("c")
    assert (other.seen, net.seen) == ([(other.inner, "a")], [(net.inner, "c")])


def test_a_layer_with_weight_norm_is_copied_and_learns_apart(copied):
    layer = nn.utils.weight_norm(nn.Linear(1, 1, nn.initializer.Constant(3)))
    other = copied(layer)
    other(gs.ones([1])).backward()
    assert other.weight_g.grad.item() == 1 and layer.weight_g.grad is None
    assert nn.utils.remove_weight_norm(other).weight.item() == 3 and not layer.weight.is_leaf
    assert copied(other).weight.trainable
