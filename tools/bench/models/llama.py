"""Llama: RMSNorm, rotary embeddings, causal grouped-query attention, SwiGLU and a tied head."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..libraries import Library
from .layers import composed, layer_list, linear_without_bias
from .transformer import Sizes

ROPE_BASE, EPSILON = 100_000, 1e-5


@dataclass(frozen=True)
class LlamaSizes(Sizes):
    key_heads: int
    hidden: int
    """The width inside the feed-forward network."""

    @property
    def cached_heads(self) -> int:
        return self.key_heads


SMOLLM2 = LlamaSizes(
    vocabulary=49152, positions=8192, width=576, layers=30, heads=9, key_heads=3, hidden=1536
)


def llama(library: Library, sizes: LlamaSizes) -> Any:
    """Call it as `transformer`'s model is called.

    For a step whose shapes never change, `start` is a tensor that holds the one token's position,
    and `mask` says which of the caches' positions it attends to.
    """
    lib, nn, is_torch = library.module, library.module.nn, library.column.is_torch

    def forward(self: Any, ids: Any, caches: Any = None, start: Any = 0, mask: Any = None) -> Any:
        span = slice(start, start + ids.shape[1]) if mask is None else start
        x, cos, sin = self.embed_tokens(ids), self.cos[span], self.sin[span]
        for index, block in enumerate(self.layers):
            x = block(x, cos, sin, caches[index] if caches else None, start, mask)
        x = self.norm(x[:, -1:] if caches else x)
        if is_torch:
            return nn.functional.linear(x, self.embed_tokens.weight)
        return lib.matmul(x, self.embed_tokens.weight, transpose_y=True)

    model = composed(
        library,
        forward,
        embed_tokens=nn.Embedding(sizes.vocabulary, sizes.width),
        layers=layer_list(library, [_block(library, sizes) for _ in range(sizes.layers)]),
        norm=nn.RMSNorm(sizes.width, EPSILON),
    )
    frequencies = ROPE_BASE ** -(np.arange(0, sizes.depth, 2) / sizes.depth)
    angles = np.outer(np.arange(sizes.positions), frequencies)
    model.register_buffer("cos", library.tensor(np.cos(angles).astype(np.float32)))
    model.register_buffer("sin", library.tensor(np.sin(angles).astype(np.float32)))
    return model


def _block(library: Library, sizes: LlamaSizes) -> Any:
    def forward(self: Any, x: Any, *context: Any) -> Any:
        x = x + self.self_attn(self.input_layernorm(x), *context)
        return x + self.mlp(self.post_attention_layernorm(x))

    return composed(
        library,
        forward,
        input_layernorm=library.module.nn.RMSNorm(sizes.width, EPSILON),
        self_attn=_attention(library, sizes),
        post_attention_layernorm=library.module.nn.RMSNorm(sizes.width, EPSILON),
        mlp=_feed_forward(library, sizes),
    )


def _attention(library: Library, sizes: LlamaSizes) -> Any:
    lib, functional, is_torch = (
        library.module,
        library.module.nn.functional,
        library.column.is_torch,
    )
    depth = sizes.depth

    def in_heads(x: Any) -> Any:
        x = x.reshape([x.shape[0], x.shape[1], -1, depth])
        return x.transpose(1, 2) if is_torch else x

    def rotated(x: Any, cos: Any, sin: Any) -> Any:
        if not is_torch:
            return functional.rotary_embedding(x, cos, sin)
        a, b = x.chunk(2, -1)
        return lib.cat([a * cos - b * sin, b * cos + a * sin], -1)

    def forward(self: Any, x: Any, cos: Any, sin: Any, cache: Any, start: Any, mask: Any) -> Any:
        length = x.shape[1]
        queries = rotated(in_heads(self.q_proj(x)), cos, sin)
        keys, values = rotated(in_heads(self.k_proj(x)), cos, sin), in_heads(self.v_proj(x))
        if cache:
            keys, values = cache.extend(keys, values, start, start + length)
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=mask is None and length > 1, enable_gqa=True
        )
        return self.o_proj((mixed.transpose(1, 2) if is_torch else mixed).reshape(x.shape))

    return composed(
        library,
        forward,
        q_proj=linear_without_bias(library, sizes.width, sizes.width),
        k_proj=linear_without_bias(library, sizes.width, sizes.key_heads * depth),
        v_proj=linear_without_bias(library, sizes.width, sizes.key_heads * depth),
        o_proj=linear_without_bias(library, sizes.width, sizes.width),
    )


def _feed_forward(library: Library, sizes: LlamaSizes) -> Any:
    functional, is_torch = library.module.nn.functional, library.column.is_torch

    def forward(self: Any, x: Any) -> Any:
        gate, up = self.gate_proj(x), self.up_proj(x)
        return self.down_proj(
            functional.silu(gate) * up if is_torch else functional.swiglu(gate, up)
        )

    return composed(
        library,
        forward,
        gate_proj=linear_without_bias(library, sizes.width, sizes.hidden),
        up_proj=linear_without_bias(library, sizes.width, sizes.hidden),
        down_proj=linear_without_bias(library, sizes.hidden, sizes.width),
    )
