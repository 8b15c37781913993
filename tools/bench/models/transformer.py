"""The transformer of examples/gpt2 without its dropout, on each library's own attention."""

from dataclasses import dataclass
from typing import Any

from ..libraries import Library
from .layers import composed, layer_list


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    positions: int
    width: int
    layers: int
    heads: int

    @property
    def depth(self) -> int:
        """The width of one head."""
        return self.width // self.heads

    @property
    def cached_heads(self) -> int:
        return self.heads


class Cache:
    """One layer's keys and values for one text, in the layout of the library's attention."""

    def __init__(
        self, library: Library, sizes: Sizes, capacity: int, dtype: str = "float32"
    ) -> None:
        lib, heads = library.module, sizes.cached_heads
        self._heads_first = library.column.is_torch
        shape = [1, *((heads, capacity) if self._heads_first else (capacity, heads)), sizes.depth]
        self.keys, self.values = (lib.zeros(shape, dtype=getattr(lib, dtype)) for _ in range(2))

    def extend(self, keys: Any, values: Any, start: int, end: int) -> tuple[Any, Any]:
        """Writes those positions, and returns all up to their end."""
        before = (slice(None),) * (2 if self._heads_first else 1)
        new, held = (*before, slice(start, end)), (*before, slice(end))
        self.keys[new], self.values[new] = keys, values
        return self.keys[held], self.values[held]


def transformer(library: Library, sizes: Sizes) -> Any:
    """Call it as `model(ids)` for every position's logits.

    `model(ids, caches, start)` gives those of the last position only. There `ids` is either a
    prompt, with `start` 0, or one token.
    """
    lib, nn = library.module, library.module.nn

    def forward(self: Any, ids: Any, caches: list[Cache] | None = None, start: int = 0) -> Any:
        x = self.wte(ids) + self.wpe.weight[start : start + ids.shape[1]]
        for index, block in enumerate(self.h):
            x = block(x, caches[index] if caches else None, start)
        x = self.ln_f(x[:, -1:] if caches else x)
        if library.column.is_torch:
            return nn.functional.linear(x, self.wte.weight)
        return lib.matmul(x, self.wte.weight, transpose_y=True)

    return composed(
        library,
        forward,
        wte=nn.Embedding(sizes.vocabulary, sizes.width),
        wpe=nn.Embedding(sizes.positions, sizes.width),
        h=layer_list(library, [_block(library, sizes) for _ in range(sizes.layers)]),
        ln_f=nn.LayerNorm(sizes.width),
    )


def next_token_loss(library: Library, model: Any, ids: Any, successors: Any) -> Any:
    cross_entropy = library.module.nn.functional.cross_entropy
    return cross_entropy(model(ids).flatten(0, 1), successors.flatten())


def _block(library: Library, sizes: Sizes) -> Any:
    def forward(self: Any, x: Any, cache: Cache | None, start: int) -> Any:
        x = x + self.attn(self.ln_1(x), cache, start)
        return x + self.mlp(self.ln_2(x))

    return composed(
        library,
        forward,
        ln_1=library.module.nn.LayerNorm(sizes.width),
        attn=_attention(library, sizes),
        ln_2=library.module.nn.LayerNorm(sizes.width),
        mlp=_feed_forward(library, sizes.width),
    )


def _attention(library: Library, sizes: Sizes) -> Any:
    nn, is_torch = library.module.nn, library.column.is_torch

    def forward(self: Any, x: Any, cache: Cache | None, start: int) -> Any:
        batch, length, width = x.shape
        packed = self.c_attn(x).reshape([batch, length, 3, sizes.heads, width // sizes.heads])
        # PyTorch's attention has the heads before the positions, and Paddle's after them.
        queries, keys, values = (packed.transpose(1, 3) if is_torch else packed).unbind(2)
        if cache:
            keys, values = cache.extend(keys, values, start, start + length)
        attend = nn.functional.scaled_dot_product_attention
        mixed = attend(queries, keys, values, is_causal=start == 0)
        return self.c_proj((mixed.transpose(1, 2) if is_torch else mixed).reshape(x.shape))

    c_attn, c_proj = nn.Linear(sizes.width, 3 * sizes.width), nn.Linear(sizes.width, sizes.width)
    return composed(library, forward, c_attn=c_attn, c_proj=c_proj)


def _feed_forward(library: Library, width: int) -> Any:
    nn = library.module.nn
    approximate = "tanh" if library.column.is_torch else True

    def forward(self: Any, x: Any) -> Any:
        return self.c_proj(nn.functional.gelu(self.c_fc(x), approximate=approximate))

    c_fc, c_proj = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
    return composed(library, forward, c_fc=c_fc, c_proj=c_proj)
