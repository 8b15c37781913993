"""Sets up the environment in which gradsmith's ops run inside PyTorch and JAX.

It is the benchmark's environment for PyTorch, with a link to the gradsmith that is in `.venv`.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

from .bench import peers
from .bench.errors import BenchError

PEERS = Path(__file__).resolve().parents[1] / ".peers"
PREFIX = PEERS / "torch"
PYTHON = str(PREFIX / "bin" / "python")
TESTS = "tests/frameworks"
# By module: what the tests and the example need, and then what gradsmith itself does.
PACKAGES = {
    **{name: name for name in ("jax", "pytest", "transformers", "ml_dtypes", "jinja2", "ninja")},
    "yaml": "PyYAML",
}


def are_installed() -> bool:
    return all(peers.has_package(PREFIX, name) for name in ("torch", "gradsmith", *PACKAGES))


def set_up() -> None:
    peers.create(PEERS, "torch")
    peers.add_packages(PREFIX, PACKAGES)
    query = [*peers.python(PREFIX), "-c", "import site; print(site.getsitepackages()[0])"]
    link = Path(subprocess.check_output(query, text=True).strip(), "gradsmith")
    link.unlink(missing_ok=True)
    link.symlink_to(Path(sysconfig.get_path("platlib"), "gradsmith"))


if __name__ == "__main__":
    try:
        set_up()
    except BenchError as error:
        sys.exit(f"error: {error}")
