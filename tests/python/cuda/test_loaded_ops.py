"""The CUDA kernels that `load_ops` builds."""

import numpy as np
from numpy.testing import assert_allclose

import gradsmith as gs

REGISTRY = """
- {op: cube, args: (Tensor x), elementwise: x * x * x}
- {op: centred, args: (Tensor x), rowwise: x - row_mean(x)}
"""


def test_fused_ops_and_their_gradients(gpu, rng, tmp_path, monkeypatch):
    monkeypatch.setenv("GRADSMITH_CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / "ops.yaml").write_text(REGISTRY)
    ops = gs.load_ops(path)
    values, seed = rng.normal(size=(2, 3, 300))
    x = gs.to_tensor(values, place=gpu, stop_gradient=False)
    y = ops.centred(ops.cube(x))
    y.backward(gs.to_tensor(seed, place=gpu))
    assert y.place == x.grad.place == gpu
    assert_allclose(y.numpy(), values**3 - np.mean(values**3, -1, keepdims=True))
    assert_allclose(x.grad.numpy(), 3 * values**2 * (seed - seed.mean(-1, keepdims=True)))
