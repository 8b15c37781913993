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
                f"got {activation!r}"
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
    """Self-attention and a feed-forward network, each added to its input.

    A layer norm follows each sum, or with `normalize_before` starts each branch. `attn_dropout` and
    `act_dropout` default to `dropout`. An attr may be a list, with one for each branch.
    """

    _ATTENTIONS = ("self_attn",)
    self_attn: MultiHeadAttention

    def forward(
        self, src: Tensor, src_mask: Tensor | None = None, cache: Cache | None = None
    ) -> Any:
        """Returns the output, or if given a cache `(output, new_cache)`."""
        stream, new_cache = self._attend(1, src, None, src_mask, cache)
        output = self._feed_forward(2, stream)
        return output if cache is None else (output, new_cache)

    def gen_cache(self, src: Tensor) -> Cache:
        """An empty cache for a batch like `src`."""
        cache: Cache = self.self_attn.gen_cache(src)
        return cache


class TransformerDecoderLayer(_TransformerLayer):
    """As `TransformerEncoderLayer`, with attention to `memory` as a second of three branches."""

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
        """Returns the output, or if given a cache `(output, new_cache)`."""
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
        """An empty `Cache` for the self-attention, and the `StaticCache` of `memory`."""
        static = self.cross_attn.gen_cache(memory, memory, MultiHeadAttention.StaticCache)
        return self.self_attn.gen_cache(memory), static
