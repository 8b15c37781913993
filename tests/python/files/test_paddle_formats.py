"""Paddle's formats, against Python's pickler and files that Paddle 3.3.1 wrote."""

import argparse
import collections
import datetime
import http
import io
import pickle
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from stored import Pipe, assert_same, counting, plain_values, with_each_bit_flipped

import gradsmith as gs

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = "StructuredToParameterName@@"
# The fixtures are of a Linear(2, 3) with these values, after one step of Adam at a rate of 0.
WEIGHT = np.arange(6, dtype="f4").reshape(2, 3)
BIAS = np.array([-1, 0, 1], "f4")


def load(obj, protocol=4, **options):
    return gs.load(io.BytesIO(pickle.dumps(obj, protocol)), **options)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_of_every_protocol_are_read(rng, protocol):
    arrays = {"small": WEIGHT, "0-d": np.array(True), "empty": np.zeros((2, 0), "i8")}
    arrays |= {"large": rng.normal(size=(400_000 if protocol == 2 else 2000, 1))}
    arrays |= {"columns": np.asfortranarray(WEIGHT), "swapped": WEIGHT.astype(">f8")}
    data = pickle.dumps({"arrays": arrays, "values": plain_values()}, protocol)
    expected = arrays | {"swapped": WEIGHT.astype("f8")}
    for source in (io.BytesIO(data), Pipe(data)):
        loaded = gs.load(source)
        assert_same({key: value.numpy() for key, value in loaded["arrays"].items()}, expected)
        assert_same(loaded["values"], plain_values())


@pytest.mark.parametrize("dtype", ["<f4", ">i2", "?"])
@pytest.mark.parametrize("axes", [(1, 0, 2), (1, 2, 0), (2, 0, 1)])
@pytest.mark.parametrize("length", [4, 1000])
def test_an_array_with_permuted_axes_is_read_from_protocol_5(dtype, axes, length):
    array = (np.arange(6 * length) % 7).astype(dtype).reshape(2, 3, length).transpose(axes)
    assert load({"x": array}, 5)["x"].tolist() == array.tolist()


@pytest.mark.parametrize("protocol", [2, 5])
def test_complex_numbers_stay_arrays(protocol):
    z = WEIGHT * np.complex64(1 - 2j)
    state = {"z": z, "swapped": z.T.astype(">c16"), "number": z[1, 1], "w": BIAS}
    expected = state | {"swapped": z.T.astype("c16"), "w": gs.to_tensor(BIAS)}
    assert_same(load(state, protocol), expected)


def looped():
    (items := []).append(both := (items, argparse.Namespace()))
    return both


NOT_DATA = {
    "Namespace": argparse.Namespace(lr=0.1, weight=WEIGHT),
    "Path": Path("runs"),
    "datetime": datetime.date(2020, 1, 1),
    "defaultdict": collections.defaultdict(list, a=[1]),
    "deque": collections.deque([1, 2]),
    "HTTPStatus": {(1, http.HTTPStatus.OK): 1},
    "print": [{print}],
    "type 'U1'": np.array(["a"]),
    "type 'O8'": ("name", np.array([None])),
    "type 'M8'": np.datetime64("2020"),
    "bfloat16": np.ones(1, ml_dtypes.bfloat16),
    "MaskedArray|_mareconstruct": np.ma.array([1]),
    "_pickle": np.random.default_rng(0),
    "holds a type": np.ndarray,
    "contains itself": looped(),
}


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("named", NOT_DATA)
def test_an_entry_that_is_not_data_raises_only_if_it_is_asked_for(named, protocol):
    state = {"args": NOT_DATA[named], "model": {"w": ("w_0", WEIGHT)}, "step": 3}
    loaded = load(state, protocol, keys=["model", "step"])
    assert_same(loaded, {"model": {"w": gs.to_tensor(WEIGHT)}, "step": 3})
    for keys in (None, ["args"]):
        with pytest.raises(ValueError, match=f"({named}).*keys="):
            load(state, protocol, keys=keys)


def test_a_path_into_an_object_says_why_it_cannot_be_read():
    with pytest.raises(ValueError, match=r"argparse\.Namespace"):
        load({"args": argparse.Namespace(lr=0.1)}, keys=["args.lr"])


def test_a_state_dict_may_have_attributes():
    state = collections.OrderedDict(w=WEIGHT)
    state._metadata = {"version": 1}
    assert_same(load(state, return_numpy=True), state)


def test_arrays_become_tensors_where_paddle_makes_them_so():
    with_table = load({"w": WEIGHT, "other": BIAS, NAMES: {"w": "linear_0.w_0"}})
    assert_same(with_table, {"w": gs.to_tensor(WEIGHT), "other": BIAS})
    with_pairs = load([("linear_0.w_0", WEIGHT), BIAS])
    assert_same(with_pairs, [gs.to_tensor(WEIGHT), BIAS])
    assert with_table["w"].name == with_pairs[0].name == "linear_0.w_0"
    assert_same(load([WEIGHT]), [gs.to_tensor(WEIGHT)])


