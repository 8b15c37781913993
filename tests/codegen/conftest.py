"""Runs the generator on small registries that extend the library's."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from codegen.diagnostics import RegistryError
from codegen.driver import compile_registry, load_library
from codegen.front.natives import library_headers, scan_natives
from codegen.render import render

ROOT = Path(__file__).parents[2]
# In a test's registry, this stands just before each character that an error must point at.
CARET = "‸"


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def library():
    return load_library(ROOT / "ops.yaml")


@pytest.fixture(scope="session")
def registry_file(tmp_path_factory):
    return tmp_path_factory.mktemp("registry") / "user.yaml"


@pytest.fixture(scope="session")
def compile_text(library, registry_file):
    """Compiles a registry, given as text or bytes, with hand-written C++ given as text."""

    def run(text, *, cpp=None, as_library=False):
        data = text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode()
        registry_file.write_bytes(data)
        sources = library_headers(ROOT / "kernels")
        if cpp is not None:
            sources.append(registry_file.with_name("kernels.cpp"))
            sources[-1].write_text(textwrap.dedent(cpp))
        name, base = ("gs", None) if as_library else ("user", library)
        return compile_registry(registry_file, name, base, scan_natives(sources, name))

    return run


@pytest.fixture(scope="session")
def generate(compile_text):
    """The generated files, by name."""
    return lambda text, **options: render(compile_text(text, **options), shards=1)


@pytest.fixture(scope="session")
def errors(compile_text, registry_file):
    """The lines of a refused registry's diagnostics, each from its line number on."""

    def run(text, **options):
        with pytest.raises(RegistryError) as refusal:
            compile_text(text, **options)
        lines = str(refusal.value).split("\n")
        assert all(line.startswith(f"{registry_file}:") for line in lines)
        return [line.removeprefix(f"{registry_file}:") for line in lines]

    return run


@pytest.fixture(scope="session")
def expect(errors):
    """Requires one error at each caret and no other, and that each holds its part of a message."""

    def run(text, *messages, op="f", **options):
        text = textwrap.dedent(text).lstrip("\n")
        places = [
            f"{number}:{len(''.join(parts[:count])) + 1}: error: " + (f"op '{op}': " if op else "")
            for number, line in enumerate(text.split("\n"), 1)
            for parts in [line.split(CARET)]
            for count in range(1, len(parts))
        ]
        found = errors(text.replace(CARET, "").encode(), **options)
        assert len(found) == len(places), found
        for line, place, message in zip(found, places, messages, strict=True):
            assert line.startswith(place)
            assert message in line

    return run


@pytest.fixture(scope="session")
def command():
    """Runs the generator as the build does, in a process of its own."""

    def run(*arguments, **environment):
        return subprocess.run(
            [sys.executable, "-m", "codegen", *map(str, arguments)],
            cwd=ROOT,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
        )

    return run
