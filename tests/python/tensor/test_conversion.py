"""Data into tensors, and tensors into arrays and Python numbers."""

import array as arrays
import collections
import operator

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs

DTYPES = [
    *(np.bool_, np.int8, np.uint8, np.int16, np.int32, np.int64),
    *(ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, np.float16, ml_dtypes.bfloat16),
    *(np.float32, np.float64),
]


@pytest.mark.parametrize(
    ("data", "dtype", "shape"),
    [
        (4.0, "float32", []),
        (4, "int64", []),
        (True, "bool", []),
        ([True, 2], "int64", [2]),
        ([[1, 2.5], (3, 4)], "float32", [2, 2]),
        (range(3), "int64", [3]),
        ([], "float32", [0]),
        ([[], []], "float32", [2, 0]),
        (np.float64(1), "float64", []),
        ([np.int8(1), 2], "int8", [2]),
        ([np.ones(2, "int32"), np.ones(2, "float64")], "float64", [2, 2]),
        ([np.ones(2, "int32"), [0.5, 1]], "float32", [2, 2]),
    ],
)
def test_data_decides_dtype_and_shape(data, dtype, shape):
    x = gs.to_tensor(data)
    assert (x.dtype, x.shape, x.stop_gradient) == (dtype, shape, True)
    assert_array_equal(x.numpy(), np.array(data))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_arrays_keep_their_dtype_there_and_back(dtype, shape, rng):
    a = np.asarray(rng.integers(0, 4, shape)).astype(dtype)
    assert_array_equal(gs.to_tensor(a).numpy(), a, strict=True)
    assert_array_equal(np.asarray(gs.to_tensor(a).T), a.T, strict=True)


@pytest.mark.parametrize(
    "array",
    [
        np.array([258, -2], ">i4"),
        np.array([1.5, -2], ">f2"),
        np.arange(24.0).reshape(2, 3, 4).T[::-1, 1:],
        np.broadcast_to(np.arange(3), (2, 3)),
        np.frombuffer(bytes(range(17)), "int64", offset=1),
        np.array([(1, 2.5), (3, 4.5)], "i1,f8")["f1"],
    ],
    ids=["big-endian int", "big-endian float", "strided", "broadcast", "unaligned", "field"],
)
def test_any_array_layout_is_read_by_value(array):
    assert gs.to_tensor(array).tolist() == array.tolist()


class Series:
    """Offers its values as pandas, PyTorch and JAX do."""

    def __init__(self, values):
        self._values = values

    def __array__(self, dtype=None, copy=None):
        return self._values


def test_what_offers_an_array_is_read_as_that_array():
    values = np.array([1700000001.0, 2.5])
    for data in (Series(values), arrays.array("d", values), memoryview(values)):
        assert_array_equal(gs.to_tensor(data).numpy(), values, strict=True)
        assert_array_equal(gs.to_tensor([data, data]).numpy(), np.stack([values] * 2), strict=True)
        assert gs.to_tensor(data, "int64").tolist() == [1700000001, 2]
    x = gs.zeros([2, 2], "float64")
    x[1] = Series(values)
    assert x.tolist() == [[0, 0], values.tolist()]
    with pytest.raises(TypeError, match=r"to_tensor: .*dtype"):
        gs.to_tensor(Series(np.array(["a"], object)))


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "F"])
def test_an_image_is_read_as_its_array(mode):
    pixels = np.arange(0, 180, 10, dtype="uint8").reshape(2, 3, 3)
    image = pytest.importorskip("PIL.Image").fromarray(pixels).convert(mode)
    assert gs.to_tensor(image).tolist() == np.asarray(image).tolist()
    assert gs.to_tensor(image).dtype == np.asarray(image).dtype


def test_a_bool_array_with_odd_bytes_counts_each_once():
    assert gs.to_tensor(np.array([0, 2, 255], "uint8").view(bool)).sum().item() == 2


@pytest.mark.parametrize("dtype", ["uint16", "uint64", "complex64", "O", "U1", "M8[s]", "V2"])
def test_an_array_of_a_dtype_that_we_lack_is_refused(dtype):
    with pytest.raises(TypeError, match="dtype"):
        gs.to_tensor(np.zeros(2, dtype))


def test_conversions_copy_in_both_directions():
    a = np.zeros(3)
    x = gs.to_tensor(a)
    again = gs.to_tensor(x)
    a[0] = x.numpy()[1] = again[2] = 1
    np.asarray(x)[0] = np.array(x, copy=True)[0] = 1
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "function",
    [np.mean, np.sum, np.max, np.std, np.all, np.argmax, np.cumsum, np.round, np.squeeze, np.stack],
)
def test_a_numpy_function_takes_the_values(function):
    values = np.array([[1.25, 2, 4]])
    found = function(gs.to_tensor(values))
    assert_array_equal(found, function(values), strict=True)
    assert np.isscalar(found) or found.flags.writeable