def test_uint16_is_bfloat16():
    loaded = load({"w": np.array([0x3FC0, 0xC000], "u2")})["w"]
    assert (loaded.dtype, loaded.tolist()) == (gs.bfloat16, [1.5, -2.0])


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_slices_of_a_large_array_are_joined(protocol):
    flat = np.arange(6000, dtype="f4")
    state = {NAMES: {"w": "big"}, "w@@.0": flat[:4000], "w@@.1": flat[4000:]}
    state["UnpackBigParamInfor@@"] = {"w": {"OriginShape": (2, 3000), "slices": ["w@@.0", "w@@.1"]}}
    assert_same(load(state, protocol), {"w": gs.to_tensor(flat.reshape(2, 3000))})
    del state["w@@.1"]
    with pytest.raises(ValueError, match="slice of a large array is missing"):
        load(state, protocol)


def test_pythons_unpickler_reads_what_is_written(tmp_path):
    layer, path = gs.nn.Linear(2, 3), tmp_path / "x.pdopt"
    weight, name = layer.weight.numpy(), layer.weight.name
    gs.save({"w": layer.weight, "b": counting("bfloat16", 2), "values": plain_values()}, path)
    flat = pickle.loads(path.read_bytes())
    assert flat.pop(NAMES)["w"] == name
    assert_same(flat, {"w": weight, "b": np.array([0, 0x3F80], "u2"), "values": plain_values()})
    gs.save({"w": layer.weight, "inner": {"w": layer.weight}}, path)
    nested = pickle.loads(path.read_bytes())
    assert_same(nested, {"w": (name, weight), "inner": {"w": (name, weight)}})


def test_the_name_table_is_kept_on_request_and_may_be_saved_again(tmp_path):
    state = gs.load(FIXTURES / "linear.pdparams", keep_name_table=True)
    assert state[NAMES] == {"weight": "linear_0.w_0", "bias": "linear_0.b_0"}
    gs.save(state, tmp_path / "again.pdparams")
    assert_same(gs.load(tmp_path / "again.pdparams", keep_name_table=True), state)


@pytest.mark.parametrize(
    ("value", "text"),
    [(np.ones(1, "u2"), "would lose its type"), (("name", BIAS), "takes for a tensor")],
)
def test_what_would_come_back_as_something_else_is_refused(tmp_path, value, text):
    with pytest.raises(TypeError, match=text):
        gs.save([value], tmp_path / "x.pdparams")


def test_paddles_own_files_restore_a_layer_and_its_optimizer():
    layer = gs.nn.Linear(2, 3, gs.ParamAttr("linear_0.w_0"), gs.ParamAttr("linear_0.b_0"))
    schedule = gs.optimizer.lr.StepDecay(0.0, 2)
    optimizer = gs.optimizer.Adam(schedule, parameters=layer.parameters())
    assert layer.set_state_dict(gs.load(FIXTURES / "linear.pdparams")) == ([], [])
    optimizer.set_state_dict(gs.load(FIXTURES / "linear.pdopt"))
    assert_same([layer.weight.numpy(), layer.bias.numpy()], [WEIGHT, BIAS])
    # Each gradient was 1, and beta1 is 0.9.
    moment = optimizer.state_dict()["linear_0.w_0_moment1_0"].numpy()
    np.testing.assert_allclose(moment, np.full((2, 3), 0.1), rtol=1e-6)
    assert schedule.last_epoch == 1


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
def test_pdiparams_is_read_given_its_names_in_any_order(stream):
    data, names = (FIXTURES / "linear.pdiparams").read_bytes(), ["linear_0.w_0", "linear_0.b_0"]
    loaded = gs.load(stream(data), names=names)
    assert_same(loaded, {names[0]: gs.to_tensor(WEIGHT), names[1]: gs.to_tensor(BIAS)})
    assert [each.name for each in loaded.values()] == names
    half = gs.load(stream(data), names=names, keys=names[1:], load_as_fp16=True, return_numpy=True)
    assert_same(half, {names[1]: BIAS.astype("f2")})


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (None, "needs names="),
        (["a"], "goes on after the 1 tensors"),
        (["a", "b", "c"], "ends after 2 tensors, and 'names' has 3"),
        (["a", "a"], "twice"),
    ],
)
def test_pdiparams_with_the_wrong_names_is_refused(names, text):
    with pytest.raises(ValueError, match=text):
        gs.load(FIXTURES / "linear.pdiparams", names=names)


def test_a_record_with_sequence_offsets_and_a_size_of_two_bytes():
    descriptor = b"\x08\x20" + b"\x10\x81\x01"
    record = struct.pack("<IQQ16sIi", 0, 1, 16, bytes(16), 0, 5) + descriptor + b"\x38" * 129
    x = gs.load(io.BytesIO(record), names=["x"])["x"]
    assert (x.dtype, x.tolist()) == (gs.float8_e4m3fn, [1.0] * 129)


def test_a_complex_record_is_read_as_an_array():
    record = struct.pack("<IQIi4s2f", 0, 0, 0, 4, b"\x08\x17\x10\x01", 1, -2)
    assert gs.load(io.BytesIO(record), names=["z"], return_numpy=True)["z"].tolist() == [1 - 2j]


def test_damage_to_pdiparams_is_noticed_anywhere_but_in_the_elements():
    data, unnoticed = (FIXTURES / "linear.pdiparams").read_bytes(), 0
    for size in range(len(data)):
        with pytest.raises(ValueError, match="the BytesIO"):
            gs.load(io.BytesIO(data[:size]), names=["a", "b"])
    for changed in with_each_bit_flipped(data):
        try:
            gs.load(io.BytesIO(changed), names=["a", "b"])
            unnoticed += 1
        except ValueError as error:
            assert "the BytesIO" in str(error)
    assert unnoticed == 8 * (WEIGHT.nbytes + BIAS.nbytes)
