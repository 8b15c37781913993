"""`tools/dev format`, and the check that the commit hook runs."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tools import formatting

ROOT = Path(__file__).parents[2]


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email="]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / ".clang-format", tmp_path)
    Path("untouched.py").write_text("x=1\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "Start")


@pytest.mark.parametrize(
    ("name", "ugly", "neat"),
    [
        (
            "a b.py",
            "import sys\nimport os\nx=[os,sys]\n",
            "import os\nimport sys\n\nx = [os, sys]\n",
        ),
        ("a.cpp", "int  f( ) {return 1;}\n", "int f() { return 1; }\n"),
    ],
)
def test_the_hook_refuses_what_is_staged_until_that_is_formatted(name, ugly, neat, capsys):
    Path(name).write_text(ugly)
    git("add", name)
    assert not formatting.check_staged() and name in capsys.readouterr().err
    formatting.format_changed()
    assert Path(name).read_text() == neat and Path("untouched.py").read_text() == "x=1\n"
    assert not formatting.check_staged()
    git("add", name)
    assert formatting.check_staged()


def test_a_file_that_does_not_parse_is_left_as_it_is():
    Path("broken.py").write_text("def f(:\n")
    with pytest.raises(SystemExit, match=r"broken\.py"):
        formatting.format_changed()
    assert Path("broken.py").read_text() == "def f(:\n"
