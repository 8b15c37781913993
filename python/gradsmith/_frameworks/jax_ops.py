"""Makes each op a function of JAX's arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .calls import Call, Framework
from .functions import BaseOps, Function
from .jax_primitive import apply, target_of
from .traced_numbers import with_tensors_for_numbers

# The handler checks the real sizes when it runs.
_JAX = Framework("jax", jax.Array, jnp.moveaxis, jnp.broadcast_to, jnp.dtype, lambda a, b: None)


def _traced_numbers(values: list[Any]) -> dict[int, Any]:
    """An example for each Python number that JAX has made an array, unless there are only such."""
    types = {i: jax.typeof(each) for i, each in enumerate(values) if isinstance(each, jax.Array)}
    weak = {i: each.dtype for i, each in types.items() if each.weak_type and not each.shape}
    has_other = any(i not in weak for i in types if i < len(values) - 1)  # The last is the seed.
    return {i: np.ones((), dtype).item() for i, dtype in weak.items() if has_other}


def _as_dtype(array: Any, dtype: Any) -> Any:
    return array.astype(jax.dtypes.canonicalize_dtype(dtype))


class JaxFunction(Function):
    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        entry = self._entry
        values = self._bind(*args, **self._respelled(keywords))
        key = values.pop() if entry.draws else None
        for position, argument in enumerate(entry.arguments):
            # Under `jit`, a NumPy array or a constant may arrive as a subclass or as a wrapper.
            value = values[position]
            is_array = isinstance(value, np.ndarray) or type(value).__name__ == "TypedNdArray"
            if argument.type == "Tensor" and is_array:
                values[position] = jnp.asarray(value)
        self._convert(values)
        if entry.draws:
            key = jax.lax.bitcast_convert_type(jax.random.bits(key, (2,), jnp.uint32), jnp.int32)
        call, values = Call(self._kernel, jnp.result_type(float)), [*values, key]
        if traced := _traced_numbers(values):
            values, dtypes = with_tensors_for_numbers(call, values, traced, _as_dtype)
            outputs = list(map(_as_dtype, apply(call, values), dtypes))
        else:
            call.infer(values)  # An error then has this line in its traceback, and not JAX's.
            outputs = apply(call, values)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _dtype(self, value: Any) -> Any:
        return None if value is None else jnp.dtype(value)


class Ops(BaseOps):
    framework = _JAX

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        label = self.binary.label
        for platform in ("cpu", "CUDA"):
            handler = jax.ffi.pycapsule(self.binary.library[f"{label}_xla_{platform.lower()}"])
            jax.ffi.register_ffi_target(target_of(label), handler, platform)

    def _function(self, kernel: Any, bind: Callable[..., list[Any]]) -> Function:
        return JaxFunction(kernel, bind)
