"""A loaded model fuses a batch norm with its activation, and nothing but the time shows it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gradsmith as gs
from gradsmith import nn


class Block(nn.Layer):
    def __init__(self, activation, keeps_normed):
        super().__init__()
        self.norm, self.activation, self.keeps_normed = nn.BatchNorm2D(3), activation, keeps_normed
        for each in self.state_dict().values():
            each.set_value(gs.rand([3]) + 0.5)

    def forward(self, x):
        normed = self.norm(x)
        y = self.activation(normed)
        return y + normed if self.keeps_normed else y


@pytest.mark.parametrize("activation", [nn.ReLU, nn.ReLU6])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("records", "trains", "keeps_normed"),
    [(False, False, False), (True, False, False), (False, True, False), (False, False, True)],
)
def test_a_pair_is_fused_only_where_nothing_needs_its_middle(
    tmp_path, activation, dtype, records, trains, keeps_normed
):
    gs.seed(0)
    block, x = Block(activation(), keeps_normed), (gs.randn([2, 3, 5, 7]) * 5).astype(dtype)
    x[0, 0, 0, :3] = gs.to_tensor([np.nan, np.inf, -np.inf])
    gs.jit.save(block, tmp_path / "block", [x])
    loaded = gs.jit.load(tmp_path / "block")
    for layer in (block, loaded):
        layer.train() if trains else layer.eval()
    with gs.set_grad_enabled(records), gs.profiler.Profiler() as profiler:
        found = loaded(x)
    assert_array_equal(found.astype("float32").numpy(), block(x).astype("float32").numpy())
    assert found.stop_gradient != records
    profiler.export(tmp_path / "trace.json")
    names = {
        each["name"] for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    assert ("_batch_norm_clipped forward" in names) == (not (records or trains or keeps_normed))
