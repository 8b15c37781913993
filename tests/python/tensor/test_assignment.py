"""Assigning with every index form and every kind of value, against NumPy."""

import numpy as np
import pytest
from array_cases import (
    DTYPES,
    RANDOMS,
    assert_same_bits,
    counting,
    numpy_generator,
    random_layout,
    random_shape,
    strided_array,
    strided_tensor,
)
from hypothesis import given, note, settings
from index_cases import any_index, assign_in_order, broadcastable_shape, valid_index
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T

PATHS = {"basic": slice(None, None, 2), "list": [0, 2], "mask": np.array([True, False, True])}
on_every_path = pytest.mark.parametrize("index", PATHS.values(), ids=PATHS)


def spell_value(random, array):
    array = array.reshape((1,) * random.choice([0, 0, 0, 1, 2]) + array.shape)
    form = random.choice(["python", "parts", "array", "tensor"])
    if form == "tensor":
        return strided_tensor(random, array)
    if form == "array" or not array.size:
        return strided_array(random, array)
    if form == "parts":
        return [random.choice([T, np.array])(each) for each in array] if array.ndim else array[()]
    return array.tolist()


@settings(max_examples=2500)
@given(RANDOMS)
def test_any_assignment_writes_or_fails_as_in_numpy(random):
    shape, rng = random_shape(random, 5), numpy_generator(random)
    stored, view = random_layout(random, shape)
    a = np.asarray(rng.integers(0, 8, stored)).astype(random.choice(DTYPES))
    index = any_index(random, shape, sloppy=random.random() < 0.3)
    note(f"{shape} {index}")
    base = T(a)
    try:
        places = index.of(view(counting(stored).astype(int)))
    except IndexError:
        with pytest.raises(IndexError, match="setitem"):
            view(base)[index.ours] = random.choice([1, T(1)])
        written = False
    else:
        numbers = rng.integers(0, 60, broadcastable_shape(random, places.shape)) / 4
        b = np.asarray(numbers).astype(random.choice(DTYPES))
        view(base)[index.ours] = spell_value(random, b)
        assign_in_order(a.reshape(-1), places, b.astype(float).astype(a.dtype))
        written = places.size > 0
    assert_same_bits(base, a)
    assert base.inplace_version == written


@settings(max_examples=500)
@given(RANDOMS)
def test_a_value_that_does_not_broadcast_changes_nothing(random):
    a = counting(random_shape(random))
    x, index = T(a), valid_index(random, a.shape)
    wrong = [1, *index.of(a).shape]
    wrong[random.randrange(len(wrong))] += 2
    with pytest.raises(ValueError, match="setitem"):
        x[index.ours] = random.choice([np.array, T])(np.ones(wrong))
    assert_same_bits(x, a)
    assert x.inplace_version == 0


@settings(max_examples=800)
@given(random=RANDOMS)
def test_only_surviving_values_get_first_and_second_derivatives(random, leaf):
    shape, rng = random_shape(random), numpy_generator(random)
    stored, view = random_layout(random, shape)
    index = valid_index(random, shape)
    note(f"{shape} {index}")
    places = index.of(view(counting(stored).astype(int)))
    given_shape = broadcastable_shape(random, places.shape)
    x = leaf(rng.integers(-4, 5, stored))
    dtype = random.choice(["float32", "float64"])
    value = leaf(rng.integers(-4, 5, (1,) * random.choice([0, 0, 2]) + given_shape), dtype)

    # Each element of the result comes from one element of the two inputs, laid end to end.
    origins = np.arange(x.size)
    assign_in_order(origins, places, x.size + counting(given_shape))
    weights = rng.integers(1, 9, stored)
    totals = np.bincount(origins, np.ravel(weights), x.size + value.size)

    def joined(tensors):
        return np.concatenate([each.numpy().ravel() for each in tensors])

    target = x.clone()
    view(target)[index.ours] = value
    total = (target**2 * T(weights)).sum()
    for create_graph in False, True:
        slopes = gs.grad(total, [x, value], retain_graph=True, create_graph=create_graph)
        assert [(each.shape, each.dtype) for each in slopes] == [
            (each.shape, each.dtype) for each in (x, value)
        ]
        assert_array_equal(joined(slopes), 2 * totals * joined([x, value]))
    directions = [T(rng.integers(-4, 5, each.shape), each.dtype) for each in slopes]
    curvatures = gs.grad(slopes, [x, value], directions)
    assert_array_equal(joined(curvatures), 2 * totals * joined(directions))


@settings(max_examples=500)
@given(RANDOMS)
def test_a_value_from_the_target_itself_is_read_first(random):
    a = counting((4, 4, 4))
    x, index = T(a), valid_index(random, a.shape)
    places = index.of(a.astype(int))
    if places.size > a.size or not places.size:
        places, index = a.astype(int), None
    start, step = random.randint(0, a.size - places.size), random.choice([1, -1])

    def window(values):
        return values.reshape([-1])[start : start + places.size][::step].reshape(places.shape)

    x[index.ours if index else [0, 1, 2, 3]] = window(x)
    assign_in_order(a.reshape(-1), places, window(a).copy())
    assert_same_bits(x, a)


