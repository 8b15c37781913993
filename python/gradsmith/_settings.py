"""Settings of the whole process."""

from __future__ import annotations

from . import _C
from ._random import sampler_epochs

# Whether the program has set the count, which the ranks of a machine then leave alone.
user_set_num_threads = False


def seed(seed: int) -> None:
    """Seeds the random number generator, like PyTorch's `manual_seed`.

    One generator serves all devices and threads, including initializers, dropout and shuffling. Its
    numbers do not depend on the number of threads. NumPy and `random` have generators of their own,
    which this does not seed.

    Args:
        seed: Any int.

    Examples:
        >>> import gradsmith as gs
        >>> gs.seed(7)
        >>> first = gs.rand([3])
        >>> gs.seed(7)
        >>> gs.rand([3]).tolist() == first.tolist()
        True
    """
    _C._seed(seed)
    sampler_epochs.forget_earlier_runs()


def set_num_threads(count: int) -> None:
    """Sets the number of threads that CPU kernels use, including matrix products.

    Args:
        count: The number of threads for the whole process, from 1 to 1024.

    Examples:
        >>> import gradsmith as gs
        >>> before = gs.get_num_threads()
        >>> gs.set_num_threads(1)
        >>> gs.get_num_threads()
        1
        >>> gs.set_num_threads(before)
    """
    global user_set_num_threads
    _C._set_num_threads(count)
    user_set_num_threads = True


def get_num_threads() -> int:
    """Returns the number of threads that CPU kernels use.

    Returns:
        The count from `set_num_threads`. It starts as `OMP_NUM_THREADS`, or else as the number of
        CPUs that the process may use. The ranks of a distributed job divide those among them.

    Examples:
        >>> import gradsmith as gs
        >>> 1 <= gs.get_num_threads() <= 1024
        True
    """
    return _C._get_num_threads()


def set_default_dtype(d: _C._DTypeLike) -> None:
    """Sets the dtype of new float tensors, which starts as float32.

    It applies to tensors made from Python floats, to new parameters, and to creation ops such as
    `zeros` that are given no dtype.

    Args:
        d: float16, bfloat16, float32 or float64, as a dtype or its name.

    Examples:
        >>> import gradsmith as gs
        >>> gs.set_default_dtype("float64")
        >>> gs.to_tensor([1.5]).dtype
        gradsmith.float64
        >>> gs.set_default_dtype("float32")
    """
    _C._set_default_dtype(d)


def get_default_dtype() -> str:
    """Returns the dtype of new float tensors, which `set_default_dtype` sets.

    Returns:
        Its name, and not a dtype object as in PyTorch. A dtype and its name compare equal.

    Examples:
        >>> import gradsmith as gs
        >>> gs.get_default_dtype()
        'float32'
    """
    return _C._get_default_dtype()


def get_cpu_isa() -> str:
    """Returns the SIMD instruction set that CPU kernels use.

    It is the fastest available one, unless the environment variable `GRADSMITH_ISA` names another.

    Returns:
        "baseline", "avx2" or "avx512".

    Examples:
        >>> import gradsmith as gs
        >>> gs.get_cpu_isa() in ("baseline", "avx2", "avx512")
        True
    """
    return _C._active_isa()


def get_available_cpu_isas() -> list[str]:
    """Lists the SIMD instruction sets that both this build and this CPU support.

    Returns:
        Their names, slowest first. Each is a valid value of `GRADSMITH_ISA`.

    Examples:
        >>> import gradsmith as gs
        >>> gs.get_available_cpu_isas()[0]
        'baseline'
    """
    return _C._available_isas()
