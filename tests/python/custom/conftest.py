"""Fixtures of the tests that build a user's ops. They share one cache, since a build is slow."""

import textwrap

import pytest

from gradsmith._command import main


@pytest.fixture(scope="package", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADSMITH_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture
def write(tmp_path):
    def file(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return tmp_path / name

    return file


@pytest.fixture
def command(capsys):
    """Runs `gradsmith`, and gives the exit status, the output and the errors."""

    def run(*arguments):
        try:
            status = main([str(each) for each in arguments])
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run
