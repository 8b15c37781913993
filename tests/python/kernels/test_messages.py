"""Message passing on graphs, against the gathers and scatters that it replaces."""

import numpy as np
import pytest

import gradsmith as gs


def graph(nodes, edges, width, dtype="float32"):
    random = np.random.default_rng(nodes + edges + width)
    x, weights = (
        gs.to_tensor(random.uniform(1, 2, shape), dtype=dtype, stop_gradient=False)
        for shape in [(nodes, width), (edges, 1)]
    )
    return x, weights, *map(gs.to_tensor, random.integers(nodes, size=(2, edges)))


@pytest.mark.parametrize(
    ("nodes", "edges", "width"), [(50, 0, 3), (50, 30, 1), (3, 2000, 21), (3000, 20000, 64)]
)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 2e-2)])
def test_weighted_sums_and_their_gradients(nodes, edges, width, dtype, tolerance):
    x, weights, sources, destinations = graph(nodes, edges, width, dtype)
    found = gs.geometric.send_ue_recv(x, weights, sources, destinations, "mul")
    messages = x.astype("float64")[sources] * weights.astype("float64")
    expected = gs.index_add(gs.zeros([nodes, width], "float64"), destinations, 0, messages)
    assert found.dtype == x.dtype
    results = [[y, *gs.grad((y * y).sum(), [x, weights])] for y in (found, expected)]
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(
            ours.astype("float64").numpy(), theirs.astype("float64").numpy(), tolerance
        )


def test_a_node_with_a_million_edges_keeps_its_precision():
    ends = gs.zeros([1_000_000], "int32")
    found = gs.geometric.send_u_recv(gs.full([1, 2], 0.1), ends, ends, "mean")
    np.testing.assert_allclose(found.numpy(), [[0.1, 0.1]], 2e-6)


@pytest.mark.parametrize(("source", "destination"), [(3, 0), (-1, 0), (0, 3), (0, -1)])
def test_an_edge_must_join_two_nodes(source, destination):
    with pytest.raises(IndexError, match="send_u_recv"):
        gs.send_u_recv(gs.ones([3, 2]), gs.to_tensor([source]), gs.to_tensor([destination]))
