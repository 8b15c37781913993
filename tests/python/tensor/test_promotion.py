"""The dtype of a result with mixed operands."""

import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import to_tensor as T

WHOLE = ["bool", "int8", "uint8", "int16", "int32", "int64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
COMBINERS = [
    operator.add,
    gs.maximum,
    lambda x, y: gs.concat([x, y]),
    lambda x, y: gs.where(T(True), x, y),
]


def promoted(a, b):
    if a in WHOLE and b in WHOLE:
        return np.promote_types(a, b).name
    if {a, b} == {"float16", "bfloat16"}:
        return "float32"
    return max(a, b, key=(WHOLE + FLOATS).index)


@pytest.mark.parametrize("combine", COMBINERS)
def test_every_pair_of_dtypes_promotes_by_the_rule(combine):
    for a, b in itertools.product(WHOLE + FLOATS, repeat=2):
        assert combine(gs.ones([1], a), gs.ones([1], b)).dtype == promoted(a, b), (a, b)


@pytest.mark.parametrize("combine", [*COMBINERS, operator.matmul, operator.eq])
def test_float8_asks_for_a_cast(combine):
    for a, b in itertools.product(FLOAT8, ["int32", "float32", *FLOAT8]):
        if a != b:
            with pytest.raises(TypeError, match="cast"):
                combine(gs.ones([1], a), gs.ones([1], b))


def test_an_integer_with_a_float_keeps_the_fraction():
    assert (T([3, 5]) * T([0.5, 0.5])).tolist() == [1.5, 2.5]
    assert (T([[3, 5]]) @ T([0.5, 0.25])).tolist() == [2.75]
    assert (T([3, 5]) / T([2, 2])).tolist() == [1.5, 2.5]


def test_a_0d_tensor_promotes_like_any_other():
    assert (gs.ones([2]) + T(1, "float64")).dtype == "float64"


@pytest.mark.parametrize("dtype", WHOLE[1:] + FLOATS + FLOAT8)
def test_a_number_takes_the_dtype_of_the_tensor_within_its_kind(dtype):
    x = gs.ones([1], dtype)
    for number in (True, 2, np.int64(2)):
        assert (x * number).dtype == (number * x).dtype == dtype
    for number in (2.0, np.float64(2), np.float16(2)):
        assert (x * number).dtype == (number * x).dtype == ("float32" if dtype in WHOLE else dtype)


def test_a_number_keeps_its_precision_on_the_way():
    assert (T(1, "float64") * 0.1).item() == 0.1
    assert (T(1) + 2**62).item() == 2**62 + 1
    assert (T(2.0**-10, "float16") * 2.0**20).item() == 1024
    assert (T(2**24 + 1) == 2**24).item() is False


@pytest.mark.parametrize("dtype", FLOATS + FLOAT8)
def test_a_stored_number_equals_that_number(dtype):
    assert (gs.full([1], 0.1, dtype) == 0.1).item()


def test_comparing_with_a_number_out_of_range_does_not_wrap():
    assert (T([44, 255], "uint8") == 300).tolist() == [False, False]
    assert (T([44, 255], "uint8") > -1).tolist() == [True, True]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + 300,
        lambda x: x * -1,
        lambda x: x.add_(300),
        lambda x: x.clip(min=300),
        lambda x: x.masked_fill(x > 0, 300),
        lambda x: x.fill_(300),
        lambda x: gs.full_like(x, 300),
        lambda x: x + 2**64,
    ],
)
def test_an_int_that_does_not_fit_the_dtype_is_refused(call):
    with pytest.raises(ValueError, match="fit"):
        call(T([1], "uint8"))


def test_an_array_operand_is_a_tensor_on_either_side(leaf):
    x = leaf([1, 2], "float32")
    y = np.array([3.0, 4.0]) * x - np.ones(2)
    assert isinstance(y, gs.Tensor) and y.dtype == "float64"
    y.backward()
    assert_array_equal(x.grad.numpy(), np.array([3, 4], "float32"), strict=True)


def test_an_in_place_op_keeps_its_dtype():
    wide, narrow = T([0.1], "float64"), T([1.0])
    assert wide.add_(narrow).dtype == "float64" and wide.item() == 1.1
    assert narrow.add_(wide).dtype == "float32" and narrow.item() == np.float32(2.1)


def test_the_default_dtype_serves_floats_creation_and_division():
    gs.set_default_dtype(gs.float64)
    made = [T(1.0), gs.ones([1]), gs.rand([1]), gs.eye(1), gs.arange(2.0), T(1) / 3, T(2).sqrt()]
    assert {each.dtype.name for each in made} == {gs.get_default_dtype()} == {"float64"}
    with pytest.raises(TypeError, match="int32"):
        gs.set_default_dtype("int32")
