"""Settings of the whole process."""

from __future__ import annotations

from . import _C
from ._random import sampler_epochs

# Whether the program has set the count, which the ranks of a machine then leave alone.
user_set_num_threads = False


def seed(seed: int) -> None:
    """Restarts the stream of random numbers, which does not depend on the thread count."""
    _C._seed(seed)
    sampler_epochs.forget_earlier_runs()


def set_num_threads(count: int) -> None:
    """Sets how many threads kernels may use."""
    global user_set_num_threads
    _C._set_num_threads(count)
    user_set_num_threads = True


def get_num_threads() -> int:
    """Starts as OMP_NUM_THREADS, or else as the number of CPUs that the process may use."""
    return _C._get_num_threads()


def set_default_dtype(d: _C._DTypeLike) -> None:
    """Sets the dtype of Python floats, of new parameters and of creation ops given none."""
    _C._set_default_dtype(d)


def get_default_dtype() -> str:
    """The name of the default float dtype: "float32" unless it was changed."""
    return _C._get_default_dtype()


def get_cpu_isa() -> str:
    """The instruction set of the kernels in use: GRADSMITH_ISA, or else the fastest available."""
    return _C._active_isa()


def get_available_cpu_isas() -> list[str]:
    """The values that GRADSMITH_ISA may have on this machine, slowest first."""
    return _C._available_isas()
