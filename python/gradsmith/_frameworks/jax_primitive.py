"""The JAX primitive that runs any encoded call through `jax.ffi`, and its rules.

JAX gets reverse mode by transposing forward mode. The `jvp` rule adds a forward step to a call, and
the transposition turns that step round, so a gradient runs the backward kernel alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .batching import batched
from .calls import Call, Kernel, Step, specs_of
from .encoding import decode, encode
from .entries import Spec

Words = tuple[int, ...]

_primitive = Primitive("gradsmith")
_primitive.multiple_results = True


def target_of(label: str) -> str:
    """The name of a registry's handler."""
    return f"gradsmith_{label}"


def apply(call: Call, values: Sequence[Any]) -> Any:
    arrays, words = encode(call, values)
    # Under `shard_map`, a shared weight must be marked as varying, so that its gradient is summed.
    varying = [jax.typeof(each).manual_axis_type.varying for each in arrays]
    if any(varying):
        lacking = [tuple(frozenset().union(*varying) - each) for each in varying]
        arrays = [
            jax.lax.pcast(a, axes, to="varying") for a, axes in zip(arrays, lacking, strict=True)
        ]
    return _primitive.bind(*arrays, kernel=call.kernel, words=tuple(words))


def _output_types(*types: Any, kernel: Kernel, words: Words) -> list[Any]:
    call, values = decode(kernel, [Spec(each.shape, each.dtype) for each in types], words)
    whole = types[0].sharding.update(spec=jax.sharding.PartitionSpec())
    return [
        types[0].update(
            shape=tuple(shape),
            dtype=jax.dtypes.canonicalize_dtype(dtype),
            weak_type=False,
            sharding=whole,
        )
        for shape, dtype in call.infer(values)[0]
    ]


def _run(*arrays: Any, kernel: Kernel, words: Words) -> Any:
    outputs = _output_types(*map(jax.typeof, arrays), kernel=kernel, words=words)
    handler = jax.ffi.ffi_call(target_of(kernel.binary.label), outputs)
    return handler(*arrays, op=kernel.entry.name, words=np.array(words, np.int64))


def _positions(kernel: Kernel, words: Words, count: int) -> list[int]:
    """The position of each operand among the call's values."""
    _, values = decode(kernel, [Ellipsis] * count, words)
    return [i for i, each in enumerate(values) if each is Ellipsis]


def _jvp(arrays: Any, tangents: Any, *, kernel: Kernel, words: Words) -> tuple[Any, Any]:
    outputs = _primitive.bind(*arrays, kernel=kernel, words=words)
    call, values = decode(kernel, map(jnp.asarray, arrays), words)
    moving = {
        position: tangent
        for position, tangent in zip(_positions(kernel, words, len(arrays)), tangents, strict=True)
        if type(tangent) is not ad.Zero and jnp.issubdtype(values[position].dtype, jnp.floating)
    }
    _, flow = call.infer(values, tuple(moving))
    found = {}
    if flow.values and flow.outputs:
        known = call.derivative_values(values, outputs)
        kept = [known[i] if i in flow.saved else v for i, v in enumerate(specs_of(kernel, known))]
        kept += [jnp.asarray(moving[each]) for each in flow.values]
        derivative = call.then(Step(True, flow.outputs, flow.values))
        found = dict(zip(flow.outputs, apply(derivative, kept), strict=True))
    zeros = [ad.Zero(jax.typeof(each).to_tangent_aval()) for each in outputs]
    return outputs, [found.get(k, zero) for k, zero in enumerate(zeros)]


def _sharded_as(gradient: Any, kind: Any) -> Any:
    """With explicit mesh axes an output is replicated, and a gradient must lie as its input."""
    is_split = any(axis is not None for axis in kind.sharding.spec)
    return jax.sharding.reshard(gradient, kind.sharding) if is_split else gradient


def _transpose(cotangents: Any, *arrays: Any, kernel: Kernel, words: Words) -> list[Any]:
    operands = [each if ad.is_undefined_primal(each) else jnp.asarray(each) for each in arrays]
    call, values = decode(kernel, operands, words)
    linear = [i for i, each in enumerate(values) if ad.is_undefined_primal(each)]
    live = [k for k, each in enumerate(cotangents) if type(each) is not ad.Zero]
    if not live:
        return [None] * len(arrays)
    given = [jnp.asarray(cotangents[each]) for each in live]
    start = len(values) - (call.steps[-1].direction_count if call.steps else 0)
    if linear[0] >= start:
        last, chosen = call.steps[-1], [each - start for each in linear]
        outputs, inputs = (live, chosen) if last.is_forward else (chosen, live)
        turned = Step(
            not last.is_forward,
            tuple(last.outputs[each] for each in outputs),
            tuple(last.values[each] for each in inputs),
        )
        found = apply(call._replace(steps=(*call.steps[:-1], turned)), values[:start] + given)
    else:
        # The caller knows the op to be linear in these, so its gradient is the same everywhere.
        def live_outputs(*at: Any) -> list[Any]:
            rest = iter(at)
            all_outputs = apply(
                call, [next(rest) if i in linear else v for i, v in enumerate(values)]
            )
            return [all_outputs[each] for each in live]

        zeros = [ad.instantiate_zeros(ad.Zero(values[each].aval)) for each in linear]
        found = jax.vjp(live_outputs, *zeros)[1](given)
    rest = iter(found)
    return [_sharded_as(next(rest), a.aval) if ad.is_undefined_primal(a) else None for a in arrays]


def _on_batch(arrays: Any, in_axes: Any, *, kernel: Kernel, words: Words) -> tuple[Any, Any]:
    call, values = decode(kernel, map(jnp.asarray, arrays), words)
    axes = dict(zip(_positions(kernel, words, len(arrays)), in_axes, strict=True))
    size = next(values[i].shape[axis] for i, axis in axes.items() if axis is not None)
    outputs = batched(call, values, [axes.get(i) for i in range(len(values))], size, apply)
    return outputs, [0] * len(outputs)


_primitive.def_impl(_run)
_primitive.def_abstract_eval(_output_types)
mlir.register_lowering(_primitive, mlir.lower_fun(_run, multiple_results=True))
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _on_batch
