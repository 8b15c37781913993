"""The libraries under test, one per column of the report, and how a worker loads each."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Column(StrEnum):
    GRADSMITH = "gradsmith"
    TORCH = "torch"
    TORCH_OPENBLAS = "torch-openblas"  # PyTorch, with OpenBLAS in place of MKL
    TORCH_NHWC = "torch-nhwc"  # PyTorch, with the model and the images in `channels_last`
    TORCH_COMPILE = "torch-compile"  # PyTorch, with the formula given to `torch.compile`
    TORCH_JAX = "jax"  # JAX, on a model that is exported from PyTorch
    TORCH_ONNX = "onnxruntime"  # ONNX Runtime, likewise
    # These two are workers, whose times are reported in the column GRADSMITH.
    TORCH_OURS = "gradsmith-in-torch"
    TORCH_JAX_OURS = "gradsmith-in-jax"
    PADDLE = "paddle"
    NUMPY = "numpy"

    @property
    def is_torch(self) -> bool:
        """Whether its tensors and models are PyTorch's."""
        return self.name.startswith("TORCH")

    @property
    def is_compiled(self) -> bool:
        return self in (Column.TORCH_COMPILE, Column.TORCH_JAX, Column.TORCH_ONNX)

    @property
    def peer(self) -> str | None:
        """The peer in whose environment it runs, if not in ours."""
        return "torch" if self.is_torch else "paddle" if self is Column.PADDLE else None


@dataclass(frozen=True)
class Library:
    """An imported library, with the conversions that each one spells in its own way."""

    column: Column
    module: ModuleType
    version: str
    data_format: str = "NCHW"
    """The layout for which convolutions and batch norms are built."""

    def tensor(self, array: NDArray[Any], *, grad: bool = False) -> Any:
        """Copies an array into memory that the library allocated."""
        if self.column is Column.NUMPY:
            return array.copy()
        if self.column is Column.TORCH_NHWC and array.ndim == 4:
            images = self.module.tensor(array).to(memory_format=self.module.channels_last)
            return images.requires_grad_(grad)
        if self.column.is_torch:
            return self.module.tensor(array, requires_grad=grad)
        return self.module.to_tensor(array, stop_gradient=not grad)

    def array(self, tensor: Any) -> NDArray[Any]:
        """Copies a tensor's values, so that later writes to the tensor do not reach them."""
        if self.column.is_torch:
            tensor = tensor.detach().cpu()
        return np.array(tensor if self.column is Column.NUMPY else tensor.numpy())

    @property
    def grad(self) -> Any:
        """The function that returns gradients, and does not accumulate them."""
        return self.module.autograd.grad if self.column.is_torch else self.module.grad

    @property
    def inference(self) -> Any:
        """The decorator, or scope, in which the library records least."""
        return self.module.inference_mode() if self.column.is_torch else self.module.no_grad()

    def autocast(self) -> Any:
        """The scope of mixed precision in bfloat16."""
        if self.column.is_torch:
            return self.module.autocast("cpu", self.module.bfloat16)
        return self.module.amp.auto_cast(dtype="bfloat16")


def load(column: Column, threads: int) -> Library:
    """Imports a library and sets its thread count."""
    if column in (Column.TORCH_JAX, Column.TORCH_JAX_OURS):
        # XLA has no setting for its threads: it starts one for each core that it may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    module = importlib.import_module(Column.TORCH.value if column.is_torch else column.value)
    detail = _CONFIGURE[column](module, threads)
    if column in (Column.TORCH_OURS, Column.TORCH_JAX_OURS):
        gs = importlib.import_module("gradsmith")
        return Library(column, module, f"{gs.__version__} ({gs.get_cpu_isa()})")
    if column in (Column.TORCH_JAX, Column.TORCH_ONNX):
        return Library(column, module, importlib.import_module(column.value).__version__)
    return Library(column, module, f"{module.__version__} ({detail})")


def thread_variables(threads: int) -> dict[str, str]:
    """The environment that sizes the thread pools which start when a library is imported."""
    pools = ("OMP", "MKL", "OPENBLAS")
    return {f"{pool}_NUM_THREADS": str(threads) for pool in pools}


def _configure_gradsmith(gs: ModuleType, threads: int) -> str:
    gs.set_num_threads(threads)
    return str(gs.get_cpu_isa())


def _configure_torch(torch: ModuleType, threads: int) -> str:
    torch.set_num_threads(threads)
    isa = torch.backends.cpu.get_cpu_capability()
    if "libopenblas" in os.environ.get("LD_PRELOAD", ""):
        return f"{isa}, OpenBLAS"
    return f"{isa}, MKL" if torch.backends.mkl.is_available() else str(isa)


def _configure_torch_compile(torch: ModuleType, threads: int) -> str:
    torch.set_num_threads(threads)
    # The models share their code, and each model is compiled anew.
    importlib.import_module("torch._dynamo").config.recompile_limit = 64
    isa = importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa()
    if not isa and torch.backends.cpu.get_cpu_capability() != "DEFAULT":
        raise RuntimeError("torch.compile would emit scalar code, which is no fair comparison")
    return str(isa)


def _configure_paddle(paddle: ModuleType, threads: int) -> str:
    paddle.set_device("cpu")
    paddle.base.core.set_num_threads(threads)
    return "MKL" if paddle.version.with_mkl == "ON" else "OpenBLAS"


def _configure_numpy(numpy: ModuleType, threads: int) -> str:
    # NumPy has no call for its thread count: its BLAS reads `thread_variables`.
    return str(numpy.show_config(mode="dicts")["Build Dependencies"]["blas"]["name"])


# Each returns what, beyond the version, decides the library's speed.
_CONFIGURE: dict[Column, Callable[[ModuleType, int], str]] = {
    Column.GRADSMITH: _configure_gradsmith,
    Column.TORCH: _configure_torch,
    Column.TORCH_OPENBLAS: _configure_torch,
    Column.TORCH_JAX: _configure_torch,
    Column.TORCH_ONNX: _configure_torch,
    Column.TORCH_OURS: _configure_torch,
    Column.TORCH_JAX_OURS: _configure_torch,
    Column.TORCH_NHWC: _configure_torch,
    Column.TORCH_COMPILE: _configure_torch_compile,
    Column.PADDLE: _configure_paddle,
    Column.NUMPY: _configure_numpy,
}
