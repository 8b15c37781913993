"""`Layer.state_dict` and `set_state_dict`."""

import math
import warnings

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn


def pair(first=(1.0, 2.0), second=(3.0, 4.0), dtype="float32"):
    layer = nn.Layer()
    layer.a, layer.b = (nn.Parameter(gs.to_tensor(each, dtype)) for each in (first, second))
    return layer


def tied(dtype="float32"):
    layer = pair(dtype=dtype)
    layer.b = layer.a
    return layer


def values(layer):
    return [each.tolist() for each in layer.parameters()]


def test_the_state_holds_the_parameters_themselves_in_order():
    net = nn.Sequential(nn.Linear(1, 1), nn.ReLU(), nn.Linear(1, 1, bias_attr=False))
    net.table = gs.ones([1])
    state = net.state_dict()
    assert list(state) == ["0.weight", "0.bias", "2.weight"]
    assert list(map(id, state.values())) == list(map(id, net.parameters()))


def test_what_is_shared_appears_under_each_name_and_a_cycle_ends():
    inner = tied()
    net = nn.Sequential(inner, inner)
    inner.owner = net
    state = net.state_dict()
    assert list(state) == ["0.a", "0.b", "1.a", "1.b"]
    assert all(each is inner.a for each in state.values())


@pytest.mark.parametrize("method", ["set_state_dict", "set_dict", "load_dict"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float8_e4m3fn"])
def test_tensors_and_arrays_are_copied_into_the_same_parameters(method, dtype):
    layer, source = pair(dtype=dtype), pair((5.0, 6.0), (7.0, 8.0), dtype)
    a, view = layer.a, layer.a.detach()
    layer.a.backward()
    layer.b.trainable = False
    assert getattr(layer, method)({"b": source.b, "a": source.a.numpy()}) == ([], [])
    source.b.detach().zero_()
    assert values(layer) == [[5, 6], [7, 8]] and view.tolist() == [5, 6]
    assert layer.a is a and a.trainable and a.grad.tolist() == [1, 1]
    assert layer.b.is_leaf and not layer.b.trainable


def test_sources_on_the_parameters_own_memory_act_as_copies():
    layer = pair()
    layer.set_state_dict({"a": layer.b, "b": layer.a[::-1]})
    assert values(layer) == [[3, 4], [2, 1]]


def test_loading_makes_a_graph_that_saved_the_old_values_stale():
    layer = pair()
    product = layer.a * layer.b
    layer.set_state_dict(pair((0.0, 0.0)).state_dict())
    with pytest.raises(RuntimeError, match="overwritten"):
        product.backward()


def test_a_wrong_shape_is_named_with_the_key_and_both_shapes():
    layer = nn.Linear(3, 5)
    before = values(layer)
    with pytest.raises(ValueError, match=r"^set_state_dict: 'weight' .*\[3, 5\], got \[3, 1\]"):
        layer.set_state_dict(nn.Linear(3, 1).state_dict())
    assert values(layer) == before


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (gs.zeros([1]), ValueError, r"has shape \[2\], got \[1\]"),
        (gs.zeros([2], "float16"), TypeError, "is float32, got float16"),
        (np.zeros(2, "complex64"), TypeError, "is float32, got complex64"),
        ([0.0, 0.0], TypeError, "must be a tensor or an array, got list"),
    ],
)
def test_a_bad_last_value_loads_nothing(value, error, message):
    layer = pair()
    with pytest.raises(error, match=f"^set_state_dict: 'b' {message}"):
        layer.set_state_dict({"a": gs.zeros([2]), "b": value})
    assert values(layer) == [[1, 2], [3, 4]] and layer.a.inplace_version == 0


def test_the_state_must_be_a_dict():
    with pytest.raises(TypeError, match=r"^set_state_dict: takes a dict, got Layer"):
        pair().set_state_dict(pair())


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_tied_parameter_takes_equal_values_once(dtype):
    layer, value = tied(dtype), gs.to_tensor([math.nan, 5], dtype)
    layer.set_state_dict({"a": value, "b": value.numpy()})
    assert layer.a is layer.b and layer.a.inplace_version == 1
    np.testing.assert_equal(values(layer), [[math.nan, 5]])


