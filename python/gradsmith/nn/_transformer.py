"""Stacks of transformer layers, and the model of an encoder and a decoder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Tensor
from ._arguments import checked_integer, positive_int
from ._containers import LayerList
from ._layer import Layer
from ._norm import LayerNorm
from ._transformer_layers import (
    Attrs,
    Cache,
    DecoderCache,
    TransformerDecoderLayer,
    TransformerEncoderLayer,
)


class _TransformerStack(Layer):
    def __init__(self, argument: str, first: Layer, num_layers: int, norm: Layer | None) -> None:
        super().__init__()
        prefix = type(self).__name__
        self.num_layers = positive_int(self, "num_layers", num_layers)
        config = getattr(first, "_config", None)
        if not isinstance(first, Layer) or (config is None and num_layers > 1):
            raise TypeError(
                f"{prefix}: '{argument}' must be a transformer layer, got {type(first).__name__}"
            )
        if not isinstance(norm, Layer | None):
            raise TypeError(f"{prefix}: 'norm' must be a Layer or None, got {norm!r}")
        others = [type(first)(**config or {}) for _ in range(num_layers - 1)]
        self.layers = LayerList([first, *others])
        self.norm = norm

    def _run(self, stream: Tensor, cache: Sequence[Any] | None, *rest: Any, **masks: Any) -> Any:
        if cache is not None and len(cache) != len(self.layers):
            raise ValueError(
                f"{type(self).__name__}: 'cache' must have an item for each of the "
                f"{len(self.layers)} layers, got {len(cache)}"
            )
        if cache is not None and any(each is None for each in cache):
            raise TypeError(f"{type(self).__name__}: 'cache' must come from gen_cache, got a None")
        new_cache = []
        for index, layer in enumerate(self.layers):
            if cache is None:
                stream = layer(stream, *rest, **masks)
            else:
                stream, grown = layer(stream, *rest, **masks, cache=cache[index])
                new_cache.append(grown)
        output = stream if self.norm is None else self.norm(stream)
        return output if cache is None else (output, new_cache)

    def _caches(self, like: Tensor) -> list[Any]:
        layers: list[Any] = list(self.layers)
        return [layer.gen_cache(like) for layer in layers]


class TransformerEncoder(_TransformerStack):
    """A stack of `TransformerEncoderLayer`s, which are held in `layers`.

    The input and the output have the shape [batch, length, d_model].

    Args:
        encoder_layer: The first layer. The others get its settings and new initial weights, whereas
            PyTorch copies its weights.
        num_layers: The number of layers.
        norm: A layer to apply to the last output, usually a `LayerNorm`, or None.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), num_layers=2)
        >>> encoder(gs.ones([3, 5, 8])).shape
        [3, 5, 8]
    """

    def __init__(self, encoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__("encoder_layer", encoder_layer, num_layers, norm)

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Sequence[Cache] | None = None
    ) -> Any:
        """Applies the layers in order, and then `norm`.

        Args:
            src: The source sequences, with shape [batch, source_length, d_model].
            src_mask: The `attn_mask` of the encoder's self-attention, as for `MultiHeadAttention`.
                In a bool mask, True means that a query attends to a key.
            cache: A cache from `gen_cache` or from the previous call.

        Returns:
            The output, with the shape of `src`, or with a cache `(output, new_cache)`.
        """
        return self._run(src, cache, src_mask=src_mask)

    def gen_cache(self, src: Tensor) -> list[Cache]:
        """Makes the key-value caches for encoding one position at a time.

        Args:
            src: A tensor with the batch's size, dtype and device.

        Returns:
            A list with an empty cache for each layer.
        """
        return self._caches(src)


class TransformerDecoder(_TransformerStack):
    """A stack of `TransformerDecoderLayer`s, which are held in `layers`.

    `layer(tgt, memory)` takes tensors of shape [batch, length, d_model], and returns the shape of
    `tgt`.

    Args:
        decoder_layer: The first layer. The others get its settings and new initial weights, whereas
            PyTorch copies its weights.
        num_layers: The number of layers.
        norm: A layer to apply to the last output, usually a `LayerNorm`, or None.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(8, 2, 16), num_layers=2)
        >>> decoder(gs.ones([3, 4, 8]), memory=gs.ones([3, 5, 8])).shape
        [3, 4, 8]
    """

    def __init__(self, decoder_layer: Layer, num_layers: int, norm: Layer | None = None) -> None:
        super().__init__("decoder_layer", decoder_layer, num_layers, norm)

    def forward(
        self,
        tgt: Tensor,
        memory: Tensor,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        cache: Sequence[DecoderCache] | None = None,
    ) -> Any:
        """Applies the layers in order, and then `norm`.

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
        return self._run(tgt, cache, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def gen_cache(self, memory: Tensor, do_zip: bool = False) -> list[Any]:
        """Makes the key-value caches for decoding one position at a time.

        Args:
            memory: The encoder's output, with shape [batch, source_length, d_model].
            do_zip: Whether to group the caches by kind instead of by layer.

        Returns:
            A list with a `(Cache, StaticCache)` pair for each layer, which `forward` takes. With
            `do_zip`, a list of two tuples, which hold all the first and all the second caches.
        """
        pairs = self._caches(memory)
        return list(zip(*pairs, strict=True)) if do_zip else pairs


def _for_both_stacks(argument: str, attrs: Attrs) -> tuple[Attrs, Attrs]:
    if not isinstance(attrs, list | tuple):
        return attrs, attrs
    if not 1 <= len(attrs) <= 3:
        raise ValueError(
            f"Transformer: a list for '{argument}' must have 1, 2 or 3 items, got {len(attrs)}"
        )
    cross = attrs[1] if len(attrs) == 3 else attrs[0]
    return [attrs[0], attrs[-1]], [attrs[0], cross, attrs[-1]]


class Transformer(Layer):
    """An `encoder`, and a `decoder` that attends to the encoder's output.

    `layer(src, tgt)` takes tensors of shape [batch, length, d_model], and returns the shape of
    `tgt`. Both stacks end with a `LayerNorm`. The model has no embeddings and no positional
    encoding. Unlike in PyTorch, the batch axis comes first, and True in a bool mask means that the
    query attends to the key.

    Args:
        d_model: The number of features of the inputs and the output.
        nhead: The number of attention heads, which must divide `d_model`.
        num_encoder_layers: The number of layers of the encoder.
        num_decoder_layers: The number of layers of the decoder.
        dim_feedforward: The number of hidden features of the feed-forward network.
        dropout: The dropout probability for the result of each block, before the residual is added.
        activation: The name of the feed-forward network's activation in `nn.functional`.
        attn_dropout: The dropout probability for the attention weights. None means `dropout`.
        act_dropout: The dropout probability after the activation. None means `dropout`.
        normalize_before: Whether a block computes `x + block(norm(x))` instead of
            `norm(x + block(x))`. PyTorch calls it `norm_first`.
        weight_attr: A `gs.ParamAttr` or an initializer for the weights of the `Linear` sublayers.
            It may be a list, for [attention, feed-forward] or for [self-attention, cross-attention,
            feed-forward].
        bias_attr: The same for their biases. False leaves them out.
        custom_encoder: A layer to use as the encoder, or None.
        custom_decoder: A layer to use as the decoder, or None.

    Examples:
        >>> import gradsmith as gs
        >>> from gradsmith import nn
        >>> model = nn.Transformer(8, 2, 1, 1, dim_feedforward=16)
        >>> mask = model.generate_square_subsequent_mask(4)
        >>> model(gs.ones([3, 5, 8]), gs.ones([3, 4, 8]), tgt_mask=mask).shape
        [3, 4, 8]
    """

    def __init__(
        self,
        d_model: int = 512,
        nhead: int = 8,
        num_encoder_layers: int = 6,
        num_decoder_layers: int = 6,
        dim_feedforward: int = 2048,
        dropout: float = 0.1,
        activation: str = "relu",
        attn_dropout: float | None = None,
        act_dropout: float | None = None,
        normalize_before: bool = False,
        weight_attr: Attrs = None,
        bias_attr: Attrs = None,
        custom_encoder: Layer | None = None,
        custom_decoder: Layer | None = None,
    ) -> None:
        super().__init__()
        self.d_model = positive_int(self, "d_model", d_model)
        self.nhead = positive_int(self, "nhead", nhead)
        for name, custom in {"encoder": custom_encoder, "decoder": custom_decoder}.items():
            if not isinstance(custom, Layer | None):
                raise TypeError(f"Transformer: 'custom_{name}' must be a Layer, got {custom!r}")
        weights = _for_both_stacks("weight_attr", weight_attr)
        biases = _for_both_stacks("bias_attr", bias_attr)
        settings = dim_feedforward, dropout, activation, attn_dropout, act_dropout, normalize_before
        if custom_encoder is None:
            custom_encoder = TransformerEncoder(
                TransformerEncoderLayer(d_model, nhead, *settings, weights[0], biases[0]),
                positive_int(self, "num_encoder_layers", num_encoder_layers),
                LayerNorm(d_model),
            )
        if custom_decoder is None:
            custom_decoder = TransformerDecoder(
                TransformerDecoderLayer(d_model, nhead, *settings, weights[1], biases[1]),
                positive_int(self, "num_decoder_layers", num_decoder_layers),
                LayerNorm(d_model),
            )
        self.encoder, self.decoder = custom_encoder, custom_decoder

    def forward(
        self,
        src: Tensor,
        tgt: Tensor,
        src_mask: Tensor | None = None,
        tgt_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
    ) -> Any:
        """Encodes `src`, and decodes `tgt` with attention to the result.

        Args:
            src: The source sequences, with shape [batch, source_length, d_model].
            tgt: The target sequences, with shape [batch, target_length, d_model].
            src_mask: The `attn_mask` of the encoder's self-attention, as for `MultiHeadAttention`.
                In a bool mask, True means that a query attends to a key.
            tgt_mask: The `attn_mask` of the decoder's self-attention, usually a causal one. In a
                bool mask, True means that a query attends to a key.
            memory_mask: The `attn_mask` of the decoder's attention to the encoder's output.

        Returns:
            The decoder's output, with the shape of `tgt`.
        """
        memory = self.encoder(src, src_mask=src_mask)
        return self.decoder(tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask)

    def generate_square_subsequent_mask(self, length: int | Tensor) -> Tensor:
        """Makes a causal mask, with which no position attends to a later one.

        Call it on a model. Unlike PyTorch's, it is not a static method.

        Args:
            length: The length of the sequences.

        Returns:
            A float tensor of shape [length, length], with `-inf` above the diagonal and 0
            elsewhere.

        Examples:
            >>> from gradsmith import nn
            >>> nn.Transformer(8, 2, 1, 1, 16).generate_square_subsequent_mask(2).tolist()
            [[0.0, -inf], [0.0, 0.0]]
        """
        if (size := checked_integer(self, "length", length)) < 0:
            raise ValueError(f"Transformer: 'length' must not be negative, got {size}")
        mask = _C.triu(_C.full([size, size], -math.inf), 1)
        parameters = self.parameters()
        return mask.to(parameters[0].place) if parameters else mask
