"""Multi-head attention (Vaswani and others, 2017)."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .. import _C
from .._argument_checks import checked_flag, checked_fraction
from .._C import Tensor
from ._arguments import positive_int
from ._layer import Layer
from ._linear import Linear
from ._param_attr import Attr

# Between [batch, length, heads, depth] and [batch, heads, length, depth].
_SWAP = (0, 2, 1, 3)


def _additive_mask(mask: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """Converts a mask to a term for the scores, with their rank and dtype. `-inf` masks a key."""
    prefix = "MultiHeadAttention: 'attn_mask' must"
    if not isinstance(mask, Tensor):
        raise TypeError(f"{prefix} be a tensor, got {type(mask).__name__}")
    scores = [*queries.shape[:3], keys.shape[2]]
    sizes = [1] * (4 - mask.ndim) + mask.shape
    if mask.ndim > 4 or any(a not in (1, b) for a, b in zip(sizes, scores, strict=True)):
        raise ValueError(
            f"{prefix} broadcast to [batch, heads, queries, keys], which is {scores}, "
            f"got {mask.shape}"
        )
    mask = mask.unsqueeze(list(range(4 - mask.ndim)))
    if "float" in mask.dtype.name:
        return mask if mask.dtype == queries.dtype else mask.astype(queries.dtype)
    return _C.zeros_like(mask, queries.dtype).masked_fill_(mask == 0, -math.inf)


class MultiHeadAttention(Layer):
    """Multi-head attention, as in the transformer of Vaswani and others (2017).

    It projects queries, keys and values, splits them into heads of size
    `head_dim = embed_dim / num_heads`, and in each head computes

        softmax(q @ k.T / sqrt(head_dim) + mask) @ v

    It then concatenates the heads and projects the result, which has the shape of the queries,
    [batch, queries, embed_dim]. The four projections are the `Linear` sublayers `q_proj`, `k_proj`,
    `v_proj` and `out_proj`.

    Unlike in PyTorch's `MultiheadAttention`, the batch axis comes first, a call returns only the
    output by default, and True in a bool mask means that the query attends to the key.

    Args:
        embed_dim: The number of features of the queries and of the output.
        num_heads: The number of heads, which must divide `embed_dim`.
        dropout: The dropout probability for the attention weights, in training mode.
        kdim: The number of features of the keys. None means `embed_dim`.
        vdim: The number of features of the values. None means `embed_dim`.
        need_weights: Whether to return the attention weights too, with shape
            [batch, heads, queries, keys]. Without it, they are never stored.
        weight_attr: A `gs.ParamAttr` or an initializer for the weights of the projections.
        bias_attr: The same for their biases. False leaves them out.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> attention = nn.MultiHeadAttention(8, num_heads=2, need_weights=True)
        >>> causal = gs.ones([2, 2], "bool").tril()
        >>> output, weights = attention(gs.zeros([1, 2, 8]), attn_mask=causal)
        >>> output.shape, weights[0, 0].tolist()
        ([1, 2, 8], [[1.0, 0.0], [0.5, 0.5]])
    """

    class Cache(NamedTuple):
        """The projected keys and values of earlier positions. A call returns a longer cache.

        Args:
            k: The keys, with shape [batch, heads, length, head_dim].
            v: The values, with the same shape.
        """

        k: Tensor
        v: Tensor

    class StaticCache(NamedTuple):
        """Projected keys and values, which a call uses in place of its `key` and `value`.

        Args:
            k: The keys, with shape [batch, heads, length, head_dim].
            v: The values, with the same shape.
        """

        k: Tensor
        v: Tensor

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Attr = None,
        bias_attr: Attr = None,
    ) -> None:
        super().__init__()
        self.embed_dim = positive_int(self, "embed_dim", embed_dim)
        self.num_heads = positive_int(self, "num_heads", num_heads)
        if embed_dim % num_heads:
            raise ValueError(
                f"MultiHeadAttention: 'num_heads' must divide 'embed_dim', which is {embed_dim}, "
                f"got {num_heads}"
            )
        self.head_dim = embed_dim // num_heads
        self.dropout = checked_fraction(self, "dropout", dropout)
        self.kdim = embed_dim if kdim is None else positive_int(self, "kdim", kdim)
        self.vdim = embed_dim if vdim is None else positive_int(self, "vdim", vdim)
        self.need_weights = checked_flag(self, "need_weights", need_weights)
        self.q_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)
        self.k_proj = Linear(self.kdim, embed_dim, weight_attr, bias_attr)
        self.v_proj = Linear(self.vdim, embed_dim, weight_attr, bias_attr)
        self.out_proj = Linear(embed_dim, embed_dim, weight_attr, bias_attr)

    def _heads(self, argument: str, tensor: Tensor, width: int, projection: Layer) -> Tensor:
        prefix = f"MultiHeadAttention: '{argument}' must"
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{prefix} be a tensor, got {type(tensor).__name__}")
        if tensor.ndim != 3 or tensor.shape[2] != width:
            raise ValueError(f"{prefix} be [batch, length, {width}], got shape {tensor.shape}")
        split = _C.reshape(projection(tensor), [0, 0, self.num_heads, self.head_dim])
        return _C.transpose(split, _SWAP)

    def _check_pair(self, keys: Tensor, values: Tensor, batch: int | None) -> None:
        if not isinstance(keys, Tensor) or not isinstance(values, Tensor):
            given = f"{type(keys).__name__} and {type(values).__name__}"
            raise TypeError(f"MultiHeadAttention: a cache must hold tensors, got {given}")
        if (
            keys.ndim != 4
            or keys.shape != values.shape
            or keys.shape[1::2] != [self.num_heads, self.head_dim]
            or batch not in (None, keys.shape[0])
        ):
            first = "batch" if batch is None else batch
            raise ValueError(
                "MultiHeadAttention: the projected keys and values must both be "
                f"[{first}, {self.num_heads}, length, {self.head_dim}], "
                f"got {keys.shape} and {values.shape}"
            )

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """Projects keys and values, and splits them into heads.

        Args:
            key: A tensor of shape [batch, keys, kdim].
            value: A tensor of shape [batch, keys, vdim].

        Returns:
            The keys and the values, both with shape [batch, heads, keys, head_dim].
        """
        keys = self._heads("key", key, self.kdim, self.k_proj)
        values = self._heads("value", value, self.vdim, self.v_proj)
        self._check_pair(keys, values, None)
        return keys, values

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: object = Cache) -> Any:
        """Makes a key-value cache, for decoding one position at a time.

        Args:
            key: For an empty `Cache`, any tensor with the batch's size, dtype and device. For a
                `Cache` with `value`, keys from `compute_kv`. For a `StaticCache`, the keys to
                project.
            value: The values that belong to `key`, or None for an empty `Cache`.
            type: `MultiHeadAttention.Cache` for self-attention, or `MultiHeadAttention.StaticCache`
                for attention to a fixed sequence.

        Returns:
            A cache of that type.

        Examples:
            >>> import gradsmith as gs
            >>> from gradsmith import nn
            >>> attention, step = nn.MultiHeadAttention(8, 2), gs.ones([3, 1, 8])
            >>> output, cache = attention(step, cache=attention.gen_cache(step))
            >>> cache.k.shape
            [3, 2, 1, 4]
        """
        if type is self.StaticCache:
            if value is None:
                raise TypeError("gen_cache: a StaticCache needs 'value' as well as 'key'")
            return self.StaticCache(*self.compute_kv(key, value))
        if type is not self.Cache:
            raise ValueError(f"gen_cache: 'type' must be Cache or StaticCache, got {type!r}")
        if value is not None:
            self._check_pair(key, value, None)
            return self.Cache(key, value)
        if not isinstance(key, Tensor) or key.ndim == 0:
            raise TypeError(f"gen_cache: 'key' must be a tensor with a batch axis, got {key!r}")
        shape = [key.shape[0], self.num_heads, 0, self.head_dim]
        return self.Cache(*(_C.zeros(shape, key.dtype).to(key.place) for _ in range(2)))

    def _keys_and_values(
        self, key: Tensor, value: Tensor, cache: Cache | StaticCache | None, batch: int
    ) -> tuple[Tensor, Tensor]:
        if not isinstance(cache, self.Cache | self.StaticCache | None):
            raise TypeError(
                "MultiHeadAttention: 'cache' must be a Cache or a StaticCache, "
                f"got {type(cache).__name__}"
            )
        keys, values = cache if isinstance(cache, self.StaticCache) else self.compute_kv(key, value)
        self._check_pair(keys, values, batch)
        if isinstance(cache, self.Cache):
            self._check_pair(cache.k, cache.v, batch)
            # An empty cache has the dtype of an input, which `auto_cast` may have narrowed since.
            if cache.k.shape[2]:
                return _C.concat([cache.k, keys], 2), _C.concat([cache.v, values], 2)
        return keys, values

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Cache | StaticCache | None = None,
    ) -> Any:
        """Lets each query attend to the keys.

        Args:
            query: A tensor of shape [batch, queries, embed_dim].
            key: A tensor of shape [batch, keys, kdim]. None means `query`.
            value: A tensor of shape [batch, keys, vdim]. None means `query`.
            attn_mask: A mask that broadcasts to [batch, heads, queries, keys]. A query attends to a
                key where a bool or integer mask is nonzero. A float mask is added to the scores. A
                query whose keys are all masked out has weights of 0.
            cache: A cache from `gen_cache` or from the previous call.

        Returns:
            The output, with the shape of `query`. With `need_weights` or a cache, a tuple of the
            output, then the weights if they are needed, and then the new cache if there is one.
        """
        queries = self._heads("query", query, self.embed_dim, self.q_proj)
        key, value = query if key is None else key, query if value is None else value
        keys, values = self._keys_and_values(key, value, cache, query.shape[0])
        mask = None if attn_mask is None else _additive_mask(attn_mask, queries, keys)
        dropout = self.dropout if self.training else 0.0
        extras: list[object] = []
        if self.need_weights:
            scores = _C.matmul(queries * self.head_dim**-0.5, keys, False, True)
            weights = _C._attention_weights(scores, 0.0 if mask is None else mask, 1.0)
            if dropout:
                weights = _C.dropout(weights, dropout)
            extras.append(weights)
            mixed = _C.transpose(_C.matmul(weights, values), _SWAP)
        else:
            q, k, v = (_C.transpose(each, _SWAP) for each in (queries, keys, values))
            mixed = _C.scaled_dot_product_attention(q, k, v, mask, dropout)
        output = self.out_proj(_C.flatten(mixed, 2))
        if cache is not None:
            extras.append(self.Cache(keys, values) if isinstance(cache, self.Cache) else cache)
        return (output, *extras) if extras else output

    def extra_repr(self) -> str:
        return f"embed_dim={self.embed_dim}, num_heads={self.num_heads}, dropout={self.dropout}"
