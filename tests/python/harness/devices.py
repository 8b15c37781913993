"""The place on which the tests run. GRADSMITH_TEST_GPU is the index of a GPU, or else empty."""

import contextlib
import os
from pathlib import Path

import gradsmith as gs

_INDEX = os.environ.get("GRADSMITH_TEST_GPU", "")
ON_GPU = bool(_INDEX)
DEVICE = f"gpu:{_INDEX}" if ON_GPU else "cpu"

gs.set_device(DEVICE)

# On the emulation, `load_ops` builds CUDA kernels with a stand-in for nvcc.
if os.environ.get("GRADSMITH_CUDA_LIBRARY"):
    _STAND_INS = Path(__file__).absolute().parents[2] / "cpp" / "emulation" / "bin"
    os.environ["PATH"] = f"{_STAND_INS}{os.pathsep}{os.environ['PATH']}"


@contextlib.contextmanager
def default_device(device):
    before = gs.get_device()
    gs.set_device(device)
    try:
        yield
    finally:
        gs.set_device(before)
