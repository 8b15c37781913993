"""The tests of examples/gallery share one build of its ops."""

from pathlib import Path

import pytest

import gradsmith as gs


@pytest.fixture(scope="package")
def registry(tmp_path_factory):
    """The path of the gallery's ops.yaml, with a cache that child processes share."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield Path(__file__).resolve().parents[3] / "examples" / "gallery" / "ops.yaml"


@pytest.fixture(scope="package")
def ops(registry):
    return gs.load_ops(registry)
