"""The ops that read, write and add at indices, at sizes that several threads share."""

import numpy as np
import pytest
from array_cases import (
    DTYPES,
    INTEGERS,
    NARROW,
    RANDOMS,
    assert_same,
    assert_same_bits,
    counting,
    numpy_generator,
    random_bits,
    random_shape,
    strided_tensor,
)
from hypothesis import given, settings
from index_cases import assign_in_order, broadcastable_shape
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T

SHAPE = (53, 41, 67)
LARGE = {
    "rows": lambda rng: rng.integers(-53, 53, 101),
    "middle": lambda rng: np.s_[:, rng.integers(0, 41, (7, 9))],
    "columns": lambda rng: np.s_[..., rng.integers(0, 67, 71)],
    "apart": lambda rng: np.s_[rng.integers(0, 53, (61, 1)), ::-1, rng.integers(0, 67, 59)],
    "elements": lambda rng: tuple(rng.integers(0, size, 100_003) for size in SHAPE),
    "mask": lambda rng: rng.random(SHAPE) < 0.7,
    "inner mask": lambda rng: np.s_[1:, rng.random(SHAPE[1:]) < 0.7],
    "one large slab": lambda rng: (None, True),
}
at_large_indices = pytest.mark.parametrize("make_index", LARGE.values(), ids=LARGE)


@at_large_indices
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_large_reads_and_writes_match_numpy(make_index, dtype, layouts, rng):
    a, index = random_bits(rng, SHAPE, dtype), make_index(rng)
    places = counting(SHAPE).astype(int)[index]
    value, written = random_bits(rng, places.shape, dtype), a.copy()
    assign_in_order(written.reshape(-1), places, value)
    for x in layouts(a):
        assert_same_bits(x[index], a[index])
        x[index] = T(value)
        assert_same_bits(x, written)


@at_large_indices
def test_large_gradients_match_numpy(make_index, leaf, rng):
    index = make_index(rng)
    places = counting(SHAPE).astype(int)[index]
    x, seed = leaf(np.zeros(SHAPE)), rng.integers(1, 9, places.shape).astype(float)
    x[index].backward(T(seed))
    assert_array_equal(x.grad.numpy().ravel(), np.bincount(places.ravel(), seed.ravel(), x.size))

    target, value, origins = x.clone(), leaf(seed), np.arange(x.size)
    target[index] = value
    assign_in_order(origins, places, x.size + counting(places.shape))
    slopes = gs.grad(target, [x, value], T(1 + counting(SHAPE)))
    expected = np.bincount(origins, 1 + np.arange(x.size), x.size + value.size)
    assert_array_equal(np.concatenate([each.numpy().ravel() for each in slopes]), expected)


def small(rng, shape, dtype):
    return np.asarray(rng.integers(0, 4, shape)).astype(dtype)


def random_case(random):
    rng, dtype = numpy_generator(random), random.choice(DTYPES[1:])
    a = small(rng, (random.randint(1, 4), *random_shape(random, 3)), dtype)
    return rng, a, random.randrange(-a.ndim, a.ndim)


def random_positions(random, size, count=None):
    """As an array and as a tensor."""
    dtype = random.choice(INTEGERS)
    count = (random.randint(0, 6) if size else 0) if count is None else count
    low = 0 if dtype == "uint8" else -size
    positions = np.array([random.randrange(low, size) for _ in range(count)], dtype)
    return positions, strided_tensor(random, positions)


def assert_both_variants(random, name, a, expected, *arguments):
    """`expected` is a float64 array."""
    x, expected = strided_tensor(random, a), expected.astype(a.dtype)
    assert_same(getattr(gs, name)(x, *arguments), expected)
    assert_same_bits(x, a)
    assert getattr(x, name + "_")(*arguments) is x
    assert_same(x, expected)


@given(RANDOMS)
def test_index_select_is_take(random):
    _, a, axis = random_case(random)
    positions, index = random_positions(random, a.shape[axis])
    result = gs.index_select(strided_tensor(random, a), index, axis)
    assert_same_bits(result, np.take(a, positions, axis))


