"""GPT-2 (Radford et al., 2019), with the parameter names of its published weights."""

from dataclasses import dataclass

import gradsmith as gs
import gradsmith.nn.functional as F
from gradsmith import nn


@dataclass(frozen=True)
class Config:
    """The sizes and rates of a model, named as in its config.json."""

    vocab_size: int
    n_positions: int
    n_embd: int
    n_layer: int
    n_head: int
    n_inner: int | None = None
    layer_norm_epsilon: float = 1e-5
    embd_pdrop: float = 0.1
    attn_pdrop: float = 0.1
    resid_pdrop: float = 0.1
    eos_token_id: int | None = None


class Cache:
    """One layer's keys and values for the tokens so far. Use it under `no_grad`."""

    def __init__(self, shape: list[int], like: gs.Tensor) -> None:
        # Made whole at the start, so that a step copies one token and not all those before it.
        self._keys = gs.zeros(shape, like.dtype).to(like.place)
        self._values = gs.zeros_like(self._keys)
        self.length = 0

    def extend(self, keys: gs.Tensor, values: gs.Tensor) -> tuple[gs.Tensor, gs.Tensor]:
        """Appends [batch, length, heads, depth] of each, and returns all that it now holds."""
        end, capacity = self.length + keys.shape[1], self._keys.shape[1]
        if end > capacity:
            raise ValueError(f"the cache has room for {capacity} tokens, got {end}")
        self._keys[:, self.length : end] = keys
        self._values[:, self.length : end] = values
        self.length = end
        return self._keys[:, :end], self._values[:, :end]


class Attention(nn.Layer):
    """Causal self-attention."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.heads = config.n_head
        self.dropout_p = config.attn_pdrop
        self.c_attn = nn.Linear(config.n_embd, 3 * config.n_embd)
        self.c_proj = nn.Linear(config.n_embd, config.n_embd)

    def forward(self, x: gs.Tensor, cache: Cache | None) -> gs.Tensor:
        batch, length, width = x.shape
        packed = self.c_attn(x).reshape([batch, length, 3, self.heads, width // self.heads])
        queries, keys, values = packed[:, :, 0], packed[:, :, 1], packed[:, :, 2]
        earlier, mask = 0, None
        if cache is not None:
            earlier = cache.length
            keys, values = cache.extend(keys, values)
        # `is_causal` takes the first query to be the first token. One new token sees all there are.
        if earlier and length > 1:
            mask = gs.ones([length, earlier + length], "bool").to(x.place).tril(earlier)
        mixed = F.scaled_dot_product_attention(
            queries, keys, values, mask, self.dropout_p, not earlier, self.training
        )
        projected: gs.Tensor = self.c_proj(mixed.reshape([batch, length, width]))
        return projected


class FeedForward(nn.Layer):
    """Two linear layers around a GELU."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        inner = config.n_inner or 4 * config.n_embd
        self.c_fc = nn.Linear(config.n_embd, inner)
        self.c_proj = nn.Linear(inner, config.n_embd)

    def forward(self, x: gs.Tensor) -> gs.Tensor:
        projected: gs.Tensor = self.c_proj(F.gelu(self.c_fc(x), approximate=True))
        return projected


class Block(nn.Layer):
    """Attention and then a feed-forward layer, each on a normalised residual branch."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(config.n_embd, epsilon=config.layer_norm_epsilon)
        self.attn = Attention(config)
        self.ln_2 = nn.LayerNorm(config.n_embd, epsilon=config.layer_norm_epsilon)
        self.mlp = FeedForward(config)
        self.dropout = nn.Dropout(config.resid_pdrop)

    def forward(self, x: gs.Tensor, cache: Cache | None) -> gs.Tensor:
        attended: gs.Tensor = x + self.dropout(self.attn(self.ln_1(x), cache))
        result: gs.Tensor = attended + self.dropout(self.mlp(self.ln_2(attended)))
        return result


class GPT2(nn.Layer):
    """Maps token ids of shape [batch, length] to the logits of each one's successor."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.wte = nn.Embedding(config.vocab_size, config.n_embd)
        self.wpe = nn.Embedding(config.n_positions, config.n_embd)
        self.dropout = nn.Dropout(config.embd_pdrop)
        self.h = nn.LayerList([Block(config) for _ in range(config.n_layer)])
        self.ln_f = nn.LayerNorm(config.n_embd, epsilon=config.layer_norm_epsilon)

    def new_caches(self, batch: int, capacity: int) -> list[Cache]:
        """An empty cache for each block, with room for `capacity` tokens."""
        heads = self.config.n_head
        shape = [batch, capacity, heads, self.config.n_embd // heads]
        return [Cache(shape, like=self.wte.weight) for _ in self.h]

    def forward(
        self, ids: gs.Tensor, caches: list[Cache] | None = None, last_only: bool = False
    ) -> gs.Tensor:
        """With `caches`, `ids` follow the tokens that those hold, and join them."""
        start = caches[0].length if caches else 0
        end = start + ids.shape[1]
        if end > self.config.n_positions:
            raise ValueError(f"the model sees at most {self.config.n_positions} tokens, got {end}")
        x = self.dropout(self.wte(ids) + self.wpe.weight[start:end])
        for index, block in enumerate(self.h):
            x = block(x, caches[index] if caches else None)
        x = self.ln_f(x[:, -1:] if last_only else x)
        # The output layer is the token embedding again.
        return gs.matmul(x, self.wte.weight, transpose_y=True)


def next_token_loss(logits: gs.Tensor, targets: gs.Tensor) -> gs.Tensor:
    """The mean cross-entropy of [batch, length, vocabulary] logits, in nats per token."""
    return F.cross_entropy(logits.flatten(0, 1), targets.flatten())
