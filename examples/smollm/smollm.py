"""The Llama network (Touvron et al., 2023), which SmolLM2 is an instance of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn

# Makes one parameter of published weights, given by name and shape, by stacking their rows.
ReadWeights = Callable[[dict[str, tuple[int, ...]]], nn.Parameter]


@dataclass(frozen=True)
class Config:
    """The sizes and constants of a model, named as in its config.json."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    rms_norm_eps: float
    rope_theta: float
    tie_word_embeddings: bool


class Cache:
    """Every layer's keys and values for the first `length` tokens. Use it under `no_grad`.

    Lowering `length` forgets the tokens after it.
    """

    def __init__(self, config: Config, batch: int, capacity: int, like: gs.Tensor) -> None:
        # Made whole at the start, so that a step copies one token and not all those before it.
        shape = [batch, capacity, config.num_key_value_heads, config.head_dim]
        layers = range(config.num_hidden_layers)
        self._keys = [gs.zeros(shape, like.dtype).to(like.place) for _ in layers]
        self._values = [gs.zeros_like(each) for each in self._keys]
        self.capacity = capacity
        self.length = 0

    def store(self, layer: int, keys: gs.Tensor, values: gs.Tensor) -> tuple[gs.Tensor, gs.Tensor]:
        """Writes one layer's new tokens after the first `length`, and returns old and new."""
        all_keys, all_values = self._keys[layer], self._values[layer]
        end = self.length + keys.shape[1]
        all_keys[:, self.length : end] = keys
        all_values[:, self.length : end] = values
        return all_keys[:, :end], all_values[:, :end]


@dataclass(frozen=True)
class Step:
    """What all layers share in one call of the model."""

    cos: gs.Tensor
    sin: gs.Tensor
    mask: gs.Tensor | None
    is_causal: bool
    cache: Cache | None


class Block(nn.Layer):
    """Grouped-query attention and then a SwiGLU layer, each on a normalised residual branch.

    The matrices stay as published, [out, in]. Those that share an input are stacked, so that a
    block takes four products and not seven.
    """

    def __init__(self, config: Config, index: int, read: ReadWeights) -> None:
        super().__init__()
        self.config, self.index = config, index
        width, inner = config.hidden_size, config.intermediate_size
        queries = config.num_attention_heads * config.head_dim
        keys = config.num_key_value_heads * config.head_dim

        def stack(part: str, columns: int, **rows: int) -> nn.Parameter:
            prefix = f"model.layers.{index}.{part}"
            return read({f"{prefix}.{name}_proj.weight": (rows[name], columns) for name in rows})

        self.attention_norm = read({f"model.layers.{index}.input_layernorm.weight": (width,)})
        self.qkv = stack("self_attn", width, q=queries, k=keys, v=keys)
        self.output = stack("self_attn", queries, o=width)
        self.mlp_norm = read({f"model.layers.{index}.post_attention_layernorm.weight": (width,)})
        self.gate_up = stack("mlp", width, gate=inner, up=inner)
        self.down = stack("mlp", inner, down=width)

    def forward(self, x: gs.Tensor, step: Step) -> gs.Tensor:
        width, epsilon = self.config.hidden_size, self.config.rms_norm_eps
        x = x + self._attend(F.rms_norm(x, width, self.attention_norm, epsilon), step)
        normed = F.rms_norm(x, width, self.mlp_norm, epsilon)
        gated = F.swiglu(gs.matmul(normed, self.gate_up, transpose_y=True))
        return x + gs.matmul(gated, self.down, transpose_y=True)

    def _attend(self, x: gs.Tensor, step: Step) -> gs.Tensor:
        batch, length, _ = x.shape
        first_key = self.config.num_attention_heads
        first_value = first_key + self.config.num_key_value_heads
        heads = gs.matmul(x, self.qkv, transpose_y=True)
        heads = heads.reshape([batch, length, -1, self.config.head_dim])
        # The heads of the queries and of the keys are adjacent, so one call rotates both.
        rotated = F.rotary_embedding(heads[:, :, :first_value], step.cos, step.sin)
        keys, values = rotated[:, :, first_key:], heads[:, :, first_value:]
        if step.cache is not None:
            keys, values = step.cache.store(self.index, keys, values)
        mixed = F.scaled_dot_product_attention(
            rotated[:, :, :first_key], keys, values, step.mask, is_causal=step.is_causal
        )
        return gs.matmul(mixed.reshape([batch, length, -1]), self.output, transpose_y=True)


class Llama(nn.Layer):
    """Maps token ids of shape [batch, length] to the logits of each one's successor."""

    def __init__(self, config: Config, read: ReadWeights) -> None:
        super().__init__()
        self.config = config
        table = config.vocab_size, config.hidden_size
        self.embedding = read({"model.embed_tokens.weight": table})
        self.blocks = nn.LayerList(
            [Block(config, index, read) for index in range(config.num_hidden_layers)]
        )
        self.norm = read({"model.norm.weight": (config.hidden_size,)})
        self.head = None if config.tie_word_embeddings else read({"lm_head.weight": table})
        # These are no buffers, so they stay in float32 whatever the dtype of the weights.
        frequencies = config.rope_theta ** -(np.arange(0, config.head_dim, 2) / config.head_dim)
        angles = np.outer(np.arange(config.max_position_embeddings), frequencies)
        self._rotations = [gs.to_tensor(f(angles), "float32") for f in (np.cos, np.sin)]

    def new_cache(self, batch: int, capacity: int) -> Cache:
        """An empty cache with room for `capacity` tokens."""
        return Cache(self.config, batch, capacity, like=self.embedding)

    def forward(
        self, ids: gs.Tensor, cache: Cache | None = None, last_only: bool = False
    ) -> gs.Tensor:
        """With a `cache`, `ids` follow the tokens that it holds, and join them."""
        config, length = self.config, ids.shape[1]
        start = cache.length if cache else 0
        end = start + length
        if end > (limit := config.max_position_embeddings):
            raise ValueError(f"the model sees at most {limit} tokens, got {end}")
        if cache and end > cache.capacity:
            raise ValueError(f"the cache has room for {cache.capacity} tokens, got {end}")
        x = F.embedding(ids, self.embedding)
        cos, sin = (each[start:end].to(x.place) for each in self._rotations)
        # `is_causal` takes the first query to be the first token. One new token sees all there are.
        mask = None
        if start and length > 1:
            mask = gs.ones([length, end], "bool").to(x.place).tril(start)
        step = Step(cos, sin, mask, is_causal=not start, cache=cache)
        for block in self.blocks:
            x = block(x, step)
        if cache:
            cache.length = end
        x = x[:, -1:] if last_only else x
        x = F.rms_norm(x, config.hidden_size, self.norm, config.rms_norm_eps)
        return gs.matmul(x, self.embedding if self.head is None else self.head, transpose_y=True)
