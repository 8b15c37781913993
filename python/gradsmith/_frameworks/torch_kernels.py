"""Runs a call on PyTorch's tensors: the autograd node, and the operator that tracers see.

Each entry has one operator, `NAME__kernel`, which takes any encoded call. Its rules for autograd,
fake tensors and `vmap` make further calls of the same operator.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from . import _binding
from .batching import batched
from .calls import Call, Flow, Kernel, Step, flow_of, specs_of
from .encoding import decode, encode
from .entries import Shape
from .symbolic import is_one
from .torch_shortcut import PARALLEL_FOR, Shortcut

Tensor = torch.Tensor
Outputs = Sequence[tuple[Shape, Any]]


def never_traced(function: Any) -> Any:
    """Keeps `torch.compile` out of a function that PyTorch calls while a compiled one is running.

    `torch.compiler.disable` would import the whole compiler.
    """
    frames = torch._C._dynamo.eval_frame
    strategy = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
    frames.set_code_exec_strategy(function.__code__, strategy)
    return function


def _broadcast_alike(a: Shape, b: Shape) -> bool:
    """Whether two shapes that broadcast together are equal. It compares no symbol."""
    return list(map(is_one, a)) == list(map(is_one, b))


def _allocate(
    call: Call, values: Sequence[Any], outputs: Outputs, are_equal: Callable[[Shape, Shape], bool]
) -> list[Any]:
    """As in PyTorch's own ops, an output's axes lie in memory as those of a like input do."""
    models = [(each,) for each in call.layout.models] if call.steps else _own(call).shortcut.models
    tensors = []
    for (shape, dtype), positions in zip(outputs, models, strict=True):
        for position in positions:
            if isinstance(model := values[position], Tensor) and are_equal(model.shape, shape):
                tensors.append(torch.empty_like(model, dtype=dtype))
                break
        else:
            # A seed is on the CPU, and lies between the arguments and the last gradient.
            like = values[-1] if call.steps else next(v for v in values if isinstance(v, Tensor))
            tensors.append(torch.empty(shape, dtype=dtype, device=like.device))
    return tensors


def _gradients(call: Call, flow: Flow, specs: Any, saved: Any, grads: Any) -> tuple[Any, ...]:
    """What a node's `backward` returns: None for its first input, then one item for each value."""
    values = list(specs)
    for position, tensor in zip(flow.saved, saved, strict=True):
        values[position] = tensor
    gradients = [None] * (1 + len(specs) - len(grads) * (not call.steps))
    if outputs := tuple(each for each in flow.outputs if grads[each] is not None):
        values += [grads[each] for each in outputs]
        found = apply(call.then(Step(False, outputs, flow.values)), values)
        for position, gradient in zip(flow.values, found, strict=True):
            gradients[1 + position] = gradient
    return tuple(gradients)


class _ShortcutNode(_SingleLevelFunction):  # type: ignore[misc]
    """The autograd node of a call that the shortcut has already computed."""

    kernel: TorchKernel

    @staticmethod
    @never_traced
    def forward(ctx: Any, record: Any, *_values: Any) -> Any:
        ctx.plan, ctx.to_save, results, constants = record
        ctx.materialize_grads = False
        if constants:
            ctx.mark_non_differentiable(*constants)
        return results

    @staticmethod
    @never_traced
    def backward(ctx: Any, *grads: Any) -> Any:
        saved = ctx.saved_tensors
        if forward_ad._current_level < 0 and (
            found := _binding.try_backward(ctx.plan, saved, grads)
        ):
            return found
        kernel, (_, dtype, specs, differentiable, bits, _) = ctx._forward_cls.kernel, ctx.plan
        flow = flow_of(kernel.entry, differentiable, bits)
        return _gradients(Call(kernel, dtype), flow, specs, saved, grads)


class _Node(_SingleLevelFunction):  # type: ignore[misc]
    """The autograd node of any call.

    Like the node of a built-in op, it belongs to one level of `torch.func`. The inputs of `apply`
    are the call with the function that runs it, and then the call's values.
    """

    @staticmethod
    def forward(ctx: Any, how: Any, *values: Any) -> tuple[Any, ...]:
        call, run = how
        wanted = tuple(i for i, needs in enumerate(ctx.needs_input_grad[1:]) if needs)
        _, flow = call.infer(values, wanted)
        tensors = run()
        known = call.derivative_values(values, tensors)
        ctx.state = call, flow, specs_of(call.kernel, known)
        ctx.save_for_backward(*[known[each] for each in flow.saved])
        ctx.set_materialize_grads(False)
        differentiable = flow.outputs
        if forward_ad._current_level >= 0:
            ctx.positions = [i for i, each in enumerate(known) if isinstance(each, Tensor)]
            ctx.save_for_forward(*[known[each] for each in ctx.positions])
            floats = [i for i in ctx.positions if i < len(values) and known[i].is_floating_point()]
            ctx.forward_flow = call.infer(values, tuple(floats))[1]
            differentiable = ctx.forward_flow.outputs
        if len(differentiable) < len(tensors):
            ctx.mark_non_differentiable(
                *[t for k, t in enumerate(tensors) if k not in differentiable]
            )
        return tuple(tensors)

    @staticmethod
    @never_traced
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        call, flow, specs = ctx.state
        return _gradients(call, flow, specs, ctx.saved_tensors, grads)

    @staticmethod
    def jvp(ctx: Any, _how: None, *tangents: Any) -> tuple[Any, ...]:
        (call, _, specs), flow = ctx.state, ctx.forward_flow
        moving = tuple(each for each in flow.values if tangents[each] is not None)
        tensors, values = dict(zip(ctx.positions, ctx.saved_tensors, strict=True)), list(specs)
        models = call.layout.models
        # PyTorch turns forward mode off here, which would hide this work from an outer `jvp`.
        with forward_ad._set_fwd_grad_enabled(True):
            for position in flow.saved:
                has_tangent = position < len(tangents) and tangents[position] is not None
                tensor = tensors[position]
                values[position] = forward_ad.unpack_dual(tensor).primal if has_tangent else tensor
            if moving and flow.outputs:
                values += [tangents[each] for each in moving]
                found = apply(call.then(Step(True, flow.outputs, moving)), values)
            else:
                found = [torch.zeros_like(tensors[models[each]]) for each in flow.outputs]
        by_output = dict(zip(flow.outputs, found, strict=True))
        return tuple(by_output.get(each) for each in range(len(models)))


