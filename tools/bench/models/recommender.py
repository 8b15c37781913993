"""A model of clicks: large embedding tables with sparse gradients, under an MLP."""

from collections.abc import Sequence
from typing import Any

from ..libraries import Library
from .dense import mlp
from .layers import composed, layer_list


def recommender(library: Library, tables: int, rows: int, width: int, hidden: Sequence[int]) -> Any:
    """It maps ids of [tables, batch] to logits of [batch, 1]."""
    lib, nn = library.module, library.module.nn

    def forward(self: Any, ids: Any) -> Any:
        vectors = [table(ids[index]) for index, table in enumerate(self.tables)]
        return self.top(lib.concat(vectors, 1))

    return composed(
        library,
        forward,
        tables=layer_list(library, [nn.Embedding(rows, width, sparse=True) for _ in range(tables)]),
        top=mlp(library, (tables * width, *hidden, 1)),
    )
