"""These tests run where PyTorch and JAX are installed: see tools/frameworks.py."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import gradsmith as gs
from gradsmith._codegen.back import cases
from gradsmith._command.loaded import runnable
from gradsmith._extension.generate import compile_project
from gradsmith._extension.project import Project
from gradsmith._testing.references import reference_of
from gradsmith._testing.samples import arguments

GALLERY = Path(__file__).parents[2] / "examples" / "gallery" / "ops.yaml"
CORNERS = Path(__file__).with_name("corners.yaml")
COMPILED = compile_project(Project.of(GALLERY, None))
FUSED = {code.entry.name: code for code in COMPILED.codes if code.variants}


def pytest_configure(config):
    # Two devices, for `shard_map`. JAX reads this when it starts.
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"
    # PyTorch warns of its own code as it traces and compiles.
    config.addinivalue_line("filterwarnings", "ignore:The .grad attribute of a Tensor")
    for category in ("DeprecationWarning", "FutureWarning"):
        config.addinivalue_line("filterwarnings", f"ignore::{category}:(torch|copyreg|functools)")


def pytest_generate_tests(metafunc):
    if "code" in metafunc.fixturenames:
        metafunc.parametrize("code", FUSED.values(), ids=FUSED)


@pytest.fixture(scope="session", autouse=True)
def _one_cache(tmp_path_factory):
    """The builds for the three frameworks share most of their object files."""
    with pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("GRADSMITH_TEST_CACHE") or str(tmp_path_factory.mktemp("cache"))
        patch.setenv("GRADSMITH_CACHE_DIR", folder)
        yield


@pytest.fixture(scope="session")
def corners():
    return CORNERS


@pytest.fixture(scope="session")
def load_gallery():
    return lambda framework: gs.load_ops(GALLERY, framework=framework, only=FUSED)


@pytest.fixture
def sample(code):
    """The arguments of the gallery op's first sample, with NumPy's arrays in float64."""
    return arguments(runnable(code.op, cases.cases(code.op)[0]), "float64", lambda _: [])


@pytest.fixture
def reference(code):
    """The NumPy function of the op's entry, or None."""
    return reference_of(code.op, COMPILED.registry) if code.entry.reference else None


@pytest.fixture(scope="session")
def run():
    """Runs a command, or Python code in this interpreter, and returns what it printed."""

    def run_command(command, *, status=0, **options):
        if isinstance(command, str):
            command = [sys.executable, "-c", textwrap.dedent(command)]
        result = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, timeout=900, **options
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout if status == 0 else result.stdout + result.stderr

    return run_command
