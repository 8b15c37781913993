"""Contiguous CPU buffers for MPI, whose writes update a tensor's version and history."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Sequence

from .. import _C
from .._C import Tensor
from .._place import CPUPlace, Place
from ..autograd import is_grad_enabled, set_grad_enabled
from ._agreement import dtype_and_shape

CPU_PLACE = CPUPlace()


def checked_tensor(caller: str, name: str, value: object) -> Tensor:
    """Returns a collective's argument, and raises unless it is a plain, undistributed tensor."""
    if not isinstance(value, Tensor):
        raise TypeError(f"{caller}: '{name}' must be a tensor, got {type(value).__name__}")
    if value.is_dist():
        raise TypeError(f"{caller}: '{name}' is a distributed tensor; give its local_value()")
    return value


def checked_parts(caller: str, name: str, parts: object, count: int, like: Tensor) -> list[Tensor]:
    """Checks that `parts` has `count` tensors, each with the shape and dtype of `like`."""
    if not isinstance(parts, list | tuple):
        raise TypeError(f"{caller}: '{name}' must be a list of tensors, got {type(parts).__name__}")
    if len(parts) != count:
        raise ValueError(f"{caller}: '{name}' must have {count} tensors, got {len(parts)}")
    for index, part in enumerate(parts):
        if dtype_and_shape(checked_tensor(caller, f"{name}[{index}]", part)) != dtype_and_shape(
            like
        ):
            kind = ValueError if part.dtype == like.dtype else TypeError
            raise kind(
                f"{caller}: '{name}[{index}]' must be {dtype_and_shape(like)}, "
                f"got {dtype_and_shape(part)}"
            )
    return list(parts)


def allocate(shape: Sequence[int], dtype: str, place: Place = CPU_PLACE) -> Tensor:
    return _C._allocate_tensor(Tensor, shape, dtype, place)


def _fits(tensor: Tensor, dtype: str) -> bool:
    return tensor.place.is_cpu_place() and tensor.is_contiguous() and tensor.dtype.name == dtype


def copy_of(caller: str, tensor: Tensor, dtype: str | None = None) -> Tensor:
    copy = allocate(tensor.shape, dtype or tensor.dtype.name)
    _C._store_values(caller, copy, tensor)
    return copy


def send_buffer(
    caller: str,
    tensor: Tensor,
    dtype: str | None = None,
    apart_from: Sequence[Tensor] = (),
    waits: bool = True,
) -> Tensor:
    """Returns the values in memory that MPI can read, which is the tensor's own if possible.

    Unless the call `waits`, the program may write to the tensor before MPI has read it.
    """
    overlaps = any(_C._may_overlap(tensor, each) for each in apart_from)
    if waits and _fits(tensor, dtype or tensor.dtype.name) and not overlaps:
        return tensor.detach()  # It keeps the memory, even if `set_tensor` moves the tensor.
    return copy_of(caller, tensor, dtype)


def checksum_of(caller: str, tensor: Tensor) -> int:
    """Returns the CRC-32 of a plain tensor's values, whatever its strides and its device."""
    values = send_buffer(caller, tensor)
    size = int(values.size) * values.itemsize
    return zlib.crc32((ctypes.c_char * size).from_address(values.data_ptr())) if size else 0


class WriteTarget:
    """A tensor that a call writes. Nothing changes until `begin`."""

    def __init__(
        self,
        caller: str,
        tensor: Tensor,
        sources: Sequence[Tensor] = (),
        dtype: str | None = None,
        staged: bool = False,
    ) -> None:
        """`sources` are this rank's tensors that the result depends on."""
        _C._check_write(caller, tensor)
        self._caller, self._tensor, self._sources = caller, tensor, sources
        self._alias, self._records = tensor.detach(), is_grad_enabled()
        dtype = dtype or tensor.dtype.name
        self._is_staged = staged or not _fits(tensor, dtype)
        self.memory = allocate(tensor.shape, dtype) if self._is_staged else self._alias

    def begin(self, values: Tensor | None = None) -> Tensor:
        """Returns the memory for MPI to write, filled with `values` if they are given."""
        if values is self._tensor and not self._is_staged:
            values = None
        # Counting a write now keeps a backward pass from reading half of it.
        _C._store_values(self._caller, self.memory, values)
        return self.memory

    def finish(self) -> None:
        if self._is_staged:
            _C._store_values(self._caller, self._alias, self.memory)
        with set_grad_enabled(self._records):
            _C._record_write(self._caller, self._tensor, self._sources)