def test_a_tied_parameter_refuses_values_that_differ_however_little():
    layer = tied()
    state = {"a": gs.ones([2]), "b": gs.to_tensor([1, 1 + 2**-23])}
    with (
        gs.amp.auto_cast(level="O2", use_promote=False),
        pytest.raises(ValueError, match=r"^set_state_dict: 'a' and 'b' are one tied parameter"),
    ):
        layer.set_state_dict(state)
    assert values(layer) == [[1, 2]]


def test_missing_and_unexpected_keys_are_returned_with_a_warning():
    layer = pair()
    with pytest.warns(UserWarning, match=r"missing keys \['a'\]; unexpected keys \['c'\]") as seen:
        assert layer.set_state_dict({"b": gs.zeros([2]), "c": None}) == (["a"], ["c"])
    assert values(layer) == [[1, 2], [0, 0]]
    assert [each.filename for each in seen] == [__file__]


def test_a_warning_that_is_made_an_error_loads_nothing():
    layer = pair()
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        layer.set_state_dict({"b": gs.zeros([2])})
    assert values(layer) == [[1, 2], [3, 4]]


@pytest.mark.parametrize("state", [{}, {"net": {}}, {"net.a": gs.zeros([2]), 0: None}])
def test_a_state_in_which_no_key_matches_is_refused(state):
    with pytest.raises(ValueError, match=r"no key matches: it expects \['a', 'b'\]"):
        pair().set_state_dict(state)
    assert nn.ReLU().set_state_dict({}) == ([], [])


def wrapped(pattern, start):
    """Two pairs at different depths, with a `DataParallel` at each place that the bits choose."""

    def wrap(layer, bit):
        return gs.DataParallel(layer) if pattern >> bit & 1 else layer

    inner = wrap(pair((start, 1.0)), 0)
    inner = wrap(nn.Sequential(inner), 1)
    # An attribute of the model's own, with the wrapper's name for what it wraps.
    owner = pair((start, 2.0))
    owner._layers = pair((start, 3.0))
    return wrap(nn.Sequential(inner, wrap(owner, 2)), 3)


@pytest.mark.parametrize("saved", [0, 1, 3, 4, 15])
@pytest.mark.parametrize("loaded", [0, 2, 15])
def test_keys_match_with_and_without_an_inner_data_parallel(saved, loaded):
    source, target = wrapped(saved, 7.0), wrapped(loaded, 0.0)
    assert target.set_state_dict(source.state_dict()) == ([], [])
    assert values(target) == values(source)


def test_layers_that_were_renumbered_do_not_get_each_others_values():
    source = nn.Sequential(pair((5.0, 5.0)), pair((6.0, 6.0)), pair((7.0, 7.0)))
    shifted = nn.Sequential(pair(), nn.Dropout(), pair(), pair())
    with pytest.raises(ValueError, match=r"its '2\.a' seems to belong to '3\.a'"):
        shifted.set_state_dict(source.state_dict())
    assert shifted[0].a.tolist() == [1, 2]
    new_head = nn.Sequential(pair(), pair(), nn.Dropout(), pair())
    with pytest.warns(UserWarning, match="missing"):
        assert new_head.set_state_dict(source.state_dict()) == (["3.a", "3.b"], ["2.a", "2.b"])
    assert new_head[1].a.tolist() == [6, 6]


def test_automatic_names_that_were_counted_from_elsewhere_are_refused():
    first, second, third = (nn.Linear(1, 1) for _ in range(3))
    state = {each.name: each for each in nn.Sequential(first, second).parameters()}
    with pytest.raises(ValueError, match="numbers its layers differently"):
        nn.Sequential(second, third).set_state_dict(state, use_structured_name=False)
