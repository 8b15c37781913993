"""Our ops behave under JAX's transformations as its own do."""

import itertools
import pickle
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.sharding import PartitionSpec

import gradsmith as gs


@pytest.fixture(scope="module")
def ops(corners):
    return gs.load_ops(corners, framework="jax")


def normal(*shape):
    return jnp.asarray(np.random.default_rng(len(shape)).standard_normal(shape))


def swiglu(gate, up):
    return gate * jax.nn.sigmoid(gate) * up


def norm(x, weight=1, axis=-1):
    return x * jax.lax.rsqrt((x * x).mean(axis, keepdims=True) + 1e-6) * weight


def assert_close(found, expected):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, 2e-4, 2e-5, strict=True)


@pytest.mark.parametrize("modes", list(itertools.product([jax.jacfwd, jax.jacrev], repeat=3)))
def test_transforms_nest_in_any_order(ops, modes):
    def third(function):
        for mode in modes:
            function = mode(function)
        return jax.jit(function)(jnp.array([0.3, -0.8]))

    assert_close(third(lambda x: ops.norm(ops.grow(x), x)), third(lambda x: norm(jnp.exp(x), x)))


def test_the_fifth_derivative_without_jit(ops):
    def fifth(function):
        return jax.grad(jax.grad(jax.grad(jax.grad(jax.grad(lambda x: function(x, x))))))(0.3)

    assert_close(fifth(ops.swiglu), fifth(swiglu))


def test_a_gradient_is_two_custom_calls_and_no_callback(ops):
    text = jax.jit(jax.value_and_grad(lambda x: ops.swiglu(x, x).sum())).lower(normal(3)).as_text()
    assert text.count("custom_call @gradsmith_") == 2 and "callback" not in text


def test_only_what_the_gradient_reads_is_kept(ops):
    y, pull_back = jax.vjp(ops.grow, normal(3))
    assert [each.tolist() for each in jax.tree.leaves(pull_back)] == [y.tolist()]


def test_linear_transposes(ops):
    x, seed = normal(3), normal(2, 3)[0]

    def transposed(function):
        of_vjp = jax.linear_transpose(jax.vjp(function, x, x)[1], x)((seed, seed))
        return of_vjp, jax.linear_transpose(partial(function, x), x)(seed)

    assert_close(transposed(ops.swiglu), transposed(swiglu))


def test_scan_cond_and_checkpoint(ops):
    def loss(function, x):
        def step(h, row):
            return jax.lax.cond(row[0] > 0, jax.checkpoint(function), jnp.add, h, row), None

        return jax.lax.scan(step, x[0], x)[0].sum()

    x = normal(6, 3)
    assert_close(jax.grad(partial(loss, ops.swiglu))(x), jax.grad(partial(loss, swiglu))(x))


def test_shard_map_sums_the_gradient_of_a_shared_weight(ops):
    mesh = jax.make_mesh((2,), ("data",), (jax.sharding.AxisType.Auto,))
    shared, split = PartitionSpec(), PartitionSpec("data")

    @partial(jax.shard_map, mesh=mesh, in_specs=(shared, split), out_specs=shared)
    def loss(weight, x):
        return jax.lax.psum(jnp.sin(ops.swiglu(weight, x)).sum(), "data")

    args = normal(3), normal(4, 3)
    expected = jax.value_and_grad(lambda *args: jnp.sin(swiglu(*args)).sum(), (0, 1))(*args)
    assert_close(jax.jit(jax.value_and_grad(loss, (0, 1)))(*args), expected)


def test_a_surrogate_holds_in_reverse_mode_and_has_forward_mode_only_if_linear(ops):
    x = normal(3)
    assert jax.vjp(ops.clipped_gradient, x)[1](jnp.array([-5, 0.5, 5]))[0].tolist() == [-1, 0.5, 1]
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="not linear in 'grad'"):
        jax.block_until_ready(jax.jvp(ops.clipped_gradient, (x,), (x,)))
    assert_close(jax.jvp(ops.rounded, (x, x), (x, x))[1], x * x)


def test_an_unused_result_adds_no_nan(ops):
    assert (jax.grad(lambda x: ops.spread(x)[0].sum())(jnp.ones((2, 4))) == 0.25).all()


