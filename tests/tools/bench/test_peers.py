"""The commands that set up the peers. None of them is run."""

import os
import re
import sys

import pytest

from tools.bench import peers


@pytest.fixture
def commands(monkeypatch):
    """Records the set-up commands in place of running them; what they name becomes importable."""
    recorded = []

    def import_error(prefix, module):
        return None if any(module in " ".join(command[-2:]) for command in recorded) else "absent"

    monkeypatch.setattr(peers, "_run", recorded.append)
    monkeypatch.setattr(peers, "COMPILER_PACKAGES", ())
    monkeypatch.setattr(peers, "_import_error", import_error)
    return recorded


def test_each_peer_gets_an_environment_of_its_own_only_once(commands, tmp_path, monkeypatch):
    (tmp_path / "mamba").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    peers.set_up(tmp_path / "peers")
    peers.set_up(tmp_path / "peers")
    create, venv, install = map(" ".join, commands)
    assert re.search(r"mamba create .*--override-channels --channel conda-forge .*torch", create)
    assert venv.endswith(f"-m venv {tmp_path}/peers/paddle")
    assert re.search(r"peers/paddle/bin/python .*pip install .*paddlepaddle", install)


def test_without_conda_incomplete_peers_are_replaced_by_a_venv(commands, tmp_path, monkeypatch):
    (tmp_path / "peers" / "torch" / "half-written").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    peers.set_up(tmp_path / "peers")
    assert os.listdir(tmp_path / "peers") == []
    assert commands[0] == [sys.executable, "-m", "venv", str(tmp_path / "peers" / "torch")]
    assert [command[-1] for command in commands[1::2]] == ["torch", "paddlepaddle"]


def test_an_existing_environment_gets_only_what_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "mamba").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    prefix, commands = tmp_path / "torch", []
    for folder in ("conda-meta", "lib/python3.11/site-packages/onnx"):
        (prefix / folder).mkdir(parents=True)

    def run(command):
        commands.append(" ".join(command))
        if peers.OPENBLAS_PACKAGE in command:
            (prefix / "lib" / peers.OPENBLAS).touch()

    monkeypatch.setattr(peers, "_run", run)
    monkeypatch.setattr(peers, "_import_error", lambda prefix, module: None)
    peers.set_up(tmp_path)
    pip, conda, compiler = commands
    assert pip.endswith("pip install jax onnxruntime")
    assert re.search(r"mamba install .*--channel conda-forge libopenblas", conda)
    assert re.search(r"^cc .*batched_gemm\.c .*libbatched_gemm\.so$", compiler)
