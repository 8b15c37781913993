"""The types of the compiled core. Those of the ops are generated.

The docstrings of `Tensor` and its members are written only here, also for the members that are
implemented in Python. The build copies them into the compiled module, where `help` finds them.
"""

import builtins
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType, ModuleType
from typing import Any, Protocol, Self, SupportsIndex, TypeAlias, TypeVar, overload

import numpy
from numpy.typing import NDArray

from . import _dtype
from ._element_count import ElementCount
from ._op_stubs import *  # noqa: F403
from ._op_stubs import _OpMethods
from ._place import CPUPlace, CUDAPlace, Place
from ._registry import OpInfo
from .autograd._hooks import Hook, HookHandle
from .distributed._mesh import DistributedLayout, Placement, ProcessMesh
from .static._scope import Scope
from .static._scope import get_value as _get_value

# A NumPy array or scalar. With NumPy's own types here, a type checker would take the result of
# `array < tensor` for an array, although the tensor handles that operator.
class _NumPyValue(Protocol):
    def __array__(self) -> NDArray[Any]: ...
    def tobytes(self) -> bytes: ...

_DTypeLike: TypeAlias = _dtype.dtype | str | numpy.dtype[Any] | type
_PlaceLike: TypeAlias = Place | str
_Number: TypeAlias = float | numpy.number[Any] | numpy.bool_ | Tensor
_Operand: TypeAlias = float | Tensor | _NumPyValue
_Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_IndexItem: TypeAlias = (
    SupportsIndex | builtins.slice | EllipsisType | _NumPyValue | Sequence[Any] | None
)
_Index: TypeAlias = _IndexItem | tuple[_IndexItem, ...]

class _Mode: ...
class _Program: ...

_Variable: TypeAlias = tuple[str, int, _dtype.dtype, list[int], builtins.bool]
_BySlot: TypeAlias = dict[int, Tensor]
_Result = TypeVar("_Result")

# A node of the graph and one of its outputs.
_End: TypeAlias = tuple[int, int] | None
_SavedDescription: TypeAlias = tuple[str, int, str, str, str]
_NodeDescription: TypeAlias = tuple[
    str, str, builtins.bool, list[str], list[_End], list[_SavedDescription]
]

# These are not in the body of Tensor, where their names would hide the built-in types.
class _Conversions:
    def bool(self) -> Tensor:
        """Converts the tensor to bool, as `to("bool")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").bool().dtype
            gradsmith.bool
        """
    def int(self) -> Tensor:
        """Converts the tensor to int32, as `to("int32")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").int().dtype
            gradsmith.int32
        """
    def long(self) -> Tensor:
        """Converts the tensor to int64, as `to("int64")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").long().dtype
            gradsmith.int64
        """
    def half(self) -> Tensor:
        """Converts the tensor to float16, as `to("float16")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").half().dtype
            gradsmith.float16
        """
    def bfloat16(self) -> Tensor:
        """Converts the tensor to bfloat16, as `to("bfloat16")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").bfloat16().dtype
            gradsmith.bfloat16
        """
    def float(self) -> Tensor:
        """Converts the tensor to float32, as `to("float32")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").float().dtype
            gradsmith.float32
        """
    def double(self) -> Tensor:
        """Converts the tensor to float64, as `to("float64")` does.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([0, 2], "int8").double().dtype
            gradsmith.float64
        """

__version__: str

