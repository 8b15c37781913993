"""The initial values of parameters."""

import math

import numpy as np
import pytest

import gradsmith as gs
from gradsmith import nn
from gradsmith.nn import initializer


def drawn(how, shape=(100, 200), dtype="float32"):
    return nn.Layer().create_parameter(shape, how, dtype)


@pytest.mark.parametrize(
    ("how", "shape", "low", "high"),
    [
        (initializer.Uniform(), [100, 200], -1, 1),
        (initializer.Uniform(2, 5), [100, 200], 2, 5),
        (None, [100, 500], -0.1, 0.1),
        (None, [30_000], -0.01, 0.01),
        (initializer.XavierUniform(gain=2), [20, 40, 2, 5], -0.2, 0.2),
        (initializer.XavierUniform(1, 5), [100, 200], -1, 1),
        (initializer.XavierUniform(0, 6), [100, 200], -1, 1),
        (initializer.KaimingUniform(), [600, 50], -0.1, 0.1),
        (initializer.KaimingUniform(3, 1, "leaky_relu"), [100, 200], -1, 1),
    ],
)
def test_uniform_values_fill_their_range(how, shape, low, high):
    values = drawn(how, shape)
    assert [values.min().item(), values.max().item()] == pytest.approx([low, high], rel=0.01)
    assert values.std().item() == pytest.approx((high - low) / math.sqrt(12), rel=0.03)


def test_normal_values_have_their_mean_and_deviation():
    values = drawn(initializer.Normal(3, 0.5))
    assert [values.mean().item(), values.std().item()] == pytest.approx([3, 0.5], abs=0.02)


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_a_parameter_keeps_its_dtype_and_stays_a_leaf(dtype):
    values = drawn(initializer.Constant(0.5), [2], dtype)
    assert values.tolist() == [0.5, 0.5] and values.dtype == dtype and values.is_leaf


def test_the_seed_decides_the_weights():
    first, second = nn.Linear(3, 3), nn.Linear(3, 3)
    gs.seed(0)
    assert nn.Linear(3, 3).weight.tolist() == first.weight.tolist() != second.weight.tolist()


@pytest.mark.parametrize("shape", [[], [0], [0, 3]])
def test_0d_and_empty_parameters_can_be_made(shape):
    assert drawn(None, shape).shape == shape


def test_an_attr_must_be_an_initializer():
    with pytest.raises(TypeError, match="initializer"):
        nn.Linear(2, 2, weight_attr=0.0)


@pytest.mark.parametrize(
    ("how", "shape", "variance"),
    [
        (initializer.XavierNormal(), [100, 300], 2 / 400),
        (initializer.XavierNormal(gain=3), [40, 60, 3, 3], 9 * 2 / 900),
        (initializer.KaimingNormal(), [100, 300], 2 / 100),
        (initializer.KaimingNormal(), [80, 30, 3, 3], 2 / 270),
        (initializer.KaimingNormal(mode="fan_out"), [80, 30, 3, 3], 2 / 720),
        (initializer.KaimingNormal(8, nonlinearity="tanh"), [100, 200], 25 / 9 / 8),
    ],
)
def test_normal_values_are_scaled_by_their_fans(how, shape, variance):
    values = drawn(how, shape).numpy() / math.sqrt(variance)
    assert [values.mean(), values.std()] == pytest.approx([0, 1], abs=0.02) and values.max() > 3


@pytest.mark.parametrize(
    ("mean", "std", "a", "b"), [(0, 1, -2, 2), (1, 2, -2, 2), (0, 0.02, -2, 2), (0, 1, 5, math.inf)]
)
def test_truncated_values_follow_the_normal_distribution_between_the_bounds(mean, std, a, b):
    values = np.sort(drawn(initializer.TruncatedNormal(mean, std, a, b), [5000]).numpy())
    assert a <= values[0] and values[-1] <= b
    above = np.vectorize(lambda x: math.erfc((float(x) - mean) / std / math.sqrt(2)))
    shares = (above(a) - above(values)) / (above(a) - above(b))
    np.testing.assert_allclose(shares, np.linspace(0, 1, 5000), atol=0.03)


@pytest.mark.parametrize("kind", [list, np.array, lambda rows: gs.to_tensor(rows, "float64")])
def test_assigned_values_are_copied_exactly(kind):
    rows = [[0.1, 0.2], [0.3, 0.4]]
    source = kind(rows)
    how = initializer.Assign(source)
    source[0] = [9, 9]
    assert drawn(how, [2, 2], "float64").tolist() == [[0.1, 0.2], [0.3, 0.4]]
    assert drawn(initializer.Assign(kind([1, 2])), [2, 1]).tolist() == [[1], [2]]


@pytest.mark.parametrize("shape", [[3, 5], [5, 3], [4, 2, 3]])
def test_an_orthogonal_matrix_has_equal_singular_values(shape):
    values = drawn(initializer.Orthogonal(2), shape).numpy().reshape(shape[0], -1)
    np.testing.assert_allclose(np.linalg.svd(values, compute_uv=False), 2, rtol=1e-6)


def test_orthogonal_matrices_favour_no_sign():
    corners = [drawn(initializer.Orthogonal(), [2, 2])[0, 0].item() for _ in range(100)]
    assert abs(np.mean(corners)) < 0.25


def test_dirac_has_a_one_at_the_centre_for_each_channel_of_each_group():
    values = drawn(initializer.Dirac(2), [6, 2, 3, 4]).numpy()
    assert np.argwhere(values).tolist() == [[0, 0, 1, 2], [1, 1, 1, 2], [3, 0, 1, 2], [4, 1, 1, 2]]
    assert values.sum() == 4


def test_gains_are_the_usual_ones():
    names = "linear", "conv2d_transpose", "tanh", "relu", "leaky_relu", "selu"
    squares = [initializer.calculate_gain(name) ** 2 for name in names]
    assert squares == pytest.approx([1, 1, 25 / 9, 2, 2 / 1.0001, 9 / 16])


def test_a_global_initializer_replaces_defaults_but_not_attrs_or_statistics():
    initializer.set_global_initializer(initializer.Constant(3), initializer.Constant(4))
    try:
        layers = nn.Linear(1, 1, initializer.Constant(5)), nn.BatchNorm1D(1)
    finally:
        initializer.set_global_initializer(None)
    values = [each.item() for each in nn.Sequential(*layers, nn.LayerNorm(1)).parameters()]
    assert values == [5, 4, 3, 4, 0, 1, 1, 0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: initializer.TruncatedNormal(std=0), "TruncatedNormal: 'std'"),
        (lambda: initializer.TruncatedNormal(a=1, b=0), "TruncatedNormal: .*'a' = 1"),
        (lambda: initializer.TruncatedNormal(50), "TruncatedNormal: .*mean 50"),
        (lambda: initializer.XavierNormal(-1), "XavierNormal: 'fan_in'"),
        (lambda: initializer.KaimingNormal(mode="in"), "KaimingNormal: 'mode'"),
        (lambda: initializer.KaimingUniform(3, mode="fan_out"), "KaimingUniform: 'fan_in'"),
        (lambda: initializer.calculate_gain("gelu"), "calculate_gain: .*'gelu'"),
        (lambda: drawn(initializer.Assign(np.ones((2, 3))), [3, 2]), r"Assign: .*got \[2, 3\]"),
        (lambda: drawn(initializer.Orthogonal(), [3]), "Orthogonal: .*axes"),
        (lambda: drawn(initializer.Dirac(2), [3, 3, 3]), "Dirac: .*'groups'"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=f"^{message}"):
        make()
