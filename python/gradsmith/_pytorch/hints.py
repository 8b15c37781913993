"""What to write in place of PyTorch's names for tensors, modules and the arguments of ops.

A hint about one op's meaning is not here but in its entry, under `unlike_pytorch`.
"""

from __future__ import annotations

import re
import sys
from typing import NoReturn

from .. import _C

_TENSOR = {
    "masked_scatter": "write x[mask] = values",
    "take_along_dim": "write x.take_along_axis",
    "movedim": "write x.moveaxis",
    "grad_fn": "is_leaf says whether an op produced it, and gs.autograd.to_dot draws the graph",
    "type": "read x.dtype, or convert with x.to(dtype)",
    "nelement": "write x.numel()",
    "view_as": "write x.reshape(other.shape)",
    "reshape_as": "write x.reshape(other.shape)",
    "new_tensor": "write gs.tensor(data, dtype=x.dtype, device=x.device)",
    "new_full": "write gs.full(shape, value, dtype=x.dtype, device=x.device)",
    **{
        f"new_{op}": f"write gs.{op}(shape, dtype=x.dtype, device=x.device)"
        for op in ("zeros", "ones", "empty")
    },
    **{
        f"{op}_": f"an in-place op never changes a shape, so write x = x.{op}(...)"
        for op in ("squeeze", "unsqueeze", "transpose", "t")
    },
    "clamp_min": "write x.clamp(min=value)",
    "clamp_max": "write x.clamp(max=value)",
    "scatter_add": "write x.put_along_axis(index, src, dim, reduce='add', broadcast=False)",
    "byte": "write x.to(gs.uint8)",
    "values": "max, min and sort return only the values, and topk a plain tuple",
    "indices": "argmax, argmin and argsort give the indices, and topk returns a plain tuple",
}

# For the import statements that PyTorch programs start with.
_MODULES = {
    "gradsmith.optim.lr_scheduler": "the schedules are in gradsmith.optimizer.lr",
    "gradsmith.utils.data": "datasets, samplers and DataLoader are in gradsmith.io",
}

# By a pattern for the TypeError that an op's arguments have caused.
_ARGUMENTS = {
    "no argument 'out'": "assign the result, or write out.copy_(result)",
    "no argument 'inplace'": "leave it out, or call the op whose name ends in '_'",
    "no argument 'alpha'": "multiply the second operand by it",
    "no argument 'correction'": "write unbiased=True for 1, or unbiased=False for 0",
    "no argument 'rounding_mode'": "write x // y, or (x / y).trunc()",
    "no argument 'as_tuple'": "write x.nonzero().unbind(1)",
    "no argument 'generator'": "there is one random number generator, which manual_seed seeds",
    "no argument 'device'": "the result is on the device of the inputs",
    "no argument 'requires_grad'": "call requires_grad_() on the result",
    "'dtype' must be a dtype, got bool": "if this is meant for keepdim, write keepdim=",
    "'approximate' must be a bool, got str": "write approximate=True for 'tanh'",
    "'high' must be an int, got (tuple|list)": "write the shape as size=",
    "'index' must be a tensor, got int": "the index comes before the axis: write dim= and index=",
}


def for_arguments(cause: str) -> str:
    """Returns the hint for an error in an op's arguments, or "" if there is none."""
    return next((hint for pattern, hint in _ARGUMENTS.items() if re.search(pattern, cause)), "")


class _MissingMember:
    """A descriptor that raises AttributeError with a hint.

    A `__getattr__` on `Tensor` could do the same, but would slow down every method call.
    """

    def __init__(self, name: str, hint: str) -> None:
        self._complaint = f"has no attribute {name!r}; {hint}"

    def __get__(self, tensor: object, owner: type) -> NoReturn:
        # With an empty name, Python adds no "Did you mean" of its own to the hint.
        raise AttributeError(f"{owner.__name__!r} object {self._complaint}", name="")


class _MissingModules:
    """The last finder of the import system, which therefore sees only imports that would fail."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name in _MODULES:
            raise ModuleNotFoundError(f"No module named {name!r}; {_MODULES[name]}")


def _tensor_dir(tensor: _C.Tensor) -> list[str]:
    """Lists the attributes of a tensor, without those that exist only to give a hint."""
    return [name for name in object.__dir__(tensor) if name not in _TENSOR or hasattr(tensor, name)]


for _name, _hint in _TENSOR.items():
    _C._add_missing_member(_name, _MissingMember(_name, _hint))
_C._add_member("__dir__", _tensor_dir)
sys.meta_path.append(_MissingModules)
