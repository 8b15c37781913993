"""How GPUs use cuBLAS and cuDNN. The settings apply to all GPUs and threads, and need no GPU."""

from __future__ import annotations

from .. import _C
from .._argument_checks import checked_flag


def set_tf32_enabled(enabled: bool) -> None:
    """Sets whether float32 matrix products, convolutions and attention on a GPU may use TF32.

    TF32 rounds the factors to 10 bits of fraction, about three digits, so that the tensor cores of
    an Ampere GPU or a later one can multiply them. The sums stay in float32. It starts off, whereas
    PyTorch has it on for convolutions. It stands for PyTorch's two `allow_tf32` flags.

    Args:
        enabled: Whether to allow TF32. A backward pass uses the setting at the time that it runs.

    Examples:
        >>> from gradsmith.device import cuda
        >>> cuda.set_tf32_enabled(True)
        >>> cuda.is_tf32_enabled()
        True
        >>> cuda.set_tf32_enabled(False)
    """
    _C._gpu_setting("tf32", checked_flag("set_tf32_enabled", "enabled", enabled))


def is_tf32_enabled() -> bool:
    """Tests whether float32 products on a GPU may use TF32.

    Returns:
        What `set_tf32_enabled` has set, which is False at first.

    Examples:
        >>> from gradsmith.device import cuda
        >>> cuda.is_tf32_enabled()
        False
    """
    return _C._gpu_setting("tf32", None)


def set_cudnn_enabled(enabled: bool) -> None:
    """Sets whether convolutions on a GPU use cuDNN where it is installed, as they do at first.

    Args:
        enabled: With False, they use gradsmith's own kernels, which are expected to be slower.

    Examples:
        >>> from gradsmith.device import cuda
        >>> cuda.set_cudnn_enabled(False)
        >>> cuda.is_cudnn_enabled()
        False
        >>> cuda.set_cudnn_enabled(True)
    """
    _C._gpu_setting("cudnn", checked_flag("set_cudnn_enabled", "enabled", enabled))


def is_cudnn_enabled() -> bool:
    """Tests whether convolutions on a GPU may use cuDNN.

    Returns:
        What `set_cudnn_enabled` has set, whether or not cuDNN is installed.

    Examples:
        >>> from gradsmith.device import cuda
        >>> cuda.is_cudnn_enabled()
        True
    """
    return _C._gpu_setting("cudnn", None)


def get_cudnn_version() -> int | None:
    """Returns the version of the cuDNN that convolutions on a GPU would use, and so loads it.

    Returns:
        A number such as 91900 for version 9.19.0. It is None if cuDNN 9 is not found, or if the
        CUDA back end is missing or cannot be loaded.

    Examples:
        >>> from gradsmith.device import cuda
        >>> version = cuda.get_cudnn_version()
        >>> version is None or version >= 90000
        True
    """
    try:
        return _C._cudnn_version() or None
    except RuntimeError:
        return None
