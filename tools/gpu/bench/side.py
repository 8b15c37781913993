"""A library on the GPU, or on what stands in for a GPU in a rehearsal."""

import contextlib
import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tools.bench.libraries import Column, Library

# It is prime, so that no two rows or channels of a tensor hold the same values.
PERIOD = 1_000_003
TO_NHWC = (0, 2, 3, 1)


@dataclass(frozen=True)
class Side(Library):
    """One side of a comparison."""

    rehearses: bool = False
    is_reference: bool = False
    """Whether it computes in float32 where a row asks for bfloat16, from the same inputs."""

    @property
    def torch_device(self) -> str:
        return "cpu" if self.rehearses else "cuda"

    def wait(self) -> None:
        if not self.column.is_torch:
            self.module.device.synchronize()
        elif not self.rehearses:
            self.module.cuda.synchronize()

    def empty_cache(self) -> None:
        if not self.column.is_torch:
            self.module.device.cuda.empty_cache()
        elif not self.rehearses:
            self.module.cuda.empty_cache()

    def creating(self) -> Any:
        """The scope in which new tensors and layers go to the GPU. It slows PyTorch's calls."""
        if self.column.is_torch:
            return self.module.device(self.torch_device)
        return contextlib.nullcontext()

    def autocast(self) -> Any:
        if self.column.is_torch:
            bfloat16 = self.module.bfloat16
            return self.module.autocast(self.torch_device, bfloat16, enabled=not self.is_reference)
        return super().autocast()

    def compiled(self, function: Callable[..., Any]) -> Any:
        """The function as this side runs it, which for most sides is as it is."""
        if self.column is Column.TORCH_COMPILE:
            return self.module.compile(function, fullgraph=True, dynamic=False)
        return function

    def tensor(self, array: NDArray[Any], *, grad: bool = False) -> Any:
        """An array with four axes is a batch of images in NCHW, and gets this side's layout."""
        if self.data_format == "NCHW" or array.ndim != 4:
            return super().tensor(array, grad=grad)
        if self.column.is_torch:
            return self.channels_last(super().tensor(array)).requires_grad_(grad)
        return super().tensor(np.ascontiguousarray(array.transpose(TO_NHWC)), grad=grad)

    def channels_last(self, tensor: Any) -> Any:
        """PyTorch's form of NHWC, which keeps the order of the axes and changes their strides."""
        return tensor.contiguous(memory_format=self.module.channels_last)

    def normal(
        self, seed: int, shape: Sequence[int], dtype: str, mean: float = 0, scale: float = 1
    ) -> Any:
        """Normal values that are the same on every side.

        They repeat after `PERIOD` values, since drawing gigabytes takes longer than timing them.
        """
        size = math.prod(shape)
        drawn = np.random.default_rng(seed).standard_normal(min(size, PERIOD), np.float32)
        period = self.tensor(mean + scale * drawn).to(getattr(self.module, dtype))
        values = period.tile([math.ceil(size / PERIOD)])[:size].reshape(list(shape)).clone()
        return values.float() if self.is_reference else values

    def sample(self, tensor: Any) -> NDArray[Any]:
        """Evenly spaced elements of a tensor, in float32."""
        flat = tensor.detach().reshape([-1])
        if flat.shape[0] > PERIOD:
            flat = flat[:: sampling_step(flat.shape[0])]
        return self.array(flat.float())


def sampling_step(size: int) -> int:
    """A step that leaves at most `PERIOD` elements, and does not keep to some of the columns."""
    step = math.ceil(size / PERIOD)
    while math.gcd(step, size) != 1:
        step += 1
    return step


def load_sides(rival: Column) -> tuple[Side, Side]:
    """Imports gradsmith and PyTorch, and sets both up for the first GPU."""
    gs, torch = map(importlib.import_module, ("gradsmith", "torch"))
    gs.set_device("gpu:0")
    rehearses = "emulation" in gs.device.cuda.get_device_name(0)
    # gradsmith computes float32 products in float32, so PyTorch must too.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    if not rehearses:
        torch.cuda.init()
    elif rival is Column.TORCH_COMPILE:
        # This traces forward and backward, but saves the minutes that building CPU code takes.
        torch.compiler.set_stance(force_backend="aot_eager")
    return (
        Side(Column.GRADSMITH, gs, gs.__version__, rehearses=rehearses),
        Side(rival, torch, torch.__version__, rehearses=rehearses),
    )
