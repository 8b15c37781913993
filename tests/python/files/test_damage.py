"""A file that is damaged, too new or dangerous gives an error that names it."""

import argparse
import io
import json
import os
import pickle
import struct

import numpy as np
import pytest
from stored import Pipe, counting, foreign_file, header_of, saved, with_each_bit_flipped

import gradsmith as gs

ENTRY = {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}


def small():
    return {"w": gs.nn.Parameter([1.5, -2.0]), "on": gs.to_tensor([True]), 3: (None, 0.5)}


@pytest.fixture
def refusal(tmp_path):
    """Gives the message with which some bytes are refused, once they are in a file."""
    path = tmp_path / "bad.file"
    with open(path, "wb", buffering=0) as file:

        def message(data, **options):
            os.pwrite(file.fileno(), data, 0)
            file.truncate(len(data))
            try:
                gs.load(path, **options)
            except ValueError as error:
                assert str(error).startswith(f"load: '{path}'")
                return str(error)
            pytest.fail(f"it loads: {data!r:.2000}")

        yield message


def test_every_flipped_bit_is_noticed(refusal):
    data = saved(small())
    assert b" " in data[:-9][-7:], "the file is to have padding too"
    for changed in with_each_bit_flipped(data):
        refusal(changed)


def test_every_flipped_bit_is_noticed_in_a_stream():
    for changed in with_each_bit_flipped(saved(counting("int8", 3))):
        with pytest.raises(ValueError, match="the Pipe"):
            gs.load(Pipe(changed))


@pytest.mark.parametrize("options", [{}, {"return_numpy": True}, {"load_as_fp16": True}])
def test_a_flipped_bit_is_noticed_in_any_block_of_a_large_tensor(refusal, options):
    data = bytearray(saved({"big": gs.zeros([1_200_000])}))
    for offset in (-4_800_000, -2_000_000, -1):
        data[offset] ^= 1
        assert "'big' does not match its checksum" in refusal(data, **options)
        data[offset] ^= 1


def test_the_other_tensors_of_a_damaged_file_can_be_saved():
    data = saved({"good": gs.ones([2]), "bad": gs.ones([2])})[:-1] + b"\0"
    assert gs.load(io.BytesIO(data), keys=["good"])["good"].tolist() == [1, 1]


@pytest.mark.parametrize("name", ["file", "file.pdparams"])
def test_every_truncation_is_noticed(tmp_path, refusal, name):
    gs.save(small(), tmp_path / name)
    data = (tmp_path / name).read_bytes()
    for size in range(1, len(data)):
        assert "truncated" in refusal(data[:size])
        for stream in (Pipe, io.BytesIO):
            with pytest.raises(ValueError, match="truncated"):
                gs.load(stream(data[:size]), keys=[3])
    assert "empty" in refusal(b"")
    assert "follow" in refusal(data + b"\0")


def test_a_newer_version_says_so(refusal):
    data = saved(small()).replace(b'"gradsmith_format":"1"', b'"gradsmith_format":"2"')
    assert "format version 2, and this gradsmith reads up to 1" in refusal(data)


@pytest.mark.parametrize("key", ["header_checksum", "format", "checksums"])
def test_a_file_that_has_lost_one_of_its_marks_does_not_pass_for_a_foreign_one(refusal, key):
    header = header_of(saved({"x": gs.ones([1])}))
    del header["__metadata__"][f"gradsmith_{key}"]
    assert "checksum" in refusal(foreign_file(header, struct.pack("<f", 1)))