class Tensor(_OpMethods, _Conversions):
    """An n-dimensional array on a CPU or a GPU, which records how it was computed.

    Most ops are also its methods, so `x.sum()` is `gs.sum(x)`. It supports Python's arithmetic
    and comparison operators, and NumPy's indexing.

    The constructor copies its data as `gs.to_tensor` does, except that the copy of a tensor
    stays on that tensor's device by default.

    Args:
        data: A number, a NumPy array, a tensor, or nested lists of these.
        dtype: The dtype of the result. By default, arrays and tensors keep theirs, Python's
            floats take the default dtype, and its ints int64.
        stop_gradient: False makes it a leaf that needs a gradient.
        place: The device, as a place or a name such as "gpu:0".

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.Tensor([1.0, 2.0], stop_gradient=False)
        >>> (x * x).sum().backward()
        >>> x.shape, x.grad.tolist()
        ([2], [2.0, 4.0])
    """

    name: str
    """A label that you may set.

    A tensor without one gets a numbered name when this is first read.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.zeros([2, 3])
        >>> x.name = "images"
        >>> x.name
        'images'
    """
    persistable: builtins.bool
    """Whether a program of static mode keeps the tensor's values in a scope between runs.

    It is true for a parameter.

    Examples:
        >>> import gradsmith as gs
        >>> gs.zeros([2]).persistable, gs.nn.Linear(2, 2).weight.persistable
        (False, True)
    """
    stop_gradient: builtins.bool
    """False if the tensor needs a gradient, and True otherwise.

    It is the opposite of `requires_grad`. Setting it to True freezes a parameter. Only a tensor
    of floats can need a gradient.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.ones([2])
        >>> x.stop_gradient = False
        >>> (x * 3).stop_gradient
        False
    """
    requires_grad: builtins.bool
    """Whether the tensor needs a gradient.

    It is the opposite of `stop_gradient`, and can be set too.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.ones([2])
        >>> x.requires_grad = True
        >>> (x * 3).requires_grad, x.stop_gradient
        (True, False)
    """
    data: Tensor
    """A view of the tensor that is cut off from autograd, as `detach()` returns.

    Assigning to it calls `set_value` under `no_grad`, so the value must have the tensor's shape
    and dtype.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> x.data -= 0.5
        >>> x.tolist(), x.data.requires_grad
        ([0.5, 1.5], False)
    """
    grad: Tensor | None
    """The gradient that `backward` has accumulated, or None before the first one.

    Only a leaf gets one, unless `retain_grads` was called. You can assign a tensor of the same
    shape and dtype, or None.

    Examples:
        >>> import gradsmith as gs
        >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
        >>> (x * 3).sum().backward()
        >>> x.grad.tolist()
        [3.0, 3.0]
    """
    def __new__(
        cls,
        data: object,
        dtype: _DTypeLike | None = None,
        stop_gradient: builtins.bool = True,
        *,
        place: Place | str | None = None,
    ) -> Self: ...
    @property
    def shape(self) -> list[int]:
        """The size of each axis, as a list of ints.

        While a program is traced, a size that may differ between runs is symbolic.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3]).shape
            [2, 3]
        """
    @property
    def strides(self) -> list[int]:
        """The step in memory along each axis, as a list of ints.

        It counts elements, not bytes as NumPy does. A stride can be zero or negative.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2, 3])
            >>> x.strides, x.T.strides
            ([3, 1], [1, 3])
        """
    @property
    def dtype(self) -> _dtype.dtype:
        """The type of the elements.

        A dtype also compares equal to its name.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).dtype
            gradsmith.int64
        """
    @property
    def ndim(self) -> int:
        """The number of axes.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3]).ndim
            2
        """
    @property
    def size(self) -> ElementCount:
        """The number of elements, as an int.

        That int can also be called like PyTorch's method: `x.size()` gives the shape as a tuple,
        and `x.size(axis)` the size of one axis. `numel()` returns a plain `int`.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2, 3])
            >>> x.size, x.size(), x.size(-1)
            (6, (2, 3), 3)
        """
    @property
    def device(self) -> CPUPlace | CUDAPlace:
        """The same as `place`, under PyTorch's name."""
    @property
    def place(self) -> CPUPlace | CUDAPlace:
        """The device that holds the elements, as a `CPUPlace` or a `CUDAPlace`.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1], place="cpu").place
            Place(cpu)
        """
    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3, 4]).T.shape
            [4, 3, 2]
        """
    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped, which transposes each matrix of a batch.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3, 4]).mT.shape
            [2, 4, 3]
        """
    @property
    def itemsize(self) -> int:
        """The number of bytes in one element.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2], "float16").itemsize
            2
        """
    @property
    def is_cuda(self) -> builtins.bool:
        """Whether the tensor is on a GPU.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1], place="cpu").is_cuda
            False
        """
    @property
    def inplace_version(self) -> int:
        """The number of in-place writes to the tensor's memory, through it or any view.

        Autograd uses it to detect that a tensor which was saved for `backward` has changed.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2, 3])
            >>> x[0] = 1
            >>> x.inplace_version
            1
        """
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether the tensor has no autograd history, because no recorded op produced it.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> x.is_leaf, (x * 2).is_leaf
            (True, False)
        """
    def backward(
        self,
        grad_tensor: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        *,
        create_graph: builtins.bool = False,
    ) -> None:
        """Computes the gradient of this tensor, and adds it to `grad` of each leaf that needs one.

        It raises `RuntimeError` if the tensor has no autograd history.

        Args:
            grad_tensor: The gradient with respect to this tensor, in its shape. By default it is
                all ones, which differentiates the sum of the elements.
            retain_graph: Whether to keep the saved tensors for another backward pass. By default it
                is the same as `create_graph`.
            create_graph: Whether to record the backward pass, so that the gradients can be
                differentiated in turn.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> (x * x).sum().backward()
            >>> x.grad.tolist()
            [2.0, 4.0]
        """
    def clear_grad(self, set_to_zero: builtins.bool = True) -> None:
        """Resets `grad`, so that the next backward pass does not add to the old gradient.

        Args:
            set_to_zero: True makes an existing gradient zeros, and False makes it None.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> x.sum().backward()
            >>> x.clear_grad()
            >>> x.grad.tolist()
            [0.0, 0.0]
        """
    def clear_gradient(self, set_to_zero: builtins.bool = True) -> None:
        """The same as `clear_grad`."""
    def set_value(self, value: Tensor | NDArray[Any], scope: Scope | None = None) -> None:
        """Copies values into the tensor's memory.

        It may write to a parameter without `no_grad`. No gradient flows to `value`, and the result
        of an op loses its autograd history.

        Args:
            value: A tensor or a NumPy array with this tensor's shape and dtype.
            scope: A scope of static mode. The values then go to the tensor of this name in it.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> x.set_value(gs.to_tensor([5.0, 6.0]))
            >>> x.tolist()
            [5.0, 6.0]
        """
    get_value = _get_value
    def set_tensor(self, value: Tensor) -> None:
        """Moves the tensor to new memory, with the values, shape and dtype of another.

        Existing views keep the old memory. No gradient flows to `value`.

        Args:
            value: The tensor to copy.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2])
            >>> x.set_tensor(gs.to_tensor([1, 2, 3]))
            >>> x.tolist()
            [1, 2, 3]
        """
    def register_hook(self, hook: Hook) -> HookHandle:
        """Registers a function that every backward pass calls with this tensor's gradient.

        Args:
            hook: It is called as `hook(gradient)`, and returns a replacement for the gradient, or
                None to keep it.

        Returns:
            A handle whose `remove()` unregisters the hook.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> handle = x.register_hook(lambda gradient: gradient * 10)
            >>> x.sum().backward()
            >>> x.grad.tolist()
            [10.0, 10.0]
        """
    def retain_grads(self) -> None:
        """Makes `backward` fill `grad` of this tensor although it is not a leaf.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> h = x * 2
            >>> h.retain_grads()
            >>> (h * h).sum().backward()
            >>> h.grad.tolist()
            [4.0, 8.0]
        """
    def retain_grad(self) -> None:
        """The same as `retain_grads`."""
    def to(
        self,
        *args: Place | _DTypeLike | Tensor | builtins.bool | None,
        device: Place | str | None = None,
        dtype: _DTypeLike | None = None,
        blocking: builtins.bool | None = None,
        other: Tensor | None = None,
        non_blocking: builtins.bool | None = None,
    ) -> Tensor:
        """Converts the tensor to another device, another dtype, or both.

        The conversion is differentiable.

        Args:
            *args: Any of `device`, `dtype`, `blocking` and `other`, in any order.
            device: A place, or a name such as "cpu", "gpu:0" or "cuda".
            dtype: A dtype or its name.
            blocking: Ignored. A copy to a GPU never needs to wait, and a copy from one always does.
            other: A tensor whose device and dtype to take.
            non_blocking: Ignored, like `blocking`.

        Returns:
            A copy, or the tensor itself if nothing has to change.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).to("cpu", gs.float32).tolist()
            [1.0, 2.0]
        """
    def cuda(
        self,
        device_id: int | None = None,
        blocking: builtins.bool = True,
        *,
        non_blocking: builtins.bool = False,
    ) -> Tensor:
        """Copies the tensor to a GPU, differentiably.

        Args:
            device_id: The index of the GPU. By default it is the tensor's own GPU, or else the
                default device if that is a GPU, or else the first.
            blocking: Ignored. A copy to a GPU never needs to wait, and a copy from one always does.
            non_blocking: Ignored, like `blocking`.

        Returns:
            A copy, or the tensor itself if it is already there.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1, 2])
            >>> (x.cuda() if gs.cuda.is_available() else x).tolist()
            [1, 2]
        """
    def cpu(self) -> Tensor:
        """Copies the tensor to the CPU, differentiably.

        Returns:
            A copy, or the tensor itself if it is already there.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).cpu().place
            Place(cpu)
        """
    def numpy(self) -> NDArray[Any]:
        """Copies the values into a NumPy array.

        It works on any device, and on a tensor that needs a gradient. Unlike in PyTorch, the array
        never shares the tensor's memory.

        Returns:
            An array of the same shape and dtype. bfloat16 and float8 use the dtypes of `ml_dtypes`.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).numpy()
            array([1, 2])
        """
    def to_numpy(self) -> NDArray[Any]:
        """The same as `numpy`, under the name that matplotlib looks for."""
    def tolist(self) -> Any:
        """Copies the values into Python lists.

        Returns:
            Nested lists of numbers, or one number for a 0-d tensor.

        Examples:
            >>> import gradsmith as gs
            >>> gs.arange(4).reshape([2, 2]).tolist()
            [[0, 1], [2, 3]]
        """
    def item(self, *index: SupportsIndex) -> Any:
        """Reads one element as a Python number.

        Args:
            *index: Nothing for a tensor with one element. Otherwise one int for each axis, or a
                single position in row-major order.

        Returns:
            A bool, an int or a float.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([[1, 2], [3, 4]])
            >>> x.sum().item(), x.item(1, 0), x.item(3)
            (10, 3, 4)
        """
    @property
    def placements(self) -> list[Placement] | None:
        """How a distributed tensor is divided along each axis of its mesh, or else None.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2]).placements is None
            True
        """
    @property
    def process_mesh(self) -> ProcessMesh | None:
        """The mesh of ranks that hold a distributed tensor, or None for any other tensor.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2]).process_mesh is None
            True
        """
    def is_dist(self) -> builtins.bool:
        """Tests whether this is a distributed tensor, as `distributed.shard_tensor` makes.

        Returns:
            A bool.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2]).is_dist()
            False
        """
    def local_value(self) -> Tensor:
        """Gives this rank's shard of a distributed tensor.

        It raises `TypeError` for any other tensor.

        Returns:
            An ordinary tensor that is a view of the shard.

        Examples:
            >>> import gradsmith as gs
            >>> import gradsmith.distributed as dist
            >>> x = dist.shard_tensor(gs.arange(4), dist.ProcessMesh([0]), [dist.Shard(0)])
            >>> x.local_value().tolist()
            [0, 1, 2, 3]
        """
    def data_ptr(self) -> int:
        """Gives the address of the first element, in the memory of the tensor's device.

        Returns:
            The address as an int.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([4], "float32")
            >>> x[1:].data_ptr() - x.data_ptr()
            4
        """
    def element_size(self) -> int:
        """Gives the size of one element, as `itemsize` does.

        Returns:
            The number of bytes.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2], "float64").element_size()
            8
        """
    def ndimension(self) -> int:
        """The same as `dim`."""
    @overload
    def stride(self, dim: None = None) -> list[int]:
        """Gives the step in memory along one axis or all of them, counted in elements.

        Args:
            dim: An axis, or None for all.

        Returns:
            An int for one axis, and otherwise the list `strides`.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2, 3])
            >>> x.stride(), x.stride(0)
            ([3, 1], 3)
        """
    @overload
    def stride(self, dim: int) -> int: ...
    def is_floating_point(self) -> builtins.bool:
        """Tests whether the dtype is a float.

        Returns:
            A bool.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor(1.0).is_floating_point(), gs.to_tensor(1).is_floating_point()
            (True, False)
        """
    def is_integer(self) -> builtins.bool:
        """Tests whether the dtype is an integer. The dtype bool is not one.

        Returns:
            A bool.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor(1).is_integer(), gs.to_tensor(True).is_integer()
            (True, False)
        """
    def type_as(self, other: Tensor) -> Tensor:
        """Converts the tensor to the dtype of another, as `to(other.dtype)` does.

        Args:
            other: The tensor whose dtype to take.

        Returns:
            A copy, or the tensor itself if it has that dtype.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).type_as(gs.ones([1])).tolist()
            [1.0, 2.0]
        """
    def pin_memory(self, blocking: builtins.bool = True) -> Tensor:
        """Returns the tensor on the CPU, as `cpu` does.

        There is nothing to pin, because every copy to a GPU goes through a pinned buffer.

        Args:
            blocking: Ignored.

        Returns:
            A copy, or the tensor itself if it is on the CPU.

        Examples:
            >>> import gradsmith as gs
            >>> gs.to_tensor([1, 2]).pin_memory().place
            Place(cpu)
        """
    def gradient(self) -> NDArray[Any] | None:
        """Copies `grad` into a NumPy array.

        Returns:
            The array, or None if there is no gradient.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> x.sum().backward()
            >>> x.gradient().tolist()
            [1.0, 1.0]
        """
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Sets whether the tensor needs a gradient.

        Args:
            requires_grad: The new value of `requires_grad`.

        Returns:
            This tensor.

        Examples:
            >>> import gradsmith as gs
            >>> gs.ones([2]).requires_grad_().stop_gradient
            False
        """
    def detach_(self) -> Self:
        """Drops the tensor's autograd history for good, and sets `stop_gradient`.

        The result of an op moves to new memory, so that its existing views keep their history.

        Returns:
            This tensor.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.to_tensor([1.0, 2.0], stop_gradient=False)
            >>> h = (x * 2).detach_()
            >>> h.is_leaf, h.stop_gradient
            (True, True)
        """
    def numel(self) -> int:
        """Counts the elements.

        Returns:
            The product of the sizes, as an int.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3]).numel()
            6
        """
    def dim(self) -> int:
        """Counts the axes, as `ndim` does.

        Returns:
            The number of axes.

        Examples:
            >>> import gradsmith as gs
            >>> gs.zeros([2, 3]).dim()
            2
        """
    def is_contiguous(self) -> builtins.bool:
        """Tests whether the elements lie in memory in row-major order, without gaps.

        Returns:
            A bool.

        Examples:
            >>> import gradsmith as gs
            >>> x = gs.zeros([2, 3])
            >>> x.is_contiguous(), x.T.is_contiguous()
            (True, False)
        """
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> NDArray[Any]: ...
    def _has_gradient_to_lose(self) -> builtins.bool: ...
    def __array_wrap__(
        self, array: Any, context: Any = None, return_scalar: builtins.bool = False
    ) -> Any: ...
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: builtins.bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __copy__(self) -> Self: ...
    def __deepcopy__(self, memo: dict[int, Any]) -> Self: ...
    def __getitem__(self, index: _Index, /) -> Tensor: ...
    def __setitem__(self, index: _Index, value: object, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __contains__(self, value: object, /) -> builtins.bool: ...
    def __bool__(self) -> builtins.bool: ...
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...
    def __index__(self) -> int: ...
    def __hash__(self) -> int: ...

def _seed(seed: int, /) -> None: ...
def _set_num_threads(count: int, /) -> None: ...
def _get_num_threads() -> int: ...
def _set_default_dtype(dtype: _DTypeLike, /) -> None: ...
def _get_default_dtype() -> str: ...
def _active_isa() -> str: ...
def _available_isas() -> list[str]: ...
def _get_device() -> int: ...
def _set_device(device: int, /) -> None: ...
def _check_device(device: int, /) -> None: ...
def _transfer_tensor(tensor: Tensor, device: int, dtype: object, /) -> Tensor: ...
def _call_on_device(device: int, function: Callable[[], _Result], /) -> _Result: ...
def _replace_data(target: Tensor, source: Tensor, /) -> None: ...
def _has_cuda() -> builtins.bool: ...
def _count_gpus() -> int: ...
def _raised_gpu_faults() -> int: ...
def _take_skipped_updates(tensor: Tensor, /) -> int: ...
def _gpu_properties(device: int, /) -> tuple[str, int, int, int, int]: ...
def _synchronize(device: int | None, /) -> None: ...
def _memory_stats(device: int, /) -> list[int]: ...
def _reset_peak(device: int, reserved: builtins.bool, /) -> None: ...
def _empty_cache() -> None: ...
def _cudnn_version() -> int: ...
def _gpu_setting(name: str, enabled: builtins.bool | None, /) -> builtins.bool: ...
def _begin_multi_tensor_scope() -> None: ...
def _end_multi_tensor_scope() -> None: ...
def _is_grad_enabled() -> builtins.bool: ...
def _swap_grad_mode(enabled: builtins.bool, /) -> builtins.bool: ...
def _run_backward(
    outputs: Sequence[Tensor | None],
    inputs: Sequence[Tensor | None] | None,
    seeds: Sequence[Tensor | None],
    retain_graph: builtins.bool | None,
    create_graph: builtins.bool,
    allow_unused: builtins.bool,
    no_grad_vars: Sequence[Tensor | None],
    /,
) -> list[Tensor | None]: ...
def _op_table(registry: str, /) -> list[OpInfo]: ...
def _op_function(name: str, /) -> Callable[..., Any]: ...
def _add_functions(module: ModuleType, registry: str, /) -> None: ...
def _provide(function_or_class: _Result, /) -> _Result: ...
def _set_dtype_objects(by_name: object, name_of: object, /) -> None: ...
def _install_interpreter_hooks(package_folder: str, /) -> None: ...
def _add_member(name: str, member: object, /) -> None: ...
def _add_missing_member(name: str, member: object, /) -> None: ...
def _share_array(array: NDArray[Any], owner: object, /) -> Tensor: ...
def _to_capsule(
    tensor: Tensor, versioned: builtins.bool, copied: builtins.bool, as_bits: builtins.bool, /
) -> object: ...
def _from_capsule(
    capsule: object,
    device: int | None,
    copy: builtins.bool | None,
    legacy_is_read_only: builtins.bool,
    is_ordered: builtins.bool,
    /,
) -> Tensor: ...
def _stream_for_producer(device: int, /) -> int: ...
def _order_before_consumer(device: int, stream: int | None, /) -> None: ...
def _open_tensor_file(file: int | Callable[[int, int], bytes], name: str, /) -> object: ...
def _describe_tensor_file(
    file: object, /
) -> tuple[dict[str, str], dict[str, tuple[str, list[int], int, int]], int]: ...
def _read_stored(file: object, name: str, target: Tensor, /) -> None: ...
def _write_stored(
    tensors: list[tuple[str, Tensor, str]],
    metadata: dict[str, str],
    write: Callable[[bytes], None],
    rewrite_start: Callable[[bytes], None] | None,
    /,
) -> None: ...
def _start_writeback(descriptor: int, /) -> None: ...
def _allocate_tensor(
    cls: type[Tensor], shape: Sequence[int], dtype: str, place: Place, /
) -> Tensor: ...
def _range_bytes(tensor: Tensor, first: int, count: int, dtype: str, /) -> bytes: ...
def _fill_range(tensor: Tensor, first: int, data: bytes, dtype: str, /) -> None: ...
def _check_write(name: str, target: Tensor, /) -> None: ...
def _record_write(name: str, target: Tensor, sources: Sequence[Tensor], /) -> None: ...
def _store_values(name: str, target: Tensor, values: Tensor | None, /) -> None: ...
def _may_overlap(first: Tensor, second: Tensor, /) -> builtins.bool: ...
def _fills_grads() -> builtins.bool: ...
def _call_after_backward(function: Callable[[builtins.bool], None], /) -> None: ...
def _get_random_position() -> tuple[int, int]: ...
def _set_random_position(seed: int, position: int, /) -> None: ...
def _start_profiler() -> None: ...
def _stop_profiler() -> list[tuple[str, str, int, int, int]]: ...
def _sparse_grad(tensor: Tensor, /) -> list[Tensor]: ...
def _describe_graph(
    roots: list[Tensor], marked: list[Tensor], /
) -> tuple[list[_NodeDescription], list[_End]]: ...
def _watch_memory(tensor: Tensor, /) -> int | None: ...
def _check_memory(tensor: Tensor, checksum: int | None, /) -> None: ...
def _operands_with_history(function: Callable[[], None], /) -> list[Tensor]: ...
def _apply_layer(name: str, call: object, inputs: list[Tensor], /) -> list[Tensor]: ...
def _run_recomputed(
    function: Callable[[], list[Tensor]], arguments: list[Tensor], replays_random: builtins.bool, /
) -> str: ...
def _make_auto_cast(
    enabled: builtins.bool,
    dtype: _DTypeLike,
    promotes: builtins.bool,
    classes: dict[tuple[str, str], builtins.bool],
    /,
) -> _Mode: ...
def _current_auto_cast() -> _Mode | None: ...
def _make_nan_check() -> _Mode: ...
def _make_op_counter(counts: dict[str, dict[str, int]], /) -> _Mode: ...
def _enter_mode(mode: _Mode, /) -> None: ...
def _leave_mode(mode: _Mode, /) -> None: ...
def _make_recorder(style: str, /) -> _Mode: ...
def _copy_recorder(recorder: _Mode, for_test: builtins.bool, /) -> _Mode: ...
def _recording_style() -> str | None: ...
def _unrecorded(function: Callable[[], _Result], /) -> _Result: ...
def _give_up(reason: str, /) -> None: ...
def _set_trains(recorder: _Mode, trains: builtins.bool, /) -> None: ...
def _take_ran_backward(recorder: _Mode, /) -> builtins.bool: ...
def _finish_recorder(recorder: _Mode, /) -> str: ...
def _add_input(recorder: _Mode, sample: Tensor, name: str, shape: Sequence[int], /) -> None: ...
def _slot_of(recorder: _Mode, value: object, takes_in: builtins.bool, /) -> int | None: ...
def _recorded_tensors(
    recorder: _Mode, held_only: builtins.bool, /
) -> tuple[_BySlot, _BySlot, _BySlot]: ...
def _recorded_length(recorder: _Mode, /) -> int: ...
def _recorded_program(
    recorder: _Mode, outputs: Sequence[int], names: Sequence[str], /
) -> _Program: ...
def _calculate_size(left: object, operation: str, right: object, /) -> Any: ...
def _compare_size(left: object, relation: str, right: object, /) -> builtins.bool: ...
def _follow_item(tensor: Tensor, /) -> Any: ...
def _without_gradient(tensor: Tensor, sources: list[Tensor], name: str, /) -> Tensor: ...
def _is_variable(tensor: Tensor, /) -> builtins.bool: ...
def _has_gradient_hooks(tensor: Tensor, /) -> builtins.bool: ...
def _run_program(
    program: _Program,
    inputs: Sequence[Tensor],
    state: Sequence[Tensor],
    home: Tensor | int | None,
    /,
) -> list[Any]: ...
def _program_text(program: _Program, /) -> str: ...
def _describe_program(
    program: _Program, /
) -> tuple[list[_Variable], list[_Variable], list[str]]: ...
def _program_for_test(program: _Program, /) -> _Program: ...
def _program_for_run(
    program: _Program, given: Sequence[str], outputs: Sequence[int], /
) -> _Program: ...
def _program_to_json(program: _Program, /) -> str: ...
def _program_from_json(text: str, /) -> _Program: ...
def _current_op_name(stored_name: str, /) -> str: ...
def _seal_json(content: str, /) -> str: ...
def _unseal_json(text: str, /) -> str: ...
def _open_bundle(prefix: bytes, device: int, /) -> tuple[str, dict[str, Tensor]]: ...
def _get_layout(tensor: Tensor, /) -> DistributedLayout | None: ...
def _attach_layout(tensor: Tensor, layout: DistributedLayout, shape: Sequence[int], /) -> None: ...
def _call_locally(function: Callable[[], _Result], /) -> _Result: ...
def _protect_if_shared(tensor: Tensor, others: list[Tensor], /) -> None: ...
