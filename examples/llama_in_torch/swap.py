"""Puts the ops of ops.yaml into a Llama-style model of `transformers`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from transformers.models.llama import modeling_llama as llama

import gradsmith as gs

ops = gs.load_ops(Path(__file__).with_name("ops.yaml"), framework="torch")


def rms_norm(layer: Any, x: Any) -> Any:
    return ops.rms_norm(x, layer.weight, layer.variance_epsilon)


def mlp(layer: Any, x: Any) -> Any:
    return layer.down_proj(ops.swiglu(layer.gate_proj(x), layer.up_proj(x)))


def rotary_embedding(q: Any, k: Any, cos: Any, sin: Any, unsqueeze_dim: int = 1) -> tuple[Any, Any]:
    # transformers repeats each angle for the second half of the channels.
    cos, sin = (each[..., : q.shape[-1] // 2].unsqueeze(unsqueeze_dim) for each in (cos, sin))
    return ops.rope(q, cos, sin), ops.rope(k, cos, sin)


def next_token_loss(
    logits: Any,
    labels: Any,
    num_items_in_batch: Any = None,
    ignore_index: int = -100,
    shift_labels: Any = None,
    **_: Any,
) -> Any:
    if shift_labels is None:
        shift_labels = torch.nn.functional.pad(labels[..., 1:], (0, 1), value=ignore_index)
    if num_items_in_batch is None:
        num_items_in_batch = (shift_labels != ignore_index).sum()
    return ops.token_loss(logits.float(), shift_labels, ignore_index).sum() / num_items_in_batch


@contextmanager
def with_our_ops(model: Any) -> Iterator[None]:
    """Within the block, the model runs our four ops. Its parameters are the same objects."""
    if model.config.model_type != "llama" or model.config.hidden_act != "silu":
        raise ValueError("the model must have Llama's architecture, with the SiLU activation")
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(llama, "apply_rotary_pos_emb", rotary_embedding))
        for layer in model.modules():
            if forward := {llama.LlamaRMSNorm: rms_norm, llama.LlamaMLP: mlp}.get(type(layer)):
                stack.enter_context(mock.patch.object(layer, "forward", partial(forward, layer)))
        stack.callback(setattr, model, "loss_function", model.loss_function)
        model.loss_function = next_token_loss
        yield
