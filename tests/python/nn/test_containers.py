"""`Sequential` and `LayerList`."""

import copy
import gc
import pickle
import random
import sys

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


def test_insertion_and_deletion_renumber_but_keep_given_names():
    net = nn.Sequential(Append("a"), ["last", Append("c")])
    net.insert(-1, Append("b")).insert(0, Append("_")).insert(4, Append("d"))
    assert net("") == "_abcd"
    assert [name for name, _ in net.named_children()] == ["0", "1", "2", "last", "4"]
    del net[:2]
    assert net.pop().letter == "d" and net("") == "bc"
    del net["last"]
    assert [name for name, _ in net.named_children()] == ["0"]


def test_lists_add_up():
    first = layers = nn.LayerList([Append("a")])
    layers += [Append("b")]
    both = layers + layers
    assert layers is first and "".join(each.letter for each in both) == "abab"
    assert len(layers) == 2 and layers[0] in both and Append("a") not in both


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda net: net.extend([Append("b"), abs]), TypeError),
        (lambda net: net.insert(0, abs), TypeError),
        (lambda net: net.insert(2, Append("b")), IndexError),
        (lambda net: net.pop(-2), IndexError),
        (lambda net: net.pop("other"), KeyError),
    ],
)
def test_a_refused_change_leaves_the_container_alone(change, error):
    net = nn.Sequential(Append("a"))
    with pytest.raises(error):
        change(net)
    assert net("") == "a"


def test_a_layer_dict_is_a_dict_of_sublayers():
    layers = nn.LayerDict({"z": nn.Linear(1, 1, bias_attr=False), "y": Append("y")})
    layers.update([("x", Append("x"))])
    layers["y"] = last = Append("!")
    assert list(layers) == list(layers.keys()) == ["z", "y", "x"]
    assert list(layers.values()) == list(layers.children()) and dict(layers.items())["y"] is last
    assert list(nn.LayerDict(layers).state_dict()) == ["z.weight"]
    assert layers.pop("y") is last and "y" not in layers and "training" not in layers
    del layers["x"]
    assert len(layers) == 1
    layers.clear()
    assert layers.parameters() == []
    with pytest.raises(KeyError):
        layers["z"]


@pytest.mark.parametrize(
    ("items", "error"),
    [
        ({"a": Append("a"), "b": abs}, TypeError),
        ({"a": Append("a"), 1: Append("b")}, TypeError),
        ({"a": Append("a"), "keys": Append("b")}, ValueError),
        ([Append("a")], TypeError),
    ],
)
def test_a_refused_update_adds_nothing(items, error):
    layers = nn.LayerDict()
    with pytest.raises(error):
        layers.update(items)
    assert len(layers) == 0


def test_parameter_containers_register_their_parameters():
    a, b, c = (nn.Parameter([value]) for value in (1.0, 2.0, 3.0))
    net = nn.Layer()
    net.listed, net.named = nn.ParameterList([a, a]).append(b), nn.ParameterDict({"c": c})
    net.listed[0] = c
    assert list(net.state_dict()) == ["listed.0", "listed.1", "listed.2", "named.c"]
    assert [each.item() for each in net.listed[::-1]] == [2, 1, 3] and net.named["c"] is c
    with pytest.raises(TypeError, match=r"^ParameterList: an item must be a Parameter"):
        net.listed.append(a * 2)


def lines_run_by(function):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    gc.disable()  # A collection runs Python code too.
    sys.settrace(trace)
    try:
        function()
    finally:
        sys.settrace(before)
        gc.enable()
    return count


@pytest.mark.parametrize("kind", [nn.LayerList, nn.Sequential, nn.ParameterList])
def test_the_work_of_indexing_and_appending_does_not_grow_with_a_list(kind):
    item = nn.Parameter([1.0]) if kind is nn.ParameterList else Append("a")

    def work(size):
        items = kind().extend([item] * size)

        def use():
            items[len(items) // 2] = items[-1]
            items.append(items["7"]).insert(-1, items[3:5][0]).pop()
            del items[-2]
            assert items[0] is item and len(items) == size

        return lines_run_by(use)

    assert work(4000) == work(10)


@pytest.mark.parametrize("kind", [nn.LayerDict, nn.ParameterDict])
def test_the_work_of_a_look_up_does_not_grow_with_a_dict(kind):
    item = nn.Parameter([1.0]) if kind is nn.ParameterDict else Append("a")

    def work(size):
        items = kind({f"key{number}": item for number in range(size)})

        def use():
            items["new"] = items.pop("key3")
            assert "key3" not in items and items["key5"] is item and len(items) == size

        return lines_run_by(use)

    assert work(4000) == work(10)


def test_indexing_agrees_with_the_attributes_after_any_changes():
    choose, net = random.Random(0), nn.Sequential()

    def attempt(change):
        size, new, name = len(net), Append("a"), choose.choice(["x", "y"])
        expected, at = list(net), choose.randrange(-size, size) if size else None
        if change < 3:
            net.append(new), expected.append(new)
        elif change == 3 and size:
            net.insert(at, new), expected.insert(at, new)
        elif change == 4 and size:
            assert net.pop(at) is expected.pop(at)
        elif change == 5 and size:
            del net[at::3], expected[at::3]
        elif change == 6:
            return setattr(net, name, choose.choice([new, None]))
        elif change == 7 and size:
            return delattr(net, list(net._sub_layers)[at])
        assert list(net) == expected
        if change in (3, 4, 5):
            assert all(key in ("x", "y", str(i)) for i, key in enumerate(net._sub_layers))

    for _ in range(1000):
        attempt(choose.randrange(8))
        assert [net[at] for at in range(len(net))] == list(net.children())


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))]
)
def test_a_copy_of_a_container_grows_apart(copied):
    first = nn.LayerList([nn.ReLU()])
    first.register_buffer("old", None)
    second = copied(first).append(nn.Tanh())
    second.register_buffer("new", None)
    first.append(nn.Silu()).append(nn.Silu())
    first.new = "no buffer"
    assert (len(first), len(second)) == (3, 2) and isinstance(second[-1], nn.Tanh)
