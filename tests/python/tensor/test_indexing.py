"""Reading and assigning with a basic index, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T

SHAPES = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)
BOUNDS = st.none() | st.integers(-7, 7) | st.sampled_from([2**63 - 1, -(2**63), 2**70])
ITEMS = st.one_of(
    st.builds(slice, BOUNDS, BOUNDS, BOUNDS.filter(lambda step: step != 0)),
    st.integers(-4, 3),
    st.sampled_from([None, ...]),
)


def counting(shape):
    return np.arange(math.prod(shape), dtype=float).reshape(shape)


def indices(shape):
    return arrays.basic_indices(shape, allow_newaxis=True)


@given(SHAPES, st.lists(st.lists(ITEMS, max_size=4).map(tuple), min_size=1, max_size=3))
def test_chains_of_indices_read_or_fail_as_in_numpy(shape, chain):
    a = counting(shape)
    x = T(a)
    for index in chain:
        try:
            a = np.asarray(a[index])
        except IndexError:
            with pytest.raises(IndexError):
                x[index]
            return
        x = x[index]
        assert_array_equal(x.numpy(), a, strict=True)


@given(shape=SHAPES, data=st.data())
def test_assignment_and_both_gradients_match_numpy(shape, data, leaf):
    a, index = counting(shape), data.draw(indices(shape))
    region = np.shape(a[index])
    kept = region[data.draw(st.integers(0, len(region))) :]
    b = -1 - counting(tuple(data.draw(st.sampled_from([size, 1])) for size in kept))
    x, value, seed = leaf(a), leaf(b), counting(shape)
    target = x.clone()
    target[index] = value
    a[index] = b
    assert_array_equal(target.numpy(), a, strict=True)
    target.backward(T(seed))
    assert_array_equal(x.grad.numpy(), seed * (a >= 0))
    assert value.grad.flatten().tolist() == [seed[a == each].sum() for each in b.flat]


@given(shape=SHAPES, data=st.data())
def test_the_gradients_of_two_reads_add_up(shape, data, leaf):
    x, expected = leaf(counting(shape)), np.zeros(shape)
    parts, seeds = [], []
    for index in data.draw(indices(shape)), data.draw(indices(shape)):
        parts.append(x[index])
        seeds.append(T(1 + counting(parts[-1].shape)))
        expected[index] += seeds[-1].numpy()
    gs.autograd.backward(parts, seeds)
    assert_array_equal(x.grad.numpy(), expected, strict=True)


def test_negative_steps_compose():
    assert gs.arange(10).reshape([5, 2])[::-1][1:][::-2].tolist() == [[0, 1], [4, 5]]


def test_all_integer_indices_give_a_0d_view():
    x = gs.zeros([2, 2])
    element = x[np.int8(1), T(0)]
    element += 5
    assert element.shape == [] and x.tolist() == [[0, 0], [5, 0]]


@pytest.mark.parametrize("index", [3, -4, 2**62])
def test_an_index_out_of_range_is_quoted(index):
    with pytest.raises(IndexError, match=str(index)):
        T([10, 20, 30])[index]


@pytest.mark.parametrize("index", [1.0, "a", T(1.0), 2**70, (0, 0), (..., ...)])
def test_what_is_no_index_is_refused(index):
    with pytest.raises(IndexError):
        T([10, 20, 30])[index]


def test_a_step_of_zero_is_refused():
    with pytest.raises(ValueError, match="zero"):
        T([1, 2])[::0]


def test_assigning_to_an_empty_slice_changes_no_value():
    x = gs.arange(4.0)
    x[3:1] = 9
    assert x.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, T, lambda values: T([[values]])])
def test_an_assigned_value_is_cast_to_the_target(wrap):
    x = gs.zeros([3], "int32")
    x[::2] = wrap([2.9, -2.9])
    assert x.dtype == "int32" and x.tolist() == [2, 0, -2]


def test_tensors_in_an_assigned_list_get_their_gradients(leaf):
    x, w = gs.zeros([2, 2]), leaf(1)
    x[:] = [[w, 2], [3, w]]
    x.backward(T([[1.0, 10], [100, 1000]]))
    assert x.tolist() == [[1, 2], [3, 1]] and w.grad.item() == 1001


def test_elements_cannot_be_deleted():
    with pytest.raises(TypeError, match="delete"):
        del gs.zeros([2])[0]