@settings(max_examples=300)
@given(RANDOMS)
def test_augmented_assignment_counts_a_repeated_index_once(random):
    a = counting(random_shape(random))
    x, index = T(a), valid_index(random, a.shape)
    x[index.ours] += 100
    a[index.numpys] += 100
    assert_same_bits(x, a)


def test_the_target_may_be_its_own_index():
    x, flags = T([1, 2, 3, 0]), T([True, False, True, True])
    x[x] = T([7, 8, 9, 6])
    flags[flags[::-1]] = T([False, True, False])
    assert x.tolist() == [6, 7, 8, 9] and flags.tolist() == [False, True, True, False]


def test_a_mask_on_the_target_s_memory_is_read_first():
    a = np.array([1, 0, 1, 0], "uint8")
    gs.from_numpy(a)[::-1][gs.from_numpy(a.view(bool))] = 1
    assert a.tolist() == [1, 1, 1, 1]


def test_columns_send_their_gradients_to_the_value(leaf):
    value, buffer = leaf(np.ones((2, 2))), gs.zeros([2, 3])
    buffer[:, [2, 0]] = value
    (buffer * T([[1.0, 2, 3], [4, 5, 6]])).sum().backward()
    assert value.grad.tolist() == [[3, 1], [6, 4]]


@on_every_path
@pytest.mark.parametrize("level", ["O0", "O1", "O2"])
def test_the_value_is_cast_to_the_target_at_every_amp_level(index, level):
    whole, wide = gs.zeros([3], "int32"), gs.zeros([3])
    with gs.amp.auto_cast(level=level, dtype="bfloat16"):
        whole[index] = T([2.9, -2.9])
        wide[index] = T([257.0, 1025])
    assert whole.dtype == "int32" and whole.tolist() == [2, 0, -2]
    assert wide.dtype == "float32" and wide.tolist() == [257, 0, 1025]


@on_every_path
@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (0.1, "float64"),
        (2**63 - 1, "int64"),
        (np.uint64(2**62 + 1), "int64"),
        (np.int8(-3), "int8"),
    ],
)
def test_a_number_arrives_in_full(value, dtype, index):
    for wrap in lambda each: each, lambda each: [each, each], np.array:
        x = gs.zeros([3], dtype)
        x[index] = wrap(value)
        assert x.tolist() == [value, 0, value]


@on_every_path
def test_an_unsigned_array_beyond_int64_reaches_a_float_target(index):
    x = gs.zeros([3], "float64")
    x[index] = np.array([2**63, 1], "uint64")
    assert x.tolist() == [2.0**63, 0, 1]


@on_every_path
@pytest.mark.parametrize("value", [0.5, -1, float("nan"), [2, 0.1], T([256, 512])], ids=str)
def test_any_value_but_zero_is_true(value, index):
    x = gs.zeros([3], "bool")
    x[index] = value
    assert x.numpy().view("uint8").tolist() == [1, 0, 1]


@on_every_path
@pytest.mark.parametrize(
    ("value", "error"),
    [
        (300, ValueError),
        (np.int64(300), ValueError),
        (300.0, ValueError),
        (float("nan"), ValueError),
        (2**70, ValueError),
        ([1, 300], ValueError),
        ([1, np.int64(300)], ValueError),
        ([[1], [2, 3]], ValueError),
        (None, TypeError),
        ("1", TypeError),
        (1j, TypeError),
        (np.ones(2, complex), TypeError),
    ],
    ids=repr,
)
def test_a_bad_value_changes_nothing(value, error, index):
    x = T([5, 6, 7], "int8")
    with pytest.raises(error, match="setitem"):
        x[index] = value
    assert x.tolist() == [5, 6, 7] and x.inplace_version == 0


def test_a_bad_last_index_leaves_values_and_history_alone(leaf):
    x = leaf([0, 0, 0])
    h = x.exp()
    with pytest.raises(IndexError, match="3"):
        h[[0, 1, 3]] = leaf(5)
    h.backward()
    assert h.tolist() == x.grad.tolist() == [1, 1, 1] and h.inplace_version == 0


@pytest.mark.parametrize("index", [slice(0), [], False, [False, False]], ids=repr)
def test_a_write_to_no_element_makes_nothing_stale(index, leaf):
    x, value = leaf([0, 0]), leaf(5)
    h = x.exp()
    h[index] = value
    h.backward()
    assert x.grad.tolist() == [1, 1] and value.grad.item() == 0


@on_every_path
def test_a_leaf_and_an_expanded_tensor_are_refused(index, leaf):
    x, one = leaf([1, 2, 3]), T([1.0])
    with pytest.raises(RuntimeError, match="leaf"):
        x[index] = 0
    with pytest.raises(ValueError, match="overlaps itself"):
        one.expand([3])[index] = 0
    assert x.tolist() == [1, 2, 3] and one.tolist() == [1]


@on_every_path
def test_tensors_in_a_list_get_their_gradients(index, leaf):
    x, w = gs.zeros([3]), leaf(1)
    x[index] = [w, w * 2]
    x.backward(T([1.0, 10, 100]))
    assert w.grad.item() == 201
