"""Files can be exchanged with the `safetensors` package, in both directions."""

import io
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from stored import DTYPES, Pipe, assert_same, counting, foreign_file, saved

import gradsmith as gs


def test_a_state_dict_opens_in_the_package_under_its_keys(tmp_path):
    state = gs.nn.Sequential(gs.nn.Linear(3, 5), gs.nn.BatchNorm1D(5)).state_dict()
    gs.save(state, path := tmp_path / "model.safetensors")
    theirs = safetensors.numpy.load_file(path)
    assert theirs.keys() == state.keys()
    assert_same([theirs[key] for key in state], [each.numpy() for each in state.values()])
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata()["gradsmith_format"] == "1"


def test_the_package_sees_every_dtype_and_nested_tensors_by_their_paths():
    tensors = {dtype: counting(dtype, 3, 1) for dtype in DTYPES}
    theirs = dict(safetensors.deserialize(saved({"all": [tensors], "step": 3})))
    types = ["BOOL", "I8", "U8", "I16", "I32", "I64", "F8_E4M3", "F8_E5M2", "F16", "BF16", "F32"]
    assert theirs == {
        f"all.0.{dtype}": {"dtype": code, "shape": [3, 1], "data": tensor.numpy().tobytes()}
        for (dtype, tensor), code in zip(tensors.items(), [*types, "F64"], strict=True)
    }


def test_the_packages_files_open_here(tmp_path):
    arrays = {dtype: counting(dtype, 2, 3).numpy() for dtype in DTYPES if "float8" not in dtype}
    arrays |= {"0-d": np.array(1.5), "empty": np.zeros((0, 4), "f4"), 'é "quoted"': np.ones(1)}
    safetensors.numpy.save_file(arrays, path := tmp_path / "theirs.pdparams", {"by": "them"})
    for source in (path, Pipe(path.read_bytes())):
        loaded = gs.load(source)
        assert loaded.keys() == arrays.keys()
        assert_same([loaded[key].numpy() for key in arrays], list(arrays.values()))


def test_a_type_that_tensors_lack_stops_only_its_own_tensor():
    arrays = {"ids": np.array([2**32 - 1], "u4"), "z": np.ones(1, "c8"), "w": np.ones(1, "f4")}
    data = safetensors.numpy.save(arrays)
    with pytest.raises(TypeError, match=r"'ids' is uint32.*return_numpy"):
        gs.load(io.BytesIO(data), keys=["ids"])
    with pytest.raises(TypeError, match=r"'z' is complex64.*return_numpy"):
        gs.load(io.BytesIO(data), keys=["z"])
    loaded = gs.load(io.BytesIO(data), keys=["ids", "w"], return_numpy=True)
    assert_same(loaded, {"ids": arrays["ids"], "w": arrays["w"]})


@pytest.mark.parametrize(
    ("stored", "data", "dtype", "values"),
    [
        ("C64", struct.pack("<4f", 1, -2, 0.5, 0), "complex64", [1 - 2j, 0.5]),
        ("F8_E8M0", bytes([127, 130]), "float8_e8m0fnu", [1, 8]),
        ("F8_E4M3FNUZ", bytes([0x40, 0xC8]), "float8_e4m3fnuz", [1, -2]),
        ("F8_E5M2FNUZ", bytes([0x40, 0xC4]), "float8_e5m2fnuz", [1, -2]),
        ("F4", bytes([0xF1]), "float4_e2m1fn", [0.5, -6]),
    ],
)
def test_a_type_that_tensors_lack_is_read_as_an_array(stored, data, dtype, values):
    def load(shape, stream=io.BytesIO, **options):
        entry = {"dtype": stored, "shape": shape, "data_offsets": [0, len(data)]}
        return gs.load(stream(foreign_file({"x": entry}, data)), **options)["x"]

    for stream in (io.BytesIO, Pipe):
        array = load([1, 2], stream, return_numpy=True)
        assert (array.dtype.name, array.tolist()) == (dtype, [values])
    half = load([2], return_numpy=True, load_as_fp16=True)
    assert (half.dtype, half.tolist()) == ("float16" if "float" in dtype else dtype, values)
    with pytest.raises(TypeError, match=f"{dtype}.*return_numpy"):
        load([2], load_as_fp16=True)
    for shape in ([3], [2**40], [0, 2**62, 2**62]):
        with pytest.raises(ValueError, match="damaged"):
            load(shape, return_numpy=True)


def test_a_type_whose_packing_is_not_defined_is_refused():
    entry = {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}
    with pytest.raises(TypeError, match=r"'x' is of type F6_E2M3.*keys="):
        gs.load(io.BytesIO(foreign_file({"x": entry}, bytes(3))), return_numpy=True)


def test_the_package_finds_a_tied_tensor_through_the_metadata(tmp_path):
    weight = gs.arange(2.0)
    state = {"embed": weight, "head": weight, "gradsmith_format": weight}
    gs.save(state, path := tmp_path / "tied.safetensors")
    with safetensors.safe_open(path, "numpy") as file:
        assert file.get_tensor(file.metadata()["head"]).tolist() == [0, 1]
    assert_same(gs.load(path), state)


def test_any_byte_but_zero_is_true():
    entry = {"dtype": "BOOL", "shape": [3], "data_offsets": [0, 3], "unknown": [{"a": None}]}
    flags = gs.load(io.BytesIO(foreign_file({"x": entry}, b"\0\2\xff")))["x"]
    assert flags.numpy().tobytes() == b"\0\1\1"


def test_a_header_whose_length_reads_as_the_start_of_a_pickle():
    header = b'{"x":{"dtype":"I16","shape":[],"data_offsets":[0,2]}}'.ljust(0x0480)
    assert gs.load(io.BytesIO(foreign_file(header, struct.pack("<h", -5))))["x"].item() == -5


def test_safetensors_may_be_asked_for_under_paddles_suffix(tmp_path):
    gs.save({"x": gs.ones([1])}, path := tmp_path / "model.pdparams", safetensors=True)
    assert safetensors.numpy.load_file(path)["x"].tolist() == [1]
    assert gs.load(path, safetensors=True)["x"].tolist() == [1]
