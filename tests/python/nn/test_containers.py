"""`Sequential` and `LayerList`."""

import pytest

from gradsmith import nn


class Append(nn.Layer):
    def __init__(self, letter):
        super().__init__()
        self.letter = letter

    def forward(self, text):
        return text + self.letter


def test_sequential_calls_in_order_and_repeats_a_shared_layer():
    shared = Append("a")
    assert nn.Sequential(shared, Append("b"), shared)("") == "aba"
    assert nn.Sequential()("same") == "same"


def test_order_holds_beyond_ten_layers():
    assert nn.Sequential(*map(Append, "abcdefghijkl"))("") == "abcdefghijkl"


def test_layers_can_be_named():
    first, second = Append("a"), Append("b")
    for net in nn.Sequential(("z", first), ("y", second)), nn.Sequential({"z": first, "y": second}):
        assert net("") == "ab" and net["y"] is net.y is net[1] is second
        assert net[1:].y is second
    with pytest.raises(ValueError, match="twice"):
        nn.Sequential(("z", first), ("z", second))


def test_layers_can_be_indexed_replaced_and_added():
    net = nn.Sequential(*map(Append, "abc"))
    net[-2] = Append("x")
    net.append(Append("d")).extend(net[:2])
    assert (net(""), net[::-2](""), len(net)) == ("axcdax", "xdx", 6)
    with pytest.raises(IndexError):
        net[6]


def test_a_slice_of_a_subclass_needs_no_constructor_arguments():
    class Word(nn.Sequential):
        def __init__(self, letters):
            super().__init__(*map(Append, letters))

    assert Word("abc")[1:]("") == "bc"


def test_a_layer_list_registers_its_layers():
    layers = nn.LayerList(nn.Linear(1, 1) for _ in range(3))
    assert len(layers.parameters()) == 6 and list(layers[1:]) == list(layers)[1:]
    assert isinstance(layers[1:], nn.LayerList)


@pytest.mark.parametrize("item", [abs, nn.ReLU, [nn.ReLU()], (nn.ReLU(), nn.ReLU()), (nn.ReLU(),)])
def test_only_layers_are_accepted(item):
    with pytest.raises(TypeError, match="Layer"):
        nn.Sequential(item)