def test_attributes_numbers_and_dtypes(ops):
    x = normal(2, 3, 4)
    assert_close(ops.norm(np.asarray(x), axis=[0, 2]), norm(x, axis=(0, 2)))
    assert_close(
        ops.shaped(x, "sin", True, 0.5, 3, jnp.float32), jnp.minimum(2 * jnp.sin(x), 0.5) + 3
    )
    assert_close(ops.shaped(x), jnp.tanh(x))  # Without x64, its float64 is JAX's float32.
    assert_close(jax.grad(lambda x: ops.shaped(x).sum())(x), 1 - jnp.tanh(x) ** 2)
    assert_close(ops.count(jnp.array([7, -7]), 2), jnp.array([10, -11]))
    assert_close(ops.root(jnp.array([4])), jnp.array([2.0]))
    narrow = x.astype(jnp.bfloat16)
    assert ops.swiglu(narrow, 2.0).dtype == jax.jit(ops.swiglu)(narrow, 2.0).dtype == jnp.bfloat16
    assert not hasattr(ops, "swiglu_")


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float8_e4m3fn])
def test_jit_does_not_round_a_number(ops, dtype):
    x, factor = (jnp.arange(1, 99) / 1000).astype(dtype), 1e5 if dtype == jnp.float16 else 1.06
    expected = (x.astype(jnp.float32) * factor).astype(dtype)
    for function in (ops.times, jax.jit(ops.times)):
        assert function(x, factor).dtype == dtype and (function(x, factor) == expected).all()
    assert jax.grad(lambda factor: ops.times(jnp.ones(3, dtype), factor).sum(dtype=float))(2.0) == 3


def test_the_gradient_of_an_input_on_a_mesh_with_explicit_axes(ops):
    sharding = jax.NamedSharding(jax.make_mesh((2,), ("data",)), PartitionSpec("data"))
    x = jax.device_put(jnp.arange(4.0), sharding)
    assert jax.jit(jax.grad(lambda x: ops.times(x, x).sum()))(x).tolist() == [0, 2, 4, 6]


def test_equal_numbers_of_other_kinds_are_other_calls(ops):
    x = jnp.ones(1)
    assert [bool(jnp.signbit(ops.swiglu(x, zero))[0]) for zero in (0.0, -0.0)] == [False, True]


def test_random_numbers_come_from_the_key(ops):
    x, keys = jnp.full(1000, 3.0), jax.random.split(jax.random.key(0))
    rows = jax.vmap(lambda key: ops.noisy(x, key=key))(keys)
    assert_close(rows[1], jax.jit(ops.noisy)(x, key=keys[1]))
    assert (rows[0] != rows[1]).any()
    assert_close(jax.grad(lambda x: ops.noisy(x, key=keys[0]).sum())(x), 6 * (rows[0] > 2) * x / 3)
    with pytest.raises(TypeError, match="'key'"):
        ops.noisy(x)


@pytest.mark.parametrize("axis", [-1, 0, (0, -1), None])
def test_vmap_leaves_the_rows_as_they_are(ops, axis):
    def mapped(function):
        inner = jax.vmap(lambda x, w: function(x, w, axis), (0, 1))
        return jax.vmap(inner, (0, None))(normal(4, 2, 5, 3), normal(3, 2))

    assert_close(mapped(ops.norm), mapped(norm))


def test_shapes_with_a_symbolic_batch(ops):
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), jnp.float32)
    assert jax.eval_shape(ops.spread, shape)[0].shape == (shape.shape[0], 1)


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda o, x: o.swiglu(x, x[:2]), ValueError, "swiglu: .*broadcast"),
        (lambda o, x: o.swiglu(x, torch.ones(3)), TypeError, 'pass framework="torch"'),
        (lambda o, x: o.swiglu(gs.ones([3]), x), TypeError, 'pass framework="gradsmith"'),
        (lambda o, x: jax.jit(o.norm)(x, eps=0.1), TypeError, "'eps' .*static_argnames"),
        (lambda o, x: o.grow(x.astype(jnp.complex64)), TypeError, "no dtype complex64"),
        (
            lambda o, x: o.pick(x, jnp.array(3)),
            (jax.errors.JaxRuntimeError, ValueError),
            "pick: .*3",
        ),
    ],
)
def test_bad_calls(ops, call, error, text):
    with pytest.raises(error, match=text):
        jax.block_until_ready(call(ops, jnp.ones(3)))


def test_an_op_is_pickled(ops):
    assert pickle.loads(pickle.dumps(ops.swiglu)) is ops.swiglu
