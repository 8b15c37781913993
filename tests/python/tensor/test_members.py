"""The small members of a tensor that Paddle scripts use."""

import numpy as np
import pytest

import gradsmith as gs


@pytest.mark.parametrize("index", [(0,), (7,), (-1,), (2, 1), (-1, -3), (np.int32(5),)])
def test_item_takes_numpys_indices(index):
    array = np.arange(12).reshape(3, 4)
    assert gs.to_tensor(array).T.item(*index) == array.T.item(*index)


def test_item_of_a_0d_tensor_takes_position_0():
    assert gs.to_tensor(2.5).item(0) == 2.5


@pytest.mark.parametrize(
    ("index", "error"),
    [((6,), IndexError), ((0, -4), IndexError), ((0, 0, 0), ValueError), ((1.0,), TypeError)],
)
def test_item_refuses_a_bad_index(index, error):
    with pytest.raises(error, match="item: "):
        gs.zeros([2, 3]).item(*index)


@pytest.mark.parametrize(
    ("dtype", "size", "is_float", "is_integer"),
    [
        ("bool", 1, False, False),
        ("uint8", 1, False, True),
        ("int64", 8, False, True),
        ("float8_e5m2", 1, True, False),
        ("bfloat16", 2, True, False),
    ],
)
def test_the_facts_of_a_dtype(dtype, size, is_float, is_integer):
    x = gs.zeros([2], dtype)
    assert x.element_size() == x.itemsize == x[1:].data_ptr() - x.data_ptr() == size
    assert (x.is_floating_point(), x.is_integer()) == (is_float, is_integer)


def test_the_facts_of_a_layout():
    x = gs.zeros([2, 3, 4])
    assert (x.ndimension(), x.stride(), x.stride(-2)) == (3, [12, 4, 1], 4)
    assert (x.mT.shape, x.mT.strides) == ([2, 4, 3], [12, 1, 4])
    with pytest.raises(IndexError, match="stride: axis 3"):
        x.stride(3)
    with pytest.raises(ValueError, match="mT: "):
        gs.zeros([2]).mT  # noqa: B018


def test_the_conversions_give_their_dtypes_and_pass_gradients(leaf):
    x = leaf([2.5])
    made = [x.bool(), x.int(), x.long(), x.half(), x.bfloat16(), x.float(), x.double()]
    names = ["bool", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    assert [each.dtype for each in made] == names
    narrow = x.type_as(made[3])
    (narrow * 3).backward()
    assert (narrow.dtype, x.grad.tolist()) == ("float16", [3])


def test_gradient_is_grad_as_an_array():
    x = gs.to_tensor([1.0, 2.0])
    assert x.requires_grad_() is x and x.gradient() is None
    (x * x).backward()
    np.testing.assert_array_equal(x.gradient(), np.array([2, 4], "float32"), strict=True)


@pytest.mark.parametrize("put_aside", [False, True])
def test_detach_in_place_ends_the_history_for_good(leaf, put_aside):
    x = leaf([1.0, 2.0])
    h = x * 3
    older = h[:1]
    h.stop_gradient = put_aside
    assert h.detach_() is h and h.stop_gradient
    h.stop_gradient = False
    (h * h).backward()
    assert (h.grad.tolist(), x.grad) == ([6, 12], None)
    older.backward()
    assert x.grad.tolist() == [3, 0]


def test_detach_in_place_only_freezes_a_leaf(leaf):
    x = leaf([1.0])
    address = x.data_ptr()
    assert x.detach_().stop_gradient and x.data_ptr() == address
    assert gs.to_tensor([1]).detach_().tolist() == [1]


def test_a_name_is_unique_and_lasts_until_it_is_set():
    x, y = gs.ones([1]), gs.ones([1])
    assert x.name == x.name != y.name
    x.name = "mask"
    assert x.name == "mask"


def test_pin_memory_gives_the_values_on_the_cpu():
    x = gs.ones([1])
    assert x.is_cuda == gs.get_device().startswith("gpu")
    assert (x.pin_memory().is_cuda, x.pin_memory().tolist()) == (False, [1])