@pytest.mark.parametrize(
    ("header", "text"),
    [
        (b"[]", "not a JSON object"),
        (b'{"x": ', "not JSON"),
        (b'{"\xff": 1}', "not JSON"),
        (b'{"__metadata__": {}, "__metadata__": {}}', "twice"),
        (b'{"x": {"more": ' + b"[" * 1_000_000, "entry 'x'"),
        ({"__metadata__": {"a": 1}, "x": ENTRY}, "entry '__metadata__'"),
        ({"x": 1}, "entry 'x'"),
        ({"x": {"dtype": "F32", "data_offsets": [0, 4]}}, "entry 'x'"),
        ({"x": ENTRY | {"shape": [-1]}}, "entry 'x'"),
        ({"x": ENTRY | {"shape": [1.0]}}, "entry 'x'"),
        ({"x": ENTRY | {"shape": [[1]]}}, "entry 'x'"),
        ({"x": ENTRY | {"data_offsets": [0, 2**64 - 1]}}, "entry 'x'"),
        ({"x": ENTRY | {"shape": [1] * 17}}, "more than 16 axes"),
        ({"x": ENTRY | {"shape": [2]}}, "cannot lie"),
        ({"x": ENTRY | {"shape": [2**62 + 1]}}, "cannot lie"),
        ({"x": ENTRY | {"data_offsets": [4, 8]}}, "cannot lie"),
        ({"x": ENTRY, "y": ENTRY}, "cannot lie"),
        ({"x": ENTRY | {"shape": [2**40], "data_offsets": [0, 2**42]}}, "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_header_is_refused(refusal, header, text):
    assert text in refusal(foreign_file(header, bytes(4)))


def test_a_header_past_the_limit_is_refused_unread():
    pipe = Pipe(struct.pack("<Q", 100_000_001) + b"{" + bytes(1000))
    with pytest.raises(ValueError, match="the limit is 100000000"):
        gs.load(pipe)
    assert pipe.inner.tell() == 9


def test_a_stream_is_not_believed_about_the_size_of_its_header():
    sizes = []

    class Watched(Pipe):
        def readinto(self, buffer):
            sizes.append(len(buffer))
            return super().readinto(buffer)

    with pytest.raises(ValueError, match="truncated"):
        gs.load(Watched(struct.pack("<Q", 99_000_000) + b"{" + bytes(1000)))
    assert 0 < max(sizes) < 100_000


def test_other_formats_are_told_apart(refusal):
    np.savez(archive := io.BytesIO(), x=np.ones(1))
    assert "zip archive" in refusal(archive.getvalue())
    assert "no checkpoint" in refusal(b"version 1 of some text")


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_that_names_a_function_is_refused_and_not_run(tmp_path, refusal, protocol):
    data = pickle.dumps(MakesFolder(tmp_path / "made"), protocol)
    assert "names 'posix.mkdir', and load runs no code" in refusal(data)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("protocol", range(2, 6))
def test_a_function_beside_the_keys_is_not_run(tmp_path, protocol):
    data = pickle.dumps({"code": MakesFolder(tmp_path / "made"), "step": 3}, protocol)
    assert gs.load(io.BytesIO(data), keys=["step"]) == {"step": 3}
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("obj", "text"),
    [
        ({"f": eval}, "names 'builtins.eval'"),
        ({"f": np.load}, "names 'numpy.load'"),
        ({"t": np.ndarray}, "holds a type"),
        (np.array([None]), "type 'O8'"),
    ],
)
def test_a_pickle_of_anything_but_data_is_refused(refusal, obj, text):
    assert text in refusal(pickle.dumps(obj))


@pytest.mark.parametrize("protocol", [2, 4])
def test_no_flipped_bit_in_a_pickle_gives_another_kind_of_error(protocol):
    obj = {"w": np.ones((2, 1), "f4"), "n": [np.int8(1)], "StructuredToParameterName@@": {"w": "p"}}
    refused = 0
    for changed in with_each_bit_flipped(data := pickle.dumps(obj, protocol)):
        try:
            gs.load(io.BytesIO(changed))
        except ValueError as error:
            refused += 1
            assert "the BytesIO" in str(error)
    assert refused > 4 * len(data)


def test_nor_does_one_in_permuted_axes_or_in_an_object_beside_the_keys():
    obj = {"args": argparse.Namespace(a={1}), "w": np.ones((2, 2, 2), "i1").transpose(1, 0, 2)}
    refused = 0
    for changed in with_each_bit_flipped(data := pickle.dumps(obj, 5)):
        try:
            gs.load(io.BytesIO(changed), keys=["w"])
        except (KeyError, ValueError) as error:
            refused += 1
            assert "the BytesIO" in str(error)
    assert refused > 4 * len(data)


def test_a_pickle_that_is_deep_or_endless_is_refused(refusal):
    (loop := []).append(loop)
    assert "contains itself" in refusal(pickle.dumps(loop))
    deep_tuple = pickle.EMPTY_TUPLE + pickle.TUPLE1 * 20_000
    assert "100 deep" in refusal(b"\x80\x04" + deep_tuple + b".")
    assert "key is too large" in refusal(b"\x80\x04}" + deep_tuple + b"Ns.")
    assert "truncated" in refusal(b"\x80\x04" + pickle.BINBYTES8 + b"\xff" * 8 + b".")


def test_a_pickle_whose_lists_are_shared_is_not_unfolded():
    obj = [1]
    for _ in range(80):
        obj = [obj, obj]
    loaded = gs.load(io.BytesIO(pickle.dumps(obj)))
    assert loaded[0] is loaded[1]


def test_a_pickle_that_copies_one_value_again_and_again_is_refused(refusal):
    tuples = b"cbuiltins\ntuple\nq\0](" + b"N" * 50_000 + b"e\x85q\1" + b"h\0h\1R" * 50_000
    assert "unfolds" in refusal(b"\x80\x02(" + tuples + b"t.")
    data, rebuild = bytes(100_000), np.zeros(1).__reduce_ex__(5)[0]

    class Array:
        def __reduce__(self):
            return rebuild, (data, np.dtype("u1"), (len(data),), "C")

    assert gs.load(io.BytesIO(pickle.dumps([Array()])))[0].shape == [len(data)]
    assert "larger than the file" in refusal(pickle.dumps([Array(), Array()]))


@pytest.mark.parametrize(
    ("value", "facts"),
    [
        (["dict", ["tensor", "x"], 1], {}),
        (["set", ["tuple", ["tensor", "x"]]], {}),
        (["frozenset", ["text", "program", ""]], {}),
        (["float", 10**400], {}),
        (["tensor", "x"], {"name": 1}),
        (["tensor", "x"], {"parameter": "yes"}),
        (["tensor", "x"], {"stop_gradient": False}),
    ],
)
def test_a_structure_that_was_written_wrongly_is_refused(refusal, value, facts):
    structure, pieces = json.dumps({"value": value, "tensors": {"x": facts}}), []
    tensors = [("x", gs.arange(2), "I64")]
    gs._C._write_stored(tensors, {"gradsmith_structure": structure}, pieces.append, None)
    assert "its structure is invalid" in refusal(b"".join(pieces))