@given(RANDOMS)
def test_masked_select_broadcasts_the_tensor_and_the_mask(random):
    rng, shape = numpy_generator(random), random_shape(random)
    a = random_bits(rng, broadcastable_shape(random, shape), random.choice(DTYPES))
    mask = random_bits(rng, broadcastable_shape(random, shape), "bool")
    values, flags = np.broadcast_arrays(a, mask)
    result = gs.masked_select(strided_tensor(random, a), strided_tensor(random, mask))
    assert_same_bits(result, values[flags])


@given(RANDOMS)
def test_index_fill_replaces_slices(random):
    _, a, axis = random_case(random)
    positions, index = random_positions(random, a.shape[axis])
    expected = a.astype(float)
    np.moveaxis(expected, axis, 0)[positions] = 7
    assert_both_variants(random, "index_fill", a, expected, index, axis, 7)


@given(RANDOMS)
def test_index_add_counts_every_repeat(random):
    rng, a, axis = random_case(random)
    positions, index = random_positions(random, a.shape[axis])
    b, alpha = small(rng, np.take(a, positions, axis).shape, a.dtype), random.choice([1, 3])
    expected = a.astype(float)
    terms = alpha * np.moveaxis(b.astype(float), axis, 0)
    np.add.at(np.moveaxis(expected, axis, 0), positions, terms)
    value = strided_tensor(random, b)
    assert_both_variants(random, "index_add", a, expected, index, axis, value, alpha)


@given(random=RANDOMS, overwrite=...)
def test_scatter_keeps_the_last_row_or_the_sum(random, overwrite: bool):
    rng, a, _ = random_case(random)
    positions, index = random_positions(random, len(a))
    b, expected = small(rng, a[positions].shape, a.dtype), a.astype(float)
    expected[positions] = 0
    for position, row in zip(positions, b.astype(float), strict=True):
        expected[position] = row if overwrite else expected[position] + row
    index, updates = random.choice([index, index[:, None]]), strided_tensor(random, b)
    assert_both_variants(random, "scatter", a, expected, index, updates, overwrite)


@settings(max_examples=400)
@given(random=RANDOMS, accumulate=...)
def test_index_put_assigns_or_accumulates(random, accumulate: bool):
    rng, a, _ = random_case(random)
    sizes = a.shape[: random.randint(1, a.ndim)]
    if random.random() < 0.3 or 0 in sizes:
        arrays = [random_bits(rng, sizes, "bool")]
    else:
        arrays = [random_positions(random, size, random.choice([1, 5, 5]))[0] for size in sizes]
    places = counting(a.shape).astype(int)[tuple(arrays)]
    b, expected = small(rng, broadcastable_shape(random, places.shape), a.dtype), a.astype(float)
    terms = np.broadcast_to(b.astype(float), places.shape)
    (np.add.at if accumulate else assign_in_order)(expected.reshape(-1), places, terms)
    indices, value = [strided_tensor(random, each) for each in arrays], strided_tensor(random, b)
    assert_both_variants(random, "index_put", a, expected, indices, value, accumulate)


ADDERS = {
    "index_put_": lambda x, index, value: x.index_put_([index], value, accumulate=True),
    "index_add_": lambda x, index, value: x.index_add_(index, 0, value),
    "scatter_": lambda x, index, value: x.scatter_(index, value, overwrite=False),
}
WRITERS = {
    **ADDERS,
    "plain index_put_": lambda x, index, value: x.index_put_([index], value),
    "plain scatter_": lambda x, index, value: x.scatter_(index, value),
}


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
@pytest.mark.parametrize("dtype", NARROW)
def test_narrow_floats_accumulate_in_float32(add, dtype):
    x = gs.zeros([2, 3], dtype)
    add(x, T([1, -1] * 3072), gs.full([6144, 3], 1 / 16, dtype))
    assert x.tolist() == [[0] * 3, [384] * 3]


@pytest.mark.parametrize("dtype", NARROW)
def test_a_narrow_gradient_of_repeated_reads_accumulates_in_float32(dtype, leaf):
    x = leaf([1, 1], dtype)
    x[[1] * 6144].backward(gs.full([6144], 1 / 16, dtype))
    assert x.grad.dtype == dtype and x.grad.tolist() == [0, 384]


