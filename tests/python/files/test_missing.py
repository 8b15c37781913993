"""A file that is not there: the error says where it was looked for, and what to write."""

import errno
import os
import pathlib
import runpy

import pytest

import gradsmith as gs
from gradsmith._command import main


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


def load_folder(path):
    gs.distributed.load_state_dict({}, path)


def message_of(read, path):
    with pytest.raises(FileNotFoundError) as caught:
        read(path)
    assert caught.value.errno == errno.ENOENT
    return str(caught.value)


READERS = [
    (gs.load_ops, ""),
    (gs.load, ""),
    (gs.jit.load, ".json"),
    (gs.static.load_program_state, ".json"),
    (load_folder, "/index.safetensors"),
]


@pytest.mark.parametrize(("read", "suffix"), READERS)
def test_the_error_has_the_absolute_path_and_the_working_directory(work, read, suffix):
    message = message_of(read, "sub/absent")
    assert f"there is no file {work}/sub/absent{suffix} " in message
    assert f"the working directory, {work})" in message and "write" not in message
    assert "working directory" not in message_of(read, work / "absent")


@pytest.mark.parametrize(("read", "suffix"), READERS)
def test_a_file_beside_the_calling_script_is_suggested(tmp_path, read, suffix):
    (file := tmp_path / f"mine{suffix}").parent.mkdir(exist_ok=True)
    file.touch()
    (script := tmp_path / "train.py").write_text("read(*arguments, path)")
    if read is load_folder:
        names = {"read": gs.distributed.load_state_dict, "arguments": [{}]}
    else:
        names = {"read": read, "arguments": []}
    message = message_of(lambda path: runpy.run_path(script, names | {"path": path}), "mine")
    assert f"beside {script}, write pathlib.Path(__file__).parent / 'mine'" in message


@pytest.mark.parametrize(
    ("read", "file", "given", "meant"),
    [
        (gs.load_ops, "ops.yml", "ops.yaml", "ops.yml"),
        (gs.load_ops, "ops.yaml", "ops.yml", "ops.yaml"),
        (gs.load_ops, "ops.yaml", "ops", "ops.yaml"),
        (gs.load, "v1.5.safetensors", "v1.5", "v1.5.safetensors"),
        (gs.load, "net.pdparams", "net.pt", "net.pdparams"),
        (gs.jit.load, "net.json", "net.json", "net"),
        (gs.jit.load, "net.json", "net.safetensors", "net"),
    ],
)
def test_a_file_with_another_suffix_is_suggested(read, file, given, meant):
    pathlib.Path(file).touch()
    assert message_of(read, given).endswith(f"; write {meant!r}")


def test_a_tilde_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "net").touch()
    assert message_of(gs.load, "~/net").endswith("write os.path.expanduser('~/net')")


def test_the_command_says_the_same(work, capsys):
    (work / "ops.yml").touch()
    assert main(["check", "ops.yaml"]) == 1
    message = capsys.readouterr().err
    assert message.startswith(f"error: the registry is ops.yaml, but there is no file {work}/ops")
    assert message.endswith("write 'ops.yml'\n")


def test_a_path_of_the_wrong_kind_is_explained(work):
    gs.save({}, "checkpoint")
    assert "read it with gradsmith.load" in message_of(gs.jit.load, "checkpoint")
    assert "the folder that save_state_dict wrote" in message_of(load_folder, "checkpoint")
    with pytest.raises(IsADirectoryError, match=f"name a file in it.*{work}"):
        gs.load(".")
    with pytest.raises(IsADirectoryError, match=f"add the name of a file.*{work}"):
        gs.save({}, ".")
    with pytest.raises(NotADirectoryError, match=f"through a file.*{work}/checkpoint/last"):
        gs.save({}, "checkpoint/last")


def test_a_model_without_its_tensors_says_where_they_belong(work):
    gs.jit.save(gs.nn.Linear(1, 1), "net", [gs.ones([1])])
    os.remove("net.safetensors")
    with pytest.raises(ValueError, match=f"its tensors must be in {work}/net.safetensors"):
        gs.jit.load("net")
