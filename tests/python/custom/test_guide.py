"""The examples of `load_ops` in the README and the guide hold, and examples/custom_ops runs."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from devices import DEVICE

import gradsmith as gs

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs/add-an-op.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_commands(text):
    for line, shown in re.findall(r"^\$ gradsmith (.*)\n((?:[^$\n].*\n|\n)*)", text, re.MULTILINE):
        command = [sys.executable, "-m", "gradsmith", *shlex.split(line)]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert doctest.OutputChecker().check_output(shown, result.stdout, FLAGS), result.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where a reader has followed the guide."""
    folder, names = tmp_path_factory.mktemp("guide"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        for language, text in BLOCKS:
            if language == "pycon":
                session = doctest.DocTestParser().get_doctest(text, names, "guide", "guide", 0)
                runner = doctest.DocTestRunner(optionflags=FLAGS)
                assert runner.run(session, clear_globs=False).failed == 0
                names = session.globs
            elif language == "console":
                run_commands(text)
            else:
                Path(text.partition("\n")[0].split()[1]).write_text(text, encoding="utf-8")
    return folder


def test_the_example_of_the_readme_prints_what_its_comment_shows(write, monkeypatch, capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    registry = "".join(re.findall(r"^```yaml\n(.*?)^```", readme, re.MULTILINE | re.DOTALL))
    code, _ = re.findall(r"^```python\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    monkeypatch.chdir(write("my_ops.yaml", registry).parent)
    exec(code, {})
    shown = code.rpartition("# ")[2]
    assert doctest.OutputChecker().check_output(shown, capsys.readouterr().out, FLAGS)


def import_package(folder, **environment):
    code = "import gradsmith as gs, fast_ops; print(fast_ops.swiglu(gs.full([], 50.0), 2).item())"
    environment = {**os.environ, "PATH": "", "CXX": "", **environment}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("isa", gs.get_available_cpu_isas())
def test_a_package_imports_elsewhere_with_no_compiler_or_cache(folder, tmp_path, isa):
    shutil.copytree(folder / "fast_ops", tmp_path / "fast_ops")
    result = import_package(tmp_path, GRADSMITH_ISA=isa, GRADSMITH_CACHE_DIR="cache")
    assert result.stdout == "100.0\n", result.stderr
    assert not (tmp_path / "cache").exists()
    assert "def swiglu_(" in (tmp_path / "fast_ops/__init__.pyi").read_text()


@pytest.mark.parametrize("key", ["version", "Python", "headers"])
def test_a_package_refuses_a_library_that_it_does_not_fit(folder, tmp_path, key):
    manifest = shutil.copytree(folder / "fast_ops", tmp_path / "fast_ops") / "gradsmith-ops.json"
    fields = json.loads(manifest.read_text())
    fields["interface"][key] = "0.0"
    manifest.write_text(json.dumps(fields))
    last = import_package(tmp_path).stderr.splitlines()[-1]
    assert re.match(f"ImportError: .*another gradsmith \\({key} 0.0, where this has .*again", last)


@pytest.mark.slow
def test_the_guides_cuda_kernels_compile_link_and_load(folder, write):
    """They run only where there is a GPU."""
    if not gs._extension.installation.flags().nvcc:
        pytest.skip("this build has no CUDA back end")
    both = write(
        "both.yaml", "".join((folder / f).read_text() for f in ("echo.yaml", "my_ops.yaml"))
    )
    ops = gs.load_ops(both, [folder / "echo.cpp", folder / "echo.cu"], gpu=True)
    assert ops.echo(gs.to_tensor([2.0, 0.0]), 0.5).tolist() == [2, 1]
    assert re.search(r"/user_\w+_cuda\.so$", Path("/proc/self/maps").read_text(), re.MULTILINE)


def test_the_example_ops_pass_their_tests_and_train(command):
    example = ROOT / "examples/custom_ops"
    status, output, _ = command("test", example / "ops.yaml", "--device", DEVICE)
    assert status == 0, output
    script = [sys.executable, example / "train.py", "--device", DEVICE]
    output = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    low, high, accuracy = map(float, re.findall(r"\d+\.\d+", output)[-3:])
    assert low < 1 < high and accuracy > 0.95
