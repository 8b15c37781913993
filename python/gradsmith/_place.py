"""The devices that can hold a tensor."""

from __future__ import annotations

import operator
import re

from . import _C

# The compiled core knows a place by the index of its GPU, or by this.
CPU = -1


class Place:
    """A device that can hold tensors: the base of `CPUPlace` and `CUDAPlace`."""

    _device = CPU

    def __repr__(self) -> str:
        return f"Place({name_of(self._device)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other._device == self._device

    def __hash__(self) -> int:
        return hash((Place, self._device))

    @property
    def type(self) -> str:
        """The kind of device under PyTorch's name: "cpu" or "cuda"."""
        return "cpu" if self._device == CPU else "cuda"

    def is_cpu_place(self) -> bool:
        """Returns whether this is the CPU."""
        return self._device == CPU

    def is_gpu_place(self) -> bool:
        """Returns whether this is a GPU."""
        return self._device != CPU


class CPUPlace(Place):
    """The CPU as the device of a tensor, like PyTorch's `device("cpu")`.

    A function that takes a place also takes the name "cpu". A tensor's device is its `place`.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0], place=gs.CPUPlace())
        >>> x.place, x.place.is_cpu_place()
        (Place(cpu), True)
    """


class CUDAPlace(Place):
    """One NVIDIA GPU as the device of a tensor, like PyTorch's `device("cuda", id)`.

    A function that takes a place also takes a name such as "gpu:0" or "cuda:0". Unlike in PyTorch,
    the constructor raises an error if that GPU cannot be used, and the error says why.

    Args:
        id: The index of the GPU, from 0 to `device.cuda.device_count() - 1`.

    Examples:
        >>> import gradsmith as gs
        >>> place = gs.CUDAPlace(0) if gs.device.cuda.device_count() else gs.CPUPlace()
        >>> gs.to_tensor([1.0], place=place).place == place
        True
    """

    def __init__(self, id: int) -> None:
        self._device = checked_gpu("CUDAPlace", id)

    def get_device_id(self) -> int:
        """Returns the index of the GPU."""
        return self._device

    gpu_device_id = get_device_id


def name_of(device: int) -> str:
    return "cpu" if device == CPU else f"gpu:{device}"


@_C._provide
def from_device(device: int) -> CPUPlace | CUDAPlace:
    return CPUPlace() if device == CPU else CUDAPlace(device)


def default_gpu() -> int:
    """Returns the index of the default device if that is a GPU, and else 0."""
    return max(_C._get_device(), 0)


def checked_gpu(caller: str, index: object) -> int:
    if isinstance(index, bool) or not hasattr(index, "__index__"):
        raise TypeError(f"{caller}: the index of a GPU must be an int, got {index!r}")
    try:
        _C._check_device(device := operator.index(index))
    except (RuntimeError, ValueError) as error:
        raise type(error)(f"{caller}: {error}") from None
    return device


def is_name(text: str) -> bool:
    """Whether a text is meant for a place, and not for a dtype."""
    return text.lower().startswith(("cpu", "gpu", "cuda", "place(")) or ":" in text


def device_of(caller: str, place: object, argument: str = "device") -> int:
    """Returns the core's device number for a place, its name, or the text that it prints as."""
    if isinstance(place, Place):
        return place._device
    if not isinstance(place, str):
        raise TypeError(f"{caller}: '{argument}' must be a place or its name, got {place!r}")
    name = re.sub(r"\APlace\((.*)\)\Z", r"\1", place)
    if name == "cpu":
        return CPU
    if not (gpu := re.fullmatch(r"(?:gpu|cuda)(?::([0-9]+))?", name)):
        raise ValueError(
            f"{caller}: there is no place {place!r}; the names are 'cpu', 'gpu' and 'gpu:N'"
        )
    return checked_gpu(caller, int(gpu[1]) if gpu[1] else default_gpu())


@_C._provide
def device_for_to_tensor(place: object) -> int:
    return device_of("to_tensor", place, "place")
