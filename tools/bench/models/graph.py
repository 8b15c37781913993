"""A message-passing network that classifies the nodes of a graph."""

from functools import cache
from typing import Any

from ..libraries import Library
from .layers import composed, layer_list, linear_without_bias


def graph_network(
    library: Library, width: int, layers: int, classes: int, fused: bool = False
) -> Any:
    """Call it as `model(features, sources, destinations, weights)`, with weights of [edges, 1].

    A layer computes `relu(own(x[d]) + sum(weight * message(x[s])))`, over the edges from s to d.
    If it is `fused`, gradsmith uses `send_ue_recv`, and PyTorch a CSR matrix that it builds once.
    """
    lib, nn, is_torch = library.module, library.module.nn, library.column.is_torch

    @cache
    def adjacency(nodes: int, sources: Any, destinations: Any, weights: Any) -> Any:
        ends = lib.stack([destinations, sources])
        return lib.sparse_coo_tensor(ends, weights[:, 0], (nodes, nodes)).to_sparse_csr()

    def received(x: Any, sources: Any, destinations: Any, weights: Any) -> Any:
        if is_torch:
            return lib.sparse.mm(adjacency(len(x), sources, destinations, weights), x)
        return lib.geometric.send_ue_recv(x, weights, sources, destinations, "mul")

    def through_layer(self: Any, x: Any, sources: Any, destinations: Any, weights: Any) -> Any:
        if fused:
            messages = received(self.message(x), sources, destinations, weights)
            return nn.functional.relu(self.own(x) + messages)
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
