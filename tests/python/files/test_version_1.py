"""Every build must open these files, which format version 1 wrote. Never write them again."""

import gzip
import io
import math
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from stored import assert_same

import gradsmith as gs

FIXTURES = Path(__file__).parent / "fixtures"


def test_tensors_of_every_dtype():
    dtypes = ["bool", "int8", "uint8", "int16", "int32", "int64", "float8_e4m3fn", "float8_e5m2"]
    dtypes += ["float16", "bfloat16", "float32", "float64"]
    expected = {dtype: gs.to_tensor([[0, 1, 2], [3, 4, 6]]).astype(dtype) for dtype in dtypes}
    expected |= {"0-d": gs.to_tensor(-2.5), "empty": gs.zeros([2, 0])}
    assert_same(gs.load(FIXTURES / "v1_dtypes.safetensors"), expected)


def test_nesting_and_every_kind_of_value():
    loaded = gs.load(FIXTURES / "v1_nested.safetensors")
    weight = gs.nn.Parameter([[1.5, -2.0]])
    assert_same(
        loaded,
        {
            "model": OrderedDict([("a.weight", weight), ("b.weight", weight)]),
            7: (None, True, -3, -(2**70), 0.1, math.inf, math.nan, "é", b"\0\xff", 1 - 2j),
            (1, "key"): [{1}, frozenset({2}), gs.bfloat16, np.float32(0.5)],
            "array": np.array([2**32 - 1], "uint32"),
            "rng": [{"seed": 2**64 - 1, "position": 5}],
        },
    )
    first, second = loaded["model"].values()
    assert first is second and first.name == "linear_0.w_0" and not first.stop_gradient


def test_the_checksum_of_a_tensor_of_several_blocks():
    data = gzip.decompress((FIXTURES / "v1_blocks.safetensors.gz").read_bytes())
    assert_same(gs.load(io.BytesIO(data))["x"].numpy(), np.arange(600_000, dtype="i4") // 100_000)
    with pytest.raises(ValueError, match="checksum"):
        gs.load(io.BytesIO(data[:-1] + b"\1"))
