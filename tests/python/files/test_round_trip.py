"""What `save` stores, `load` gives back."""

import collections
import gzip
import io
import os
import threading
import urllib.parse

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stored import DTYPES, Metered, Pipe, assert_same, counting, header_of, plain_values, saved

import gradsmith as gs
from gradsmith._files import structure
from gradsmith._files.checkpoint import write_checkpoint

SUFFIXES = [".gs", ".pdparams"]


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"file{request.param}"


def layouts(dtype):
    x = counting(dtype, 3, 4, 5)
    views = [x, x.transpose([2, 0, 1]), x[::-1, 1:, ::2], x[1], x[0, 0, 1], x[:, :0]]
    return [*views, x[:1, :, 2:3].expand([2, 4, 3])]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout_comes_back(path, dtype):
    if "float8" in dtype and path.suffix == ".pdparams":
        with pytest.raises(TypeError, match=r"obj\[0\].*float8.*lose its type"):
            gs.save(layouts(dtype), path)
        return
    gs.save(layouts(dtype), path)
    assert_same(gs.load(path), layouts(dtype))
    assert_same(gs.load(path, return_numpy=True), [each.numpy() for each in layouts(dtype)])


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if "float" in dtype])
def test_every_bit_pattern_of_a_float_is_kept(rng, dtype):
    bits = np.concatenate([np.arange(256, dtype="u1"), rng.integers(0, 256, 1 << 16, dtype="u1")])
    array = bits.view(counting(dtype, 1).numpy().dtype)
    assert gs.load(io.BytesIO(saved(gs.to_tensor(array)))).numpy().tobytes() == bits.tobytes()


def test_a_strided_tensor_of_several_pieces_comes_back(path):
    array = np.arange(7 * 301 * 1013, dtype="int32").reshape(7, 301, 1013)
    gs.save({"x": gs.to_tensor(array).transpose([1, 0, 2])[::-1, :, 3:]}, path)
    assert_same(gs.load(path)["x"].numpy(), array.transpose(1, 0, 2)[::-1, :, 3:])


def test_plain_values_come_back(path):
    gs.save(plain_values(), path)
    assert_same(gs.load(path), plain_values())


@pytest.mark.parametrize("obj", [None, 3, "text", [], {}, gs.bfloat16])
def test_the_object_need_not_be_a_container(obj):
    assert_same(gs.load(io.BytesIO(saved(obj))), obj)


LEAVES = st.none() | st.integers() | st.floats() | st.builds(counting, st.sampled_from(DTYPES))
KEYS = st.integers(0, 2) | st.sampled_from(["a", "a.a", "0", "a.0", "", "__metadata__", "\ud800"])


@settings(max_examples=60)
@given(
    st.recursive(
        LEAVES, lambda x: st.lists(x) | st.tuples(x, x) | st.dictionaries(KEYS, x), max_leaves=12
    )
)
def test_any_nesting_comes_back(obj):
    assert_same(gs.load(io.BytesIO(saved(obj))), obj)


def test_paths_that_spell_the_same_stay_apart_and_the_plain_key_keeps_its_name():
    obj = {"a": {"b": gs.ones([1])}, "a.b": gs.ones([2]), 1: gs.ones([3]), "1": gs.ones([4])}
    obj |= {"__metadata__": gs.ones([5]), "\ud800": gs.ones([6])}
    data = saved(obj)
    assert_same(gs.load(io.BytesIO(data)), obj)
    assert [header_of(data)[key]["shape"] for key in ("a.b", "1")] == [[2], [4]]


def test_subclasses_of_containers_come_back_as_their_bases():
    point = collections.namedtuple("Point", "x y")(1, 2)
    obj = collections.defaultdict(list, a=point)
    assert_same(gs.load(io.BytesIO(saved(obj))), {"a": (1, 2)})


def test_arrays_come_back_as_arrays():
    values = np.arange(12).reshape(3, 4)
    arrays = [values.astype(dtype) for dtype in ("f4", "u2", "u4", "u8", "?")]
    arrays += [values.T, np.array(2.5), np.zeros((0, 2)), counting("bfloat16", 3).numpy()]
    loaded = gs.load(io.BytesIO(saved(arrays)))
    assert_same(loaded, arrays)
    assert all(each.flags.writeable for each in loaded)


def test_an_array_of_foreign_byte_order_or_alignment_keeps_its_values(path):
    unaligned = np.frombuffer(b"\0" + np.array([258, -2], "<i4").tobytes(), "<i4", offset=1)
    gs.save([np.array([258, -2], ">i4"), unaligned], path)
    assert_same(gs.load(path, return_numpy=True), [np.array([258, -2], "i4")] * 2)


