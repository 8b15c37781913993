"""In-place writes: what they return, overlap, and that a refused one changes nothing."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import to_tensor as T

WRITES = {
    "method": lambda x: x.relu_(),
    "function": lambda x: F.relu_(x),
    "keyword": lambda x: gs.add_(y=1, x=x),
    "operator": lambda x: operator.imul(x, 2),
    "composite": lambda x: x.softmax_(),
    "copy": lambda x: x.copy_(T(1)),
    "fill": lambda x: x.fill_(1),
    "zero": lambda x: x.zero_(),
    "second argument": lambda x: gs.where_(T([True, False]), x, 0),
    "assignment": lambda x: operator.setitem(x, 0, 1) or x,
    "list assignment": lambda x: operator.setitem(x, ..., [1, 2]) or x,
    "set_value": lambda x: x.set_value(np.ones(2, "float32")) or x,
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("constant", [True, False])
def test_a_write_returns_its_target_and_bumps_the_version_once(write, constant):
    x = T([-1.0, 2.0], stop_gradient=constant).clone()
    assert write(x) is x
    assert x.inplace_version == 1 and x.stop_gradient == constant


@pytest.mark.parametrize("size", [2, 200])
def test_adding_the_transpose_reads_the_old_values(size, rng):
    a = rng.normal(size=(size, size))
    x = T(a)
    assert_array_equal(x.add_(x.T).numpy(), a + a.T)


def test_a_shifted_assignment_reads_the_old_values():
    x = T([3, 1, 4, 1, 5, 9])
    x[1:] = x[:-1]
    assert x.tolist() == [3, 3, 1, 4, 1, 5]


@st.composite
def windows(draw, length):
    step = draw(st.sampled_from([1, -1, 2, -3]))
    span = (length - 1) * abs(step) + 1
    start = draw(st.integers(0, 40))
    return lambda values: values[start : start + span][::step]


@given(st.data(), st.sampled_from([1, 9, 700]), st.sampled_from(["float32", "int32"]))
def test_an_overlapping_source_is_as_if_copied_first(data, length, dtype):
    target = data.draw(windows(length))
    source = data.draw(windows(length) | windows(1))
    for write, model in [(gs.Tensor.subtract_, np.subtract), (gs.Tensor.copy_, lambda _, b: b)]:
        a = np.arange(2200, dtype=dtype)
        x = T(a)
        write(target(x), source(x))
        target(a)[:] = model(target(a), source(a).copy())
        assert np.array_equal(x.numpy(), a)


REFUSED = {
    "overlaps itself": (ValueError, lambda x: x[:1].expand([3]).add_(T([1, 1, 1]))),
    "assigned overlap": (ValueError, lambda x: operator.setitem(x.expand([2, 3]), ..., 1)),
    "grows": (ValueError, lambda x: x.add_(gs.ones([2, 3], "int8"))),
    "gains an axis": (ValueError, lambda x: x.add_(gs.ones([1, 3], "int8"))),
    "float result": (TypeError, lambda x: x.add_(0.5)),
    "true division": (TypeError, lambda x: operator.itruediv(x, 2)),
    "float function": (TypeError, lambda x: x.sqrt_()),
    "zero divisor": (ZeroDivisionError, lambda x: x.floor_divide_(T([2, 2, 0]))),
    "negative power": (ValueError, lambda x: x.pow_(T([2, 2, -1]))),
    "too large": (ValueError, lambda x: operator.setitem(x, ..., [1, 2, 300])),
    "wrong length": (ValueError, lambda x: operator.setitem(x, ..., [1, 2])),
    "no number": (TypeError, lambda x: operator.setitem(x, ..., [1, 2, None])),
    "set_value shape": (ValueError, lambda x: x.set_value(np.ones(1, "int8"))),
    "set_value dtype": (TypeError, lambda x: x.set_value(np.ones(3, "int64"))),
    "set_value list": (TypeError, lambda x: x.set_value([1, 2, 3])),
}


@pytest.mark.parametrize(("error", "write"), REFUSED.values(), ids=REFUSED)
def test_a_refused_write_changes_nothing(error, write):
    x = T([5, 6, 7], "int8")
    with pytest.raises(error):
        write(x)
    assert (x.tolist(), x.dtype, x.inplace_version) == ([5, 6, 7], "int8", 0)


def test_the_target_cannot_be_an_array():
    with pytest.raises(TypeError, match="must be a tensor"):
        gs.add_(np.ones(2), 1)


def test_there_are_80_in_place_variants_without_counting_aliases():
    variants = [name for name in gs.op_names() if gs.op_info(name)["targets"]]
    assert len(variants) >= 80 and all(name.endswith("_") for name in variants)
    wanted = ["fill_", "zero_", "copy_", "masked_fill_", "scatter_", "index_put_", "index_add_"]
    assert set(wanted) <= set(variants) & set(dir(gs.Tensor))


@pytest.mark.parametrize("select", [lambda x: x, lambda x: x.T, lambda x: x[::-1]])
@pytest.mark.parametrize("size", [2, 150])
def test_a_matrix_product_in_place_reads_the_old_values(select, size, rng):
    a = rng.integers(-3, 4, (size, size)).astype(float)
    x = original = T(a)
    view = x[0]
    x @= select(x)
    assert x is original and x.inplace_version == 1
    assert_array_equal(x.numpy(), a @ select(a))
    assert_array_equal(view.numpy(), (a @ select(a))[0])


@pytest.mark.parametrize("shape", [[3, 2], [2, 3, 3], [3], [2, 2]])
def test_a_matrix_product_of_another_shape_is_refused_in_place(shape):
    x = gs.ones([3, 3])
    with pytest.raises(ValueError, match="matmul_"):
        x @= gs.ones(shape)
    assert x.tolist() == [[1] * 3] * 3 and x.inplace_version == 0
