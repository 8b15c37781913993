"""A message-passing network that classifies the nodes of a graph."""

from typing import Any

from ..libraries import Library
from .layers import composed, layer_list, linear_without_bias


def graph_network(library: Library, width: int, layers: int, classes: int) -> Any:
    """Call it as `model(features, sources, destinations, weights)`, with weights of [edges, 1].

    A layer computes `relu(own(x[d]) + sum(weight * message(x[s])))`, over the edges from s to d.
    """
    lib, nn, is_torch = library.module, library.module.nn, library.column.is_torch

    def through_layer(self: Any, x: Any, sources: Any, destinations: Any, weights: Any) -> Any:
        if is_torch:
            messages = lib.index_select(self.message(x), 0, sources) * weights
            return nn.functional.relu(lib.index_add(self.own(x), 0, destinations, messages))
        messages = lib.index_select(self.message(x), sources) * weights
        return nn.functional.relu(lib.index_add(self.own(x), destinations, 0, messages))

    def layer() -> Any:
        message = linear_without_bias(library, width, width)
        return composed(library, through_layer, own=nn.Linear(width, width), message=message)

    def forward(self: Any, x: Any, *edges: Any) -> Any:
        for each in self.layers:
            x = each(x, *edges)
        return self.head(x)

    stack = layer_list(library, [layer() for _ in range(layers)])
    return composed(library, forward, layers=stack, head=nn.Linear(width, classes))
