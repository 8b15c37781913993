"""One layer of a transformer's encoder, and one of its decoder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from .._argument_checks import checked_flag, checked_fraction
from .._C import Tensor
from . import functional
from ._arguments import positive_int
from ._attention import MultiHeadAttention
from ._dropout import Dropout
from ._layer import Layer
from ._linear import Linear
from ._norm import LayerNorm
from ._param_attr import Attr

Attrs: TypeAlias = Attr | list[Attr] | tuple[Attr, ...]
Cache: TypeAlias = MultiHeadAttention.Cache
DecoderCache: TypeAlias = tuple[Cache, MultiHeadAttention.StaticCache]


def _one_for_each(layer: Layer, argument: str, attrs: Attrs, count: int) -> Sequence[Attr]:
    if not isinstance(attrs, list | tuple):
        return [attrs] * count
    if len(attrs) != count:
        raise ValueError(
            f"{type(layer).__name__}: a list for '{argument}' must have {count} items, "
            f"got {len(attrs)}"
        )
    return attrs


class _TransformerLayer(Layer):
    """Residual branches: the attentions, and then a feed-forward network.

    Branch `n` has the members `normN` and `dropoutN`.
    """

    _ATTENTIONS: ClassVar[Sequence[str]]

    def __init__(
        self,
        d_model: int,
        nhead: int,
        dim_feedforward: int,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        layer_norm_eps: float = 1e-5,
    ) -> None:
        super().__init__()
        # A stack makes its other layers from this. Subclasses written for Paddle use the name.
        self._config: dict[str, Any] = {
            "d_model": positive_int(self, "d_model", d_model),
            "nhead": positive_int(self, "nhead", nhead),
            "dim_feedforward": positive_int(self, "dim_feedforward", dim_feedforward),
            "dropout": checked_fraction(self, "dropout", dropout),
            "activation": activation,
            "attn_dropout": attn_dropout,
            "act_dropout": act_dropout,
            "normalize_before": normalize_before,
            "weight_attr": weight_attr,
            "bias_attr": bias_attr,
            "layer_norm_eps": layer_norm_eps,
        }
        if activation not in functional.__all__:
            raise ValueError(
                f"{type(self).__name__}: 'activation' must name a function of nn.functional, "
                f"such as 'gelu', got {activation!r}"
            )
        self.activation: Callable[[Tensor], Tensor] = getattr(functional, activation)
        self.normalize_before = checked_flag(self, "normalize_before", normalize_before)
        on_weights, on_activation = (
            dropout if value is None else checked_fraction(self, name, value)
            for name, value in [("attn_dropout", attn_dropout), ("act_dropout", act_dropout)]
        )
        count = len(self._ATTENTIONS) + 1
        weights = _one_for_each(self, "weight_attr", weight_attr, count)
        biases = _one_for_each(self, "bias_attr", bias_attr, count)
        for name, weight, bias in zip(self._ATTENTIONS, weights, biases, strict=False):
            self.add_sublayer(
                name,
                MultiHeadAttention(d_model, nhead, on_weights, weight_attr=weight, bias_attr=bias),
            )
        self.linear1 = Linear(d_model, dim_feedforward, weights[-1], biases[-1])
        self.dropout = Dropout(on_activation)
        self.linear2 = Linear(dim_feedforward, d_model, weights[-1], biases[-1])
        for number in range(1, count + 1):
            self.add_sublayer(f"norm{number}", LayerNorm(d_model, layer_norm_eps))
        for number in range(1, count + 1):
            self.add_sublayer(f"dropout{number}", Dropout(dropout))

    def _branch_input(self, number: int, stream: Tensor) -> Tensor:
        return getattr(self, f"norm{number}")(stream) if self.normalize_before else stream

    def _add_residual(self, number: int, stream: Tensor, change: Tensor) -> Tensor:
        total: Tensor = stream + getattr(self, f"dropout{number}")(change)
        return total if self.normalize_before else getattr(self, f"norm{number}")(total)

    def _attend(
        self, number: int, stream: Tensor, memory: Tensor | None, mask: Tensor | None, cache: object
    ) -> tuple[Tensor, Any]:
        query = self._branch_input(number, stream)
        source = query if memory is None else memory
        result = getattr(self, self._ATTENTIONS[number - 1])(query, source, source, mask, cache)
        # A tuple may have the weights in the middle, if `need_weights` was set for a hook to read.
        change, *extras = result if isinstance(result, tuple) else [result]
        return self._add_residual(number, stream, change), None if cache is None else extras[-1]

    def _feed_forward(self, number: int, stream: Tensor) -> Tensor:
        hidden = self.activation(self.linear1(self._branch_input(number, stream)))
        return self._add_residual(number, stream, self.linear2(self.dropout(hidden)))


class TransformerEncoderLayer(_TransformerLayer):
    """One layer of a transformer's encoder.

    It has two residual blocks, each with a `LayerNorm`. The first is the `MultiHeadAttention`
    `self_attn`, and the second is the feed-forward network `linear2(activation(linear1(x)))`. The
    input and the output have the shape [batch, length, d_model].

    Unlike in PyTorch, the batch axis comes first, `dim_feedforward` has no default, and True in a
    bool mask means that the query attends to the key.

    Args:
        d_model: The number of features of the inputs and the output.
        nhead: The number of attention heads, which must divide `d_model`.
        dim_feedforward: The number of hidden features of the feed-forward network.
        dropout: The dropout probability for the result of each block, before the residual is added.
        activation: The name of the feed-forward network's activation in `nn.functional`.
        attn_dropout: The dropout probability for the attention weights. None means `dropout`.
            PyTorch has `layer_norm_eps` in this position.
        act_dropout: The dropout probability after the activation. None means `dropout`.
        normalize_before: Whether a block computes `x + block(norm(x))` instead of
            `norm(x + block(x))`. PyTorch calls it `norm_first`.
        weight_attr: A `gs.ParamAttr` or an initializer for the weights of the `Linear` sublayers,
            or a list with one for each block.
        bias_attr: The same for their biases. False leaves them out.
        layer_norm_eps: The `epsilon` of the layer norms.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.TransformerEncoderLayer(8, nhead=2, dim_feedforward=16)
        >>> layer(gs.ones([3, 5, 8])).shape
        [3, 5, 8]
    """

    _ATTENTIONS = ("self_attn",)
    self_attn: MultiHeadAttention

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Cache | None = None
    ) -> Any:
        """Applies the layer to a batch of sequences.

        Args:
            src: The source sequences, with shape [batch, source_length, d_model].
            src_mask: The `attn_mask` of the encoder's self-attention, as for `MultiHeadAttention`.
                In a bool mask, True means that a query attends to a key.
            cache: A cache from `gen_cache` or from the previous call.

        Returns:
            The output, with the shape of `src`, or with a cache `(output, new_cache)`.
        """
        stream, new_cache = self._attend(1, src, None, src_mask, cache)
        output = self._feed_forward(2, stream)
        return output if cache is None else (output, new_cache)

    def gen_cache(self, src: Tensor) -> Cache:
        """Makes an empty key-value cache for the self-attention.

        Args:
            src: A tensor with the batch's size, dtype and device.

        Returns:
            A `MultiHeadAttention.Cache`.
        """
        cache: Cache = self.self_attn.gen_cache(src)
        return cache


class TransformerDecoderLayer(_TransformerLayer):
    """One layer of a transformer's decoder.

    It has three residual blocks, each with a `LayerNorm`. They are the self-attention `self_attn`,
    the attention `cross_attn` to the encoder's output, and the feed-forward network
    `linear2(activation(linear1(x)))`. `layer(tgt, memory)` takes tensors of shape
    [batch, length, d_model], and returns the shape of `tgt`.

    Unlike in PyTorch, the batch axis comes first, `dim_feedforward` has no default, and True in a
    bool mask means that the query attends to the key.

    Args:
        d_model: The number of features of the inputs and the output.
        nhead: The number of attention heads, which must divide `d_model`.
        dim_feedforward: The number of hidden features of the feed-forward network.
        dropout: The dropout probability for the result of each block, before the residual is added.
        activation: The name of the feed-forward network's activation in `nn.functional`.
        attn_dropout: The dropout probability for the attention weights. None means `dropout`.
            PyTorch has `layer_norm_eps` in this position.
        act_dropout: The dropout probability after the activation. None means `dropout`.
        normalize_before: Whether a block computes `x + block(norm(x))` instead of
            `norm(x + block(x))`. PyTorch calls it `norm_first`.
        weight_attr: A `gs.ParamAttr` or an initializer for the weights of the `Linear` sublayers,
            or a list with one for each block.
        bias_attr: The same for their biases. False leaves them out.
        layer_norm_eps: The `epsilon` of the layer norms.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> layer = nn.TransformerDecoderLayer(8, nhead=2, dim_feedforward=16)
        >>> layer(gs.ones([3, 4, 8]), memory=gs.ones([3, 5, 8])).shape
        [3, 4, 8]
    """

    _ATTENTIONS = ("self_attn", "cross_attn")
    self_attn: MultiHeadAttention
    cross_attn: MultiHeadAttention

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: DecoderCache | None = None,
    ) -> Any:
        """Applies the layer to a batch of target sequences.

        Args:
            tgt: The target sequences, with shape [batch, target_length, d_model].
            memory: The encoder's output, with shape [batch, source_length, d_model].
            tgt_mask: The `attn_mask` of the decoder's self-attention, usually a causal one. In a
                bool mask, True means that a query attends to a key.
            memory_mask: The `attn_mask` of the decoder's attention to the encoder's output.
            cache: A cache from `gen_cache` or from the previous call.

        Returns:
            The output, with the shape of `tgt`, or with a cache `(output, new_cache)`.
        """
        prefix = type(self).__name__
        if cache is not None and (not isinstance(cache, tuple | list) or len(cache) != 2):
            raise TypeError(
                f"{prefix}: 'cache' must be a pair from gen_cache, got {type(cache).__name__}"
            )
        own, static = (None, None) if cache is None else cache
        if memory is None and static is None:
            raise TypeError(f"{prefix}: 'memory' must be a tensor, got None")
        stream, own = self._attend(1, tgt, None, tgt_mask, own)
        stream, static = self._attend(2, stream, memory, memory_mask, static)
        output = self._feed_forward(3, stream)
        return output if cache is None else (output, (own, static))

    def gen_cache(self, memory: Tensor) -> DecoderCache:
        """Makes the key-value caches for decoding one position at a time.

        Args:
            memory: The encoder's output, with shape [batch, source_length, d_model].

        Returns:
            A pair of an empty `Cache` for the self-attention and the `StaticCache` of `memory`.
        """
        static = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static