def test_a_tied_tensor_is_stored_once_and_stays_one(path):
    net = gs.nn.Sequential(gs.nn.Linear(100, 100), gs.nn.Linear(100, 100))
    net[1].weight = net[0].weight
    gs.save(net.state_dict(), path)
    loaded = gs.load(path)
    assert loaded["0.weight"] is loaded["1.weight"]
    assert loaded["0.bias"] is not loaded["1.bias"]
    assert path.stat().st_size < 2 * 4 * 100 * 100


def test_names_and_trainability_come_back():
    layer = gs.nn.Linear(2, 3)
    layer.bias.stop_gradient = True
    result = gs.ones([2]) @ layer.weight
    weight, bias, loaded_result, plain = gs.load(
        io.BytesIO(saved([layer.weight, layer.bias, result, gs.ones([1])]))
    )
    assert (type(weight), type(bias), type(plain)) == (gs.nn.Parameter, gs.nn.Parameter, gs.Tensor)
    assert (weight.name, bias.name) == (layer.weight.name, layer.bias.name)
    assert [t.stop_gradient for t in (weight, bias, loaded_result, plain)] == [0, 1, 0, 1]
    assert loaded_result.is_leaf
    weight.sum().backward()
    gs.optimizer.SGD(1.0, parameters=[weight]).step()
    assert_same(weight.numpy(), layer.weight.numpy() - 1)


@pytest.mark.parametrize("option", ["save_as_fp16", "load_as_fp16"])
@pytest.mark.parametrize("return_numpy", [False, True])
def test_fp16_casts_floats_only(path, rng, option, return_numpy):
    big = rng.normal(size=(1100, 1000)).astype("float32")
    obj = {"big": gs.to_tensor(big).T, "wide": gs.to_tensor([0.1], "float64"), "rate": 0.1}
    obj |= {"brain": counting("bfloat16", 3), "ids": gs.to_tensor([70001])}
    gs.save(obj, path, save_as_fp16=option == "save_as_fp16")
    loaded = gs.load(path, load_as_fp16=option == "load_as_fp16", return_numpy=return_numpy)
    assert loaded.pop("rate") == 0.1
    expected = {"big": big.T.astype("f2"), "wide": np.array([0.1], "f2")}
    expected |= {"brain": np.arange(3, dtype="f2"), "ids": np.array([70001])}
    assert_same({k: v if return_numpy else v.numpy() for k, v in loaded.items()}, expected)
    assert obj["big"].dtype == gs.float32


def test_auto_cast_and_the_default_dtype_change_nothing(path):
    x = gs.to_tensor([0.1], "float32")
    gs.set_default_dtype("float64")
    with gs.amp.auto_cast(level="O2"):
        gs.save(x, path)
        assert_same(gs.load(path), x)


def test_tensors_go_to_the_given_place_or_else_the_default(path):
    gs.save(gs.to_tensor([1.0], place="cpu"), path)
    default = gs.ones([1]).place
    assert gs.load(path).place == default
    assert gs.load(path, place="cpu").place == gs.CPUPlace()
    gs.set_device("cpu")
    assert gs.load(path, place=default).place == default


def test_keys_take_entries_and_dotted_paths(path):
    x, y = counting("int32", 2), counting("float32", 3)
    gs.save({"model": {"fc.w": x, "fc.b": y}, "list": [y, {7: x}], 5: "five"}, path)
    loaded = gs.load(path, keys=[5, "list.1.7", "model.fc.b", "model"])
    expected = {5: "five", "list.1.7": x, "model.fc.b": y, "model": {"fc.w": x, "fc.b": y}}
    assert_same(loaded, expected)
    with pytest.raises(KeyError, match=rf"{path.name}.* has no 'model.fc', 'list.2'"):
        gs.load(path, keys=["model", "model.fc", "list.2"])


def test_keys_leave_the_other_tensors_unread(path):
    gs.save({"a": gs.zeros([1 << 18]), "b": gs.ones([5000]), "c": gs.zeros([1 << 18])}, path)
    file = Metered(path.read_bytes())
    assert_same(gs.load(file, keys=["b"]), {"b": gs.ones([5000])})
    assert file.bytes_read < 30_000


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("step", [7, 1 << 20])
def test_objects_follow_one_another_in_a_stream_that_cannot_seek(suffix, step):
    first = {"small": counting("int8", 5000), "wide": counting("float64", 600), "n": 1}
    pipe = Pipe(step=step)
    pipe.name = f"pipe{suffix}"
    for obj in (first, first, ["last"]):
        gs.save(obj, pipe)
    pipe = Pipe(pipe.inner.getvalue(), step)
    assert_same(gs.load(pipe), first)
    assert_same(gs.load(pipe, keys=["wide"]), {"wide": first["wide"]})
    assert gs.load(pipe) == ["last"]
    with pytest.raises(ValueError, match="at its end"):
        gs.load(pipe)