def test_index_add_scales_narrow_values_without_rounding_them():
    x = T([-60000], "float16")
    assert x.index_add_(T([0]), 0, T([60000], "float16"), alpha=2).tolist() == [60000]


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
def test_integers_accumulate_exactly_and_wrap(add):
    assert add(T([0]), T([0, 0]), T([2**60, 1])).tolist() == [2**60 + 1]
    assert add(T([0], "int8"), T([0, 0]), T([100, 100], "int8")).tolist() == [-56]


def test_accumulating_bools_is_logical_or():
    x = gs.index_put(T([False, True, False]), [T([0, 0, 1])], T([True, True, False]), True)
    assert x.numpy().view("uint8").tolist() == [1, 1, 0]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("dtype", ["int16", "int64", "float16", "float64"])
@pytest.mark.parametrize("step", [1, -1])
def test_an_overlapping_source_is_read_first(name, dtype, step, rng):
    a, positions = rng.integers(0, 9, (300, 7)).astype(dtype), rng.permutation(300)
    x, expected = T(a), a.copy()
    WRITERS[name](x, T(positions), x[::step])
    expected[positions] = a[::step] + (a[positions] if name in ("index_put_", "index_add_") else 0)
    assert_same_bits(x, expected)


def test_one_element_of_the_target_is_read_before_it_is_added_to():
    x = T([1.0, 10])
    assert x.index_put_([T([0, 0, 1])], x[0], accumulate=True).tolist() == [3, 11]


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize(
    ("error", "index", "value"),
    [
        (IndexError, [0, 3], [1, 1]),
        (IndexError, [0, -4], [1, 1]),
        (TypeError, [0.0, 1.0], [1, 1]),
        (ValueError, [0, 1], [1, 1, 1]),
    ],
)
def test_a_refused_write_changes_nothing(write, error, index, value):
    x = T([5, 6, 7])
    with pytest.raises(error):
        write(x, T(index), T(value))
    assert x.tolist() == [5, 6, 7] and x.inplace_version == 0


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
def test_floats_are_not_added_to_integers(add):
    with pytest.raises(TypeError, match="int64"):
        add(T([5, 6]), T([0]), T([0.5]))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, none: x.index_put_([none], T(1)),
        lambda x, none: x.index_add_(none, 0, none),
        lambda x, none: x.index_fill_(none, 0, 1),
        lambda x, none: x.scatter_(none, none),
    ],
    ids=["index_put_", "index_add_", "index_fill_", "scatter_"],
)
def test_a_write_at_no_index_leaves_the_version_alone(write):
    x = T([5, 6])
    write(x, gs.zeros([0], "int64"))
    assert x.tolist() == [5, 6] and x.inplace_version == 0


def test_index_fill_refuses_a_number_that_does_not_fit():
    with pytest.raises(ValueError, match="300"):
        T([1], "int8").index_fill_(T([0]), 0, 300)


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
def test_index_add_gives_a_float64_target_its_alpha_in_full(dtype):
    assert gs.index_add(T([0], "float64"), T([0]), 0, T([1], dtype), 0.1).tolist() == [0.1]


def test_many_float32_terms_for_one_place_add_up_accurately(leaf):
    count = 100_000
    index, terms = gs.arange(count) % 2, gs.full([count], 0.1)
    table = leaf([[0], [0], [0]], "float32")
    (gradient,) = gs.grad(table[index], table, terms[:, None])
    assert gs.bincount(index, terms).tolist() == [5000, 5000]
    assert gradient.tolist() == [[5000], [5000], [0]]
    assert gs.ones([6])[::2].index_add_(index, 0, terms).tolist() == [5001, 5001, 1]
    assert gs.scatter(gs.ones([3]), index, terms, overwrite=False).tolist() == [5000, 5000, 1]


@pytest.mark.parametrize("period", [2, 3, 4])
def test_frequent_places_of_a_large_result_add_up_accurately_beside_rare_ones(period):
    count = 60_000
    index = np.arange(count) + 2
    index[::period] = np.arange(count // period) % 2 * count if period == 2 else 1
    terms = np.float32(0.1) * np.arange(1, 5, dtype="float32").reshape(2, 1, 2).repeat(count, 1)
    expected = np.ones((2, count + 2, 2))
    np.add.at(expected, (slice(None), index), terms.astype("float64"))
    target = gs.ones([2, count + 2, 4])[..., ::2]
    result = target.index_add_(T(index), 1, T(terms))
    np.testing.assert_allclose(result.numpy(), expected, 2e-7)