def _innermost_level(tensor: Any) -> int:
    """The last of the older `vmap`s that batch this tensor, or -1. PyTorch has no query for it."""
    level = -1
    while torch._C._functorch.is_legacy_batchedtensor(tensor):
        tensor = torch._remove_batch_dim(tensor, level := level + 1, 1, 0)
    return level


class TorchKernel(Kernel):
    operator: Any
    node: Any
    shortcut: Shortcut

    def register(self, library: Any) -> None:
        """Defines the operator, unless another copy of these ops has."""
        name, namespace = f"{self.entry.name}__kernel", getattr(torch.ops, library.ns)
        self.node = type(self.entry.name, (_Node,), {})
        node: Any = type(self.entry.name, (_ShortcutNode,), {"kernel": self})
        # The engine calls this, and PyTorch's own only looks `backward` up, at some cost.
        node._backward_cls.apply = node.backward
        self.shortcut = Shortcut.of(self.entry, self.target, node.apply)
        if not hasattr(namespace, name):
            schema = f"{name}(Tensor[] tensors, SymInt[] call) -> Tensor[]"
            library.define(schema, tags=[torch.Tag.pt2_compliant_tag])
            for device in ("CPU", "CUDA"):
                library.impl(name, self._on_device, device)
            library.impl(name, self._with_autograd, "Autograd", with_keyset=True)
            library.impl(name, self._on_batched_gradients, "Batched")
            torch.library.register_fake(f"{library.ns}::{name}", self._on_fakes, lib=library)
            torch.library.register_vmap(f"{library.ns}::{name}", self._on_batch, lib=library)
        self.operator = getattr(namespace, name).default

    @never_traced
    def _on_device(self, tensors: list[Any], words: list[int]) -> list[Any]:
        call, values = decode(self, tensors, words)
        outputs = _allocate(call, values, call.infer(values)[0], operator.eq)
        stream = (
            torch.cuda.current_stream(outputs[0].device).cuda_stream if outputs[0].is_cuda else 0
        )
        _binding.run(
            *(self.target, values, call.batch_rank, call.default_dtype, call.layout.words, outputs),
            *(torch.get_num_threads(), PARALLEL_FOR, stream),
        )
        return outputs

    def _on_fakes(self, tensors: list[Any], words: list[Any]) -> list[Any]:
        call, values = decode(self, tensors, words)
        placed = [v for i, v in enumerate(values) if isinstance(v, Tensor) and i != self.entry.seed]
        if len(devices := {str(each.device) for each in placed}) > 1:
            cause = f"its tensors are on {' and '.join(sorted(devices))}; move them to one device"
            raise RuntimeError(f"{self.entry.name}: {cause}")
        return _allocate(call, values, call.infer(values)[0], _broadcast_alike)

    @never_traced
    def _with_autograd(self, keys: Any, tensors: list[Any], words: list[Any]) -> list[Any]:
        records, has_tangents = torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()

        def run() -> list[Any]:
            # A node's `forward` has both modes off, but the outer levels of `torch.func` need them.
            with (
                torch.set_grad_enabled(records),
                forward_ad._set_fwd_grad_enabled(has_tangents),
                torch._C._AutoDispatchBelowAutograd(),
            ):
                below = keys & torch._C._after_autograd_keyset
                return list(self.operator.redispatch(below, tensors, words))

        if forward_ad._current_level < 0 and not (
            records and any(t.requires_grad for t in tensors)
        ):
            return run()
        call, values = decode(self, tensors, words)
        with enable_single_level_autograd_function():
            return list(self.node.apply((call, run), *values))

    @never_traced
    def _mapped(self, tensors: list[Any], words: list[Any], axes: Any, size: Any) -> list[Any]:
        (call, values), rest = decode(self, tensors, words), iter(axes)
        by_value = [next(rest) if isinstance(each, Tensor) else None for each in values]
        return batched(call, values, by_value, size, apply)

    def _on_batch(self, info: Any, in_dims: Any, tensors: list[Any], words: list[Any]) -> Any:
        outputs = self._mapped(tensors, words, in_dims[0], info.batch_size)
        return outputs, [0] * len(outputs)

    def _on_batched_gradients(self, tensors: list[Any], words: list[Any]) -> list[Any]:
        """The rule for the older `vmap`, which is behind `is_grads_batched` and `vectorize`."""
        level = max(levels := list(map(_innermost_level, tensors)))
        axes = [0 if each == level else None for each in levels]
        bare = [
            each if axis is None else torch._remove_batch_dim(each, level, 1, 0)
            for each, axis in zip(tensors, axes, strict=True)
        ]
        outputs = self._mapped(bare, words, axes, len(bare[axes.index(0)]))
        return [torch._add_batch_dim(each, 0, level) for each in outputs]


def _own(call: Call) -> TorchKernel:
    return call.kernel  # type: ignore[return-value]


def apply(call: Call, values: Sequence[Any]) -> Any:
    """Returns the call's outputs, with their history."""
    return _own(call).operator(*encode(call, values))