@pytest.mark.parametrize(("opener", "mode"), [(open, "r+b"), (open, "ab"), (gzip.open, "wb")])
def test_a_file_object_is_used_from_its_position(path, opener, mode):
    obj = {"x": counting("float32", 4000)}
    path.touch()
    with opener(path, mode) as file:
        file.write(b"before")
        gs.save(obj, file)
        file.write(b"after")
    with opener(path, "rb") as file:
        assert file.read(6) == b"before"
        assert_same(gs.load(file), obj)
        assert file.read() == b"after"


def test_a_named_pipe_is_written_and_read_as_it_is(path):
    os.mkfifo(path)
    writer = threading.Thread(target=gs.save, args=({"x": gs.ones([50_000])}, path))
    writer.start()
    assert_same(gs.load(path), {"x": gs.ones([50_000])})
    writer.join()
    assert path.is_fifo()


def test_the_same_object_gives_the_same_bytes_in_any_kind_of_file(tmp_path):
    obj = {"x": counting("int16", 3), "y": counting("float64", 2)}
    gs.save(obj, pipe := Pipe())
    gs.save(obj, os.fsencode(tmp_path / "x"))
    assert saved(obj) == pipe.inner.getvalue() == (tmp_path / "x").read_bytes()


def test_a_tensor_that_changes_between_the_two_passes_is_an_error():
    x = gs.zeros([3])

    class Meddling(Pipe):
        def write(self, data):
            x.add_(1)
            return len(data)

    with pytest.raises(RuntimeError, match="'x' changed while"):
        gs.save({"x": x}, Meddling())


def test_an_object_may_be_stored_as_text(monkeypatch):
    class Quoted:
        def _stored_text(self):
            return "quoted", "a%20b"

    data = saved({"it": [Quoted()], "other": 1})
    with pytest.raises(ValueError, match="holds a 'quoted'"):
        gs.load(io.BytesIO(data))
    assert gs.load(io.BytesIO(data), keys=["other"]) == {"other": 1}
    monkeypatch.setitem(structure.TEXT_READERS, "quoted", urllib.parse.unquote)
    assert gs.load(io.BytesIO(data)) == {"it": ["a b"], "other": 1}


def test_extra_metadata_is_stored_under_the_checksum():
    write_checkpoint({}, file := io.BytesIO(), {"note": "hello"})
    assert header_of(file.getvalue())["__metadata__"]["note"] == "hello"
    with pytest.raises(ValueError, match="checksum"):
        gs.load(io.BytesIO(file.getvalue().replace(b"hello", b"jello")))
    for key in ("gradsmith_format", "gradsmith_structure"):
        with pytest.raises(ValueError, match="reserved"):
            write_checkpoint({}, io.BytesIO(), {key: ""})


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda p: gs.save(p, {}), TypeError, "path or a file, got dict"),
        (lambda p: gs.save({}, io.StringIO()), TypeError, "binary mode"),
        (lambda p: gs.save({}, p, 5), ValueError, "'protocol'"),
        (lambda p: gs.save({}, p, save_as_fp16="no"), TypeError, "'save_as_fp16'"),
        (lambda p: gs.save({}, f"{p}/"), ValueError, "no file name"),
        (lambda p: gs.save({}, p.parent), IsADirectoryError, "directory"),
        (lambda p: gs.load(3), TypeError, "path or a file, got int"),
        (lambda p: gs.load(p.with_name("absent")), FileNotFoundError, "absent"),
        (lambda p: gs.load(p, keys="a"), TypeError, "'keys' must be a list"),
        (lambda p: gs.load(p, names=["a"]), ValueError, "'names' is for .pdiparams"),
        (lambda p: gs.load(p, place="moon"), ValueError, "no place 'moon'"),
        (lambda p: gs.load(p, place="cpu", return_numpy=True), ValueError, "not both"),
    ],
)
def test_bad_arguments_are_refused(tmp_path, call, error, text):
    gs.save({"a": 1}, path := tmp_path / "file")
    with pytest.raises(error, match=text):
        call(path)
    assert gs.load(path) == {"a": 1}
