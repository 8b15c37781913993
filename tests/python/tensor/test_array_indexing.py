"""Reading with every index form, against NumPy."""

import array
import collections

import numpy as np
import pytest
from array_cases import (
    DTYPES,
    RANDOMS,
    assert_same_bits,
    counting,
    numpy_generator,
    random_bits,
    random_layout,
    random_shape,
)
from hypothesis import given, note, settings
from index_cases import any_index, valid_index
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T


@settings(max_examples=2500)
@given(RANDOMS)
def test_any_index_reads_or_fails_as_in_numpy(random):
    shape = random_shape(random, 5)
    stored, view = random_layout(random, shape, expands=True)
    a = random_bits(numpy_generator(random), stored, random.choice(DTYPES))
    index = any_index(random, shape, sloppy=random.random() < 0.3)
    note(f"{shape} {index}")
    base = T(a)
    try:
        expected = index.of(view(a)).copy()
    except IndexError:
        with pytest.raises(IndexError, match="getitem"):
            view(base)[index.ours]
        return
    result = view(base)[index.ours]
    assert_same_bits(result, expected)
    base.zero_()
    assert_same_bits(result, np.zeros_like(expected) if index.is_basic else expected)


@settings(max_examples=800)
@given(random=RANDOMS)
def test_a_read_has_its_first_and_second_derivatives(random, leaf):
    shape, rng = random_shape(random), numpy_generator(random)
    stored, view = random_layout(random, shape, expands=True)
    index = valid_index(random, shape)
    note(f"{shape} {index}")
    a, direction = (rng.integers(-4, 5, stored).astype(float) for _ in range(2))
    places = index.of(view(counting(stored).astype(int)))
    x, weights = leaf(a), leaf(rng.integers(1, 9, places.shape))
    totals = np.bincount(places.ravel(), weights.numpy().ravel(), a.size).reshape(stored)

    total = (view(x)[index.ours] ** 2 * weights).sum()
    assert_array_equal(gs.grad(total, x, retain_graph=True)[0].numpy(), 2 * a * totals)
    (slope,) = gs.grad(total, x, create_graph=True)
    slope.backward(T(direction))
    assert_array_equal(x.grad.numpy(), 2 * direction * totals, strict=True)
    assert_array_equal(weights.grad.numpy(), np.ravel(2 * a * direction)[places], strict=True)


def test_repeated_indices_add_their_gradients(leaf):
    x = leaf([1, 2, 3])
    (x[[2, 0, 2, 2]] * T([1.0, 10, 100, 1000])).sum().backward()
    assert x.grad.tolist() == [10, 0, 1101]


def test_negative_indices_count_from_the_end():
    assert T([10, 20, 30])[T([-1, 0, -3])].tolist() == [30, 10, 10]


@pytest.mark.parametrize("wrap", [list, np.array, T])
@pytest.mark.parametrize("index", [3, -4, 2**32, 2**63 - 1, -(2**63)])
def test_an_array_entry_out_of_range_is_quoted(index, wrap):
    with pytest.raises(IndexError, match=str(index)):
        T([10, 20, 30])[wrap([0, index])]


@pytest.mark.parametrize("wrap", [int, np.array, T])
def test_a_number_out_of_range_is_refused_beside_an_empty_index(wrap):
    with pytest.raises(IndexError, match="7"):
        gs.zeros([2, 3])[[], wrap(7)]


def test_a_uint8_index_is_no_mask_and_a_narrow_index_does_not_wrap():
    x = gs.arange(900).reshape([300, 3])
    assert x[T([1, 0, 255], "uint8"), 0].tolist() == [3, 0, 765]
    assert x[T([-1, -128, 127], "int8"), 0].tolist() == [897, 516, 381]


def test_a_0d_tensor_gives_a_view_and_a_0d_array_a_copy():
    x = gs.zeros([2, 2])
    view, copy = x[T(1)], x[np.array(1)]
    x.fill_(1)
    assert view.tolist() == [1, 1] and copy.tolist() == [0, 0]


@pytest.mark.parametrize(
    "index",
    [
        [True, 2],
        [np.True_, False, T(True)],
        [np.uint64(2), np.uint8(1)],
        [np.uint8(1), -1],
        [range(2), (2, 1)],
        [[], []],
        ((),),
        ([], []),
        (0, range(0)),
        array.array("i", [2, 0]),
        collections.deque([2, 0]),
        collections.namedtuple("Pair", "row column")(1, 2),
        np.array([0, 2, 255], "uint8").view(bool),
        np.broadcast_to(1, (2, 2)),
        (True, True, 0),
        (0, slice(None), True),
        ([0, 1], ..., [1, 2]),
    ],
    ids=repr,
)
def test_unusual_spellings_read_as_in_numpy(index):
    a = counting((3, 4))
    assert_array_equal(T(a)[index].numpy(), a[index], strict=True)


def test_a_list_of_small_scalars_and_ints_is_not_narrowed():
    assert gs.arange(400)[[np.int8(1), 300]].tolist() == [1, 300]
    assert gs.arange(400)[[T(1, "uint8"), -1]].tolist() == [1, 399]


@pytest.mark.parametrize(
    "index",
    [
        [0.0],
        [0, None],
        [slice(None)],
        [[0], [1, 2]],
        ["0"],
        [2**70],
        {0},
        b"0",
        np.float32(1),
        np.array([1.0]),
        np.array([], float),
        np.array([1], object),
        np.array([2**64 - 1], "uint64"),
        np.uint64(2**64 - 1),
        T([1.0]),
        T([True, False]),
        T([[True, False, True]]),
        ([0], [0]),
    ],
    ids=lambda index: " ".join(repr(index).split()),
)
def test_what_is_no_array_index_is_refused(index):
    x = T([10, 20, 30])
    with pytest.raises(IndexError):
        x[index]
    with pytest.raises(IndexError):
        x[index] = 0
    assert x.tolist() == [10, 20, 30] and x.inplace_version == 0


def test_a_result_of_too_many_axes_is_refused():
    with pytest.raises((IndexError, ValueError), match="16"):
        gs.zeros([1] * 10)[gs.zeros([1] * 10, "int64")]


def test_a_huge_expanded_tensor_is_read_without_a_copy():
    x = gs.arange(3).expand([2**40, 3])
    assert x[[2**39, -1], [2, 1]].tolist() == [2, 1]


@pytest.mark.parametrize("index", [T([1, 0]), T([True, True])], ids=["integers", "mask"])
def test_writing_to_an_index_makes_its_read_stale(index, leaf):
    index = index.clone()
    y = leaf([1, 2])[index]
    index.zero_()
    with pytest.raises(RuntimeError, match=r"getitem at .* zero_ at "):
        y.backward()


def test_an_index_array_may_change_after_the_read(leaf):
    x, index = leaf([1, 2]), np.array([1, 1])
    y = x[index]
    index[:] = 0
    y.backward()
    assert x.grad.tolist() == [0, 2]