@pytest.mark.parametrize("container", [list, tuple, collections.deque])
def test_a_numpy_function_takes_several_tensors(container):
    assert np.concatenate(container([gs.ones([1]), gs.zeros([1])])).tolist() == [1, 0]


def test_a_numpy_function_refuses_to_write_to_a_tensor():
    x = gs.zeros([2])
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x, 1)
    with pytest.raises(ValueError, match="read-only"):
        np.sum(np.ones([2, 2]), 0, out=x)


def test_python_numbers_reach_a_wide_dtype_in_full():
    assert gs.to_tensor([0.1, 2**53 - 1], "float64").tolist() == [0.1, 2**53 - 1]
    assert gs.to_tensor([2**63 - 1, -(2**63)]).tolist() == [2**63 - 1, -(2**63)]


def test_to_tensor_drops_history(leaf):
    x = gs.to_tensor(leaf([1, 2]) * 2)
    assert x.stop_gradient and x.is_leaf


def test_a_list_of_0d_tensors_is_a_vector():
    assert gs.to_tensor(list(gs.to_tensor([4, 5, 6]))).shape == [3]


@pytest.mark.parametrize(
    "data", [[[1], [2, 3]], [1, [2]], [[1], 2], [[], [1]], [[], 1], [np.ones(2), np.ones(3)]]
)
def test_ragged_data_is_refused(data):
    with pytest.raises(ValueError, match="ragged"):
        gs.to_tensor(data)


@pytest.mark.parametrize("data", ["12", b"12", None, {1: 2}, [1, None], 1j, iter([1])])
def test_data_that_is_not_numbers_is_refused(data):
    with pytest.raises(TypeError, match="to_tensor"):
        gs.to_tensor(data)


def test_a_list_that_holds_itself_is_refused():
    data = []
    data.append(data)
    with pytest.raises(ValueError, match="16"):
        gs.to_tensor(data)


@pytest.mark.parametrize(
    ("value", "dtype"), [(2**63, None), (128, "int8"), (-1, "uint8"), (float("nan"), "int32")]
)
def test_a_number_that_does_not_fit_is_refused(value, dtype):
    with pytest.raises(ValueError, match="fit"):
        gs.to_tensor([value], dtype)


def test_only_a_float_tensor_can_need_a_gradient():
    with pytest.raises(TypeError, match="int64"):
        gs.to_tensor([1], stop_gradient=False)


def test_a_place_is_given_as_an_object_or_by_name():
    assert gs.to_tensor(1, place="cpu").place == gs.to_tensor(1, place=gs.CPUPlace()).place
    with pytest.raises(ValueError, match="no place 'tpu:0'"):
        gs.to_tensor(1, place="tpu:0")
    with pytest.raises(TypeError, match="place"):
        gs.to_tensor(1, place=0)


@pytest.mark.parametrize(("value", "dtype"), [(2.5, "bfloat16"), (-7, "int8"), (True, "bool")])
def test_item_gives_the_python_type_of_the_dtype(value, dtype):
    item = gs.to_tensor([[0, value]], dtype)[:, 1:].item()
    assert item == value and type(item) is type(value)


def test_one_element_converts_as_a_python_number_does():
    x = gs.to_tensor([-2.75])
    assert (float(x), int(x), bool(x), f"{x:.1f}") == (-2.75, -2, True, "-2.8")
    assert "abc"[gs.to_tensor(1)] == "b"
    assert bool(gs.to_tensor(float("nan"))) and not gs.to_tensor(0)
    with pytest.raises(TypeError):
        operator.index(x)


@pytest.mark.parametrize("convert", [gs.Tensor.item, float, int, bool])
@pytest.mark.parametrize("size", [0, 2])
def test_other_sizes_are_not_numbers(convert, size):
    with pytest.raises(ValueError, match=rf"\[{size}\]"):
        convert(gs.ones([size]))


def test_attributes_describe_the_geometry():
    x = gs.zeros([2, 3, 4])[:, ::-1]
    assert (x.shape, x.strides, x.ndim, x.dim(), len(x)) == ([2, 3, 4], [12, -4, 1], 3, 3, 2)
    assert x.size == x.numel() == 24 and type(x.numel()) is int
    assert not x.is_contiguous() and x.clone().is_contiguous()


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dtype_equals_its_name_and_its_numpy_twin(dtype):
    name = np.dtype(dtype).name
    ours = getattr(gs, name)
    assert ours is gs.dtype(name) is gs.zeros([1], dtype).dtype
    assert ours == name and ours == dtype and ours == np.dtype(dtype) and {name: 1}[ours]
    assert ours != "other" and ours != 3


@pytest.mark.parametrize(
    "use", [gs.to_tensor, lambda a: gs.to_tensor([a])[0], lambda a: gs.zeros([2], "float64") + a]
)
def test_masked_elements_are_not_read_as_values(use):
    with pytest.raises(ValueError, match=r"masked elements.*filled"):
        use(np.ma.array([1.0, -999.0], mask=[False, True]))
    assert use(np.ma.array([1.0, 2.0], mask=False)).tolist() == [1, 2]
