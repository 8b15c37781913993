"""Every fused op of the gallery passes JAX's own check of derivatives, and follows `vmap`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(scope="module")
def ops(load_gallery):
    return load_gallery("jax")


@pytest.fixture
def floats(sample):
    return [each for each in sample if isinstance(each, np.ndarray) and each.dtype.kind == "f"]


@pytest.fixture
def op(ops, code, sample, floats):
    """The op as a function of its float arrays."""
    key = {"key": jax.random.key(0)} if code.draws else {}

    def call(*arrays):
        given = dict(zip(map(id, floats), arrays, strict=True))
        return getattr(ops, code.entry.name)(*(given.get(id(each), each) for each in sample), **key)

    return call


def test_values_are_those_of_the_reference(op, floats, sample, reference):
    if reference is None:
        pytest.skip("it draws random numbers")
    pairs = zip(*map(jax.tree.leaves, (jax.jit(op)(*floats), reference(*sample))), strict=True)
    for found, expected in pairs:
        tolerance = 1e-9 if found.dtype == jnp.float64 else 1e-6
        np.testing.assert_allclose(np.array(found, float), expected, tolerance, tolerance)


def test_check_grads_at_order_2(op, code, floats):
    if not code.is_differentiable:
        gradient = jax.grad(lambda x: op(x, *floats[1:])[-1].sum())(floats[0])
        assert not gradient.any()
        return

    def scaled_gradient(x, step):
        return jax.grad(lambda x: op(x, step).sum())(x) * step

    # Finite differences see a surrogate's rounding, so they check the gradient's own derivatives.
    function = scaled_gradient if code.entry.surrogate else op
    check_grads(jax.jit(function), floats, order=2, eps=1e-6)


def test_vmap_of_grad_and_grad_of_vmap_are_loops(op, code, floats):
    def loss(*arrays):
        return sum(jnp.sin(each.astype(float)).sum() for each in jax.tree.leaves(op(*arrays)))

    every = tuple(range(len(floats)))

    @jax.jit
    def both_ways(*arrays):
        found, expected = [], []
        for position in {0, len(arrays) - 1}:
            examples = [arrays[position], arrays[position] * 0.9]
            calls = [(*arrays[:position], each, *arrays[position + 1 :]) for each in examples]
            batch = (*arrays[:position], jnp.stack(examples), *arrays[position + 1 :])
            axes = tuple(0 if i == position else None for i in every)
            each = [jax.grad(loss, every)(*call) for call in calls]
            stacked = [jnp.stack(pair) for pair in zip(*each, strict=True)]
            found += jax.vmap(jax.grad(loss, every), axes)(*batch)
            found += jax.grad(lambda *x, axes=axes: jax.vmap(loss, axes)(*x).sum(), every)(*batch)
            expected += stacked + [g if i == position else g.sum(0) for i, g in enumerate(stacked)]
        return found, expected

    for found, expected in zip(*both_ways(*floats), strict=True):
        np.testing.assert_allclose(found, expected, 1e-9, 1e-9)
