"""Makes each op a function of JAX's arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .calls import Binary, Call, Framework, Kernel
from .entries import Entry
from .functions import Function
from .jax_primitive import apply, target_of

# The handler checks the real sizes when it runs.
_JAX = Framework("jax", jax.Array, jnp.moveaxis, jnp.broadcast_to, jnp.dtype, lambda a, b: None)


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
        self._resolve_weak_types(values)
        if entry.draws:
            key = jax.lax.bitcast_convert_type(jax.random.bits(key, (2,), jnp.uint32), jnp.int32)
        call, values = Call(self._kernel, jnp.result_type(float)), [*values, key]
        call.infer(values)  # An error then has this line in its traceback, and not JAX's.
        outputs = apply(call, values)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def _dtype(self, value: Any) -> Any:
        return None if value is None else jnp.dtype(value)

    def _resolve_weak_types(self, values: list[Any]) -> None:
        """A number that `jit` has made an array must not widen the other inputs, as in JAX."""
        arrays = {
            i: value
            for i, (argument, value) in enumerate(zip(self._entry.arguments, values, strict=True))
            if argument.is_promoted and isinstance(value, jax.Array)
        }
        weak = [i for i, each in arrays.items() if jax.typeof(each).weak_type]
        for position in weak:
            values[position] = arrays[position].astype(jnp.result_type(*arrays.values()))


class Ops:
    """The ops of one generated module."""

    def __init__(
        self,
        module_file: str,
        label: str,
        namespace: str,
        dtype_codes: Mapping[str, int],
        entries: Sequence[Mapping[str, Any]],
    ) -> None:
        binary = Binary.beside(module_file, label, dtype_codes, _JAX)
        for platform in ("cpu", "CUDA"):
            handler = jax.ffi.pycapsule(binary.library[f"{label}_xla_{platform.lower()}"])
            jax.ffi.register_ffi_target(target_of(label), handler, platform)
        self._kernels = {each["name"]: Kernel(binary, Entry.of(each)) for each in entries}

    def function(self, op: str) -> Callable[[Callable[..., list[Any]]], Callable[..., Any]]:
        return lambda bind: JaxFunction(self._kernels[op], bind)
