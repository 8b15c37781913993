"""The index of a sharded model, as Hugging Face's tools write and cache it."""

import io
import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from stored import assert_same

import gradsmith as gs

ARRAYS = {"b.w": np.float32([[1, 2]]), "a.w": np.float16([3]), "c.ids": np.int64([4, 5])}
FIRST, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
SHARDS = {"b.w": FIRST, "a.w": SECOND, "c.ids": FIRST}


def text_of(shards):
    return json.dumps({"metadata": {"total_size": 26}, "weight_map": shards}, indent=2) + "\n"


@pytest.fixture
def index(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for shard in (FIRST, SECOND):
        own = {key: array for key, array in ARRAYS.items() if SHARDS[key] == shard}
        safetensors.numpy.save_file(own, folder / shard, {"format": "pt"})
    (path := folder / "model.safetensors.index.json").write_text(text_of(SHARDS))
    return path


def test_an_index_loads_its_shards(index, monkeypatch):
    expected = {key: gs.to_tensor(array) for key, array in ARRAYS.items()}
    assert_same(gs.load(index), expected)
    with open(index, "rb") as file:
        assert_same(gs.load(file), expected)
    monkeypatch.chdir(index.parent)
    assert_same(gs.load(index.name), expected)


def test_the_options_reach_every_shard(index):
    half = gs.load(index, keys=["a.w", "b.w"], return_numpy=True, load_as_fp16=True)
    assert_same(half, {"a.w": ARRAYS["a.w"], "b.w": ARRAYS["b.w"].astype("f2")})
    with pytest.raises(KeyError, match=r"index\.json' has no 'd'"):
        gs.load(index, keys=["d"])


def test_the_files_may_be_links_into_a_cache(index, tmp_path):
    (tmp_path / "blobs").mkdir()
    for number, path in enumerate(list(index.parent.iterdir())):
        path.rename(tmp_path / "blobs" / str(number))
        path.symlink_to(f"../blobs/{number}")
    assert_same(gs.load(index, return_numpy=True), ARRAYS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("lead", ["", "\n" * 9])
def test_an_index_may_come_from_a_windows_editor(index, encoding, lead):
    index.write_text(lead + text_of(SHARDS), encoding, newline="\r\n")
    assert_same(gs.load(index, return_numpy=True), ARRAYS)


def test_a_shard_may_be_ours_or_paddles_and_lie_in_a_subfolder(index):
    gs.save({"a.w": gs.to_tensor(ARRAYS["a.w"])}, index.parent / "more" / "a.pdparams")
    gs.save({"c.ids": ARRAYS["c.ids"], "stale": np.ones(1)}, index.parent / "c")
    index.write_text(text_of(SHARDS | {"a.w": "more/a.pdparams", "c.ids": "./c"}))
    assert_same(gs.load(index, return_numpy=True), ARRAYS)


def test_a_missing_shard_stops_only_its_own_keys(index):
    (index.parent / SECOND).unlink()
    with pytest.raises(FileNotFoundError, match=rf"index\.json.*{SECOND}"):
        gs.load(index)
    assert gs.load(index, keys=["c.ids"])["c.ids"].tolist() == [4, 5]


@pytest.mark.parametrize("name", ["../other", "more/../../other", "{}/other"])
def test_a_shard_outside_the_folder_is_refused(index, tmp_path, name):
    gs.save({"a.w": gs.ones([1])}, tmp_path / "other")
    (index.parent / "more").mkdir()
    index.write_text(text_of(SHARDS | {"a.w": name.format(tmp_path)}))
    with pytest.raises(ValueError, match="outside its folder"):
        gs.load(index)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (text_of(SHARDS)[:-9], r"index\.json' is damaged: .*line \d+"),
        ('{"hidden_size": 8}', "no 'weight_map'"),
        (text_of({"a.w": None}), "no file name"),
        (text_of({"a.w": "a\0"}), "no file name"),
        (text_of({"a.w": FIRST}), rf"{FIRST}' has no 'a\.w', though .*index\.json"),
        (text_of({"a.w": "model.safetensors.index.json"}), "no checkpoint"),
    ],
    ids=["truncated", "config", "null", "nul", "wrong shard", "itself"],
)
def test_a_wrong_index_is_refused(index, text, message):
    index.write_text(text)
    with pytest.raises(ValueError, match=message):
        gs.load(index)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (pickle.dumps({"a.w": print}), "runs no code"),
        (b"", "is empty"),
    ],
    ids=["pointer", "code", "empty"],
)
def test_a_wrong_shard_is_named(index, content, message):
    (index.parent / SECOND).write_bytes(content)
    with pytest.raises(ValueError, match=f"{SECOND}.*{message}"):
        gs.load(index)


def test_an_index_needs_a_path(index):
    with pytest.raises(ValueError, match="give its path"):
        gs.load(io.BytesIO(index.read_bytes()))
