"""The functions that describe a tensor, a shape or a dtype."""

import math

import numpy as np
import pytest

import gradsmith as gs


def test_sizes_come_as_tensors_on_the_place_of_the_input():
    x = gs.zeros([2, 3])
    found = [gs.shape(x), gs.rank(x), gs.numel(x), gs.is_empty(x), gs.is_empty(x[:0])]
    assert [each.tolist() for each in found] == [[2, 3], 2, 6, False, True]
    assert [each.dtype for each in found] == ["int64", "int32", "int64", "bool", "bool"]
    assert all(each.place == x.place for each in found)
    assert gs.shape(x[0, 0]).shape == [0]


def test_a_shape_tensor_serves_as_a_shape():
    sizes = gs.shape(gs.zeros([3, 2]))
    assert gs.arange(6).reshape(sizes).shape == [3, 2]
    assert gs.arange(6).reshape([sizes[1], -1]).shape == [2, 3]


def test_kinds_and_values():
    x = gs.to_tensor([1, 2])
    assert gs.is_integer(x) and not gs.is_floating_point(x) and not gs.is_integer(x > 1)
    assert gs.tolist(x[gs.newaxis]) == [[1, 2]]
    assert gs.linalg.norm(gs.to_tensor([3.0, 4.0])).item() == 5
    assert (gs.pi, gs.e, gs.inf) == (math.pi, math.e, math.inf) and math.isnan(gs.nan)


@pytest.mark.parametrize(
    "name", ["shape", "rank", "numel", "is_empty", "is_floating_point", "is_integer", "tolist"]
)
def test_a_query_refuses_what_is_no_tensor(name):
    with pytest.raises(TypeError, match=f"^{name}: takes a tensor, got list"):
        getattr(gs, name)([1])


def test_broadcast_shape():
    assert gs.broadcast_shape([2, 1, 3], [4, 1]) == [2, 4, 3]
    with pytest.raises(ValueError, match=r"^broadcast_shape: "):
        gs.broadcast_shape([2], [3])


@pytest.mark.parametrize(
    ("dtype", "largest", "eps", "tiny"),
    [
        (gs.float16, 65504, 2**-10, 2**-14),
        ("bfloat16", (2 - 2**-7) * 2**127, 2**-7, 2**-126),
        (np.float32, (2 - 2**-23) * 2**127, 2**-23, 2**-126),
        (gs.float8_e4m3fn, 448, 2**-3, 2**-6),
    ],
)
def test_the_limits_of_a_float(dtype, largest, eps, tiny):
    limits = gs.finfo(dtype)
    assert (limits.min, limits.max, limits.eps, limits.tiny) == (-largest, largest, eps, tiny)
    assert type(limits.max) is float


def test_the_limits_of_an_integer():
    limits = gs.iinfo(gs.int16)
    assert (limits.min, limits.max, limits.bits, limits.dtype) == (-32768, 32767, 16, "int16")


@pytest.mark.parametrize(
    ("query", "dtype"), [(gs.finfo, "int32"), (gs.iinfo, "bool"), (gs.iinfo, 3), (gs.finfo, "real")]
)
def test_limits_refuse_another_kind(query, dtype):
    with pytest.raises(TypeError, match="dtype"):
        query(dtype)
