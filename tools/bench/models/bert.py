"""BERT's encoder, with its dropout, its pooler and a head that classifies a text."""

from typing import Any

from ..libraries import Library
from .layers import composed, layer_list
from .transformer import Sizes

DROPOUT, EPSILON, SEGMENTS = 0.1, 1e-12, 2


def bert(library: Library, sizes: Sizes, classes: int) -> Any:
    """Call it as `model(ids, segments, mask)`, where `mask` is false at the padding."""
    nn = library.module.nn

    def forward(self: Any, ids: Any, segments: Any, mask: Any) -> Any:
        x = self.words(ids) + self.segments(segments) + self.positions.weight[: ids.shape[1]]
        x = self.dropout(self.norm(x))
        mask = mask.reshape([mask.shape[0], 1, 1, -1])
        for layer in self.layers:
            x = layer(x, mask)
        return self.classifier(self.dropout(self.pooler(x[:, 0]).tanh()))

    return composed(
        library,
        forward,
        words=nn.Embedding(sizes.vocabulary, sizes.width),
        segments=nn.Embedding(SEGMENTS, sizes.width),
        positions=nn.Embedding(sizes.positions, sizes.width),
        norm=nn.LayerNorm(sizes.width, EPSILON),
        dropout=nn.Dropout(DROPOUT),
        layers=layer_list(library, [_layer(library, sizes) for _ in range(sizes.layers)]),
        pooler=nn.Linear(sizes.width, sizes.width),
        classifier=nn.Linear(sizes.width, classes),
    )


def _layer(library: Library, sizes: Sizes) -> Any:
    nn, is_torch = library.module.nn, library.column.is_torch
    width, heads, depth = sizes.width, sizes.heads, sizes.depth

    def forward(self: Any, x: Any, mask: Any) -> Any:
        packed = self.qkv(x).reshape([x.shape[0], x.shape[1], 3, heads, depth])
        queries, keys, values = (packed.transpose(1, 3) if is_torch else packed).unbind(2)
        dropout = DROPOUT if self.dropout.training else 0.0
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, mask, dropout)
        mixed = (mixed.transpose(1, 2) if is_torch else mixed).reshape(x.shape)
        x = self.attention_norm(x + self.dropout(self.attention_output(mixed)))
        hidden = nn.functional.gelu(self.intermediate(x))
        return self.output_norm(x + self.dropout(self.output(hidden)))

    return composed(
        library,
        forward,
        qkv=nn.Linear(width, 3 * width),
        attention_output=nn.Linear(width, width),
        attention_norm=nn.LayerNorm(width, EPSILON),
        intermediate=nn.Linear(width, 4 * width),
        output=nn.Linear(4 * width, width),
        output_norm=nn.LayerNorm(width, EPSILON),
        dropout=nn.Dropout(DROPOUT),
    )
